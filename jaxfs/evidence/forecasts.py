"""Each fold's times, and the best naive forecast (Hyndman and Athanasopoulos, 2021).

A naive forecast copies the target from a fixed time before, or is the mean of the training rows. It may not
look into the gap, but within the test rows it has seen the earlier targets, as it would have in use. Its lag
is the best on the test rows, which can only flatter it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Matrix
from jaxfs.data.folds import Fold
from jaxfs.objectives.array_model import ArrayModel, truth_of
from jaxfs.objectives.model_scorer import Trial

_MOST_LAGS, _MOST_ROWS = 1500, 2000


class Naive(NamedTuple):
    trials: list[Trial]
    description: str


class _Given(ArrayModel):
    """Its one input is its output."""

    def outputs(self, x: Matrix) -> AnyArray:
        return x


def fold_times(dataset: Dataset, folds: list[Fold]) -> pd.DataFrame:
    """Those at which each fold's training rows end, and its test rows begin and end."""
    time, times = dataset.time, dataset.findings.times
    assert time is not None
    assert times is not None
    ends = np.array([[time[train].max(), time[test].min(), time[test].max()] for train, test in folds])
    return pd.DataFrame(
        dict(zip(["train_end", "test_start", "test_end"], map(times.take, ends.T), strict=True))
    )


def naive_forecast(dataset: Dataset, folds: list[Fold], gap: int) -> Naive:
    """A row copies the mean of its group at the earlier time, or else that of the training rows."""
    time, times, truth = dataset.time, dataset.findings.times, truth_of(dataset.target)
    assert time is not None
    assert times is not None
    group = np.zeros_like(time) if dataset.stated.groups is None else dataset.stated.groups
    past = pd.DataFrame(truth).groupby(group * len(times) + time).mean()
    keys, values, (step, places) = past.index.to_numpy(), past.to_numpy(), _places(times)

    def copied(rows: Rows, lag: int | None, mean: Float[np.ndarray, "#n k"]) -> Float[np.ndarray, "n k"]:
        if lag is None:
            return np.broadcast_to(mean, truth[rows].shape)
        source = np.minimum(places.searchsorted(places[time[rows]] - lag, "right"), time[rows] - gap) - 1
        found = keys.searchsorted(group[rows] * len(times) + source, "right") - 1
        is_known = (found >= 0) & (keys[found] // len(times) == group[rows])
        return np.where(is_known[:, None], values[found], mean)

    means, tests = [truth[train].mean(axis=0) for train, _ in folds], [test for _, test in folds]
    rows, of_rows = np.concatenate(tests), np.repeat(means, list(map(len, tests)), axis=0)
    some = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    rows, of_rows, variance = rows[some], of_rows[some], truth.var(axis=0) + 1e-300
    lags = [None, *range(gap + 1, min(gap + _MOST_LAGS, places[-1] // 2) + 1)]
    best = min(lags, key=lambda lag: np.sum((copied(rows, lag, of_rows) - truth[rows]) ** 2 / variance))
    model = _Given(dataset.target.task)
    model.classes_ = dataset.target.labels
    trials = [Trial(model, copied(test, best, mean), test) for test, mean in zip(tests, means, strict=True)]
    if best is None:
        return Naive(trials, f"the training rows' {'commonest class' if dataset.target.classes else 'mean'}")
    return Naive(trials, f"the target {_lag_text(best, step)} earlier")


def _lag_text(lag: int, step: pd.Timedelta | float) -> str:
    count, unit = lag, "step"
    if isinstance(step, pd.Timedelta) and step < pd.Timedelta(days=28):  # since months differ in length
        units = (each for each in ("day", "hour", "minute") if not lag * step % pd.Timedelta(1, each))
        count = lag * step / pd.Timedelta(1, unit := next(units, "second"))
    return f"{count:g} {unit}{'s' * (count != 1)}"


def _places(times: pd.Index) -> tuple[pd.Timedelta | float, Rows]:
    """The usual step, and how many of them lie before each time, so that missing rows shift no lag."""
    steps = pd.Series(times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times).diff()[1:]
    step = steps.quantile(0.5, "lower")
    return step, np.append(0, (steps / step).round().clip(1, len(times)).cumsum()).astype(int)
