"""Users' text and numbers, made safe for a terminal, a file name, a spreadsheet or JSON."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command's parser imports this module
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # with those that reorder a line


def printable(text: object) -> str:
    """Control characters are spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))


def file_name(*parts: str | int) -> str:
    """Readable, safe on any system, and different for different parts."""
    words = [re.sub(r"[^a-z0-9]+", "_", str(part).lower()).strip("_")[:40] or "_" for part in parts]
    return "-".join([*words, hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]])


def for_spreadsheets(frame: "pd.DataFrame") -> "pd.DataFrame":
    """In names and cells, control characters are spelt out, and an apostrophe goes before a formula."""

    def as_text(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = _CONTROL.sub(lambda found: printable(found[0]), cell)
        return f"'{text}" if len(text) > 1 and text.startswith(_FORMULA_STARTS) else text

    escaped = frame.apply(lambda column: column.map(as_text) if column.dtype.kind in "OU" else column)
    return escaped.rename(columns=as_text)


def with_nulls(document: Mapping[str, object]) -> dict[str, object]:
    """For JSON, which has neither NumPy's scalars nor numbers that are not finite."""
    plain = {name: value.item() if hasattr(value, "item") else value for name, value in document.items()}
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in plain.items()}
