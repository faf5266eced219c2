"""The competitive swarm (Cheng and Jin, 2015), which Gu, Cheng and Jin (2018) applied to wide tables.

Agents are paired at random. Each winner stays as it is, and each loser takes

    v <- r v + r (x_winner - x) + phi r (mean x - x),   x <- x + v

An iteration costs N/2 evaluations.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Int

from jaxfs.algorithms.operators import Positions, put, take
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    phi: float = 0.1
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


class Swarm(NamedTuple):
    agents: Scored
    velocity: Positions
    losers: Int[Array, " pairs"]


def init(key: Key, scored: Scored, params: Params) -> Swarm:
    return Swarm(scored, jnp.zeros_like(scored.position), jnp.arange(len(scored.fitness) // 2))


def compete(key: Key, swarm: Swarm, params: Params, progress: Progress) -> tuple[Proposal, Swarm]:
    pair_key, step_key = jr.split(key)
    x, fitness = swarm.agents.position, swarm.agents.fitness
    pairs = jr.permutation(pair_key, len(x))[: 2 * len(swarm.losers)].reshape(2, -1)
    winners, losers = jnp.where((fitness[pairs[0]] <= fitness[pairs[1]])[None], pairs, pairs[::-1])
    r = jr.uniform(step_key, (3, len(losers), x.shape[1]))
    to_winner, to_mean = x[winners] - x[losers], x.mean(axis=0)[None] - x[losers]
    velocity = r[0] * swarm.velocity[losers] + r[1] * to_winner + params.phi * r[2] * to_mean
    proposal = Proposal(x[losers] + velocity, take(swarm.agents, losers))
    return proposal, Swarm(swarm.agents, swarm.velocity.at[losers].set(velocity), losers)


def rejoin(key: Key, swarm: Swarm, params: Params, scored: Scored) -> Swarm:
    return swarm._replace(agents=put(swarm.agents, swarm.losers, scored))


PHASES = (Phase(compete, rejoin),)
cso = Algorithm(Params(), name="cso", init=init, phases=PHASES, real_valued=True, min_population=2)
