"""Absolute risks, and the weights of the scores that allow for censoring.

Both scores weigh a row by one over G, the Kaplan-Meier chance of being still uncensored, which is estimated
from the rows that are scored. They end at the 90th percentile of those rows' times, as G is unsure beyond.

    Uno et al. (2011): Harrell's concordance, with a pair weighted by 1 / G(the time of its event)²
    Graf et al. (1999): at time t, the mean of (1 - risk)² / G(its time) for a row whose event has come, and
        of risk² / G(t) for one that is still followed; integrated from the 10th percentile
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from sklearn.pipeline import Pipeline

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import Estimator, TableLike

ByRow = Float[np.ndarray, " n"]
Events = Bool[np.ndarray, " n"]
Times = Float[np.ndarray, " times"]
Risks = Float[AnyArray, "n times"]

_PERCENTILES, _N_TIMES = (10, 90), 32


class BrierWeights(NamedTuple):
    """Of each row's squared error at each time. They include the mean over rows and the integral."""

    had_event: Risks
    is_followed: Risks

    def loss(self, risks: Risks) -> Float[AnyArray, ""]:
        return (self.had_event * (1 - risks) ** 2 + self.is_followed * risks**2).sum()


def brier_weights(time: ByRow, event: Events, weight: ByRow) -> tuple[Times, BrierWeights]:
    """A row of weight zero is padding."""
    first, last = np.percentile(time[weight > 0], _PERCENTILES)
    times = np.linspace(first, last, _N_TIMES)
    parts = np.outer(weight / weight.sum(), np.r_[0.5, np.ones(_N_TIMES - 2), 0.5] / (_N_TIMES - 1))
    of_rows, of_times = (_inverse_censoring(time, event, weight, at) for at in (time, times))
    is_later = time[:, None] > times
    return times, BrierWeights(parts * (event * of_rows)[:, None] * ~is_later, parts * of_times * is_later)


def uno_weights(time: ByRow, event: Events, weight: ByRow) -> ByRow:
    """The factor of the pairs in which each row has the earlier event."""
    is_early = time < np.percentile(time[weight > 0], _PERCENTILES[1])
    return is_early * _inverse_censoring(time, event, weight, time) ** 2


def baseline_hazard(
    time: ByRow, event: Events, weight: ByRow, log_risk: ByRow
) -> Float[np.ndarray, "2 steps"]:
    """Breslow's (1972): the times at which it steps, and the last of all; and the log cumulative hazard."""
    times, step = np.unique(time, return_inverse=True)
    n_events, top = np.bincount(step, weight * event), log_risk.max()
    at_risk = np.bincount(step, weight * np.exp(log_risk - top))[::-1].cumsum()[::-1]
    with np.errstate(divide="ignore"):
        log_hazard = np.log(np.cumsum(n_events / np.maximum(at_risk, 1e-300))) - top
    return np.stack([times, log_hazard])[:, (n_events > 0) | (times == times[-1])]


def risks_at(model: Estimator, X: TableLike, times: Times) -> Risks:
    """The chance of the event by each time, from a model of jaxfs's or of scikit-survival's."""
    if isinstance(model, Pipeline):
        return risks_at(model[-1], model[:-1].transform(X) if len(model) > 1 else X, times)
    if not gives_risks(model):
        raise ValueError(
            f"{type(model).__name__} predicts no survival curve, so it has no risk at a given time. "
            "jaxfs.Linear() does."
        )
    if hasattr(model, "risks"):
        return model.risks(X, times)
    return 1 - np.array(
        [step_function(each.x, each(each.x), 1, times) for each in model.predict_survival_function(X)]
    )


def gives_risks(model: Estimator) -> bool:
    last = model[-1] if isinstance(model, Pipeline) else model
    return hasattr(last, "risks") or hasattr(last, "predict_survival_function")


def checked_times(times: object, last: float) -> Times:
    """`last` is the end of the follow-up that the model was fitted on."""
    try:
        checked = np.unique(np.array(times, float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"times takes numbers, in the unit of the survival times, not {times!r}.") from error
    if len(wrong := checked[~((checked >= 0) & (checked <= last))]):
        raise ValueError(
            f"There is no risk at time {wrong[0]:g}, since the training rows were followed from 0 to "
            f"{last:g}. Give times in the unit of the survival times."
        )
    return checked


def step_function(steps: Times, values: Times, first: float, at: Times) -> Times:
    return np.append(first, values)[np.searchsorted(steps, at, "right")]


def _inverse_censoring(time: ByRow, event: Events, weight: ByRow, at: Times) -> Times:
    """1 / G, or 0 where G is. At equal times, events come before censoring."""
    times, step = np.unique(time, return_inverse=True)
    censored, ending = np.bincount(step, weight * ~event), np.bincount(step, weight)
    later = np.append(ending[:0:-1].cumsum()[::-1], 0)
    staying = np.divide(later, later + censored, out=np.ones(len(times)), where=censored > 0)
    uncensored = step_function(times, staying.cumprod(), 1, at)
    return np.divide(1, uncensored, out=np.zeros(len(at)), where=uncensored > 0)
