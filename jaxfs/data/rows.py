"""What comes with each row of a table: its weight, and its label."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs._utils.text import warn
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.frames import names_and_length
from jaxfs.data.target import as_column

Weights = Float[np.ndarray, " n"]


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


def row_labels(X: TableLike) -> pd.Index:
    """A frame's index, or else positions."""
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(names_and_length(X)[1])


def misalignments(**given: TableLike | TargetLike) -> Iterator[str]:
    """Rows are paired by position, as in scikit-learn, whereas pandas would pair them by label."""
    indexes = [
        (name, each.index) for name, each in given.items() if isinstance(each, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        first, labels = indexes[0]
        if len(index) == len(labels) and not index.equals(labels) and set(index) == set(labels):
            yield (
                f"The index of {name} holds the labels of {first}'s in another order, but rows are paired by "
                f"position. To pair them by label, pass {name}.loc[{first}.index]."
            )


def warn_if_misaligned(**given: TableLike | TargetLike) -> None:
    warn(misalignments(**given), stacklevel=4)
