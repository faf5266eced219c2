"""Capuchin search with exponential, power and S-shaped growth of its pulls (Braik et al., 2023).

Three changes to `bcsa`. The inertia follows the troop's spread (`inertia`). The pull a1 is a growth curve
of a clock t = K / k^clock_power, and a2 is its slope, so the two trade places during a run. And after
its move every agent either goes on by its velocity, or lands within lambda = 2 exp(-(4 k/K)²) boxes of g.
An iteration costs N evaluations.

Departs from the paper, beyond what `bcsa` does:
- Its Eq. 12 lacks the "1 +" that gives the stated range of inertia, and never defines f. We take both
  from adaptive PSO (Zhan et al., 2009).
- It prints the clocks k/k² (exponential) and k/K (power), which contradict its text. Ours are K/k² and K/k.
- It gives the limit on a pull's change both as 0.5 and as a draw from [0.05, 0.1]. Ours is 0.5.
- Agents are scored once an iteration, after their last move.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Int

from jaxfs.algorithms.operators import Positions, anywhere, remember, squared_distances
from jaxfs.algorithms.swarm.capuchin import Pulls, Troop, forage, init
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scalar
from jaxfs.core.transfer import Transfer

Growth = Callable[[Scalar, float], tuple[Scalar, Scalar]]  # (t, beta1) -> (a1, a2) / beta0


class Params(NamedTuple):
    beta0: float = 2.0
    beta1: NonNegative = 1.0
    clock_power: float = 1.0
    max_change: NonNegative = 0.5  # of a1 or a2 in one iteration
    balance: float = 0.75  # P_bf
    elasticity: float = 9.0  # P_ef
    low: float = -6.0
    high: float = 6.0
    transfer: Transfer = Transfer("s2")


def exponential(t: Scalar, beta: float) -> tuple[Scalar, Scalar]:
    return 1 - jnp.exp(-beta * t), beta * jnp.exp(-beta * t)


def power(t: Scalar, beta: float) -> tuple[Scalar, Scalar]:
    return t**beta, beta * t ** (beta - 1)


def s_shaped(t: Scalar, beta: float) -> tuple[Scalar, Scalar]:
    return 1 - (1 + beta * t) * jnp.exp(-beta * t), beta**2 * t * jnp.exp(-beta * t)


def next_pulls(growth: Growth, last: Pulls, params: Params, progress: Progress) -> Pulls:
    t = progress.n_iterations / progress.iteration**params.clock_power
    wanted = params.beta0 * jnp.array(growth(t, params.beta1), last.dtype)
    limited = jnp.clip(wanted, last - params.max_change, last + params.max_change)
    return jnp.where(progress.iteration == 1, wanted, limited)


def inertia(position: Positions, best: Int[Array, ""]) -> Scalar:
    """1/(1 + 1.5 exp(-2.6 f)). f is 0 if the best agent is the most central, 1 if the most remote."""
    remoteness = jnp.sqrt(squared_distances(position)).sum(axis=1)
    extent = jnp.ptp(remoteness)
    f = jnp.where(extent > 0, (remoteness[best] - remoteness.min()) / extent, 0)
    return 1 / (1 + 1.5 * jnp.exp(-2.6 * f))


def move(
    growth: Growth, key: Key, troop: Troop, params: Params, progress: Progress
) -> tuple[Proposal, Troop]:
    forage_key, choice_key, place_key = jr.split(key, 3)
    rho = inertia(troop.now.position, jnp.argmin(troop.bests.personal.fitness))
    rho = jnp.where(progress.iteration == 1, 0.9, rho)
    pulls = next_pulls(growth, troop.pulls, params, progress)
    y, troop = forage(forage_key, troop, params, progress, rho, pulls)
    reach = 2 * jnp.exp(-((4 * progress.elapsed) ** 2))
    near_best = troop.bests.overall.position[None] + reach * anywhere(place_key, y.shape, params)
    position = jnp.where(jr.bernoulli(choice_key, shape=(len(y), 1)), y + troop.velocity, near_best)
    return Proposal(position, troop.now), troop


def _variant(name: str, growth: Growth, params: Params) -> Algorithm:
    phases = (Phase(partial(move, growth), remember),)
    return Algorithm(params, name=name, init=init, phases=phases, real_valued=True, min_population=3)


becsa = _variant("becsa", exponential, Params(clock_power=2.0))
bpcsa = _variant("bpcsa", power, Params(beta1=0.1))
bscsa = _variant("bscsa", s_shaped, Params())
