"""Text whose cells are divided by tabs, semicolons, bars, commas or spaces."""

import csv
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from statistics import median_high

import pandas as pd

from jaxfs.data.written_numbers import MISSING, SUBCODE, equal_code, looks_numeric
from jaxfs.io.columns import matching
from jaxfs.io.formats.heading import Rows, check_body, names_in
from jaxfs.io.formats.separators import SEPARATORS, Dialect, decimal_mark, dialect_of
from jaxfs.io.formats.source import MAX_COLUMNS, Loaded, Source, numbered

_BLANK = SEPARATORS + '"\n\x1a'
_HEAD_LINES, _HEAD_CHARACTERS = 200, 2**18
_LONGEST_CELL = 40  # characters, in the mean of a row that has all the columns allowed
_MOST_BLANK_LINES = 2**20
_WIDE = 100
_EXCEL_HINT = re.compile(r'"?sep=."?\n')


def first_lines(source: Source) -> dict[int, str]:
    """Those that are not blank or skipped, by their numbers."""
    lines, length, longest = {}, 0, _LONGEST_CELL * max(source.max_columns, MAX_COLUMNS)
    with source.text() as file:
        head = islice(iter(partial(file.readline, longest), ""), _MOST_BLANK_LINES + len(source.skip_rows))
        for number, line in enumerate(head, 1):
            if len(line) == longest:
                raise ValueError(
                    f"Row {number} of {source.name} has over {longest:,} characters. "
                    "If it is a row of a table, raise the limit with --max-columns."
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
    line = sorted(lines.values(), key=len)[len(lines) // 2]
    if len(line) > MAX_COLUMNS:  # taking such lines apart would fill the memory before they are measured
        source.check_size(
            1, max(len(line.split(mark, source.max_columns + 1)) for mark in [*"\t;|,", None]) - 1
        )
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
    if source.needed and header:  # blank rows just below it get their lines too
        start = max(number for number in lines if number < start) + 1
    n_lines = source.measure(lambda part: part.count("\n"), len(names), 1 - start)
    missing = {""} if one_column else MISSING.difference(source.categories)  # a missing label is no blank row
    too_long = partial(_too_long, source, top, len(names))
    as_text = _text_columns(names, rows, source)
    # One more column is room for a trailing separator.
    read = partial(_cells, source, dialect, decimal, start, len(names) + 1, as_text, missing, too_long)
    frame = read(source.skip_rows)
    if len(frame) <= n_lines:  # the last line may have no end
        _check_quotes(frame, dialect.delimiter, len(names), source)
    blank = frame[frame[0].isna()].isna().all(axis=1)
    if blank.any() and not (one_column or source.needed):  # pandas has made floats of whole numbers
        frame = read({*source.skip_rows, *blank.index[blank]})
    if source.needed and blank.any():
        frame = frame.iloc[: len(frame) - _count_final_empty_lines(source)]
    if frame.iloc[:, -1].notna().any():
        raise too_long(frame.iloc[:, -1].first_valid_index())
    n_needed = max((j + 1 for j, name in enumerate(names) if name), default=1)
    if frame[frame.iloc[:, n_needed - 1].isna()].notna().any(axis=None):
        usual = max(len(names), median_high(map(len, rows.values())))
        _check_widths(source, dialect, top, start, range(n_needed, usual + 1))
    frame = frame.iloc[:, :-1].set_axis(names, axis=1)
    if header:
        check_body(frame, top, source)
    return Loaded(frame, decimal=decimal, row_numbers=frame.index)


def _count_final_empty_lines(source: Source) -> int:
    """Unlike a last line of separators, they are no rows."""
    count = 0
    with source.text() as file:
        for number, line in enumerate(file, 1):
            count = 0 if line.strip(" \n") else count + (number not in source.skip_rows)
    return count


def _aligned(
    names: list[str], rows: Rows, dialect: Dialect, starts_quoted: bool, source: Source
) -> list[str]:
    """R gives its row names no name. NumPy writes its names as a comment."""
    widths, firsts = {len(row) for row in rows.values()}, [row[0] for row in rows.values()]
    if names[0] == "#" and widths == {len(names) - 1}:
        return names[1:]
    if widths != {len(names) + 1} or not any(row[-1] for row in rows.values()):
        return names
    if not starts_quoted:
        is_numeric, are_whole = any(map(looks_numeric, firsts)), all(map(str.isdecimal, firsts))
        are_keys = are_whole and (source.transpose or pd.Index(map(int, firsts)).is_monotonic_increasing)
        if dialect.delimiter == "," or (is_numeric and not are_keys):  # a cell may hold the separator instead
            return names
    return ["", *names] if source.transpose or len(set(firsts)) == len(firsts) else names


def _text_columns(names: list[str], rows: Rows, source: Source) -> list[int]:
    """Those that pandas must not turn into numbers, since they hold codes or may."""
    codes = {name for wanted in source.codes for name in matching(names, wanted)}
    in_any_column = source.transpose and bool(source.codes)  # since the codes are in a row
    as_text = [j for j, name in enumerate(names) if in_any_column or name in codes]
    if source.transpose or source.names_samples or (source.needed and not names[0]):
        return [*as_text, 0]
    for j in range(min(len(names), _WIDE) if source.may_hide_codes else 0):
        cells = {row[j] for row in rows.values() if j < len(row)} - MISSING
        if equal_code(cells) or (all(map(SUBCODE.fullmatch, cells)) and not all(map(str.isdecimal, cells))):
            as_text.append(j)
    return as_text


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


def _check_quotes(frame: pd.DataFrame, separator: str, width: int, source: Source) -> None:
    """Two ditto marks, or inch marks, make one cell of all the rows between them."""
    for j in (j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"):
        cells = frame[j].dropna().astype(str)
        cells = cells[cells.str.contains("\n", regex=False)].iloc[:_HEAD_LINES]
        lines = cells.map(
            lambda cell: [line.split(separator.strip(" ") or None) for line in cell.split("\n")]
        )
        suspects = [row for row in cells.index if _are_rows(lines[row], j, width)]
        if 2 * len(suspects) > len(cells) and _has_values(lines[suspects[0]], frame):
            raise ValueError(
                f"A quotation mark in row {suspects[0]} of {source.name} makes one cell of "
                f"{len(lines[suspects[0]])} lines that look like rows. If they are, remove the mark. "
                "If they are one cell, remove its line breaks."
            )


def _are_rows(lines: list[list[str]], column: int, width: int) -> bool:
    """Whether the lines of a cell in that column would fill their rows, give or take a trailing separator."""
    first, *middle, last = (max(len(line), 1) for line in lines)
    surplus = [column + first - width, *(n - width for n in middle if n > 1)]
    return set(surplus) <= {0, 1} and (bool(middle) or last == column + 1)


def _has_values(lines: list[list[str]], frame: pd.DataFrame) -> bool:
    """Prose has commas too, but between them stands no number, nor a cell of another row."""
    pieces = [piece.strip() for line in lines for piece in line]
    return any(map(looks_numeric, pieces)) or frame.isin(pieces).any(axis=None)


def _check_widths(source: Source, dialect: Dialect, top: int, start: int, widths: range) -> None:
    """Missing values at a row's end would hide a lost cell, or one too many."""
    with source.text() as file:
        for number, record in enumerate(_records(islice(file, start - 1, None), dialect), start):
            if len(record) not in widths and "".join(record).strip(_BLANK) and number not in source.skip_rows:
                if len(record) > widths.start:
                    raise _too_long(source, top, widths.start, number)
                problem = f"Row {number} of {source.name} has {len(record)} of its {widths.start} cells."
                remedy = f"If the row is a note, pass {source.skipping([number])}."
                if number == start > top:
                    remedy = f"If row {top} is a title, pass {source.skipping(range(1, top + 1))}. {remedy}"
                raise ValueError(f"{problem} The file may be cut short. {remedy}")


def _cells(
    source: Source,
    dialect: Dialect,
    decimal: str,
    start: int,
    width: int,
    as_text: list[int],
    missing: set[str],
    too_long: Callable[[int], ValueError],
    skip_rows: Collection[int],
) -> pd.DataFrame:
    """Indexed by the rows' numbers."""
    skipped = [number for number in skip_rows if number >= start]
    read = partial(
        pd.read_csv,
        **dialect._replace(delimiter=dialect.delimiter.replace(" ", r"\s+"))._asdict(),
        decimal=decimal,
        names=range(width),
        index_col=False,
        dtype=dict.fromkeys(as_text, str) or None,
        # An NA in the spare column is a cell too many. A set for each column would slow a wide table.
        na_values=missing if width > _WIDE else dict(enumerate([missing] * (width - 1) + [{""}])),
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
            place = re.search(r"in line (\d+)|starting at row (\d+)", str(error))
            number = int(place[1] or int(place[2]) + 1) + (0 if is_plain else start - 1) if place else start
            if place and place[2]:
                raise ValueError(
                    f"A quotation mark in row {number} of {source.name} is never closed. "
                    "Remove it, unless the file is cut short."
                ) from error
            raise too_long(number) from error
    numbers = pd.RangeIndex(start, start + len(cells) + len(skipped)).difference(skipped)
    # The copy joins the columns in blocks. One block a column makes every use of a wide table slow.
    return (cells.copy() if width > _WIDE else cells).set_axis(numbers[: len(cells)])


def _has_mixed_types(cells: pd.DataFrame) -> bool:
    columns = (cells[j] for j, dtype in enumerate(cells.dtypes) if pd.api.types.is_object_dtype(dtype))
    return any(pd.api.types.infer_dtype(column).startswith("mixed") for column in columns)


def _too_long(source: Source, top: int, width: int, number: int) -> ValueError:
    return ValueError(
        f"Row {number} has more cells than the {width} of row {top} of {source.name}. Put quotes round a "
        "cell that holds the separator. If each row begins with its name, begin the header with a separator. "
        f"If row {top} is a title, leave it out with {source.skipping(range(1, top + 1))}."
    )
