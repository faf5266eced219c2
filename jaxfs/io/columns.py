"""A loaded table's names: making them distinct, turning rows into columns, and finding columns by name."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from jaxfs.core.checks import listing, unknown_name

TARGET_NAMES = ("target", "label", "class")


def default_target(names: pd.Index) -> str:
    if names.empty:
        raise ValueError("No column is left to be the target.")
    usual = [name for name in names if name.casefold() == "target"]
    if len(usual := usual or [name for name in names if name.casefold() in TARGET_NAMES]) > 1:
        raise ValueError(f"Each of {listing(usual)} may be the target. Choose one with --target.")
    return usual[0] if usual else names[-1]


def matching(names: Collection[str], wanted: str) -> list[str]:
    """That very name; else those in another letter case, "column 2" for "2", or all that fit gene_*."""
    if wanted in names:
        return [wanted]
    pattern = re.compile("(column )?" + re.escape(str(wanted).strip().casefold()).replace(r"\*", ".*"), re.S)
    return [name for name in names if pattern.fullmatch(name.casefold())]


def find_column(names: pd.Index, wanted: str, what: str) -> str:
    if len(matches := matching(names, wanted)) != 1:
        raise unknown_name(f"{what} column", wanted, names)
    return matches[0]


def find_columns(names: pd.Index, wanted: Iterable[str], what: str) -> list[str]:
    found = (matching(names, each) or [find_column(names, each, what)] for each in wanted)
    return list(dict.fromkeys(chain.from_iterable(found)))


def find_spellings(names: Collection[str], columns: Sequence[str]) -> list[str | None]:
    """Each name's column: that very name, else one in another letter case or form of accents and spaces."""
    exact = set(names).intersection(columns)
    others = {_plain(column): column for column in reversed(columns) if column not in exact}
    return [name if name in exact else others.get(_plain(name)) for name in names]


def with_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Empty columns with no name go. Every other gets a name that is text, and its own."""
    names = [str(name).strip() for name in frame.columns]
    kept = [j for j, name in enumerate(names) if name or _holds_something(frame.iloc[:, j])]
    names = [names[j] or f"column {j + 1}" for j in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        warnings.warn(
            f"Duplicate names: several columns are named {listing(repeated)}. "
            f"The later ones are numbered, as in '{repeated[0]} (2)'.",
            stacklevel=2,
        )
        names = _numbered_apart(names)
    return (frame if len(kept) == frame.shape[1] else frame.iloc[:, kept]).set_axis(names, axis=1)


def transposed(frame: pd.DataFrame, decimal: str, codes: Iterable[str] = ()) -> pd.DataFrame:
    """The first column gives the names, unless it holds data, and the other names label the rows."""
    if frame.index.dtype.kind not in "iu":
        names = frame.index
    elif _holds_data(_as_numbers(frame.iloc[:, 0], decimal)):
        names = [""] * len(frame)
    else:
        names, frame = frame.iloc[:, 0].fillna(""), frame.iloc[:, 1:]
    # A row of class names makes text of every column. Numbers are put back now, while columns are few.
    numbers = frame.apply(lambda column: _as_numbers(column, decimal))
    is_plain = (numbers.notna() | frame.isna()).all(axis=1).to_numpy()
    known = [str(name).strip() or f"column {j + 1}" for j, name in enumerate(names)]
    is_plain = is_plain & ~pd.Index(known).isin([name for each in codes for name in matching(known, each)])
    turned = pd.concat([numbers[is_plain].T, frame[~is_plain].astype(object).T], axis=1)
    order = np.argsort(np.argsort(~is_plain, kind="stable"))
    return turned.iloc[:, order].set_axis(list(names), axis=1)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _holds_data(numbers: pd.Series) -> bool:
    """Numbers that name features are mostly distinct, and whole like genes' or in order like wavelengths."""
    known = numbers.dropna()
    are_keys = (known % 1 == 0).all() and known.nunique() > 0.9 * len(known)
    in_order = known.is_unique and (known.is_monotonic_increasing or known.is_monotonic_decreasing)
    return 2 * len(known) > len(numbers) and not (are_keys or in_order)


def _as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    if decimal == "," and column.dtype.kind == "O":
        column = column.astype(str).str.translate({ord(","): ".", ord("."): "?"})
    return pd.to_numeric(column, errors="coerce")


def _holds_something(column: pd.Series) -> bool:
    return any(str(cell).strip() for cell in column.dropna())


def _numbered_apart(names: list[str]) -> list[str]:
    taken, n_seen, distinct = set(names), Counter[str](), []
    for name in names:
        n_seen[name] += 1
        while n_seen[name] > 1 and f"{name} ({n_seen[name]})" in taken:
            n_seen[name] += 1
        distinct.append(name if n_seen[name] == 1 else f"{name} ({n_seen[name]})")
    return distinct
