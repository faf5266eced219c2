"""A score for each feature against the classes, as `f(X, y)`, which `SelectKBest` takes. Higher is better."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.frames import names_and_length
from jaxfs.data.names import Columns
from jaxfs.data.rows import check_aligned
from jaxfs.data.target import class_codes
from jaxfs.data.unscaled import encoded_blocks
from jaxfs.filters.discretisation import discretise
from jaxfs.filters.information import Entropies, Indicators, entropies
from jaxfs.filters.scaling import units_of

_LEAST_VARIANCE = 1e-12


def information_gain(
    X: TableLike, y: TargetLike, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """Score each feature by H(feature) + H(class) - H(feature, class).

    H is Shannon's entropy. As in Weka, numbers are first cut into intervals by `MDLDiscretizer`.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The table. It may hold text, categories and missing values.
    y : array-like of shape (n_samples,)
        The class of each row.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.
    missing_separate : bool, default=False
        Whether a missing value counts as one more value. If not, it is spread over the known values, in their
        proportions.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        In bits. Higher is better.

    Examples
    --------
    >>> from jaxfs.filters import information_gain
    >>> X = [["a", "p", "u"], ["a", "q", "v"], ["b", "r", "u"], ["b", "s", "v"]]
    >>> information_gain(X, [0, 0, 1, 1]).round(2).tolist()
    [1.0, 1.0, 0.0]
    """
    return _entropies(X, y, "information_gain", nominal, missing_separate).gain[0]


def gain_ratio(
    X: TableLike, y: TargetLike, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """Score each feature by its information gain over H(feature).

    H is Shannon's entropy. As in Weka, numbers are first cut into intervals by `MDLDiscretizer`.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The table. It may hold text, categories and missing values.
    y : array-like of shape (n_samples,)
        The class of each row.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.
    missing_separate : bool, default=False
        Whether a missing value counts as one more value. If not, it is spread over the known values, in their
        proportions.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from jaxfs.filters import gain_ratio
    >>> X = [["a", "p", "u"], ["a", "q", "v"], ["b", "r", "u"], ["b", "s", "v"]]
    >>> gain_ratio(X, [0, 0, 1, 1]).round(2).tolist()
    [1.0, 0.5, 0.0]
    """
    return _entropies(X, y, "gain_ratio", nominal, missing_separate).gain_ratio[0]


def symmetric_uncertainty(
    X: TableLike, y: TargetLike, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """Score each feature by its information gain over the mean of H(feature) and H(class).

    H is Shannon's entropy. As in Weka, numbers are first cut into intervals by `MDLDiscretizer`.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The table. It may hold text, categories and missing values.
    y : array-like of shape (n_samples,)
        The class of each row.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.
    missing_separate : bool, default=False
        Whether a missing value counts as one more value. If not, it is spread over the known values, in their
        proportions.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from jaxfs.filters import symmetric_uncertainty
    >>> X = [["a", "p", "u"], ["a", "q", "v"], ["b", "r", "u"], ["b", "s", "v"]]
    >>> symmetric_uncertainty(X, [0, 0, 1, 1]).round(2).tolist()
    [1.0, 0.67, 0.0]
    """
    return _entropies(X, y, "symmetric_uncertainty", nominal, missing_separate).symmetric_uncertainty[0]


def fisher_score(X: TableLike, y: TargetLike, *, nominal: Columns | None = None) -> Float[np.ndarray, " d"]:
    """Score each feature by Σ n (class mean - mean)² / Σ n (class variance), over classes of n rows.

    Missing values are left out. A nominal column gets the same ratio, with both sums taken over the
    indicators of its categories.

    Parameters
    ----------
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The table. It may hold text, categories and missing values.
    y : array-like of shape (n_samples,)
        The class of each row.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        At least 0. Higher is better.

    Examples
    --------
    >>> from jaxfs.filters import fisher_score
    >>> fisher_score([[0, 0], [2, 2], [4, 0], [6, 2]], [0, 0, 1, 1]).tolist()
    [4.0, 0.0]
    """
    check_aligned(X=X, y=y)
    labels = class_codes(y, names_and_length(X)[1], "fisher_score")
    scores = []
    for values, is_nominal in encoded_blocks(X, nominal):
        frame = pd.DataFrame(values / units_of(values), copy=False)
        frame -= frame.median()  # so that a constant column's means are exactly equal
        by_class = frame.groupby(labels)
        between = np.array((by_class.count() * (by_class.mean() - frame.mean()) ** 2).sum())
        within = np.array((by_class.count() * by_class.var(ddof=0)).sum())
        for j in np.flatnonzero(is_nominal):
            counts = pd.crosstab(labels, values[:, j]).to_numpy()
            within[j] = _scatter(counts).sum()
            between[j] = max(0, _scatter(counts.sum(axis=0)) - within[j])
        # The floor follows the column's own scale, so that the score does not depend on its unit.
        floor = np.maximum(_LEAST_VARIANCE * between, np.finfo(float).tiny)
        scores.append(between / np.maximum(within, floor))
    return np.concatenate(scores)


def _scatter(counts: Float[np.ndarray, "*batch categories"]) -> Float[np.ndarray, "*batch"]:
    """The sum of the indicators' squared deviations from their means."""
    n_rows = counts.sum(axis=-1)
    return n_rows - (counts**2).sum(axis=-1) / np.maximum(n_rows, 1)


def _entropies(X: TableLike, y: TargetLike, score: str, nominal: Columns | None, separate: bool) -> Entropies:
    check_aligned(X=X, y=y)
    labels = class_codes(y, names_and_length(X)[1], score)
    return entropies(Indicators(labels[:, None]), Indicators(discretise(X, labels, nominal)), separate)
