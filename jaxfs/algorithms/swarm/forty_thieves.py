"""Ali Baba and the forty thieves (Braik, Ryalat and Al-Zoubi, 2022).

With the tracking distance Td = 2 exp(-2 (k/K)²), a random sign s and a random peer m, a thief goes to

    g + s Td (r (P - x) + r (x - P_m))

Half of the thieves draw s and r for each coordinate. The others draw them once, except that with the chance
Pp = 0.1 ln(2.75 (k/K)^0.1) they go to Td times a random point. An iteration costs N evaluations.

Rebuilt from two ports of the program. One of them discards moves that leave the box; we clip, since on a wide
table nearly all do.
"""

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int

from jaxfs.algorithms.operators import Box, Positions, Roaming, anywhere, remember, roaming
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scalar
from jaxfs.core.keys import below


def perception_and_tracking(elapsed: Scalar) -> tuple[Scalar, Scalar]:
    return 0.1 * jnp.log(2.75 * elapsed**0.1), 2 * jnp.exp(-2 * elapsed**2)


def tracked(band: Roaming, peers: Int[Array, " n"], r: Float[Array, "3 n d"], tracking: Scalar) -> Positions:
    x, personal = band.now.position, band.bests.personal.position
    step = tracking * (r[0] * (personal - x) + r[1] * (x - personal[peers]))
    return band.bests.overall.position[None] + jnp.where(r[2] < 0.5, step, -step)


def search(key: Key, band: Roaming, params: Box, progress: Progress) -> tuple[Proposal, Roaming]:
    choice_key, step_key, peer_key, place_key = jr.split(key, 4)
    n, d = band.now.position.shape
    perception, tracking = perception_and_tracking(progress.elapsed)
    coin, wit = jr.uniform(choice_key, (2, n, 1))
    r = jr.uniform(step_key, (3, n, d))
    peers = below(peer_key, (n,), n)
    near_best = tracked(band, peers, jnp.where(coin[None] < 0.5, r, r[..., :1]), tracking)
    misled, astray = (coin >= 0.5) & (wit <= perception), tracking * anywhere(place_key, (n, d), params)
    return Proposal(jnp.where(misled, astray, near_best), band.now), band


aft = Algorithm(Box(), name="aft", init=roaming, phases=(Phase(search, remember),), real_valued=True)
