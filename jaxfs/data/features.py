"""Columns of any type to scaled numbers and category codes."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import _safe_indexing

from jaxfs.core.checks import check_name
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike, TargetLike

Numbers = Float[np.ndarray, "n d"]
Quantiles = tuple[float, float]

SCALES = ("minmax", "standard", None)
_NUMERIC_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "period"}


def as_array(values: TableLike | TargetLike) -> np.ndarray:
    """A list becomes objects, since NumPy would turn its numbers and missing values into text beside text."""
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def as_frame(X: TableLike) -> pd.DataFrame:
    """An array, a sparse matrix or a frame as a DataFrame with at least one row and one column."""
    if sparse.issparse(X):
        X = X.toarray()
    if hasattr(X, "get_columns"):  # Polars, whose to_pandas would need pyarrow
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


def take_rows(X: TableLike, rows: Int[np.ndarray, " rows"]) -> TableLike:
    """Some rows of an array, a sparse matrix or a frame, in the same form."""
    return _safe_indexing(_indexable(X), rows)


def take_columns(X: TableLike, mask: Mask) -> TableLike:
    return _safe_indexing(_indexable(X), np.flatnonzero(mask), axis=1)


def _indexable(X: TableLike) -> TableLike:
    if sparse.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "columns") or isinstance(X, np.ndarray) else as_frame(X).infer_objects().to_numpy()


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns.tolist()))


def names_and_length(X: TableLike) -> tuple[tuple[str, ...], int]:
    """The names of the columns and the number of rows. A sparse matrix is not made dense for that."""
    is_sparse = sparse.issparse(X)
    frame = as_frame(X.tocsr()[:1] if is_sparse else X)
    return column_names(frame), X.shape[0] if is_sparse else len(frame)


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in _NUMERIC_TYPES
    return column.dtype.kind in "iufmM"


def nominal_columns(frame: pd.DataFrame) -> Mask:
    """Which columns hold text, categories or truth values."""
    kinds = [dtype.kind for dtype in frame.dtypes]
    if "c" in kinds:
        raise ValueError(f"Complex data not supported: see column {frame.columns[kinds.index('c')]!r}.")
    return np.array([kind not in "iuf" and not _is_ordered(frame.iloc[:, j]) for j, kind in enumerate(kinds)])


def _is_ordered(column: pd.Series) -> bool:
    return holds_numbers(column) or pd.api.types.infer_dtype(column) in _DATES


def spread(values: Numbers, scale: str | None) -> Float[np.ndarray, " d"]:
    """What `scale` divides each column by; 1 for a constant column."""
    if scale is None:
        return np.ones(values.shape[1])
    extent = np.ptp(values, axis=0)
    return np.where(extent == 0, 1, extent if scale == "minmax" else values.std(axis=0, dtype=np.float64))


class Winsorizer(TransformerMixin, BaseEstimator):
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


class Schema:
    """The kinds and categories of a table's columns. `nominal` marks columns of numbers that are codes.

    A categorical column has the categories that it declares, in their order. Any other has those that it
    holds, sorted. With `missing_is_category`, every column has those that it holds, the missing value
    included, in the order in which they first occur.
    """

    def __init__(self, X: TableLike, nominal: Mask | bool = False, missing_is_category: bool = False) -> None:
        frame = as_frame(X)
        self.names, self.nominal = column_names(frame), nominal_columns(frame) | nominal
        coded = np.flatnonzero(self.nominal).tolist()
        self.categories = {j: _categories_of(frame.iloc[:, j], missing_is_category) for j in coded}

    @property
    def n_categories(self) -> Int[np.ndarray, " d"]:
        """0 for a column of numbers."""
        return np.array([len(self.categories.get(j, ())) for j in range(len(self.names))])

    def encode(self, X: TableLike) -> Numbers:
        """Numbers as they are and categories as codes, with NaN for a missing or unknown value."""
        frame = as_frame(X)
        return self.with_codes(frame, numbers_of(frame, self.nominal), unknown=np.nan)

    def with_codes(
        self, frame: pd.DataFrame, numbers: Float[np.ndarray, "n numeric"], unknown: float
    ) -> Numbers:
        """`numbers` in the numeric columns, and the codes of the frame's categories in the others."""
        if not self.categories:
            return numbers
        values = np.empty(frame.shape)
        values[:, ~self.nominal] = numbers
        for j, categories in self.categories.items():
            codes = categories.get_indexer(pd.Index(_category_cells(frame.iloc[:, j]), object))
            values[:, j] = np.where(codes < 0, unknown, codes)
        return values


