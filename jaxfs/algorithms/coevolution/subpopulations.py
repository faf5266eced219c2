"""All subpopulations in one array, and what breeds them.

Row j holds individual j of every group, each in its own group's columns, so uneven groups need no padding.
Each group is kept sorted, so a row's number is a rank. Rows past a group's size repeat earlier ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jaxfs.algorithms.evolutionary.de import in_run
from jaxfs.algorithms.operators import mutate, others
from jaxfs.core.algorithm import Key
from jaxfs.core.transfer import angle_modulation

Genes = Float[Array, "p u genes"]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Design:
    """The choices that shape the compiled program."""

    n_rows: int  # the size of the largest subpopulation
    n_genes: int  # for each feature: 0 for the GA's bits, 1 for DE, 4 for DE with angle modulation
    shuffles: bool
    regroups: bool


class Grouping(NamedTuple):
    group: Int[Array, " u"]
    offset: Int[Array, " u"]  # a feature's position within its group

    def pick(self, values: Shaped[Array, "p u *g"], rows: Int[Array, "n s"]) -> Shaped[Array, "n u *g"]:
        """Join one row of `values` for each group."""
        return values[rows[:, self.group], jnp.arange(len(self.group))[None]]


class Setup(NamedTuple):
    design: Design
    grouping: Grouping
    length: Int[Array, " s"]  # features in each group
    size: Int[Array, " s"]  # individuals in each group
    group_of: Int[Array, " n"]  # of all individuals, group by group
    rank_of: Int[Array, " n"]
    partner_pool: Int[Array, " s"]  # partners come from this many of the fittest
    n_survivors: Int[Array, " s"]
    n_inherited: Int[Array, ""]
    one_pair: Bool[Array, ""]  # whether all children have the same parents
    tournament_size: Int[Array, ""]
    crossover_rate: Float[Array, ""]
    mutation_rate: Float[Array, ""]
    scaling: Float[Array, ""]
    crossover_probability: Float[Array, ""]


def tournament(key: Key, shape: tuple[int, ...], sizes: Int[Array, " s"], t: ArrayLike, n_rows: int) -> Array:
    """The best of t distinct ranks. Among p, it is r or worse with chance C(p - r, t) / C(p, t)."""
    left = sizes[:, None] - jnp.arange(n_rows)[None]
    worse_than = jnp.cumprod(jnp.maximum(left - t, 0) / jnp.maximum(left, 1), axis=1)
    luck = jr.uniform(key, (*shape, len(sizes), 1))
    return (luck < jnp.broadcast_to(worse_than, (*shape, *worse_than.shape))).sum(axis=-1)


def breed(key: Key, bits: Bool[Array, "p u"], grouping: Grouping, setup: Setup) -> Bool[Array, "p u"]:
    """One GA generation: the survivors, and then children by one-point crossover and mutation."""
    parent_key, cross_key, cut_key, coin_key, mutation_key = jr.split(key, 5)
    shape, length = (len(bits), len(setup.length)), setup.length[None]
    parents = tournament(parent_key, (2, len(bits)), setup.size, setup.tournament_size, len(bits))
    tail, head = (grouping.pick(bits, rows) for rows in jnp.where(setup.one_pair, parents[:, :1], parents))
    crosses = jr.bernoulli(cross_key, setup.crossover_rate, shape) & (length > 1)
    cut = 1 + (jr.uniform(cut_key, shape) * (length - 1)).astype(int)
    cut = jnp.where(crosses, cut, jr.bernoulli(coin_key, shape=shape) * length)
    children = jnp.where(grouping.offset[None] < cut[:, grouping.group], head, tail)
    survives = jnp.arange(len(bits))[:, None] < setup.n_survivors[grouping.group][None]
    return jnp.where(survives, bits, mutate(mutation_key, children, setup.mutation_rate))


def first_genes(key: Key, grouping: Grouping, setup: Setup) -> Genes:
    """Under angle modulation each feature has a copy of its group's four genes, which follows it anywhere."""
    design = setup.design
    if design.n_genes == 1:
        return jr.uniform(key, (design.n_rows, len(grouping.group), 1), minval=-1)
    return jr.uniform(key, (design.n_rows, len(setup.size), 4), minval=-1)[:, grouping.group]


def vary(key: Key, genes: Genes, grouping: Grouping, setup: Setup) -> Genes:
    """The trials of DE/rand/1/exp, with genes in [-1, 1]."""
    donor_key, run_key = jr.split(key)
    n_rows, n_groups = len(genes), len(setup.size)
    donor_keys = jr.split(donor_key, n_groups)
    donors = jax.vmap(lambda key, size: others(key, n_rows, [size] * 3), out_axes=1)(donor_keys, setup.size)
    x1, x2, x3 = (grouping.pick(genes, rows) for rows in donors)
    start, luck = jr.uniform(run_key, (2, n_rows, n_groups))[:, :, grouping.group, None]
    if setup.design.n_genes == 1:
        offset, length = grouping.offset[None, :, None], setup.length[grouping.group][None, :, None]
    else:
        offset, length = jnp.arange(4)[None, None], jnp.int32(4)
    place = (offset - (start * length).astype(int)) % length
    from_mutant = in_run(place, luck, setup.crossover_probability)
    return jnp.clip(jnp.where(from_mutant, x1 + setup.scaling * (x2 - x3), genes), -1, 1)


def express(genes: Genes, points: Float[Array, " u"]) -> Bool[Array, "p u"]:
    return genes[..., 0] >= 0 if genes.shape[-1] == 1 else angle_modulation(genes, points)
