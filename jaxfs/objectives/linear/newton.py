"""Newton's method for a batch of ridge-penalised linear models, for NumPy and JAX arrays alike.

It minimises loss(coefficients @ x) + Σ penalty * coefficients² / 2. Each direction comes from conjugate
gradients (Nocedal and Wright, 2006, algorithm 7.1), preconditioned by each class's own Hessian. For squared
and logistic loss that is the whole Hessian, so one product is enough. A step is halved until it lowers the
objective enough (Armijo's rule). A model is done when its Newton decrement is small, and then no longer
changes, so that it does not depend on the others in its batch.

A GPU would wait for the host at each test of convergence. So `in_chunks` has one test for a chunk of steps,
a fixed count of products in a step, and all lengths of a step tried at once. It runs under a `vmap` over
`FOLDS`, which take that test together.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxfs.core.algorithm import AnyArray
from jaxfs.objectives.linear.factors import JITTER, inverse_factor, jittered, solve
from jaxfs.objectives.linear.loops import fori_loop, while_loop
from jaxfs.objectives.linear.losses import Derivatives, Logistic, Loss, Predictors, Softmax, Squared, Totals

Columns = Float[AnyArray, "p s n"]
Coefficients = Float[AnyArray, "p k s"]
Penalty = Float[AnyArray, "#p 1 s"]
Flags = Bool[AnyArray, " p"]
Length = Float[AnyArray, ""]

FOLDS = "folds"
TOLERANCE = 1e-5  # of the decrement over the objective. The step that follows gains three digits more.
_MOST_STEPS, _MOST_PRODUCTS, _SHORTEST_STEP = 100, 50, 2**-20
_ENOUGH_DECREASE = 0.01
_STEPS_IN_A_CHUNK, _FIXED_PRODUCTS, _FIXED_LOGISTIC_PRODUCTS = 5, 8, 2
_FIXED_LENGTHS = 0.5 ** np.array([0, 1, 2, 3, 5, 8, 13, 20], np.float32)


class Fit(NamedTuple):
    coefficients: Coefficients
    eta: Predictors
    objective: Totals


class _Model(NamedTuple):
    loss: Loss
    x: Columns
    penalty: Penalty
    in_chunks: bool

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
    start: Coefficients | None = None,
    done: Flags | None = None,
    tolerance: float = TOLERANCE,
    in_chunks: bool = False,
) -> Fit:
    """From `start`, or from zero where that is better. A model that is `done` keeps its start."""
    xp, model = x.__array_namespace__(), _Model(loss, x, penalty, in_chunks)
    done = xp.zeros(len(x), bool) if done is None else done

    def step(state: tuple[Fit, Flags, int]) -> tuple[Fit, Flags, int]:
        fit, done, n_steps = state
        derivatives = loss.derivatives(fit.eta)
        gradient = model.pull_back(derivatives.gradient, fit.coefficients)
        direction, change = _direction(model, derivatives, gradient, fit.objective, done)
        decrement = -_dot(gradient, direction)
        done |= ~(decrement > tolerance * fit.objective)
        fit, moved = _line_search(model, fit, direction, change, decrement, done)
        return fit, done | ~moved, n_steps + 1

    def chunk(state: tuple[Fit, Flags, int]) -> tuple[Fit, Flags, int]:
        return fori_loop(_STEPS_IN_A_CHUNK, lambda _, state: step(state), state)

    def goes_on(state: tuple[Fit, Flags, int]) -> np.bool_ | Array:
        return any_in_folds(~state[1], in_chunks) & (state[2] < _MOST_STEPS)

    shape = len(x), len(loss.truth)
    eta = xp.zeros((*shape, x.shape[2]), x.dtype)
    fit = Fit(xp.zeros((*shape, x.shape[1]), x.dtype), eta, loss.value(eta[:1]).repeat(len(x)))
    if start is not None:
        warm = model.at(start := _centred(loss, start), start @ x)
        fit = _choose(done | (warm.objective < fit.objective), warm, fit)
    return while_loop(goes_on, chunk if in_chunks else step, (fit, done, 0))[0]


def any_in_folds(flags: Flags, are_mapped: bool) -> np.bool_ | Array:
    """One answer for all mapped folds, or a `cond` on it would run both its branches."""
    return lax.psum(flags.sum(), FOLDS) > 0 if are_mapped else flags.any()


def _hessians(model: _Model, derivatives: Derivatives) -> Float[AnyArray, "p #k s s"]:
    """Each class's own."""
    xp, (n_models, n_slots, n_rows) = model.x.__array_namespace__(), model.x.shape
    weighted = (model.x[:, None] * derivatives.curvature[:, :, None]).reshape(n_models, -1, n_rows)
    products = (weighted @ model.x.mT).reshape(n_models, -1, n_slots, n_slots)
    return products + xp.eye(n_slots, dtype=products.dtype) * model.penalty[..., None]


