"""What comes with each row of a table: the target, a group and a weight."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.model_selection import PredefinedSplit

from jaxfs.data.aliases import CV, TableLike, TargetLike
from jaxfs.data.frames import names_and_length, take_rows
from jaxfs.data.splits import Rows, checked_folds
from jaxfs.data.target import as_column, as_rows

Weights = Float[np.ndarray, " n"]


class Sample(NamedTuple):
    X: TableLike
    y: TargetLike
    groups: TargetLike = None
    weights: Weights | None = None

    def take(self, rows: Rows) -> "Sample":
        return Sample._make(None if each is None else take_rows(each, rows) for each in self)


def weighted_sample(
    X: TableLike, y: TargetLike, groups: TargetLike, sample_weight: TargetLike, cv: CV = None
) -> tuple[Sample, CV]:
    """Without the rows of weight zero, so that nothing is learnt from them. Fixed splits are renumbered."""
    warn_if_misaligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
    if sample_weight is None:
        return Sample(X, y, groups), cv
    _, n_rows = names_and_length(X)
    weights = encode_weights(sample_weight, n_rows)
    kept, sample = weights > 0, Sample(X, y, groups, weights)
    if not kept.all():
        groups = None if groups is None else as_column("groups", "group", groups, n_rows)
        sample = Sample(X, as_rows(y, n_rows), groups, weights).take(np.flatnonzero(kept))
        if isinstance(cv, list | tuple | PredefinedSplit):
            folds = checked_folds(cv.split() if isinstance(cv, PredefinedSplit) else cv, n_rows)
            cv = [tuple(np.cumsum(kept)[rows[kept[rows]]] - 1 for rows in fold) for fold in folds]
    return sample._replace(weights=None) if (weights[kept] == 1).all() else sample, cv


def row_labels(X: TableLike, sample_weight: TargetLike = None) -> pd.Index:
    """A frame's index, or else positions, of the rows that `weighted_sample` keeps."""
    labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(names_and_length(X)[1])
    return labels if sample_weight is None else labels[encode_weights(sample_weight, len(labels)) > 0]


def encode_weights(sample_weight: TargetLike, n_rows: int) -> Weights:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    column = as_column("sample_weight", "weight", sample_weight, n_rows)
    if (missing := column.isna()).any():
        raise ValueError(f"sample_weight is missing (NaN) in row {column.index[np.argmax(missing)]}.")
    try:
        weights = column.to_numpy(np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if (wrong := (weights < 0) | np.isinf(weights)).any():
        row = np.argmax(wrong)
        raise ValueError(
            f"sample_weight cannot be negative or infinite, but is {weights[row]} in row {column.index[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so no row is left.")
    return weights


def warn_if_misaligned(**given: TableLike | TargetLike) -> None:
    """Rows are paired by position, as in scikit-learn, whereas pandas would pair them by label."""
    indexes = [
        (name, each.index) for name, each in given.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        first, labels = indexes[0]
        if len(index) == len(labels) and not index.equals(labels) and set(index) == set(labels):
            warnings.warn(
                f"The index of {name} holds the labels of {first}'s in another order, but rows are paired by "
                f"position. To pair them by label, pass {name}.loc[{first}.index].",
                stacklevel=4,
            )
