"""Harris hawks optimisation (Heidari et al., 2019).

With the prey's energy E = 2 (2 r - 1) (1 - k/K), its jump J = 2 r, the best position g and the mean m:

    |E| >= 1:    y - r |y - 2 r x| for a random hawk y,   or else   g - m - r (a random point of the diagonal)
    besiege:     g - x - E |J g - x| if |E| >= 0.5,   and else   g - E |g - x|
    rapid dive:  Y = g - E |J g - x|, with m in place of x if |E| < 0.5;   and then Z = Y + 0.01 r L

Half of the hawks dive. One takes Y if that is better than where it is, else tries Z with a Lévy step L, and
else stays. The others always move. So an iteration costs from N to 2N evaluations.

Departs from the paper: the Lévy step is in halves of the box's width. mealpy's hawks move only if that is
better, and its m is one mean over all coordinates. The terms g - m and g - x pull toward the origin.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool

from jaxfs.algorithms.operators import Box, Chase, Positions, better_of, chasing, levy, linear, move_on, where
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored
from jaxfs.core.keys import below


class Hunt(NamedTuple):
    hawks: Chase
    is_diving: Bool[Array, " n"]
    dive: Positions  # Y


def init(key: Key, scored: Scored, params: Box) -> Hunt:
    return Hunt(chasing(key, scored, params), jnp.zeros(len(scored.fitness), bool), scored.position)


def attack(key: Key, hunt: Hunt, params: Box, progress: Progress) -> tuple[Proposal, Hunt]:
    draw_key, other_key = jr.split(key)
    x, best = hunt.hawks.now.position, hunt.hawks.best.position[None]
    r0, r1, r2, jump, coin = jr.uniform(draw_key, (5, len(x), 1))
    energy, mean = 2 * (2 * r0 - 1) * (1 - progress.elapsed), x.mean(axis=0, keepdims=True)
    other, is_soft = x[below(other_key, (len(x),), len(x))], jnp.abs(energy) >= 0.5
    perched = best - mean - r1 * linear(params.low, params.high, r2)
    explored = jnp.where(coin < 0.5, perched, other - r1 * jnp.abs(other - 2 * r2 * x))
    dived = best - energy * jnp.abs(2 * jump * best - jnp.where(is_soft, x, mean))
    besieged = jnp.where(is_soft, dived - x, best - energy * jnp.abs(best - x))
    moved = jnp.where(jnp.abs(energy) >= 1, explored, jnp.where(coin < 0.5, dived, besieged))
    return Proposal(moved, hunt.hawks.now), hunt._replace(
        is_diving=((jnp.abs(energy) < 1) & (coin < 0.5))[:, 0]
    )


def after_attack(key: Key, hunt: Hunt, params: Box, scored: Scored) -> Hunt:
    has_missed = hunt.is_diving & ~(scored.fitness < hunt.hawks.now.fitness)
    hawks = move_on(key, hunt.hawks, params, where(has_missed, hunt.hawks.now, scored))
    return Hunt(hawks, has_missed, scored.position)


def dive_again(key: Key, hunt: Hunt, params: Box, progress: Progress) -> tuple[Proposal, Hunt]:
    size_key, levy_key = jr.split(key)
    step = jr.uniform(size_key, hunt.dive.shape) * levy(levy_key, hunt.dive.shape)
    return Proposal(
        hunt.dive + 0.005 * (params.high - params.low) * step, hunt.hawks.now, hunt.is_diving
    ), hunt


def after_dive(key: Key, hunt: Hunt, params: Box, scored: Scored) -> Hunt:
    return hunt._replace(hawks=move_on(key, hunt.hawks, params, better_of(hunt.hawks.now, scored)))


PHASES = (Phase(attack, after_attack), Phase(dive_again, after_dive, share=0.3))
hho = Algorithm(Box(), name="hho", init=init, phases=PHASES, real_valued=True)
