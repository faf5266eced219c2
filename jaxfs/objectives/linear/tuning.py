"""The penalty of a linear model, by five-fold cross-validation of its loss on a sample of the rows.

A penalty on a summed loss is the precision of a prior, so what suits a sample suits the whole table.
The fits are by L-BFGS on each fold's principal axes, where the Hessian is diagonal for a ridge, and nearly so
for the others. Unlike Newton's steps, these stay cheap for many columns and classes.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy import optimize, sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import safe_sparse_dot

from jaxfs._utils.threads import one_blas_thread
from jaxfs.core.algorithm import AnyArray
from jaxfs.data.encoder import Matrix
from jaxfs.data.folds import RARE_CLASS_ROWS, Rows, fifths, stratified_sample
from jaxfs.data.target import REGRESSION, Target
from jaxfs.objectives.linear.losses import Loss, loss_of
from jaxfs.objectives.linear.newton import Coefficients, Penalty
from jaxfs.objectives.linear.predictions import penalties

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 500, 2000, 200_000
_NEGLIGIBLE = 1e-3  # as a share of the loss


def tuned_penalty(
    x: Matrix, target: Target, weight: Float[np.ndarray, " n"], groups: Rows | None, most: float = 1e4
) -> float:
    """The power of ten that is nearest to 1, of those within half a paired standard error of the best.

    It is for standardised columns, and weights with a mean of 1.
    """
    # Spectra need a ridge's least penalty. With the others, separable rows would take many more steps.
    tried = 10 ** np.arange(np.log10(most), -7 if target.task == REGRESSION else -3, -1)
    rows, size = np.flatnonzero(weight), np.clip(_MOST_CELLS // x.shape[1], _FEWEST_ROWS, _MOST_ROWS)
    rows = rows[stratified_sample(target.strata[rows], size, 0, RARE_CLASS_ROWS)]
    if target.events is not None:
        rows = rows[np.argsort(-target.values[rows], kind="stable")]
    target, groups = target.take(rows), None if groups is None else np.unique_inverse(groups[rows])[1]
    loss, folds = loss_of(target, weight[rows] / weight.mean()), fifths(target, groups, 0)
    with one_blas_thread():
        x = _narrow(x[rows])
        losses = np.array([list(_test_losses(x, loss, target.strata, train, tried)) for train, _ in folds])
    excess = losses.T - losses[:, losses.sum(axis=0).argmin()]
    standard_error = excess.std(axis=1) / 2  # of the mean of five folds
    good = tried[
        excess.mean(axis=1) <= np.maximum(standard_error / 2, _NEGLIGIBLE * abs(losses.mean(axis=0)))
    ]
    return float(good[abs(np.log(good)).argmin()])


def _narrow(x: Matrix) -> Float[np.ndarray, "n e"]:
    """Standardised, and rotated so that there are no more columns than rows."""
    x = StandardScaler(with_mean=not sparse.issparse(x)).fit_transform(x.astype(float))
    if x.shape[1] <= x.shape[0]:
        return x.toarray() if sparse.issparse(x) else x
    squares, axes = np.linalg.eigh(safe_sparse_dot(x, x.T, dense_output=True))
    return axes * np.sqrt(squares.clip(0))


def _test_losses(
    x: Float[np.ndarray, "n e"], whole: Loss, strata: Rows, train: Rows, tried: Float[np.ndarray, " some"]
) -> Iterator[float]:
    """What the test rows add to the loss, which suits Cox's too (Verweij and van Houwelingen, 1993)."""
    # A class that the training rows lack says nothing of the penalty, so it joins them.
    weight = np.asarray(whole.weight) * (np.isin(np.arange(len(x)), train) | ~np.isin(strata, strata[train]))
    loss, x = whole._replace(weight=weight), x - np.average(x, axis=0, weights=weight)
    axes = np.vstack([np.ones(len(x)), np.linalg.eigh((x.T * weight) @ x).eigenvectors.T @ x.T])
    coefficients: Coefficients = np.zeros((1, len(loss.truth), len(axes)))
    for penalty in tried:
        coefficients = _fitted(loss, axes, penalties(loss, penalty, len(axes)), coefficients)
        yield float((whole.value(coefficients @ axes) - loss.value(coefficients @ axes))[0])


def _fitted(loss: Loss, x: Float[np.ndarray, "s n"], penalty: Penalty, start: Coefficients) -> Coefficients:
    """Each coefficient moves in the unit that gives it a curvature of 1 at the start."""
    unit = 1 / np.sqrt(loss.derivatives(start @ x).curvature.mean(axis=1) @ x.T**2 + penalty + 1e-9)

    def objective(steps: Float[np.ndarray, " k*s"]) -> tuple[float, AnyArray]:
        coefficients = start + unit * steps.reshape(start.shape)
        eta = coefficients @ x
        gradient = loss.derivatives(eta).gradient @ x.T + penalty * coefficients
        return float(loss.value(eta)[0] + (penalty * coefficients**2).sum() / 2), (unit * gradient).ravel()

    options = {"maxiter": 50, "ftol": 1e-5, "gtol": 1e-3}
    best = optimize.minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return start + unit * best.x.reshape(start.shape)
