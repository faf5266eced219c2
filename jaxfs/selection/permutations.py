"""A test against chance: the whole assessment again, on shuffled targets (Ojala and Garriga, 2010)."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from jaxfs.data.splits import Rows
from jaxfs.data.target import Target

T = TypeVar("T")


def shuffled_rows(rng: np.random.Generator, target: Target, groups: Rows | None, in_time: bool) -> Rows:
    """For each row, the row whose target it takes. The order keeps what ties rows to each other.

    Rows in time order are rotated. Groups that each have one target exchange those. Other groups exchange
    all their targets with a group of the same size, and are shuffled within (Winkler et al., 2015).
    """
    n_rows = len(target.values)
    if in_time:
        return np.roll(np.arange(n_rows), rng.integers(1, n_rows))
    if groups is None:
        return rng.permutation(n_rows)
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    if np.array_equal(target.y[first][groups], target.y):
        return rng.permutation(first)[groups]
    takers = np.lexsort((groups, sizes[groups]))
    givers = np.lexsort((rng.random(n_rows), rng.permutation(len(sizes))[groups], sizes[groups]))
    return givers[np.argsort(takers)]


def with_progress(items: Iterable[T], total: int, shown: bool) -> Iterator[T]:
    """A bar on standard error."""
    if not shown:
        yield from items
        return
    from rich import console, progress

    columns = progress.TextColumn("permutations"), progress.BarColumn(20), progress.MofNCompleteColumn()
    remaining = progress.TimeRemainingColumn(elapsed_when_finished=True)
    with progress.Progress(
        *columns, remaining, console=console.Console(stderr=True), redirect_stdout=False
    ) as bar:
        yield from bar.track(items, total)
