"""Columns of text to numbers, or to tidy text."""

import re
import shlex
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from jaxfs._utils.text import warn
from jaxfs.data.features import holds_text, tidied
from jaxfs.data.written_numbers import MISSING, LeavingOut, equal_code, numbers_in

UNCOMPUTED = "a formula with no saved value"
# Excel's and LibreOffice's errors as text, and any that a workbook's reader has marked with its cell.
_FAULT = re.compile(
    rf"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|#NAME\?|Err:5\d\d"
    rf"|(#\S+|Err:\d+|{UNCOMPUTED}) in cell [A-Z]+\d+"
)


def dropping(name: object) -> str:
    """The flag as a shell takes it, with * for what cannot be typed."""
    pattern = "".join(c if c.isprintable() else "*" for c in " *".join(str(name).split("  ")))
    return f"--drop{'=' if pattern.startswith('-') else ' '}{shlex.quote(pattern)}"


def with_tidy_text(
    frame: pd.DataFrame,
    codes: Collection[str] = (),
    decimal: str = ".",
    leaving_out: LeavingOut = lambda _: None,
    may_hide_codes: bool = False,
) -> pd.DataFrame:
    """With no spaces round cells, "?" as missing, and "1.5" as a number, but in the columns of `codes`.

    If other columns `may_hide_codes`, 1.1 and 1.10 are not taken for one number.
    """
    changed: dict[int, np.ndarray] = {}
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and holds_text(column := frame.iloc[:, j]):
            cells = _tidy(column, column.name in codes, decimal, leaving_out, may_hide_codes)
            changed |= {} if cells is None else {j: cells}
    if not changed:
        return frame
    others = np.setdiff1d(np.arange(frame.shape[1]), list(changed))
    joined = pd.concat(
        [frame.iloc[:, others], pd.DataFrame(changed, frame.index).rename(columns=str)], axis=1
    )
    return joined.iloc[:, np.argsort([*others, *changed])].set_axis(frame.columns, axis=1)


def as_fit_reads(frame: pd.DataFrame, codes: Collection[str]) -> pd.DataFrame:
    """With spellings unified. Those `codes` become categorical that `fit` would not take as they are."""
    is_named = frame.columns.isin(list(codes))
    tidy, notices = tidied(frame, is_named)
    warn(notices, stacklevel=5)
    declared = {name: "category" for name in frame.columns[is_named] if not _stays(frame[[name]])}
    return tidy.astype(declared) if declared else tidy


def _stays(codes: pd.DataFrame) -> bool:
    with suppress(ValueError):
        return tidied(codes)[0] is codes
    return False


def _tidy(
    column: pd.Series, holds_codes: bool, decimal: str, leaving_out: LeavingOut, may_hide_codes: bool
) -> np.ndarray | None:
    """None if the column is tidy already. The work is done once for each distinct cell."""
    if column.dtype == object:  # a sheet may mix numbers with text
        column = column.map(lambda cell: _as_text(cell, decimal), na_action="ignore")
    which, distinct = pd.factorize(column)
    cells = distinct.tolist()
    texts = [cell.strip() for cell in cells]
    if faults := [k for k, text in enumerate(texts) if _FAULT.fullmatch(text)]:
        fault, row = texts[faults[0]], column.index[np.argmax(which == faults[0])]
        problem = f"Column {column.name!r} cannot be used: row {row} has {fault[:60]!r}."
        remedy = "Open the workbook and save it" if UNCOMPUTED in fault else "Correct the cell or empty it"
        unneeded = f"If the column is not needed, leave it out with {dropping(column.name)}."
        raise ValueError(f"{problem} {remedy}. {unneeded}")
    numbers = None if holds_codes else numbers_in(column, texts, which, decimal, leaving_out)
    if numbers is not None and may_hide_codes and (code := equal_code(set(texts))):
        raise ValueError(
            f"Column {column.name!r} has both {code} and {code}0. If they are different codes, name the "
            "column with --nominal. If they are one number, name the decimal mark with --decimal."
        )
    if numbers is not None:
        return numbers
    if texts == cells and MISSING.isdisjoint(texts):
        return None
    return np.array([*(np.nan if text in MISSING else text for text in texts), np.nan], object)[which]


def _as_text(cell: object, decimal: str) -> str:
    return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
