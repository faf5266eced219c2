"""What every evaluator returns."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class Scores(NamedTuple):
    """One value for each mask. Lower is better, and the empty mask has infinite error and fitness."""

    error: Float[Array, " p"]
    feature_ratio: Float[Array, " p"]
    fitness: Float[Array, " p"]


class SteeredScores(NamedTuple):
    """`Scores`, and what algorithms minimise in place of the fitness."""

    error: Float[Array, " p"]
    feature_ratio: Float[Array, " p"]
    fitness: Float[Array, " p"]
    steering: Float[Array, " p"]


def weigh(error: Any, feature_ratio: Any, alpha: Any) -> Scores:
    """fitness = alpha * error + (1 - alpha) * feature_ratio."""
    empty = feature_ratio == 0
    fitness = alpha * error + (1 - alpha) * feature_ratio
    where: Any = np.where if isinstance(fitness, np.ndarray | np.generic) else jnp.where
    return Scores(where(empty, np.inf, error), feature_ratio, where(empty, np.inf, fitness))


def check_masks(masks: Any, n_features: int) -> None:
    if masks.ndim == 0 or masks.shape[-1] != n_features:
        raise ValueError(f"Masks must have shape (n_masks, {n_features}), not {masks.shape}.")
