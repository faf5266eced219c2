"""A test against chance: the whole assessment again, on shuffled targets (Ojala and Garriga, 2010)."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from jaxfs.data.aliases import Rows

T = TypeVar("T")


def shuffled_rows(rng: np.random.Generator, n_rows: int, groups: Rows | None, in_time: bool) -> Rows:
    """For each row, the row whose target it takes. The order keeps what ties rows to each other.

    Rows in time order are rotated. Each group takes the shuffled targets of another (Winkler et al., 2015),
    and if it is the larger, takes some of them twice.
    """
    if in_time:
        return np.roll(np.arange(n_rows), rng.integers(1, n_rows))
    if groups is None:
        return rng.permutation(n_rows)
    sizes, shuffled = np.bincount(groups), np.lexsort((rng.random(n_rows), groups))
    starts, giver = sizes.cumsum() - sizes, rng.permutation(len(sizes))[groups]
    place = np.argsort(np.argsort(groups, kind="stable")) - starts[groups]
    return shuffled[starts[giver] + place % sizes[giver]]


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
