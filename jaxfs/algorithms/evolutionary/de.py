"""Differential evolution, rand/1/exp (Storn and Price, 1997).

A trial takes a run of consecutive genes, cyclically, from v = x_r1 + F (x_r2 - x_r3), and the rest from its
target. The run is longer than l with chance CR^l. A trial that is no worse replaces its target. An iteration
costs N evaluations.

`de(transfer="angle")` is angle-modulated DE (Pampará, Engelbrecht and Franken, 2006), with four genes in all.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.algorithms.operators import greedy_or_tied, others, population_only, width
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    scaling: NonNegative = 0.8  # F
    crossover_rate: Probability = 0.9  # CR
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def exponential_run(key: Key, shape: tuple[int, ...], d: ArrayLike, rate: float) -> Bool[Array, "n d"]:
    start_key, length_key = jr.split(key)
    n = shape[0]
    place = (jnp.arange(shape[1])[None] - below(start_key, (n, 1), d)) % d
    return in_run(place, jr.uniform(length_key, (n, 1)), rate)


def in_run(place: Int[Array, "*g"], luck: Float[Array, "*#g"], rate: ArrayLike) -> Bool[Array, "*g"]:
    """Whether a gene this many places after the run's start is within it."""
    return luck < rate ** place.astype(jnp.float32)


def vary(key: Key, population: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    donor_key, run_key = jr.split(key)
    x = population.position
    r1, r2, r3 = others(donor_key, len(x), [len(x)] * 3)
    from_mutant = exponential_run(run_key, x.shape, width(x, progress), params.crossover_rate)
    mutants = x[r1] + params.scaling * (x[r2] - x[r3])
    return Proposal(jnp.where(from_mutant, mutants, x), population), population


PHASES = (Phase(vary, greedy_or_tied),)
de = Algorithm(Params(), name="de", init=population_only, phases=PHASES, real_valued=True, min_population=4)
