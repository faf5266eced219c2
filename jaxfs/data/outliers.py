"""Clipping, so that a few far values do not squeeze the rest of a scaled column into a point."""

import math
from numbers import Real
from typing import Self

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, TransformerMixin

from jaxfs.data.aliases import TargetLike
from jaxfs.migrations import Stored

Numbers = Float[np.ndarray, "n d"]
Quantiles = tuple[float, float]

_GAP, _MOST_WILD = 4, 0.02
_TAIL_REACH, _FEW_ROWS = 2, 200


class Winsorizer(Stored, TransformerMixin, BaseEstimator):
    """Clip each column of numbers to two of its quantiles."""

    limits_: Float[np.ndarray, "2 d"]

    def __init__(self, quantiles: Quantiles) -> None:
        self.quantiles = quantiles

    def fit(self, X: Numbers, y: TargetLike = None) -> Self:
        given: object = self.quantiles
        match given:
            case [Real() as low, Real() as high] if 0 <= float(low) < float(high) <= 1:
                self.limits_ = np.quantile(np.sort(X, axis=0), self.quantiles, axis=0)  # sorted is faster
                return self
        raise ValueError(f"winsorize takes two rising quantiles, such as (0.01, 0.99), not {given!r}.")

    def transform(self, X: Numbers) -> Numbers:
        return np.clip(X, *self.limits_)


def inlier_range(numbers: Numbers, most_share: float = 1) -> Float[np.ndarray, "2 d"]:
    """Each column's least and greatest value, leaving out its outliers.

    An outlier lies beyond an empty stretch that is four times as wide as the values before it, measured
    from the far quartile. Only the outer fifth on each side can be outliers. Quartiles and fifths are of the
    distinct values, so a code such as 999999 is found however often it occurs, and a mostly zero column
    keeps its other values. A long tail has no such stretch, and stays. On each side, at most
    `most_share` of the rows, rounded up, are outliers.
    """
    rising, most = np.sort(numbers, axis=0), math.ceil(most_share * len(numbers))
    return np.stack([-_highest_inlier(-rising[::-1], most), _highest_inlier(rising, most)])


def without_wild_targets(y: Numbers) -> Numbers:
    """A rare outlier takes the nearest other value, or its square would decide every fit."""
    return y.clip(*inlier_range(y, _MOST_WILD))


def plausible_range(numbers: Float[np.ndarray, " n"]) -> list[float] | None:
    """Beyond which a new value is probably in another unit, or a mistake. None for a constant column.

    It reaches half the range beyond each end, and further where a long tail or few rows leave room for more.
    """
    (low, *inner, high), n_rows = np.quantile(numbers, [0, 0.1, 0.9, 1]), len(numbers)
    reach = np.maximum((high - low) / 2, _TAIL_REACH * abs(np.array(inner) - [low, high]))
    reach *= max(1, _FEW_ROWS / n_rows)
    return [float(low - reach[0]), float(high + reach[1])] if high > low else None


def _highest_inlier(rising: Numbers, most: int) -> Float[np.ndarray, " d"]:
    steps = np.diff(rising, axis=0, append=rising[-1:])
    rank = np.cumsum(steps > 0, axis=0, dtype=np.int32) - (steps > 0)  # among the distinct values
    widths = rising - np.take_along_axis(rising, (rank >= rank[-1] // 4).argmax(axis=0)[None], axis=0)
    is_last = (steps / _GAP > widths) & (widths > 0) & (rank >= 4 * rank[-1] // 5)
    return np.where(is_last, rising, rising[-1])[-1 - most :].min(axis=0)
