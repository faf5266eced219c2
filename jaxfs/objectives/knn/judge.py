"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt32

from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.knn.metrics import classification_errors, regression_errors
from jaxfs.objectives.scores import Scores, weigh
from jaxfs.objectives.scoring import METRICS


class Judge(NamedTuple):
    """The truth, and the settings that say how to score against it."""

    reference_target: Shaped[Array, " n"]
    query_target: Shaped[Array, " q"]
    fold_queries: Int[Array, "folds longest"]  # padded with -1
    focus: Bool[Array, " c"]  # classification: the positive class, or all classes
    magnitude: Float[Array, " q"]  # regression: the size of the target, for relative errors
    unit: Float[Array, ""]  # regression: what the target was divided by
    metric: Int[Array, ""]  # a position in METRICS[task]
    alpha: Float[Array, ""]
    n_features: Float[Array, ""]


@partial(jax.jit, static_argnames="task")
def score_neighbours(
    judge: Judge,
    masks: Bool[Array, "blocks width d"],
    n_blocks: int | None,
    parts: list[UInt32[Array, "tiles blocks k queries width"]],
    *,
    task: str,
) -> Float[Array, "blocks 3 width"]:
    """The fields of `Scores` for the first `n_blocks` blocks of masks (None: all)."""
    neighbours = jnp.concatenate(parts)
    _, _, k, _, width = neighbours.shape

    def score_block(block: Array, scores: Array) -> Array:
        rows = neighbours[:, block].swapaxes(0, 1).reshape(k, -1, width)
        votes = judge.reference_target.at[rows].get(mode="promise_in_bounds")
        errors = lax.map(partial(_fold_error, judge, votes, task), judge.fold_queries)
        feature_ratio = masks[block].sum(axis=1, dtype=jnp.float32) / judge.n_features
        return scores.at[block].set(jnp.stack(weigh(errors.mean(axis=0), feature_ratio, judge.alpha)))

    blank = jnp.zeros((len(masks), len(Scores._fields), width), jnp.float32)
    return lax.fori_loop(0, len(masks) if n_blocks is None else n_blocks, score_block, blank)


def _fold_error(
    judge: Judge, votes: Shaped[Array, "k q width"], task: str, queries: Int[Array, " longest"]
) -> Float[Array, " width"]:
    # The barrier keeps XLA from repeating the look-ups inside every count.
    votes, truth, real = lax.optimization_barrier(
        (votes[:, queries], judge.query_target[queries], queries >= 0)
    )
    if task == CLASSIFICATION:
        errors = classification_errors(votes, truth, real, judge.focus)
    else:
        errors = regression_errors(votes, truth, real, judge.magnitude[queries], judge.unit)
    return jnp.stack([errors[name] for name in METRICS[task]])[judge.metric]
