"""Excel and OpenDocument workbooks."""

import warnings
from importlib.util import find_spec

import pandas as pd

from jaxfs.core.checks import listing, unknown_name
from jaxfs.io.formats.heading import names_in
from jaxfs.io.formats.source import Loaded, Source, numbered

LIBRARIES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odf"}
_HEAD_ROWS = 200


def read_workbook(source: Source) -> Loaded:
    if find_spec(library := LIBRARIES[source.suffix]) is None:
        raise source.needs("odfpy" if library == "odf" else library)
    with source.parsed_as("a workbook"):
        book = pd.ExcelFile(source.path, engine=library)
    with book:
        sheet = _chosen(book.sheet_names, source)
        if library == "openpyxl":
            source.check_size(book.book[sheet].max_row or 0, book.book[sheet].max_column or 0)
        with source.parsed_as("a workbook"):
            cells = pd.read_excel(book, sheet, header=None, dtype=object, keep_default_na=False, na_values="")
    source.check_size(*cells.shape)
    cells = cells.set_axis(cells.index + 1).dropna(how="all")
    cells = cells[[number not in source.skip_rows for number in cells.index]].dropna(how="all", axis=1)
    head = cells.iloc[:_HEAD_ROWS].map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
    names = names_in(dict(zip(head.index, head.to_numpy().tolist(), strict=True)), source)
    data = cells.iloc[int(names is not None) :].infer_objects().copy()  # which joins the columns in blocks
    return Loaded(data.set_axis(names or numbered(data.shape[1]), axis=1), None, source.decimal or ".")


def _chosen(sheets: list[str], source: Source) -> str:
    if source.sheet is None and len(sheets) > 1:
        notice = f"{source.name} has the sheets {listing(sheets)}."
        warnings.warn(f"{notice} The first is read; choose with --sheet.", stacklevel=2)
    known = {str(number): name for number, name in enumerate(sheets, 1)}
    known |= {name.casefold(): name for name in sheets}
    if (wanted := "1" if source.sheet is None else str(source.sheet).casefold()) not in known:
        raise unknown_name("sheet", source.sheet, sheets)
    return sheets[0] if source.sheet is None else known[wanted]
