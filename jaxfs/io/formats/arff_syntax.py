"""ARFF's tokens and attribute types, by Weka's rules.

SciPy's reader and liac-arff both refuse inline comments, spaces between cells, and row weights.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Float

T = TypeVar("T")

_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]""")
# To Weka a comma is a space. Other programs also write empty cells, and a % within a word.
_WEKAS = re.compile(_QUOTED.pattern + r"|%.*|[{}]|[^\0- ,{}%]+")
_LOOSE = re.compile(_QUOTED.pattern + r"|%.*|[{}]|[^\0- ,{}]+|(?<![^,])(?=\s*(?:,|$))")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|u[0-9a-fA-F]{4}|[abfnrtv])|\\(.)")
_MISSING = {"?", "<null>", ""}
_DATE_PART = re.compile(r"'((?:''|[^'])*)'|([A-Za-z])\2*")
_DIRECTIVES = {"yy": "%y", "M": "%m", "MM": "%m", "MMM": "%b", "E": "%a", "EE": "%a", "EEE": "%a"}
_DIRECTIVES_OF_ANY_LENGTH = dict(zip("yYMdDEaHkhmsSzZX", "YYBdjApHHIMSfZzz", strict=True))


def parse(number: int, line: str, meaning: Callable[[list[str]], T], file_name: str) -> T:
    """The `meaning` of the line's tokens. If Weka's make no sense, the looser ones are tried."""
    errors = []
    for pattern in _WEKAS, _LOOSE:
        tokens = pattern.findall(line.strip())
        try:
            return meaning(tokens[:-1] if tokens[-1].startswith("%") else tokens)
        except ValueError as error:
            errors.append(error)
    raise ValueError(f"{file_name} cannot be read as ARFF: in line {number}, {errors[0]}.") from errors[0]


def is_blank(line: str) -> bool:
    return (first := _WEKAS.search(line)) is None or first[0][0] == "%"


def unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if not _QUOTED.fullmatch(token):
        raise ValueError(f"the quotation {token[:60]} is never closed")
    return _ESCAPE.sub(lambda found: found[2] or found[0].encode().decode("unicode_escape"), token[1:-1])


class Attribute:
    """As in Weka, every cell is kept as a number: text by its position in `values`."""

    def __init__(self, tokens: list[str]) -> None:
        if len(tokens) < 2:
            raise ValueError("an attribute needs a name and a type")
        self.name, rest = unquoted(tokens[0]).strip(), tokens[2:]
        self.kind = re.sub(r"^(numeric|real|integer).*", "numeric", tokens[1].lower())  # KEEL adds a range
        self.values: dict[str, int] = defaultdict(lambda: len(self.values), {"": 0})
        self.pattern = unquoted(rest[0]) if self.kind == "date" and rest else None
        if self.kind == "{":
            if "}" not in rest:
                raise ValueError(f"the values of {self.name!r} have no closing brace")
            declared = dict.fromkeys(map(unquoted, filter(None, rest[: rest.index("}")])))
            self.values = {value: code for code, value in enumerate(declared)}
        elif self.kind not in {"numeric", "string", "date"}:
            raise ValueError(f"{self.name!r} is of type {tokens[1]!r}, not numeric, nominal, string or date")

    def number(self, token: str) -> float:
        if token in _MISSING:
            return np.nan
        text = unquoted(token)
        try:
            return float(text) if self.kind == "numeric" else self.values[text]
        except (KeyError, ValueError):
            expected = "a number" if self.kind == "numeric" else "among its declared values"
            raise ValueError(f"{self.name!r} has {text[:60]!r}, which is not {expected}") from None

    def column(self, numbers: Float[np.ndarray, " n"]) -> np.ndarray | pd.Categorical:
        if self.kind == "numeric":
            return numbers
        cells = pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(int), list(self.values))
        if self.kind == "{":
            return cells
        texts = pd.Series(cells.remove_categories(""), dtype=object)
        return (self._dates(texts) if self.kind == "date" else texts).to_numpy()

    def _dates(self, texts: pd.Series) -> pd.Series:
        form = _strptime_format(self.pattern) if self.pattern else "ISO8601"
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)
        if (misfits := texts[dates.isna()].dropna()).empty:
            return dates
        cell = f"{misfits.iloc[0][:60]!r} in data row {misfits.index[0] + 1}"
        problem = f"Column {self.name!r} has {cell}, which is not read as a date in {self.pattern or form!r}."
        if dates.notna().any():
            raise ValueError(f"{problem} Correct the cell, or declare the attribute as string.")
        warnings.warn(f"{problem} Nor is any other, so the column stays text.", stacklevel=2)
        return texts


def _strptime_format(pattern: str) -> str:
    """From a pattern of Java's SimpleDateFormat. Letters with no counterpart stay, and so fit no date."""

    def translated(part: re.Match[str]) -> str:
        if not part[2]:
            return part[1].replace("''", "'") or "'"
        letter = _DIRECTIVES_OF_ANY_LENGTH.get(part[2])
        return _DIRECTIVES.get(part[0], f"%{letter}" if letter else part[0])

    form = _DATE_PART.sub(translated, pattern.replace("%", "%%"))
    return form if "%p" in form else form.replace("%I", "%H")  # R declares hh, but counts to 23
