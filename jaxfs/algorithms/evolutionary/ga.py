"""A genetic algorithm, as in Too's wrapper feature selection toolbox.

Parents are drawn with chances in proportion to 1/(1 + f). Each pair exchanges tails after one random cut,
every bit may mutate, and the best N of parents and children survive. An iteration costs N evaluations.
Departs from the toolbox: the brood is always N, where the toolbox's varies around 1.6 N.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Int

from jaxfs.algorithms.operators import keep_survivors, mutate, population_only, roulette, width
from jaxfs.core.algorithm import Algorithm, Key, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below


class Params(NamedTuple):
    crossover_rate: Probability = 0.8  # for each pair
    mutation_rate: Probability = 0.01  # for each bit


def exchange_tails(parents: Bool[Array, "2 pairs d"], cut: Int[Array, "pairs 1"]) -> Bool[Array, "2*pairs d"]:
    in_head = jnp.arange(parents.shape[-1])[None] < cut
    return jnp.concatenate(jnp.where(in_head[None], parents, parents[::-1]))


def breed(key: Key, population: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    parent_key, cross_key, cut_key, mutation_key = jr.split(key, 4)
    n, d = len(population.mask), width(population.mask, progress)
    n_pairs = (n + 1) // 2
    parents = population.mask[roulette(parent_key, population.fitness, (2, n_pairs))]
    crosses = jr.bernoulli(cross_key, params.crossover_rate, (n_pairs, 1))
    children = exchange_tails(parents, jnp.where(crosses, 1 + below(cut_key, (n_pairs, 1), d - 1), d))[:n]
    return Proposal(mutate(mutation_key, children, params.mutation_rate)), population


ga = Algorithm(Params(), name="ga", init=population_only, phases=(Phase(breed, keep_survivors),))
