"""Arrays, sparse matrices and the frames of pandas, Polars and Arrow, handled alike."""

from copy import copy
from importlib.util import find_spec

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.core.checks import listing
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike, TargetLike

_MOST_DENSE_CELLS = 2**30


def as_array(values: TableLike | TargetLike) -> np.ndarray:
    """A list becomes objects, since NumPy would turn its numbers and missing values into text beside text."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.ma.filled(values.astype(float if values.dtype.kind in "iuf" else object), np.nan)
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def as_frame(X: TableLike) -> pd.DataFrame:
    """An array, a sparse matrix or a frame as a DataFrame with at least one row and one column."""
    if sparse.issparse(X):
        check_fits_dense(*X.shape)
        X = X.toarray()
    if _is_polars(X):  # Polars, whose to_pandas would need pyarrow
        X = pd.DataFrame({column.name: column.to_numpy() for column in X.get_columns()})
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        cells = as_array(X)
        if cells.ndim != 2:
            raise ValueError(
                f"X must be a table of rows and columns, but its shape is {cells.shape}. Reshape your data."
            )
        names = getattr(X, "columns", [f"x{j}" for j in range(cells.shape[1])])
        X = pd.DataFrame(cells, columns=list(names), copy=False)
    if 0 in X.shape:  # in the words that scikit-learn's checks expect
        lacking = "feature" if len(X) else "sample"
        raise ValueError(f"X is empty: 0 {lacking}(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def check_fits_dense(n_rows: int, n_columns: int) -> None:
    """Of a sparse table."""
    if n_rows * n_columns > _MOST_DENSE_CELLS:
        raise ValueError(
            f"X is sparse, with {n_rows:,} rows and {n_columns:,} columns. This step needs it dense, which "
            f"takes {8e-9 * n_rows * n_columns:,.0f} GB. Use fewer rows or columns: FeatureSelector screens "
            "a sparse table down to 1,000 columns or fewer, beside those of keep and feature_groups."
        )


def own_copy(X: TableLike) -> TableLike:
    """For reading later, when the user may have changed theirs."""
    return X.copy() if sparse.issparse(X) else copy(X)


def take_rows(X: TableLike | TargetLike, rows: Int[np.ndarray, " rows"]) -> TableLike:
    """Some rows of an array, a sparse matrix, a frame or a series, in the same form."""
    X = indexable(X)
    return X.iloc[rows] if hasattr(X, "iloc") else X.take(rows) if _is_arrow(X) else X[rows]


def take_columns(X: TableLike, mask: Mask) -> TableLike:
    X, columns = indexable(X), np.flatnonzero(mask).tolist()
    if hasattr(X, "iloc"):
        return X.take(columns, axis=1)
    return X.select(columns) if _is_arrow(X) else X[:, columns]


def indexable(X: TableLike) -> TableLike:
    """In a form whose rows and columns can be taken."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, np.ma.MaskedArray):  # scikit-learn would read the cells under the mask
        return as_array(X)
    is_known = hasattr(X, "columns") or isinstance(X, np.ndarray | pd.Series)
    return X if is_known else as_frame(X).infer_objects().to_numpy()


def _is_arrow(X: TableLike) -> bool:
    return hasattr(X, "column_names") and not hasattr(X, "iloc")


def as_typed_frame(X: TableLike) -> pd.DataFrame:
    """`as_frame`, with the types of a Polars or Arrow frame's columns kept as well as pandas can."""
    if _is_arrow(X):
        return X.to_pandas(types_mapper=pd.ArrowDtype)
    return X.to_pandas() if _is_polars(X) and find_spec("pyarrow") else as_frame(X)


def _is_polars(X: TableLike) -> bool:
    return hasattr(X, "get_columns") and not hasattr(X, "iloc")


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns.tolist()))


def names_and_length(X: TableLike) -> tuple[tuple[str, ...], int]:
    """The names of the columns and the number of rows. A sparse matrix is not made dense for that."""
    is_sparse = sparse.issparse(X)
    frame = as_frame(X.tocsr()[:1] if is_sparse else X)
    return column_names(frame), X.shape[0] if is_sparse else len(frame)


def record_columns(estimator: BaseEstimator, X: TableLike) -> None:
    """Their number and names. scikit-learn records no names that are numbers."""
    validate_data(estimator, X, skip_check_array=True)
    is_numbered = isinstance(X, pd.DataFrame) and not hasattr(estimator, "feature_names_in_")
    estimator._column_labels = X.columns.tolist() if is_numbered else None


def check_columns(estimator: BaseEstimator, X: TableLike) -> None:
    """That they are those of `record_columns`, in order."""
    check_is_fitted(estimator)
    validate_data(estimator, X, skip_check_array=True, reset=False)
    before = vars(estimator).get("_column_labels")  # which a subclass's own `fit` may not set
    if before is None or not isinstance(X, pd.DataFrame) or (now := X.columns.tolist()) == before:
        return
    # A frame made from an array is numbered from 0, and one with names of text has no numbers to compare.
    has_no_labels = now == list(range(len(now))) or all(isinstance(name, str) for name in now)
    if set(now) == set(before) or not (has_no_labels or before == list(range(len(now)))):
        raise ValueError(
            f"The columns must be those of fit, in the same order: {listing(before)}, not {listing(now)}."
        )
