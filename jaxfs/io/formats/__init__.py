"""A reader for each format, and the choice between them."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from itertools import accumulate

import pandas as pd

from jaxfs.core.checks import unknown_name
from jaxfs.io.formats import attributes, catalogues, delimited, matrices, series_matrix, sheets
from jaxfs.io.formats.source import Loaded, Source, numbered
from jaxfs.io.formats.workbooks import WORKBOOKS

# The labels are numbers and the values hold no separator, so "2024-03-31 14:05,7" is no such row.
_LIBSVM_ROW = re.compile(
    r"(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:,|(?=\s)))++(?:\s+(?:qid|\d+):[^\s:,;|]+)++\s*(#|$)"
)


def load(source: Source) -> Loaded:
    """By the file's suffix, and for text, by its first lines."""
    reader = _reader_of(source)
    lines = {} if reader else delimited.first_lines(source)
    meant = [line.strip() for line in lines.values() if not line.lstrip().startswith(("%", "#"))]
    if source.suffix == ".arff" or (meant and meant[0].lower().startswith("@relation")):
        reader = attributes.read_arff
    elif meant and meant[0].startswith("!Series_" if source.skip_rows else ("!Series_", "!Sample_")):
        reader = series_matrix.read_series_matrix
    elif meant and 2 * sum(bool(_LIBSVM_ROW.match(line)) for line in meant if ":" in line) > len(meant):
        reader = matrices.read_libsvm
    _check_options(source, reader)
    return reader(source) if reader else delimited.read_delimited(source, lines)


def load_labels(source: Source) -> tuple[pd.DataFrame, str]:
    """The cells as they are written, names and all, and the decimal mark. There may be just one column."""
    source = replace(source, header=False, codes=["*"])
    reader = _reader_of(source)
    if reader not in {None, sheets.read_workbook}:
        raise ValueError(
            f"Labels and costs must be in a text file or a workbook, which {source.name} is not."
        )
    lines = {} if reader else delimited.first_lines(source)
    loaded = reader(source) if reader else delimited.read_delimited(source, lines, one_column=True)
    cells = loaded.frame.dropna(how="all").dropna(how="all", axis=1)
    decimal = source.decimal or loaded.decimal
    if cells.empty:
        raise source.no_rows()
    if cells.shape[1] > 1:
        return cells, decimal
    words = cells.iloc[:, 0].astype(str).str.strip().str.split(n=1, expand=True)
    if words.shape[1] == 2 and words[0].is_unique and words[1].notna().all():  # a sample, a space, a label
        return words.set_axis(numbered(2), axis=1), decimal
    return cells.reindex(range(cells.index[0], cells.index[-1] + 1)), decimal  # a blank label keeps its place


def _reader_of(source: Source) -> Callable[[Source], Loaded] | None:
    path, suffix = source.path, source.path.suffix.lower()
    if path.is_file() and suffix in {".pkl", ".pickle", ".joblib"}:
        raise ValueError(f"{source.name} is a pickle, which could run any code. Save it as CSV or Parquet.")
    if path.is_file():
        readers = {".parquet": _read_parquet, ".mat": matrices.read_matlab, ".npz": matrices.read_npz}
        return sheets.read_workbook if suffix in WORKBOOKS else readers.get(suffix)
    if str(path) in catalogues.BUNDLED:
        return catalogues.load_bundled
    if str(path).startswith("openml:"):
        return catalogues.fetch_openml
    if path.is_dir():
        raise ValueError(f"{str(path)!r} is a folder, not a table.")
    if path.exists():
        raise ValueError(f"{str(path)!r} is not a file on disk. Save the table first.")
    if suffix or len(path.parts) > 1:
        raise ValueError(f"There is no file {str(path)!r}.")
    raise unknown_name("file or bundled table", str(path), catalogues.BUNDLED)


def _check_options(source: Source, reader: object) -> None:
    """An option that would be ignored is refused."""
    is_grid = reader in {None, sheets.read_workbook}
    has_layout = reader in {attributes.read_arff, matrices.read_libsvm, catalogues.fetch_openml}
    misplaced = {
        "--sheet": source.sheet is not None and reader is not sheets.read_workbook,
        "--skip-rows": source.skip_rows and not is_grid,
        "--no-header": source.header is False and not is_grid,
        "--transpose": source.transpose and has_layout,
    }
    for flag in filter(misplaced.get, misplaced):
        raise ValueError(f"{flag} does not apply to the format of {source.name}.")


def _read_parquet(source: Source) -> Loaded:
    if find_spec("pyarrow") is None:
        raise source.needs("pyarrow")
    from pyarrow import parquet

    with source.parsed_as("Parquet"):
        sizes = parquet.read_metadata(source.path)
        source.check_size(sizes.num_rows, sizes.num_columns)
        n_bytes = sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups))
        source.check_text(n_bytes, n_cells := sizes.num_rows * sizes.num_columns)
        # Text that recurs is stored once, so only its rows show how much there is.
        texts = [each.path for each in sizes.schema if each.physical_type == "BYTE_ARRAY"]
        with parquet.ParquetFile(source.path) as file:
            for n_bytes in accumulate(batch.nbytes for batch in file.iter_batches(512, columns=texts)):
                source.check_text(n_bytes, n_cells)
        return Loaded(pd.read_parquet(source.path))
