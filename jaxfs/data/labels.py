"""A target that is kept in a file of its own."""

import pandas as pd

from jaxfs._checks import listing
from jaxfs.data.cells import with_tidy_text
from jaxfs.data.columns import default_target, find_column, with_names
from jaxfs.data.formats import load_labels
from jaxfs.data.formats.source import Source


def with_labels(frame: pd.DataFrame, source: Source, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """One column of labels is taken in order. With more, the first names the samples, in any order."""
    cells, decimal = load_labels(source)
    if cells.shape[1] == 1:
        has_name = len(cells) == len(frame) + 1 and cells.iloc[0, 0] not in set(cells.iloc[1:, 0])
        if len(cells) - has_name != len(frame):
            raise ValueError(
                f"{source.name} has {len(cells)} rows of labels, but the table has {len(frame)}."
            )
        labels = cells.iloc[int(has_name) :].set_axis([cells.iloc[0, 0] if has_name else "target"], axis=1)
        return frame, with_tidy_text(labels, (), decimal).iloc[:, 0].set_axis(frame.index)

    keys = _as_keys(cells.iloc[:, 0])
    if frame.index.dtype.kind in "iu":  # row numbers, so the first column must name the samples
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0])
    samples = _as_keys(frame.index)
    if keys[0] not in samples:
        cells, keys = with_names(cells.iloc[1:].set_axis(cells.iloc[0].fillna(""), axis=1)), keys[1:]
    if len(lacking := samples.difference(keys, sort=False)):
        raise ValueError(f"The first column of {source.name} lacks the samples {listing(lacking)}.")
    if keys.has_duplicates:
        raise ValueError(
            f"{source.name} names the samples {listing(keys[keys.duplicated()])} more than once."
        )
    name = default_target(cells.columns) if target is None else find_column(cells.columns, target, "target")
    labels = with_tidy_text(cells[[name]], (), decimal)[name]
    return frame, labels.iloc[keys.get_indexer(samples)].set_axis(frame.index)


def _as_keys(cells: pd.Series | pd.Index) -> pd.Index:
    return pd.Index([str(cell).strip() for cell in cells])
