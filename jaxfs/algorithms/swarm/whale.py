"""The whale optimisation algorithm (Mirjalili and Lewis, 2016).

With a = 2 - 2 k/K, each whale draws A = a (2 r - 1), C = 2 r and l from -1 to 1. At even chances it does one
of

    encircle:  y - A |C y - x|,   where y is the best position g if |A| < 1, and else a random whale
    spiral:    |g - x| exp(b l) cos(2 pi l) + g

An iteration costs N evaluations. As in the paper, a whale always moves, where mealpy's moves only if that is
better, and searches around a random point of the box. Since C multiplies a position, steps shrink near the
origin, which favours an optimum there.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import Chase, chasing, cos_turns, linear, move_on
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    spiral: float = 1.0  # b
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def swim(key: Key, pod: Chase, params: Params, progress: Progress) -> tuple[Proposal, Chase]:
    draw_key, other_key = jr.split(key)
    x, best = pod.now.position, pod.best.position[None]
    r1, r2, r3, coin = jr.uniform(draw_key, (4, len(x), 1))
    reach, turn = linear(2, 0, progress.elapsed) * (2 * r1 - 1), 2 * r3 - 1
    prey = jnp.where(jnp.abs(reach) < 1, best, x[below(other_key, (len(x),), len(x))])
    encircled = prey - reach * jnp.abs(2 * r2 * prey - x)
    spiralled = jnp.abs(best - x) * (jnp.exp(params.spiral * turn) * cos_turns(turn)) + best
    return Proposal(jnp.where(coin < 0.5, encircled, spiralled), pod.now), pod


woa = Algorithm(Params(), name="woa", init=chasing, phases=(Phase(swim, move_on),), real_valued=True)
