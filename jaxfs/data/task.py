"""What the user left open about the target: its task, its score and its positive class."""

import warnings
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif

from jaxfs.data.aliases import Label
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import Scaling
from jaxfs.data.target import CLASSIFICATION, REGRESSION, Target, encode_target

UNEVEN = 0.8  # the share of the largest class
_FEWEST_OF_A_CLASS = 10
_FEWEST_COUNTS = 6  # with fewer values, either reading gives a sound model
_MOST_CODES, _MAX_ROWS, _MAX_COLUMNS = 1000, 5000, 256


def counts_or_codes(dataset: Dataset) -> tuple[Target, str | None]:
    """Whole numbers are a regression target if the features follow their order, and else classes.

    Returns the target, and a notice unless the features and the number of values agree.
    """
    target = dataset.target
    if target.events is not None or target.values.ndim > 1:
        return target, None
    y = pd.Series(target.labels[target.values] if target.classes else target.values)
    is_text = any(not isinstance(label, Real) or isinstance(label, bool) for label in target.classes)
    if is_text or any(label % 1 for label in target.classes) or (y % 1).any():
        return target, None
    counts = y.value_counts().sort_index()
    is_dense = len(counts) >= 0.9 * (counts.index[-1] - counts.index[0] + 1)
    may_be_codes = len(counts) <= _MOST_CODES and counts.min() >= (3 if is_dense else _FEWEST_OF_A_CLASS)
    has_a_tail = min(counts.iloc[[0, -1]]) < counts.max() / 4
    may_be_counts = len(counts) > 10 or (len(counts) >= _FEWEST_COUNTS and has_a_tail)
    if not (may_be_counts if target.classes else may_be_codes):
        return target, None
    share = _share_that_follows_order(dataset, y.to_numpy())
    if np.isnan(share):
        task = target.task if may_be_codes or len(counts) <= 10 else REGRESSION
        reason = "though the features do not tell"
    elif target.classes and share > (0.5 if len(counts) > 10 else 0.7):  # few classes line up by chance
        task, reason = REGRESSION, "since the features follow their order"
    elif not target.classes and share < 0.3:
        task, reason = CLASSIFICATION, "since the features do not follow their order"
    else:
        return target, None
    reading, other = (
        ("a regression target", CLASSIFICATION) if task == REGRESSION else ("classes", REGRESSION)
    )
    return encode_target(y.astype(int), len(y), task), (
        f"The target's {len(counts)} different whole numbers are taken as {reading}, {reason}. "
        f"Otherwise set task='{other}' (--task)."
    )


def _share_that_follows_order(dataset: Dataset, y: np.ndarray) -> float:
    """Of the features' variance between y's values, what a smooth curve explains. NaN if there is none."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_ROWS]
    some, y = dataset.probe(_MAX_COLUMNS).take(rows), y[rows]
    values, n_values = some.table(Scaling("standard", clip_outliers=True)).one_hot(8)[0], len(np.unique(y))
    with warnings.catch_warnings(action="ignore"):  # of constant columns
        ratio, p_value = f_classif(values.astype(float), y)
    if not (differs := p_value < 0.01 / len(p_value)).any():
        return np.nan
    values = values[:, differs] - values[:, differs].mean(axis=0)
    between = 1 - 1 / (1 + (ratio[differs] - 1) * (n_values - 1) / (len(y) - 1))
    curve = np.linalg.qr(np.vander(pd.Series(y).rank(pct=True), 4 if n_values > 10 else 2))[0]
    return float((((curve.T @ values) ** 2).sum(axis=0) / (values**2).sum(axis=0)).sum() / between.sum())


def default_scoring(dataset: Dataset) -> str | None:
    """Balanced accuracy, where plain accuracy would hardly see the rare class."""
    if largest_share(dataset) < UNEVEN or np.bincount(dataset.target.values).min() < _FEWEST_OF_A_CLASS:
        return None
    return "balanced_accuracy"


def largest_share(dataset: Dataset) -> float:
    """Of a class, by weight. 0 if there are no classes."""
    if not dataset.target.classes:
        return 0.0
    weights = np.bincount(dataset.target.values, dataset.weights)
    return float(weights.max() / weights.sum())


def default_positive(target: Target) -> Label:
    """Of two classes, 1 or True if they are 0 and 1 or truth values, and otherwise the rarer."""
    if len(target.classes) != 2:
        return None
    first, second = np.bincount(target.values)
    return target.classes[0 if first < second and target.classes != (0, 1) else 1]
