"""Other ways to choose at most k columns for a linear model. Each takes standardised numbers."""

from collections.abc import Callable

import numpy as np
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge, lars_path
from sklearn.multiclass import OneVsRestClassifier
from sksurv.linear_model import CoxnetSurvivalAnalysis

Rival = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # (X, y, k) to a mask


def is_regression(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def last_within(supports: np.ndarray, k: int) -> np.ndarray:
    """The largest of a path's supports that has at most k columns, and the latest among equals."""
    sizes = supports.sum(axis=1)
    return supports[::-1][np.where(sizes <= k, sizes, -1)[::-1].argmax()]


def lasso(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    """For classes, L1 logistic regression, with its penalty found by bisection."""
    if is_regression(y):
        return last_within(lars_path(X, y - y.mean(), method="lasso", max_iter=4 * k)[2].T != 0, k)
    low, high, supports = 1e-4, 1e2, []
    for _ in range(12):
        c = np.sqrt(low * high)
        strength = {"alpha": 1 / c} if "alpha" in LogisticRegression().get_params() else {"C": c}
        model = LogisticRegression(**strength, l1_ratio=1, solver="liblinear", random_state=0)
        supports.append(
            np.any([each.coef_[0] for each in OneVsRestClassifier(model).fit(X, y).estimators_], 0)
        )
        low, high = (c, high) if supports[-1].sum() <= k else (low, c)
    return last_within(np.array(supports), k)


def rfe(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    """One column at a time from 100, and by halves down to there."""
    model, mask = (
        Ridge() if is_regression(y) else LogisticRegression(max_iter=1000),
        np.ones(X.shape[1], bool),
    )
    while mask.sum() > k:
        size, step = (k, 1) if mask.sum() <= 100 else (max(100, mask.sum() // 2), mask.sum())
        mask[mask] = RFE(model, n_features_to_select=size, step=step).fit(X[:, mask], y).support_
    return mask


def abess(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    import abess

    kind = abess.LogisticRegression if len(np.unique(y)) == 2 else abess.MultinomialRegression
    mask = X.any(axis=0)  # it refuses a constant column
    model = (abess.LinearRegression if is_regression(y) else kind)(support_size=min(k, mask.sum()))
    mask[mask] = model.fit(X[:, mask], y).coef_.reshape(mask.sum(), -1).any(axis=1)
    return mask


def coxnet(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    return last_within(CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=300).fit(X, y).coef_.T != 0, k)
