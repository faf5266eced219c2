"""The binary dragonfly algorithm (Mirjalili, 2016), as in its author's program.

Over the other agents, with the food g the best mask so far and the enemy z the worst:

    step <- clip(s Σ(x - x_l) + a mean(step_l) + c (mean(x_l) - x) + f (g - x) + e (z + x) + w step, ±6)

w falls from 0.9 to 0.4, and e from 0.1 to 0 half-way. Each iteration draws s, a, c = 2 r e and f = 2 r. Bits
flip with chance V3(step). An iteration costs N evaluations. Departs from the program: all agents move at
once.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Positions, better_of, fittest, linear
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    max_step: NonNegative = 6.0
    transfer: Transfer = Transfer("v3")


class Swarm(NamedTuple):
    now: Scored
    step: Positions
    food: Scored
    enemy: Scored  # with its fitness negated, so that the worst is the fittest


def next_step(swarm: Swarm, weights: Float[Array, " 6"]) -> Positions:
    x, food, enemy = (each.mask.astype(float) for each in (swarm.now, swarm.food, swarm.enemy))
    n_others = len(x) - 1
    their_mean, alignment = ((rows.sum(axis=0)[None] - rows) / n_others for rows in (x, swarm.step))
    separation, cohesion = n_others * (x - their_mean), their_mean - x
    terms = separation, alignment, cohesion, food[None] - x, enemy[None] + x, swarm.step
    return (weights[:, None, None] * jnp.stack(terms)).sum(axis=0)


def _worst(scored: Scored) -> Scored:
    return fittest(scored._replace(fitness=jnp.where(jnp.isfinite(scored.fitness), -scored.fitness, jnp.inf)))


def init(key: Key, scored: Scored, params: Params) -> Swarm:
    step = jr.bernoulli(key, shape=scored.mask.shape).astype(float)
    return Swarm(scored, step, fittest(scored), _worst(scored))


def fly(key: Key, swarm: Swarm, params: Params, progress: Progress) -> tuple[Proposal, Swarm]:
    weight_key, bit_key = jr.split(key)
    social, r = jnp.maximum(0, linear(0.1, -0.1, progress.elapsed)), 2 * jr.uniform(weight_key, (4,))
    weights = jnp.stack([*(r[:3] * social), r[3], social, linear(0.9, 0.4, progress.elapsed)])
    step = jnp.clip(next_step(swarm, weights), -params.max_step, params.max_step)
    return Proposal(params.transfer(bit_key, step, swarm.now.mask)), swarm._replace(step=step)


def land(key: Key, swarm: Swarm, params: Params, scored: Scored) -> Swarm:
    food, enemy = better_of(swarm.food, fittest(scored)), better_of(swarm.enemy, _worst(scored))
    return Swarm(scored, swarm.step, food, enemy)


dragonfly = Algorithm(Params(), name="dragonfly", init=init, phases=(Phase(fly, land),), min_population=2)
