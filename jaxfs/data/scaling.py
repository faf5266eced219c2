"""Imputing, clipping and scaling, learnt from some rows and applied to any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.core.checks import check_name
from jaxfs.core.evaluator import Mask
from jaxfs.data.features import medians, spread
from jaxfs.data.outliers import Numbers, Quantiles, Winsorizer, inlier_range
from jaxfs.migrations import Stored


class Scaling(NamedTuple):
    """With `clip_outliers`, a column is scaled without its outliers, which are put one such range beyond."""

    scale: str | None = "minmax"
    winsorize: Quantiles | None = None
    clip_outliers: bool = False


@dataclass(frozen=True, eq=False)
class Scaler(Stored):
    """Numbers are imputed by their medians, clipped, centred and scaled in float64.

    Categories are numbered anew as they first occur, so nothing shows of those that only other rows hold.
    Those become -1.
    """

    statistics: Float[np.ndarray, "5 d"]  # the median, the lower and upper limit, the centre and the spread
    codes: dict[int, Float[np.ndarray, " categories"]]  # of each nominal column: those of the `Schema`

    @classmethod
    def fit(cls, values: Numbers, nominal: Mask, scaling: Scaling) -> "Scaler":
        check_name("scale", scaling.scale, ("minmax", "standard", None))
        median, limits = medians(values), np.full((2, len(nominal)), [[-np.inf], [np.inf]])
        numbers = np.where(np.isnan(values), median, values)
        if scaling.winsorize is not None:
            limits = Winsorizer(scaling.winsorize).fit(numbers).limits_
            np.clip(numbers, *limits, out=numbers)
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        if scaling.clip_outliers:
            inliers = inlier_range(numbers)
            has_outliers, (low, high) = inliers != [low, high], inliers
            reach = np.where(has_outliers, high - low, np.inf)
            limits = np.clip(limits, low - reach[0], high + reach[1])
            np.clip(numbers, low, high, out=numbers)
        # Measured from a sentinel such as -999999, all other values would be equal in float32.
        from_low = (scaling.scale == "minmax") & (median - low <= 100 * (high - median))
        centre = np.where(from_low, low, median)
        numbers -= centre
        codes = {j: pd.unique(values[:, j]) for j in np.flatnonzero(nominal).tolist()}
        return cls(np.stack([median, *limits, centre, spread(numbers, scaling.scale)]), codes)

    @classmethod
    def joined(cls, scalers: Sequence["Scaler"]) -> "Scaler":
        """Of their columns side by side."""
        starts = np.cumsum([0, *(each.statistics.shape[1] for each in scalers)]).tolist()
        codes = {
            start + j: own
            for start, each in zip(starts, scalers, strict=False)
            for j, own in each.codes.items()
        }
        return cls(np.hstack([each.statistics for each in scalers]), codes)

    def columns(self, features: Int[np.ndarray, " some"]) -> "Scaler":
        codes = {i: self.codes[j] for i, j in enumerate(features.tolist()) if j in self.codes}
        return Scaler(self.statistics[:, features], codes)

    @property
    def n_categories(self) -> Int[np.ndarray, " d"]:
        """0 for a column of numbers."""
        counts = np.zeros(self.statistics.shape[1], int)
        counts[list(self.codes)] = list(map(len, self.codes.values()))
        return counts

    def __call__(self, values: Numbers) -> Numbers:
        median, low, high, centre, unit = self.statistics
        scaled = np.where(np.isnan(values), median, values)
        np.clip(scaled, low, high, out=scaled)
        scaled -= centre
        scaled /= unit
        for j, codes in self.codes.items():
            scaled[:, j] = pd.Index(codes).get_indexer(values[:, j])
        return scaled
