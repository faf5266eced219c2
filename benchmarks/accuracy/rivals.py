"""The usual ways to select features, each tuned on its training rows as a careful user would."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectorMixin, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import jaxfs
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import Scaling

Mask = Bool[np.ndarray, " d"]


class Rival(SelectorMixin, BaseEstimator):
    """`choose(X, y, seed)` as a selector that `assess` can score."""

    def __init__(self, choose: Callable[[Any, Any, int], Mask], seed: int) -> None:
        self.choose = choose
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        self.support_ = self.choose(X, y, self.seed)
        return self

    def _get_support_mask(self) -> Mask:
        return self.support_


def all_features(X: Any, y: Any, seed: int) -> Mask:
    return np.ones(X.shape[1], dtype=bool)


def f_ranking(X: Any, y: Any, seed: int) -> Mask:
    columns, owner = Dataset.of(X, y).table(Scaling()).one_hot()
    merit = pd.Series(f_classif(columns, y)[0]).fillna(0).groupby(owner).max()
    return _cut(merit.to_numpy(), X, y, seed)


def forest_ranking(X: Any, y: Any, seed: int) -> Mask:
    columns, owner = Dataset.of(X, y).table(Scaling()).one_hot()
    forest = RandomForestClassifier(200, random_state=seed).fit(columns, y)
    return _cut(np.bincount(owner, forest.feature_importances_), X, y, seed)


def l1_logistic(X: Any, y: Any, seed: int) -> Mask:
    """The features with a coefficient, at the penalty that five folds find best. Needs scikit-learn 1.8."""
    columns, owner = Dataset.of(X, y).table(Scaling()).one_hot()
    model = OneVsRestClassifier(
        LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, random_state=seed)
    )
    grid, folds = {"estimator__C": np.geomspace(0.03, 10, 6)}, KFold(5, shuffle=True, random_state=seed)
    best = GridSearchCV(model, grid, cv=folds).fit(scale(columns), y).best_estimator_
    return np.bincount(owner, sum(np.abs(each.coef_[0]) for each in best.estimators_)) > 0


def forward(X: Any, y: Any, seed: int) -> Mask:
    """Add the feature that most raises the leave-one-out accuracy of 5-NN, until none does."""
    table = Dataset.of(X, y).table(Scaling())
    rows = np.random.default_rng(seed).permutation(len(y))
    columns, labels = table.values[rows].T.copy(), table.target.values[rows]
    votes = np.eye(labels.max() + 1, dtype=np.int8)[labels]
    distances = np.diag(np.full(len(y), np.inf, np.float32))

    def with_feature(j: int) -> Float[np.ndarray, "n n"]:
        gaps = columns[j][:, None] - columns[j]
        return distances + (gaps != 0 if table.nominal[j] else gaps**2)

    def accuracy(j: int) -> float:
        neighbours = np.argpartition(with_feature(j), 4, axis=1)[:, :5]
        return np.mean(votes[neighbours].sum(axis=1).argmax(axis=1) == labels)

    mask, best = np.zeros(len(columns), dtype=bool), 0.0
    while max(scores := [0 if chosen else accuracy(j) for j, chosen in enumerate(mask)]) > best:
        j, best = int(np.argmax(scores)), max(scores)
        mask[j], distances = True, with_feature(j)
    return mask


def _cut(merit: Float[np.ndarray, " d"], X: Any, y: Any, seed: int) -> Mask:
    """The best of 40 sizes on a log scale, by the leave-one-out accuracy of 5-NN."""
    sizes = np.unique(np.geomspace(1, len(merit), 40).round())
    masks = np.argsort(np.argsort(-merit, kind="stable")) < sizes[:, None]
    return masks[
        np.argmin(jaxfs.KNN(cv="loo", clip_outliers=False).prepare(X, y, random_state=seed)(masks).error)
    ]
