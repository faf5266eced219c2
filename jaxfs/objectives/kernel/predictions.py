"""Each mask's kernel ridge, fitted on each fold's training rows, and its predictions for the test rows.

Rows come in tiles, so that a long table's kernel is never whole in memory.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Bool, Float, Int

from jaxfs.core.algorithm import AnyArray
from jaxfs.core.programs import jit, quick_to_compile
from jaxfs.objectives.held_out import Predictions
from jaxfs.objectives.kernel.learner import JITTER, log_probabilities

Scales = Float[Array, " e"]  # of each column's squared difference
Square = Float[Array, "m m"]
Fitted = Float[Array, "*rows k+1"]


class FoldData(NamedTuple):
    """The table as e columns of numbers, as the fold's training rows encode it."""

    x: Float[AnyArray, "tiles rows e"]  # one tile, unless there are landmarks
    y: Float[AnyArray, "tiles rows k+1"]  # the last column is ones, whose fit tells what centring changes
    root: Float[AnyArray, "tiles rows 1"]  # of each row's weight; 0 for padding
    landmarks: Float[AnyArray, "m e"] | None
    tests: Float[AnyArray, "test_tiles test_rows e"] | None  # None for leave-one-out
    mean: Float[AnyArray, "q k"]  # the target's, among the rows that predict each test row
    feature: Int[AnyArray, " e"]  # that each column belongs to
    gamma: Float[AnyArray, ""]
    penalty: Float[AnyArray, ""]


@partial(jit, compiler_options=lambda *_: quick_to_compile())
def predict(
    folds: FoldData, is_tested: Bool[Array, " f"], masks: Bool[Array, "p d"], *, classes: bool, n_mapped: int
) -> Predictions:
    """A GPU fits all masks on `n_mapped` folds at once, with no branch to wait for the host at.

    With 0, the fits take turns, since on a CPU batched LAPACK calls in several threads may hang JAX.
    """

    def fit(fold: FoldData, mask: Bool[Array, " d"]) -> Float[AnyArray, "k q"]:
        scales = mask[fold.feature] * fold.gamma / jnp.maximum(mask.sum(dtype=jnp.float32), 1)
        fitted = (
            _exactly(fold, scales) if fold.landmarks is None else _by_landmarks(fold, scales, fold.landmarks)
        )
        fitted = fitted.reshape(-1, fitted.shape[-1])[: len(fold.mean)]
        outputs = fitted[:, :-1] + fold.mean * (1 - fitted[:, -1:])
        return (log_probabilities(outputs) if classes else outputs).T

    def skip(fold: FoldData, mask: Bool[Array, " d"]) -> Float[AnyArray, "k q"]:
        return fold.mean.T

    def of_fold(fold: FoldData, is_wanted: Bool[Array, ""]) -> Float[Array, "p k q"]:
        return lax.map(lambda mask: lax.cond(is_wanted & mask.any(), fit, skip, fold, mask), masks)

    wanted = is_tested.reshape(len(folds.x), -1).any(axis=1)  # leave-one-out's parts are rows of one fold
    with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
        if n_mapped:
            return lax.map(
                lambda fold: jax.vmap(partial(fit, fold))(masks), folds, batch_size=min(n_mapped, len(wanted))
            )
        return lax.map(lambda each: of_fold(*each), (folds, wanted))


def _exactly(fold: FoldData, scales: Scales) -> Fitted:
    x, y, root = fold.x[0], fold.y[0], fold.root[0]
    factor = _cholesky(root * _kernel(scales, x, x) * root.T, fold.penalty)
    if fold.tests is not None:
        coefficients = root * cho_solve((factor, True), root * y)
        return lax.map(lambda tile: _kernel(scales, x, tile) @ coefficients, fold.tests)
    # A row's residual, were it left out, is its coefficient over its entry on the inverse's diagonal.
    inverse = _inverse(factor)
    diagonal = (inverse**2).sum(axis=0)[:, None]
    return y - ((root * y).T @ inverse.T @ inverse).T / jnp.where(root > 0, root * diagonal, 1)


def _by_landmarks(fold: FoldData, scales: Scales, landmarks: AnyArray) -> Fitted:
    """A ridge on Nyström's features. Unwhitened, its normal equations would be too much for float32."""
    kernel = partial(_kernel, scales, landmarks)
    whitening = _inverse(_cholesky(kernel(landmarks), JITTER))

    def add_tile(sums: tuple[Array, Array], tile: tuple[AnyArray, ...]) -> tuple[tuple[Array, Array], None]:
        x, y, root = tile
        features = whitening @ (root * kernel(x)).T
        return (sums[0] + features @ features.T, sums[1] + features @ (root * y)), None

    zeros = jnp.zeros_like(whitening), jnp.zeros((len(whitening), fold.y.shape[-1]), jnp.float32)
    (gram, moments), _ = lax.scan(add_tile, zeros, (fold.x, fold.y, fold.root))
    inverse = _inverse(_cholesky(gram, fold.penalty))
    basis, coefficients = (inverse @ whitening).T, inverse @ moments
    if fold.tests is not None:
        return lax.map(lambda tile: kernel(tile) @ (basis @ coefficients), fold.tests)

    def left_out(x: Array, y: Array, root: Array) -> Fitted:
        features = kernel(x) @ basis
        leverage = root**2 * (features**2).sum(axis=1, keepdims=True)
        return y - (y - features @ coefficients) / (1 - leverage)

    return lax.map(lambda tile: left_out(*tile), (fold.x, fold.y, fold.root))


def _kernel(scales: Scales, references: AnyArray, x: Float[AnyArray, "n e"]) -> Float[Array, "n m"]:
    products = x @ (2 * scales * references).T
    return jnp.exp(jnp.minimum(products - (x**2 @ scales)[:, None] - references**2 @ scales, 0))


def _cholesky(matrix: Square, shift: float | AnyArray) -> Square:
    """The transposes here and in `_inverse` suit LAPACK's order of columns, and so spare copies."""
    shifted = matrix + shift * jnp.eye(len(matrix), dtype=jnp.float32)
    return lax.linalg.cholesky(shifted.T, symmetrize_input=False)


def _inverse(factor: Square) -> Square:
    identity = jnp.eye(len(factor), dtype=jnp.float32)
    return lax.linalg.triangular_solve(factor, identity, lower=True, transpose_a=True).T
