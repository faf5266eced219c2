"""Predicted risks beside what happened, by Kaplan and Meier's (1958) estimate."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import stats

ByRow = Float[np.ndarray, " n"]

_MOST_GROUPS, _EVENTS_A_GROUP = 10, 20


def kaplan_meier(time: ByRow, event: Bool[np.ndarray, " n"]) -> Any:
    """SciPy's empirical distribution."""
    return stats.ecdf(stats.CensoredData.right_censored(time, ~event))


def risk_groups(risk: ByRow, count: int) -> np.ndarray:
    """Of about equal sizes, from the lowest risk. Equal risks stay together."""
    return np.unique((stats.rankdata(risk) - 0.5) * count // len(risk), return_inverse=True)[1]


def calibration(time: ByRow, event: Bool[np.ndarray, " n"], risk: ByRow, at: float) -> pd.DataFrame:
    """For groups of similar risk: the mean `predicted`, and the `observed` with Greenwood's 95% interval.

    Nothing is observed in a group whose rows were all lost to follow-up before that time.
    """
    count = int(np.clip(np.sum(event & (time <= at)) // _EVENTS_A_GROUP, 2, _MOST_GROUPS))
    records = []
    for _, rows in pd.DataFrame({"time": time, "event": event, "risk": risk}).groupby(
        risk_groups(risk, count)
    ):
        curve = kaplan_meier(rows.time.to_numpy(), rows.event.to_numpy()).cdf
        with warnings.catch_warnings(action="ignore"):  # that there is no interval at 0 or 1
            ends = curve.confidence_interval(method="log-log")
        observed = [float(each.evaluate(at)) for each in (curve, ends.low, ends.high)]
        is_known = rows.time.max() >= at or observed[0] == 1
        records.append([len(rows), rows.risk.mean(), *np.where(is_known, observed, np.nan)])
    return pd.DataFrame(records, columns=["rows", "predicted", "observed", "low", "high"]).rename_axis(
        "group"
    )


def class_calibration(is_so: Bool[np.ndarray, " n"], probability: Float[np.ndarray, " n"]) -> pd.DataFrame:
    """In bins of equal width: the mean `predicted`, and the `observed` share with Wilson's interval."""
    n_bins = 5 if len(is_so) < 1000 else 10
    bins = np.minimum(probability * n_bins, n_bins - 1).astype(int)

    def of_bin(rows: Bool[np.ndarray, " n"]) -> tuple[float, ...]:
        interval = stats.binomtest(int(is_so[rows].sum()), int(rows.sum())).proportion_ci(method="wilson")
        return probability[rows].mean(), is_so[rows].mean(), *interval

    found = [of_bin(bins == each) for each in np.unique(bins)]
    return pd.DataFrame(found, columns=["predicted", "observed", "low", "high"])
