"""Which subsets are allowed, and the repair of those that are not.

Algorithms search over units: a unit is a feature group, or a column that is in no group.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import numpy.typing as npt
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxfs.core.algorithm import AnyArray, Key

Masks = TypeVar("Masks", np.ndarray, Array)

_SPARED = 0.8  # the chance that trimming spares a unit of the best mask


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["unit_of_column", "kept", "fewest", "most", "n_real"],
    meta_fields=["binding"],
)
@dataclass(frozen=True)
class Constraints:
    unit_of_column: Int[np.ndarray, " d"] | None  # None if every column is a unit; -1 if left out
    kept: Bool[np.ndarray, " u"]
    fewest: np.int32
    most: np.int32
    n_real: np.int32  # the other units are padding, and are never chosen
    binding: bool  # whether any mask but the empty one is ruled out

    @property
    def n_units(self) -> int:
        return len(self.kept)

    def columns(self, masks: Masks) -> Masks:
        """bool[..., units] to bool[..., columns]."""
        if self.unit_of_column is None:
            return masks
        with jax.numpy_rank_promotion("allow"):
            return masks[..., self.unit_of_column] * (self.unit_of_column >= 0)

    def among(self, units: Int[np.ndarray, " some"]) -> "Constraints":
        """For a search over these units alone, in this order."""
        place = np.full(self.n_units, -1, np.int32)
        place[units] = np.arange(len(units))
        return replace(
            self,
            unit_of_column=place[self.columns(np.arange(self.n_units))],
            kept=self.kept[units],
            most=np.int32(min(int(self.most), len(units))),
            n_real=np.int32(len(units)),
        )

    def padded(self, width: int) -> "Constraints":
        """With `width` units and as many columns, so that tables of nearly one width share programs."""
        units = self.unit_of_column
        if units is not None:
            units = np.pad(units, (0, width - len(units)), constant_values=-1)
        return replace(self, unit_of_column=units, kept=np.pad(self.kept, (0, width - self.n_units)))

    def per_unit(self, merit: Float[AnyArray, " d"]) -> Float[AnyArray, " u"]:
        """A feature group has the merit of its best column."""
        if self.unit_of_column is None:
            return merit
        best = jax.ops.segment_max(merit, self.unit_of_column, self.n_units)
        return np.asarray(best) if isinstance(merit, np.ndarray) else best

    def admit(self, mask: Bool[np.ndarray, " d"], column: int) -> Bool[np.ndarray, " d"]:
        """The mask over columns with this one and its group, or as it was if there is no room."""
        unit = self.columns(np.arange(self.n_units))
        return mask | (unit == unit[column]) if len(np.unique(unit[mask])) < self.most else mask

    def prefixes(self, merit: Float[AnyArray, " u"], sizes: npt.ArrayLike) -> Bool[np.ndarray, "sizes u"]:
        """The kept units and then those of highest merit, at the allowed sizes nearest to these.

        In NumPy or JAX, as `merit` is.
        """
        xp = merit.__array_namespace__()
        place = xp.argsort(xp.lexsort((-merit, ~self.kept, xp.arange(self.n_units) >= self.n_real)))
        return place[None] < xp.clip(xp.asarray(sizes), self.fewest, self.most)[:, None]

    def repair(self, key: Key, masks: Bool[Array, "n u"], best: Bool[Array, " u"]) -> Bool[Array, "n u"]:
        """Add or drop as few units as possible, at random. A mask that is allowed stays as it is.

        Under a tight cap, blind trimming would turn every algorithm into a random search, so the
        units of the `best` mask so far tend to be dropped last.
        """
        start_key, spare_key, order_key = jr.split(key, 3)
        unit = jnp.arange(self.n_units)[None]
        turn = unit + jr.randint(start_key, (len(masks), 1), 0, self.n_real)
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
        return is_real & _largest(priority * is_real, jnp.clip(masks.sum(axis=1), self.fewest, self.most))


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
