"""A test against chance: the whole assessment again, on shuffled targets (Ojala and Garriga, 2010).

A shuffle gives, for each row, the row whose target it takes. It keeps what ties rows to each other.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from jaxtyping import Float
from scipy import signal, stats

from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.evidence.series import TREND_DEGREE, Series, trend, whitening_filter

T = TypeVar("T")
Rng = np.random.Generator

_DRIFT, _BY_CHANCE = 0.05, 12  # the share of the variance that a trend explains; the second over the rows
_NO_NULL = (
    "The {} drift along the rows in a way that no shuffle keeps, so a test against chance would give false "
    "alarms. Set n_permutations=0, or test a single numeric target, or a stretch of rows without drift. If "
    "the rows are only sorted, put them in a random order."
)


def shuffle_for(dataset: Dataset, steps: Rows | None, in_time: bool) -> Callable[[Rng], Rows]:
    """`steps` are those of a series. It is rotated only if it is steady, since that would move its drift."""
    target = dataset.target
    if steps is None:
        groups = dataset.groups
        return lambda rng: (
            rng.permutation(dataset.n_rows) if groups is None else _exchanged(rng, groups, in_time)
        )
    values = (target if target.events is None else target.single).values
    values = values[:, None] == np.unique(values)[1:] if target.classes else values
    series = values.reshape(len(values), -1).T.astype(float)
    # A surrogate leaves half of a rare value's rows as they are, which costs power.
    is_continuous = len(series) == 1 and len(np.unique(series)) > len(values) / 4
    if not is_continuous and not _drifts(series):
        return lambda rng: np.roll(np.arange(len(values)), rng.integers(1, len(values)))
    # A surrogate of classes would sharpen their trend.
    if len(series) > 1 or (target.classes and _drifts(series, _persistence(series))):
        raise ValueError(_NO_NULL.format("classes" if target.classes else "targets"))
    return partial(_surrogate, series[0], steps)


def _exchanged(rng: Rng, groups: Rows, in_time: bool) -> Rows:
    """Each group takes the targets of another (Winkler et al., 2015), and some twice if it is the larger."""
    rows = np.arange(len(groups))
    sizes, shuffled = np.bincount(groups), np.lexsort((rows if in_time else rng.random(len(rows)), groups))
    starts, giver = sizes.cumsum() - sizes, rng.permutation(len(sizes))[groups]
    place = _ranks(groups) - starts[groups]
    return shuffled[starts[giver] + place * sizes[giver] // sizes[groups]]


def _drifts(series: Series, persistence: float = 1.0) -> bool:
    """In its level or its spread."""
    both = stats.rankdata([*series, *abs(series - np.median(series, axis=1, keepdims=True))], axis=1)
    share = max(_DRIFT, _BY_CHANCE * persistence / series.shape[1])
    return bool((trend(both).var(axis=1) > share * both.var(axis=1) + 1e-6).any())


def _persistence(series: Series) -> float:
    """How many rows are worth one independent row, from the correlation of neighbours."""
    rest = series - trend(series)
    return float(4 * rest.var() / np.diff(rest).var() - 1)


def _surrogate(values: Float[np.ndarray, " n"], steps: Rows, rng: Rng) -> Rows:
    """The values in the order of a series with their trend and autoregression.

    Its innovations are their own with random signs (a wild bootstrap), so it keeps a drifting variance too.
    Within a step the rows are shuffled.
    """
    levels = np.bincount(steps, values)[None] / np.bincount(steps)
    sizes = abs(levels - trend(levels))
    # Without these weights, the wildest stretch would set the fits.
    precision = np.exp(-trend(np.log(sizes + sizes.mean() / 10 + 1e-100)))
    rest = levels - trend(levels, precision)
    whitening = whitening_filter(rest * precision)
    # Taking off a trend makes a series seem less persistent, by about this much.
    whitening[1] -= min(whitening.sum(), (TREND_DEGREE + 2) * (2 - whitening.sum()) / rest.size)
    innovations = signal.lfilter(whitening, 1, rest) * rng.choice([-1, 1], rest.shape)
    other = signal.lfilter([1], whitening, innovations)
    shift = (other - trend(other, precision) - rest)[0, steps]
    within = np.lexsort((rng.random(len(steps)), steps))[_ranks(steps)]
    return np.argsort(values, kind="stable")[_ranks(values[within] + shift)]


def _ranks(values: np.ndarray) -> Rows:
    return np.argsort(np.argsort(values, kind="stable"))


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
