"""The binary grey wolf optimiser, in its second form (Emary, Zawbaa and Hassanien, 2016).

With a = 2 - 2 k/K, each of three leaders L gives z = L - a (2 r - 1) |2 r L - x|, and a bit is set with the
chance 1/(1 + exp(-10 (mean z - 0.5))). An iteration costs N evaluations.

Departs from Too's program: the leaders hold the three lowest distinct fitness values so far, where the
program discards a beaten leader.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import joined, linear, take
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored


class Params(NamedTuple):
    steepness: NonNegative = 10.0


class Pack(NamedTuple):
    wolves: Scored
    leaders: Scored


def leaders_of(wolves: Scored) -> Scored:
    """The last is repeated if there are fewer than three distinct values."""
    rows = [jnp.argmin(wolves.fitness)]
    for _ in range(2):
        worse = jnp.where(wolves.fitness > wolves.fitness[rows[-1]], wolves.fitness, jnp.inf)
        rows.append(jnp.where(worse.min() < jnp.inf, jnp.argmin(worse), rows[-1]))
    return take(wolves, jnp.stack(rows))


def init(key: Key, scored: Scored, params: Params) -> Pack:
    return Pack(scored, leaders_of(scored))


def hunt(key: Key, pack: Pack, params: Params, progress: Progress) -> tuple[Proposal, Pack]:
    step_key, bit_key = jr.split(key)
    x, leaders = pack.wolves.mask.astype(float)[None], pack.leaders.mask.astype(float)[:, None]
    r = jr.uniform(step_key, (2, 3, *pack.wolves.mask.shape))
    z = leaders - linear(2, 0, progress.elapsed) * (2 * r[0] - 1) * jnp.abs(2 * r[1] * leaders - x)
    return Proposal(jr.bernoulli(bit_key, jax.nn.sigmoid(params.steepness * (z.mean(axis=0) - 0.5)))), pack


def regroup(key: Key, pack: Pack, params: Params, scored: Scored) -> Pack:
    return Pack(scored, leaders_of(joined(pack.leaders, scored)))


gwo = Algorithm(Params(), name="gwo", init=init, phases=(Phase(hunt, regroup),))
