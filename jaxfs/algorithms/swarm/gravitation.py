"""The gravitational search algorithm (Rashedi, Nezamabadi-pour and Saryazdi, 2009).

A mass M runs from 0 at the population's worst fitness up to its best, and the masses sum to 1.

    v <- r v + G Σ_j r M_j (x_j - x) / |x_j - x|,   x <- x + v,   G = G0 exp(-alpha k/K)

The sum is over the heaviest agents, whose number falls linearly from N to 1. An iteration costs N
evaluations. Departs from the paper: one draw in each coordinate gives the random sum its mean and variance,
and an agent that leaves the box stops at the
wall.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Positions, linear, round_half_up, squared_distances
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    gravity: NonNegative = 100.0  # G0
    decay: NonNegative = 20.0  # alpha
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


class Sky(NamedTuple):
    bodies: Scored
    velocity: Positions


def init(key: Key, scored: Scored, params: Params) -> Sky:
    return Sky(scored, jnp.zeros_like(scored.position))


def masses(fitness: Float[Array, " n"]) -> Float[Array, " n"]:
    """Equal if all are as fit. An undefined fitness has none."""
    is_finite = jnp.isfinite(fitness)
    lead = jnp.where(is_finite, jnp.max(fitness, where=is_finite, initial=-jnp.inf) - fitness, 0)
    lead = jnp.where(lead.any(), lead, 1)
    return lead / lead.sum()


def attract(key: Key, sky: Sky, params: Params, progress: Progress) -> tuple[Proposal, Sky]:
    force_key, inertia_key = jr.split(key)
    x, fitness = sky.bodies.position, sky.bodies.fitness
    pulls = jnp.argsort(jnp.argsort(fitness)) < round_half_up(linear(len(x), 1, progress.elapsed))
    distances = jnp.sqrt(squared_distances(x))
    force = jnp.where(distances > 0, (masses(fitness) * pulls)[None] / (distances + 1e-12), 0)
    terms = force[..., None] * (x[None] - x[:, None])
    pull = terms.sum(axis=1) / 2 + jnp.linalg.norm(terms, axis=1) * (jr.uniform(force_key, x.shape) - 0.5)
    gravity = params.gravity * jnp.exp(-params.decay * progress.elapsed)
    velocity = jr.uniform(inertia_key, x.shape) * sky.velocity + gravity * pull
    return Proposal(x + velocity, sky.bodies), sky._replace(velocity=velocity)


def settle(key: Key, sky: Sky, params: Params, scored: Scored) -> Sky:
    return sky._replace(bodies=scored)


gsa = Algorithm(Params(), name="gsa", init=init, phases=(Phase(attract, settle),), real_valued=True)
