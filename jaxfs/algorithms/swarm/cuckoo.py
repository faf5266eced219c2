"""Cuckoo search (Yang and Deb, 2009), as in its authors' program.

    flight:     x + 0.01 L (x - g) n,   with n normal, and L a Lévy step of exponent 1.5 by Mantegna's method
    discovery:  x + r (x_p - x_q),      in each coordinate with the chance 1 - p_a, for permutations p and q

Each is kept where it is no worse, so an iteration costs 2N evaluations.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import fittest, greedy_or_tied, levy, population_only
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    discovery_rate: Probability = 0.25  # p_a
    step_size: NonNegative = 0.01
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def fly(key: Key, nests: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    x = nests.position
    levy_key, normal_key = jr.split(key)
    step = params.step_size * levy(levy_key, x.shape) * jr.normal(normal_key, x.shape)
    return Proposal(x + step * (x - fittest(nests).position[None]), nests), nests


def discover(key: Key, nests: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    order_key, size_key, choice_key = jr.split(key, 3)
    x = nests.position
    one, other = x[jnp.argsort(jr.uniform(order_key, (2, len(x))))]
    moves = jr.uniform(choice_key, x.shape) >= params.discovery_rate
    return Proposal(x + jr.uniform(size_key) * (one - other) * moves, nests), nests


PHASES = (Phase(fly, greedy_or_tied), Phase(discover, greedy_or_tied))
cuckoo = Algorithm(
    Params(), name="cuckoo", init=population_only, phases=PHASES, real_valued=True, min_population=2
)
