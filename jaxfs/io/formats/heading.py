"""What the first rows of a text file or a sheet are: a title, the columns' names, or data."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxfs.data.written_numbers import MISSING, looks_numeric
from jaxfs.io.columns import TARGET_NAMES
from jaxfs.io.formats.source import Source

Rows = dict[int, list[str]]  # the first rows that are not blank, by their numbers

_USUALLY_WITH_HEADER = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_DIGITS = re.compile(r"\d+")
_COLUMNS_SEEN = 50  # at each end
_TITLE_ROWS, _FEWEST_ROWS = 5, 6


def names_in(rows: Rows, source: Source) -> list[str] | None:
    """The first row, unless it is data."""
    if not rows or (len(rows) == 1 and source.header is not False):
        raise source.no_rows()
    if source.header is False:
        return None
    number, (first, *rest) = min(rows), rows.values()
    if source.header or source.has_needed_names(first):
        return first
    n_filled = {number: sum(map(bool, row)) for number, row in rows.items()}
    usual = np.median(list(n_filled.values())[1:])
    problem = f"Row {number} of {source.name} should name its columns, but it looks like"
    if n_filled[number] <= usual / 2:
        n_above = next(number for number, count in n_filled.items() if count > usual / 2) - 1
        title = " ".join(first).strip()[:60]
        remedy = f"Leave it out with {source.skipping(range(1, n_above + 1))}, or keep it with --header."
        raise ValueError(f"{problem} a title: {title!r}. {remedy}")
    if not _is_data(first, rest):
        return first
    if source.suffix in _USUALLY_WITH_HEADER or (source.transpose and not looks_numeric(first[0])):
        raise ValueError(f"{problem} data. If it is, pass --no-header; if not, --header.")
    return None


def check_body(body: pd.DataFrame, names_row: int, source: Source) -> None:
    """Among text, names would pass for data: under a title as wide as the table, or where they repeat."""
    named = body.iloc[:, np.flatnonzero(body.columns != "")[:_COLUMNS_SEEN]]
    if named.shape[1] < 2 or any(dtype.kind != "O" for dtype in named.dtypes):
        return
    if repeats := _repeats_of_names(named):
        raise ValueError(
            f"Row {repeats[0]} of {source.name} repeats the header. "
            f"Leave out each such row with {source.skipping(repeats)}. "
            "If the file has no header, pass --no-header."
        )
    if source.header or source.transpose or source.has_needed_names(body.columns):
        return
    cells = named.dropna(how="all")
    for position in reversed(range(min(_TITLE_ROWS, len(cells) - _FEWEST_ROWS))):
        if _are_names(cells.iloc[position], cells.iloc[position + 1 :]) and not _has_data(cells, position):
            row = cells.index[position]
            raise ValueError(
                f"Row {row} of {source.name} looks like a header. If row {names_row} is a title, "
                f"pass {source.skipping(range(1, row))}. If row {row} holds units or notes, pass "
                f"{source.skipping(cells.index[: position + 1])}. If it is data, pass --header."
            )


def _repeats_of_names(body: pd.DataFrame) -> list[int]:
    """Files that were joined may each bring a byte-order mark."""
    is_repeat, n_found = np.ones(len(body), bool), 0
    for name, column in body.items():
        spellings = [c for c in column.unique() if str(c).strip('\ufeff" ').casefold() == name.casefold()]
        is_name = column.isin(spellings).to_numpy()
        is_repeat, n_found = is_repeat & is_name, n_found + is_name.sum()
        if not is_repeat.any():
            break
    # In a table of baskets, the column "milk" holds "milk" in many other rows too.
    return body.index[is_repeat].tolist() if n_found < 2 * is_repeat.sum() * body.shape[1] else []


def _are_names(row: pd.Series, below: pd.DataFrame) -> bool:
    """Distinct words that no later row has, above two or more columns of categories or numbers."""
    if not row.is_unique or row.isna().any() or any(looks_numeric(str(cell).strip()) for cell in row):
        return False
    if any((below.iloc[:, j] == cell).any() for j, cell in enumerate(row)):
        return False
    columns = (column.iloc[:1000].dropna().astype(str) for _, column in below.items())
    is_regular = [
        (c.duplicated(keep=False) | c.map(looks_numeric).astype(bool)).mean() >= 0.9 for c in columns
    ]
    return sum(is_regular) + any(str(cell).casefold() in TARGET_NAMES for cell in row) >= 2


def _has_data(cells: pd.DataFrame, position: int) -> bool:
    """Whether a cell above that row recurs from it on."""
    return any(
        column.iloc[position:].isin(column.iloc[:position].dropna()).any() for _, column in cells.items()
    )


def _is_repeated_header(first: list[str], rest: Sequence[list[str]]) -> bool:
    """Words that come again now and then, and only all together."""
    if any(looks_numeric(cell) or cell in MISSING for cell in first if cell):
        return False
    names = {j: cell for j, cell in enumerate(first[:_COLUMNS_SEEN]) if cell}
    n_found = [sum(names.get(j) == cell.strip('\ufeff"') for j, cell in enumerate(row)) for row in rest]
    return set(n_found) == {0, len(names)} and 4 * n_found.count(len(names)) <= len(rest)


def _is_data(first: list[str], rest: Sequence[list[str]]) -> bool:
    if any(cell.casefold() in TARGET_NAMES for cell in first) or _is_repeated_header(first, rest):
        return False
    numbers, recurs = [], []
    for j in sorted({*range(len(first))[:_COLUMNS_SEEN], *range(len(first))[-_COLUMNS_SEEN:]}):
        below = [row[j] for row in rest if j < len(row) and row[j] not in MISSING]
        if first[j] in MISSING or not below:
            continue
        if looks_numeric(first[j]):
            numbers.append(first[j])
        elif np.mean([looks_numeric(cell) for cell in below]) > 0.5 and first[j] not in below:
            return False
        else:  # P17 recurs in P18
            recurs.append(_DIGITS.sub("0", first[j]) in {_DIGITS.sub("0", cell) for cell in below})
    if 2 * sum(recurs) > len(recurs) or (len(numbers) > 1 and any(recurs)):
        return True
    return len(numbers) > len(recurs) and not _in_order(numbers, surely=bool(recurs))


def _in_order(cells: list[str], surely: bool) -> bool:
    """Names that are numbers, such as years or wavelengths, come in order. So may a few data, by chance."""
    try:
        steps = np.diff([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return False
    in_order = (steps > 0).all() or (steps < 0).all()
    return bool(in_order and (surely or len(steps) > 6 or (len(steps) > 1 and (steps == 1).all())))
