"""Errors to the fitness that every objective gives."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool

from jaxfs.core.evaluator import Evaluation, Values


def weigh(error: Values, feature_ratio: Values, alpha: Values | float) -> Evaluation:
    """fitness = alpha * error + (1 - alpha) * feature_ratio."""
    empty = feature_ratio == 0
    fitness = alpha * error + (1 - alpha) * feature_ratio
    xp = np if isinstance(fitness, np.ndarray | np.generic) else jnp
    error, fitness = (xp.where(empty, np.inf, field) for field in (error, fitness))
    return Evaluation(error, feature_ratio, fitness, fitness)


def as_masks(masks: Bool[ArrayLike, "*batch d"], n_features: int, traced: bool = False) -> Values:
    masks = (jnp if traced else np).asarray(masks, dtype=bool)
    if masks.ndim == 0 or masks.shape[-1] != n_features:
        raise ValueError(f"Masks must have shape (n_masks, {n_features}), not {masks.shape}.")
    return masks
