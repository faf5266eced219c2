"""Parts that several algorithms share. A population is a `Scored`, and so is one member of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.core.algorithm import Key, Progress, Scored, Tree
from jaxfs.core.transfer import Transfer

Positions = Float[Array, "n d"]
Bits = Bool[Array, "n d"]

MANTEGNA_SIGMA = 0.6966
_FEW = 256


class Box(NamedTuple):
    """The settings of a real-valued algorithm that has no others."""

    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


def width(rows: Array, progress: Progress) -> ArrayLike:
    """Without the padding, whose bits and positions are zero."""
    return rows.shape[-1] if progress.n_real is None else progress.n_real


def n_coordinates(positions: Positions, progress: Progress) -> Array:
    """Without the padding. Under the transfer "angle" they are fewer than the features."""
    return jnp.minimum(width(positions, progress), positions.shape[-1])


def take(population: Tree, rows: Array | slice) -> Tree:
    return jax.tree.map(lambda field: field[rows], population)


def put(population: Tree, rows: Array, members: Tree) -> Tree:
    """Rows past the end are ignored."""
    return jax.tree.map(lambda field, new: field.at[rows].set(new, mode="drop"), population, members)


def joined(first: Tree, second: Tree) -> Tree:
    return jax.tree.map(lambda *fields: jnp.concatenate(fields), first, second)


def where(chosen: Bool[Array, "*n"], new: Tree, old: Tree) -> Tree:
    """The `chosen` members of `new`, and the rest of `old`."""

    def select(new: Array, old: Array) -> Array:
        return jnp.where(jnp.expand_dims(chosen, range(chosen.ndim, new.ndim)), new, old)

    return jax.tree.map(select, new, old)


def fittest(population: Scored) -> Scored:
    return take(population, jnp.argmin(population.fitness))


def better_of(old: Scored, new: Scored) -> Scored:
    """Member by member; a tie keeps the old one."""
    return where(new.fitness < old.fitness, new, old)


def no_worse_of(old: Scored, new: Scored) -> Scored:
    """Member by member; a tie takes the new one."""
    return better_of(new, old)


def ranked(population: Scored) -> Scored:
    """Best first; equals keep their order."""
    return take(population, jnp.argsort(population.fitness))


def survivors(old: Scored, new: Scored) -> Scored:
    """The fittest of both, as many as `old` has, sorted. Ties go to old members."""
    everyone = joined(old, new)
    return take(everyone, jnp.argsort(everyone.fitness)[: len(old.fitness)])


def population_only(key: Key, scored: Scored, params: object) -> Scored:
    """The `init` of an algorithm whose whole state is its population."""
    return scored


def ranked_population(key: Key, scored: Scored, params: object) -> Scored:
    return ranked(scored)


def greedy(key: Key, population: Scored, params: object, scored: Scored) -> Scored:
    return better_of(population, scored)


def greedy_or_tied(key: Key, population: Scored, params: object, scored: Scored) -> Scored:
    return no_worse_of(population, scored)


def keep_survivors(key: Key, population: Scored, params: object, scored: Scored) -> Scored:
    return survivors(population, scored)


class Bests(NamedTuple):
    """A swarm's memory: each agent's best, P, and the best of all, g."""

    personal: Scored
    overall: Scored

    @classmethod
    def of(cls, population: Scored) -> "Bests":
        return cls(population, fittest(population))

    def refreshed(self, population: Scored) -> "Bests":
        return Bests(better_of(self.personal, population), better_of(self.overall, fittest(population)))

    def pull(self, position: Positions | Bits, to_personal: Positions, to_overall: Positions) -> Positions:
        """to_personal (P - x) + to_overall (g - x), for real positions or bits."""
        x = position.astype(to_personal.dtype)
        personal, overall = self.personal.position.astype(x.dtype), self.overall.position.astype(x.dtype)
        return to_personal * (personal - x) + to_overall * (overall[None] - x)


class Roaming(NamedTuple):
    """The state of a swarm that always moves on, and keeps nothing but its bests."""

    now: Scored
    bests: Bests


def roaming(key: Key, scored: Scored, params: object) -> Roaming:
    return Roaming(scored, Bests.of(scored))


class Chase(NamedTuple):
    """The state of a swarm that always moves on, and keeps only the best position so far."""

    now: Scored
    best: Scored


def chasing(key: Key, scored: Scored, params: object) -> Chase:
    return Chase(scored, fittest(scored))


def move_on(key: Key, swarm: Chase, params: object, scored: Scored) -> Chase:
    return Chase(scored, better_of(swarm.best, fittest(scored)))


def remember(key: Key, swarm: Any, params: object, scored: Scored) -> Any:
    """The `accept` of any state with `now` and `bests`."""
    return swarm._replace(now=scored, bests=swarm.bests.refreshed(scored))


def levy(key: Key, shape: tuple[int, ...]) -> Positions:
    """Steps of exponent 1.5, by Mantegna's (1994) method."""
    u, v = jr.normal(key, (2, *shape))
    return MANTEGNA_SIGMA * u / jnp.maximum(jnp.abs(v), 1e-12) ** (2 / 3)


