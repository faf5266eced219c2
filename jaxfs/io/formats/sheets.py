"""The table in a sheet of an Excel or OpenDocument workbook."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec

import pandas as pd

from jaxfs.core.checks import listing, unknown_name
from jaxfs.io.formats.heading import check_body, names_in
from jaxfs.io.formats.source import Loaded, Source, numbered
from jaxfs.io.formats.workbooks import WORKBOOKS, Range, Row, Workbook, address

_HEAD_ROWS = 200


def read_workbook(source: Source) -> Loaded:
    if find_spec(library := WORKBOOKS[source.suffix].library) is None:
        raise source.needs("odfpy" if library == "odf" else library)
    with source.parsed_as("a workbook"):
        book = WORKBOOKS[source.suffix](source.path)
    with closing(book):
        sheet = _chosen(book, source)
        rows, columns = dict[int, Row](), set[int]()
        for number, row in _rows(book, sheet, source):
            rows.setdefault(number, {}).update(row)
            columns.update(row)
            source.check_size(len(rows), len(columns))
        with source.parsed_as("a workbook"):
            merged = book.merged(sheet) if any(len(row) < len(columns) for row in rows.values()) else []
    _fill_down(rows, merged)
    kept = sorted(number for number in rows if number not in source.skip_rows)
    cells = pd.DataFrame([rows[number] for number in kept], kept, sorted(columns), object)
    cells = cells.dropna(how="all", axis=1)
    head = cells.iloc[:_HEAD_ROWS].map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
    names = names_in(dict(zip(head.index, head.to_numpy().tolist(), strict=True)), source)
    _warn_of_merges_across(cells, merged, source)
    data = cells.iloc[int(names is not None) :].infer_objects().copy()  # which joins the columns in blocks
    data = data.set_axis(names or numbered(data.shape[1]), axis=1)
    if names:
        check_body(data, kept[0], source)
    return Loaded(data, row_numbers=data.index)


def _chosen(book: Workbook, source: Source) -> str:
    sheets = list(book.is_hidden)
    if source.sheet is None:
        visible = [name for name in sheets if not book.is_hidden[name]] or sheets
        if len(visible) > 1:
            warnings.warn(
                f"{source.name} has the sheets {listing(visible)}. "
                "The first is read; choose the table's with --sheet.",
                stacklevel=2,
            )
        return visible[0]
    known = {str(number): name for number, name in enumerate(sheets, 1)}
    known |= {name.casefold(): name for name in sheets}
    if (wanted := str(source.sheet).casefold()) not in known:
        raise unknown_name("sheet", source.sheet, sheets)
    return known[wanted]


def _rows(book: Workbook, sheet: str, source: Source) -> Iterator[tuple[int, Row]]:
    with source.parsed_as("a workbook"):
        yield from ((number, row) for number, row in book.rows(sheet) if row)


def _fill_down(rows: dict[int, Row], merged: list[Range]) -> None:
    """A merged cell belongs to each row that it spans, but a blank row stays blank."""
    for left, top, _, bottom in merged:
        if left in rows.get(top, ()):
            for number in filter(rows.__contains__, range(top + 1, bottom + 1)):
                rows[number][left] = rows[top][left]


def _warn_of_merges_across(cells: pd.DataFrame, merged: list[Range], source: Source) -> None:
    """Such a cell may be a note, or the value of one column or of all."""
    across = [
        f"{address(top, left)}:{address(bottom, right)}"
        for left, top, right, bottom in sorted(merged)
        if top in cells.index and any(left < column <= right for column in cells.columns)
    ]
    if across:
        warnings.warn(
            f"{source.name} has cells merged across columns: {listing(across)}. "
            "Only the first column gets the value; the rest are empty.",
            stacklevel=2,
        )
