"""Users' text, kept from acting as a command in a terminal or as a formula in a spreadsheet."""

from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def printable(text: object) -> str:
    """Control characters are spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))


def for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe goes before each name or cell of text that would be run as a formula."""

    def as_text(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    return frame.apply(lambda column: column.map(as_text) if column.dtype.kind == "O" else column).rename(
        columns=as_text
    )
