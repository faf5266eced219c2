"""The linear model that `assess` and `Model` predict with: a scale and a coefficient for each column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import TargetLike
from jaxfs.data.encoder import Matrix
from jaxfs.data.target import CLASSIFICATION, MULTILABEL, REGRESSION, SURVIVAL, Target, encode_groups
from jaxfs.objectives.array_model import ArrayModel, Outputs
from jaxfs.objectives.linear.losses import loss_of
from jaxfs.objectives.linear.newton import minimise
from jaxfs.objectives.linear.predictions import penalties
from jaxfs.objectives.linear.tuning import tuned_penalty
from jaxfs.objectives.survival import Risks, Times, baseline_hazard, step_function

_MOST_FOR_NEWTON = 32  # columns, up to which scikit-learn's set-up takes longer than the fit
_LABELS = {REGRESSION: "Ridge", SURVIVAL: "CoxRegression"}


@dataclass(eq=False, repr=False)
class LinearModel(ArrayModel):
    """`coef_` is for standardised columns, and has scikit-learn's shape. In survival it predicts log risks.

    scikit-learn's solvers fit a ridge and a wide logistic regression, as they take a table of any shape and
    sparse ones too. `penalty_` is the penalty that it took: `penalty`, unless that is "auto".
    """

    penalty: float | str = 1.0

    takes_sparse = True

    @property
    def label(self) -> str:
        return _LABELS.get(self.task, "LogisticRegression")

    def fit(
        self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None, groups: TargetLike = None
    ) -> Self:
        """The splits that tune the penalty keep each of the `groups` whole."""
        self._groups = encode_groups(groups, np.shape(X)[0])
        super().fit(X, y, sample_weight)
        del self._groups
        return self

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        self.mean_, self.scale_ = _moments(x)
        x, y, weight = self._standardised(x), np.asarray(y), np.asarray(weight)
        target, self.penalty_ = self._target(y), self.penalty
        if self.penalty == "auto":
            self.penalty_ = float(weight.mean()) * tuned_penalty(x, target, weight, self._groups)
        is_small = not sparse.issparse(x) and x.shape[1] <= _MOST_FOR_NEWTON and weight.all()
        if self.task in {SURVIVAL, MULTILABEL} or (is_small and len(target.classes) > 1):
            order = np.argsort(-target.values) if self.task == SURVIVAL else np.arange(len(y))
            loss = loss_of(target.take(order), weight[order])
            columns = np.vstack([np.full(len(y), self.task != SURVIVAL), x[order].T])
            penalty = penalties(loss, np.asarray(self.penalty_, float), len(columns))
            found = np.asarray(minimise(loss, columns[None], penalty, tolerance=1e-10).coefficients[0])
            self.coef_, self.intercept_ = found[:, 1:], found[:, 0]
            if self.task == SURVIVAL:
                self.coef_, self.intercept_ = found[0, 1:], 0.0  # type: ignore[assignment]
                self.baseline_ = baseline_hazard(y[:, 1], y[:, 0] > 0, weight, x @ self.coef_)
            return
        if self.task == CLASSIFICATION:
            # The penalty's option differs between versions of scikit-learn, but lighter rows do the same.
            solver = LogisticRegression(solver="newton-cg", tol=1e-6, max_iter=1000)
            solver.fit(x, target.values, weight / self.penalty_)
        else:
            solver = Ridge(self.penalty_).fit(x, y[:, 0] if y.shape[1] == 1 else y, weight)
        self.coef_, self.intercept_ = solver.coef_, solver.intercept_

    def outputs(self, x: Matrix) -> Outputs:
        x, coefficients = self._standardised(x), np.atleast_2d(self.coef_)
        # Unlike BLAS, einsum gives equal rows equal sums, on which ties of risks depend.
        eta = x @ coefficients.T if sparse.issparse(x) else np.einsum("ne,ke->nk", x, coefficients)
        eta += self.intercept_
        is_binary = self.task == CLASSIFICATION and len(coefficients) == 1
        return np.hstack([np.zeros_like(eta), eta]) if is_binary else eta

    def probabilities(self, x: Matrix) -> Outputs:
        return special.expit(self.outputs(x)) if self.task == MULTILABEL else super().probabilities(x)

    @available_if(lambda self: self.task == CLASSIFICATION)
    def decision_function(self, X: Matrix) -> Float[np.ndarray, "n *k"]:
        """Of two classes, the log odds of the second."""
        eta = np.asarray(self.outputs(self._matrix(X)))
        return eta[:, 1] if len(self.classes_) == 2 else eta

    @available_if(lambda self: self.task == CLASSIFICATION)
    def predict_log_proba(self, X: Matrix) -> Outputs:
        return special.log_softmax(self.outputs(self._matrix(X)), axis=1)

    @available_if(lambda self: self.task == SURVIVAL)
    def risks(self, X: Matrix, times: Times) -> Risks:
        """The chance of the event by each time."""
        if "baseline_" not in vars(self):
            raise ValueError("This model was stored without its baseline hazard. Fit it again to get risks.")
        steps, baseline = self.baseline_
        log_hazard = step_function(steps, baseline, -np.inf, times) + np.asarray(
            self.outputs(self._matrix(X))
        )
        return -np.expm1(-np.exp(log_hazard.clip(max=50)))

    def _target(self, y: Float[np.ndarray, "n k"]) -> Target:
        if self.task == CLASSIFICATION:
            return Target(y.argmax(axis=1), tuple(self.classes_))
        return (
            Target(y[:, 1], (), y[:, 0] > 0)
            if self.task == SURVIVAL
            else Target(y, (), is_multilabel=self.task == MULTILABEL)
        )

    def _standardised(self, x: Matrix) -> Matrix:
        return x @ sparse.diags(1 / self.scale_) if sparse.issparse(x) else (x - self.mean_) / self.scale_


def _moments(x: Matrix) -> tuple[Float[np.ndarray, " e"], Float[np.ndarray, " e"]]:
    """The mean and the scale of a `StandardScaler`. A sparse matrix is not centred."""
    if sparse.issparse(x):
        return np.zeros(x.shape[1]), StandardScaler(with_mean=False).fit(x).scale_
    assert_all_finite(x)
    mean, deviation = x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)
    return mean, np.where(deviation > len(x) * np.finfo(float).eps * abs(mean), deviation, 1)
