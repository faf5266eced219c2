"""The sine cosine algorithm (Mirjalili, 2016).

    x + a (1 - k/K) sin(2 pi r) |2 r g - x|,   with new draws in each coordinate

The paper takes a sine or a cosine at even chances, which is the same distribution. An iteration costs N
evaluations. As in the paper, an agent always moves, where mealpy's moves only if that is better. Since a draw
multiplies the best position g, steps shrink near the origin, which favours an optimum there.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr

from jaxfs.algorithms.operators import Chase, chasing, cos_turns, linear, move_on
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Progress, Proposal
from jaxfs.core.transfer import Transfer


class Params(NamedTuple):
    amplitude: NonNegative = 2.0  # a
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def oscillate(key: Key, agents: Chase, params: Params, progress: Progress) -> tuple[Proposal, Chase]:
    x = agents.now.position
    turn, r = jr.uniform(key, (2, *x.shape))
    step = cos_turns(turn) * jnp.abs(2 * r * agents.best.position[None] - x)
    return Proposal(x + linear(params.amplitude, 0, progress.elapsed) * step, agents.now), agents


sca = Algorithm(Params(), name="sca", init=chasing, phases=(Phase(oscillate, move_on),), real_valued=True)
