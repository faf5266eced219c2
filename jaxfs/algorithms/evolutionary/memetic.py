"""jaxfs's own search: recombination and local moves over an archive of good subsets, with no repeats.

The archive holds the 6 N fittest subsets seen, ranked, and the non-dominated ones by error and size. An
iteration costs N evaluations:

1. Parents are drawn with chances in proportion to exp(-rank / (s N)). s falls geometrically over the budget
   from `first_spread` to `last_spread`. A share of the parents comes from the non-dominated subsets instead.
   A subset's chance falls quickly once it has had `children_per_feature` times D children, since its
   neighbours are then mostly known. On a narrow table, that moves the search on to other subsets.
2. A child is their uniform crossover, which keeps the size on average on a table of any width.
3. It loses `flips` of its features on average, and gains as many. Half of those it gains are drawn by the
   square root of the chance that a parent holds them. A share of the children lose up to half, log-uniformly.
4. The core moves a child that was seen before to a neighbour that was not. Good subsets breed many copies of
   themselves, so that is a local search around each.

The first sizes are spread on a log scale. The name is Moscato's (1989), for evolution with local search.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs.algorithms.evolutionary.nsga2 import spread_sizes
from jaxfs.algorithms.operators import Bits, draw, joined, linear, take, uniform_crossover, width
from jaxfs.core.algorithm import Algorithm, Key, NonNegative, Phase, Probability, Progress, Proposal, Scored

_N_POPULATIONS = 6  # in the archive


class Params(NamedTuple):
    first_spread: Annotated[float, 0.01] = 5.0
    last_spread: Annotated[float, 0.01] = 0.7
    front_share: Probability = 0.2
    flips: NonNegative = 0.05
    shrink_share: Probability = 0.1
    children_per_feature: Annotated[float, 0.01] = 0.2


class Archive(NamedTuple):
    members: Scored  # best first; those of infinite fitness are empty places
    is_on_front: Bool[Array, " members"]
    n_children: Float[Array, " members"]  # expected so far, for each feature of the table


class Memetic(Algorithm):
    avoids_repeats = True


def ranked_archive(members: Scored, n_children: Float[Array, " members"], room: int) -> Archive:
    """Of equally fit members, the earlier ranks first. The front's rank within the better half."""
    assert members.error is not None
    order = jnp.argsort(members.fitness)
    error, size, rank = members.error[order], members.mask.sum(axis=1)[order], jnp.arange(len(order))
    dominates = (error[None] <= error[:, None]) & (size[None] <= size[:, None]) & (rank[None] < rank[:, None])
    is_on_front = jnp.isfinite(members.fitness[order]) & ~dominates.any(axis=1)
    kept = jnp.argsort(jnp.where(is_on_front, jnp.minimum(rank, room // 2), rank))[:room]
    return Archive(take(members, order[kept]), is_on_front[kept], n_children[order[kept]])


def init(key: Key, scored: Scored, params: object) -> Archive:
    empty = scored._replace(fitness=jnp.full_like(scored.fitness, jnp.inf))
    members = jax.tree.map(lambda *each: jnp.concatenate(each), scored, *[empty] * (_N_POPULATIONS - 1))
    return ranked_archive(members, jnp.zeros(len(members.fitness), jnp.float32), len(members.fitness))


def chances(archive: Archive, params: Params, spent: Array) -> Float[Array, " members"]:
    """Of being a parent."""
    fitness, on_front = archive.members.fitness, archive.is_on_front.astype(jnp.float32)
    spread = jnp.exp(linear(jnp.log(params.first_spread), jnp.log(params.last_spread), spent))
    rank = jnp.arange(len(fitness), dtype=jnp.float32) * _N_POPULATIONS / len(fitness)
    by_rank = jnp.where(jnp.isfinite(fitness), jnp.exp(-rank / spread), 1e-20)
    chance = linear(
        by_rank / by_rank.sum(), (on_front + 1e-20) / (on_front + 1e-20).sum(), params.front_share
    )
    chance /= 1 + (archive.n_children / params.children_per_feature) ** 4
    return chance / chance.sum()


def mutated(key: Key, masks: Bits, d: ArrayLike, appeal: Float[Array, " d"], params: Params) -> Bits:
    shrink_key, flip_key = jr.split(key)
    size = jnp.maximum(masks.sum(axis=1, keepdims=True, dtype=jnp.float32), 2)
    coin, power = jr.uniform(shrink_key, (2, *size.shape), jnp.float32)
    drop = jnp.where(coin < params.shrink_share, 0.5 * size**-power, params.flips / size)
    outside = jnp.where(masks, 0, appeal[None]).sum(axis=1, keepdims=True)
    add = appeal[None] / jnp.maximum(outside, 1e-9) + 1 / jnp.maximum(d - size, 1)
    return masks ^ (
        jr.uniform(flip_key, masks.shape, jnp.float32) < jnp.where(masks, drop, params.flips / 2 * add)
    )


def breed(key: Key, archive: Archive, params: Params, progress: Progress) -> tuple[Proposal, Archive]:
    parent_key, cross_key, mutation_key = jr.split(key, 3)
    masks, chance = archive.members.mask, chances(archive, params, progress.spent)
    mothers, fathers = masks[draw(parent_key, chance, (2, len(masks) // _N_POPULATIONS))]
    children, _ = uniform_crossover(cross_key, mothers, fathers)
    appeal = jnp.sqrt(jnp.where(masks, chance[:, None], 0).sum(axis=0))
    d = width(masks, progress)
    archive = archive._replace(n_children=archive.n_children + chance * len(children) / jnp.float32(d))
    return Proposal(mutated(mutation_key, children, d, appeal, params)), archive


def accept(key: Key, archive: Archive, params: object, scored: Scored) -> Archive:
    """A child ranks before an older member that is as fit, so that the search drifts across plateaus."""
    n_children = jnp.pad(archive.n_children, (len(scored.fitness), 0))
    return ranked_archive(joined(scored, archive.members), n_children, len(archive.is_on_front))


memetic = Memetic(
    Params(), "memetic", init=init, phases=(Phase(breed, accept),), first=spread_sizes, sees_error=True
)
