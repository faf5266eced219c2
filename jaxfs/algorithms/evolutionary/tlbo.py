"""Teaching-learning-based optimisation (Rao, Savsani and Vakharia, 2011).

    teacher phase:  x + r (best - T mean),   with T either 1 or 2
    learner phase:  x ± r (x - partner),     away from a worse partner, and else towards it

Two phases, each kept only where it improves, so an iteration costs 2N evaluations.
Departs from the paper: all learners move at once, not in turn.
"""

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Int

from jaxfs.algorithms.operators import Box, Positions, fittest, greedy, others, population_only
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored


def taught(pupils: Scored, factor: Array, r: Positions) -> Positions:
    x = pupils.position
    return x + r * (fittest(pupils).position[None] - factor * x.mean(axis=0)[None])


def learnt(pupils: Scored, partners: Int[Array, " n"], r: Positions) -> Positions:
    x, sign = pupils.position, jnp.where(pupils.fitness < pupils.fitness[partners], 1, -1)
    return x + r * sign[:, None] * (x - x[partners])


def teach(key: Key, pupils: Scored, params: Box, progress: Progress) -> tuple[Proposal, Scored]:
    factor_key, step_key = jr.split(key)
    factor = 1 + jr.bernoulli(factor_key, shape=(len(pupils.fitness), 1))
    return Proposal(taught(pupils, factor, jr.uniform(step_key, pupils.position.shape)), pupils), pupils


def learn(key: Key, pupils: Scored, params: Box, progress: Progress) -> tuple[Proposal, Scored]:
    partner_key, step_key = jr.split(key)
    [partners] = others(partner_key, len(pupils.fitness), [len(pupils.fitness)])
    return Proposal(learnt(pupils, partners, jr.uniform(step_key, pupils.position.shape)), pupils), pupils


PHASES = (Phase(teach, greedy), Phase(learn, greedy))
tlbo = Algorithm(Box(), name="tlbo", init=population_only, phases=PHASES, real_valued=True, min_population=2)
