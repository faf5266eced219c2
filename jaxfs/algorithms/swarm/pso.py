"""The continuous particle swarm (Kennedy and Eberhart, 1995), with the constants of the Yarpiz program.

    v <- clip(0.99^(k-1) v + c1 r (P - x) + c2 r (g - x), ±0.1 of the box),   x <- x + v

A particle that leaves the box is stopped at its wall, and its velocity reversed. An iteration costs N
evaluations. Departs from that program: g is updated once an iteration, not after each particle.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import remember
from jaxfs.algorithms.swarm.binary_pso import Swarm, init
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    damping: Probability = 0.99
    c1: float = 1.5
    c2: float = 2.0
    max_velocity: NonNegative = 0.1  # as a share of the box
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def fly(key: Key, swarm: Swarm, params: Params, progress: Progress) -> tuple[Proposal, Swarm]:
    x, limit = swarm.now.position, params.max_velocity * (params.high - params.low)
    r = jr.uniform(key, (2, *x.shape))
    pull = swarm.bests.pull(x, params.c1 * r[0], params.c2 * r[1])
    velocity = jnp.clip(params.damping ** (progress.iteration - 1) * swarm.velocity + pull, -limit, limit)
    inside = jnp.clip(x + velocity, params.low, params.high)
    velocity = jnp.where(inside == x + velocity, velocity, -velocity)
    return Proposal(inside, swarm.now), swarm._replace(velocity=velocity)


pso = Algorithm(Params(), name="pso", init=init, phases=(Phase(fly, remember),), real_valued=True)