@dataclass(eq=False, repr=False)
class Encoder(TransformerMixin, BaseEstimator):
    """A `Schema`'s codes, with numbers imputed by their medians, clipped, centred and scaled in float64.

    A missing category is a category. One that `fit` never saw becomes -1.
    """

    scale: str | None = "minmax"
    nominal: Mask | bool = False
    winsorize: Quantiles | None = None

    def fit(self, X: TableLike, y: TargetLike = None) -> Self:
        check_name("scale", self.scale, SCALES)
        frame = as_frame(X)
        self.schema_ = Schema(frame, self.nominal, missing_is_category=True)
        numbers = numbers_of(frame, self.schema_.nominal)
        self.median_ = _medians(numbers)
        np.copyto(numbers, self.median_, where=np.isnan(numbers))
        if self.winsorize is not None:
            self.winsorizer_ = Winsorizer(self.winsorize).fit(numbers)
            numbers = self.winsorizer_.transform(numbers)
        low, high = numbers.min(axis=0), numbers.max(axis=0)
        # Measured from a sentinel such as -999999, all other values would be equal in float32.
        from_low = (self.scale == "minmax") & (self.median_ - low <= 100 * (high - self.median_))
        self.centre_ = np.where(from_low, low, self.median_)
        numbers -= self.centre_
        self.spread_ = spread(numbers, self.scale)
        return self

    def transform(self, X: TableLike) -> Numbers:
        frame = as_frame(X)
        numbers = numbers_of(frame, self.schema_.nominal)
        np.copyto(numbers, self.median_, where=np.isnan(numbers))
        if self.winsorize is not None:
            numbers = self.winsorizer_.transform(numbers)
        numbers -= self.centre_
        numbers /= self.spread_
        return self.schema_.with_codes(frame, numbers, unknown=-1)


def _medians(numbers: Numbers) -> Float[np.ndarray, " d"]:
    """Of the known values, and 0 if there are none. One sort is several times as fast as `np.nanmedian`."""
    rising, n_known = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0)
    low, high = np.take_along_axis(rising, np.stack([n_known - 1, n_known]) // 2, axis=0)
    return np.where(n_known > 0, low / 2 + high / 2, 0) + 0.0  # never -0.0, which would alter digests


def one_hot(
    values: Shaped[np.ndarray, "n d"], n_categories: Int[np.ndarray, " d"]
) -> tuple[sparse.csr_matrix, Int[np.ndarray, " e"]]:
    """A column for each category, and the feature that each column belongs to.

    A feature with no categories keeps its one column of numbers. The code -1 gives zeros.
    """
    nominal, widths = n_categories > 0, np.maximum(n_categories, 1)
    columns = np.where(nominal, values, 0).clip(0).astype(np.int32)
    columns += widths.cumsum() - widths
    cells, rows = np.where(nominal, values >= 0, values), np.arange(len(values) + 1) * len(widths)
    matrix = sparse.csr_matrix((cells.ravel(), columns.ravel(), rows), (len(values), widths.sum()))
    return matrix, np.repeat(np.arange(len(widths)), widths)


def numbers_of(frame: pd.DataFrame, nominal: Mask) -> Float[np.ndarray, "n numeric"]:
    """A float64 copy of the numeric columns, with NaN for missing values and seconds for times."""
    numeric = _some_columns(frame, ~nominal)
    plain = np.array([dtype.kind in "iuf" for dtype in numeric.dtypes], dtype=bool)
    numbers = np.empty(numeric.shape)
    numbers[:, plain] = _some_columns(numeric, plain).to_numpy(dtype=np.float64, na_value=np.nan)
    for j in np.flatnonzero(~plain):
        column = numeric.iloc[:, j]
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        elif pd.api.types.infer_dtype(column) in _DATES:
            column = pd.to_datetime(column, utc=True)
        if column.dtype.kind == "M":
            column = column - pd.Timestamp(0, tz=column.dt.tz)
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        try:
            numbers[:, j] = pd.to_numeric(column).to_numpy(dtype=np.float64, na_value=np.nan)
        except ValueError as error:
            raise ValueError(
                f"Column {column.name!r} held numbers when fitting, but not now: {error}"
            ) from error
    if np.isinf(numbers).any():
        row, j = np.argwhere(np.isinf(numbers))[0]
        raise ValueError(
            f"Column {numeric.columns[j]!r} holds infinity in row {numeric.index[row]}. "
            "Replace it with a number or a missing value."
        )
    return numbers


def _some_columns(frame: pd.DataFrame, chosen: Mask) -> pd.DataFrame:
    return frame if chosen.all() else frame.iloc[:, chosen]  # which would copy them one by one


def _categories_of(column: pd.Series, missing_is_category: bool) -> pd.Index:
    if isinstance(column.dtype, pd.CategoricalDtype) and not missing_is_category:
        return pd.Index(column.cat.categories, object)
    held = pd.Index(_category_cells(column).unique(), object)
    if missing_is_category:
        return held
    return pd.Index(sorted(held.dropna(), key=None if holds_numbers(column) else str), object)


def _category_cells(column: pd.Series) -> pd.Series:
    """Hashable cells, with one marker for every kind of missing value."""
    cells = column.astype(object)
    if column.dtype == object:
        cells = cells.where(cells.map(pd.api.types.is_hashable), cells.astype(str))
    return cells.where(column.notna(), None)
