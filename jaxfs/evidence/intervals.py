"""95% intervals for a score on outer folds.

Folds share training rows, so their scores are not independent. The variance of the mean of J of them is that
of Nadeau and Bengio (2003), with Student's t on J - 1 degrees of freedom:

    s² (1 / J + test rows / training rows)

Four departures. A hold-out and leave-one-out give a single score, so there the variance comes from a
delete-a-group jackknife of the test rows (Kott, 2001), and is raised by the same factor. Losses are skewed,
so the bad end of a loss's interval is found on a log scale. In regression that end also allows for a long
tail (`tails`). And a few folds may agree by chance, so the interval of a score that is a share is never
narrower than Wilson's.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import stats

from jaxfs.data.aliases import Rows
from jaxfs.data.target import MULTILABEL, Target
from jaxfs.objectives.scoring import CONCORDANCE, METRICS, NAMES, UNO, metric_of

Interval = tuple[float, float]
Scores = Float[np.ndarray, " scores"]

_Z = 1.96
_N_BLOCKS = 20
_UNSEEN_UNITS = 0.25  # wholly wrong, which `n_trials` adds to those that were tested
_OF_ALL_CLASSES = ("balanced_accuracy", "precision", "recall", "specificity", "f1", "roc_auc")
_SHARES = ("accuracy", *_OF_ALL_CLASSES, "average_precision", CONCORDANCE, UNO)


class Sampling(NamedTuple):
    """What an interval must know of the outer folds and the score."""

    inflation: float  # of the variance that independent scores would have: 1 + J test rows / training rows
    scoring: str
    n_trials: float | None = None  # of a score that is a share: the independent trials that it is a share of
    tail_loss: float = 0.0  # the least by which a regression's interval reaches below the score

    def interval(self, scores: Scores, jackknife: Scores | None = None) -> Interval:
        """`jackknife` holds a single score without each block of test rows in turn."""
        mean, margin = float(scores.mean()), self._margin(scores, jackknife)
        low, high = mean - margin, mean + margin
        if self._limits[1] == 0 and mean < 0:
            low = mean * np.exp(margin / -mean)
        low = min(low, mean - self.tail_loss)
        if self.n_trials and not np.isnan(margin):
            pull = _Z**2 / self.n_trials
            reach = np.sqrt(pull * max(0, mean * (1 - mean)) + pull**2 / 4)
            low = min(low, (mean + pull / 2 - reach) / (1 + pull))
            high = max(high, (mean + pull / 2 + reach) / (1 + pull))
        low, high = np.clip([low, high], *self._limits).tolist()
        return low, high

    def gain_interval(self, gains: Scores, jackknife: Scores | None, models_differ: bool) -> Interval:
        """Two models that agree on all n trials may still differ on 3 in n."""
        margin = self._margin(gains, jackknife)
        if self.n_trials and models_differ:
            margin = float(np.maximum(margin, 3 / self.n_trials))
        return float(gains.mean()) - margin, float(gains.mean()) + margin

    def _margin(self, scores: Scores, jackknife: Scores | None) -> float:
        values = scores if jackknife is None else jackknife * (len(jackknife) - 1)
        if len(values) < 2:
            return np.nan
        variance = values.var(ddof=1) / len(values) * self.inflation
        return float(stats.t.ppf(0.975, len(values) - 1) * np.sqrt(variance))

    @property
    def _limits(self) -> Interval:
        metric = metric_of(self.scoring) if self.scoring in NAMES else self.scoring
        if metric.startswith("neg_"):
            return -np.inf, 0
        limits = {"r2": (-np.inf, 1), "matthews_corrcoef": (-1, 1)} | dict.fromkeys(
            [*_SHARES, *METRICS[MULTILABEL]], (0, 1)
        )
        return limits.get(metric, (-np.inf, np.inf))


def independent_units(groups: Rows | None, steps: Rows | None, n_rows: int) -> Rows:
    """Each row's: itself, its group, or in a series a block of about √n rows, as for batch means."""
    if steps is None:
        return np.arange(n_rows) if groups is None else groups
    first_of_group = np.arange(n_rows) if groups is None else np.unique(steps, return_index=True)[1][steps]
    return first_of_group // int(n_rows**0.5)


def n_trials(
    scoring: str, positive: int | None, tested: Target, units: Rows, missed: Bool[np.ndarray, " n"]
) -> float | None:
    """The units, and more only as far as the misses show that the rows of one are unlike (Kish, 1965)."""
    if scoring not in NAMES or (metric := metric_of(scoring)) not in _SHARES:
        return None
    sizes, deviations = np.bincount(units), missed - missed.mean()
    size = np.average(sizes, weights=sizes)
    design_effect = (np.sum(np.bincount(units, deviations) ** 2) + _UNSEEN_UNITS * size**2) / (
        np.sum(deviations**2) + _UNSEEN_UNITS * size
    )
    distinct = tested.take(np.unique([units, tested.strata], axis=1, return_index=True)[1])
    n_units = min(_count(metric, positive, distinct), float(np.count_nonzero(sizes)))
    return float(max(n_units, _count(metric, positive, tested) / max(1, design_effect)))


def _count(metric: str, positive: int | None, tested: Target) -> float:
    """A score that weighs classes alike is as uncertain as its rare classes make it."""
    if tested.events is not None:
        return float(tested.events.sum())
    if metric == "accuracy":
        return len(tested.values)
    if positive is not None and metric in {"recall", "specificity"}:
        return float(np.sum((tested.values == positive) == (metric == "recall")))
    counts = np.unique(tested.values if positive is None else tested.values == positive, return_counts=True)
    return float(len(counts[1]) * stats.hmean(counts[1]))


def jackknife_blocks(units: Rows) -> list[Rows]:
    """For each of some random blocks of whole units, the places that lie outside it."""
    units, unit = np.unique(units, return_inverse=True)
    block = np.random.default_rng(0).permutation(len(units))[unit] % _N_BLOCKS
    return [np.flatnonzero(block != each) for each in np.unique(block)] if len(units) > 1 else []


def with_interval(value: float, interval: Interval, sign: str = "") -> str:
    """With as many decimals as the interval's width warrants."""
    low, high = interval
    if not high - low > 0:
        return f"{value:{sign}.4g}"
    digits = max(0, 1 - int(np.floor(np.log10(high - low))))
    form = f"{sign}z.{digits}f" if digits < 9 and abs(value) < 1e9 else f"{sign}.3g"
    return f"{value:{form}} (95% interval {low:{form}} to {high:{form}})"
