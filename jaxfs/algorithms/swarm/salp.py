"""The salp swarm algorithm (Mirjalili et al., 2017).

    leaders:    g ± 2 exp(-(4 k/K)²) (a random point of the box),   in each coordinate
    followers:  (x_i + x_(i-1)) / 2,   in turn along the chain

An iteration costs N evaluations. Departs from the paper, which has one leader: the first half of the chain
leads, as in the authors' program. A salp always moves and the chain keeps its order, where mealpy's `SSO`
moves only if that is better, and sorts the chain.
"""

import jax.numpy as jnp
import jax.random as jr
from jax import lax

from jaxfs.algorithms.operators import Box, Chase, anywhere, chasing, move_on
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal


def swim(key: Key, chain: Chase, params: Box, progress: Progress) -> tuple[Proposal, Chase]:
    point_key, sign_key = jr.split(key)
    x = chain.now.position
    shape = (len(x) + 1) // 2, x.shape[1]
    step = 2 * jnp.exp(-((4 * progress.elapsed) ** 2)) * anywhere(point_key, shape, params)
    leaders = chain.best.position[None] + jnp.where(jr.bernoulli(sign_key, shape=shape), step, -step)
    followers = lax.scan(lambda ahead, own: ((own + ahead) / 2,) * 2, leaders[-1], x[shape[0] :])[1]
    return Proposal(jnp.concatenate([leaders, followers]), chain.now), chain


ssa = Algorithm(Box(), name="ssa", init=chasing, phases=(Phase(swim, move_on),), real_valued=True)
