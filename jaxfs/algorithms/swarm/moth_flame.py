"""Moth-flame optimisation (Mirjalili, 2015).

The flames are the best N positions so far. At iteration k of K, moth i spirals round flame min(i, n):

    x <- |F_i - x| exp(t) cos(2 pi t) + F_min(i, n),   t = 1 - (2 + k/K) r,   n = round(N - (N - 1) k/K)

As in Mirjalili's program, the distance is to flame i even when the centre is flame n. An iteration costs N
evaluations. Departs from that program: moths join the flames at once, not an iteration late.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import Box, Positions, cos_turns, linear, ranked, round_half_up, survivors
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored


class Night(NamedTuple):
    moths: Scored
    flames: Scored


def spiral(x: Positions, flames: Positions, t: Positions, progress: Progress) -> Positions:
    n_flames = round_half_up(linear(len(x), 1, progress.elapsed))
    centres = flames[jnp.minimum(jnp.arange(len(x)), n_flames - 1)]
    return jnp.abs(flames - x) * jnp.exp(t) * cos_turns(t) + centres


def init(key: Key, scored: Scored, params: Box) -> Night:
    return Night(scored, ranked(scored))


def fly(key: Key, night: Night, params: Box, progress: Progress) -> tuple[Proposal, Night]:
    t = 1 - (2 + progress.elapsed) * jr.uniform(key, night.moths.position.shape)
    return Proposal(spiral(night.moths.position, night.flames.position, t, progress), night.moths), night


def kindle(key: Key, night: Night, params: Box, scored: Scored) -> Night:
    return Night(scored, survivors(night.flames, scored))


mfo = Algorithm(Box(), name="mfo", init=init, phases=(Phase(fly, kindle),), real_valued=True)
