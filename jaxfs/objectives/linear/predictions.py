"""Each mask's model, fitted on each fold's training rows, and its predictors for the test rows.

A mask's columns are gathered into a fixed number of slots, of which the first is the intercept.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs._utils.sizes import ceil_div
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.programs import jit
from jaxfs.objectives.held_out import Predictions
from jaxfs.objectives.linear.factors import inverse_factor, qr_factor, solve
from jaxfs.objectives.linear.losses import Cox, Loss, Softmax
from jaxfs.objectives.linear.newton import (
    FOLDS,
    Coefficients,
    Columns,
    Flags,
    Penalty,
    any_in_folds,
    minimise,
)

Slots = Int[Array, "p s"]

_MOST_COMPARED = 1024  # columns, up to which finding the slots needs no loop
_LEAST_PIVOT = 1e-4  # as a share of the diagonal: below it, float32 normal equations lose too many digits


class Standardiser(NamedTuple):
    """What is learnt of each column from training rows."""

    median: Float[AnyArray, "*columns"]
    mean: Float[AnyArray, "*columns"]
    factor: Float[AnyArray, "*columns"]  # 1 / deviation, or 0 for a constant column

    def __call__(self, values: Float[AnyArray, "*columns n"]) -> Float[AnyArray, "*columns n"]:
        xp, (median, mean, factor) = values.__array_namespace__(), (each[..., None] for each in self)
        return (xp.where(xp.isnan(values), median, values) - mean) * factor


class FoldData(NamedTuple):
    weight: Float[AnyArray, " n"]  # 0 but for training rows
    scaling: Standardiser
    tests: Float[AnyArray, "e q"]  # scaled
    penalty: Float[AnyArray, ""]
    gram: Float[AnyArray, "e e"] | None  # the normal equations of a ridge, if there is room for them
    moments: Float[AnyArray, "e k"] | None


class Design(NamedTuple):
    """The table as e columns of numbers. The first is the intercept, and the last is zero."""

    values: Float[AnyArray, "e n"]  # NaN where missing
    feature: Int[AnyArray, " e"]  # that each column belongs to
    loss: Loss
    folds: FoldData  # stacked


def penalties(loss: Loss, penalty: Float[AnyArray, "*p"], n_slots: int) -> Penalty:
    """The intercept goes free. A Cox model has none, so its first column is zero."""
    xp = loss.weight.__array_namespace__()
    is_penalised = (xp.arange(n_slots) > 0) | isinstance(loss, Cox)
    return xp.where(is_penalised, xp.reshape(penalty, (-1, 1, 1)), 0)


@jit
def predict(
    design: Design,
    is_tested: Bool[Array, " folds"],
    masks: Bool[Array, "p d"],
    *,
    n_slots: int,
    n_mapped: int = 0,
) -> Predictions:
    """A GPU fits `n_mapped` folds at once, in chunks of steps. With 0 the folds take turns."""
    n_folds, n_columns, n_queries = design.folds.tests.shape
    n_outputs, n_rows = design.loss.truth.shape
    n_fitted = n_rows + 1 if n_slots > 2 * n_rows else n_slots
    so_far = masks[:, design.feature].at[:, 0].set(True).cumsum(axis=1, dtype=jnp.int32)
    find = partial(jnp.searchsorted, method="compare_all" if n_columns <= _MOST_COMPARED else "scan")
    slots = jax.vmap(find, (0, None))(so_far[:, :-1], jnp.arange(1, n_slots + 1, dtype=jnp.int32))
    start = jnp.zeros((len(masks), n_outputs, n_fitted), jnp.float32)

    def skip(start: Coefficients, fold: FoldData) -> tuple[Coefficients, AnyArray]:
        return start, jnp.zeros((len(masks), n_outputs, n_queries), jnp.float32)

    def fit(start: Coefficients, fold: FoldData) -> tuple[Coefficients, AnyArray]:
        return _fit_fold(design, fold, slots, start, jnp.zeros(len(masks), bool), in_chunks=False)

    @partial(jax.vmap, axis_name=FOLDS)
    def fit_mapped(number: Int[Array, ""]) -> AnyArray:
        is_wanted, fold = jax.tree.map(lambda each: each[number], (is_tested, design.folds))
        return _fit_fold(design, fold, slots, start, jnp.full(len(masks), ~is_wanted), in_chunks=True)[1]

    with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
        if n_mapped:
            blocks = np.resize(np.arange(n_folds), (ceil_div(n_folds, n_mapped), n_mapped))
            return lax.map(fit_mapped, blocks).reshape(-1, len(masks), n_outputs, n_queries)[:n_folds]
        # Each fold starts from the one before, which shares most of its rows.
        folds = is_tested, design.folds
        return lax.scan(lambda start, each: lax.cond(each[0], fit, skip, start, each[1]), start, folds)[1]


def _fit_fold(
    design: Design, fold: FoldData, slots: Slots, start: Coefficients, done: Flags, in_chunks: bool
) -> tuple[Coefficients, AnyArray]:
    loss, tests = design.loss._replace(weight=fold.weight), fold.tests[slots]
    penalty = penalties(loss, fold.penalty, start.shape[-1])

    def columns() -> Columns:
        scaling = Standardiser._make(each[slots] for each in fold.scaling)
        return jnp.where(fold.weight > 0, scaling(design.values[slots]), 0)

    def fitted(x: Columns, start: Coefficients | None, done: Flags) -> Coefficients:
        return minimise(loss, x, penalty, start, done, in_chunks=in_chunks).coefficients

    if start.shape[-1] < slots.shape[1]:
        x, tests = _rotated(columns(), tests)
        coefficients = fitted(x, None, done)
    elif fold.gram is not None and fold.moments is not None:
        hessian = fold.gram[slots[:, None, :, None], slots[:, None, None, :]] + jnp.diag(penalty[0, 0])
        factor = inverse_factor(hessian)
        solved = solve(factor, fold.moments[slots].mT)
        is_exact = (jnp.diagonal(factor**2 * hessian, 0, 2, 3) < 1 / _LEAST_PIVOT).all(axis=(1, 2))
        coefficients = lax.cond(
            any_in_folds(~is_exact, in_chunks),
            lambda: fitted(columns(), jnp.nan_to_num(solved), done | is_exact),
            lambda: solved,
        )
    else:
        coefficients = fitted(columns(), None if in_chunks else start, done)
    eta = (coefficients[..., None] * tests[:, None]).sum(axis=2)  # unlike a product, alike for equal rows
    return coefficients, loss.among_present(eta) if isinstance(loss, Softmax) else eta


def _rotated(x: Columns, tests: Columns) -> tuple[Columns, Columns]:
    """Many columns as n, in a basis of the span of the training rows, where the coefficients must lie."""
    both, n_rows = jnp.concatenate([x, tests], axis=2), x.shape[2]
    both = jnp.concatenate([both[:, :1], qr_factor(both[:, 1:])[:, :n_rows]], axis=1)
    return both[..., :n_rows], both[..., n_rows:]
