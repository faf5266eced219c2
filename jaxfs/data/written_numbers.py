"""Numbers that are written as text. A column of numbers with a few words is neither numbers nor text."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

_NOT_AVAILABLE = {"NA", "na", "N/A", "n/a", "N.A.", "n.a.", "#N/A", "<NA>"}
MISSING = {"", "?", "NaN", "nan", "NAN", "null", "NULL", *_NOT_AVAILABLE}
_MISSING_AMONG_NUMBERS = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "missing", "null"}
_NUMBER = r"[-+]?((\d+[{0}]?\d*|[{0}]\d+)(e[-+]?\d+)?|inf(inity)?)"
_PLAIN = {decimal: re.compile(_NUMBER.format(decimal), re.IGNORECASE | re.ASCII) for decimal in ".,"}
_FORMATTED = re.compile(
    r"[-+\N{MINUS SIGN}('<>]? ?[$€£]? ?(\d*|\d{1,3}([,. '\xa0\u202f]\d{3})+)([.,]\d+)?(?<=\d)([eE][-+]?\d+)?"
    r"\s?[-%$€£)']?"
)
_RANGE = re.compile(r"[<>]=? ?\d+|\d+ ?(\+|- ?\d+|(or )?more)")
SUBCODE = re.compile(r"[1-9]\d*([.,][1-9]\d?)?")  # as 2.11 is the eleventh part of section 2
_MOSTLY = 0.9  # the share of numbers from which a column's words are taken for mistakes
_SAMPLE = 1000
_MOST_LEVELS, _MOST_CODES = 10, 30  # distinct cells

LeavingOut = Callable[[int], str | None]  # the flag that leaves out the row at a position, if there is one


def looks_numeric(cell: str) -> bool:
    return bool(_PLAIN["."].fullmatch(cell) or _FORMATTED.fullmatch(cell))


def is_all_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def marks_missing(cell: object) -> bool:
    """In a column of numbers."""
    return isinstance(cell, str) and (
        cell.strip() in MISSING or cell.strip().casefold() in _MISSING_AMONG_NUMBERS
    )


def equal_code(texts: Collection[str]) -> str | None:
    """1.1 if there is also 1.10. A program writes a number in one way, so they suggest codes."""
    if len(texts) > _MOST_CODES and not all(SUBCODE.fullmatch(text) or text in MISSING for text in texts):
        return None
    return min((t for t in texts if re.fullmatch(r"[1-9]\d*[.,][1-9]", t) and f"{t}0" in texts), default=None)


def numbers_in_frame(column: pd.Series) -> np.ndarray | None:
    """As `numbers_in`, but unlike a file a frame has types, and may hold codes as text on purpose."""
    which, distinct = pd.factorize(column if is_all_text(column) else column.map(str, na_action="ignore"))
    texts = [text.strip() for text in distinct.tolist()]
    if (numbers := numbers_in(column, texts, which)) is None or np.isnan(numbers).all():
        return None
    if any(re.match(r"0\d", text) for text in texts) or equal_code(set(texts)):
        return None
    is_text_by_accident = any(map(marks_missing, texts)) or not is_all_text(column)
    return numbers if is_text_by_accident or _are_measurements(texts) else None


def numbers_in(
    column: pd.Series,
    texts: list[str],
    which: Int[np.ndarray, " n"],
    decimal: str = ".",
    leaving_out: LeavingOut = lambda _: None,
) -> np.ndarray | None:
    """None if the column holds text. `which` gives each row's place among its distinct `texts`, or -1."""
    sample = [text for text in texts[:: len(texts) // _SAMPLE + 1] if text not in MISSING]
    if sample and not any(map(looks_numeric, sample)):
        return None
    is_missing = np.array([*map(marks_missing, texts)], bool)
    is_plain = np.array([bool(_PLAIN[decimal].fullmatch(text)) for text in texts], bool)
    if (is_missing | is_plain).all():
        written = np.where(is_plain, np.array([text.replace(",", ".") for text in texts], object), "nan")
        numbers = np.append(written.astype(float), np.nan)[which]
        is_whole = all(text.lstrip("+-").isdigit() and len(text) < 16 for text in texts) and which.min() >= 0
        return numbers.astype(int) if is_whole else numbers
    counts = pd.Series(np.bincount(which[which >= 0]), texts)
    if _are_categories(counts[~is_missing], is_plain[~is_missing]):
        return None
    first = int(np.argmax(~is_plain & ~is_missing))
    row = column.index[position := int(np.argmax(which == first))]
    problem = f"Column {column.name!r} holds numbers, but row {row} has {texts[first][:60]!r}."
    codes = "If the column holds codes, name it as nominal (--nominal)."
    if looks_numeric(texts[first]):
        remedy = "Save the column as plain numbers, with no thousands separators or signs."
        raise ValueError(
            f"{problem} {remedy} If a file's decimal mark is misread, name it with --decimal. {codes}"
        )
    flag = leaving_out(position)
    remedy = f" If the row holds units, totals or notes, leave it out with {flag}." if flag else ""
    raise ValueError(f"{problem} Correct the cell or empty it.{remedy} {codes}")


def _are_categories(counts: pd.Series, is_plain: Bool[np.ndarray, " distinct"]) -> bool:
    """A few words among many numbers are mistakes. In a column of 2, 4 and "more", they are not."""
    others = counts[~is_plain]
    if len(counts) <= _MOST_LEVELS and others.min() >= 3 and all(map(_RANGE.fullmatch, others.index)):
        return True
    is_number = is_plain | [*map(looks_numeric, counts.index)]
    numbers, words = counts[is_number], counts[~is_number]
    if numbers.sum() >= _MOSTLY * counts.sum() or words.sum() < min(3, numbers.sum()):
        return False
    if numbers.sum() > words.sum() and _are_measurements(numbers.index):
        return False
    return len(numbers) <= _MOST_LEVELS or len(words) > 5


def _are_measurements(numbers: Collection[str]) -> bool:
    """Many different numbers, most of them with decimals."""
    return len(numbers) > _MOST_LEVELS and 2 * sum("." in each or "," in each for each in numbers) > len(
        numbers
    )
