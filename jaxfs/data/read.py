"""Tables from files, and scikit-learn's bundled ones."""

import csv
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxfs._checks import unknown_name

BUNDLED = ("breast_cancer", "wine", "digits", "iris", "diabetes")
TARGET_NAMES = ("target", "label", "class")
_SEPARATORS = ",;\t|"
_GAPS = ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "<NA>"]
# This separator never occurs in text, so each line is one cell.
_WHOLE_LINES = {
    "sep": "\x1f",
    "quoting": csv.QUOTE_NONE,
    "names": ["line"],
    "dtype": str,
    "na_filter": False,
    "skip_blank_lines": False,
}
_MOSTLY = 0.9  # the share of numbers from which a column's words are taken for mistakes
_FORMATTED = r"[-+]?[$€£]?(\d+|\d{1,3}([,. '\xa0\u202f]\d{3})+)([.,]\d+)? ?[%$€£]?"


def read_table(
    source: str | os.PathLike[str],
    target: str | None = None,
    *,
    nominal: str | Iterable[str] = (),
    encoding: str = "utf-8-sig",
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV or TSV file, compressed or not, a Parquet file, or one of scikit-learn's bundled tables.

    `target` names the column to predict. By default it is the one named target, label or class, else the
    last. A file's `nominal` columns hold codes, which are kept as text: 1.1 and 1.10 stay apart.
    Returns the other columns and the target, indexed by their row numbers in the file.
    """
    return split_target(
        read_frame(source, [nominal] if isinstance(nominal, str) else list(nominal), encoding), target
    )


def read_frame(
    source: str | os.PathLike[str], nominal: Sequence[str] = (), encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    path, codes = Path(source), {name.strip().casefold() for name in nominal}
    if path.is_file() and path.suffix.lower() == ".parquet":
        frame = _read_parquet(path, codes)
    elif path.is_file():
        frame = _read_delimited(path, encoding, codes)
    elif str(source) in BUNDLED:
        frame = _load_bundled(str(source))
    elif path.is_dir():
        raise ValueError(f"{str(source)!r} is a folder, not a table.")
    elif path.suffix or len(path.parts) > 1:
        raise ValueError(f"There is no file {str(source)!r}.")
    else:
        raise unknown_name("file or bundled table", str(source), BUNDLED)
    for name in nominal:
        find_column(frame, name, "")
    return frame


def split_target(frame: pd.DataFrame, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
    name = find_column(frame, target, "target") if target is not None else _default_target(frame)
    # The copy joins the columns in blocks. One block a column makes every use of a wide table slow.
    return frame.drop(columns=name).copy(), frame[name]


def find_column(frame: pd.DataFrame, name: str, what: str) -> str:
    """The column of that name; in another letter case, if there is only one such."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if column.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise unknown_name(f"{what} column".strip(), name, frame.columns)
    return matches[0]


def _default_target(frame: pd.DataFrame) -> str:
    named = [column for name in TARGET_NAMES for column in frame.columns if column.casefold() == name]
    return named[0] if named else frame.columns[-1]


def _load_bundled(name: str) -> pd.DataFrame:
    from sklearn import datasets

    table = getattr(datasets, f"load_{name}")(as_frame=True)
    if hasattr(table, "target_names"):
        return table.frame.assign(target=table.target_names[table.target])
    return table.frame


def _read_parquet(path: Path, nominal: set[str]) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path).rename(columns=str)
    except ImportError as error:
        raise ValueError(f"Reading {path.name} needs pyarrow: pip install pyarrow") from error
    except (OSError, ValueError) as error:
        raise ValueError(f"{path.name} cannot be read as Parquet: {error}") from error
    return with_tidy_text(frame, nominal)


def with_tidy_text(frame: pd.DataFrame, nominal: Collection[str] = ()) -> pd.DataFrame:
    """A copy whose columns of text are read as those of a CSV file are: "?" is a gap, and "1.5" a number."""
    frame = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O" and pd.api.types.infer_dtype(frame[name]) == "string":
            frame[name] = _tidy_text(frame[name], name, name.casefold() in nominal, decimal_commas=False)
    return frame


