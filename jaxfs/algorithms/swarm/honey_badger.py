"""The honey badger algorithm (Hashim et al., 2022), as in its authors' program.

With a = C exp(-k/K), a random sign s and the smell I = r |x_i - x_(i+1)|² / (4 pi |x_i - g|²), a badger
either digs or goes for honey, at even chances:

    dig:    g + s beta I g + s r a (g - x) |cos(2 pi r) (1 - cos(2 pi r))|
    honey:  g + s r a (g - x)

A move is kept if it improves. An iteration costs N evaluations. The guard on I's divisor is ours.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Positions, cos_turns, fittest, greedy, population_only
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal, Scalar, Scored
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    beta: NonNegative = 6.0
    density: NonNegative = 2.0  # C
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def dig_and_honey(
    x: Positions, g: Positions, smell: Array, r: Float[Array, "3 n d"], params: Params, elapsed: Scalar
) -> tuple[Positions, Positions]:
    """The two steps from g, before their sign. `smell` is the draw in I."""
    strength = ((x - jnp.roll(x, -1, axis=0)) ** 2).sum(axis=1, keepdims=True)
    intensity = smell * strength / (4 * jnp.pi * (((x - g) ** 2).sum(axis=1, keepdims=True) + 1e-12))
    honey = r[0] * params.density * jnp.exp(-elapsed) * (g - x)
    cardioid = jnp.abs(cos_turns(r[1]) * (1 - cos_turns(r[2])))
    return params.beta * intensity * g + honey * cardioid, honey


def forage(key: Key, badgers: Scored, params: Params, progress: Progress) -> tuple[Proposal, Scored]:
    choice_key, step_key = jr.split(key)
    x, g = badgers.position, fittest(badgers).position[None]
    smell, coin, direction = jr.uniform(choice_key, (3, len(x), 1))
    dig, honey = dig_and_honey(x, g, smell, jr.uniform(step_key, (3, *x.shape)), params, progress.elapsed)
    step = jnp.where(coin < 0.5, dig, honey)
    return Proposal(g + jnp.where(direction < 0.5, step, -step), badgers), badgers


hba = Algorithm(Params(), name="hba", init=population_only, phases=(Phase(forage, greedy),), real_valued=True)
