"""How algorithms search: their populations' diversity, their stability across runs, and their fronts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, UInt8

from jaxfs.driver.pareto import non_dominated
from jaxfs.driver.result import Result
from jaxfs.evidence.assessment import stability_of

_N_POINTS = 50


@dataclass
class Diversity:
    """The mean distance of a batch's bits from their medians (Hussain et al., 2019), from 0 to 1/2.

    Exploration is its share of the run's highest, and exploitation is the rest.
    """

    n_features: int
    sums: list[np.ndarray] = field(default_factory=list)  # for each batch: its rows, and their distances

    def __call__(self, bits: UInt8[np.ndarray, "runs n bytes"], counted: Bool[np.ndarray, "runs n"]) -> None:
        n_rows = counted.sum(axis=1)
        n_set = np.unpackbits(bits * counted[..., None], axis=2, count=self.n_features).sum(axis=1)
        self.sums.append(np.stack([n_rows, np.minimum(n_set, n_rows[:, None] - n_set).mean(axis=1)]))

    def of_run(self, run: int) -> dict[str, Any]:
        """At evenly spaced shares of its evaluations. A small batch, such as a scout's, is no population."""
        if not self.sums:
            return {}
        n_rows, distances = np.array(self.sums)[:, :, run].T
        is_large, spent = 2 * n_rows >= n_rows.max(), n_rows.cumsum()
        values = distances[is_large] / n_rows[is_large]
        curve = np.interp(np.linspace(0, spent[-1], _N_POINTS), spent[is_large], values)
        return {"diversity": curve.round(4).tolist(), "exploration": curve.mean() / (values.max() or 1)}


def front_of(run: Result) -> dict[str, Any]:
    """Each point is a share of the columns or of their cost, and an error."""
    front, costs = run.pareto_front, run.front.costs
    points = np.column_stack([front.costs / (costs.total if costs else len(run.mask)), front.errors])
    return {"front": points[np.isfinite(front.errors)].round(6).tolist()}


def best_of(fronts: pd.Series) -> np.ndarray:
    """The points that none of these fronts beats."""
    points = np.concatenate(fronts.tolist())
    return points[non_dominated(points[:, 1], points[:, 0])]


def inverted_distances(runs: pd.DataFrame) -> pd.Series:
    """The IGD (Coello Coello and Reyes Sierra, 2004), from the best front that any run found on that split.

    Each axis is a share of that front's range.
    """
    found = pd.Series(np.nan, runs.index)
    for _, fronts in (
        runs[runs.front.astype(bool) & runs.front.notna()].groupby(["table", "split", "objective"]).front
    ):
        from moocore import igd

        unit = np.where((extent := np.ptp(best := best_of(fronts), axis=0)) > 0, extent, 1)
        found[fronts.index] = [igd(np.array(front) / unit, best / unit) for front in fronts]
    return found


def stabilities(runs: pd.DataFrame, n_features: dict[str, int]) -> pd.Series:
    """Of the subsets of an algorithm's runs on one split, for each of those runs."""
    found, cells = pd.Series(np.nan, runs.index), ["table", "split", "algorithm", "model"]
    for (table, *_), subsets in runs[runs.selected.notna()].groupby(cells).selected:
        masks = np.array([np.bincount(np.array(each, int), minlength=n_features[table]) for each in subsets])
        found[subsets.index] = stability_of(masks)
    return found
