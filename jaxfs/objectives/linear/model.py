"""The evaluator's models as scikit-learn pipelines, which can be fitted on some rows and tested on others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.features import Encoder, one_hot
from jaxfs.data.rows import encode_weights
from jaxfs.data.target import CLASSIFICATION, REGRESSION, SURVIVAL, encode_target
from jaxfs.objectives.linear.losses import loss_of
from jaxfs.objectives.linear.newton import minimise
from jaxfs.objectives.scorers import concordance


def linear_model(task: str, penalty: float, nominal: Mask | bool = False) -> Pipeline:
    models = {
        CLASSIFICATION: LogisticRegression(C=1 / penalty, solver="newton-cg", tol=1e-6, max_iter=1000),
        REGRESSION: Ridge(penalty),
        SURVIVAL: CoxRegression(penalty),
    }
    return make_pipeline(OneHot("standard", nominal), StandardScaler(), models[task])


class OneHot(Encoder):
    """Numbers with their medians for missing values, and a column for each category."""

    @property
    def feature_of_column_(self) -> Int[np.ndarray, " e"]:
        return np.repeat(np.arange(len(self.schema_.names)), np.maximum(self.schema_.n_categories, 1))

    def transform(self, X: TableLike) -> Float[np.ndarray, "n e"]:
        return one_hot(super().transform(X), self.schema_.n_categories)[0].toarray()


@dataclass(eq=False, repr=False)
class CoxRegression(BaseEstimator):
    """scikit-survival's `CoxPHSurvivalAnalysis(alpha)`, with row weights. It predicts log risks."""

    alpha: float = 1.0

    def fit(self, X: TableLike, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        X = validate_data(self, X, dtype=np.float64)
        target = encode_target(y, len(X), SURVIVAL)
        weights = encode_weights(1.0 if sample_weight is None else sample_weight, len(X))
        order, penalty = np.argsort(-target.values), np.full(X.shape[1], float(self.alpha))
        loss, x = loss_of(target.take(order), weights[order]), (X - X.mean(axis=0))[order].T[None]
        fit = minimise(loss, x, penalty, np.zeros((1, 1, X.shape[1])), tolerance=1e-12)
        self.coef_ = np.asarray(fit.coefficients[0, 0])
        return self

    def predict(self, X: TableLike) -> Float[np.ndarray, " n"]:
        check_is_fitted(self)
        return (validate_data(self, X, reset=False) * self.coef_).sum(axis=1)  # alike for equal rows

    def score(self, X: TableLike, y: TargetLike, sample_weight: TargetLike = None) -> float:
        risk = self.predict(X)
        return concordance(encode_target(y, len(risk), SURVIVAL).y, risk, sample_weight)
