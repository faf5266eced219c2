"""What a sheet holds, through the library for its format.

pandas and python-calamine both read Excel's errors as empty cells, so neither is enough.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from jaxfs.io.cells import UNCOMPUTED

Row = dict[int, object]  # the cells that are not empty, by their columns, counted from 1 like the rows
Range = tuple[int, int, int, int]  # left, top, right and bottom

_FORMULA_OR_MERGE = re.compile(rb"<(\w+:)?(f|mergeCell)[\s/>]")
_SHOWN_ERROR = re.compile(r"#N/A|#\S+[!?]|Err:\d+")


def address(row: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column)}{row}"


def _fault(text: str, row: int, column: int) -> str:
    """It stays in its cell, to be refused only if its column is used. #N/A is a missing value."""
    return text if text == "#N/A" else f"{text} in cell {address(row, column)}"


class Workbook:
    library: ClassVar[str]
    options: ClassVar[dict[str, bool]] = {}

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, pd.ExcelFile(path, engine=self.library, engine_kwargs=self.options)

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        """A row may come twice, the second time with more of its cells."""
        cells = pd.read_excel(self.file, name, header=None, dtype=object, na_filter=False)
        for number, row in enumerate(cells.to_numpy(), 1):
            yield number, {j: cell for j, cell in enumerate(row, 1) if cell != ""}

    def is_hidden(self, name: str) -> bool:
        raise NotImplementedError

    def merged(self, name: str) -> list[Range]:
        raise NotImplementedError


class Xlsx(Workbook):
    library = "openpyxl"

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        from openpyxl.cell.read_only import EMPTY_CELL

        sheet, empty = self.file.book[name], []
        sheet.reset_dimensions()  # the stated range may be far larger than the data, or smaller
        for number, cells in enumerate(sheet.iter_rows(), 1):
            stored = [cell for cell in cells if cell is not EMPTY_CELL]
            # A formula whose result is empty text has the type "str".
            empty += [(number, c.column) for c in stored if c.value is None and c.data_type != "str"]
            yield number, {cell.column: self._value(cell) for cell in stored if cell.value not in (None, "")}
        for row, column in empty:
            if self._whole and self._whole[name].cell(row, column).data_type == "f":
                yield row, {column: _fault(UNCOMPUTED, row, column)}

    def is_hidden(self, name: str) -> bool:
        return self.file.book[name].sheet_state != "visible"

    def merged(self, name: str) -> list[Range]:
        return [each.bounds for each in self._whole[name].merged_cells.ranges] if self._whole else []

    @cached_property
    def _whole(self) -> Any:
        """Only a second, slower load shows formulas and merged cells. None if there are neither."""
        from openpyxl import load_workbook

        with zipfile.ZipFile(self.path) as archive:
            parts = (archive.read(part) for part in archive.namelist() if "sheet" in part)
            is_needed = any(map(_FORMULA_OR_MERGE.search, parts))
        return load_workbook(self.path, keep_links=False) if is_needed else None

    @staticmethod
    def _value(cell: Any) -> object:
        if cell.data_type == "e":
            return _fault(cell.value, cell.row, cell.column)
        return int(cell.value) if isinstance(cell.value, float) and cell.value.is_integer() else cell.value


class Xls(Workbook):
    library = "xlrd"
    options: ClassVar = {"formatting_info": True}  # which includes the merged cells

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        import xlrd

        yield from super().rows(name)
        for row, cells in enumerate(self.file.book[name], 1):
            errors = {j: cell.value for j, cell in enumerate(cells, 1) if cell.ctype == xlrd.XL_CELL_ERROR}
            yield row, {j: _fault(xlrd.error_text_from_code[code], row, j) for j, code in errors.items()}

    def is_hidden(self, name: str) -> bool:
        return bool(self.file.book[name].visibility)

    def merged(self, name: str) -> list[Range]:
        ranges = self.file.book[name].merged_cells
        return [(left + 1, top + 1, right, bottom) for top, bottom, left, right in ranges]


class Ods(Workbook):
    library = "odf"

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        yield from super().rows(name)
        for row, column, cell in self._cells(name):
            # An error may be stored as the number 0, so that only the text shown tells of it.
            if _of(cell, "formula") and _SHOWN_ERROR.fullmatch(text := str(cell)):
                yield row, {column: _fault(text, row, column)}

    def is_hidden(self, name: str) -> bool:
        from odf.style import TableProperties

        hiding = (
            p for p in self.file.book.getElementsByType(TableProperties) if _of(p, "display") == "false"
        )
        return _of(self._table(name), "style-name") in {p.parentNode.getAttribute("name") for p in hiding}

    def merged(self, name: str) -> list[Range]:
        ranges = []
        for top, left, cell in self._cells(name):
            width, height = (int(_of(cell, f"number-{way}-spanned") or 1) for way in ("columns", "rows"))
            ranges += [(left, top, left + width - 1, top + height - 1)] * (width * height > 1)
        return ranges

    def _cells(self, name: str) -> Iterator[tuple[int, int, Any]]:
        from odf.table import TableRow

        for number, row in _numbered(self._table(name).getElementsByType(TableRow), "rows"):
            for column, cell in _numbered([c for c in row.childNodes if hasattr(c, "qname")], "columns"):
                yield number, column, cell

    def _table(self, name: str) -> Any:
        from odf.table import Table

        return next(each for each in self.file.book.getElementsByType(Table) if _of(each, "name") == name)


def _of(element: Any, attribute: str) -> str | None:
    from odf.namespaces import TABLENS

    return element.getAttrNS(TABLENS, attribute)


def _numbered(elements: list[Any], way: str) -> Iterator[tuple[int, Any]]:
    """One element of OpenDocument may stand for many equal rows or cells."""
    repeats = (int(_of(each, f"number-{way}-repeated") or 1) for each in elements)
    return zip(accumulate(repeats, initial=1), elements, strict=False)


WORKBOOKS: dict[str, type[Workbook]] = {".xlsx": Xlsx, ".xlsm": Xlsx, ".xls": Xls, ".ods": Ods}
