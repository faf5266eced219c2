"""Users' text, kept from acting as a command in a terminal, a formula in a spreadsheet or a path."""

import re
from typing import Any

import pandas as pd

from jaxfs._utils.identity import digest

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def printable(text: object) -> str:
    """Control characters are spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))


def file_name(*parts: str | int) -> str:
    """Readable, safe on any system, and different for different parts."""
    words = [re.sub(r"[^a-z0-9]+", "_", str(part).lower()).strip("_")[:40] or "_" for part in parts]
    return "-".join([*words, digest(parts)[:8]])


def for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe goes before each name or cell of text that would be run as a formula."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    return frame.apply(lambda column: column.map(as_text) if column.dtype.kind == "O" else column).rename(
        columns=as_text
    )
