"""Tables that are in a study twice, and would count double in its tests."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import Scaling
from jaxfs.studies.tables import StudyTable

_SHARED_ROWS, _SAME_LABELS = 0.8, 0.99


def find_duplicates(tables: list[StudyTable]) -> Iterator[str]:
    """Whatever the order and names of rows, columns and classes. One may be scaled, or part of the other."""
    for one, other in combinations(tables, 2):
        first, second = one.dataset, other.dataset
        if len(first.names) == len(second.names) and len(first.target.classes) == len(second.target.classes):
            views = zip(_views(first), _views(second), strict=True)
            if one.hash == other.hash or any(_agree(*pair, bool(first.target.classes)) for pair in views):
                yield f"{one.name} and {other.name} hold the same data, which counts twice in every test."


def _views(table: Dataset) -> Iterator[pd.Series]:
    """The targets by a hash of each row: of its numbers, and of all its cells scaled."""
    numbers = np.nan_to_num(table.values()[:, ~table.nominal])
    # Coarse enough that rounding seldom parts two copies of a row.
    scaled = table.scaler(Scaling())(table.values())
    scaled = (scaled - scaled.min(axis=0)) / np.maximum(np.ptp(scaled, axis=0), np.finfo(float).tiny)
    summaries = np.stack([(scaled**power).sum(axis=1) for power in (1, 2, 3)], axis=1).round(3)
    for view in np.sort(numbers, axis=1).astype(np.float32), summaries:
        yield pd.Series(table.target.single.values, [row.tobytes() for row in view])


def _agree(one: pd.Series, other: pd.Series, has_classes: bool) -> bool:
    n_rows = min(len(one), len(other))
    one, other = (each[~each.index.duplicated(keep=False)] for each in (one, other))
    pairs = pd.concat([one, other], axis=1, join="inner")
    if len(pairs) < max(_SHARED_ROWS * min(len(one), len(other)), n_rows / 4):
        return False
    if not has_classes:
        return bool(abs(pairs[0].corr(pairs[1])) > 1 - 1e-6)
    counts = pd.crosstab(pairs[0], pairs[1]).to_numpy()
    return bool(min(counts.max(axis=axis).sum() for axis in (0, 1)) >= _SAME_LABELS * len(pairs))
