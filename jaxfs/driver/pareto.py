"""The subsets that no other beats in both error and size, or in both error and cost."""

from collections.abc import Sequence
from typing import overload

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.core.checks import check_number
from jaxfs.core.costs import Costs
from jaxfs.driver.front import Front, PackedSubset, Subset
from jaxfs.migrations import Stored


def non_dominated(error: Float[np.ndarray, " p"], cost: Float[np.ndarray, " p"]) -> Int[np.ndarray, " some"]:
    """Their positions, from the cheapest. Of equals, the first."""
    order = np.lexsort((error, cost))
    return order[error[order] < np.fmin.accumulate(np.append(np.inf, error[order][:-1]))]


def cheapest_front(subsets: Sequence[PackedSubset], costs: Costs) -> list[PackedSubset]:
    error = np.array([subset.error for subset in subsets])
    return [subsets[row] for row in non_dominated(error, _costs_of(subsets, costs))]


def _costs_of(subsets: Sequence[PackedSubset], costs: Costs) -> Float[np.ndarray, " p"]:
    return np.array([costs.of(np.unpackbits(each.bits, count=len(costs.own)) > 0) for each in subsets])


class ParetoFront(Stored, Sequence[Subset]):
    """The non-dominated subsets that a search saw, from the cheapest to the most accurate.

    Without `feature_costs`, each column costs 1. The errors are from the rows that guided the search.

    Attributes
    ----------
    costs, errors : float array
        Of each subset.
    """

    def __init__(self, front: Front) -> None:
        costs = front.costs or Costs.unshared(np.ones(len(front.names)))
        self._packed = cheapest_front([*front.packed.values(), *front.by_cost], costs)
        self._front, self._total = front, costs.total
        self.costs = _costs_of(self._packed, costs)
        self.errors = np.array([subset.error for subset in self._packed])

    @overload
    def __getitem__(self, place: int) -> Subset: ...
    @overload
    def __getitem__(self, place: slice) -> list[Subset]: ...
    def __getitem__(self, place: int | slice) -> Subset | list[Subset]:
        if isinstance(place, slice):
            return list(map(self._front.unpack, self._packed[place]))
        return self._front.unpack(self._packed[place])

    def __len__(self) -> int:
        return len(self._packed)

    def __repr__(self) -> str:
        return f"<Pareto front of {len(self)} subsets, by {'size' if self._front.costs is None else 'cost'}>"

    def knee(self) -> Subset:
        """The subset farthest below the line between the front's ends, or else the most accurate."""
        below = np.interp(self.costs, self.costs[[0, -1]], self.errors[[0, -1]]) - self.errors
        return self[int(below.argmax()) if below.max() > 0 else -1]

    def within(self, max_cost: float) -> Subset:
        """The most accurate subset that costs no more than this."""
        n_affordable = np.searchsorted(
            self.costs, check_number("max_cost", max_cost, 0) * (1 + 1e-9), "right"
        )
        if not n_affordable:
            raise ValueError(
                f"The cheapest subset that the search saw costs {self.costs[0]:g}, not {max_cost:g}."
            )
        return self[int(n_affordable) - 1]

    def hypervolume(self, worst_error: float = 1.0) -> float:
        """The area that the front dominates, up to `worst_error` and the cost of all columns, taken as 1."""
        from moocore import hypervolume

        if not (self.errors <= check_number("worst_error", worst_error)).any():
            raise ValueError(f"Every subset's error is above worst_error={worst_error:g}. Give a larger one.")
        return float(
            hypervolume(np.column_stack([self.errors, self.costs / self._total]), ref=[worst_error, 1])
        )

    def to_frame(self) -> pd.DataFrame:
        """One row for each subset."""
        rows = [
            (len(each.selected), cost, *each[2:], each.selected)
            for each, cost in zip(self, self.costs, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["size", "cost", "error", "fitness", "selected"])
        return frame.drop(columns="cost") if self._front.costs is None else frame