def _preconditioner(
    loss: Loss, hessian: Float[AnyArray, "p #k s s"]
) -> Callable[[Coefficients], Coefficients]:
    xp, n_slots = hessian.__array_namespace__(), hessian.shape[-1]
    # The jitter outweighs rounding, which could make the Hessian of collinear columns indefinite.
    factor = inverse_factor(hessian, max(JITTER, 8 * n_slots**0.5 * float(np.finfo(hessian.dtype).eps)))
    diagonal = xp.eye(n_slots, dtype=hessian.dtype) / xp.sqrt(xp.abs(hessian) + 1e-20)
    factor = xp.where(xp.isfinite(factor[..., -1:, -1:]), factor, diagonal)
    return lambda values: _centred(loss, solve(factor, _centred(loss, values)))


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
    xp, hessian = gradient.__array_namespace__(), _hessians(model, derivatives)
    if xp is np and isinstance(model.loss, Squared | Logistic):  # float64 leaves nothing to improve
        solved = np.linalg.solve(jittered(hessian, JITTER), -gradient[..., None])[..., 0]
        return (direction := solved * ~done[:, None, None]), direction @ model.x
    precondition = _preconditioner(model.loss, hessian)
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
    if model.in_chunks:
        count = _FIXED_LOGISTIC_PRODUCTS if isinstance(model.loss, Logistic) else _FIXED_PRODUCTS
        return fori_loop(count, lambda _, state: improve(state), state)[:2]
    return while_loop(
        lambda state: (state.norm > 0).any() & (state.n_products < _MOST_PRODUCTS), improve, state
    )[:2]


def _line_search(
    model: _Model, fit: Fit, direction: Coefficients, change: Predictors, decrement: Totals, is_last: Flags
) -> tuple[Fit, Flags]:
    """A last step is taken whole, since rounding would hide its gain."""

    def tried(length: Length) -> tuple[Fit, Flags]:
        trial = model.at(fit.coefficients + length * direction, fit.eta + length * change)
        is_good = trial.objective <= fit.objective - _ENOUGH_DECREASE * length * decrement
        return trial, is_good | is_last & (trial.objective <= fit.objective * (1 + TOLERANCE))

    if model.in_chunks:
        trials, is_good = jax.vmap(tried)(_FIXED_LENGTHS)
        lengths = jnp.where(is_good, _FIXED_LENGTHS[:, None], 0)
        objective = jnp.where(lengths == (length := lengths.max(axis=0)), trials.objective, 0).sum(axis=0)
        moved, length = length > 0, length[:, None, None]
        trial = Fit(fit.coefficients + length * direction, fit.eta + length * change, objective)
        return _choose(moved, trial, fit), moved

    def halve(state: tuple[Fit, Flags, Length]) -> tuple[Fit, Flags, Length]:
        best, moved, length = state
        trial, is_good = tried(length)
        return _choose(is_good & ~moved, trial, best), moved | is_good, length / 2

    xp = direction.__array_namespace__()
    state = fit, xp.zeros_like(is_last), xp.ones((), direction.dtype)
    return while_loop(lambda state: ~state[1].all() & (state[2] >= _SHORTEST_STEP), halve, state)[:2]


def _choose(condition: Flags, one: Fit, other: Fit) -> Fit:
    xp, each = condition.__array_namespace__(), condition[:, None, None]
    if xp is np and condition.all():
        return one
    return Fit._make(map(xp.where, (each, each, condition), one, other))


def _dot(one: Coefficients, other: Coefficients) -> Totals:
    return (one * other).sum(axis=(1, 2))


def _ratio(numerator: Totals, denominator: Totals) -> Totals:
    """0 unless both are positive."""
    xp = numerator.__array_namespace__()
    return xp.maximum(numerator, 0) / xp.where(denominator > 0, denominator, xp.inf)
