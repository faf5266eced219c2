"""`Coordinates`: a table's features as numbers of one scale, between which distances mean something."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from jaxfs.core.evaluator import Mask
from jaxfs.data.features import spread
from jaxfs.data.outliers import Numbers
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.migrations import Stored

Points = Float[np.ndarray, "n e"]

_MOST_INDICATORS, _OF_A_COLUMN = 1000, (32, 255)  # of categories
_FEWEST_ROWS = 3  # with a missing value, for an indicator of that


@dataclass(frozen=True, eq=False, repr=False)
class Coordinates(Stored):
    """Numbers are imputed, standardised and tamed by arcsinh. Categories and NaN get indicators."""

    numeric: Int[np.ndarray, " numbers"]
    scaler: Scaler
    moments: Float[np.ndarray, "2 numbers"]  # after arcsinh
    indicated: Int[np.ndarray, " indicators"]  # the feature of each
    codes: Float[np.ndarray, " indicators"]  # NaN for a missing value

    @classmethod
    def of(cls, values: Numbers, nominal: Mask) -> Self:
        numeric = np.flatnonzero(~nominal)
        scaler = Scaler.fit(values[:, numeric], nominal[numeric], Scaling("standard", clip_outliers=True))
        tamed = np.arcsinh(scaler(values[:, numeric]))
        pairs = [(j, np.nan) for j in np.flatnonzero(np.isnan(values).sum(axis=0) >= _FEWEST_ROWS)]
        most = np.clip(_MOST_INDICATORS // max(1, nominal.sum()), *_OF_A_COLUMN)
        for j in np.flatnonzero(nominal):
            codes, counts = np.unique(values[~np.isnan(values[:, j]), j], return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:most]
            pairs += [(j, code) for code in codes[commonest[counts[commonest] > 1]]]
        indicated, codes = np.array(pairs, float).reshape(-1, 2).T
        moments = np.stack([tamed.mean(axis=0), spread(tamed, "standard")])
        return cls(numeric, scaler, moments, indicated.astype(int), codes)

    @property
    def feature(self) -> Int[np.ndarray, " e"]:
        return np.append(self.numeric, self.indicated)

    def __call__(self, values: Numbers) -> Points:
        tamed, cells = np.arcsinh(self.scaler(values[:, self.numeric])), values[:, self.indicated]
        indicators = (cells == self.codes) | (np.isnan(cells) & np.isnan(self.codes))
        return np.hstack([(tamed - self.moments[0]) / self.moments[1], indicators], dtype=np.float32)


def correlations(
    x: Points, feature: Int[np.ndarray, " e"], y: Float[np.ndarray, "n k"], width: int
) -> np.ndarray:
    """Each feature's largest squared correlation of a coordinate, summed over the outputs."""
    y = (y - y.mean(axis=0)) / spread(y, "standard")
    squares = ((y.T.astype(x.dtype) @ x / spread(x, "standard") / len(x)) ** 2).sum(axis=0)
    largest = np.zeros(width)
    np.maximum.at(largest, feature, squares)
    return largest
