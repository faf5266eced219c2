"""Biogeography-based optimisation (Simon, 2008).

The member of rank i emigrates at the rate mu = (N - i)/(N - 1), and immigrates at 1 - mu. Each bit that
immigrates is copied from another member, drawn in proportion to mu, and any bit may mutate. The best fifth
of the old members survive, beside the best new ones. An iteration costs N evaluations.

Departs from the paper: it runs on bits. The structure is that of the Yarpiz program.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

from jaxfs.algorithms.operators import draw, mutate, ranked, ranked_population, round_half_up, take, where
from jaxfs.core.algorithm import Algorithm, Key, Phase, Probability, Progress, Proposal, Scored


class Params(NamedTuple):
    mutation_rate: Probability = 0.01
    elite_share: Probability = 0.2


def migrate(key: Key, habitats: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    donor_key, move_key, mutation_key = jr.split(key, 3)
    n, d = habitats.mask.shape
    emigration = np.linspace(1, 0, n, dtype=np.float32)
    weights = np.where(np.eye(n, dtype=bool), 0, emigration)
    donors = jax.vmap(lambda key, weight: draw(key, weight, (d,)))(jr.split(donor_key, n), weights)
    arrives = jr.uniform(move_key, (n, d)) < 1 - emigration[:, None]
    masks = jnp.where(arrives, jnp.take_along_axis(habitats.mask, donors, axis=0), habitats.mask)
    return Proposal(mutate(mutation_key, masks, params.mutation_rate)), habitats


def keep_elite(key: Key, habitats: Scored, params: Params, scored: Scored) -> Scored:
    rank = jnp.arange(len(scored.fitness))
    n_elite = round_half_up(params.elite_share * len(rank))
    return ranked(where(rank < n_elite, habitats, take(ranked(scored), rank - n_elite)))


PHASES = (Phase(migrate, keep_elite),)
bbo = Algorithm(Params(), name="bbo", init=ranked_population, phases=PHASES, min_population=3)
