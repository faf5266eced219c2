"""What a sheet may hold beside plain cells, in each format."""

import re
import zipfile
from datetime import date

import openpyxl
import pytest

from jaxfs import read_table

ROWS = [["plot", "rain", "crop"], [7, 1.5, "oats"], [7, 2.5, "rye"], [8, 0.5, "oats"], [8, 4.5, "rye"]]
FEATURES = {"plot": [7, 7, 8, 8], "rain": [1.5, 2.5, 0.5, 4.5]}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def write_xlsx(path, sheets, merged):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    for top, bottom, left, right in merged:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.active = sheet
    book.save(path)


def write_xls(path, sheets, merged):
    pytest.importorskip("xlrd")
    book = pytest.importorskip("xlwt").Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(name == "hidden")
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                (sheet.row(i).set_cell_error if cell == "#DIV/0!" else sheet.row(i).write)(j, cell)
    for bounds in merged:
        sheet.merge(*bounds)
    book.save(path)


def write_ods(path, sheets, merged):
    pytest.importorskip("odf")
    from odf import opendocument, style, table, text

    book, hiding = opendocument.OpenDocumentSpreadsheet(), style.Style(name="hidden", family="table")
    hiding.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hiding)
    spans = {
        (t, k): {"numberrowsspanned": b - t + 1, "numbercolumnsspanned": r - k + 1} for t, b, k, r in merged
    }
    for name, rows in sheets.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name, stylename=name))
        for i, row in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for j, cell in enumerate(row):
                if cell is None:
                    line.addElement(table.CoveredTableCell())
                    continue
                kind = (
                    {"valuetype": "string"}
                    if isinstance(cell, str)
                    else {"valuetype": "float", "value": cell}
                )
                kind = {"valuetype": "float", "value": 0, "formula": "of:=1/0"} if cell == "#DIV/0!" else kind
                line.addElement(element := table.TableCell(**kind, **spans.get((i, j), {})))
                element.addElement(text.P(text=str(cell)))
    book.save(path)


@pytest.fixture(params=[write_xlsx, write_xls, write_ods])
def saved(request, tmp_path):
    def save(changes=(), merged=(), **sheets):
        rows = [[dict(changes).get((i, j), cell) for j, cell in enumerate(row)] for i, row in enumerate(ROWS)]
        path = tmp_path / request.param.__name__.replace("write_", "t.")
        request.param(path, sheets | {"data": rows}, merged)
        return path

    return save


def test_an_error_cell_is_named_unless_its_column_is_dropped(saved):
    path = saved({(2, 1): "#DIV/0!"})
    with pytest.raises(ValueError, match=r"#DIV/0! in cell B3.*--drop rain"):
        read_table(path)
    assert list(read_table(path, drop="rain")[0]) == ["plot"]
    with pytest.raises(ValueError, match="#DIV/0! in cell C2"):
        read_table(saved({(1, 2): "#DIV/0!"}))
    assert read_table(saved({(2, 1): "#N/A"}))[0].rain.isna().tolist() == [False, True, False, False]


def test_a_cell_merged_down_belongs_to_each_row(saved):
    path = saved({(2, 0): None, (4, 0): None}, [(1, 2, 0, 0), (3, 4, 0, 0)])
    assert read_table(path)[0].to_dict("list") == FEATURES


def test_a_cell_merged_across_belongs_to_each_column(saved):
    X, _ = read_table(saved({(2, 1): None}, [(2, 2, 0, 1)]))
    assert X.rain.tolist() == [1.5, 7, 0.5, 4.5]
    with pytest.raises(ValueError, match="a title: 'plot'"):
        read_table(saved({(0, 1): None, (0, 2): None}, [(0, 0, 0, 2)]))


def test_only_tables_compete_to_be_the_sheet(saved):
    with pytest.raises(ValueError, match=r"sheets 'old', 'data'.*--sheet"):
        read_table(saved(old=ROWS))
    with pytest.warns(UserWarning, match="sheet 'data'"):
        assert (
            read_table(saved(empty=[], notes=[["Sown in May"], ["by hand"]]))[0].to_dict("list") == FEATURES
        )


def test_a_hidden_sheet_is_read_only_by_name(saved):
    path = saved(hidden=[["code", "kind"], [1, "a"], [2, "b"]])
    assert read_table(path)[0].to_dict("list") == FEATURES
    assert read_table(path, sheet="hidden")[1].tolist() == ["a", "b"]


def test_dates_and_truth_values_in_an_old_workbook(tmp_path):
    pytest.importorskip("xlrd")
    xlwt = pytest.importorskip("xlwt")
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for i, (day, cell) in enumerate([("sown", "grew"), (date(2020, 3, 1), True), (date(2020, 3, 2), False)]):
        sheet.write(i, 0, day, xlwt.easyxf(num_format_str="yyyy-mm-dd"))
        sheet.write(i, 1, cell)
    book.save(tmp_path / "t.xls")
    X, y = read_table(tmp_path / "t.xls")
    assert (X.sown.dt.day.tolist(), y.astype(str).tolist()) == ([1, 2], ["True", "False"])


def test_a_formula_that_was_never_computed_is_no_missing_value(tmp_path):
    write_xlsx(tmp_path / "t.xlsx", {"data": [*ROWS, [9, "=B2+B3", "rye"]]}, [])
    with pytest.raises(ValueError, match="formula with no saved value in cell B6"):
        read_table(tmp_path / "t.xlsx")


def edited(tmp_path, name, sheets, pattern, new):
    """With a change to the XML of the first sheet, which no library would make."""
    (write_ods if name.endswith("ods") else write_xlsx)(tmp_path / f"right {name}", sheets, [])
    with zipfile.ZipFile(tmp_path / f"right {name}") as right, zipfile.ZipFile(tmp_path / name, "w") as wrong:
        for part in right.namelist():
            is_first = part.endswith(("sheet1.xml", "content.xml"))
            wrong.writestr(part, re.sub(pattern, new, right.read(part)) if is_first else right.read(part))
    return tmp_path / name


@pytest.mark.parametrize("stated", [b"A1:XFD1048576", b"A1:B2"])
def test_the_stated_range_is_ignored(tmp_path, stated):
    path = edited(tmp_path, "t.xlsx", {"data": ROWS}, rb'(?<=<dimension ref=")[^"]+', stated)
    assert read_table(path, max_cells=100)[0].to_dict("list") == FEATURES


def test_whole_columns_may_be_merged(tmp_path):
    ranges = b'<mergeCell ref="A4:A1048576"/><mergeCell ref="F1:XFD1048576"/>'
    merges = b"</sheetData><mergeCells>" + ranges + b"</mergeCells>"
    rows = [*ROWS[:-1], [None, *ROWS[-1][1:]]]
    path = edited(tmp_path, "t.xlsx", {"data": rows}, b"</sheetData>", merges)
    assert read_table(path)[0].to_dict("list") == FEATURES


def test_a_sheet_that_is_not_chosen_is_never_opened(tmp_path):
    path = edited(tmp_path, "t.xlsx", {"damaged": ROWS, "data": ROWS}, rb"<dimension.*", b"<f><mergeCell <")
    assert read_table(path, sheet="data")[0].to_dict("list") == FEATURES


def test_rows_that_stand_for_many_count_against_the_limit(tmp_path):
    repeated = b'<table:table-row table:number-rows-repeated="900000000">'
    with pytest.raises(ValueError, match="--max-cells"):
        read_table(edited(tmp_path, "t.ods", {"data": ROWS}, b"<table:table-row>", repeated))
