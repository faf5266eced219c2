"""A screen of all pairs of features for those that matter only together.

Each feature is cut into three levels. With H their indicators, HᵀH and Hᵀ(H y) hold every pair's table of
counts and of sums. A pair counts if its nine cells explain more of y than its two features do alone, by a χ²
test with four degrees of freedom and Bonferroni's correction.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import stats
from sklearn.utils import gen_batches

from jaxfs.core.evaluator import Mask
from jaxfs.data.outliers import Numbers

MOST_FEATURES, MOST_ROWS = 2000, 5000
_LEVELS, _MOST_PAIRS, _MOST_OUTPUTS, _LEVEL = 3, 5, 3, 0.05
_FEWEST_ROWS, _MOST_PRODUCTS, _FEATURES_AT_ONCE = 100, 3e10, 128


def interacting(values: Numbers, nominal: Mask, y: Float[np.ndarray, "n k"]) -> Int[np.ndarray, " some"]:
    """The features of the few strongest pairs. The rows must be in random order."""
    width = values.shape[1]
    if len(values) < _FEWEST_ROWS or width < 3:
        return np.zeros(0, int)
    n_rows = int(min(MOST_ROWS, _MOST_PRODUCTS / (_LEVELS * width) ** 2))
    y = y[:n_rows] - y[:n_rows].mean(axis=0)
    outputs = (
        np.sqrt(len(y), dtype=np.float32)
        * np.linalg.svd(y, full_matrices=False)[0].T[: min(_MOST_OUTPUTS, np.linalg.matrix_rank(y))]
    )
    levels = np.eye(_LEVELS, dtype=np.float32)[_levels(values[:n_rows], nominal)].reshape(len(y), -1)
    alone = ((outputs @ levels) ** 2 / levels.sum(axis=0).clip(1)).sum(axis=0).reshape(width, -1).sum(axis=1)
    gains = np.zeros((width, width), np.float32)
    for some in gen_batches(width, _FEATURES_AT_ONCE):
        own, later = (
            levels[:, _LEVELS * some.start : _LEVELS * some.stop].T,
            levels[:, _LEVELS * some.start :],
        )
        cells = sum(((own * each) @ later) ** 2 for each in outputs) / (own @ later).clip(1)
        together = cells.reshape(-1, _LEVELS, width - some.start, _LEVELS).sum(axis=(1, 3))
        gains[some, some.start :] = together - alone[some, None] - alone[some.start :]
    least = stats.chi2.isf(_LEVEL / (width * (width - 1) / 2), 4 * len(outputs))
    first, second = np.nonzero(np.triu(gains > least, 1))
    found: list[int] = []
    for place in np.argsort(-gains[first, second], kind="stable"):
        if len(found) < 2 * _MOST_PAIRS and not {first[place], second[place]} <= set(found):
            found += [first[place], second[place]]
    return np.unique(found).astype(int)


def _levels(values: Numbers, nominal: Mask) -> Int[np.ndarray, "n d"]:
    """A feature's own if it has three values at most, else its thirds, or its two commonest categories."""
    ranks = np.nan_to_num(stats.rankdata(values, "dense", axis=0, nan_policy="omit"), nan=1) - 1
    thirds = np.nan_to_num(stats.rankdata(values, axis=0, nan_policy="omit")) * _LEVELS // (len(values) + 1)
    levels = np.where(ranks.max(axis=0) < _LEVELS, ranks, thirds).astype(int)
    for j in np.flatnonzero(nominal):
        codes = ranks[:, j].astype(int)
        levels[:, j] = np.argsort(np.argsort(-np.bincount(codes)))[codes].clip(max=_LEVELS - 1)
    return levels
