"""Which subsets are allowed, and the repair of those that are not.

Algorithms search over units: a unit is a feature group, or a column that is in no group.
"""

from collections.abc import Iterable, Mapping, Sequence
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

from jaxfs.core.algorithm import Key
from jaxfs.core.checks import check_count
from jaxfs.data.names import Columns, resolve_columns

FeatureGroups = Iterable[Iterable[int | str]] | Mapping[str, Iterable[int | str]]

Masks = TypeVar("Masks", np.ndarray, Array)

_SPARED = 0.8  # the chance that trimming spares a unit of the best mask


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["unit_of_column", "kept", "fewest", "most"],
    meta_fields=["binding"],
)
@dataclass(frozen=True)
class Constraints:
    unit_of_column: Int[np.ndarray, " d"] | None  # None if every column is a unit; -1 if left out
    kept: Bool[np.ndarray, " u"]
    fewest: np.int32
    most: np.int32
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
        )

    def per_unit(self, merit: Float[np.ndarray, " d"]) -> Float[np.ndarray, " u"]:
        """A feature group has the merit of its best column."""
        if self.unit_of_column is None:
            return merit
        best = np.full(self.n_units, -np.inf)
        np.maximum.at(best, self.unit_of_column, merit)
        return best

    def admit(self, mask: Bool[np.ndarray, " d"], column: int) -> Bool[np.ndarray, " d"]:
        """The mask over columns with this one and its group, or as it was if there is no room."""
        unit = self.columns(np.arange(self.n_units))
        return mask | (unit == unit[column]) if len(np.unique(unit[mask])) < self.most else mask

    def prefixes(self, merit: Float[np.ndarray, " u"], sizes: npt.ArrayLike) -> Bool[np.ndarray, "sizes u"]:
        """The kept units and then those of highest merit, at the allowed sizes nearest to these."""
        place = np.argsort(np.lexsort((-merit, ~self.kept)))
        return place[None] < np.clip(sizes, self.fewest, self.most)[:, None]

    def repair(self, key: Key, masks: Bool[Array, "n u"], best: Bool[Array, " u"]) -> Bool[Array, "n u"]:
        """Add or drop as few units as possible, at random. A mask that is allowed stays as it is.

        Under a tight cap, blind trimming would turn every algorithm into a random search, so the
        units of the `best` mask so far tend to be dropped last.
        """
        start_key, spare_key, order_key = jr.split(key, 3)
        turn = (
            jnp.arange(self.n_units)[None] + jr.randint(start_key, (len(masks), 1), 0, self.n_units)
        ) % self.n_units
        if not self.binding:
            return masks | ((turn == 0) & ~masks.any(axis=1, keepdims=True))
        masks |= self.kept[None]
        spared = masks & best[None] & jr.bernoulli(spare_key, _SPARED, masks.shape)
        tier = jnp.where(self.kept[None], 3, masks.astype(jnp.uint32) + spared.astype(jnp.uint32))
        # Tier, then chance, then the unit's turn, which makes every priority distinct.
        turn_bits = self.n_units.bit_length()
        chance = jr.bits(order_key, masks.shape, jnp.uint32) >> (2 + turn_bits) << turn_bits
        priority = tier << 30 | chance | turn.astype(jnp.uint32)
        return _largest(priority, jnp.clip(masks.sum(axis=1), self.fewest, self.most))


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


def resolve_constraints(
    names: Sequence[str],
    min_features: int = 1,
    max_features: int | None = None,
    keep: Columns | None = None,
    feature_groups: FeatureGroups | None = None,
) -> Constraints:
    unit_of_column = _units(names, feature_groups)
    n_units = int(unit_of_column.max()) + 1
    kept = np.isin(np.arange(n_units), unit_of_column[resolve_columns("keep", keep, names)])
    fewest = max(1, check_count("min_features", min_features, minimum=0))
    most = n_units if max_features is None else check_count("max_features", max_features)
    counted = "" if n_units == len(names) else ", counting a feature group as one"
    if fewest > n_units:
        raise ValueError(f"min_features={fewest}, but there are only {n_units} features{counted}.")
    if fewest > most:
        raise ValueError(f"min_features={fewest} is more than max_features={most}.")
    if kept.sum() > most:
        raise ValueError(
            f"keep holds {kept.sum()} features{counted}, which is more than max_features={most}."
        )
    return Constraints(
        None if n_units == len(names) else unit_of_column.astype(np.int32),
        kept,
        np.int32(max(fewest, int(kept.sum()))),
        np.int32(min(most, n_units)),
        binding=bool(fewest > 1 or most < n_units or kept.any()),
    )


def _units(names: Sequence[str], feature_groups: FeatureGroups | None) -> Int[np.ndarray, " d"]:
    leader = np.arange(len(names))
    if feature_groups is None:
        return leader
    groups = feature_groups.values() if isinstance(feature_groups, Mapping) else feature_groups
    taken = np.zeros(len(names), dtype=bool)
    for group in groups if isinstance(groups, Iterable) else [groups]:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise ValueError(
                f"feature_groups takes lists of columns, such as [[0, 1], [4, 5]], not {group!r}."
            )
        columns = np.sort(resolve_columns("feature_groups", group, names))
        if taken[columns].any():
            raise ValueError(
                f"Column {names[columns[np.argmax(taken[columns])]]!r} is in two feature_groups."
            )
        taken[columns] = True
        leader[columns] = columns[:1]
    return np.unique(leader, return_inverse=True)[1]
