"""Sparse matrices, and frames with sparse columns, that are too large to be made dense."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from jaxfs.data.aliases import Rows, TableLike
from jaxfs.data.frames import names_and_length
from jaxfs.data.target import Target

DENSE_CELLS = 2**24  # up to which a sparse table is simply made dense
_FEWEST_SURVIVORS, _MOST_SURVIVORS = 100, 1000

ByColumn = Float[np.ndarray, " d"]


def n_survivors(n_rows: int) -> int:
    """The columns that screening leaves."""
    return int(np.clip(2 * DENSE_CELLS // max(1, n_rows), _FEWEST_SURVIVORS, _MOST_SURVIVORS))


def is_large(n_rows: int, n_columns: int) -> bool:
    return n_rows * n_columns > DENSE_CELLS and n_columns > n_survivors(n_rows)


def is_sparse(X: TableLike) -> Bool[np.ndarray, " d"]:
    """Which columns of a sparse matrix or a DataFrame store only the numbers that are not zero."""
    if sparse.issparse(X):
        return np.ones(X.shape[1], bool)
    return np.array(
        [
            isinstance(each, pd.SparseDtype) and each.kind in "iufb" and each.fill_value == 0
            for each in X.dtypes
        ],
        bool,
    )


def as_sparse_frame(matrix: sparse.csc_array, index: pd.Index, names: list[str]) -> pd.DataFrame:
    """What is not stored is 0. `from_spmatrix` alone takes it for missing in some versions of pandas."""
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, index, names)
    if is_sparse(frame).all():
        return frame
    dtype, columns = pd.SparseDtype(matrix.dtype, 0), (column.array for _, column in frame.items())
    zeros = (pd.arrays.SparseArray(each.sp_values, each.sp_index, dtype=dtype) for each in columns)
    return pd.DataFrame(dict(enumerate(zeros)), index).set_axis(names, axis=1)


def with_dense(frame: pd.DataFrame, names: Iterable[object]) -> pd.DataFrame:
    """With those of these columns that are sparse made dense."""
    frame = frame.copy(deep=False)
    for j in np.flatnonzero(is_sparse(frame) & frame.columns.isin(list(names))).tolist():
        frame.isetitem(j, frame.iloc[:, j].sparse.to_dense())
    return frame


def n_stored(X: TableLike) -> Int[np.ndarray, " d"]:
    """The cells that each column of a sparse matrix or a DataFrame holds in memory."""
    if sparse.issparse(X):
        return np.diff(X.tocsc().indptr)
    counts, stored = np.full(X.shape[1], len(X)), is_sparse(X)
    counts[stored] = [each.npoints for each in sparse_columns(X, stored)]
    return counts


def sparse_columns(frame: pd.DataFrame, stored: Bool[np.ndarray, " d"]) -> list[pd.arrays.SparseArray]:
    return [column.array for _, column in (frame if stored.all() else frame.loc[:, stored]).items()]


@dataclass(frozen=True, eq=False)
class SparseTable:
    is_sparse: Bool[np.ndarray, " d"]
    matrix: sparse.csc_matrix  # float64, with 0 for missing values and in the other columns

    @classmethod
    def if_large(cls, X: TableLike) -> "SparseTable | None":
        if not sparse.issparse(X) and not isinstance(X, pd.DataFrame):
            return None
        if len(X.shape) != 2 or not is_large(*X.shape):
            return None
        if not is_large(X.shape[0], int((stored := is_sparse(X)).sum())):
            return None
        names = names_and_length(X)[0]
        if sparse.issparse(X) and X.dtype.kind == "c":
            raise ValueError("Complex data not supported: see X.")
        return cls(stored, as_matrix(X, names))

    def relevance(self, rows: Rows, target: Target, weights: Float[np.ndarray, " rows"] | None) -> ByColumn:
        """Each column's squared correlation with these rows' target, summed over the classes or targets."""
        share = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        y = (target.single if target.events is not None else target).values.reshape(len(rows), -1)
        y = (y == np.arange(len(target.classes))).astype(float) if target.classes else y / abs(y).max(axis=0)
        y = y - share @ y
        y = y / np.sqrt(np.maximum(share @ y**2, 1e-300))
        x = (self.matrix @ sparse.diags(1 / sparse_spread(self.matrix[rows], "minmax"))).tocsr()[rows].T
        square = x.power(2) @ share
        variance = square - (x @ share) ** 2
        products = sum((x @ (share * column)) ** 2 for column in y.T)
        return products / np.where(variance > 1e-12 * square, variance, np.inf)


def sparse_spread(matrix: sparse.csc_matrix, scale: str | None) -> ByColumn:
    """As `features.spread`."""
    low, high = min_max_axis(matrix, axis=0)
    spread = np.sqrt(mean_variance_axis(matrix, axis=0)[1]) if scale == "standard" else high - low
    return np.where((high > low) & (scale is not None), spread, 1)


def as_matrix(X: TableLike, names: Sequence[str]) -> sparse.csc_matrix:
    """In float64, with 0 for missing values. Of a frame with sparse columns, the others are left empty."""
    has_sparse_columns = isinstance(X, pd.DataFrame) and (stored := is_sparse(X)).any()
    matrix = sparse.csc_matrix(_matrix_of(X, stored) if has_sparse_columns else X, dtype=float, copy=True)
    matrix.sum_duplicates()
    if len(infinite := np.flatnonzero(np.isinf(matrix.data))):
        name = names[matrix.indptr.searchsorted(infinite[0], "right") - 1]
        raise ValueError(f"Column {name!r} holds infinity. Replace it with a number or a missing value.")
    matrix.data = np.nan_to_num(matrix.data)
    return matrix


def _matrix_of(frame: pd.DataFrame, stored: Bool[np.ndarray, " d"]) -> sparse.csc_matrix:
    columns = sparse_columns(frame, stored)
    lengths = np.zeros(1 + len(stored), int)
    lengths[1:][stored] = [each.npoints for each in columns]
    values = np.concatenate([each.sp_values for each in columns])
    rows = np.concatenate([each.sp_index.indices for each in columns])
    return sparse.csc_matrix((values, rows, lengths.cumsum()), frame.shape)
