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

ByColumn = Float[np.ndarray, " d"]

_ROUNDING = 32 * np.finfo(float).eps
_REACH, _MOST_IMPUTED = 3, 0.02  # ranges of the inliers; a share of the rows


class Scaling(NamedTuple):
    """With `clip_outliers`, a column is scaled without its outliers, which are put one such range beyond.

    That is too far for a model that extrapolates. With `impute_outliers`, a value far beyond the others is
    missing, in new rows too. It must be rare, since a far value that is common may be a dose or a price.
    """

    scale: str | None = "minmax"
    winsorize: Quantiles | None = None
    clip_outliers: bool = False
    impute_outliers: bool = False


@dataclass(frozen=True, eq=False)
class Scaler(Stored):
    """Numbers are imputed by their medians, clipped, centred and scaled in float64.

    Categories are numbered anew as they first occur, so nothing shows of those that only other rows hold.
    Those become -1.
    """

    statistics: Float[np.ndarray, "5 d"]  # the median, the lower and upper limit, the centre and the spread
    codes: dict[int, Float[np.ndarray, " categories"]]  # of each nominal column: those of the `Schema`
    imputes_outliers: bool = False  # whether a value beyond the limits is missing, rather than clipped

    @classmethod
    def fit(cls, values: Numbers, nominal: Mask, scaling: Scaling) -> "Scaler":
        check_name("scale", scaling.scale, ("minmax", "standard", None))
        median, limits = medians(values), np.full((2, len(nominal)), [[-np.inf], [np.inf]])
        numbers = _imputed(values, median)
        if scaling.impute_outliers:
            inliers = inlier_range(numbers, _MOST_IMPUTED)
            limits = inliers + np.outer([-_REACH, _REACH], np.ptp(inliers, axis=0))
            numbers = _within(numbers, limits, median)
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
        return cls(
            np.stack([median, *limits, centre, spread(numbers, scaling.scale)]),
            codes,
            scaling.impute_outliers,
        )

    @classmethod
    def joined(cls, scalers: Sequence["Scaler"]) -> "Scaler":
        """Of their columns side by side."""
        starts = np.cumsum([0, *(each.statistics.shape[1] for each in scalers)]).tolist()
        codes = {
            start + j: own
            for start, each in zip(starts, scalers, strict=False)
            for j, own in each.codes.items()
        }
        return cls(np.hstack([each.statistics for each in scalers]), codes, scalers[0].imputes_outliers)

    def columns(self, features: Int[np.ndarray, " some"]) -> "Scaler":
        codes = {i: self.codes[j] for i, j in enumerate(features.tolist()) if j in self.codes}
        return Scaler(self.statistics[:, features], codes, self.imputes_outliers)

    @property
    def n_categories(self) -> Int[np.ndarray, " d"]:
        """0 for a column of numbers."""
        counts = np.zeros(self.statistics.shape[1], int)
        counts[list(self.codes)] = list(map(len, self.codes.values()))
        return counts

    def __call__(self, values: Numbers) -> Numbers:
        median, *limits, centre, unit = self.statistics
        scaled = _imputed(values, median)
        scaled = (
            _within(scaled, limits, median) if self.imputes_outliers else np.clip(scaled, *limits, out=scaled)
        )
        scaled -= centre
        scaled /= unit
        for j, codes in self.codes.items():
            scaled[:, j] = pd.Index(codes).get_indexer(values[:, j])
        return scaled


def _imputed(values: Numbers, median: ByColumn) -> Numbers:
    """What differs from the median only by rounding becomes it too, or scaling would magnify that noise."""
    margin = _ROUNDING * abs(median)
    return np.where((values < median - margin) | (values > median + margin), values, median)


def _within(numbers: Numbers, limits: Sequence[ByColumn] | np.ndarray, median: ByColumn) -> Numbers:
    return np.where((numbers < limits[0]) | (numbers > limits[1]), median, numbers)
