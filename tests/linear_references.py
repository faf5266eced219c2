"""scikit-learn's and scikit-survival's linear models, run to convergence, and seeded tables for them."""

import numpy as np
import pytest
from helpers import N_ROWS, classes, quantity
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDS = KFold(5, shuffle=True, random_state=0)


def several(seed=0):
    X, y = quantity(seed)
    return X, np.c_[
        y, 1000 * X[:, 2] - 300 * X[:, 0] + np.random.default_rng(seed + 1).normal(0, 900, N_ROWS)
    ]


def survival(seed=0):
    """The first three columns raise the hazard. Many times tie, and a third are censored."""
    X, _ = quantity(seed)
    rng = np.random.default_rng(seed + 1)
    time = np.ceil(10 * rng.exponential(np.exp(-X[:, :3].sum(axis=1))))
    return X, np.array(
        list(zip(rng.random(N_ROWS) < 0.67, time, strict=True)), [("event", bool), ("time", float)]
    )


TABLES = {
    "ridge": quantity,
    "several": several,
    "logistic": classes,
    "multinomial": lambda: classes(3),
    "cox": survival,
}


def reference(kind, penalty=1.0):
    if kind in {"ridge", "several"}:
        return Ridge(penalty, solver="svd")
    if kind == "cox":
        # A GPU machine may lack it.
        return pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis(penalty, n_iter=1000)
    strength = {"alpha": penalty} if "alpha" in LogisticRegression().get_params() else {"C": 1 / penalty}
    return LogisticRegression(**strength, solver="newton-cg", tol=1e-10, max_iter=10_000)


def _pipeline(kind, penalty=1.0):
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), reference(kind, penalty))


def scores_of_one_fit(kind, X, y, masks, scorings):
    """`reference_scores` by each scoring's name, with each model fitted once for them all."""
    model = _pipeline(kind)
    scorers = {str(scoring): check_scoring(model, scoring) for scoring in scorings}
    found = [cross_validate(model, X[:, m], y, cv=FOLDS, scoring=scorers, error_score="raise") for m in masks]
    return {scoring: [each[f"test_{scoring}"].mean() for each in found] for scoring in scorings}


def reference_scores(kind, X, y, masks, cv=FOLDS, scoring=None, penalty=1.0):
    model = _pipeline(kind, penalty)
    scores = (
        cross_val_score(model, X[:, mask], y, cv=cv, scoring=scoring, error_score="raise") for mask in masks
    )
    return np.array([each.mean() for each in scores])
