"""A new table's cells in the form that a model was fitted on, with what is doubtful in each row."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from sklearn.utils import gen_batches

from jaxfs.core.checks import listing
from jaxfs.data.aliases import TableLike
from jaxfs.data.frames import as_frame, names_and_length, take_columns
from jaxfs.data.rows import row_labels
from jaxfs.data.sparse import with_dense
from jaxfs.deployment.inputs import Input

_MOST_CELLS = 2**22  # of the rows that are encoded at once, with a column for each category


class NewTable(NamedTuple):
    frame: pd.DataFrame
    labels: pd.Index
    flags: Shaped[np.ndarray, " n"]  # text
    notices: list[str]
    batch_size: int

    @classmethod
    def of(cls, X: TableLike, inputs: Sequence[Input], n_features: int) -> Self:
        """`n_features` are those of the table that the selector saw."""
        X, names = _as_table(X), [each.name for each in inputs]
        given, columns = dense_columns(X, names, _positions(X, inputs, n_features)), {}
        flags, notices = np.full(len(given), "", object), []
        for each in inputs:
            values, is_new = each.conformed(given[each.name])
            columns[each.name] = values.reset_index(drop=True)
            for doubt, rows in each.doubts(values, is_new).items():
                flags[rows] = np.where(flags[rows] == "", doubt, flags[rows] + f"; {doubt}")
                examples = values[rows].dropna().unique().tolist()
                shown = f": {listing(examples)}" if examples else ""
                notices.append(f"In {rows.sum()} of {len(rows)} rows, {doubt}{shown}.")
        batch_size = max(1, _MOST_CELLS // sum(1 + len(each.categories) for each in inputs))
        return cls(pd.DataFrame(columns), row_labels(X), flags, notices, batch_size)

    @property
    def batches(self) -> list[slice]:
        return list(gen_batches(len(self.frame), self.batch_size))


def _as_table(X: TableLike) -> TableLike:
    """A Series or a dict of values is one row."""
    if isinstance(X, pd.Series):
        return pd.DataFrame([X.to_dict()], [0 if X.name is None else X.name])
    if isinstance(X, Mapping):
        return pd.DataFrame(dict(X) if any(map(np.ndim, X.values())) else [dict(X)])
    return X


def _positions(X: TableLike, inputs: Sequence[Input], n_features: int) -> list[int]:
    names, needed = names_and_length(X)[0], [each.name for each in inputs]
    is_numbered = names == tuple(map(str, range(len(names)))) and not {*needed} & {*names}
    if hasattr(X, "columns") and not is_numbered:
        if lacking := [name for name in needed if name not in names]:
            raise ValueError(f"The table lacks columns that the model needs: {listing(lacking, 20)}.")
        if repeated := [name for name in needed if names.count(name) > 1]:
            raise ValueError(f"Several columns are named {listing(repeated)}, which the model needs.")
        return list(map(names.index, needed))
    if len(names) not in {len(inputs), n_features}:
        raise ValueError(
            f"X has {len(names)} columns and no names. Give the model's {len(inputs)} columns, or "
            f"all {n_features} that the selector saw."
        )
    return [each.position for each in inputs] if len(names) == n_features else [*range(len(names))]


def dense_columns(X: TableLike, names: list[str], positions: Iterable[int]) -> pd.DataFrame:
    """Dense, and in this order."""
    positions = np.array(list(positions))
    some = take_columns(X, np.isin(np.arange(len(names_and_length(X)[0])), positions))
    frame = as_frame(some).infer_objects().iloc[:, np.argsort(np.argsort(positions))].set_axis(names, axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"Several chosen columns are named {listing(frame.columns[frame.columns.duplicated()])}."
        )
    return with_dense(frame, names)
