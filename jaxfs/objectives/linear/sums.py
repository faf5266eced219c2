"""A long table as sums of products, from one pass over its rows.

Least squares sees rows only through their Gram matrix. So a set of rows can be replaced by 2c rows of equal
weight with the same means and covariances over the c columns and targets: the mean, plus and minus √c times
each column of the covariance's square root (Julier and Uhlmann, 1997). Those are its *sigma points*.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.utils import gen_batches

from jaxfs.data.features import medians
from jaxfs.data.folds import Fold, Rows, blocks_of
from jaxfs.data.table import Table
from jaxfs.objectives.metrics import in_units

LONG = 10_000  # rows

_MOST_CELLS, _CHUNK_CELLS = 2**23, 2**18
_CONSTANT = 1e-12  # a variance that is this share of the mean square is rounding

Gram = Float[np.ndarray, "c c"]


class SigmaPoints(NamedTuple):
    x: Float[np.ndarray, "e m"]  # standardised, with the intercept first
    truth: Float[np.ndarray, "k m"]
    weight: Float[np.ndarray, " m"]


@dataclass(frozen=True, eq=False)
class RowSums:
    """The sums are kept for each block of rows that no fold divides, so every fold's are sums of those.

    They are over these columns: ones, the features with 0 where missing, the targets, and for each feature
    with missing values a column that marks them.
    """

    table: Table
    folds: list[Fold]

    @cached_property
    def is_worthwhile(self) -> bool:
        n_rows = len(self.table.values)
        if n_rows <= LONG:
            return False
        width = 1 + len(self.feature) + self._truth.shape[1] + len(self._incomplete)
        return 2 * width * len(self.folds) < n_rows and (1 + self._block.max()) * width**2 <= _MOST_CELLS

    @property
    def feature(self) -> Int[np.ndarray, " e-1"]:
        return self.encoded[1]

    def sigma_points(self, rows: Rows, train: Rows) -> SigmaPoints:
        """Of a fold's training or test rows, or of all, imputed and scaled as `train` says."""
        (_, weighted), scaling = self._sums_of(rows), self._scaling(train)
        total, moments = weighted[0, 0], scaling @ weighted @ scaling.T / weighted[0, 0]
        mean = moments[0, 1:, None]
        covariance = moments[1:, 1:] - mean * mean.T
        deviation = np.sqrt(covariance.diagonal().clip(0))[:, None]
        unit = np.where(deviation > 0, deviation, 1)  # or one huge column would cost the others their digits
        variances, axes = np.linalg.eigh(covariance / unit / unit.T)
        steps = deviation * axes * np.sqrt(len(mean) * variances.clip(0))
        points = np.vstack([np.ones(2 * len(mean)), mean + np.hstack([steps, -steps])])
        x, truth = np.split(points, [1 + len(self.feature)])
        return SigmaPoints(x, truth, np.full(x.shape[1], total / x.shape[1]))

    def _scaling(self, train: Rows) -> Float[np.ndarray, "e+k c"]:
        """The linear map from the summed columns to the standardised ones and the targets."""
        (matrix, feature), (plain, _), incomplete = self.encoded, self._sums_of(train), self._incomplete
        n_kept, own = len(plain) - len(incomplete), slice(1, 1 + len(feature))
        scaling = np.eye(n_kept, len(plain))
        if len(incomplete):
            cells = np.where(self._missing(train), np.nan, matrix[np.ix_(train, incomplete)])
            scaling[1 + incomplete, n_kept + np.arange(len(incomplete))] = medians(cells.astype(float))
        moments = scaling @ plain @ scaling.T / plain[0, 0]
        mean, square = moments[0, own], moments.diagonal()[own]
        scaling[own, 0] = -mean
        variance = square - mean**2
        scaling[own] /= np.sqrt(np.where(variance > _CONSTANT * square, variance, np.inf))[:, None]
        return scaling

    def _sums_of(self, rows: Rows) -> Float[Gram, " 2"]:
        return self._sums[np.flatnonzero(np.bincount(self._block[rows]))].sum(axis=0)

    @cached_property
    def _sums(self) -> Float[Gram, "blocks 2"]:
        """Without the rows' weights, which the scaling ignores, and with them."""
        order, ends = np.argsort(self._block, kind="stable"), np.bincount(self._block).cumsum()
        size = max(256, _CHUNK_CELLS // len(self.feature))
        blocks = np.split(order, ends[:-1])
        return np.stack(
            [sum(self._gram(own[some]) for some in gen_batches(len(own), size)) for own in blocks]
        )

    def _gram(self, rows: Rows) -> Float[Gram, " 2"]:
        missing, weights = self._missing(rows), self.table.weights
        columns = np.hstack([np.ones((len(rows), 1)), self.encoded[0][rows], self._truth[rows], missing])
        columns[:, 1 + self._incomplete] *= ~missing
        plain = columns.T @ columns
        return np.stack([plain, plain if weights is None else (columns.T * weights[rows]) @ columns])

    def _missing(self, rows: Rows) -> np.ndarray:
        return self.table.missing[np.ix_(rows, self.feature[self._incomplete])]

    @cached_property
    def _incomplete(self) -> Int[np.ndarray, " some"]:
        return np.flatnonzero(np.take(self.table.missing.any(axis=0), self.feature))

    @cached_property
    def encoded(self) -> tuple[Float[np.ndarray, "n e-1"], Int[np.ndarray, " e-1"]]:
        return self.table.one_hot()

    @cached_property
    def _truth(self) -> Float[np.ndarray, "n k"]:
        """For a model that is no ridge: a column for each class, or the martingale residuals."""
        target = self.table.target
        if target.classes:
            return (target.values[:, None] == np.arange(len(target.classes))).astype(np.float32)
        values = target.values if target.events is None else target.single.values
        return in_units(values.reshape(len(values), -1))[0]

    @cached_property
    def _block(self) -> Int[np.ndarray, " n"]:
        return blocks_of(self.folds, len(self.table.values))
