"""The default's model: a weighted average of a kernel ridge, boosted trees and a linear model.

Each is fitted without a quarter of the rows first. Those rows stop the boosting, and give the weights and a
temperature for classes. The weights are drawn toward 2 : 2 : 1, since on a short table fitted ones do harm.

The kernel has the feature weights of `relevance`. It stands on k-means centres of several rows each, and the
trees cut between bins of several rows, so the model holds no training row.
"""

import warnings
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import linalg, optimize, special
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import gen_batches

from jaxfs._utils.threads import one_blas_thread, openmp_threads_for
from jaxfs.data.aliases import Rows, TargetLike
from jaxfs.data.dependence import Dependence
from jaxfs.data.encoder import Matrix
from jaxfs.data.features import spread
from jaxfs.data.folds import Fold, fifths, stratified_sample
from jaxfs.data.target import CLASSIFICATION, Target
from jaxfs.migrations import Stored
from jaxfs.objectives.array_model import ArrayModel
from jaxfs.objectives.kernel.coordinates import Coordinates, Points, correlations
from jaxfs.objectives.kernel.relevance import Relevance, gaussian
from jaxfs.objectives.wrapper.boosting import BoostedModel

Outputs = Float[np.ndarray, "n k"]
Weights = Float[np.ndarray, " n"]

MOST_COLUMNS, MOST_BOOSTED_OUTPUTS = 500, 30
_MOST_ROWS, _MOST_BOOSTED_ROWS = 20_000, 200_000
_MOST_CENTRES, _ROWS_A_CENTRE, _FEWEST_OF_A_CENTRE, _BLUR = 400, 4, 3, 0.02
_PRIOR, _PRIOR_ROWS, _TEMPERATURE_SPREAD = np.array([0.4, 0.4, 0.2]), 20, 0.15
_ROWS_AT_ONCE, _MOST_CELLS = 4096, 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class LinearMap(Stored):
    coefficients: Float[np.ndarray, "e k"]
    intercept: Float[np.ndarray, " k"]

    def __call__(self, x: Points) -> Outputs:
        return x @ self.coefficients + self.intercept


