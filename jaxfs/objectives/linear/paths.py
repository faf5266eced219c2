"""Subsets of every size for a linear model, from some rows alone. They run on the host, in float64.

Each path gives merits of the units for each size, and the units of highest merit are that size's subset.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.utils import gen_batches

from jaxfs.core.space import Space
from jaxfs.data.evaluators import Merits, Sizes
from jaxfs.data.folds import RARE_CLASS_ROWS, Rows, stratified_sample
from jaxfs.objectives.linear.factors import inverse_factor
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.losses import Loss, Squared
from jaxfs.objectives.linear.newton import Fit, minimise
from jaxfs.objectives.linear.predictions import penalties
from jaxfs.objectives.linear.sums import LONG

ByUnit = Float[np.ndarray, " u"]
Columns = Int[np.ndarray, " some"]

_N_SHORTLISTED, _MOST_SHORTLISTING, _MOST_FITTED = 6, 24, 128  # units, and two counts of columns
_N_PENALTIES, _PENALTIES_AT_ONCE, _LEAST_PENALTY = 40, 10, 1e-3


@dataclass(frozen=True, eq=False)
class TrainingRows:
    x: Float[np.ndarray, "e n"]  # standardised, with the intercept first
    loss: Loss
    penalty: float
    space: Space
    unit: Int[np.ndarray, " e-1"]  # of each column after the intercept
    n_rows: int  # that x stands for

    @classmethod
    def of(cls, layout: Layout, rows: Rows, space: Space, by_least_squares: bool) -> "TrainingRows":
        """Least squares can take every row of a long table. Other losses take a sample."""
        unit = space.units[layout.feature]
        if by_least_squares and layout.sums.is_worthwhile:
            x, *loss = layout.sums.sigma_points(rows, rows)
            return cls(x, Squared(*loss), layout.penalty, space, unit, len(rows))
        rows = rows[stratified_sample(layout.table.target.strata[rows], LONG, 0, RARE_CLASS_ROWS)]
        rows = layout.in_order(rows)
        x = np.asarray(layout.standardiser(rows)(layout.values[:, rows]))
        return cls(x, layout.loss(rows), layout.penalty, space, unit, len(rows))

    def per_unit(self, by_column: Float[np.ndarray, " e"]) -> ByUnit:
        return np.bincount(self.unit, by_column[1:], self.space.n_units)

    @cached_property
    def widths(self) -> ByUnit:
        return self.per_unit(np.count_nonzero(self.x, axis=1) > 0)

    def columns_of(self, units: Bool[np.ndarray, " u"]) -> Columns:
        return 1 + np.flatnonzero(units[self.unit])

    def fit(self, columns: Columns, start: Fit | None, additions: list[Columns]) -> Fit:
        """The model of these columns with each addition in turn. `start` is a fit of the first few."""
        x = np.zeros((len(additions), len(columns) + max(map(len, additions)), self.x.shape[1]))
        for each, added in zip(x, additions, strict=True):
            each[: len(columns) + len(added)] = self.x[np.append(columns, added)]
        coefficients = np.zeros((len(x), len(self.loss.truth), x.shape[1]))
        if start is not None:
            known = np.asarray(start.coefficients)[..., : len(columns)]
            coefficients[..., : known.shape[2]] = known
        penalty = penalties(self.loss, np.asarray(self.penalty), x.shape[1])
        return minimise(self.loss, x, penalty, coefficients, tolerance=1e-3)

    @cached_property
    def first_fit(self) -> tuple[Columns, Fit]:
        """Of the intercept and the kept features."""
        intercept, kept = np.zeros(1, int), self.columns_of(self.space.kept)
        return np.append(intercept, kept), self.fit(intercept, None, [kept])


def lasso(rows: TrainingRows, sizes: Sizes) -> Merits:
    """The lasso's path (Tibshirani, 1996), shared by several targets or classes.

    It is the least-squares path on the residuals of the kept features' model. For classes that makes it
    sparse discriminant analysis (Mai, Zou and Yuan, 2012), and for survival the residuals are martingales.
    """
    (columns, fit), root = rows.first_fit, np.sqrt(rows.loss.weight)
    residuals = np.asarray(-rows.loss.derivatives(fit.eta).gradient[0] / root).T
    x, known = (rows.x * root).T, np.vstack([np.ones(len(root)), rows.x[columns[1:]]]).T * root[:, None]
    x -= known @ np.linalg.lstsq(known, x)[0]
    products = ((x.T @ residuals) ** 2).sum(axis=1)
    relevance = rows.per_unit(products)
    if not relevance.any():
        return np.zeros((len(sizes), len(relevance)))
    alphas = np.sqrt(products.max()) / len(x) * np.geomspace(1, _LEAST_PENALTY, _N_PENALTIES)
    steps = []
    for coefficients in _lasso_coefficients(x, residuals, alphas):
        steps.append(rows.per_unit((coefficients**2).sum(axis=0)))
        # The end of the path is the slowest part. Only a limit on the cost may reach so far.
        if np.count_nonzero(steps[-1]) > 2 * sizes.max() and rows.space.cost_limit is None:
            break
    weights = np.stack(steps)
    is_active = (weights > 0) | rows.space.kept
    # A unit that is not yet active comes after those that are, by when it enters.
    entry = np.where(is_active.any(axis=0), is_active.argmax(axis=0), len(steps)) + 1.0
    entry -= relevance / relevance.max() / 2
    first = np.searchsorted(np.maximum.accumulate(is_active.sum(axis=1)), sizes).clip(max=len(steps) - 1)
    return np.where(is_active, weights, -entry)[first]


def _lasso_coefficients(
    x: Float[np.ndarray, "n e"], y: Float[np.ndarray, "n k"], alphas: Float[np.ndarray, " penalties"]
) -> Iterator[Float[np.ndarray, "k e"]]:
    """For each penalty in turn. scikit-learn's checks of the input would take longer than the fits."""
    x, y = np.asfortranarray(x), np.asfortranarray(y[:, 0] if y.shape[1] == 1 else y)
    options: dict = {"tol": 1e-3, "max_iter": 200, "check_input": False, "precompute": False}
    if y.ndim == 1 and len(x) > x.shape[1]:
        options |= {"precompute": x.T @ x, "Xy": x.T @ y}
    for some in gen_batches(len(alphas), _PENALTIES_AT_ONCE):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the order is enough
            path = lasso_path(x, y, alphas=alphas[some], **options)[1]
        options["coef_init"] = path[..., -1].copy()
        yield from np.moveaxis(path.reshape(-1, *path.shape[-2:]), -1, 0)


