"""The firefly algorithm (Yang, 2009).

A firefly moves toward each brighter one y in turn, from the dimmest to the brightest, and takes a random
step:

    x <- x + beta exp(-gamma d²) (y - x),   and then   x <- x + alpha (r - 1/2)

As the paper suggests, alpha is a share of the box's width, and falls over the run, and the distance d is
scaled to the problem: that between two random points is about 1.

Departs from the paper: as in Yang's program, fireflies are scored once they have made all their moves, so an
iteration costs N evaluations; and there is one random step for all those moves.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jax import lax

from jaxfs.algorithms.operators import Positions, n_coordinates, population_only, ranked
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    attraction: NonNegative = 1.0  # beta
    absorption: NonNegative = 1.0  # gamma
    first_step: NonNegative = 0.5  # alpha
    last_step: NonNegative = 0.005
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def fly(key: Key, swarm: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    extent = params.high - params.low
    unit = extent**2 * jnp.float32(n_coordinates(swarm.position, progress)) / 6

    def toward(x: Positions, other: Scored) -> tuple[Positions, None]:
        gap = other.position[None] - x
        pull = params.attraction * jnp.exp(-params.absorption * (gap**2).sum(axis=1) / unit)
        return x + jnp.where(other.fitness < swarm.fitness, pull, 0)[:, None] * gap, None

    x = lax.scan(toward, swarm.position, ranked(swarm), reverse=True)[0]
    step = params.first_step ** (1 - progress.elapsed) * params.last_step**progress.elapsed
    return Proposal(x + step * extent * (jr.uniform(key, x.shape) - 0.5), swarm), swarm


def land(key: Key, swarm: Scored, params: Params, scored: Scored) -> Scored:
    return scored


firefly = Algorithm(
    Params(), name="firefly", init=population_only, phases=(Phase(fly, land),), real_valued=True
)
