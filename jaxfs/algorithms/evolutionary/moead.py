"""MOEA/D (Zhang and Li, 2007), minimising both the error and the number of features.

Member i minimises max(w (error - least), (1 - w) (size - least)), with w from 0 to 1 along the population,
and each term as a share of the population's range. Its parents are two of its neighbours, a child comes from
uniform crossover and flips at the rate 1/D, and a member takes the best child of its neighbours if that is no
worse. An iteration costs N evaluations. Read the trade-off from `result.pareto_front`.

Departs from the paper: all members breed at once, and the first sizes are spread on a log scale.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int

from jaxfs.algorithms.evolutionary.nsga2 import spread_sizes
from jaxfs.algorithms.operators import (
    joined,
    mutate,
    population_only,
    round_half_up,
    take,
    uniform_crossover,
    width,
)
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below


class Params(NamedTuple):
    neighbourhood: Probability = 0.2  # T, as a share of the population
    flips: NonNegative = 1.0  # in a child, on average


def neighbours(n: int, params: Params) -> tuple[Int[Array, " n"], Int[Array, ""]]:
    """The first of each member's, and their number."""
    count = jnp.clip(round_half_up(params.neighbourhood * n), 2, n)
    return jnp.clip(jnp.arange(n) - count // 2, 0, n - count), count


def breed(key: Key, members: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    parent_key, cross_key, mutation_key = jr.split(key, 3)
    first, count = neighbours(len(members.fitness), params)
    mothers, fathers = members.mask[first[None] + below(parent_key, (2, len(first)), count)]
    children, _ = uniform_crossover(cross_key, mothers, fathers)
    return Proposal(mutate(mutation_key, children, params.flips / width(children, progress))), members


def replace_members(key: Key, members: Scored, params: Params, scored: Scored) -> Scored:
    n, everyone = len(members.fitness), joined(scored, members)
    assert everyone.error is not None
    is_scored, rows = jnp.isfinite(everyone.error), jnp.arange(n)[:, None]

    def as_share(values: Float[Array, " 2*n"]) -> Float[Array, "1 2*n"]:
        above = jnp.where(is_scored, values - jnp.min(values, where=is_scored, initial=jnp.inf), 0)
        return above[None] / (above.max() + 1e-12)

    weight = (rows + 0.5) / n
    error, size = as_share(everyone.error), as_share(everyone.mask.sum(axis=1, dtype=jnp.float32))
    value = jnp.where(is_scored[None], jnp.maximum(weight * error, (1 - weight) * size), 2)
    first, count = neighbours(n, params)
    may_take = jnp.hstack([(first[None] <= rows) & (rows < first[None] + count), jnp.eye(n, dtype=bool)])
    return take(everyone, jnp.where(may_take, value, 3).argmin(axis=1))


PHASES = (Phase(breed, replace_members),)
moead = Algorithm(
    Params(),
    name="moead",
    init=population_only,
    phases=PHASES,
    first=spread_sizes,
    sees_error=True,
    min_population=2,
)
