"""The binary bat algorithm (Mirjalili, Mirjalili and Yang, 2014), as used by Tawhid and Dsouza (2018).

    u <- u + Q (x - g), with Q uniform between the two frequencies

Each bit flips with chance V4(u), and is then copied from g unless a draw falls under the pulse rate. A bat
keeps its new mask if that is fitter and a draw falls under the loudness. An iteration costs N evaluations.

Departs from the inventors' program, which moves a bat before testing it and so ignores loudness; we follow
Tawhid and Dsouza's text. g is updated once an iteration, and only by a strictly fitter mask.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool

from jaxfs.algorithms.operators import Bits, Positions, better_of, fittest, where
from jaxfs.core.algorithm import Algorithm, Key, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    min_frequency: float = 0.0
    max_frequency: float = 2.0
    loudness: Probability = 0.25
    pulse_rate: Probability = 0.1
    transfer: Transfer = Transfer("v4")


class Colony(NamedTuple):
    now: Scored
    best: Scored
    velocity: Positions


def echolocate(
    key: Key, x: Bits, g: Bool[Array, " d"], velocity: Positions, params: Any, transfer: Transfer
) -> tuple[Bits, Positions]:
    """The bats' new masks and velocities."""
    frequency_key, flip_key, pulse_key = jr.split(key, 3)
    frequency = jr.uniform(frequency_key, x.shape, minval=params.min_frequency, maxval=params.max_frequency)
    velocity += frequency * (x.astype(float) - g.astype(float)[None])
    flown = transfer(flip_key, velocity, x)
    return jnp.where(jr.bernoulli(pulse_key, params.pulse_rate, x.shape), flown, g[None]), velocity


def keep_if_loud(key: Key, old: Scored, new: Scored, loudness: float) -> Scored:
    return where((new.fitness < old.fitness) & jr.bernoulli(key, loudness, old.fitness.shape), new, old)


def init(key: Key, scored: Scored, params: Params) -> Colony:
    return Colony(scored, fittest(scored), jnp.zeros(scored.mask.shape))


def fly(key: Key, colony: Colony, params: Params, progress: Progress) -> tuple[Proposal, Colony]:
    x, g = colony.now.mask, colony.best.mask
    masks, velocity = echolocate(key, x, g, colony.velocity, params, params.transfer)
    return Proposal(masks), colony._replace(velocity=velocity)


def land(key: Key, colony: Colony, params: Params, scored: Scored) -> Colony:
    now = keep_if_loud(key, colony.now, scored, params.loudness)
    return colony._replace(now=now, best=better_of(colony.best, fittest(scored)))


bat = Algorithm(Params(), name="bat", init=init, phases=(Phase(fly, land),))
