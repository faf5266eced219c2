"""Where other libraries' models depart from scikit-learn's conventions, and what evens that out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.migrations import Stored

_INNER_MODELS = "best_estimator_", "estimator_", "estimator"  # the fitted ones first


def predict(model: Estimator, X: TableLike) -> Shaped[np.ndarray, "n *targets"]:
    """One value a row for one target, where CatBoost gives a column. In survival it is a risk, not a time."""
    predicted = np.asarray(model.predict(X))
    predicted = predicted[:, 0] if predicted.shape[1:] == (1,) else predicted
    # scikit-survival's own `score` reads this flag, which has no public name.
    is_risk = all(getattr(layer, "_predict_risk_score", True) for layer in layers(model))
    return predicted if is_risk else -predicted


def cloned(estimator: Estimator) -> Estimator:
    try:
        return clone(estimator)
    except RuntimeError as error:
        raise ValueError(
            f"{error}. jaxfs needs a fresh copy for each fit. CatBoost allows none if a setting is a list or "
            "a dict: write cat_features=('city',) as a tuple, and monotone_constraints='age:1' as text."
        ) from error


def taking_labels(estimator: Estimator, y: TargetLike) -> Estimator:
    """The estimator, within `ClassCodes` if it would refuse these labels."""
    if not any(hasattr(each, "get_booster") and hasattr(each, "predict_proba") for each in layers(estimator)):
        return estimator
    labels = np.unique(y).tolist()
    return estimator if labels == list(range(len(labels))) else ClassCodes(estimator)


@dataclass(eq=False, repr=False)
class ClassCodes(Stored, ClassifierMixin, BaseEstimator):
    """Any labels for XGBoost's classifiers, which take only 0, 1, 2 and so on. They are fitted in place."""

    estimator: Estimator

    def fit(self, X: TableLike, y: TargetLike, **options: np.ndarray) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator.fit(X, codes, **options)
        return self

    def predict(self, X: TableLike) -> Shaped[np.ndarray, " n"]:
        return self.classes_[self.estimator.predict(X)]

    def predict_proba(self, X: TableLike) -> Float[np.ndarray, "n classes"]:
        return self.estimator.predict_proba(X)


def layers(model: Estimator) -> Iterator[Estimator]:
    """The model, and each one within it that it leaves its predictions to."""
    while model is not None:
        yield model
        inner = [getattr(model, name) for name in _INNER_MODELS if hasattr(model, name)]
        model = model[-1] if isinstance(model, Pipeline) else next(iter(inner), None)