def linear(first: ArrayLike, last: ArrayLike, share: ArrayLike) -> Array:
    return first + share * (last - first)  # type: ignore[operator, return-value]


def cos_turns(turns: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """cos(2π turns) within 1e-7, by a sine's Taylor series. On a CPU, XLA's own is not vectorised."""
    angle = 2 * math.pi * (0.25 - jnp.abs(turns - jnp.floor(turns + 0.5)))
    series: Array | float = 1.0
    for power in range(11, 1, -2):
        series = 1 - series * angle**2 * (1 / (power * (power - 1)))
    return angle * series


def round_half_up(value: ArrayLike) -> Int[Array, "*shape"]:
    return jnp.floor(value + 0.5).astype(jnp.int32)


def anywhere(key: Key, shape: tuple[int, ...], params: Any) -> Positions:
    return jr.uniform(key, shape, minval=params.low, maxval=params.high)


def squared_distances(x: Positions) -> Float[Array, "n n"]:
    x -= x.mean(axis=0)[None]  # so that a swarm that has gathered loses no digits below
    products = jnp.dot(x, x.T, precision="highest")
    return jnp.maximum(jnp.diag(products)[:, None] + jnp.diag(products)[None] - 2 * products, 0)


def mutate(key: Key, masks: Bits, rate: ArrayLike) -> Bits:
    return masks ^ jr.bernoulli(key, rate, masks.shape)


def uniform_crossover(key: Key, first: Array, second: Array) -> tuple[Array, Array]:
    coin = jr.bernoulli(key, shape=first.shape)
    return jnp.where(coin, first, second), jnp.where(coin, second, first)


def others(key: Key, n: int, limits: Sequence[ArrayLike]) -> list[Int[Array, " n"]]:
    """For each of n rows, one row below each of the rising `limits`, all distinct from it and each other."""
    taken = [jnp.arange(n)]
    for r, limit in zip(jr.uniform(key, (len(limits), n)), limits, strict=True):
        first = (r * (limit - len(taken))).astype(int)
        row = first
        for _ in taken:  # step past those that are taken, which may step past more
            row = first + sum(earlier <= row for earlier in taken)
        taken.append(row)
    return taken[1:]


def draw(key: Key, weights: Float[Array, " n"], shape: tuple[int, ...]) -> Int[Array, "*shape"]:
    """Rows, with chances in proportion to the weights."""
    total = jnp.cumsum(weights)
    method = "compare_all" if len(weights) <= _FEW else "scan"  # which is one kernel, and no loop
    return jnp.searchsorted(total, total[-1] * (1 - jr.uniform(key, shape, total.dtype)), method=method)


def roulette(key: Key, fitness: Float[Array, " n"], shape: tuple[int, ...]) -> Int[Array, "*shape"]:
    """Draw members with chances in proportion to 1/(1 + f).

    Negative values are first shifted up to zero. A member with no finite fitness is drawn only if all are so.
    """
    finite = jnp.isfinite(fitness)
    floor = jnp.min(fitness, where=finite, initial=0)
    weight = jnp.where(finite, 1 / (1 + (fitness - floor)), ~finite.any())
    return draw(key, weight, shape)
