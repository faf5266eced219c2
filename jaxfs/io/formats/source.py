"""A file with the options for reading it, and what a reader makes of it."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from jaxfs._utils.row_ranges import format_rows, parse_rows
from jaxfs.core.checks import check_count, check_name
from jaxfs.data.sparse import is_large
from jaxfs.io.columns import find_spellings

MAX_CELLS, MAX_COLUMNS = 250_000_000, 1_000_000
_FULLEST = 0.25  # share of stored cells, from which a table is as well dense
_NUMBER_LENGTH = 25  # characters, with a separator
_SHORT_TEXT = 2**20  # characters, which pass any limit

RowsToSkip = int | str | Iterable[int]


class LimitError(ValueError):
    """A file is too large to be read."""


class Loaded(NamedTuple):
    frame: pd.DataFrame  # its text is not yet tidy
    targets: Sequence[str] = ()  # the format's own, of which the first is the default
    decimal: str = "."
    not_features: Sequence[str] = ()  # by the format's word, such as a file's other labels
    weights: pd.Series | None = None
    row_numbers: pd.Index | None = None  # where --skip-rows applies
    all_numbers: pd.Index | None = None  # with those of blank rows, once these are dropped
    is_turned: bool = False  # whether the reader has seen to --transpose
    lacks_target: str = ""  # why the last column is no candidate, should `targets` be empty
    lists_entries: bool = False  # whether the file has only the cells that are not 0, and no list of columns


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(names) != 1:
            raise ValueError(f"{path.name} holds {len(names)} files. Unpack it, and name one.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str = "utf-8-sig"
    header: bool | None = None
    skip_rows: Collection[int] = ()  # counted from 1
    sheet: str | int | None = None
    decimal: str | None = None
    transpose: bool = False
    codes: Collection[str] = ()  # columns whose cells stay as they are written
    max_cells: int = MAX_CELLS
    max_columns: int = MAX_COLUMNS
    names_samples: bool = False  # whether its first column is the key to a file of labels
    needed: Collection[str] = ()  # a model's columns, whose names show which row is the header
    categories: Collection[object] = ()  # a model's, which are no missing values even if one is NA

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        """In lower case, and without that of its compression."""
        path = Path(self.name.lower())
        return path.with_suffix("").suffix if path.suffix in _UNPACKERS else path.suffix

    @property
    def may_hide_codes(self) -> bool:
        """Whether 1.1 and 1.10 may differ. A named decimal mark, or a model, settles that they do not."""
        return self.decimal is None and not self.needed

    def has_needed_names(self, row: Sequence[str]) -> bool:
        """New rows may be too few to tell a header by its looks."""
        return bool(self.needed) and None not in find_spellings(self.needed, row)

    def check_size(self, n_rows: int, n_columns: int, n_stored: int | None = None) -> None:
        """Of a sparse table, only the stored cells count."""
        if (width := max(n_columns, n_rows * self.transpose)) > self.max_columns:
            raise LimitError(
                f"{self.name} has at least {width:,} columns, and the limit is {self.max_columns:,}. "
                "If that is no mistake, raise it with --max-columns."
            )
        if (n_cells := n_rows * n_columns if n_stored is None else n_stored) > self.max_cells:
            raise LimitError(
                f"{self.name} has at least {n_cells:,} cells, and the limit is {self.max_cells:,}. "
                "Each takes 8 bytes or more. Raise the limit with --max-cells."
            )

    def check_text(self, n_characters: int, n_cells: int = 0) -> None:
        """Reading copies text several times, so what is too long for `n_cells` numbers counts as cells."""
        if n_cells + (n_characters - _SHORT_TEXT - _NUMBER_LENGTH * n_cells) // 2 > self.max_cells:
            raise LimitError(
                f"{self.name} unpacks to at least {n_characters:,} bytes, and would take more memory than "
                f"the limit of {self.max_cells:,} cells allows. Raise the limit with --max-cells."
            )

    def measure(self, n_rows_in: Callable[[str], int], width: int = 1, n_rows: int = 0) -> int:
        """Adds the rows of each part of the text to `n_rows`, and stops at a limit. It keeps no text."""
        n_characters = 0
        with self.text() as file:
            while part := file.read(2**18):
                n_rows, n_characters = n_rows + n_rows_in(part), n_characters + len(part)
                self.check_size(n_rows, width)
                self.check_text(n_characters, max(n_rows + 1, 0) * width)
        return n_rows

    def keeps_sparse(self, n_rows: int, n_columns: int, n_stored: int) -> bool:
        """Whether a sparse table is too large to be made dense. It checks the size either way."""
        shape = (n_columns, n_rows) if self.transpose else (n_rows, n_columns)
        keeps = is_large(*shape) and n_stored < _FULLEST * n_rows * n_columns
        self.check_size(n_rows, n_columns, n_stored if keeps else None)
        return keeps

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        unpack = _UNPACKERS.get(self.path.suffix.lower())
        try:
            with unpack(self.path) if unpack else self.path.open("rb") as raw:
                yield io.TextIOWrapper(raw, self.encoding)
        except UnicodeError as error:
            raise self.not_text() from error
        except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{self.name} cannot be {'unpacked' if unpack else 'read'}: {error}") from error

    def not_text(self) -> ValueError:
        return ValueError(
            f"{self.name} is not text in the encoding {self.encoding}. Name its encoding with --encoding, "
            "such as cp1252 or utf-16. If it has another format, give it that suffix, such as .xlsx."
        )

    def skipping(self, numbers: Iterable[int]) -> str:
        """The flag that leaves out these rows, and those that are left out already."""
        return f"--skip-rows {format_rows([*self.skip_rows, *numbers])}"

    def no_rows(self) -> ValueError:
        return ValueError(f"{self.name} has no rows of data.")

    @contextmanager
    def parsed_as(self, form: str) -> Iterator[None]:
        """Around a library's call. On a damaged file, libraries raise errors of every kind."""
        try:
            yield
        except (MemoryError, LimitError):
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            raise ValueError(f"{self.name} cannot be read as {form}: {cause}") from error

    def needs(self, package: str) -> ValueError:
        return ValueError(f"Reading {self.name} needs {package}: pip install {package}")


