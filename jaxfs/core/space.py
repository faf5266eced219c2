"""`Space`: which subsets are allowed, what they cost, and the repair of those that are not allowed.

Algorithms search over units: a unit is a feature group, or a column that is in no group.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice
from typing import TypeVar

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import numpy.typing as npt
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxfs.core.algorithm import AnyArray, Key
from jaxfs.core.costs import CostLimit, Costs
from jaxfs.core.keys import below

Masks = TypeVar("Masks", np.ndarray, Array)

_SPARED = 0.8  # the chance that trimming spares a unit of the best mask


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["unit_of_column", "kept", "fewest", "most", "n_real", "costs", "max_cost", "cost_limit"],
    meta_fields=["binding"],
)
@dataclass(frozen=True)
class Space:
    unit_of_column: Int[np.ndarray, " d"] | None  # None if every column is a unit; -1 if left out
    kept: Bool[np.ndarray, " u"]
    fewest: np.int32
    most: np.int32
    n_real: np.int32  # the other units are padding, and are never chosen
    binding: bool  # whether any mask but the empty one is ruled out
    costs: Costs | None = None  # of the columns: a feature group's is that of its first column
    max_cost: float | None = None
    cost_limit: CostLimit | None = None  # `max_cost` in whole numbers, unless all columns fit within it

    @classmethod
    def of(
        cls,
        unit_of_column: Int[np.ndarray, " d"],
        kept: Bool[np.ndarray, " u"],
        sizes: tuple[int, int],
        costs: Costs | None = None,
        max_cost: float | None = None,
    ) -> "Space":
        """`sizes` are the fewest and the most units that the user allows."""
        (fewest, most), n_units, limit = sizes, len(kept), None
        if costs is not None and max_cost is not None and max_cost < costs.total:
            limit = CostLimit.of(costs.per_unit(unit_of_column), kept, max_cost)
            most = min(most, kept.sum() + (np.cumsum(np.sort(limit.costs.own[~kept])) <= limit.most).sum())
        return cls(
            None if n_units == len(unit_of_column) else unit_of_column.astype(np.int32),
            kept,
            np.int32(max(fewest, int(kept.sum()))),
            np.int32(min(most, n_units)),
            np.int32(n_units),
            bool(fewest > 1 or most < n_units or kept.any() or limit is not None),
            costs,
            max_cost,
            limit,
        )

    @property
    def n_units(self) -> int:
        return len(self.kept)

    @property
    def units(self) -> Int[np.ndarray, " d"]:
        """The unit of each column."""
        return self.columns(np.arange(self.n_units))

    @property
    def limits_size(self) -> bool:
        """Whether the user has set a largest size. Room within a limit on the cost is no such size."""
        return bool(self.most < self.n_real and self.cost_limit is None)

    @property
    def cost_arrays(self) -> tuple[np.ndarray | None, tuple | None]:
        """The costs and their limit, as a checkpoint or a study takes their digest."""
        limit = self.cost_limit
        return self.costs and self.costs.as_array, limit and (limit.costs.as_array, limit.most)

    def within(self, max_cost: float) -> "Space":
        """Under another limit on the cost."""
        return self.of(self.units, self.kept, (int(self.fewest), int(self.most)), self.costs, max_cost)

    def of_columns(self, mask: Bool[np.ndarray, " d"]) -> "Space":
        """For a table that has only these columns, which are whole units and include the kept ones."""
        units, unit_of_column = np.unique(self.units[mask], return_inverse=True)
        costs = self.costs.take(mask) if self.costs and self.costs.take(mask).total else None
        return self.of(
            unit_of_column, self.kept[units], (int(self.fewest), int(self.most)), costs, self.max_cost
        )

    def columns(self, masks: Masks) -> Masks:
        """bool[..., units] to bool[..., columns]."""
        if self.unit_of_column is None:
            return masks
        with jax.numpy_rank_promotion("allow"):
            return masks[..., self.unit_of_column] * (self.unit_of_column >= 0)

    def among(self, units: Int[np.ndarray, " some"]) -> "Space":
        """For a search over these units alone, in this order."""
        place = np.full(self.n_units, -1, np.int32)
        place[units] = np.arange(len(units))
        return replace(
            self,
            unit_of_column=place[self.units],
            kept=self.kept[units],
            most=np.int32(min(int(self.most), len(units))),
            n_real=np.int32(len(units)),
            cost_limit=self.cost_limit and self.cost_limit._replace(costs=self.cost_limit.costs.take(units)),
        )

    def padded(self, width: int) -> "Space":
        """With `width` units and as many columns, so that tables of nearly one width share programs."""
        units = self.unit_of_column
        if units is not None:
            units = np.pad(units, (0, width - len(units)), constant_values=-1)
        extra, limit = (0, width - self.n_units), self.cost_limit
        limit = limit and limit._replace(costs=limit.costs.per_unit(np.arange(self.n_units), width))
        return replace(self, unit_of_column=units, kept=np.pad(self.kept, extra), cost_limit=limit)

    def per_unit(self, merit: Float[AnyArray, " d"]) -> Float[AnyArray, " u"]:
        """A feature group has the merit of its best column."""
        if self.unit_of_column is None:
            return merit
        best = jax.ops.segment_max(merit, self.unit_of_column, self.n_units)
        return np.asarray(best) if isinstance(merit, np.ndarray) else best

    def admit(self, mask: Bool[np.ndarray, " d"], column: int) -> Bool[np.ndarray, " d"]:
        """The mask over columns with this one and its group, or as it was if there is no room."""
        units = np.isin(np.arange(self.n_units), [*self.units[mask], self.units[column]])
        return self.columns(units) if self.allows(units) else mask

    def allows(self, masks: Bool[np.ndarray, "*n u"]) -> Bool[np.ndarray, "*n"]:
        """Of masks that hold the kept units."""
        sizes, limit = masks.sum(axis=-1), self.cost_limit
        return (self.fewest <= sizes) & (sizes <= self.most) & (limit is None or limit.left(masks) >= 0)

    def allows_flips(self, masks: Bool[Array, "n u"], units: Int[Array, "n m"]) -> Bool[Array, "n m"]:
        """Whether each allowed mask stays so with one of its `units` added or dropped."""
        sizes, limit = masks.sum(axis=1, keepdims=True), self.cost_limit
        can_add = sizes < self.most
        if limit is not None:
            can_add &= (
                jnp.take_along_axis(limit.costs.to_add(masks), units, axis=1) <= limit.left(masks)[:, None]
            )
        can_drop = (sizes > self.fewest) & ~jnp.asarray(self.kept)[units]
        return jnp.where(jnp.take_along_axis(masks, units, axis=1), can_drop, can_add)

    @property
    def free(self) -> tuple[Bool[np.ndarray, " u"], range]:
        """The units that a search chooses among, and how many of them a subset may hold."""
        n_kept = int(self.kept.sum())
        sizes = range(int(self.fewest) - n_kept, int(self.most) - n_kept + 1)
        return ~self.kept & (np.arange(self.n_units) < self.n_real), sizes

    def subsets(self) -> Iterator[tuple[int, ...]]:
        """Every allowed choice of the free units, from the smallest."""
        (is_free, sizes), limit = self.free, self.cost_limit
        free = np.flatnonzero(is_free).tolist()
        for size in sizes:
            yield from combinations(free, size) if limit is None else limit.subsets(free, size)

    def count(self, most: int | None) -> int:
        """The number of allowed subsets, or `most` if there are as many. Under a cost limit it lists them."""
        if self.cost_limit is not None:
            return sum(1 for _ in islice(self.subsets(), most))
        (free, sizes), total, of_size = self.free, 0, 1
        n_free = int(free.sum())
        for size in range(sizes.stop):
            total += of_size * (size in sizes)
            if most is not None and total >= most:
                return most
            of_size = of_size * (n_free - size) // (size + 1)
        return total

    def log_sizes(self, count: int, most: int | None = None) -> Int[np.ndarray, " sizes"]:
        """`count` allowed sizes up to `most`, or all there are: the smallest, and then on a log scale."""
        fewest, most = int(self.fewest), int(np.clip(most or self.most, self.fewest, self.most))
        count = min(count, most - fewest + 1)
        return np.maximum(np.geomspace(fewest, most, count).round().astype(int), fewest + np.arange(count))

    def prefixes(self, merit: Float[AnyArray, " u"], sizes: npt.ArrayLike) -> Bool[np.ndarray, "sizes u"]:
        """The kept units and then those of highest merit, at the allowed sizes nearest to these.

        Units that no longer fit within the cost limit are passed over. In NumPy or JAX, as `merit` is.
        """
        xp = merit.__array_namespace__()
        order = xp.lexsort((-merit, ~self.kept, xp.arange(self.n_units) >= self.n_real))
        sizes = xp.clip(xp.asarray(sizes), self.fewest, self.most)[:, None]
        if self.cost_limit is None:
            return xp.argsort(order)[None] < sizes
        taken = self.cost_limit.affordable(order[None], order[None] < self.n_real)
        return self._filled((taken & (xp.cumsum(taken, axis=1) <= sizes))[:, xp.argsort(order)])

    def repair(self, key: Key, masks: Bool[Array, "n u"], best: Bool[Array, " u"]) -> Bool[Array, "n u"]:
        """Add or drop as few units as possible, at random. A mask that is allowed stays as it is.

        Under a tight cap, blind trimming would turn every algorithm into a random search, so the
        units of the `best` mask so far tend to be dropped last.
        """
        start_key, spare_key, order_key = jr.split(key, 3)
        unit = jnp.arange(self.n_units)[None]
        turn = unit + below(start_key, (len(masks), 1), self.n_real)
        turn, is_real = jnp.where(turn < self.n_real, turn, turn - self.n_real), unit < self.n_real
        masks &= is_real
        if not self.binding:
            return masks | (is_real & (turn == 0) & ~masks.any(axis=1, keepdims=True))
        masks |= self.kept[None]
        spared = masks & best[None] & jr.bernoulli(spare_key, _SPARED, masks.shape)
        tier = jnp.where(self.kept[None], 3, masks.astype(jnp.uint32) + spared.astype(jnp.uint32))
        # Tier, then chance, then the unit's turn, which makes every priority distinct.
        turn_bits = self.n_units.bit_length()
        chance = jr.bits(order_key, masks.shape, jnp.uint32) >> (2 + turn_bits) << turn_bits
        priority = tier << 30 | chance | turn.astype(jnp.uint32)
        masks = is_real & _largest(priority * is_real, jnp.clip(masks.sum(axis=1), self.fewest, self.most))
        if self.cost_limit is None:
            return masks
        order = jnp.argsort(~priority, axis=1)
        taken = self.cost_limit.affordable(order, jnp.take_along_axis(masks, order, axis=1))
        return self._filled(jnp.put_along_axis(masks, order, taken, axis=1, inplace=False))

    @property
    def is_feasible(self) -> bool:
        """Whether any subset is within the cost limit."""
        return self.cost_limit is None or bool(
            self.allows(self.kept | self.cheapest_to_add(self.kept[None])[0])
        )

    def cheapest_to_add(self, masks: Bool[AnyArray, "n u"]) -> Bool[AnyArray, "n u"]:
        """What masks with a cost limit lack of the smallest allowed size."""
        assert self.cost_limit is not None
        xp = masks.__array_namespace__()
        keys = self.cost_limit.cheapest_first(xp.asarray(self.fewest))
        order = xp.lexsort((*keys, ~self.kept, xp.arange(self.n_units) >= self.n_real))
        absent, n_lacking = ~masks[:, order], self.fewest - masks.sum(axis=1, keepdims=True)
        return (absent & (xp.cumsum(absent, axis=1) <= n_lacking))[:, xp.argsort(order)]

    def _filled(self, masks: Masks) -> Masks:
        """A mask that the cost limit left too small gains the cheapest units, or else has those alone."""
        assert self.cost_limit is not None
        xp, filled = masks.__array_namespace__(), masks | self.cheapest_to_add(masks)
        cheapest = self.cheapest_to_add(xp.zeros_like(masks[:1]))
        return xp.where(self.cost_limit.left(filled)[:, None] >= 0, filled, cheapest)


def _largest(priority: UInt32[Array, "n u"], count: Int[Array, " n"]) -> Bool[Array, "n u"]:
    """Each row's `count` largest entries. Finding the cut bit by bit is much faster than sorting."""

    def unfinished(search: tuple[Array, Array, Array]) -> Array:
        bit, _, n_above = search
        return (bit > 0) & (n_above != count).any()

    def try_bit(search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        bit, cut, n_above = search
        n_left = (priority >= (cut | bit)[:, None]).sum(axis=1)
        enough = n_left >= count
        return bit >> 1, jnp.where(enough, cut | bit, cut), jnp.where(enough, n_left, n_above)

    start = jnp.uint32(2**31), jnp.zeros_like(priority[:, 0]), jnp.full_like(count, priority.shape[1])
    return priority >= lax.while_loop(unfinished, try_bit, start)[1][:, None]
