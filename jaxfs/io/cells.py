"""Columns of text to numbers, or to tidy text. A column of numbers with a few words is neither."""

import re
import shlex
import warnings
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from jaxtyping import Int

_NOT_AVAILABLE = {"NA", "na", "N/A", "n/a", "N.A.", "n.a.", "#N/A", "<NA>"}
MISSING = {"", "?", "NaN", "nan", "NAN", "null", "NULL", *_NOT_AVAILABLE}
_MISSING_AMONG_NUMBERS = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "missing", "null"}
UNCOMPUTED = "a formula with no saved value"
# Excel's and LibreOffice's errors as text, and any that a workbook's reader has marked with its cell.
_FAULT = re.compile(
    rf"#(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|#NAME\?|Err:5\d\d"
    rf"|(#\S+|Err:\d+|{UNCOMPUTED}) in cell [A-Z]+\d+"
)
_NUMBER = r"[-+]?((\d+[{0}]?\d*|[{0}]\d+)(e[-+]?\d+)?|inf(inity)?)"
_PLAIN = {decimal: re.compile(_NUMBER.format(decimal), re.IGNORECASE | re.ASCII) for decimal in ".,"}
_FORMATTED = re.compile(
    r"[-+\N{MINUS SIGN}('<>]? ?[$€£]? ?(\d*|\d{1,3}([,. '\xa0\u202f]\d{3})+)([.,]\d+)?(?<=\d)([eE][-+]?\d+)?"
    r"\s?[-%$€£)']?"
)
_MOSTLY = 0.9  # the share of numbers from which a column's words are taken for mistakes
_SAMPLE = 1000
_MOST_CODES = 30

LeavingOut = Callable[[int], str | None]  # the flag that leaves out the row at a position, if there is one


def looks_numeric(cell: str) -> bool:
    return bool(_PLAIN["."].fullmatch(cell) or _FORMATTED.fullmatch(cell))


def dropping(name: object) -> str:
    """The flag as a shell takes it, with * for what cannot be typed."""
    pattern = "".join(c if c.isprintable() else "*" for c in " *".join(str(name).split("  ")))
    return f"--drop{'=' if pattern.startswith('-') else ' '}{shlex.quote(pattern)}"


def warn_of_equal_codes(name: str, spellings: Collection[str]) -> None:
    """A program writes a number in one way, so 1.1 beside 1.10 suggests codes."""
    if len(spellings) <= _MOST_CODES:
        for text in sorted(spellings):
            if re.fullmatch(r"[1-9]\d*[.,][1-9]", text) and f"{text}0" in spellings:
                return warnings.warn(
                    f"Column {name!r} has both {text} and {text}0, which are read as one number. "
                    "If they are codes, name it with --nominal.",
                    stacklevel=2,
                )


def with_tidy_text(
    frame: pd.DataFrame,
    codes: Collection[str] = (),
    decimal: str = ".",
    leaving_out: LeavingOut = lambda _: None,
) -> pd.DataFrame:
    """With no spaces round cells, "?" as missing, and "1.5" as a number, but in the columns of `codes`."""
    changed: dict[int, np.ndarray] = {}
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype):
            tidied = _tidy(frame.iloc[:, j], frame.columns[j] in codes, decimal, leaving_out)
            changed |= {} if tidied is None else {j: tidied}
    if not changed:
        return frame
    others = np.setdiff1d(np.arange(frame.shape[1]), list(changed))
    joined = pd.concat([frame.iloc[:, others], pd.DataFrame(changed, frame.index)], axis=1)
    return joined.iloc[:, np.argsort([*others, *changed])].set_axis(frame.columns, axis=1)


def _tidy(column: pd.Series, holds_codes: bool, decimal: str, leaving_out: LeavingOut) -> np.ndarray | None:
    """None if the column is tidy already. The work is done once for each distinct cell."""
    if column.dtype == object:  # a sheet may mix numbers with text
        if pd.api.types.infer_dtype(column) not in {"string", "mixed", "mixed-integer"}:
            return None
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
    numbers = None if holds_codes else _numbers(texts, which, column, decimal, leaving_out)
    if numbers is not None:
        return numbers
    if texts == cells and MISSING.isdisjoint(texts):
        return None
    return np.array([*(np.nan if text in MISSING else text for text in texts), np.nan], object)[which]


def _as_text(cell: object, decimal: str) -> str:
    return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)


def _numbers(
    texts: list[str], which: Int[np.ndarray, " n"], column: pd.Series, decimal: str, leaving_out: LeavingOut
) -> np.ndarray | None:
    """None if the column holds text."""
    sample = [text for text in texts[:: len(texts) // _SAMPLE + 1] if text not in MISSING]
    if sample and not any(map(looks_numeric, sample)):
        return None
    is_missing = np.array([t in MISSING or t.casefold() in _MISSING_AMONG_NUMBERS for t in texts], bool)
    is_plain = np.array([bool(_PLAIN[decimal].fullmatch(text)) for text in texts], bool)
    if (is_missing | is_plain).all():
        warn_of_equal_codes(column.name, texts)
        written = np.where(is_plain, np.array([text.replace(",", ".") for text in texts], object), "nan")
        numbers = np.append(written.astype(float), np.nan)[which]
        is_whole = all(text.lstrip("+-").isdigit() and len(text) < 16 for text in texts) and which.min() >= 0
        return numbers.astype(int) if is_whole else numbers
    is_number = np.array([*map(looks_numeric, texts)]) | is_plain
    counts, is_word = np.bincount(which[which >= 0]), ~is_number & ~is_missing
    # A few words among many numbers are mistakes. In a column of 2, 4 and "more", they are not.
    n_numbers, n_words = counts[is_number].sum(), counts[is_word].sum()
    few_cells = n_numbers >= _MOSTLY * (n_numbers + n_words) or n_words < min(3, n_numbers)
    if not (few_cells or (is_number.sum() > 10 and is_word.sum() <= 5)):
        return None
    first = int(np.argmax(~is_plain & ~is_missing))
    row = column.index[position := int(np.argmax(which == first))]
    problem = f"Column {column.name!r} holds numbers, but row {row} has {texts[first][:60]!r}."
    if is_number[first]:
        remedy = "Save the column as plain numbers, with no thousands separators or signs."
        raise ValueError(f"{problem} {remedy} If the decimal mark is misread, name it with --decimal.")
    flag = leaving_out(position)
    remedy = f" If the row holds units, totals or notes, leave it out with {flag}." if flag else ""
    codes = "If the column holds codes, name it with --nominal."
    raise ValueError(f"{problem} Correct the cell or empty it.{remedy} {codes}")
