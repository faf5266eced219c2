"""Factors of batches of small matrices.

On a CPU, JAX shares a batched LAPACK call among XLA's threads and waits for them. Programs that run side by
side may then wait for each other for ever. So there LAPACK gets one matrix at a time. A GPU factors a
whole batch with its own Cholesky.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxfs.core.algorithm import AnyArray

Matrices = Float[AnyArray, "*batch s s"]

JITTER = 1e-12  # enough in float64
_MOST_ROWS = 64  # up to here, a loop over the rows beats a call for each matrix


def jittered(matrices: Matrices, jitter: float) -> Matrices:
    """`jitter` is added to the diagonal, as a share of it."""
    xp = matrices.__array_namespace__()
    return matrices + xp.eye(matrices.shape[-1], dtype=matrices.dtype) * (jitter * matrices + 1e-20)


def inverse_factor(matrices: Matrices, jitter: float = 0) -> Matrices:
    """The inverse W of the Cholesky factor."""
    shifted, size = jittered(matrices, jitter), matrices.shape[-1]
    if isinstance(shifted, np.ndarray):
        return np.linalg.inv(np.linalg.cholesky(shifted))
    on_cpu = _by_rows if size <= _MOST_ROWS else _in_turn(_by_lapack)
    factors = lax.platform_dependent(shifted.reshape(-1, size, size), cpu=on_cpu, default=_by_lapack)
    return factors.reshape(matrices.shape)


def solve(factor: Matrices, values: Float[AnyArray, "*batch s"]) -> Float[AnyArray, "*batch s"]:
    """W'W values."""
    return ((values[..., None, :] @ factor.mT) @ factor)[..., 0, :]


def qr_factor(matrices: Float[Array, "p rows columns"]) -> Float[Array, "p fewer columns"]:
    """R."""

    def factor(matrices: Array) -> Array:
        return jnp.linalg.qr(matrices, mode="r")

    return lax.platform_dependent(matrices, cpu=_in_turn(factor), default=factor)


def _by_rows(matrices: Float[Array, "p s s"]) -> Float[Array, "p s s"]:
    """Each row of W follows from the rows before it."""
    identity = jnp.eye(matrices.shape[-1], dtype=matrices.dtype)

    def add_row(j: Array, inverse: Float[Array, "p s s"]) -> Array:
        lower = jnp.einsum("pij,pj->pi", inverse, matrices[:, j])
        scale = lax.rsqrt(matrices[:, j, j] - (lower**2).sum(axis=1))
        return inverse.at[:, j].set((identity[j] - jnp.einsum("pi,pij->pj", lower, inverse)) * scale[:, None])

    return lax.fori_loop(0, len(identity), add_row, jnp.zeros_like(matrices))


def _by_lapack(matrices: Float[Array, "*batch s s"]) -> Float[Array, "*batch s s"]:
    factor = jnp.linalg.cholesky(matrices, symmetrize_input=False)
    identity = jnp.broadcast_to(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor.shape)
    return solve_triangular(factor, identity, lower=True)


def _in_turn(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Also under a further `vmap`."""
    return jax.vmap(sequential_vmap(function))
