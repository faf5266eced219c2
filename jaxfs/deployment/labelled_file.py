"""A file of new rows with their targets, and any groups, times and weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from jaxfs.data.aliases import Label, TargetLike
from jaxfs.data.target import SURVIVAL
from jaxfs.io.columns import find_column, find_spellings
from jaxfs.io.new_rows import NewRows
from jaxfs.io.row_facts import as_events, as_weights

Reader = Callable[[Mapping[str, Sequence[Label] | None]], NewRows]


class Wanted(NamedTuple):
    """Columns, by name."""

    targets: list[str]  # in survival the events, maybe as in "status=2", and then the times
    groups: str | None
    time: str | None
    weights: str | None
    in_training: tuple[str | None, str | None]  # the groups and the time, which count if the file has them


def read_labelled(
    read: Reader, wanted: Wanted, task: str, classes: Sequence[Label]
) -> tuple[pd.DataFrame, TargetLike, pd.Series | None, pd.Series | None, pd.Series | None, list[str]]:
    """X, y, the groups, the time, the weights and any notices. Rows with no target are left out."""
    targets, code = list(wanted.targets), None
    if targets == ["the target"] or (task == SURVIVAL and len(targets) != 2):
        flags = "--target, and that of the events with --event" if task == SURVIVAL else "--target"
        raise ValueError(f"The model does not know its target's name. Name that column with {flags}.")
    if task == SURVIVAL and "=" in targets[0]:
        targets[0], _, code = targets[0].rpartition("=")
    needed = dict.fromkeys(filter(None, [*targets, wanted.weights])) | {
        name: classes for name in targets if classes
    }
    rows = read(needed)
    is_known = rows.features[targets].notna().all(axis=1).to_numpy()
    if not is_known.any():
        raise ValueError(f"The target {targets[-1]!r} is empty in every row.")
    X, cells = rows.features[is_known], rows.cells[is_known]
    y = pd.concat([as_events(X[targets[0]], code), X[targets[1]]], axis=1) if task == SURVIVAL else X[targets]

    def column(flag: str, name: str | None, in_training: str | None) -> pd.Series | None:
        if name is None and in_training is not None:
            name = find_spellings([in_training], cells.columns)[0]
        return None if name is None else cells[find_column(cells.columns, name, flag)]

    groups, time = map(column, ("--groups", "--time"), (wanted.groups, wanted.time), wanted.in_training)
    notices = [f"Rows with no target are left out: {sum(~is_known)} of {len(is_known)}."] * (
        not is_known.all()
    )
    if groups is None and wanted.in_training[0]:
        notices.append(
            f"The table lacks the groups' column {wanted.in_training[0]!r}, so the interval takes its rows "
            "as independent. If they are not, name their groups with --groups."
        )
    return X, y, groups, time, None if wanted.weights is None else as_weights(X[wanted.weights]), notices
