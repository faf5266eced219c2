"""The selfish herd optimiser (Fausto et al., 2017).

The first 70% to 90% of the rows are prey, and the rest predators. A survival value SV runs from 0 at the
worst fitness so far to 1 at the best. A point y of value s pulls on x by s exp(-|y - x|²/l²) (y - x). The
prey move by `herd_steps`, and each predator towards a weak one of them. Predators then kill in turn, and
each victim is rebuilt from the survivors' coordinates. An iteration costs N evaluations, and one for each
kill.

Rebuilt from Reddy and Chittineni (2021), whose Eqs. 10 to 17 have misprints, and a program that names no
author. Departs from that program: a rebuilt position is not shuffled, which would scramble a mask. Its l is
the box's width W, under which the pulls vanish as D grows; ours is W √(D/6), the distance between random
points, with a killing range of l/2. `sho(scaled=False)` has the program's l and range, for small continuous
problems.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.algorithms.operators import (
    Positions,
    better_of,
    draw,
    fittest,
    put,
    round_half_up,
    squared_distances,
    take,
    width,
)
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scalar, Scored
from jaxfs.core.transfer import Transfer

_TINY = 1e-12  # added to weights that may all be zero


class Params(NamedTuple):
    scaled: bool = True
    low: float = 0.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


class Field(NamedTuple):
    animals: Scored
    is_prey: Bool[Array, " n"]
    best: Scored
    worst: Scalar
    victims: Int[Array, " hunters"]  # for each row that may be a predator: its kill, or N for none
    d: Scalar  # the coordinates that are not padding

    @property
    def survival(self) -> Float[Array, " n"]:
        fitness, extent = self.animals.fitness, self.worst - self.best.fitness
        return jnp.where(jnp.isfinite(fitness), jnp.where(extent > 0, (self.worst - fitness) / extent, 1), 0)

    def seen(self, scored: Scored) -> "Field":
        worst = jnp.max(scored.fitness, where=jnp.isfinite(scored.fitness), initial=self.worst)
        return self._replace(best=better_of(self.best, fittest(scored)), worst=worst)


def init(key: Key, scored: Scored, params: Params) -> Field:
    n = len(scored.fitness)
    n_prey = jnp.minimum(round_half_up(n * jr.uniform(key, minval=0.7, maxval=0.9)), n - 1)
    nobody = jnp.full(n - 7 * n // 10, n, jnp.int32)
    worst, d = jnp.float32(-jnp.inf), jnp.float32(scored.position.shape[1])
    return Field(scored, jnp.arange(n) < n_prey, fittest(scored), worst, nobody, d).seen(scored)


def reach(field: Field, params: Params) -> Scalar:
    return (params.high - params.low) * jnp.where(params.scaled, (field.d / 6) ** 0.5, 1)


def herd_steps(
    field: Field, r: Float[Array, "2 n d"], resolve: Float[Array, " n"], astray: Positions, params: Params
) -> Positions:
    """A member follows if its SV is at least its `resolve`. `astray` holds random unit vectors."""
    x, value, prey = field.animals.position, field.survival, field.is_prey

    def pull(towards: Array, strength: Array | int = 1) -> Positions:
        gap = jnp.atleast_2d(towards) - x
        return (strength * jnp.exp(-(gap**2).sum(axis=1) / reach(field, params) ** 2))[:, None] * gap

    def centre(members: Bool[Array, " n"]) -> Float[Array, " d"]:
        return jnp.average(x, axis=0, weights=members * (value + _TINY))

    leader = jnp.argmax(jnp.where(prey, value, -1))
    is_leader = jnp.arange(len(x)) == leader
    betters = (prey & ~is_leader)[None] & (value[None] > value[:, None])
    nearest = jnp.argmin(jnp.where(betters, squared_distances(x), jnp.inf), axis=1)
    to_best = r[0] * pull(field.best.position)
    to_leader = r[0] * pull(x[leader], value[leader])
    to_nearest = r[1] * pull(x[nearest], value[nearest] * betters.any(axis=1))
    moves = [
        (is_leader & (value == 1), -r[0] * pull(centre(~prey))),
        (is_leader, to_best),
        (value < resolve, to_best + r[1] * (1 - value)[:, None] * astray / (params.high - params.low)),
        (value > value.mean(where=prey), to_leader + to_nearest),
    ]
    step = r[0] * (centre(prey)[None] - x)
    for applies, move in reversed(moves):
        step = jnp.where(applies[:, None], move, step)
    return 2 * step


def roam(key: Key, field: Field, params: Params, progress: Progress) -> tuple[Proposal, Field]:
    step_key, resolve_key, astray_key, target_key = jr.split(key, 4)
    x = field.animals.position
    field = field._replace(d=jnp.minimum(jnp.float32(width(x, progress)), x.shape[1]))  # "angle" has four
    r, astray = jr.uniform(step_key, (2, *x.shape)), jr.normal(astray_key, x.shape)
    astray = jnp.where(jnp.arange(x.shape[1])[None] < field.d, astray, 0)
    astray /= jnp.linalg.norm(astray, axis=1, keepdims=True) + _TINY
    moved = x + herd_steps(field, r, jr.uniform(resolve_key, (len(x),)), astray, params)
    targets = draw(target_key, field.is_prey * (1 - field.survival + _TINY), (len(x),))
    chasing = x + 2 * r[0] * (moved[targets] - x)
    return Proposal(jnp.where(field.is_prey[:, None], moved, chasing), field.animals), field


def hunt(key: Key, field: Field, params: Params, scored: Scored) -> Field:
    field = field._replace(animals=scored).seen(scored)
    x, value, prey = scored.position, field.survival, field.is_prey
    n, squares = len(x), squared_distances(x)
    herd_range = jnp.ptp(jnp.where(prey[:, None], x, x[:1]), axis=0).sum() / field.d
    radius = jnp.where(params.scaled, reach(field, params), herd_range) / 2
    exposed = ~prey[:, None] & prey[None] & (squares <= radius**2) & (value[None] < value[:, None])
    # The largest of log weights plus Gumbel noise is a draw by those weights.
    appeal = jnp.log(1 - value + _TINY)[None] - squares + jr.gumbel(key, squares.shape)

    def kill(alive: Array, predator: Array) -> tuple[Array, Array]:
        choice = exposed[predator] & alive
        victim = jnp.where(choice.any(), jnp.argmax(jnp.where(choice, appeal[predator], -jnp.inf)), n)
        return alive & (jnp.arange(n) != victim), victim.astype(jnp.int32)

    return field._replace(victims=lax.scan(kill, prey, jnp.arange(n - len(field.victims), n))[1])


def restore(key: Key, field: Field, params: Params, progress: Progress) -> tuple[Proposal, Field]:
    x = field.animals.position
    alive = field.is_prey.at[field.victims].set(False, mode="drop")
    donors = draw(key, alive * (field.survival + _TINY), (len(field.victims), x.shape[1]))
    reborn = jnp.take_along_axis(x, donors, axis=0)
    return Proposal(reborn, take(field.animals, field.victims), active=field.victims < len(x)), field


def rejoin(key: Key, field: Field, params: Params, scored: Scored) -> Field:
    return field._replace(animals=put(field.animals, field.victims, scored)).seen(scored)


PHASES = (Phase(roam, hunt), Phase(restore, rejoin, share=0.3))
sho = Algorithm(Params(), name="sho", init=init, phases=PHASES, real_valued=True, min_population=5)