@dataclass(eq=False, repr=False)
class AveragedModel(ArrayModel):
    """It takes a matrix of numbers, or the frame that `Categories` gives."""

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

    def train(self, x: Matrix, y: Outputs, weight: Weights) -> None:  # type: ignore[override]
        are_classes, x = self.task == CLASSIFICATION, np.asarray(x, float)
        target = Target(y.argmax(axis=1), tuple(range(y.shape[1]))) if are_classes else Target(y, ())
        rows = stratified_sample(target.strata, _MOST_BOOSTED_ROWS, 0, _FEWEST_OF_A_CENTRE)
        dependence, target = Dependence(self._groups).take(rows), target.take(rows)
        self.units_ = np.array([[0.0], [1]] if are_classes else [y.mean(axis=0), spread(y, "standard")])
        y, weight = (y[rows] - self.units_[0]) / self.units_[1], weight[rows] / weight[rows].mean()
        some = stratified_sample(target.strata, _MOST_ROWS, 0, _FEWEST_OF_A_CENTRE)
        self.columns_ = _most_correlated(x[rows[some]], self.nominal_, y[some])
        x, nominal = x[rows][:, self.columns_], self.nominal_[self.columns_]
        folds = fifths(target, dependence.groups, 0, 4)
        train, test = with_every_class(folds[0], target.strata)

        self.coordinates_ = Coordinates.of(x[some], nominal)
        points, is_tested = self.coordinates_(x[some]), np.isin(some, test)
        about = y[some], are_classes, weight[some], dependence.take(some)
        self._place_centres(Relevance.of(points, self.coordinates_.feature, *about))
        fold_of = np.zeros(len(y), int)
        for number, (_, held_out) in enumerate(folds):
            fold_of[held_out] = number
        of_kernel = self._fit_kernel(points, y[some], weight[some], fold_of[some])[is_tested]
        of_linear = self._linear(points[~is_tested], y[some][~is_tested], weight[some][~is_tested])(
            points[is_tested]
        )
        self.linear_ = self._linear(points, y[some], weight[some])
        of_boosting = self._fit_boosting(x, y, weight, nominal, (train, test))[np.isin(test, some)]
        members = np.stack([of_kernel, of_boosting, of_linear])
        self._fit_shares(members, y[some][is_tested], weight[some][is_tested])

    def outputs(self, x: Matrix) -> Outputs:
        x = np.asarray(x, float)[:, self.columns_]
        members = np.concatenate(
            [self._members(x[rows]) for rows in gen_batches(len(x), _ROWS_AT_ONCE)], axis=1
        )
        return self.units_[0] + self.units_[1] * self._mixed(members, self.shares_, self.sharpness_)

    def _members(self, x: np.ndarray) -> Float[np.ndarray, "3 n k"]:
        points = self.coordinates_(x)
        of_kernel = self.kernel_(self._kernel(points))
        return np.stack(
            [
                of_kernel,
                of_kernel if self.boosting_ is None else self.boosting_.outputs(x),
                self.linear_(points),
            ]
        )

    def _mixed(self, members: Float[np.ndarray, "3 n k"], shares: np.ndarray, sharpness: float) -> Outputs:
        if self.task != CLASSIFICATION:
            return np.tensordot(shares, members, 1)
        return sharpness * np.log(np.tensordot(shares, special.softmax(members, axis=2), 1) + 1e-7)

    def _kernel(self, points: Points) -> Float[np.ndarray, "n centres"]:
        return gaussian(points * self.scales_, self.centres_)

    def _place_centres(self, relevance: Relevance) -> None:
        parameters = relevance.learnt(relevance.start(len(self.columns_)), 25, 0.25, penalty=1)
        self.scales_, self.noise_ = np.exp(parameters[relevance.feature] / 2), np.exp(parameters[-2]) + 1e-3
        points = relevance.points(parameters, relevance.drawn(10 * _MOST_CENTRES))
        count = int(np.clip(len(points) // _ROWS_A_CENTRE, 1, _MOST_CENTRES))
        # It warns of a table with few distinct rows.
        with warnings.catch_warnings(action="ignore"), openmp_threads_for(points.size):
            means = KMeans(count, init="random", n_init=1, max_iter=5, random_state=0).fit(points)
        sizes = np.bincount(means.labels_, minlength=count)
        centres = means.cluster_centers_[sizes >= min(_FEWEST_OF_A_CENTRE, sizes.max())]
        # The mean of a row's copies would be that row.
        self.centres_ = centres + relevance.rng.normal(0, _BLUR, centres.shape)

    def _fit_kernel(self, points: Points, y: Outputs, weight: Weights, fold: Rows) -> Outputs:
        """Nyström's method, with the penalty that does best on the folds. Returns their held-out outputs."""
        values, vectors = linalg.eigh(gaussian(self.centres_, self.centres_))
        whitening = (vectors / np.sqrt(values.clip(1e-300)))[:, values > 1e-7 * values[-1]]
        features, mean = self._kernel(points) @ whitening, np.average(y, axis=0, weights=weight)
        parts = [fold == each for each in np.unique(fold)]
        grams = np.stack([features[each].T @ (features * weight[:, None])[each] for each in parts])
        moments = np.stack([features[each].T @ ((y - mean) * weight[:, None])[each] for each in parts])

        def solved(penalty: float, is_used: np.ndarray) -> Float[np.ndarray, "centres k"]:
            gram = grams[is_used].sum(axis=0) + penalty * np.eye(features.shape[1])
            return linalg.cho_solve(linalg.cho_factor(gram), moments[is_used].sum(axis=0))

        def held_out(penalty: float) -> Outputs:
            outputs = np.empty(y.shape)
            for number, each in enumerate(parts):
                outputs[each] = mean + features[each] @ solved(penalty, np.arange(len(parts)) != number)
            return outputs

        trials = {penalty: held_out(penalty) for penalty in self.noise_ * np.array([0.1, 0.3, 1, 3])}
        penalty = min(trials, key=lambda each: weight @ ((trials[each] - y) ** 2).sum(axis=1))
        slope, shift = _log_odds(trials[penalty], y, weight) if self.task == CLASSIFICATION else (1.0, 0.0)
        coefficients = whitening @ solved(penalty, np.ones(len(parts), bool))
        self.kernel_ = LinearMap(slope * coefficients, slope * mean + shift)
        return slope * trials[penalty] + shift

    def _linear(self, points: Points, y: Outputs, weight: Weights) -> LinearMap:
        if len(y) < 3 or (self.task == CLASSIFICATION and y.shape[1] == 1):
            return LinearMap(np.zeros((points.shape[1], y.shape[1])), np.average(y, axis=0, weights=weight))
        if self.task != CLASSIFICATION:
            ridge = RidgeCV(np.logspace(-3, 4, 15)).fit(points.astype(float), y, weight)
            return LinearMap(np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_))
        with warnings.catch_warnings(action="ignore"):  # that the last digits have not converged
            logistic = LogisticRegression().fit(points.astype(float), y.argmax(axis=1), weight / 2)
        rows = np.column_stack([logistic.coef_, logistic.intercept_])
        rows = np.vstack([0 * rows, rows]) if y.shape[1] == 2 else rows
        return LinearMap(rows[:, :-1].T, rows[:, -1])

    def _fit_boosting(
        self, x: np.ndarray, y: Outputs, weight: Weights, nominal: np.ndarray, split: Fold
    ) -> Outputs:
        """Returns its outputs for the rows that stopped it."""
        (train, test), self.boosting_ = split, None
        if (
            not len(test)
            or y.shape[1] > MOST_BOOSTED_OUTPUTS
            or (self.task == CLASSIFICATION and y.shape[1] == 1)
        ):
            return np.full((len(test), y.shape[1]), np.nan)
        has_many = y.shape[1] > 3  # outputs, each of which takes a tree a round
        settings = {
            "learning_rate": 0.2 if has_many else 0.1,
            "max_leaf_nodes": int(np.clip(len(y) / 100, 6, 24)),
            "min_samples_leaf": 5 if len(y) < 600 else 10,
            "max_features": 0.5,
            "l2_regularization": 1.0,
            "tol": 5e-5,
        }
        first = BoostedModel(self.task, 80 if has_many else 200, settings | {"early_stopping": True})
        first.grow(x[train], y[train], weight[train], nominal, (x[test], y[test], weight[test]))
        self.boosting_ = BoostedModel(self.task, first.n_rounds, settings | {"early_stopping": False})
        self.boosting_.grow(x, y, weight, nominal)
        return first.outputs(x[test])

    def _fit_shares(self, members: Float[np.ndarray, "3 n k"], y: Outputs, weight: Weights) -> None:
        """By the most likely values under a Dirichlet prior. With no boosting, the kernel takes its place."""
        members = np.where(np.isnan(members), members[0], members)

        def loss(numbers: Float[np.ndarray, " 4"]) -> float:
            outputs = self._mixed(members, special.softmax(numbers[:3]), np.exp(numbers[3]))
            if self.task == CLASSIFICATION:
                of_rows = -weight @ (y * special.log_softmax(outputs, axis=1)).sum(axis=1)
            else:
                of_rows = weight.sum() / 2 * np.log(weight @ ((outputs - y) ** 2).sum(axis=1) + 1e-12)
            of_prior = (
                numbers[3] / _TEMPERATURE_SPREAD
            ) ** 2 / 2 - _PRIOR_ROWS * _PRIOR @ special.log_softmax(numbers[:3])
            return of_rows + of_prior

        best = optimize.minimize(loss, np.append(np.log(_PRIOR), 0), method="L-BFGS-B").x
        self.shares_, self.sharpness_ = special.softmax(best[:3]), float(np.exp(best[3]))


def with_every_class(fold: Fold, strata: Rows) -> Fold:
    """The rows of a class that the training rows lack join them."""
    train, test = fold
    is_new = ~np.isin(strata[test], strata[train])
    return np.sort(np.append(train, test[is_new])), test[~is_new]


def _most_correlated(x: np.ndarray, nominal: np.ndarray, y: Outputs) -> Rows:
    if len(nominal) <= MOST_COLUMNS:
        return np.arange(len(nominal))
    rows = slice(None, None, 1 + x.size // _MOST_CELLS)
    coordinates = Coordinates.of(x[rows], nominal)
    merit = correlations(coordinates(x[rows]), coordinates.feature, y[rows], len(nominal))
    return np.sort(np.argsort(-merit, kind="stable")[:MOST_COLUMNS])


def _log_odds(outputs: Outputs, y: Outputs, weight: Weights) -> tuple[float, Float[np.ndarray, " k"]]:
    """Platt's scaling, with one slope and a shift for each class, and weak priors on both."""

    def loss(numbers: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shift = np.exp(numbers[0]), numbers[1:]
        log_shares = special.log_softmax(slope * outputs + shift, axis=1)
        residuals = weight[:, None] * (np.exp(log_shares) - y)
        value = -weight @ (y * log_shares).sum(axis=1) + (numbers[0] - 1) ** 2 / 2 + shift @ shift / 20
        return value, np.append(
            slope * np.vdot(residuals, outputs) + numbers[0] - 1, residuals.sum(axis=0) + shift / 10
        )

    best = optimize.minimize(loss, np.zeros(1 + y.shape[1]), jac=True, method="L-BFGS-B").x
    return np.exp(best[0]), best[1:]
