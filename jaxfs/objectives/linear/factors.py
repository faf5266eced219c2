"""Factors of batches of small matrices.

On a CPU, JAX shares a batched LAPACK call among XLA's threads and waits for them. Programs that run side by
side may then wait for each other for ever. So LAPACK gets one matrix at a time here.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxfs.core.algorithm import AnyArray

Matrices = Float[AnyArray, "*batch s s"]

_MOST_ELIMINATED = 48  # rows: up to here, a loop over them beats a call for each matrix


def inverse_factor(matrices: Matrices, jitter: float = 0) -> Matrices:
    """The inverse W of the Cholesky factor. `jitter` is added to the diagonal, as a share of it."""
    xp, size = matrices.__array_namespace__(), matrices.shape[-1]
    shifted = matrices + xp.eye(size, dtype=matrices.dtype) * (jitter * matrices + 1e-20)
    if xp is np:
        return np.linalg.inv(np.linalg.cholesky(shifted))
    flat = shifted.reshape(-1, size, size)
    factors = _by_elimination(flat) if size <= _MOST_ELIMINATED else _of_each(_by_lapack, flat)
    return factors.reshape(matrices.shape)


def solve(factor: Matrices, values: Float[AnyArray, "*batch s"]) -> Float[AnyArray, "*batch s"]:
    """W'W values."""
    return (factor * (factor * values[..., None, :]).sum(axis=-1, keepdims=True)).sum(axis=-2)


def qr_factor(matrices: Float[Array, "p rows columns"]) -> Float[Array, "p fewer columns"]:
    """R."""
    return _of_each(lambda matrix: jnp.linalg.qr(matrix, mode="r"), matrices)


def _by_elimination(matrices: Float[Array, "p s s"]) -> Float[Array, "p s s"]:
    """The row operations that turn H into its factor's transpose turn I into W."""
    size = matrices.shape[-1]
    row = jnp.arange(size)[:, None, None]

    def eliminate(j: Array, both: Float[Array, "s 2*s p"]) -> Array:
        pivot = both[j] * lax.rsqrt(both[j, j])
        return jnp.where(row == j, pivot, both - jnp.where(row > j, pivot[:size, None], 0) * pivot)

    identity = jnp.broadcast_to(jnp.eye(size, dtype=matrices.dtype), matrices.shape)
    both = jnp.concatenate([matrices, identity], axis=2).transpose(1, 2, 0)
    return lax.fori_loop(0, size, eliminate, both)[:, size:].transpose(2, 0, 1)


def _by_lapack(matrices: Float[Array, "*batch s s"]) -> Float[Array, "*batch s s"]:
    factor = jnp.linalg.cholesky(matrices, symmetrize_input=False)
    identity = jnp.broadcast_to(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor.shape)
    return solve_triangular(factor, identity, lower=True)


def _of_each(function: Callable[[Array], Array], matrices: Array) -> Array:
    return lax.platform_dependent(matrices, cpu=partial(lax.map, function), default=function)
