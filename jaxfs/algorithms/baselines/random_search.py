"""Random search: every mask is a row of fair bits. It is the floor that any other method should beat."""

import jax.random as jr

from jaxfs.algorithms.operators import population_only
from jaxfs.core.algorithm import Algorithm, Key, NoParams, Phase, Progress, Proposal, Scored


def draw(key: Key, population: Scored, params: NoParams, progress: Progress) -> tuple[Proposal, Scored]:
    return Proposal(jr.bernoulli(key, shape=population.mask.shape)), population


def forget(key: Key, population: Scored, params: NoParams, scored: Scored) -> Scored:
    return population


random = Algorithm(NoParams(), name="random", init=population_only, phases=(Phase(draw, forget),))
