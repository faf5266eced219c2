"""What a sheet holds, through the library for its format.

pandas and python-calamine both read Excel's errors as empty cells, so neither is enough.
"""

import io
import re
import zipfile
from abc import ABC, abstractmethod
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


def _as_shown(value: object) -> object:
    """Whole numbers are stored as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


class Workbook(ABC):
    library: ClassVar[str]
    is_hidden: dict[str, bool]  # of each sheet, by its name

    @abstractmethod
    def __init__(self, path: Path) -> None: ...

    @abstractmethod
    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        """A row may come twice, the second time with more of its cells."""

    @abstractmethod
    def merged(self, name: str) -> list[Range]: ...

    @abstractmethod
    def close(self) -> None: ...


class Xlsx(Workbook):
    library = "openpyxl"

    def __init__(self, path: Path) -> None:
        from openpyxl import load_workbook

        self.path, self.book = path, load_workbook(path, read_only=True, data_only=True, keep_links=False)
        self.is_hidden = {sheet.title: sheet.sheet_state != "visible" for sheet in self.book.worksheets}

    def close(self) -> None:
        self.book.close()

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        from openpyxl.cell.read_only import EMPTY_CELL

        sheet, empty = self.book[name], []
        sheet.reset_dimensions()  # the stated range may be far larger than the data, or smaller
        for number, cells in enumerate(sheet.iter_rows(), 1):
            stored = [cell for cell in cells if cell is not EMPTY_CELL]
            # A formula whose result is empty text has the type "str".
            empty += [(number, c.column) for c in stored if c.value is None and c.data_type != "str"]
            yield number, {cell.column: self._value(cell) for cell in stored if cell.value not in (None, "")}
        for row, column in empty:
            if self._whole and self._whole[name].cell(row, column).data_type == "f":
                yield row, {column: _fault(UNCOMPUTED, row, column)}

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
        return _as_shown(cell.value)


class Xls(Workbook):
    library = "xlrd"

    def __init__(self, path: Path) -> None:
        import xlrd

        # The formatting includes the merged cells. By default the log goes to standard output.
        self.book = xlrd.open_workbook(str(path), io.StringIO(), formatting_info=True, ragged_rows=True)
        self.is_hidden = {sheet.name: bool(sheet.visibility) for sheet in self.book.sheets()}

    def close(self) -> None:
        self.book.release_resources()

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        for row, cells in enumerate(self.book[name], 1):
            yield row, {j: self._value(cell, row, j) for j, cell in enumerate(cells, 1) if cell.value != ""}

    def merged(self, name: str) -> list[Range]:
        return [
            (left + 1, top + 1, right, bottom) for top, bottom, left, right in self.book[name].merged_cells
        ]

    def _value(self, cell: Any, row: int, column: int) -> object:
        import xlrd

        if cell.ctype == xlrd.XL_CELL_ERROR:
            return _fault(xlrd.error_text_from_code[cell.value], row, column)
        if cell.ctype == xlrd.XL_CELL_DATE:
            date = xlrd.xldate_as_datetime(cell.value, self.book.datemode)
            return date if cell.value >= 1 else date.time()
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else _as_shown(cell.value)


class Ods(Workbook):
    library = "odf"

    def __init__(self, path: Path) -> None:
        from odf.style import TableProperties
        from odf.table import Table

        self.file = pd.ExcelFile(path, engine="odf")
        self.tables = {_of(table, "name"): table for table in self.file.book.getElementsByType(Table)}
        styles = self.file.book.getElementsByType(TableProperties)
        hiding = {each.parentNode.getAttribute("name") for each in styles if _of(each, "display") == "false"}
        self.is_hidden = {name: _of(table, "style-name") in hiding for name, table in self.tables.items()}

    def close(self) -> None:
        self.file.close()

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        table = pd.read_excel(self.file, name, header=None, dtype=object, na_filter=False)
        for row, cells in enumerate(table.to_numpy(), 1):
            yield row, {j: cell for j, cell in enumerate(cells, 1) if cell != ""}
        for row, column, cell in self._cells(name):
            # An error may be stored as the number 0, so that only the text shown tells of it.
            if _of(cell, "formula") and _SHOWN_ERROR.fullmatch(text := str(cell)):
                yield row, {column: _fault(text, row, column)}

    def merged(self, name: str) -> list[Range]:
        ranges = []
        for top, left, cell in self._cells(name):
            width, height = (int(_of(cell, f"number-{way}-spanned") or 1) for way in ("columns", "rows"))
            ranges += [(left, top, left + width - 1, top + height - 1)] * (width * height > 1)
        return ranges

    def _cells(self, name: str) -> Iterator[tuple[int, int, Any]]:
        from odf.table import TableRow

        for number, row in _numbered(self.tables[name].getElementsByType(TableRow), "rows"):
            for column, cell in _numbered([c for c in row.childNodes if hasattr(c, "qname")], "columns"):
                yield number, column, cell


def _of(element: Any, attribute: str) -> str:
    from odf.namespaces import TABLENS

    return element.getAttrNS(TABLENS, attribute) or ""


def _numbered(elements: list[Any], way: str) -> Iterator[tuple[int, Any]]:
    """One element of OpenDocument may stand for many equal rows or cells."""
    repeats = (int(_of(each, f"number-{way}-repeated") or 1) for each in elements)
    return zip(accumulate(repeats, initial=1), elements, strict=False)


WORKBOOKS: dict[str, type[Workbook]] = {".xlsx": Xlsx, ".xlsm": Xlsx, ".xls": Xls, ".ods": Ods}
