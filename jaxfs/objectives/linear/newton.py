"""Newton's method for a batch of ridge-penalised linear models, for NumPy and JAX arrays alike.

It minimises loss(coefficients @ x) + Σ penalty * coefficients² / 2. Each direction comes from conjugate
gradients (Nocedal and Wright, 2006, algorithm 7.1), preconditioned by each class's own Hessian. For squared
and logistic loss that is the whole Hessian, so one product is enough. A step is halved until it lowers the
objective enough (Armijo's rule). A model is done when its Newton decrement is small, and then no longer
changes, so that it does not depend on the others in its batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.core.algorithm import AnyArray
from jaxfs.objectives.linear.factors import inverse_factor, solve
from jaxfs.objectives.linear.loops import while_loop
from jaxfs.objectives.linear.losses import Derivatives, Loss, Predictors, Softmax, Totals

Columns = Float[AnyArray, "p s n"]
Coefficients = Float[AnyArray, "p k s"]
Penalty = Float[AnyArray, " s"]
Flags = Bool[AnyArray, " p"]

TOLERANCE = 1e-5  # of the decrement over the objective. The step that follows gains three digits more.
_MOST_STEPS, _MOST_PRODUCTS, _SHORTEST_STEP = 100, 50, 2**-20
_ENOUGH_DECREASE = 0.01


class Fit(NamedTuple):
    coefficients: Coefficients
    eta: Predictors
    objective: Totals


class _Model(NamedTuple):
    loss: Loss
    x: Columns
    penalty: Penalty

    def at(self, coefficients: Coefficients, eta: Predictors) -> Fit:
        shrinkage = _dot(self.penalty * coefficients, coefficients) / 2
        return Fit(coefficients, eta, self.loss.value(eta) + shrinkage)

    def pull_back(self, by_row: Predictors, coefficients: Coefficients) -> Coefficients:
        """A derivative by the predictors as one by the coefficients, with the penalty's share."""
        return by_row @ self.x.mT + self.penalty * coefficients


def minimise(
    loss: Loss,
    x: Columns,
    penalty: Penalty,
    start: Coefficients,
    done: Flags | None = None,
    tolerance: float = TOLERANCE,
) -> Fit:
    """From `start`, or from zero where that is better. A model that is `done` keeps its start."""
    xp, model = x.__array_namespace__(), _Model(loss, x, penalty)
    done = xp.zeros(len(x), bool) if done is None else done

    def step(state: tuple[Fit, Flags, int]) -> tuple[Fit, Flags, int]:
        fit, done, n_steps = state
        derivatives = loss.derivatives(fit.eta)
        gradient = model.pull_back(derivatives.gradient, fit.coefficients)
        direction, change = _direction(model, derivatives, gradient, fit.objective, done)
        decrement = -_dot(gradient, direction)
        done |= ~(decrement > tolerance * fit.objective)
        fit, moved = _backtrack(model, fit, direction, change, decrement, done)
        return fit, done | ~moved, n_steps + 1

    warm = model.at(_centred(loss, start), _centred(loss, start) @ x)
    cold = model.at(xp.zeros_like(start), xp.zeros_like(warm.eta))
    fit = _choose(done | (warm.objective < cold.objective), warm, cold)
    return while_loop(lambda state: ~state[1].all() & (state[2] < _MOST_STEPS), step, (fit, done, 0))[0]


def _preconditioner(model: _Model, derivatives: Derivatives) -> Callable[[Coefficients], Coefficients]:
    xp, (n_models, n_slots, n_rows) = model.x.__array_namespace__(), model.x.shape
    weighted = (model.x[:, None] * derivatives.curvature[:, :, None]).reshape(n_models, -1, n_rows)
    hessian = (weighted @ model.x.mT).reshape(n_models, -1, n_slots, n_slots) + xp.diag(model.penalty)
    # The jitter outweighs rounding, which could make the Hessian of collinear columns indefinite.
    factor = inverse_factor(hessian, max(1e-12, 8 * n_slots**0.5 * float(np.finfo(hessian.dtype).eps)))
    diagonal = xp.eye(n_slots, dtype=hessian.dtype) / xp.sqrt(abs(hessian) + 1e-20)
    factor = xp.where(xp.isfinite(factor[..., -1:, -1:]), factor, diagonal)
    return lambda values: _centred(model.loss, solve(factor, _centred(model.loss, values)))


