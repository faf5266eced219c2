"""Parts that several algorithms share. A population is a `Scored`, and so is one member of it."""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int

from jaxfs.engine.protocol import Key, Scored

Tree = TypeVar("Tree")


def take(population: Tree, rows: Array | slice) -> Tree:
    return jax.tree.map(lambda field: field[rows], population)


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


def survivors(old: Scored, new: Scored) -> Scored:
    """The fittest of both, as many as `old` has, sorted. Ties go to old members."""
    everyone = jax.tree.map(lambda *fields: jnp.concatenate(fields), old, new)
    return take(everyone, jnp.argsort(everyone.fitness)[: len(old.fitness)])


def population_only(key: Key, scored: Scored, params: Any) -> Scored:
    """The `init` of an algorithm whose whole state is its population."""
    return scored


def keep_survivors(key: Key, population: Scored, params: Any, scored: Scored) -> Scored:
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

    def pull(
        self, position: Array, to_personal: Float[Array, "n d"], to_overall: Float[Array, "n d"]
    ) -> Float[Array, "n d"]:
        """to_personal (P - x) + to_overall (g - x), for real positions or bits."""
        x = position.astype(to_personal.dtype)
        personal, overall = self.personal.position.astype(x.dtype), self.overall.position.astype(x.dtype)
        return to_personal * (personal - x) + to_overall * (overall[None] - x)


def roulette(key: Key, fitness: Float[Array, " n"], shape: tuple[int, ...]) -> Int[Array, "*shape"]:
    """Draw members with chances in proportion to 1/(1 + f).

    Negative values are first shifted up to zero. A member with no finite fitness is drawn only if all are so.
    """
    finite = jnp.isfinite(fitness)
    floor = jnp.min(fitness, where=finite, initial=0)
    weight = jnp.where(finite, 1 / (1 + (fitness - floor)), ~finite.any())
    return jr.choice(key, len(fitness), shape, p=weight)
