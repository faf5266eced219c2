"""The best subset seen of each size."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, UInt8

from jaxfs.core.costs import Costs
from jaxfs.migrations import Stored, stored_tuple

stored_tuple(Costs)


@stored_tuple
class Subset(NamedTuple):
    mask: Bool[np.ndarray, " d"]
    selected: list[str]
    error: float
    fitness: float


@stored_tuple
class PackedSubset(NamedTuple):
    """With eight columns to a byte, since a wide table's front holds thousands of masks."""

    bits: UInt8[np.ndarray, " bytes"]
    error: float
    fitness: float


class Front(Stored, Mapping[int, Subset]):
    """Subsets by their number of columns: `result.front[5].mask`. Their scores are search scores."""

    def __init__(
        self,
        packed: Mapping[int, PackedSubset],
        names: tuple[str, ...],
        costs: Costs | None = None,
        by_cost: Sequence[PackedSubset] = (),  # subsets that the Pareto front over those costs may need
    ) -> None:
        self.packed = dict(sorted(packed.items()))
        self.names, self.costs, self.by_cost = names, costs, by_cost

    @classmethod
    def merged(cls, fronts: list["Front"]) -> "Front":
        best: dict[int, PackedSubset] = {}
        for front in fronts:
            for size, subset in front.packed.items():
                if size not in best or subset.fitness < best[size].fitness:
                    best[size] = subset
        return cls(
            best, fronts[0].names, fronts[0].costs, [each for front in fronts for each in front.by_cost]
        )

    def __getitem__(self, size: int) -> Subset:
        return self.unpack(self.packed[size])

    def unpack(self, subset: PackedSubset) -> Subset:
        bits, error, fitness = subset
        mask = np.unpackbits(bits, count=len(self.names)).astype(bool)
        return Subset(mask, [self.names[j] for j in np.flatnonzero(mask).tolist()], error, fitness)

    def __iter__(self) -> Iterator[int]:
        return iter(self.packed)

    def __len__(self) -> int:
        return len(self.packed)

    def __repr__(self) -> str:
        return f"<Front of {len(self)} sizes, from {min(self)} to {max(self)} columns>"

    def best(self, max_size: int | None = None) -> Subset:
        """The fittest subset of at most `max_size` columns, and the smallest among equals."""
        sizes = [size for size in self if max_size is None or size <= max_size]
        if not sizes:
            raise ValueError(
                f"The search saw no subset of fewer than {min(self)} columns. "
                f"Search again with max_features={max_size}."
            )
        return self[min(sizes, key=lambda size: self.packed[size].fitness)]

    def to_frame(self) -> pd.DataFrame:
        """One row for each size."""
        rows = [(subset.error, subset.fitness, subset.selected) for subset in self.values()]
        return pd.DataFrame(rows, pd.Index(self, name="size"), ["error", "fitness", "selected"])

    def shares(self) -> Float[np.ndarray, " d"]:
        """The share of these subsets that holds each column."""
        bits = np.stack([subset.bits for subset in self.packed.values()])
        return np.unpackbits(bits, axis=1, count=len(self.names)).mean(axis=0)


def rank_features(
    chosen: Bool[np.ndarray, " d"],
    shares: Float[np.ndarray, " d"],
    order: Int[np.ndarray, " d"] | None = None,
) -> Int[np.ndarray, " d"]:
    """As scikit-learn's RFE ranks: 1 for the `chosen`, then 2, 3 and so on. `order` parts equal shares."""
    keys = np.stack([~chosen, -shares, np.zeros(len(chosen)) if order is None else order], axis=1)
    return 1 + np.unique(np.where(chosen[:, None], 0, keys), axis=0, return_inverse=True)[1].ravel()
