"""The three models of the ensemble. Each is also fitted without some rows, to tell how it does on those.

For classes, their outputs are log probabilities up to a constant.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg, optimize, special
from sklearn.linear_model import LogisticRegression, RidgeCV

from jaxfs._utils.threads import openmp_threads_for
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows
from jaxfs.data.target import CLASSIFICATION
from jaxfs.migrations import Stored
from jaxfs.objectives.kernel.coordinates import Points
from jaxfs.objectives.kernel.relevance import Relevance, gaussian
from jaxfs.objectives.wrapper.boosting import BoostedModel

Outputs = Float[np.ndarray, "n k"]

_MOST_CENTRES, _ROWS_A_CENTRE, _FEWEST_OF_A_CENTRE = 400, 4, 3
_BLUR = 0.02  # since rows of discrete values may be equal
_PENALTIES = np.array([0.1, 0.3, 1, 3])  # as multiples of the noise


class Examples(NamedTuple):
    x: Float[np.ndarray, "n e"]
    y: Outputs  # a column for each class, or for each standardised target
    weight: Float[np.ndarray, " n"]

    def take(self, rows: Rows | Mask) -> "Examples":
        return Examples(self.x[rows], self.y[rows], self.weight[rows])


@dataclass(frozen=True, eq=False, repr=False)
class LinearMap(Stored):
    coefficients: Float[np.ndarray, "e k"]
    intercept: Float[np.ndarray, " k"]

    def __call__(self, x: Points) -> Outputs:
        return x @ self.coefficients + self.intercept


@dataclass(frozen=True, eq=False, repr=False)
class KernelMap(Stored):
    scales: Float[np.ndarray, " e"]
    centres: Float[np.ndarray, "m e"]
    of_kernel: LinearMap

    def __call__(self, x: Points) -> Outputs:
        return self.of_kernel(gaussian(x * self.scales, self.centres))


def fit_linear(rows: Examples, task: str) -> LinearMap:
    x, y, weight = rows
    if len(y) < 3 or not x.size or not np.ptp(y, axis=0).any():
        return LinearMap(np.zeros((x.shape[1], y.shape[1])), y.mean(axis=0))
    if task != CLASSIFICATION:
        ridge = RidgeCV(np.logspace(-3, 4, 15)).fit(x.astype(float), y, weight)
        return LinearMap(np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_))
    with warnings.catch_warnings(action="ignore"):  # that the last digits have not converged
        logistic = LogisticRegression().fit(x.astype(float), y.argmax(axis=1), weight / 2)
    terms = np.column_stack([logistic.coef_, logistic.intercept_])
    terms = np.vstack([0 * terms, terms]) if y.shape[1] == 2 else terms
    return LinearMap(terms[:, :-1].T, terms[:, -1])


def fit_kernel(rows: Examples, task: str, relevance: Relevance, fold: Rows) -> tuple[KernelMap, Outputs]:
    """A ridge on k-means centres (Nyström's method), and each row's outputs when its `fold` is left out."""
    parameters = relevance.learnt(relevance.start(relevance.feature.max(initial=0) + 1), 25, 0.25, penalty=1)
    scales, noise = np.exp(parameters[relevance.feature] / 2), np.exp(parameters[-2]) + 1e-3
    drawn, groups = relevance.drawn(10 * _MOST_CENTRES), relevance.dependence.groups
    centres = _centres(relevance.points(parameters, drawn), drawn if groups is None else groups[drawn])
    centres += relevance.rng.normal(0, _BLUR, centres.shape)
    values, vectors = linalg.eigh(gaussian(centres, centres))
    whitening = (vectors / np.sqrt(values.clip(1e-300)))[:, values > 1e-7 * values[-1]]
    mean = np.average(rows.y, axis=0, weights=rows.weight)
    whole = Examples(gaussian(rows.x * scales, centres) @ whitening, rows.y - mean, rows.weight)
    parts = [whole.take(fold == each) for each in range(fold.max() + 1)]
    grams = np.stack([x.T @ (weight[:, None] * x) for x, _, weight in parts])
    moments = np.stack([x.T @ (weight[:, None] * y) for x, y, weight in parts])

    def solved(penalty: float, without: int) -> Float[np.ndarray, "m k"]:
        is_used = np.arange(len(parts)) != without
        gram = grams[is_used].sum(axis=0) + penalty * np.eye(whitening.shape[1])
        return linalg.cho_solve(linalg.cho_factor(gram), moments[is_used].sum(axis=0))

    def held_out(penalty: float) -> Outputs:
        outputs = np.vstack([part.x @ solved(penalty, number) for number, part in enumerate(parts)])
        return mean + outputs[np.argsort(np.argsort(fold, kind="stable"))]

    trials = {penalty: held_out(penalty) for penalty in noise * _PENALTIES}
    penalty = min(trials, key=lambda each: rows.weight @ ((trials[each] - rows.y) ** 2).sum(axis=1))
    slope, shift = _log_odds(rows._replace(x=trials[penalty])) if task == CLASSIFICATION else (1.0, 0.0)
    of_kernel = LinearMap(slope * whitening @ solved(penalty, without=-1), slope * mean + shift)
    return KernelMap(scales, centres, of_kernel), slope * trials[penalty] + shift


def fit_boosting(rows: Examples, task: str, nominal: Mask, is_held_out: Mask) -> tuple[BoostedModel, Outputs]:
    """With as many rounds as suit the held-out rows; and their outputs from a model that lacks them."""
    has_many = rows.y.shape[1] > 3  # outputs, each of which takes a tree a round
    settings = {
        "learning_rate": 0.2 if has_many else 0.1,
        "max_leaf_nodes": int(np.clip(len(rows.y) / 100, 6, 24)),
        "min_samples_leaf": 5 if len(rows.y) < 600 else 10,
        "max_features": 0.5,
        "l2_regularization": 1.0,
        "tol": 5e-5,
    }
    first = BoostedModel(task, 80 if has_many else 200, settings | {"early_stopping": True})
    first.grow(*rows.take(~is_held_out), nominal, rows.take(is_held_out))
    model = BoostedModel(task, first.n_rounds, settings | {"early_stopping": False})
    model.grow(*rows, nominal)
    return model, np.asarray(first.outputs(rows.x[is_held_out]))


def _centres(points: Points, units: Rows) -> Float[np.ndarray, "m e"]:
    """Each is the mean of rows from several units, since that of a row's copies would be the row."""
    from sklearn.cluster import KMeans  # which is slow to import

    count = min(len(points) // _ROWS_A_CENTRE, _MOST_CENTRES) if points.size else 0
    while count > 1:
        # It warns of a table with few distinct rows.
        with warnings.catch_warnings(action="ignore"), openmp_threads_for(points.size):
            means = KMeans(count, init="random", n_init=1, max_iter=5, random_state=0).fit(points)
        n_units = np.bincount(np.unique([means.labels_, units], axis=1)[0], minlength=count)
        if (is_mixed := n_units >= _FEWEST_OF_A_CENTRE)[means.labels_].mean() > 0.5:
            return means.cluster_centers_[is_mixed].astype(float)
        count //= 2
    return points.mean(axis=0, keepdims=True, dtype=float)


def _log_odds(rows: Examples) -> tuple[float, Float[np.ndarray, " k"]]:
    """Platt's scaling, with one slope and a shift for each class, and weak priors on both."""
    outputs, y, weight = rows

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
