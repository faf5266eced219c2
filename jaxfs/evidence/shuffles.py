"""The shuffles of a permutation test. Each gives a row for every row, and keeps what ties rows together."""

from collections.abc import Callable
from functools import partial

import numpy as np
from jaxtyping import Float
from scipy import signal, stats

from jaxfs.data.aliases import CV, Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Folds, blocks_of, is_drawn
from jaxfs.evidence.series import TREND_DEGREE, Series, trend, whitening_filter

Rng = np.random.Generator
Shuffle = Callable[[Rng], Rows]

_FEWEST_IN_A_FOLD = 8  # rows
_DRIFT, _BY_CHANCE = 0.05, 12  # the share of the variance that a trend explains; the second over the rows
_NO_NULL = (
    "The {} drift along the rows in a way that no shuffle keeps, so a test against chance would give false "
    "alarms. Set n_permutations=0, or test a single numeric target, or a stretch of rows without drift. If "
    "the rows are only sorted, put them in a random order."
)


def shuffle_for(dataset: Dataset, steps: Rows | None, in_time: bool) -> Shuffle:
    """For each row, the row whose target it takes.

    `steps` are those of a series. It is rotated only if it is steady, since that would move its drift.
    """
    target = dataset.target
    if steps is None:
        if dataset.groups is None:
            return partial(_within, np.zeros(dataset.n_rows, int))
        return partial(_exchanged, dataset.groups, in_time)
    values = (target if target.events is None else target.single).values
    values = values[:, None] == np.unique(values)[1:] if target.classes else values
    series = values.reshape(len(values), -1).T.astype(float)
    # A surrogate leaves half of a rare value's rows as they are, which costs power.
    is_continuous = len(series) == 1 and len(np.unique(series)) > len(values) / 4
    if not is_continuous and not _drifts(series):
        return partial(_rotated, len(values))
    # A surrogate of classes would sharpen their trend.
    if len(series) > 1 or (target.classes and _drifts(series, _persistence(series))):
        raise ValueError(_NO_NULL.format("classes" if target.classes else "targets"))
    return partial(_surrogate, series[0], steps)


def shuffle_within(folds: Folds, cv: CV) -> Shuffle | None:
    """For independent rows: among those that every fold treats alike, such as one fold's test rows.

    None if that would keep some of the link between features and target, as small or given folds do.
    """
    if folds.is_pooled or not (is_drawn(cv) or getattr(cv, "shuffle", False)):
        return None
    block = blocks_of(folds.explicit, len(folds.target.values))
    return partial(_within, block) if np.bincount(block).min() >= _FEWEST_IN_A_FOLD else None


def _within(block: Rows, rng: Rng) -> Rows:
    return np.lexsort((rng.random(len(block)), block))[_ranks(block)]


def _rotated(n_rows: int, rng: Rng) -> Rows:
    return np.roll(np.arange(n_rows), rng.integers(1, n_rows))


def _exchanged(groups: Rows, in_time: bool, rng: Rng) -> Rows:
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
    return np.argsort(values, kind="stable")[_ranks(values[_within(steps, rng)] + shift)]


def _ranks(values: np.ndarray) -> Rows:
    return np.argsort(np.argsort(values, kind="stable"))
