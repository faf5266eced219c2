"""Detecting a text file's cell separator, its quotation mark and its decimal mark."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxfs.data.written_numbers import looks_numeric
from jaxfs.io.formats.heading import Rows
from jaxfs.io.formats.source import Source

SEPARATORS = "\t;|, "  # a comma may also be a decimal mark, and a space part of anything
_QUOTED = re.compile(rf""""[^"]*"|(?<![^{SEPARATORS}])'(\\.|''|[^'\\])*'(?![^{SEPARATORS}])""")
_BETWEEN_NAMES = re.compile(r",\D")
_WITH_POINT = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")
_WITH_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_FEW_ROWS = 20
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_BELOW_A_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2}")


class Dialect(NamedTuple):
    """In the words of both csv and pandas."""

    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None


def dialect_of(lines: list[str], one_column: bool, source: Source) -> Dialect:
    """Single quotes count if no cell opens with a double one, and each that opens a cell closes it."""
    separator, text = _separator_of(lines, one_column, source), "".join(lines)
    edge = r"\s" if separator == " " else rf"\n{separator}"
    opening = rf"(?<![^{edge}]) *"
    rest, n_quoted = re.subn(rf"{opening}'(\\.|''|[^'\\\n])*' *(?![^{edge}])", "", text)
    if not n_quoted or re.search(rf"""{opening}['"]""", rest):
        return Dialect(separator, escapechar="\\" if _escapes_quotes(text, edge) else None)
    return Dialect(separator, "'", "\\" if "\\'" in text else None)


def _escapes_quotes(text: str, edge: str) -> bool:
    """R's write.table puts a backslash before a quotation mark within a cell, where others double it."""
    cell = rf'(?<![^{edge}]) *"(%s)*" *(?![^{edge}])'
    doubled, escaped = (cell % inside for inside in ('""|[^"]', r'\\.|[^"\\]'))
    return '\\"' in text and '"' in re.sub(doubled, "", text) and '"' not in re.sub(escaped, "", text)


def _separator_of(lines: list[str], one_column: bool, source: Source) -> str:
    """The first that most lines hold. Best if the first line does too, though that may be a title."""
    bare = [_QUOTED.sub('""', line.strip(" \n")).replace(",\t", ",") for line in lines]
    bare = [line.rstrip("\t") for line in bare] if bare[0].endswith("\t") else bare
    common = [each for each in SEPARATORS if 2 * sum(each in line for line in bare) >= len(bare)]
    if one_column:
        return next((each for each in common if each != " " and each in bare[0]), "\t")
    if not common:
        raise ValueError(
            f"{source.name} is not a table: its cells should be divided by commas, semicolons, "
            f"tabs or spaces, but it begins {lines[0].strip()[:60]!r}."
        )
    in_first = [each for each in common if each != " " and each in bare[0]]
    has_even_words = len({len(line.split()) for line in bare}) == 1
    if not in_first:
        return " " if has_even_words and " " in common else common[0]
    with_commas = (word for line in bare for word in line.split() if "," in word)
    if common == [",", " "] and all(map(_WITH_COMMA.fullmatch, with_commas)):
        return " "
    if common == ["\t", " "] and has_even_words and all(map(looks_numeric, bare[0].split())):
        return " "  # columns lined up with both
    if in_first == ["|", ","] and len(_BETWEEN_NAMES.findall(bare[0])) > bare[0].count("|"):
        return ","
    return in_first[0]


def decimal_mark(rows: Rows, separator: str, source: Source) -> str:
    if separator == ",":
        return "."
    cells = {cell for row in rows.values() for cell in row}
    commas = [cell for cell in cells if _WITH_COMMA.fullmatch(cell)]
    # A few new rows may lack the number below a thousand that would raise the doubt, so they are lent one.
    marked = [cell for cell in cells if _WITH_COMMA.fullmatch(cell) or _WITH_POINT.fullmatch(cell)]
    if source.needed and len(rows) < _FEW_ROWS and all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
        rows = rows | {0: ["1"] * max(map(len, rows.values()))}
    if separator != ";":
        commas = [cell for cell in commas if not _MAYBE_THOUSANDS.fullmatch(cell)]
    elif doubtful := next(filter(None, map(_with_thousands, zip(*rows.values(), strict=False))), None):
        raise ValueError(
            f"In {source.name}, {doubtful!r} may hold a thousands separator. "
            "If so, save the column as plain numbers. If it is a decimal mark, name it with --decimal."
        )
    return "," if commas and not any(map(_WITH_POINT.fullmatch, cells)) else "."


def _with_thousands(column: Sequence[str]) -> str | None:
    """Beside 980, 1.250 is doubtful: a program that wrote decimals would give 1.25, or else 980.000."""
    with_mark = [cell for cell in column if "." in cell or "," in cell]
    if all(map(_MAYBE_THOUSANDS.fullmatch, with_mark)) and any(map(_BELOW_A_THOUSAND.fullmatch, column)):
        return next((cell for cell in with_mark if cell.endswith("0")), None)
    return None
