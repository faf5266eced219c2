"""A series as a slow trend, and an autoregression on independent innovations."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre

from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset

Series = Float[np.ndarray, "k n"]

TREND_DEGREE, _MOST_LAGS = 3, 24


def time_steps(dataset: Dataset, is_in_order: bool = False) -> Rows | None:
    """Each row's step in a series: the rank of its group, its time or itself. None if there is no series.

    Nor is there one in a panel, whose groups all last through much the same time.
    """
    (groups, time, is_serial), rows = dataset.dependence, pd.Series(range(dataset.n_rows))
    if time is None and not is_serial and not is_in_order:
        return None
    if groups is None:
        return pd.factorize(rows if time is None else time)[0]
    is_panel = rows.groupby(groups).transform("mean").var() < rows.var() / 2
    return None if is_panel else pd.factorize(groups)[0]


def trend(series: Series, precision: Float[np.ndarray, "1 n"] | float = 1.0) -> Series:
    """A cubic in time, by least squares. `precision` is one over the noise's deviation."""
    powers = legendre.legvander(np.linspace(-1, 1, series.shape[1]), TREND_DEGREE).T
    return series * precision @ np.linalg.pinv(powers * precision) @ powers


def whitening_filter(series: Series) -> Float[np.ndarray, " lags"]:
    """Of an autoregression that all these series share. They must have no trend."""
    n_lags = min(int(series.shape[1] ** (1 / 3)), _MOST_LAGS)
    windows = sliding_window_view(series, n_lags + 1, axis=1).reshape(-1, n_lags + 1)[:, ::-1]
    return np.r_[1, -np.linalg.lstsq(windows[:, 1:], windows[:, 0])[0]]