def _centred(loss: Loss, coefficients: Coefficients) -> Coefficients:
    """Adding the same to every class changes no probability, and the penalty is least at a sum of zero."""
    if not isinstance(loss, Softmax):
        return coefficients
    present = loss.is_present.astype(coefficients.dtype)
    return present * (coefficients - (present * coefficients).sum(axis=1, keepdims=True) / present.sum())


class _Gradients(NamedTuple):
    """The state of conjugate gradients."""

    direction: Coefficients
    change: Predictors  # direction @ x
    residual: Coefficients
    conjugate: Coefficients
    norm: Totals  # of the preconditioned residual, squared; 0 once it is small enough
    n_products: int


def _direction(
    model: _Model, derivatives: Derivatives, gradient: Coefficients, objective: Totals, done: Flags
) -> tuple[Coefficients, Predictors]:
    xp, precondition = gradient.__array_namespace__(), _preconditioner(model, derivatives)
    conjugate = precondition(-gradient)
    norm = xp.where(done, 0, -_dot(gradient, conjugate))
    small_enough = norm * xp.clip(xp.sqrt(_ratio(norm, objective)), 1e-3, 0.1)

    def improve(state: _Gradients) -> _Gradients:
        change = state.conjugate @ model.x
        product = model.pull_back(derivatives.times(change), state.conjugate)
        length = _ratio(state.norm, _dot(state.conjugate, product))[:, None, None]
        residual = state.residual - length * product
        preconditioned = precondition(residual)
        norm = _dot(residual, preconditioned)
        norm = xp.where((length[:, 0, 0] > 0) & (norm > small_enough), norm, 0)
        conjugate = preconditioned + _ratio(norm, state.norm)[:, None, None] * state.conjugate
        totals = state.direction + length * state.conjugate, state.change + length * change
        return _Gradients(*totals, residual, conjugate, norm, state.n_products + 1)

    state = _Gradients(
        xp.zeros_like(gradient), xp.zeros_like(derivatives.gradient), -gradient, conjugate, norm, 0
    )
    state = while_loop(
        lambda state: (state.norm > 0).any() & (state.n_products < _MOST_PRODUCTS), improve, state
    )
    return state.direction, state.change


def _backtrack(
    model: _Model, fit: Fit, direction: Coefficients, change: Predictors, decrement: Totals, is_last: Flags
) -> tuple[Fit, Flags]:
    """A last step is taken whole, since rounding would hide its gain."""

    def halve(state: tuple[Fit, Flags, Totals]) -> tuple[Fit, Flags, Totals]:
        best, moved, length = state
        trial = model.at(fit.coefficients + length * direction, fit.eta + length * change)
        is_good = trial.objective <= fit.objective - _ENOUGH_DECREASE * length * decrement
        is_good |= is_last & (trial.objective <= fit.objective * (1 + TOLERANCE))
        return _choose(is_good & ~moved, trial, best), moved | is_good, length / 2

    xp = direction.__array_namespace__()
    state = fit, xp.zeros_like(is_last), xp.ones((), direction.dtype)
    return while_loop(lambda state: ~state[1].all() & (state[2] >= _SHORTEST_STEP), halve, state)[:2]


def _choose(condition: Flags, one: Fit, other: Fit) -> Fit:
    xp, each = condition.__array_namespace__(), condition[:, None, None]
    return Fit._make(map(xp.where, (each, each, condition), one, other))


def _dot(one: Coefficients, other: Coefficients) -> Totals:
    return (one * other).sum(axis=(1, 2))


def _ratio(numerator: Totals, denominator: Totals) -> Totals:
    """0 unless both are positive."""
    xp = numerator.__array_namespace__()
    return xp.maximum(numerator, 0) / xp.where(denominator > 0, denominator, xp.inf)
