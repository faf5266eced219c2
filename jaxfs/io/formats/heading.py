"""What the first rows of a text file or a sheet are: a title, the columns' names, or data."""

import re
from collections.abc import Sequence

import numpy as np

from jaxfs.io.cells import MISSING, looks_numeric
from jaxfs.io.columns import TARGET_NAMES
from jaxfs.io.formats.source import Source

Rows = dict[int, list[str]]  # the first rows that are not blank, by their numbers

_USUALLY_WITH_HEADER = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_DIGITS = re.compile(r"\d+")
_COLUMNS_SEEN = 50  # at each end


def names_in(rows: Rows, source: Source) -> list[str] | None:
    """The first row, unless it is data."""
    if not rows or (len(rows) == 1 and source.header is not False):
        raise source.no_rows()
    (number, first), *_ = rows.items()
    if source.header is False:
        return None
    n_filled = {number: sum(map(bool, row)) for number, row in rows.items()}
    usual = np.median(list(n_filled.values())[1:])
    problem = f"Row {number} of {source.name} should name its columns, but it looks like"
    if source.header is None and n_filled[number] <= usual / 2:
        n_above = next(number for number, count in n_filled.items() if count > usual / 2) - 1
        title = " ".join(first).strip()[:60]
        raise ValueError(f"{problem} a title: {title!r}. Leave it out with --skip-rows {n_above}.")
    if source.header or not _is_data(first, list(rows.values())[1:]):
        return first
    if source.suffix in _USUALLY_WITH_HEADER or (source.transpose and not looks_numeric(first[0])):
        raise ValueError(f"{problem} data. If it is, pass --no-header; if not, --header.")
    return None


def _is_data(first: list[str], rest: Sequence[list[str]]) -> bool:
    if any(cell.casefold() in TARGET_NAMES for cell in first):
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
