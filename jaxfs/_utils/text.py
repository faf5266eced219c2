"""Users' text and numbers, made safe for a terminal, a file name, a spreadsheet or JSON."""

import hashlib
import json
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command's parser imports this module
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # with those that reorder a line


def printable(text: object) -> str:
    """Control characters are spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))


def warn(notices: Iterable[str], stacklevel: int = 3) -> None:
    """Notices travel as values. The public call that collected them raises each once, for its caller."""
    for notice in dict.fromkeys(notices):
        warnings.warn(notice, stacklevel=stacklevel)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """The texts of the users' warnings so far. They are still shown."""
    texts, show = list[str](), warnings.showwarning

    def record(message: Warning | str, category: type[Warning], *where: Any, **options: Any) -> None:
        if issubclass(category, UserWarning):
            texts.append(str(message))
        show(message, category, *where, **options)

    with warnings.catch_warnings():
        warnings.showwarning = record
        yield texts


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

    def plain(value: object) -> object:
        if isinstance(value, tuple):
            return list(map(plain, value))
        value = value.item() if hasattr(value, "item") else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return {name: plain(value) for name, value in document.items()}
