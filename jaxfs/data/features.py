"""Columns of any type to numbers and category codes."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from scipy import sparse

from jaxfs.core.checks import listing
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike
from jaxfs.data.frames import as_frame, column_names
from jaxfs.data.outliers import Numbers
from jaxfs.data.written_numbers import is_all_text, marks_missing, numbers_in_frame
from jaxfs.migrations import Stored

_NUMERIC_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
LONG_COLUMN = 10_000  # rows, from which NumPy is faster on one column after another
_DATES = {"date", "datetime", "datetime64", "period"}
# Letters alone, but not in pairs as in the genotype AaBb.
_WORD = re.compile(r"(?<![^\W_])(?!(?:(\w)\1)+(?![^\W_]))[^\W\d_]{2,}(?![^\W_])", re.IGNORECASE)
_INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"})
_MOST_SPELLINGS = 10_000  # a column with more holds IDs or free text


def holds_numbers(column: pd.Series) -> bool:
    if column.dtype == object:
        kind = pd.api.types.infer_dtype(column)
        return kind in _NUMERIC_TYPES or (kind.startswith("mixed") and all(map(_is_number, column.dropna())))
    return column.dtype.kind in "iufmM" or column.dtype.type is Decimal


def _is_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def as_numbers(column: pd.Series) -> pd.Series:
    """Decimals and fractions become floats, and marks such as "?" missing values."""
    if holds_text(column):
        column = column.astype(object).map(lambda cell: np.nan if marks_missing(cell) else cell)
    if column.dtype.kind == "O" and holds_numbers(column) and pd.api.types.infer_dtype(column) != "integer":
        return column.astype(object).where(column.notna(), np.nan).astype(float)
    return pd.to_numeric(column)


def nominal_columns(frame: pd.DataFrame) -> Mask:
    """Which columns hold text, categories or truth values."""
    kinds = [dtype.kind for dtype in frame.dtypes]
    if "c" in kinds:
        raise ValueError(f"Complex data not supported: see column {frame.columns[kinds.index('c')]!r}.")
    return np.array([kind not in "iuf" and not _is_ordered(frame.iloc[:, j]) for j, kind in enumerate(kinds)])


def _is_ordered(column: pd.Series) -> bool:
    return holds_numbers(column) or holds_dates(column)


def holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in _DATES


def tidied(frame: pd.DataFrame, named: Mask | bool = False) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """With numbers that are written as text read, and spellings unified, but in the `named` columns.

    The notices say what has changed. If there are none, it is the very frame.
    """
    tidy, numeric, respelt = frame.copy(deep=False), [], []
    for j in np.flatnonzero(nominal_columns(frame) & np.logical_not(named)).tolist():
        column = frame.iloc[:, j]
        if holds_text(column) and (numbers := numbers_in_frame(column)) is not None:
            tidy.isetitem(j, numbers)
            numeric.append(column.name)
        elif (unified := unified_spellings(column)) is not column:
            tidy.isetitem(j, unified)
            row = np.argmax(_category_cells(unified).to_numpy() != _category_cells(column).to_numpy())
            respelt.append(f"{column.iloc[row]!r} is read as {unified.iloc[row]!r} in {column.name!r}")
    readings = {
        f"Text in {listing(numeric)} is read as numbers, and any blank or mark as a missing value.": numeric,
        f"Spellings of one word count as one value: {listing(respelt, spell=str)}.": respelt,
    }
    way_back = "Name a column as nominal (--nominal) to keep its cells as they are."
    notices = tuple(f"{reading} {way_back}" for reading in readings if readings[reading])
    return tidy if notices else frame, notices


def unified_spellings(column: pd.Series) -> pd.Series:
    """Yes, yes and "yes " become the commonest of them. The very column if there is nothing to unify.

    A categorical column is left as it was declared.
    """
    if not holds_text(column):
        return column
    which, distinct = pd.factorize(column if is_all_text(column) else _category_cells(column))
    if len(distinct) > _MOST_SPELLINGS or (keys := spelling_keys(distinct.tolist())).is_unique:
        return column
    counts = pd.Series(np.bincount(which[which >= 0]))
    commonest = counts.groupby(keys.factorize()[0]).transform("idxmax").to_numpy()
    return column.mask(which >= 0, distinct.to_numpy()[commonest[which]])


def spelling_keys(cells: Sequence[object]) -> pd.Index:
    """Equal for cells of one column that differ only in spaces, quotes, a final period or a word's case.

    In codes the case counts: a and A, Co and CO, Aa and AA, x1b and x1B.
    """
    keys = [_spelling_key(cell) if isinstance(cell, str) else cell for cell in cells]
    folded = [key.casefold() if isinstance(key, str) else key for key in keys]
    are_initials = {key for key in folded if isinstance(key, str)} in _INITIALS
    return pd.Index(folded if are_initials else keys, object, tupleize_cols=False)


def _spelling_key(cell: str) -> str:
    text = re.sub(r"^'(.+)'$|(?<=\w)\.$", r"\1", " ".join(unicodedata.normalize("NFKC", cell).split()))
    if len(text) <= 2 and text.casefold() != "no":
        return text
    return _WORD.sub(
        lambda word: word[0].casefold() if word[0].isupper() or word[0].istitle() else word[0], text
    )


def holds_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in {"string", "mixed", "mixed-integer"}


def spread(values: Numbers, scale: str | None) -> Float[np.ndarray, " d"]:
    """What `scale` divides each column by; 1 for a constant column."""
    if scale is None:
        return np.ones(values.shape[1])
    extent = np.ptp(values, axis=0)
    if scale == "standard":
        exponent = np.frexp(extent)[1]  # a power of two changes no digit, and keeps the squares finite
        exponent *= abs(exponent) > 100
        scaled = np.ldexp(values, -exponent) if exponent.any() else values
        deviation = np.ldexp(scaled.std(axis=0, dtype=np.float64), exponent)
    return np.where(extent == 0, 1, extent if scale == "minmax" else deviation)


class Schema(Stored):
    """The kinds and categories of a table's columns. `nominal` marks columns of numbers that are codes.

    A categorical column has the categories that it declares, in their order. Any other has those that it
    holds, sorted. With `missing_is_category`, every column has those that it holds, the missing value
    included, in the order in which they first occur. A cell that is none of them takes the category of which
    it is another spelling, if there is just one.
    """

    def __init__(self, X: TableLike, nominal: Mask | bool = False, missing_is_category: bool = False) -> None:
        frame, _ = tidied(as_frame(X), nominal)
        self.names, self.nominal = column_names(frame), nominal_columns(frame) | nominal
        coded = np.flatnonzero(self.nominal).tolist()
        self.categories = {j: _categories_of(frame.iloc[:, j], missing_is_category) for j in coded}

    def __getstate__(self) -> dict[str, Any]:
        """With lists for the indexes, which skops cannot store."""
        categories = {j: each.tolist() for j, each in self.categories.items()}
        return super().__getstate__() | {"categories": categories}

    def __setstate__(self, state: dict[str, Any]) -> None:
        categories = {
            j: pd.Index(each, object, tupleize_cols=False) for j, each in state["categories"].items()
        }
        super().__setstate__(state | {"categories": categories})

    @property
    def n_categories(self) -> Int[np.ndarray, " d"]:
        """0 for a column of numbers."""
        return np.array([len(self.categories.get(j, ())) for j in range(len(self.names))])

    def columns(self, features: Int[np.ndarray, " some"]) -> Self:
        some = object.__new__(type(self))  # a copy would go through `__getstate__`
        some.names, some.nominal = tuple(self.names[j] for j in features.tolist()), self.nominal[features]
        some.categories = {i: self.categories[features[i]] for i in np.flatnonzero(some.nominal).tolist()}
        return some

    def encode(self, X: TableLike, finite: bool = True) -> Numbers:
        """Numbers as they are and categories as codes, with NaN for a missing or unknown value."""
        frame = as_frame(X)
        values = numbers_of(frame, self.nominal)
        if self.categories:
            values, numbers = np.empty(frame.shape), values
            values[:, ~self.nominal] = numbers
        for j, categories in self.categories.items():
            values[:, j] = _codes(pd.Index(_category_cells(frame.iloc[:, j]), object), categories)
        return check_finite(values, frame.columns, frame.index) if finite else values


def medians(numbers: Numbers) -> Float[np.ndarray, " d"]:
    """Of the known values, and 0 if there are none. One sort is several times as fast as `np.nanmedian`."""
    rising, n_known = np.sort(numbers, axis=0), np.full(numbers.shape[1], len(numbers))
    if np.isnan(rising[-1:]).any():
        n_known -= np.isnan(numbers).sum(axis=0)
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
    numbers = np.empty(numeric.shape, order="F" if len(numeric) > LONG_COLUMN else "C")
    columns = slice(None) if plain.all() else plain
    numbers[:, columns] = _some_columns(numeric, plain).to_numpy(dtype=np.float64, na_value=np.nan)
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
            numbers[:, j] = as_numbers(column).to_numpy(dtype=np.float64, na_value=np.nan)
        except ValueError as error:
            raise ValueError(
                f"Column {column.name!r} held numbers when fitting, but not now: {error}"
            ) from error
    return numbers


def check_finite(values: Numbers, names: Sequence[object], labels: pd.Index) -> Numbers:
    if np.isinf(values).any():
        row, j = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"Column {names[j]!r} holds infinity in row {labels[row]}. "
            "Replace it with a number or a missing value."
        )
    return values


def _some_columns(frame: pd.DataFrame, chosen: Mask) -> pd.DataFrame:
    return frame if chosen.all() else frame.iloc[:, chosen]  # which would copy them one by one


def _categories_of(column: pd.Series, missing_is_category: bool) -> pd.Index:
    if isinstance(column.dtype, pd.CategoricalDtype) and not missing_is_category:
        return pd.Index(column.cat.categories, object)
    held = pd.Index(_category_cells(column).unique(), object)
    if missing_is_category:
        return held
    return pd.Index(sorted(held.dropna(), key=None if holds_numbers(column) else str), object)


def _codes(cells: pd.Index, categories: pd.Index) -> Float[np.ndarray, " n"]:
    codes = categories.get_indexer(cells)
    which, unknown = cells[codes < 0].factorize(use_na_sentinel=False)
    if 0 < len(unknown) <= _MOST_SPELLINGS:
        keys = spelling_keys([*categories, *unknown])
        known = pd.Series(range(len(categories)), keys[: len(categories)])
        known = known[~known.index.duplicated(keep=False)]
        codes[codes < 0] = known.reindex(keys[len(categories) :], fill_value=-1).to_numpy()[which]
    return np.where(codes < 0, np.nan, codes)


def _category_cells(column: pd.Series) -> pd.Series:
    """Hashable cells, with one marker for every kind of missing value."""
    cells = column.astype(object)
    if column.dtype == object:
        cells = cells.where(cells.map(pd.api.types.is_hashable), cells.astype(str))
    return cells.where(column.notna(), None)
