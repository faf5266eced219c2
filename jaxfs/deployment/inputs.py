"""The columns that a model needs, and new cells put in the form that it was fitted on."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs.core.checks import listing
from jaxfs.data.features import holds_numbers, nominal_columns, spelling_keys
from jaxfs.data.outliers import plausible_range
from jaxfs.data.written_numbers import marks_missing
from jaxfs.migrations import Stored

Scalar = str | int | float | bool

NUMBER, DATE, DURATION, CATEGORY = "number", "date", "duration", "category"
_PLURALS = {NUMBER: "numbers", DATE: "dates", DURATION: "durations", CATEGORY: "text"}
_FEWEST_ROWS, _IMPROBABLE = 20, 0.001  # from which a column with no known value is refused
_CUTS = 0.1, 0.25, 0.5, 0.75, 0.9
_TRUTHS = {"true": 1, "false": 0}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d+)?", re.ASCII | re.IGNORECASE)
_PADDED = re.compile(r"0\d[\d.]*|\d*\.\d+0")  # a number with zeros that a program would not write


class Conformed(NamedTuple):
    values: pd.Series
    is_new: Bool[np.ndarray, " n"]  # a category that the model never saw


@dataclass(frozen=True)
class Input(Stored):
    name: str
    position: int  # in the table that the selector saw
    kind: str
    categories: list[Scalar]
    is_categorical: bool  # of pandas's type, which some models go by
    has_missing: bool
    # Format 1 recorded none of these.
    dtype: str | None = None  # which some models go by too
    missing_share: float = 0.5
    is_indicator: bool = False  # whether its numbers are 0 and 1
    has_zone: bool | None = None
    limits: list[float] | None = None  # of a number, beyond which its row is flagged
    cuts: list[float] | None = None  # between the bins of a number
    shares: list[float] | None = None  # of the training rows in each bin

    @classmethod
    def of(cls, column: pd.Series, position: int, is_nominal: bool) -> "Input":
        kind, is_categorical = CATEGORY if is_nominal else _kind_of(column), column.dtype == "category"
        cells = column.cat.remove_unused_categories().cat.categories if is_categorical else column.dropna()
        made = cls(
            str(column.name),
            position,
            kind,
            categories=list(dict.fromkeys(map(as_scalar, cells))) if kind == CATEGORY else [],
            is_categorical=is_categorical,
            has_missing=bool(column.isna().any()),
            dtype=None if column.dtype == object or is_categorical else str(column.dtype),
            missing_share=float(column.isna().mean()),
            is_indicator=kind == NUMBER and bool(cells.isin([0, 1]).all()),
            has_zone=kind == DATE and bool(_has_zone(cells).any()),
        )
        if kind not in {NUMBER, CATEGORY}:
            return made
        values = made.conformed(column).values
        if kind == NUMBER and len(numbers := values.dropna().to_numpy(float)):
            cuts = np.unique(np.quantile(numbers, _CUTS)).tolist()
            made = replace(made, limits=plausible_range(numbers), cuts=cuts)
        return replace(made, shares=made.shares_of(values).tolist())

    def shares_of(self, values: pd.Series) -> Float[np.ndarray, " bins"]:
        """Of a conformed column. After the known categories come the new ones, then missing values."""
        if self.kind == CATEGORY:
            place, count = (
                pd.Index(self.categories, object).get_indexer(values.astype(object)),
                len(self.categories) + 1,
            )
        else:  # a value that equals a cut has a bin of its own, since it may be common
            cuts, numbers = np.array(self.cuts or []), values.to_numpy(float, na_value=np.nan)
            place, count = cuts.searchsorted(numbers) + cuts.searchsorted(numbers, "right"), 2 * len(cuts) + 1
        return np.bincount(np.where(values.isna(), count, place % count), minlength=count + 1) / len(values)

    def conformed(self, column: pd.Series) -> Conformed:
        if self.kind == CATEGORY:
            values, is_new = self._as_categories(column)
        else:
            values, is_new = self._as_ordered(column), np.zeros(len(column), bool)
        return Conformed(_as_type(values, self.dtype), is_new)

    def _as_ordered(self, column: pd.Series) -> pd.Series:
        found = _kind_of(column) if column.notna().any() else None
        if found not in {self.kind, CATEGORY, None}:
            raise self._changed(f"now it holds {_PLURALS[str(found)]}.")
        if found != self.kind:
            column = column.astype(object).map(self._as_text, na_action="ignore")
        values = _READERS[self.kind](column)
        if (is_wrong := (values.isna() & column.notna()).to_numpy()).any():
            row, cell = next(iter(column[is_wrong].items()))
            advice = " Write dates as 2024-03-31 or 2024-03-31 14:05." * (self.kind == DATE)
            raise self._changed(f"row {row} has {cell[:60]!r}.{advice}")
        if self.kind != DATE:
            return values
        if self.has_zone is not None and (_has_zone(column.dropna()) != self.has_zone).any():
            now = "lack their time zone. Add it." if self.has_zone else "have a time zone. Remove it."
            raise self._changed(f"now they {now}")
        return values if self.has_zone else values.dt.tz_localize(None)

    def _as_text(self, cell: object) -> str | None:
        text = str(_TRUTHS.get(str(cell).lower(), cell) if self.is_indicator else cell)
        return None if marks_missing(cell) else text

    def _as_categories(self, column: pd.Series) -> Conformed:
        which, distinct = pd.factorize(column.astype(object).map(as_scalar, na_action="ignore"))
        cells, by_key = distinct.tolist(), defaultdict(list)
        keys = spelling_keys(list(map(_as_value, [*self.categories, *cells]))).tolist()
        for key, each in zip(keys, self.categories, strict=False):
            by_key[key].append(each)
        known = list(map(self._known_as, cells, (by_key[key] for key in keys[len(self.categories) :])))
        if cells and all(map(_is_number, cells)) and not any(map(_is_number, self.categories)):
            raise self._changed(f"now it holds numbers: {listing(cells, 3)}.")
        values = [str(cell) if each is None else each for cell, each in zip(cells, known, strict=True)]
        conformed = pd.Series(np.array([*values, np.nan], object)[which], column.index, object)
        if self.is_categorical:
            conformed = conformed.astype(pd.CategoricalDtype([*dict.fromkeys([*self.categories, *values])]))
        return Conformed(conformed, np.array([*(each is None for each in known), False])[which])

    def _known_as(self, cell: Scalar, fitting: list[Scalar]) -> Scalar | None:
        """A category is known however a format writes it: "07" as 7 or "7.0", and True as "TRUE"."""
        if cell in fitting:
            return fitting[fitting.index(cell)]
        if isinstance(cell, str) and _PADDED.fullmatch(cell.strip()):  # which no format makes of other text
            fitting = [each for each in fitting if not isinstance(each, str) or each.strip() == cell.strip()]
        if len(fitting) > 1:
            raise ValueError(
                f"In column {self.name!r}, {cell!r} could be any of the categories {listing(fitting)}. "
                "Give the column as text, with the categories written exactly so."
            )
        return fitting[0] if fitting else None

    def doubts(self, values: pd.Series, is_new: Bool[np.ndarray, " n"]) -> dict[str, Bool[np.ndarray, " n"]]:
        """What the model never saw in a conformed column, and in which rows.

        Where no row has a known value, the column is probably not the one that was meant. A single new
        category may be right, as that of a new shop or year.
        """
        is_empty, new = values.isna().to_numpy(), values[is_new].unique().tolist()
        is_improbable = len(values) >= _FEWEST_ROWS and self.missing_share ** len(values) < _IMPROBABLE
        if is_improbable and (is_empty | is_new).all() and len(new) != 1:
            holds = f"only categories that the model never saw: {listing(new)}" if new else "no value"
            raise ValueError(
                f"In all {len(values)} rows, column {self.name!r} has {holds}. Give it its values as they "
                "were written when the model was fitted, or select again without it."
            )
        found = {
            "is empty, which it never was when the model was fitted": is_empty & (not self.has_missing),
            "has a category that the model never saw": is_new,
        }
        if self.limits is not None:
            numbers = values.to_numpy(float, na_value=np.nan)
            found["is far below its training range"] = numbers < self.limits[0]
            found["is far above its training range"] = numbers > self.limits[1]
        return {f"column {self.name!r} {doubt}": rows for doubt, rows in found.items() if rows.any()}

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


def _as_type(values: pd.Series, dtype: str | None) -> pd.Series:
    """If it can hold them all."""
    dtype = "boolean" if dtype == "bool" and values.isna().any() else dtype
    with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        typed = values.astype(dtype or values.dtype)
        if typed.isna().equals(values.isna()) and (typed.dropna() == values.dropna()).all():
            return typed
    return values


def _as_value(cell: Scalar) -> Scalar:
    """The number or truth value that text stands for, if any."""
    if isinstance(cell, str) and _NUMBER.fullmatch(text := cell.strip()):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _TRUTHS.get(str(cell).strip().lower(), cell)


def _is_number(cell: Scalar) -> bool:
    return isinstance(_as_value(cell), Real)


def _as_dates(column: pd.Series) -> pd.Series:
    column = column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)


def _has_zone(times: pd.Series) -> pd.Series:
    return times.drop_duplicates().astype(str).str.contains(r"\d:\d\d.*[-+Z]")


_READERS: dict[str, Callable[[pd.Series], pd.Series]] = {
    NUMBER: lambda column: pd.to_numeric(column, errors="coerce").astype(float),
    DATE: _as_dates,
    DURATION: lambda column: pd.to_timedelta(column, errors="coerce"),
}
