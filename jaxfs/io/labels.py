"""A target that is kept in a file of its own."""

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.data.written_numbers import looks_numeric
from jaxfs.io.cells import with_tidy_text
from jaxfs.io.columns import TARGET_NAMES, default_target, find_column, matching, with_names
from jaxfs.io.formats import Source, load_labels
from jaxfs.io.formats.source import without_flags

_OF_THE_TABLE_ALONE = ("--skip-rows", "--drop", "--sheet")


class Labels:
    """One column is taken in order. With more, the first names the samples, in any order."""

    def __init__(self, source: Source) -> None:
        with without_flags(*_OF_THE_TABLE_ALONE):
            self.cells, self.decimal = load_labels(source)  # as they are written, names and all
        self.codes = source.codes
        self.file_name, self.name_samples = source.name, self.cells.shape[1] > 1

    def in_order(self, rows: pd.Index) -> pd.Series:
        cells = self.cells.iloc[:, 0]
        first, counts = str(cells.iloc[0]).strip(), cells.iloc[1:].value_counts()
        may_be_name = not looks_numeric(first) and cells.iloc[0] not in counts
        has_name = may_be_name and len(cells) == len(rows) + 1
        in_table = f"but the table has {len(rows)}."
        if len(cells) - has_name != len(rows):
            raise ValueError(f"{self.file_name} has {len(cells)} rows of labels, {in_table}")
        if may_be_name and not has_name and (first.casefold() in TARGET_NAMES or counts.min() > 1):
            raise ValueError(
                f"{self.file_name} has {len(cells) - 1} rows of labels under {first!r}, "
                f"{in_table} If {first!r} is itself a label, put a name above it."
            )
        return self._tidy(cells.iloc[int(has_name) :].rename(first if has_name else "target")).set_axis(rows)

    def of_samples(self, samples: pd.Index, target: str | None) -> pd.Series:
        cells, keys, wanted = self.cells, _as_keys(self.cells.iloc[:, 0]), _as_keys(samples)
        if wanted.has_duplicates and keys[0].casefold() != str(samples.name).casefold():
            raise ValueError(
                f"The table's first column must name the samples of {self.file_name}, "
                f"but {samples.name!r} has repeats. If rows do share a sample, "
                "give that column the same name in both files."
            )
        if keys[0] not in wanted:
            cells, keys = with_names(cells.iloc[1:].set_axis(cells.iloc[0].fillna(""), axis=1)), keys[1:]
        if len(lacking := wanted.difference(keys, sort=False)):
            raise ValueError(f"The first column of {self.file_name} lacks the samples {listing(lacking)}.")
        if len(repeated := keys[keys.duplicated()]):
            raise ValueError(f"{self.file_name} names the samples {listing(repeated)} more than once.")
        names = cells.columns
        if target is None and len(names) > 2 and not names.str.casefold().isin(TARGET_NAMES).any():
            raise ValueError(
                f"{self.file_name} has several labels: {listing(names[1:], 10)}. Choose one with --target."
            )
        name = default_target(names) if target is None else find_column(names, target, "target")
        return self._tidy(cells[name]).iloc[keys.get_indexer(wanted)].set_axis(samples)

    def _tidy(self, cells: pd.Series) -> pd.Series:
        codes = [name for each in self.codes for name in matching([cells.name], each)]
        with without_flags(*_OF_THE_TABLE_ALONE):
            return with_tidy_text(cells.to_frame(), codes, self.decimal).iloc[:, 0]


def _as_keys(cells: pd.Series | pd.Index) -> pd.Index:
    return pd.Index([str(cell).strip() for cell in cells])
