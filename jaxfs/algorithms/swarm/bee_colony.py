"""The artificial bee colony (Karaboga, 2005; its equations are in Karaboga and Basturk, 2007).

A bee changes one random coordinate of a food source x to x + phi (x - y), with another source y and phi from
-1 to 1, and the source moves there if that is better. Each of the N sources gets one employed bee. Then N
onlookers pick sources with chances in proportion to 1/(1 + f). Last, the source that has failed most often is
drawn anew, if that is more than `limit` times. So an iteration costs 2N evaluations, and at most one more.

Departs from the paper: bees fly at once, so a source takes the best of its onlookers' finds. mealpy's bees
change every coordinate, which is faster on a sphere.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Int

from jaxfs.algorithms.operators import anywhere, n_coordinates, put, roulette, take, where
from jaxfs.core.algorithm import (
    Algorithm,
    Key,
    Phase,
    Progress,
    Proposal,
    Scored,
)
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    limit: Annotated[int, 1] = 100
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


class Hive(NamedTuple):
    sources: Scored
    n_failures: Int[Array, " n"]
    visited: Int[Array, " n"]  # each bee's source


def init(key: Key, scored: Scored, params: Params) -> Hive:
    rows = jnp.arange(len(scored.fitness), dtype=jnp.int32)
    return Hive(scored, 0 * rows, rows)


def forage(key: Key, hive: Hive, visited: Int[Array, " n"], progress: Progress) -> tuple[Proposal, Hive]:
    other_key, place_key, step_key = jr.split(key, 3)
    own, (n, d) = take(hive.sources, visited), hive.sources.position.shape
    other = hive.sources.position[(visited + 1 + below(other_key, (n,), n - 1)) % n]
    changes = jnp.arange(d)[None] == below(place_key, (n, 1), n_coordinates(other, progress))
    step = jr.uniform(step_key, (n, 1), minval=-1) * (own.position - other)
    return Proposal(own.position + jnp.where(changes, step, 0), own), hive._replace(visited=visited)


def employ(key: Key, hive: Hive, params: Params, progress: Progress) -> tuple[Proposal, Hive]:
    return forage(key, hive, jnp.arange(len(hive.visited), dtype=jnp.int32), progress)


def look_on(key: Key, hive: Hive, params: Params, progress: Progress) -> tuple[Proposal, Hive]:
    choice_key, key = jr.split(key)
    return forage(key, hive, roulette(choice_key, hive.sources.fitness, hive.visited.shape), progress)


def bring_back(key: Key, hive: Hive, params: Params, scored: Scored) -> Hive:
    """A tie moves the source too, since one coordinate seldom changes a mask. It counts as a failure."""
    is_own = hive.visited[None] == jnp.arange(len(hive.visited))[:, None]
    found = take(scored, jnp.where(is_own, scored.fitness[None], jnp.inf).argmin(axis=1))
    fitness = jnp.where(is_own, scored.fitness[None], jnp.inf).min(axis=1)
    n_failures = jnp.where(fitness < hive.sources.fitness, 0, hive.n_failures + is_own.sum(axis=1))
    moves = (fitness <= hive.sources.fitness) & jnp.isfinite(fitness)
    return Hive(where(moves, found, hive.sources), n_failures, hive.visited)


def scout(key: Key, hive: Hive, params: Params, progress: Progress) -> tuple[Proposal, Hive]:
    position = anywhere(key, hive.sources.position[:1].shape, params)
    return Proposal(position, active=hive.n_failures.max(keepdims=True) > params.limit), hive


def abandon(key: Key, hive: Hive, params: Params, scored: Scored) -> Hive:
    row = jnp.where(hive.n_failures.max() > params.limit, hive.n_failures.argmax(), len(hive.visited))[None]
    return Hive(put(hive.sources, row, scored), hive.n_failures.at[row].set(0, mode="drop"), hive.visited)


PHASES = (Phase(employ, bring_back), Phase(look_on, bring_back), Phase(scout, abandon, share=0.0))
abc = Algorithm(Params(), name="abc", init=init, phases=PHASES, real_valued=True, min_population=2)