def _read_delimited(path: Path, encoding: str, nominal: set[str]) -> pd.DataFrame:
    def read(**options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(path, encoding=encoding, header=None, skipinitialspace=True, **options)
        except UnicodeError as error:
            raise ValueError(
                f"{path.name} is not text in the encoding {encoding}. Save it as CSV UTF-8, or name its "
                "encoding with --encoding (encoding= in Python), such as cp1252 or utf-16."
            ) from error
        except LookupError as error:
            raise ValueError(f"Unknown encoding {encoding!r}.") from error
        except (
            EOFError,
            ImportError,
            lzma.LZMAError,
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise ValueError(f"{path.name} cannot be unpacked: {error}") from error
        except pd.errors.EmptyDataError as error:
            raise ValueError(f"{path.name} has no rows of data.") from error
        except pd.errors.ParserError as error:
            raise ValueError(
                f"{path.name} is not a table with one row of names: {str(error).strip()}"
            ) from error

    lines = read(nrows=50, **_WHOLE_LINES)["line"]
    filled = lines[lines.str.strip(_SEPARATORS + ' "') != ""]
    if filled.empty:
        raise ValueError(f"{path.name} has no rows of data.")
    n_above, separator = (
        filled.index[0],
        max(_SEPARATORS, key=lambda s: len(next(csv.reader(filled, delimiter=s)))),
    )
    names = read(sep=separator, skiprows=n_above, nrows=1, dtype=str, na_filter=False).iloc[0].str.strip()
    if (names != "").sum() < 2:
        raise ValueError(
            f"The first row of {path.name} should name its columns, divided by commas, semicolons or tabs, "
            f"but it reads {filled.iloc[0][:60]!r}. Remove any title or comment above the names."
        )
    width = len(names)
    if (first := read(sep=separator, skiprows=n_above + 1, nrows=1, dtype=str)).iloc[0, width:].notna().any():
        raise ValueError(f"{path.name} names {width} columns, but its first row has {first.shape[1]} cells.")
    as_text = [j for j, name in enumerate(names) if name.casefold() in nominal]
    cells = read(
        sep=separator,
        skiprows=n_above + 1,
        names=range(width + 1),  # room for a separator at the end of a row
        index_col=False,
        dtype=dict.fromkeys(as_text, str),
        na_values=_GAPS,
        keep_default_na=False,
        skip_blank_lines=False,
        low_memory=False,
    )
    cells.index += n_above + 2
    # Beside decimal points, a comma might separate thousands.
    decimal_commas = separator != "," and not (cells.select_dtypes(float) % 1 > 0).any(axis=None)
    return _tidy(cells, [*names, ""], as_text, decimal_commas)


def _tidy(cells: pd.DataFrame, names: list[str], as_text: list[int], decimal_commas: bool) -> pd.DataFrame:
    if cells.iloc[:, -1].notna().any():
        raise ValueError(f"Row {cells.iloc[:, -1].first_valid_index()} has more cells than there are names.")
    for j, dtype in enumerate(cells.dtypes):
        if dtype.kind == "O":
            cells[j] = _tidy_text(cells[j], names[j], j in as_text, decimal_commas)
    cells = cells.dropna(how="all")
    if cells.empty:
        raise ValueError("The table has no rows of data.")
    # An unnamed first column is the row labels that pandas and R write.
    kept = [j for j, name in enumerate(names) if name or (j > 0 and cells[j].notna().any())]
    columns = pd.Index([names[j] or f"column {j + 1}" for j in kept])
    if _are_data(columns):
        raise ValueError("The first row holds numbers, where it should name the columns. Add a row of names.")
    if columns.has_duplicates:
        raise ValueError(f"Several columns are named {columns[columns.duplicated()][0]!r}. Rename them.")
    return cells[kept].set_axis(columns, axis=1)


def _tidy_text(column: pd.Series, name: str, holds_codes: bool, decimal_commas: bool) -> pd.Series:
    text = column.astype(str).str.strip().where(column.notna())
    text = text.mask(text.isin(_GAPS))
    return text if holds_codes else _numbers_or_text(text, name, decimal_commas)


def _are_data(names: pd.Index) -> bool:
    """Whether the names are a row of data. Names that are numbers, such as wavelengths, come in order."""
    numbers = pd.to_numeric(names.to_series(), errors="coerce").dropna()
    in_order = numbers.is_unique and (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing)
    return (
        len(numbers) > len(names) / 2 and not in_order and not names.str.casefold().isin(TARGET_NAMES).any()
    )


def _numbers_or_text(text: pd.Series, name: str, decimal_commas: bool) -> pd.Series:
    has_points = text.str.contains(".", regex=False, na=False).any()
    spelt = text.str.replace(",", ".") if decimal_commas and not has_points else text
    is_number = pd.to_numeric(spelt, errors="coerce").notna()
    words = text[text.notna() & ~is_number]
    if words.empty:
        numbers = pd.to_numeric(spelt)
        return numbers if numbers.dtype.kind in "iu" else spelt.astype(object).astype(np.float64)
    formatted = words.astype(object).str.fullmatch(_FORMATTED)
    if is_number.sum() + formatted.sum() >= _MOSTLY * text.count():
        remedy = (
            "Save the column as plain numbers: one kind of decimal mark, no thousands separators or signs."
            if formatted.iloc[0]
            else "Correct the cell or empty it; if the row holds units or totals, remove it. "
            "If the column holds codes, name it with --nominal (nominal= in Python)."
        )
        raise ValueError(
            f"Column {name!r} holds numbers, but row {words.index[0]} has {words.iloc[0]!r}. {remedy}"
        )
    return text
