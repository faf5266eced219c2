"""The equilibrium optimiser (Faramarzi et al., 2020).

A particle draws a centre c from the four best positions and their mean, and a rate l in each coordinate:

    F = ±a1 (exp(-l t) - 1),   t = (1 - k/K)^(a2 k/K)
    G = F (c - l x) r / 2,   or 0 with the chance GP
    x <- c + (x - c) F + G (1 - F) / l

It moves only if that is better. An iteration costs N evaluations. The term c - l x vanishes only at the
origin, which favours an optimum there. Departs from the authors' program: the pool is always the four best
particles, where the program discards a beaten member.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import greedy, population_only
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    a1: NonNegative = 2.0
    a2: NonNegative = 1.0
    generation_probability: Probability = 0.5  # GP
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def mix(key: Key, particles: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    pool_key, rate_key, generation_key = jr.split(key, 3)
    x, leaders = particles.position, particles.position[jnp.argsort(particles.fitness)[:4]]
    pool = jnp.concatenate([leaders, leaders.mean(axis=0, keepdims=True)])
    centre = pool[below(pool_key, (len(x),), len(pool))]
    (r, coin), (strength, luck) = (
        jr.uniform(rate_key, (2, *x.shape)),
        jr.uniform(generation_key, (2, len(x), 1)),
    )
    rate, time = 1 - r, (1 - progress.elapsed) ** (params.a2 * progress.elapsed)
    decay = jnp.where(coin < 0.5, params.a1, -params.a1) * jnp.expm1(-rate * time)
    generation = (
        jnp.where(luck >= params.generation_probability, strength / 2, 0) * (centre - rate * x) * decay
    )
    return Proposal(centre + (x - centre) * decay + generation / rate * (1 - decay), particles), particles


eo = Algorithm(Params(), name="eo", init=population_only, phases=(Phase(mix, greedy),), real_valued=True)
