"""What a sheet holds, through the library for its format.

pandas and python-calamine both read Excel's errors as empty cells, so neither is enough.
"""

import io
import math
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any, ClassVar

import pandas as pd

from jaxfs.io.cells import UNCOMPUTED
from jaxfs.io.formats.source import MAX_CELLS, Source

Row = dict[int, object]  # the cells that are not empty, by their columns, counted from 1 like the rows
Range = tuple[int, int, int, int]  # left, top, right and bottom

_SHOWN_ERROR = re.compile(r"#N/A|#\S+[!?]|Err:\d+")
_SHARED_PARTS = ("sharedStrings.xml", "styles.xml", "content.xml")  # which are loaded whole
_ODS_WEIGHT = 8  # odfpy takes so many times the memory that openpyxl does for the same bytes
_CELL_BYTES = 32  # of XML, about


def _fault(text: str, row: int, column: int) -> str:
    """It stays in its cell, to be refused only if its column is used. #N/A is a missing value."""
    from openpyxl.utils import get_column_letter

    return text if text == "#N/A" else f"{text} in cell {get_column_letter(column)}{row}"


def _as_shown(value: object) -> object:
    """Whole numbers are stored as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _check_bytes(source: Source, n_bytes: int) -> None:
    """Most of a workbook's XML is no text of its cells, so a limit that is lowered does not apply."""
    replace(source, max_cells=max(source.max_cells, MAX_CELLS)).check_text(n_bytes)


def _shared_bytes(source: Source) -> int:
    with zipfile.ZipFile(source.path) as archive:
        return sum(part.file_size for part in archive.infolist() if part.filename.endswith(_SHARED_PARTS))


class Workbook(ABC):
    library: ClassVar[str]
    is_hidden: dict[str, bool]  # of each sheet, by its name
    large: Collection[str] = ()  # the sheets that would be slow to look into

    @abstractmethod
    def __init__(self, source: Source) -> None: ...

    @abstractmethod
    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        """A row may come twice, the second time with more of its cells."""

    @abstractmethod
    def merged(self, name: str) -> list[Range]: ...

    @abstractmethod
    def close(self) -> None: ...


class Xlsx(Workbook):
    library = "openpyxl"

    def __init__(self, source: Source) -> None:
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.styles.stylesheet import apply_stylesheet

        _check_bytes(source, _shared_bytes(source))
        # The steps of `load_workbook`, but for the sheets, all of which it may parse to find their sizes.
        self.source = source
        self.reader = reader = ExcelReader(source.path, read_only=True, data_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        sheets = [
            (sheet, link)
            for sheet, link in reader.parser.find_sheets()
            if "chartsheet" not in link.Type and link.target in reader.valid_files
        ]
        self.is_hidden = {sheet.name: sheet.state != "visible" for sheet, _ in sheets}
        self.parts = {sheet.name: reader.archive.getinfo(link.target) for sheet, link in sheets}
        self.large = [name for name, part in self.parts.items() if part.file_size > 2**24]

    def close(self) -> None:
        self.reader.archive.close()

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        from openpyxl.utils import coordinate_to_tuple

        _check_bytes(self.source, self.parts[name].file_size)
        self.source.check_size(self.reader.archive.read(self.parts[name]).count(b"</v>"), 1)
        self.reader.valid_files = [self.parts[name].filename]
        self.reader.read_worksheets()
        sheet = self.reader.wb.worksheets[-1]
        sheet.reset_dimensions()  # the stated range may be far larger than the data, or smaller
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, {cell.column: self._value(cell) for cell in cells if cell.value not in (None, "")}
        for cell in self._elements(name, "c", if_any="f"):
            # A formula whose result is empty text has the type "str".
            if cell.find("{*}f") is not None and not cell.findtext("{*}v") and cell.get("t") != "str":
                row, column = coordinate_to_tuple(cell.get("r"))
                yield row, {column: _fault(UNCOMPUTED, row, column)}

    def merged(self, name: str) -> list[Range]:
        from openpyxl.utils import range_boundaries

        merges = self._elements(name, "mergeCell", if_any="mergeCell")
        return [range_boundaries(each.get("ref")) for each in merges]

    def _elements(self, name: str, tag: str, if_any: str) -> Iterator[Any]:
        """openpyxl shows merges only in a full load, which makes an object of each merged cell."""
        from openpyxl.xml.functions import iterparse

        xml = self.reader.archive.read(self.parts[name])
        if re.search(rf"<(\w+:)?{if_any}[\s/>]".encode(), xml):
            for _, element in iterparse(io.BytesIO(xml)):
                if element.tag.endswith("}" + tag):
                    yield element
                elif element.tag.endswith("}row"):
                    element.clear()

    @staticmethod
    def _value(cell: Any) -> object:
        if cell.data_type == "e":
            return _fault(cell.value, cell.row, cell.column)
        return _as_shown(cell.value)


class Xls(Workbook):
    library = "xlrd"

    def __init__(self, source: Source) -> None:
        import xlrd

        # The formatting includes the merged cells. By default the log goes to standard output.
        self.book = xlrd.open_workbook(
            str(source.path), io.StringIO(), formatting_info=True, ragged_rows=True
        )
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

    def __init__(self, source: Source) -> None:
        from odf.style import TableProperties
        from odf.table import Table

        _check_bytes(source, _ODS_WEIGHT * _shared_bytes(source))
        self.source, self.file = source, pd.ExcelFile(source.path, engine="odf")
        self.tables = {_of(table, "name"): table for table in self.file.book.getElementsByType(Table)}
        styles = self.file.book.getElementsByType(TableProperties)
        hiding = {each.parentNode.getAttribute("name") for each in styles if _of(each, "display") == "false"}
        self.is_hidden = {name: _of(table, "style-name") in hiding for name, table in self.tables.items()}

    def close(self) -> None:
        self.file.close()

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        ends = [
            (row + _repeats(cell.parentNode, "rows") - 1, column + _repeats(cell, "columns") - 1)
            for row, column, cell in self._cells(name)
            if cell.childNodes
        ]
        _check_bytes(
            self.source, _CELL_BYTES * math.prod(map(max, zip(*ends, strict=True)))
        )  # pandas fills all that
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
    return zip(accumulate((_repeats(each, way) for each in elements), initial=1), elements, strict=False)


def _repeats(element: Any, way: str) -> int:
    """One element of OpenDocument may stand for many equal rows or cells."""
    return int(_of(element, f"number-{way}-repeated") or 1)


WORKBOOKS: dict[str, type[Workbook]] = {".xlsx": Xlsx, ".xlsm": Xlsx, ".xls": Xls, ".ods": Ods}
