"""Binary capuchin search (Braik, Sheta and Al-Hiary, 2021), as given by Braik et al. (2023).

At iteration k of K, with rho = 0.9 - 0.7 k/K and tau = 2 exp(-21 (k/K)²):

    v <- rho v + a1 r (P - x) + a2 r (g - x)

The first half of the troop are leaders, and each makes one of six moves (`leader_moves`). The others
follow in a chain: each goes half-way from the new position of the one before it to a target near g.
An iteration costs N evaluations.

Departs from the paper:
- Positions stay real, in [-6, 6], and a mask is drawn from them through S2. The paper gives no box, and
  overwrites positions with bits, which leaves every bit a chance of only 0.50 to 0.73.
- Its Eq. 11 leaves the followers' target undefined. Ours is that of Braik's own program.
- A relocating leader draws each coordinate afresh, not the number that chose its move.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxfs.algorithms.operators import Bests, Positions, anywhere, remember
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scalar, Scored
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer

GRAVITY = 9.81
MOVE_LIMITS = (0.1, 0.25, 0.5, 0.7, 0.8)  # of one uniform draw, between the moves of `leader_moves`

Pulls = Float[Array, " 2"]  # a1 and a2


class Params(NamedTuple):
    a1: float = 1.5  # the pull towards an agent's own best
    a2: float = 1.5  # the pull towards the best of all
    balance: float = 0.75  # P_bf
    elasticity: float = 9.0  # P_ef
    low: float = -6.0
    high: float = 6.0
    transfer: Transfer = Transfer("s2")


class Troop(NamedTuple):
    now: Scored
    bests: Bests
    velocity: Positions
    pulls: Pulls  # of the last iteration


def init(key: Key, scored: Scored, params: object) -> Troop:
    return Troop(scored, Bests.of(scored), 0.1 * scored.position, jnp.zeros(2, scored.position.dtype))


def leader_moves(
    x: Positions,
    g: Positions,
    v: Positions,
    v_old: Positions,
    theta: Array,
    tau: Scalar,
    random_point: Positions,
    params: Any,
) -> dict[str, Positions]:
    arc = params.balance * jnp.sin(2 * theta)
    return {
        "relocate": tau * random_point,
        "tree jump": g + arc * v**2 / GRAVITY,
        "ground jump": g + params.elasticity * arc * v**2 / GRAVITY,
        "walk": x + v,
        "swing": g + tau * arc,
        "climb": g + tau * params.balance * (v - v_old),
    }


def follow(last_leader: Float[Array, " d"], targets: Positions) -> Positions:
    """y_i = (z_i + y_(i-1))/2 down the chain. That is linear, so it is one product."""
    steps_back = np.subtract.outer(np.arange(1, len(targets) + 1), np.arange(len(targets) + 1))
    weights = np.tril(0.5 ** np.abs(steps_back), 1)
    weights[:, 1:] /= 2
    chain = jnp.concatenate([last_leader[None], targets])
    return jnp.dot(weights.astype(chain.dtype), chain, precision=lax.Precision.HIGHEST)


def forage(
    key: Key, troop: Troop, params: Any, progress: Progress, inertia: Scalar, pulls: Pulls
) -> tuple[Positions, Troop]:
    """The moves that all variants share, given their inertia rho and their pulls (a1, a2)."""
    pull_key, leader_key, place_key, peer_key, spread_key = jr.split(key, 5)
    x, personal, g = troop.now.position, troop.bests.personal.position, troop.bests.overall.position[None]
    n, d = x.shape
    n_leaders = (n + 1) // 2 - 1
    r = jr.uniform(pull_key, (2, n, d))
    velocity = inertia * troop.velocity + troop.bests.pull(x, pulls[0] * r[0], pulls[1] * r[1])

    choice, angle = jr.uniform(leader_key, (2, n_leaders, 1))
    v, v_old = velocity[:n_leaders], jnp.where(progress.iteration == 1, 0, troop.velocity[:n_leaders])
    theta, tau = 1.5 * angle, 2 * jnp.exp(-21 * progress.elapsed**2)
    random_point = anywhere(place_key, (n_leaders, d), params)
    moves = leader_moves(x[:n_leaders], g, v, v_old, theta, tau, random_point, params)
    *first_moves, leaders = moves.values()
    for limit, move in reversed(list(zip(MOVE_LIMITS, first_moves, strict=True))):
        leaders = jnp.where(choice <= limit, move, leaders)

    r1, r2, r3, r4 = jr.uniform(spread_key, (4, n - n_leaders, 1))
    peers = personal[below(peer_key, (n - n_leaders,), n)]
    targets = g + 2 * (r1 + 2 * r2 - 3 * r3) / (1 + r4) * (peers - personal[n_leaders:])
    followers = follow(leaders[-1], targets)
    return jnp.concatenate([leaders, followers]), troop._replace(velocity=velocity, pulls=pulls)


def move(key: Key, troop: Troop, params: Params, progress: Progress) -> tuple[Proposal, Troop]:
    pulls = jnp.array([params.a1, params.a2], troop.pulls.dtype)
    position, troop = forage(key, troop, params, progress, 0.9 - 0.7 * progress.elapsed, pulls)
    return Proposal(position, troop.now), troop


PHASES = (Phase(move, remember),)
bcsa = Algorithm(Params(), name="bcsa", init=init, phases=PHASES, real_valued=True, min_population=3)
