"""The columns that a model needs, and new cells put in the form that it was fitted on."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.data.features import holds_numbers, nominal_columns
from jaxfs.migrations import Stored

Scalar = str | int | float | bool

NUMBER, DATE, DURATION, CATEGORY = "number", "date", "duration", "category"
_PLURALS = {NUMBER: "numbers", DATE: "dates", DURATION: "durations", CATEGORY: "text"}


@dataclass(frozen=True)
class Input(Stored):
    name: str
    position: int  # in the table that the selector saw
    kind: str
    categories: list[Scalar]
    is_categorical: bool  # of pandas's type, which some models go by
    has_missing: bool

    @classmethod
    def of(cls, column: pd.Series, position: int, is_nominal: bool) -> "Input":
        kind, is_categorical = CATEGORY if is_nominal else _kind_of(column), column.dtype == "category"
        cells = column.cat.remove_unused_categories().cat.categories if is_categorical else column.dropna()
        categories = list(dict.fromkeys(map(as_scalar, cells))) if kind == CATEGORY else []
        return cls(str(column.name), position, kind, categories, is_categorical, bool(column.isna().any()))

    def conformed(self, column: pd.Series) -> tuple[pd.Series, Counter[Scalar]]:
        """With the counts of the categories that the model never saw."""
        if self.kind == CATEGORY:
            return self._as_categories(column)
        found = _kind_of(column) if column.notna().any() else None
        if found not in {self.kind, CATEGORY, None}:
            raise self._changed(f"now it holds {_PLURALS[str(found)]}.")
        if found != self.kind:
            column = column.astype(object).map(str, na_action="ignore")
        values = _READERS[self.kind](column)
        if (is_wrong := (values.isna() & column.notna()).to_numpy()).any():
            row, cell = next(iter(column[is_wrong].items()))
            advice = " Write dates as 2024-03-31 or 2024-03-31 14:05." * (self.kind == DATE)
            raise self._changed(f"row {row} has {cell[:60]!r}.{advice}")
        return values, Counter()

    def _as_categories(self, column: pd.Series) -> tuple[pd.Series, Counter[Scalar]]:
        """A category is known however a format writes it: 7 as "7" or 7.0, and True as "TRUE"."""
        which, distinct = pd.factorize(column.astype(object).map(as_scalar, na_action="ignore"))
        known, cells = {_spelling(each): each for each in self.categories}, distinct.tolist()
        known |= {each: each for each in self.categories}
        values = [known.get(cell, known.get(_spelling(cell), str(cell))) for cell in cells]
        is_new = [cell not in known and _spelling(cell) not in known for cell in cells]
        if (
            cells
            and all(is_new)
            and all(map(_is_number, cells))
            and not any(map(_is_number, self.categories))
        ):
            raise self._changed(f"now it holds numbers: {listing(cells, 3)}.")
        counts = np.bincount(which[which >= 0])
        new = Counter(
            {value: int(count) for value, count, each in zip(values, counts, is_new, strict=True) if each}
        )
        conformed = pd.Series(np.array([*values, np.nan], object)[which], column.index, object)
        if self.is_categorical:
            conformed = conformed.astype(pd.CategoricalDtype([*self.categories, *new]))
        return conformed, new

    def _changed(self, now: str) -> ValueError:
        held = f"categories, such as {self.categories[0]!r}," if self.categories else _PLURALS[self.kind]
        return ValueError(f"Column {self.name!r} held {held} when the model was fitted, but {now}")


def as_scalar(cell: object) -> Scalar:
    """What JSON can hold."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, str | int | float) else str(cell)


def _kind_of(column: pd.Series) -> str:
    if column.dtype.kind == "m":
        return DURATION
    if nominal_columns(column.to_frame())[0]:
        return CATEGORY
    return NUMBER if column.dtype.kind != "M" and holds_numbers(column) else DATE


def _spelling(cell: Scalar) -> Scalar:
    if isinstance(cell, str):
        with suppress(ValueError):
            return int(cell)
        with suppress(ValueError):
            return float(cell)
        return {"true": True, "false": False}.get(cell.lower(), unicodedata.normalize("NFKC", cell))
    return cell


def _is_number(cell: Scalar) -> bool:
    return isinstance(_spelling(cell), Real)


def _as_dates(column: pd.Series) -> pd.Series:
    column = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


_READERS: dict[str, Callable[[pd.Series], pd.Series]] = {
    NUMBER: lambda column: pd.to_numeric(column, errors="coerce").astype(float),
    DATE: _as_dates,
    DURATION: lambda column: pd.to_timedelta(column, errors="coerce"),
}
