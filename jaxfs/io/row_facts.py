"""Columns that say something of the rows, and are no features: their weights, times and events."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format


def as_weights(column: pd.Series) -> pd.Series:
    weights = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    _refuse(column, ~np.isfinite(weights) | (weights < 0), "A weight must be a number, zero or more")
    if not weights.any():
        raise ValueError(f"The weights in {column.name!r} are all zero.")
    return weights


def as_events(column: pd.Series, code: str | None = None) -> pd.Series:
    """Unless an event's `code` is given, 2 is refused: it may be an event, censored or a competing risk."""
    words = column.astype(str).str.lower().str.removesuffix(".0")
    if code is not None:
        if not (is_event := words == code.strip().lower().removesuffix(".0")).any():
            raise ValueError(f"No row of the column {column.name!r} has {code!r}, so there are no events.")
        return is_event.rename(f"{column.name}={code}")
    remedy = f"Name the value that marks an event, as in --event '{column.name}=0' or '{column.name}=1'"
    if re.search(r"(?<!un)censor|cnsr|(?<![a-z])cens(?![a-z])", column.name.lower()):
        raise ValueError(
            f"In a column named {column.name!r}, 1 marks a censored time in some tables and an event in "
            f"others. {remedy}."
        )
    is_event = words.isin(["1", "true", "yes"])
    rule = f"An event must be 1, true or yes, and a censored time 0, false or no. {remedy}"
    _refuse(column, ~is_event & ~words.isin(["0", "false", "no"]), rule)
    return is_event


def as_times(column: pd.Series) -> pd.Series:
    """Numbers or dates, which sort in the order of time as text would not."""
    _refuse(column, column.isna(), "Every row needs a time")
    if column.dtype.kind in "iufmM" or isinstance(column.dtype, pd.PeriodDtype):
        return column
    texts = column.astype(str)
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return numbers
    readings = [
        pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in _forms(texts.iloc[0])
    ]
    best, *others = sorted(readings, key=pd.Series.count, reverse=True)
    _refuse(column, best.isna(), "A time must be a number, or a date such as 2024-03-31 or 2024-03-31 14:05")
    for other in others:
        if other.notna().all():
            doubt = "The order depends on whether the day or the month is first, so write dates as 2024-03-31"
            _refuse(column, other.rank() != best.rank(), doubt)
    return best.dt.tz_localize(None)


def _forms(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the day is not where asked
        guesses = [guess_datetime_format(example, dayfirst) for dayfirst in (False, True)]
    return [
        "ISO8601",
        *(form for form in guesses if form and not form.startswith(("%Y-%d", "%Y/%d", "%Y.%d"))),
    ]


def _refuse(column: pd.Series, is_wrong: pd.Series, rule: str) -> None:
    if is_wrong.any():
        row, cell = next(iter(column[is_wrong.to_numpy()].items()))
        found = "nothing" if pd.isna(cell) else repr(str(cell)[:60])
        raise ValueError(f"Column {column.name!r} has {found} in row {row}. {rule}.")
