"""The table in a sheet of an Excel or OpenDocument workbook."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import islice, product

import pandas as pd

from jaxfs._utils.text import warn
from jaxfs.core.checks import listing, unknown_name
from jaxfs.io.formats.heading import check_body, names_in
from jaxfs.io.formats.source import Loaded, Source, numbered
from jaxfs.io.formats.workbooks import WORKBOOKS, Range, Row, Workbook

_HEAD_ROWS = 200


def read_workbook(source: Source) -> Loaded:
    if find_spec(library := WORKBOOKS[source.suffix].library) is None:
        raise source.needs("odfpy" if library == "odf" else library)
    with source.parsed_as("a workbook"):
        book = WORKBOOKS[source.suffix](source)
    with closing(book):
        sheet = _chosen(book, source)
        rows, columns = dict[int, Row](), set[int]()
        for number, row in _rows(book, sheet, source):
            rows.setdefault(number, {}).update(row)
            columns.update(row)
            source.check_size(len(rows), len(columns))
        with source.parsed_as("a workbook"):
            merged = book.merged(sheet) if any(len(row) < len(columns) for row in rows.values()) else []
    _fill(rows, sorted(columns), merged)
    kept = sorted(number for number in rows if number not in source.skip_rows)
    cells = pd.DataFrame([rows[number] for number in kept], kept, sorted(columns), object)
    cells = cells.dropna(how="all", axis=1)
    head = cells.iloc[:_HEAD_ROWS].map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
    names = names_in(dict(zip(head.index, head.to_numpy().tolist(), strict=True)), source)
    data = cells.iloc[int(names is not None) :].infer_objects().copy()  # which joins the columns in blocks
    data = data.set_axis(names or numbered(data.shape[1]), axis=1)
    if names:
        check_body(data, kept[0], source)
    return Loaded(data, row_numbers=pd.RangeIndex(kept[0] + bool(names), kept[-1] + 1))


def _chosen(book: Workbook, source: Source) -> str:
    sheets = list(book.is_hidden)
    if source.sheet is None:
        return _only_table(book, [name for name in sheets if not book.is_hidden[name]] or sheets, source)
    known = {str(number): name for number, name in enumerate(sheets, 1)}
    known |= {name.casefold(): name for name in sheets}
    if (wanted := str(source.sheet).casefold()) not in known:
        raise unknown_name("sheet", source.sheet, sheets)
    return known[wanted]


def _only_table(book: Workbook, sheets: list[str], source: Source) -> str:
    """Sheets that are empty, or hold notes, are passed over."""
    widths = [_width(book, name, source) for name in sheets] if len(sheets) > 1 else [0]
    first, *others = (name for name, width in zip(sheets, widths, strict=True) if width == max(widths))
    if others and any(widths):
        raise ValueError(
            f"{source.name} has tables in the sheets {listing([first, *others], 10)}. "
            "Choose one with --sheet."
        )
    if first != sheets[0]:
        warn([f"The sheet {first!r} of {source.name} is read, since no other holds a table."])
    return first


def _width(book: Workbook, sheet: str, source: Source) -> int:
    """The cells that two of the first rows have, counted up to 2."""
    if sheet in book.large:
        return 2
    lengths = [len(row) for _, row in islice(_rows(book, sheet, source), _HEAD_ROWS)]
    return min(2, sorted([0, 0, *lengths])[-2])


def _rows(book: Workbook, sheet: str, source: Source) -> Iterator[tuple[int, Row]]:
    with source.parsed_as("a workbook"):
        yield from ((number, row) for number, row in book.rows(sheet) if row)


def _fill(rows: dict[int, Row], columns: list[int], merged: list[Range]) -> None:
    """Each merged cell gets the value. Blank rows stay blank, and a title or a note stays one cell."""
    numbers = sorted(rows)
    for left, top, right, bottom in merged:
        if left in rows.get(top, ()):
            across = _between(columns, left, right) if len(rows[top]) > 1 else [left]
            for number, column in product(_between(numbers, top, bottom), across):
                rows[number][column] = rows[top][left]


def _between(rising: list[int], low: int, high: int) -> list[int]:
    return rising[bisect_left(rising, low) : bisect_right(rising, high)]
