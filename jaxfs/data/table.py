"""`Table`: a dataset's rows as scaled numbers, which evaluators and set-ups read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse

from jaxfs.data.aliases import TableLike
from jaxfs.data.features import one_hot, spread
from jaxfs.data.folds import stratified_sample
from jaxfs.data.frames import as_frame, check_fits_dense
from jaxfs.data.sparse import is_sparse
from jaxfs.data.target import Target

Embedded = Float[np.ndarray, "n e"]

_BLOCK_CELLS = 2**21
_QUICK_ROWS, _MOST_ROWS, _MOST_CATEGORIES = 2000, 100_000, 16  # for correlations


@dataclass(frozen=True)
class Table:
    values: Float[np.ndarray, "n d"]  # float32: scaled numbers and category codes, with no missing values
    nominal: Bool[np.ndarray, " d"]
    names: tuple[str, ...]
    target: Target
    groups: Int[np.ndarray, " n"] | None
    missing: Bool[np.ndarray, "n d"]  # the numbers that were imputed
    weights: Float[np.ndarray, " n"] | None = None  # of the rows, with a mean of 1

    def one_hot(self, max_categories: int | None = None) -> tuple[Embedded, Int[np.ndarray, " e"]]:
        """Numbers alone, with a column for each category, and the feature that each column belongs to.

        With `max_categories`, only so many of a feature's commonest categories get a column.
        """
        if not self.nominal.any():
            return self.values, np.arange(len(self.names))
        values, n_categories = self.values.copy(), np.zeros(len(self.names), int)
        for j in np.flatnonzero(self.nominal):
            codes = values[:, j].astype(int)
            kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:max_categories])
            values[:, j], n_categories[j] = pd.Index(kept).get_indexer(codes), len(kept)
        matrix, feature = one_hot(values, n_categories)
        return matrix.toarray(), feature

    @cached_property
    def relevance(self) -> Float[np.ndarray, " d"]:
        """Quickly, from a sample."""
        return self.correlations(_QUICK_ROWS)

    def correlations(self, n_rows: int = _MOST_ROWS) -> Float[np.ndarray, " d"]:
        """Each feature's squared correlation with y, summed over categories, classes and targets."""
        target = self.target
        rows = stratified_sample(target.strata, n_rows, 0)
        values, feature = replace(self, values=self.values[rows]).one_hot(_MOST_CATEGORIES)
        y = target_columns(target)[rows]
        y = (y == np.arange(len(target.classes))).astype(float) if target.classes else y
        y = ((y - y.mean(axis=0)) / spread(y, "standard")).astype(np.float32)
        products = (y.T @ (values - values.mean(axis=0))) / spread(values, "standard") / len(rows)
        return np.bincount(feature, (products**2).sum(axis=0), len(self.names))


def target_columns(target: Target) -> Shaped[np.ndarray, "n targets"]:
    """For heuristics, which count each column alike. Survival has one, of its martingale residuals."""
    return (target if target.events is None else target.single).values.reshape(len(target.values), -1)


def frames_of(X: TableLike, names: tuple[str, ...]) -> Iterator[tuple[slice, pd.DataFrame]]:
    """The table's `column_blocks`, each as a frame."""
    X = X.tocsc() if sparse.issparse(X) else as_frame(X)
    check_fits_dense(X.shape[0], int(is_sparse(X).sum()))

    def frame_of(block: slice) -> pd.DataFrame:
        frame = as_frame(X[:, block]) if sparse.issparse(X) else X.iloc[:, block]
        return frame.set_axis(pd.Index(names[block], object), axis=1)

    return ((block, frame_of(block)) for block in column_blocks(*X.shape))


def column_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """A few columns at a time, so that float64 copies of a large table stay small."""
    width = max(1, _BLOCK_CELLS // n_rows)
    return (slice(start, min(start + width, n_columns)) for start in range(0, n_columns, width))