@contextmanager
def without_flags(*flags: str) -> Iterator[None]:
    """Where these flags do not reach the file, errors must not advise them."""
    try:
        yield
    except ValueError as error:
        sentences = re.split(r"(?<=\.) (?=[A-Z])", str(error))
        kept = [each for each in sentences if not any(flag in each for flag in flags)]
        if not kept or kept == sentences:
            raise
        raise ValueError(" ".join([*kept, "The file itself must be changed."])) from None


def source_of(path: str | os.PathLike[str], *, skip_rows: RowsToSkip = 0, **options: Any) -> Source:
    """From a user's options, which it checks."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"read_table takes a path or a name, not a {type(path).__name__}.")
    source = Source(Path(path).expanduser(), **options)
    check_name("decimal", source.decimal, (None, ".", ","))
    try:
        "".encode(source.encoding)
    except LookupError as error:
        raise ValueError(f"Unknown encoding {source.encoding!r}.") from error
    skipped: Collection[int]
    rows = parse_rows(skip_rows) if isinstance(skip_rows, str) else skip_rows
    if isinstance(rows, Iterable):
        skipped = {check_count("A row of skip_rows", number) for number in rows}
    else:
        skipped = range(1, 1 + check_count("skip_rows", rows, minimum=0))
    check_count("max_cells", source.max_cells)
    check_count("max_columns", source.max_columns)
    encoding = "utf-8-sig" if codecs.lookup(source.encoding).name == "utf-8" else source.encoding
    return replace(source, encoding=encoding, skip_rows=skipped)


def numbered(n_columns: int, first: int = 1) -> list[str]:
    """Names for columns that have none."""
    return [f"column {number}" for number in range(first, first + n_columns)]
