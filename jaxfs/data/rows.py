"""What comes with each row of a table: its weight, its time and its label."""

import warnings

import numpy as np
import pandas as pd
from jaxtyping import Float
from pandas.tseries.api import guess_datetime_format

from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.frames import names_and_length
from jaxfs.data.target import as_column

Weights = Float[np.ndarray, " n"]


def encode_weights(sample_weight: TargetLike, n_rows: int) -> Weights:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    column = as_column("sample_weight", "weight", sample_weight, n_rows)
    if (missing := column.isna()).any():
        raise ValueError(f"sample_weight is missing (NaN) in row {column.index[np.argmax(missing)]}.")
    try:
        weights = column.to_numpy(np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        row = np.argmax(wrong)
        raise ValueError(
            f"sample_weight cannot be negative or infinite, but is {weights[row]} in row {column.index[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so no row is left.")
    return weights


def row_labels(X: TableLike) -> pd.Index:
    """A frame's index, or else positions."""
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(names_and_length(X)[1])


def check_aligned(**given: TableLike | TargetLike) -> None:
    """scikit-learn pairs rows by position and pandas by label, so neither is safe where they differ."""
    indexes = [
        (name, each.index) for name, each in given.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        first, labels = indexes[0]
        if len(index) == len(labels) and not index.equals(labels) and set(index) == set(labels):
            raise ValueError(
                f"The index of {name} holds the labels of {first}'s in another order. To pair the rows by "
                f"label, pass {name}.loc[{first}.index]. To pair them by position, pass {name}.to_numpy()."
            )


def as_times(column: pd.Series) -> pd.Series:
    """Numbers or dates, which sort in the order of time as text would not."""
    refuse_cells(column, column.isna(), "Every row needs a time")
    if column.dtype.kind in "iufmM" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    texts = column.astype(str)
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return numbers
    readings = [
        pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in _forms(texts.iloc[0])
    ]
    best, *others = sorted(readings, key=pd.Series.count, reverse=True)
    refuse_cells(
        column, best.isna(), "A time must be a number, or a date such as 2024-03-31 or 2024-03-31 14:05"
    )
    for other in others:
        if other.notna().all():
            doubt = "The order depends on whether the day or the month is first, so write dates as 2024-03-31"
            refuse_cells(column, other.rank() != best.rank(), doubt)
    return best.dt.tz_localize(None)


def _forms(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the day is not where asked
        guesses = [guess_datetime_format(example, dayfirst) for dayfirst in (False, True)]
    return [
        "ISO8601",
        *(form for form in guesses if form and not form.startswith(("%Y-%d", "%Y/%d", "%Y.%d"))),
    ]


def refuse_cells(column: pd.Series, is_wrong: pd.Series, rule: str) -> None:
    if is_wrong.any():
        row, cell = next(iter(column[is_wrong.to_numpy()].items()))
        found = "nothing" if pd.isna(cell) else repr(str(cell)[:60])
        raise ValueError(f"Column {column.name!r} has {found} in row {row}. {rule}.")
