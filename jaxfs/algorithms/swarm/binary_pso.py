"""Binary particle swarms: original (Kennedy and Eberhart, 1997) and enhanced (Tawhid and Dsouza, 2018).

    v <- clip(w v + c1 r (P - x) + c2 r (g - x), ±v_max)

Each bit is then set with chance S2(v). `bpso` keeps w = 1, and `epso` lowers it from 0.9 to 0.4.
An iteration costs N evaluations.

Tawhid and Dsouza's text asks for an S-shaped function; that it is S2 is our choice, and the constants are
those of Mirjalili and Lewis (2013). With w < 1, the velocity of a bit on which x, P and g agree decays until
the bit is a coin toss, so `epso` is weak by construction. `epso(transfer="v4")` is not.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Bests, Positions, linear, remember
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    first_inertia: float = 1.0
    last_inertia: float = 1.0
    c1: float = 2.0  # the pull towards a particle's own best
    c2: float = 2.0  # the pull towards the best of all
    max_velocity: NonNegative = 6.0
    transfer: Transfer = Transfer("s2")


class Swarm(NamedTuple):
    now: Scored
    bests: Bests
    velocity: Positions


def next_velocity(r: Float[Array, "2 n d"], swarm: Swarm, params: Any, progress: Progress) -> Positions:
    inertia = linear(params.first_inertia, params.last_inertia, progress.elapsed)
    velocity = inertia * swarm.velocity + swarm.bests.pull(swarm.now.mask, params.c1 * r[0], params.c2 * r[1])
    return jnp.clip(velocity, -params.max_velocity, params.max_velocity)


def init(key: Key, scored: Scored, params: object) -> Swarm:
    return Swarm(scored, Bests.of(scored), jnp.zeros(scored.position.shape))


def fly(key: Key, swarm: Swarm, params: Any, progress: Progress) -> tuple[Proposal, Swarm]:
    pull_key, bit_key = jr.split(key)
    velocity = next_velocity(jr.uniform(pull_key, (2, *swarm.velocity.shape)), swarm, params, progress)
    masks = params.transfer(bit_key, velocity, swarm.now.mask)
    return Proposal(masks), swarm._replace(velocity=velocity)


bpso = Algorithm(Params(), name="bpso", init=init, phases=(Phase(fly, remember),))
epso = replace(bpso, params=Params(first_inertia=0.9, last_inertia=0.4), name="epso")
