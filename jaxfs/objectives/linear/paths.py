"""Subsets of every size for a linear model, from some rows alone. They run on the host, in float64.

Each path gives merits of the units for each size, and the units of highest merit are that size's subset.
It follows p tables at once, which share their targets. Models are batched only with others of their own
shape, so a table's path does not depend on the other tables.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from jaxfs.core.space import Space
from jaxfs.data.evaluators import Merits, Sizes
from jaxfs.data.folds import RARE_CLASS_ROWS, Rows, stratified_sample
from jaxfs.objectives.linear.factors import JITTER, jittered
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.losses import Logistic, Loss, Squared
from jaxfs.objectives.linear.newton import TOLERANCE, Coefficients, Fit, minimise
from jaxfs.objectives.linear.predictions import penalties
from jaxfs.objectives.linear.sums import LONG

ByUnit = Float[np.ndarray, "*batch u"]
Tables = Int[np.ndarray, " q"]  # positions among the p
Chosen = Bool[np.ndarray, "*batch e"]

MOST_FITTED, _MOST_SHORTLISTING, _N_SHORTLISTED = 128, 24, 6  # two counts of columns, and one of units
_PENALTY_SHARES = np.geomspace(1, 1e-3, 40).reshape(-1, 8)  # of the largest, a row at a time
_CACHED_CELLS = 2**17
_ROUGH = 1e-3  # the tolerance of a path's fits
_DOUBT = 3  # times the error of an estimated gain


@dataclass(frozen=True, eq=False)
class TrainingRows:
    x: Float[np.ndarray, "p e n"]  # standardised, with the intercept first
    loss: Loss
    penalty: Float[np.ndarray, " p"]
    space: Space
    unit: Int[np.ndarray, " e-1"]  # of each column after the intercept
    n_rows: int  # that x stands for
    ranks_all: bool = True  # or else a path may end at the largest size

    @classmethod
    def of(cls, layout: Layout, rows: Rows, space: Space, by_least_squares: bool) -> "TrainingRows":
        """Least squares can take every row of a long table. Other losses take a sample."""
        given = np.array([layout.penalty]), space, space.units[layout.feature]
        if by_least_squares and layout.sums.is_worthwhile:
            x, *loss = layout.sums.sigma_points(rows, rows)
            return cls(x[None], Squared(*loss), *given, len(rows))
        rows = rows[stratified_sample(layout.table.target.strata[rows], LONG, 0, RARE_CLASS_ROWS)]
        rows = layout.in_order(rows)
        return cls(layout.standardised(rows[None])[0], layout.loss(rows), *given, len(rows))

    def per_unit(self, by_column: Float[np.ndarray, "*batch e"]) -> ByUnit:
        flat, n_units = by_column.reshape(-1, len(self.unit) + 1)[:, 1:], self.space.n_units
        place = self.unit + n_units * np.arange(len(flat))[:, None]
        return np.bincount(place.ravel(), flat.ravel(), len(flat) * n_units).reshape(
            *by_column.shape[:-1], -1
        )

    @cached_property
    def squares(self) -> Float[np.ndarray, "p e n"]:
        return self.x**2

    @cached_property
    def widths(self) -> ByUnit:
        return self.per_unit(np.vecdot(self.x, self.x) > 0)

    def columns_of(self, units: Bool[np.ndarray, "*batch u"]) -> Chosen:
        """With the intercept."""
        return np.concatenate([np.ones_like(units[..., :1]), units[..., self.unit]], axis=-1)

    def fit(
        self,
        which: Tables,
        is_in: Chosen,
        start: Coefficients | None = None,
        n_slots: Int[np.ndarray, " q"] | None = None,
        tolerance: float = TOLERANCE,
    ) -> Fit:
        """A model for each of these tables, with a coefficient for every column."""
        n_slots, shape = is_in.sum(axis=1) if n_slots is None else n_slots, (len(which), len(self.loss.truth))
        fits = Fit(
            np.zeros((*shape, is_in.shape[1])), np.empty((*shape, self.x.shape[2])), np.empty(len(which))
        )
        for count, some in _batches(n_slots, _CACHED_CELLS // fits.eta[0].size):
            slots = np.argsort(~is_in[some[:, 0]], axis=1, kind="stable")[:, :count]
            x = self.x[which[some], slots]
            x[~is_in[some, slots]] = 0
            penalty = penalties(self.loss, self.penalty[which[some]], count)
            first = None if start is None else start[some, :, slots].mT
            found = minimise(self.loss, x, penalty, first, tolerance=tolerance)
            fits.coefficients[some, :, slots] = found.coefficients.mT
            fits.eta[some[:, 0]], fits.objective[some[:, 0]] = found[1:]
        return fits

    @cached_property
    def first_fit(self) -> Fit:
        """Of the intercept and the kept features. The intercept alone is the same in all tables."""
        which = np.arange(len(self.x) if self.space.kept.any() else 1)
        fit = self.fit(which, np.tile(self.columns_of(self.space.kept), (len(which), 1)), tolerance=_ROUGH)
        return Fit._make(each.repeat(len(self.x) // len(which), axis=0) for each in fit)


def _batches(n_slots: Int[np.ndarray, " q"], room: int) -> Iterator[tuple[int, Int[np.ndarray, "some 1"]]]:
    """Of models with equally many slots, and `room` slots in all."""
    for count in np.unique(n_slots).tolist():
        alike, size = np.flatnonzero(n_slots == count)[:, None], max(1, room // count)
        yield from ((count, alike[first : first + size]) for first in range(0, len(alike), size))


def lasso(rows: TrainingRows, sizes: Sizes) -> Float[Merits, " p"]:
    """The lasso's path (Tibshirani, 1996), shared by several targets or classes.

    It is the least-squares path on the residuals of the kept features' model. For classes that makes it
    sparse discriminant analysis (Mai, Zou and Yuan, 2012), and for survival the residuals are martingales.
    """
    root, kept = np.sqrt(rows.loss.weight), rows.columns_of(rows.space.kept)
    residuals = np.asarray(-rows.loss.derivatives(rows.first_fit.eta).gradient / root)
    x = rows.x
    is_centred = not np.ptp(root) and abs(x[:, 1:].mean(axis=2)).max() < JITTER
    if kept[1:].any() or not is_centred:
        known = (x := x * root)[:, kept]
        known[:, 0] = root
        x -= x @ np.linalg.pinv(known, JITTER) @ known
    # scikit-learn's checks would take longer than the fits, and the order of the units needs no convergence.
    with (
        config_context(skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return np.stack(
            [_lasso_merits(rows, own[1:].T, y.T, sizes) for own, y in zip(x, residuals, strict=True)]
        )


def _lasso_merits(
    rows: TrainingRows, x: Float[np.ndarray, "n e-1"], y: Float[np.ndarray, "n k"], sizes: Sizes
) -> Merits:
    n_units, products = rows.space.n_units, x.T @ y
    relevance = np.bincount(rows.unit, squares := np.vecdot(products, products), n_units)
    if not relevance.any():
        return np.zeros((len(sizes), n_units))
    options: dict = {"tol": 1e-3, "max_iter": 200, "check_input": False, "precompute": False, "copy_X": False}
    x, y = np.asfortranarray(x), np.asfortranarray(y[:, 0] if y.shape[1] == 1 else y)
    if y.ndim == 1 and len(x) > x.shape[1]:
        options |= {"precompute": x.T @ x, "Xy": products[:, 0]}
    # The end of the path is the slowest part. Only a limit on the cost may reach so far.
    enough = np.inf if rows.space.cost_limit else 2 * sizes[-1] + 1 if rows.ranks_all else sizes[-1]
    steps = []
    for shares in _PENALTY_SHARES:
        path = lasso_path(x, y, alphas=np.sqrt(squares.max()) / len(x) * shares, **options)[1]
        options["coef_init"] = path[..., -1].copy()
        for by_column in (path.reshape(-1, *path.shape[-2:]) ** 2).sum(axis=0).T:
            steps.append(np.bincount(rows.unit, by_column, n_units))
            if has_enough := np.count_nonzero(steps[-1]) >= enough:
                break
        if has_enough:
            break
    weights = np.array(steps)
    is_active = (weights > 0) | rows.space.kept
    # A unit that is not yet active comes after those that are, by when it enters.
    entry = np.where(is_active.any(axis=0), is_active.argmax(axis=0), len(steps)) + 1.0
    entry -= relevance / relevance.max() / 2
    first = np.maximum.accumulate(is_active.sum(axis=1))[:-1].searchsorted(sizes)
    return np.where(is_active, weights, -entry)[first]


def forward(rows: TrainingRows, sizes: Sizes) -> Float[Merits, " p"]:
    """Forward steps on the training loss, with Akaike's charge for each coefficient that a unit adds.

    Rao's score test estimates each unit's gain, which is exact for a ridge. While the model is small, the
    best few are fitted. Later, several units enter at once.
    """
    fits, chosen = Fit._make(map(np.copy, rows.first_fit)), np.tile(rows.space.kept, (len(rows.x), 1))
    merit, is_live = np.zeros(chosen.shape), np.ones(len(chosen), bool)
    while is_live.any():
        is_in = rows.columns_of(chosen)
        n_columns = (counts := is_in.sum(axis=1))[is_live].min()
        which = np.flatnonzero(is_live & (counts == n_columns))
        own, n_chosen = chosen[which], chosen[which].sum(axis=1, keepdims=True)
        test = _ScoreTest(rows, which, is_in[which], Fit._make(each[which] for each in fits))
        rank = np.where(own, np.inf, test.charge - rows.per_unit(test.gain)).argsort(kind="stable").argsort()
        merit[which] = np.where(own, merit[which], -n_chosen - rank)
        is_live[which] = (n_chosen[:, 0] < sizes[-1]) & (n_columns < MOST_FITTED)
        if not is_live[which].any():
            continue
        if n_columns <= _MOST_SHORTLISTING:
            options = (rank[:, None] == np.arange(_N_SHORTLISTED)[:, None]) & ~own[:, None]
        else:
            options = ((rank <= n_chosen // 8) & ~own)[:, None]
        table, place, found = test.best_of(options & is_live[which, None, None])
        merit[which[table]] += options[table, place] * (place[:, None] + 0.5)  # ahead of those that lost
        chosen[which[table]] |= options[table, place]
        for each, new in zip(fits, found, strict=True):
            each[which[table]] = new
        is_live &= rows.ranks_all | (chosen.sum(axis=1) < sizes[-1])
    return merit[:, None].repeat(len(sizes), axis=1)


class _ScoreTest:
    """What each column would add to models of equally many columns. Classes share their mean curvature."""

    def __init__(self, rows: TrainingRows, which: Tables, is_in: Chosen, fit: Fit) -> None:
        self._rows, self._which, self._is_in, self._fit = rows, which, is_in, fit
        self._x = x = rows.x if len(which) == len(rows.x) else rows.x[which]
        loss, derivatives, penalty = rows.loss, rows.loss.derivatives(fit.eta), rows.penalty[which]
        self._curvature = curvature = derivatives.curvature.mean(axis=1, keepdims=True)
        self._columns = np.arange(len(x))[:, None], np.nonzero(is_in)[1].reshape(len(x), -1)
        shared, n_columns = x @ (x[self._columns] * curvature).mT, self._columns[1].shape[1]
        hessian = shared[self._columns] + np.eye(n_columns) * penalties(loss, penalty, n_columns)
        self._slopes = shared @ np.linalg.inv(jittered(hessian, JITTER))  # of each column on the model's
        whole = ((rows.squares if x is rows.x else x**2) @ curvature.mT)[..., 0]
        unexplained = np.maximum(whole - np.vecdot(self._slopes, shared), 0) + penalty[:, None]
        gradient = x @ derivatives.gradient.mT
        self._steps = -gradient / unexplained[..., None]
        self.gain = np.vecdot(gradient, gradient) / unexplained / 2
        n_outputs = len(loss.truth)
        dispersion = (
            2 * loss.value(fit.eta)[:, None] / rows.n_rows if isinstance(loss, Squared) else n_outputs
        )
        self.charge = np.maximum(1, rows.widths[which] - 1) * dispersion

    def best_of(self, options: Bool[np.ndarray, "q m u"]) -> tuple[Tables, Int[np.ndarray, " q"], Fit]:
        """The tables that have an option, the place of each one's best, and its fit."""
        added, has_units = self._rows.columns_of(options) & ~self._is_in[:, None], options.any(axis=2)
        charge = np.where(has_units, np.vecdot(options, self.charge[:, None]), np.inf)
        start, may_win = self._fit.coefficients[:, None].repeat(options.shape[1], axis=1), has_units
        if isinstance(self._rows.loss, Squared | Logistic):
            may_win = may_win & self._after_one_step(added, charge, np.asarray(start))
        table, place = np.nonzero(may_win)
        is_in = added | self._is_in[:, None]
        n_slots = (is_in.sum(axis=2) * may_win).max(axis=1)[table]
        fits = self._rows.fit(self._which[table], is_in[table, place], start[table, place], n_slots, _ROUGH)
        order = np.lexsort((fits.objective + charge[table, place], table))
        best = order[np.unique(table, return_index=True)[1]]
        return table[best], place[best], Fit._make(each[best] for each in fits)

    def _after_one_step(
        self, added: Chosen, charge: Float[np.ndarray, "q m"], start: Float[np.ndarray, "q m k e"]
    ) -> Bool[np.ndarray, "q m"]:
        """Which options may still win. Each `start` takes Newton's first step, where that gains.

        The test has that step for a single column. If it gains as much as was estimated, further steps add
        little, so an option that is far behind needs no fit.
        """
        rows, (tables, columns), new = self._rows, self._columns, added.argmax(axis=2)
        n_tables, step = len(new), self._steps[tables, new]
        moved = start + step[..., None] * added[:, :, None]
        moved[tables, ..., columns] -= np.einsum("qms,qmk->qsmk", self._slopes[tables, new], step)
        eta = moved.reshape(n_tables, -1, moved.shape[3]) @ self._x
        penalty = penalties(rows.loss, rows.penalty[self._which], moved.shape[3])[:, None]
        objective = rows.loss.value(eta.reshape(new.size, -1, eta.shape[2])).reshape(new.shape)
        gain = self._fit.objective[:, None] - objective - (penalty * moved**2).sum(axis=(2, 3)) / 2
        estimate, is_single = self.gain[tables, new], added.sum(axis=2) == 1
        doubt = _DOUBT * abs(gain - estimate) + estimate**2 / self._curvature.sum(axis=2)
        start[gain > 0] = moved[gain > 0]
        return ~is_single | (gain + doubt - charge >= (gain - charge).max(axis=1, keepdims=True))


PATHS: dict[str, Callable[[TrainingRows, Sizes], Float[Merits, " p"]]] = {"lasso": lasso, "forward": forward}
