"""NSGA-II (Deb et al., 2002), minimising both the error and the number of features.

Members are ordered by front, and within a front by falling crowding distance. Parents win binary tournaments
in that order, children come from uniform crossover and flips at the rate 1/D, and the first N of both
survive. An iteration costs N evaluations. Read the trade-off from `result.front`.

Departs from the paper: repeated masks come last, and the first sizes are spread on a log scale, without which
a wide table's front never reaches small subsets.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.algorithms.operators import joined, mutate, take, uniform_crossover, width
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.keys import below


class Params(NamedTuple):
    flips: NonNegative = 1.0  # in a child, on average


def spread_sizes(key: Key, shape: tuple[int, int]) -> Bool[Array, "n d"]:
    return jr.bernoulli(key, np.geomspace(1 / shape[1], 1, shape[0], dtype=np.float32)[:, None], shape)


def fronts(costs: Float[Array, "2 n"]) -> Int[Array, " n"]:
    """0 for those that none dominates, and else one more than the last front among those that do."""
    first, second = costs[:, :, None], costs[:, None]
    dominates = (first <= second).all(axis=0) & (first < second).any(axis=0)
    order = jnp.lexsort(costs)  # in which a member comes after all that dominate it

    def place(front: Array, member: Array) -> tuple[Array, None]:
        return front.at[member].set(jnp.where(dominates[:, member], front + 1, 0).max()), None

    return lax.scan(place, jnp.zeros(len(order), jnp.int32), order)[0]


def crowding(costs: Float[Array, "2 n"], front: Int[Array, " n"]) -> Float[Array, " n"]:
    """The gap between a member's neighbours in its front, as a share of the front's range, for both costs."""
    peers, row = front[:, None] == front[None], jnp.arange(len(front))
    own, other = costs[:, :, None], costs[:, None]
    before = (other < own) | ((other == own) & (row[None] < row[:, None]))
    below = jnp.where(peers & before, other, -jnp.inf).max(axis=2)
    above = jnp.where(peers & before.swapaxes(1, 2), other, jnp.inf).min(axis=2)
    extent = jnp.where(peers, other, -jnp.inf).max(axis=2) - jnp.where(peers, other, jnp.inf).min(axis=2)
    return ((above - below) / jnp.where(extent > 0, extent, 1)).sum(axis=0)


def in_order(key: Key, members: Scored, params: object) -> Scored:
    assert members.error is not None
    bits = jnp.packbits(members.mask, axis=1)
    repeated = jnp.tril((bits[:, None] == bits[None]).all(axis=2), -1).any(axis=1)
    last = repeated | ~jnp.isfinite(members.error)
    costs = jnp.where(last[None], 1e30, jnp.stack([members.error, members.mask.sum(axis=1)]))
    front = fronts(costs)
    return take(members, jnp.lexsort((-crowding(costs, front), front)))


def breed(key: Key, members: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    parent_key, cross_key, mutation_key = jr.split(key, 3)
    n, d = len(members.mask), width(members.mask, progress)
    mothers, fathers = members.mask[below(parent_key, (2, 2, n), n).min(axis=0)]
    children, _ = uniform_crossover(cross_key, mothers, fathers)
    return Proposal(mutate(mutation_key, children, params.flips / d)), members


def survive(key: Key, members: Scored, params: object, scored: Scored) -> Scored:
    return take(in_order(key, joined(members, scored), params), slice(len(members.fitness)))


PHASES = (Phase(breed, survive),)
nsga2 = Algorithm(Params(), name="nsga2", init=in_order, phases=PHASES, first=spread_sizes, sees_error=True)
