"""The default's model: a weighted average of a kernel ridge, boosted trees and a linear model.

Each is fitted without a quarter of the rows first. Those rows stop the boosting, and give the weights and a
temperature for classes. The weights are drawn toward 2 : 2 : 1, since on a short table fitted ones do harm.

The kernel has the feature weights of `relevance`. It stands on k-means centres of several rows each, and the
trees cut between bins of several rows, so the model holds no training row.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import optimize, special
from sklearn.utils import gen_batches

from jaxfs._utils.threads import one_blas_thread
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows, TargetLike
from jaxfs.data.dependence import Dependence
from jaxfs.data.encoder import Matrix
from jaxfs.data.features import spread
from jaxfs.data.folds import RARE_CLASS_ROWS, fold_of_rows, stratified_sample
from jaxfs.data.outliers import without_wild_targets
from jaxfs.data.target import CLASSIFICATION, Target
from jaxfs.objectives.array_model import ArrayModel
from jaxfs.objectives.kernel.coordinates import Coordinates, correlations
from jaxfs.objectives.kernel.members import Examples, Outputs, fit_boosting, fit_kernel, fit_linear
from jaxfs.objectives.kernel.relevance import Relevance

Members = Float[np.ndarray, "3 n k"]  # the outputs of the kernel, the boosting and the linear model

MOST_COLUMNS, MOST_BOOSTED_OUTPUTS = 500, 30
_MOST_ROWS, _MOST_BOOSTED_ROWS, _MOST_CELLS, _ROWS_AT_ONCE = 20_000, 200_000, 20_000_000, 4096
_PRIOR, _PRIOR_ROWS, _TEMPERATURE_SPREAD = np.array([0.4, 0.4, 0.2]), 20, 0.15


@dataclass(eq=False, repr=False)
class AveragedModel(ArrayModel):
    """It takes a matrix of numbers, or the frame that `Categories` gives. `shares_` are the three weights."""

    @property
    def label(self) -> str:
        return "the ensemble"

    @property
    def boosting_alone(self) -> Self | None:
        """Unless it has none, or that saw only some of the columns."""
        if self.boosting_ is None or len(self.columns_) < self.n_features_in_:
            return None
        alone = copy(self)
        alone.shares_, alone.sharpness_ = np.array([0.0, 1, 0]), 1.0
        return alone

    def fit(
        self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None, groups: TargetLike = None
    ) -> Self:
        self.nominal_ = np.zeros(np.shape(X)[1], bool)
        if isinstance(X, pd.DataFrame):
            self.nominal_ = (X.dtypes == "category").to_numpy()
        self._groups = None if groups is None else pd.factorize(np.ravel(groups))[0]
        with one_blas_thread():
            super().fit(X, y, sample_weight)
        del self._groups
        return self

    def train(self, x: Matrix, y: AnyArray, weight: AnyArray) -> None:
        y, are_classes = np.asarray(y), self.task == CLASSIFICATION
        y = y if are_classes else without_wild_targets(y)
        target = Target(y.argmax(axis=1), tuple(range(y.shape[1]))) if are_classes else Target(y, ())
        self.units_ = np.array([[0.0], [1]] if are_classes else [y.mean(axis=0), spread(y, "standard")])
        whole = Examples(
            np.asarray(x, float), (y - self.units_[0]) / self.units_[1], np.asarray(weight / weight.mean())
        )
        fold = fold_of_rows(target, self._groups, 0, n_folds=4)
        # Under one seed, the larger sample holds the smaller.
        some, many = (
            stratified_sample(target.strata, size, 0, RARE_CLASS_ROWS)
            for size in (_MOST_ROWS, _MOST_BOOSTED_ROWS)
        )
        self.columns_ = _most_correlated(whole.take(some), self.nominal_)
        whole, nominal = whole._replace(x=whole.x[:, self.columns_]), self.nominal_[self.columns_]
        self.coordinates_ = Coordinates.of(whole.x[some], nominal)
        rows = whole.take(some)._replace(x=self.coordinates_(whole.x[some]))
        is_tested = held_out_rows(fold == 0, target.strata, some)[some]

        dependence = Dependence(self._groups).take(some)
        relevance = Relevance.of(
            rows.x, self.coordinates_.feature, rows.y, are_classes, rows.weight, dependence
        )
        self.kernel_, of_kernel = fit_kernel(rows, self.task, relevance, fold[some])
        self.linear_, first_linear = (fit_linear(each, self.task) for each in (rows, rows.take(~is_tested)))
        self.boosting_, of_boosting = None, of_kernel[is_tested]
        if is_tested.any() and np.ptp(y, axis=0).any() and y.shape[1] <= MOST_BOOSTED_OUTPUTS:
            is_held_out = np.isin(many, some[is_tested])
            self.boosting_, of_boosting = fit_boosting(whole.take(many), self.task, nominal, is_held_out)
        members = np.stack([of_kernel[is_tested], of_boosting, first_linear(rows.x[is_tested])])
        self._fit_shares(members, rows.take(is_tested))

    def outputs(self, x: Matrix) -> Outputs:
        x = np.asarray(x, float)[:, self.columns_]
        members = np.hstack([self._members(x[rows]) for rows in gen_batches(len(x), _ROWS_AT_ONCE)])
        return self.units_[0] + self.units_[1] * self._mixed(members, self.shares_, self.sharpness_)

    def _members(self, x: Float[np.ndarray, "n d"]) -> Members:
        """With no boosting, the kernel takes its place."""
        of_kernel = self.kernel_(points := self.coordinates_(x))
        of_boosting = of_kernel if self.boosting_ is None else self.boosting_.outputs(x)
        return np.stack([of_kernel, of_boosting, self.linear_(points)])

    def _mixed(self, members: Members, shares: Float[np.ndarray, " 3"], sharpness: float) -> Outputs:
        if self.task != CLASSIFICATION:
            return np.tensordot(shares, members, 1)
        return sharpness * np.log(np.tensordot(shares, special.softmax(members, axis=2), 1) + 1e-7)

    def _fit_shares(self, members: Members, rows: Examples) -> None:
        """The most probable weights under a Dirichlet prior, and temperature under a normal one."""

        def loss(numbers: Float[np.ndarray, " 4"]) -> float:
            outputs = self._mixed(members, special.softmax(numbers[:3]), np.exp(numbers[3]))
            if self.task == CLASSIFICATION:
                of_rows = -rows.weight @ (rows.y * special.log_softmax(outputs, axis=1)).sum(axis=1)
            else:
                squares = rows.weight @ ((outputs - rows.y) ** 2).sum(axis=1)
                of_rows = rows.weight.sum() / 2 * np.log(squares + 1e-12)
            of_shares = -_PRIOR_ROWS * _PRIOR @ special.log_softmax(numbers[:3])
            return of_rows + of_shares + (numbers[3] / _TEMPERATURE_SPREAD) ** 2 / 2

        best = optimize.minimize(loss, np.append(np.log(_PRIOR), 0), method="L-BFGS-B").x
        self.shares_, self.sharpness_ = special.softmax(best[:3]), float(np.exp(best[3]))


def held_out_rows(is_in_fold: Mask, strata: Rows, among: Rows | slice = slice(None)) -> Mask:
    """Those of a fold, but for a class that the other rows `among` these lack."""
    return is_in_fold & np.isin(strata, strata[among][~is_in_fold[among]])


def _most_correlated(rows: Examples, nominal: Mask) -> Rows:
    if len(nominal) <= MOST_COLUMNS:
        return np.arange(len(nominal))
    x, y, _ = rows.take(np.arange(0, len(rows.y), 1 + rows.x.size // _MOST_CELLS))
    coordinates = Coordinates.of(x, nominal)
    merit = correlations(coordinates(x), coordinates.feature, y, len(nominal))
    return np.sort(np.argsort(-merit, kind="stable")[:MOST_COLUMNS])
