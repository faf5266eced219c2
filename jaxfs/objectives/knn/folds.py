"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt32

from jaxfs.core.evaluator import Evaluation
from jaxfs.core.programs import jit
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.knn.metrics import Errors, confidence_errors, decision_errors, regression_errors
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.scores import weigh
from jaxfs.objectives.scoring import METRICS

BRIER = "neg_brier_score"


class Folds(NamedTuple):
    """The true targets of each fold, and the settings that say how to score against them."""

    reference_target: Shaped[Array, " n"]
    query_target: Shaped[Array, " q"]
    fold_queries: Int[Array, "folds longest"]  # padded with -1
    focus: Bool[Array, " c"]  # classification: the positive class, or all classes
    magnitude: Float[Array, " q"]  # regression: the size of the target, for relative errors
    unit: Float[Array, ""]  # regression: what the target was divided by
    metric: Int[Array, ""]  # a position in METRICS[task]
    smooth: Bool[Array, ""]  # whether the Brier score is the surrogate for accuracy
    alpha: Float[Array, ""]
    n_features: Float[Array, ""]
    separation: Separation | None  # in place of the penalty on size


@jit
def score_neighbours(
    folds: Folds,
    sizes: Int[Array, "blocks width"],
    n_blocks: int | None,
    parts: list[UInt32[Array, "tiles blocks k queries width"]],
    *,
    task: str,
) -> Float[Array, "blocks 4 width"]:
    """The fields of `Evaluation` for the first `n_blocks` blocks of masks of these `sizes` (None: all)."""
    _, _, k, _, width = parts[0].shape

    def score_block(block: Array, scores: Array) -> Array:
        rows = jnp.stack([part[:, block].swapaxes(0, 1) for part in parts], axis=2).reshape(k, -1, width)
        if folds.separation is not None:
            rows, distances = jnp.split(rows[:, : len(folds.query_target)], 2)
        errors = lax.map(partial(_fold_error, folds, rows, task), folds.fold_queries)
        # In some programs but not in others, XLA would multiply by a scalar divisor's rounded reciprocal.
        feature_ratio = sizes[block].astype(jnp.float32) / lax.optimization_barrier(
            jnp.full(width, folds.n_features)
        )
        error, _, fitness, _ = weigh(errors.mean(axis=0), feature_ratio[None], folds.alpha)
        if folds.separation is not None:
            agree = folds.reference_target[rows] == folds.query_target[None, :, None]
            squared = lax.bitcast_convert_type(distances, jnp.float32)
            fitness = jax.vmap(folds.separation.fitness, (0, None, None, None))(
                jnp.asarray(error), sizes[block], squared, agree
            )
        return scores.at[block].set(jnp.stack([error[0], feature_ratio, *fitness]))

    blank = jnp.zeros((len(sizes), len(Evaluation._fields), width), jnp.float32)
    return lax.fori_loop(0, len(sizes) if n_blocks is None else n_blocks, score_block, blank)


def _fold_error(
    folds: Folds, rows: UInt32[Array, "k q width"], task: str, queries: Int[Array, " longest"]
) -> Float[Array, "2 width"]:
    """The error, and that of the surrogate score."""
    # A single fold holds the queries in order. The barriers keep XLA from repeating a look-up in every count.
    rows = rows[:, : len(queries)] if len(folds.fold_queries) == 1 else rows[:, queries]
    votes = folds.reference_target.at[lax.optimization_barrier(rows)].get(mode="promise_in_bounds")
    votes, truth = lax.optimization_barrier((votes, jnp.where(queries >= 0, folds.query_target[queries], -1)))

    names = METRICS[task]

    def chosen(errors: Errors, metric: Array) -> Float[Array, " width"]:
        first = names.index(next(iter(errors)))
        return jnp.stack([errors[name] for name in names[first : first + len(errors)]])[metric - first]

    if task != CLASSIFICATION:
        errors = regression_errors(votes, truth, queries >= 0, folds.magnitude[queries], folds.unit)
        return jnp.stack([chosen(errors, folds.metric)] * 2)
    smooth, decides = folds.smooth & (folds.metric == 0), folds.metric < names.index("roc_auc")
    metric, unused = (
        jnp.where(smooth, names.index(BRIER), folds.metric),
        jnp.zeros(votes.shape[-1], jnp.float32),
    )
    decided = lax.cond(
        decides, lambda: chosen(decision_errors(votes, truth, folds.focus), folds.metric), lambda: unused
    )
    surrogate = lax.cond(
        smooth | ~decides,
        lambda: chosen(confidence_errors(votes, truth, folds.focus), metric),
        lambda: decided,
    )
    return jnp.stack([jnp.where(decides, decided, surrogate), surrogate])
