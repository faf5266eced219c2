"""Ant colony optimisation for continuous domains, ACO_R (Socha and Dorigo, 2008).

An archive holds the best N positions. An ant draws the one of rank l with a chance in proportion to
exp(-(l - 1)² / (2 q² N²)), and samples a normal around it, whose deviation is zeta times that position's mean
distance from the others. An iteration costs N evaluations.

Departs from the paper: there are N ants, and each draws l anew for each coordinate, as the Yarpiz program
does.
"""

from typing import Annotated, NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Positions, draw, keep_survivors, ranked_population
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    q: Annotated[float, 1e-6] = 0.5  # the lower, the more the best ranks are preferred
    zeta: NonNegative = 1.0
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def kernels(x: Positions, params: Params) -> tuple[Float[Array, " n"], Positions]:
    """The weight and the deviations of each position in the archive."""
    n = len(x)
    weights = jnp.exp(-0.5 * (jnp.arange(n) / (params.q * n)) ** 2)
    distances = lax.scan(lambda total, row: (total + jnp.abs(x - row[None]), None), 0 * x, x, unroll=6)[0]
    return weights / weights.sum(), params.zeta * distances / (n - 1)


def sample(key: Key, archive: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    rank_key, noise_key = jr.split(key)
    x = archive.position
    weights, deviations = kernels(x, params)
    ranks = draw(rank_key, weights, x.shape)
    centre, deviation = (jnp.take_along_axis(values, ranks, axis=0) for values in (x, deviations))
    return Proposal(centre + deviation * jr.normal(noise_key, x.shape), archive), archive


PHASES = (Phase(sample, keep_survivors),)
aco_r = Algorithm(
    Params(), name="aco_r", init=ranked_population, phases=PHASES, real_valued=True, min_population=2
)
