"""A score for each feature against the classes, as `f(X, y)`, which `SelectKBest` takes. Higher is better.

The three scores of information are Weka's, in bits, on numbers cut by `MDLDiscretizer`. `nominal` names
columns of numbers that stand for categories. A gap is spread over the known values, in their proportions,
unless `missing_separate` makes it one more value.
"""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs.data.features import names_and_length
from jaxfs.data.names import Columns
from jaxfs.data.target import class_codes
from jaxfs.data.unscaled import encoded_blocks
from jaxfs.filters.discretisation import discretise
from jaxfs.filters.information import Entropies, Indicators, entropies

_LEAST_VARIANCE = 1e-12


def information_gain(
    X: Any, y: Any, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """H(feature) + H(class) - H(feature, class)."""
    return _with_classes(X, y, "information_gain", nominal, missing_separate).gain[0]


def gain_ratio(
    X: Any, y: Any, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """The information gain over H(feature)."""
    return _with_classes(X, y, "gain_ratio", nominal, missing_separate).gain_ratio[0]


def symmetric_uncertainty(
    X: Any, y: Any, *, nominal: Columns | None = None, missing_separate: bool = False
) -> Float[np.ndarray, " d"]:
    """The information gain over the mean of H(feature) and H(class), from 0 to 1."""
    return _with_classes(X, y, "symmetric_uncertainty", nominal, missing_separate).symmetric_uncertainty[0]


def fisher_score(X: Any, y: Any, *, nominal: Columns | None = None) -> Float[np.ndarray, " d"]:
    """Σ n (class mean - mean)² / Σ n (class variance), over classes of n rows. Gaps are left out.

    A nominal column gets the same ratio, with both sums taken over the indicators of its categories.
    """
    labels = class_codes(y, names_and_length(X)[1], "fisher_score")
    scores = []
    for values, is_nominal in encoded_blocks(X, nominal):
        frame = pd.DataFrame(values, copy=False)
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


def _with_classes(X: Any, y: Any, score: str, nominal: Columns | None, missing_separate: bool) -> Entropies:
    labels = class_codes(y, names_and_length(X)[1], score)
    return entropies(
        Indicators(labels[:, None]), Indicators(discretise(X, labels, nominal)), missing_separate
    )
