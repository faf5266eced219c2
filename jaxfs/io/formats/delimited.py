"""Text whose cells are divided by tabs, semicolons, bars, commas or spaces."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import pandas as pd

from jaxfs.io.cells import MISSING, looks_numeric, warn_of_equal_codes
from jaxfs.io.columns import matching
from jaxfs.io.formats.heading import Rows, check_body, names_in
from jaxfs.io.formats.separators import SEPARATORS, Dialect, decimal_mark, dialect_of, may_split_numbers
from jaxfs.io.formats.source import Loaded, Source, numbered

_BLANK = SEPARATORS + '"\n\x1a'
_HEAD_LINES, _HEAD_CHARACTERS, _LONGEST_LINE = 200, 2**18, 2**27
_WIDE = 100
_EXCEL_HINT = re.compile(r'"?sep=."?\n')


def first_lines(source: Source) -> dict[int, str]:
    """Those that are not blank or skipped, by their numbers."""
    lines, length = {}, 0
    with source.text() as file:
        for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise ValueError(
                    f"{source.name} is not a table: row {number} has over {len(line):,} characters."
                )
            if "\0" in line:
                raise source.not_text()
            if line.strip(_BLANK) and number not in source.skip_rows:
                lines[number], length = line, length + len(line)
            if len(lines) == _HEAD_LINES or (length > _HEAD_CHARACTERS and len(lines) > 4):
                break
    return lines


def read_delimited(source: Source, lines: dict[int, str], one_column: bool = False) -> Loaded:
    lines = {number: line for number, line in lines.items() if not _EXCEL_HINT.fullmatch(line)}
    if not lines:
        raise source.no_rows()
    is_single = source.has_needed_names([lines[min(lines)].strip().strip('"')])
    dialect = Dialect("\t") if is_single else dialect_of(list(lines.values()), one_column, source)
    rows = _first_rows(lines, dialect, source)
    top, header = min(rows), names_in(rows, source)
    if header is None:
        names = numbered(len(rows[top]) - all(not row[-1] for row in rows.values()))
    else:
        del rows[top]
        names = _aligned(header, rows, dialect, lines[min(rows)].startswith(dialect.quotechar), source)
    start, decimal = min(rows), source.decimal or decimal_mark(rows, dialect.delimiter, source)
    n_lines = _count_lines(source, start, len(names))
    missing = {""} if one_column else MISSING  # a missing label is no blank row
    too_long = partial(_too_long, source, top, len(names))
    # One more column is room for a trailing separator.
    frame = _cells(source, dialect, decimal, start, [*names, ""], missing, too_long)
    if len(frame) < n_lines:
        _warn_of_stray_quotes(frame, dialect.delimiter, len(names), source)
    if frame.iloc[:, -1].notna().any():
        raise too_long(frame.iloc[:, -1].first_valid_index())
    n_needed = max((j + 1 for j, name in enumerate(names) if name), default=1)
    if frame[frame.iloc[:, n_needed - 1].isna()].notna().any(axis=None):
        _check_short_rows(source, dialect, top, start, n_needed)
    frame = frame.iloc[:, :-1].set_axis(names, axis=1)
    if header:
        check_body(frame, top, source)
    for j, dtype in enumerate(() if source.transpose else frame.dtypes.iloc[:_WIDE]):
        if dtype.kind == "f":
            warn_of_equal_codes(names[j], {row[j] for row in rows.values() if j < len(row)})
    return Loaded(frame, decimal=decimal, row_numbers=frame.index)


def _aligned(
    names: list[str], rows: Rows, dialect: Dialect, starts_quoted: bool, source: Source
) -> list[str]:
    """R gives its row names no name. NumPy writes its names as a comment."""
    widths, firsts = {len(row) for row in rows.values()}, [row[0] for row in rows.values()]
    if names[0] == "#" and widths == {len(names) - 1}:
        return names[1:]
    if widths != {len(names) + 1} or not any(row[-1] for row in rows.values()):
        return names
    if dialect.delimiter == ",":  # which may be part of a cell instead
        is_doubtful = not starts_quoted and may_split_numbers(rows)
        if len(set(firsts)) < len(rows) or (is_doubtful and firsts != [str(n + 1) for n in range(len(rows))]):
            return names
    are_measured = any(looks_numeric(cell) and not cell.isdecimal() for cell in firsts)
    if not starts_quoted and (dialect.delimiter == "," or are_measured):
        warnings.warn(
            f"The rows of {source.name} have one cell more than its header, so the first is a row name. "
            "If not, name every column, and put quotes round a cell that holds the separator.",
            stacklevel=2,
        )
    return ["", *names]


def _records(lines: Iterator[str], dialect: Dialect) -> Iterator[list[str]]:
    lines = (line.replace("\t", " ") for line in lines) if dialect.delimiter == " " else lines
    trimmed = (line.strip(" \n") + "\n" for line in lines)
    try:
        yield from csv.reader(trimmed, **dialect._asdict(), skipinitialspace=True)
    except csv.Error as error:
        raise ValueError(f"A quotation mark is never closed, or a cell is too long: {error}") from error


def _first_rows(lines: dict[int, str], dialect: Dialect, source: Source) -> Rows:
    rows, read = {}, []

    def recording() -> Iterator[str]:
        for number, line in lines.items():
            read.append(number)
            yield line

    for record in _records(recording(), dialect):  # which may span lines
        rows[read[0]] = [cell.strip() for cell in record]
        read.clear()
        source.check_size(1, len(record))
    return rows


def _count_lines(source: Source, start: int, width: int) -> int:
    """Those from `start` on, unless they pass the limits."""
    n_rows = 1 - start
    with source.text() as file:
        while part := file.read(2**18):
            source.check_size(n_rows := n_rows + part.count("\n"), width)
    return n_rows


def _warn_of_stray_quotes(frame: pd.DataFrame, separator: str, width: int, source: Source) -> None:
    """Two ditto marks, or inch marks, make one cell of all the rows between them."""
    texts = (column.dropna().astype(str) for _, column in frame.items() if column.dtype.kind == "O")
    for cells in texts:
        n_breaks = cells.str.count("\n")
        holds_rows = (n_breaks > 0) & (cells.str.count(re.escape(separator)) >= n_breaks * (width - 1))
        if holds_rows.any():
            row = holds_rows.idxmax()
            warnings.warn(
                f"A quotation mark in row {row} of {source.name} makes one cell of {n_breaks[row] + 1} "
                "lines that look like rows. If they are, remove the mark.",
                stacklevel=2,
            )
            return


def _check_short_rows(source: Source, dialect: Dialect, top: int, start: int, n_needed: int) -> None:
    """pandas fills a short row with missing values at its end, which would hide a lost cell."""
    with source.text() as file:
        for number, record in enumerate(_records(islice(file, start - 1, None), dialect), start):
            if len(record) < n_needed and "".join(record).strip(_BLANK) and number not in source.skip_rows:
                problem = f"Row {number} of {source.name} has {len(record)} of its {n_needed} cells."
                remedy = f"If the row is a note, pass {source.skipping([number])}."
                if number == start > top:
                    remedy = f"If row {top} is a title, pass {source.skipping(range(1, top + 1))}. {remedy}"
                raise ValueError(f"{problem} The file may be cut short. {remedy}")


def _cells(
    source: Source,
    dialect: Dialect,
    decimal: str,
    start: int,
    names: list[str],
    missing: set[str],
    too_long: Callable[[int], ValueError],
) -> pd.DataFrame:
    """Indexed by the rows' numbers."""
    codes = {name for wanted in source.codes for name in matching(names, wanted)}
    in_any_column = source.transpose and bool(source.codes)  # since the codes are in a row
    as_text = [j for j, name in enumerate(names) if in_any_column or name in codes]
    if source.transpose or source.names_samples or (source.needed and not names[0]):
        as_text.append(0)
    skipped = [number for number in source.skip_rows if number >= start]
    read = partial(
        pd.read_csv,
        **dialect._replace(delimiter=dialect.delimiter.replace(" ", r"\s+"))._asdict(),
        decimal=decimal,
        names=range(len(names)),
        index_col=False,
        dtype=dict.fromkeys(as_text, str) or None,
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    with source.text() as file, warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            # Given a path, pandas reads parts of the file side by side, but each part guesses its own types.
            is_plain = start <= 2 and not skipped and source.path.suffix.lower() == source.suffix
            cells = read(source.path, encoding=source.encoding, skiprows=start - 1) if is_plain else None
            if cells is None or _has_mixed_types(cells):
                list(islice(file, start - 1))
                cells = read(file, skiprows=[number - start for number in skipped] or None, low_memory=False)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            if "EOF inside string" in str(error):
                raise ValueError(f"{source.name} ends inside a quotation. It may be cut short.") from error
            line = re.search(r"in line (\d+)", str(error))
            number = int(line[1]) + (0 if is_plain else start - 1) if line else start
            raise too_long(number) from error
    numbers = pd.RangeIndex(start, start + len(cells) + len(skipped)).difference(skipped)
    # The copy joins the columns in blocks. One block a column makes every use of a wide table slow.
    return (cells.copy() if len(names) > _WIDE else cells).set_axis(numbers[: len(cells)])


def _has_mixed_types(cells: pd.DataFrame) -> bool:
    columns = (cells[j] for j, dtype in enumerate(cells.dtypes) if pd.api.types.is_object_dtype(dtype))
    return any(pd.api.types.infer_dtype(column).startswith("mixed") for column in columns)


def _too_long(source: Source, top: int, width: int, number: int) -> ValueError:
    return ValueError(
        f"Row {number} has more cells than the {width} of row {top} of {source.name}. Put quotes round a "
        "cell that holds the separator. If each row begins with its name, begin the header with a separator. "
        f"If row {top} is a title, leave it out with {source.skipping(range(1, top + 1))}."
    )