def forward(rows: TrainingRows, sizes: Sizes) -> Merits:
    """Forward steps on the training loss, with Akaike's charge for each coefficient that a unit adds.

    Rao's score test estimates each unit's gain, which is exact for a ridge. While the model is small, the
    best few are fitted. Later, several units enter at once.
    """
    (columns, fit), chosen = rows.first_fit, rows.space.kept.copy()
    merit, units = np.zeros(len(chosen)), np.arange(len(chosen))
    while True:
        gain, charge = _estimated_gains(rows, columns, fit)
        best = np.argsort(np.where(chosen, np.inf, charge - gain), kind="stable")[: np.sum(~chosen)]
        merit[best] = -chosen.sum() - np.arange(len(best))
        if chosen.sum() >= sizes.max() or len(columns) >= _MOST_FITTED:
            return np.tile(merit, (len(sizes), 1))
        if len(columns) <= _MOST_SHORTLISTING:
            options = [units == unit for unit in best[:_N_SHORTLISTED]]
        else:
            options = [np.isin(units, best[: 1 + chosen.sum() // 8])]
        fits = rows.fit(columns, fit, list(map(rows.columns_of, options)))
        i = np.argmin(fits.objective + np.array(options) @ charge)
        merit[options[i]] += i
        chosen |= options[i]
        columns = np.append(columns, rows.columns_of(options[i]))
        fit = Fit._make(each[i : i + 1] for each in fits)


def _estimated_gains(rows: TrainingRows, columns: Columns, fit: Fit) -> tuple[ByUnit, ByUnit]:
    """How much each unit would lower the objective, and its charge. Classes share their mean curvature."""
    x, loss, derivatives = rows.x, rows.loss, rows.loss.derivatives(fit.eta)
    curvature = np.asarray(derivatives.curvature[0].mean(axis=0))
    shared = (x[columns] * curvature) @ x.T
    hessian = shared[:, columns] + np.diag(penalties(loss, np.asarray(rows.penalty), len(columns)))
    explained = ((inverse_factor(hessian, 1e-12) @ shared) ** 2).sum(axis=0)
    unexplained = np.maximum(np.einsum("en,en,n->e", x, x, curvature) - explained, 0) + rows.penalty
    n_values = rows.n_rows * len(loss.truth)
    gain = ((derivatives.gradient[0] @ x.T) ** 2).sum(axis=0) / unexplained / 2
    dispersion = 2 * loss.value(fit.eta)[0] / n_values if isinstance(loss, Squared) else 1
    return rows.per_unit(gain), np.maximum(1, rows.widths - 1) * len(loss.truth) * dispersion


PATHS: dict[str, Callable[[TrainingRows, Sizes], Merits]] = {"lasso": lasso, "forward": forward}
