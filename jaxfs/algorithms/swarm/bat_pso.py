"""Hybrids of the binary bat algorithm and enhanced PSO (Tawhid and Dsouza, 2018).

Every agent makes a bat's move and a particle's move, each with a velocity of its own: `hbbepso` in that
order, `hbepsob` in the other. The bests P and g are refreshed once an iteration, after the second move.
An iteration costs 2N evaluations.

Rebuilt from the paper's prose. That the moves share one position, and that each is scored, is our reading,
and the constants are those of `bat` and `epso`. A mask from the first move may be the run's result without
ever having guided it.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxfs.algorithms.swarm import bat, binary_pso
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    min_frequency: float = 0.0
    max_frequency: float = 2.0
    loudness: Probability = 0.25
    pulse_rate: Probability = 0.1
    bat_transfer: Transfer = Transfer("v4")
    first_inertia: float = 0.9
    last_inertia: float = 0.4
    c1: float = 2.0
    c2: float = 2.0
    max_velocity: NonNegative = 6.0
    transfer: Transfer = Transfer("s2")


class Hybrid(NamedTuple):
    swarm: binary_pso.Swarm
    bat_velocity: Float[Array, "n d"]

    def moved_to(self, now: Scored, refresh: bool) -> "Hybrid":
        bests = self.swarm.bests.refreshed(now) if refresh else self.swarm.bests
        return self._replace(swarm=self.swarm._replace(now=now, bests=bests))


def init(key: Key, scored: Scored, params: Params) -> Hybrid:
    return Hybrid(binary_pso.init(key, scored, params), jnp.zeros(scored.mask.shape))


def fly_as_bat(key: Key, state: Hybrid, params: Params, progress: Progress) -> tuple[Proposal, Hybrid]:
    x, g = state.swarm.now.mask, state.swarm.bests.overall.mask
    masks, velocity = bat.echolocate(key, x, g, state.bat_velocity, params, params.bat_transfer)
    return Proposal(masks), state._replace(bat_velocity=velocity)


def land_as_bat(key: Key, state: Hybrid, params: Params, scored: Scored, refresh: bool = False) -> Hybrid:
    return state.moved_to(bat.keep_if_loud(key, state.swarm.now, scored, params.loudness), refresh)


def fly_as_particle(key: Key, state: Hybrid, params: Params, progress: Progress) -> tuple[Proposal, Hybrid]:
    proposal, swarm = binary_pso.fly(key, state.swarm, params, progress)
    return proposal, state._replace(swarm=swarm)


def land_as_particle(
    key: Key, state: Hybrid, params: Params, scored: Scored, refresh: bool = False
) -> Hybrid:
    return state.moved_to(scored, refresh)


BAT_FIRST = Phase(fly_as_bat, land_as_bat), Phase(fly_as_particle, partial(land_as_particle, refresh=True))
BAT_LAST = Phase(fly_as_particle, land_as_particle), Phase(fly_as_bat, partial(land_as_bat, refresh=True))
hbbepso = Algorithm(Params(), name="hbbepso", init=init, phases=BAT_FIRST)
hbepsob = Algorithm(Params(), name="hbepsob", init=init, phases=BAT_LAST)
