"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt32

from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.knn.metrics import Errors, confidence_errors, decision_errors, regression_errors
from jaxfs.objectives.knn.separation import Separation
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
    separation: Separation | None  # in place of the penalty on size


@partial(jax.jit, static_argnames="task")
def score_neighbours(
    judge: Judge,
    sizes: Int[Array, "blocks width"],
    n_blocks: int | None,
    parts: list[UInt32[Array, "tiles blocks k queries width"]],
    *,
    task: str,
) -> Float[Array, "blocks 3 width"]:
    """The fields of `Scores` for the first `n_blocks` blocks of masks of these `sizes` (None: all)."""
    _, _, k, _, width = parts[0].shape

    def score_block(block: Array, scores: Array) -> Array:
        rows = jnp.stack([part[:, block].swapaxes(0, 1) for part in parts], axis=2).reshape(k, -1, width)
        if judge.separation is not None:
            rows, distances = jnp.split(rows[:, : len(judge.query_target)], 2)
        errors = lax.map(partial(_fold_error, judge, rows, task), judge.fold_queries)
        # In some programs but not in others, XLA would multiply by a scalar divisor's rounded reciprocal.
        feature_ratio = sizes[block].astype(jnp.float32) / lax.optimization_barrier(
            jnp.full(width, judge.n_features)
        )
        weighed = weigh(errors.mean(axis=0), feature_ratio, judge.alpha)
        if judge.separation is not None:
            agree = judge.reference_target[rows] == judge.query_target[None, :, None]
            squared = lax.bitcast_convert_type(distances, jnp.float32)
            weighed = weighed._replace(
                fitness=judge.separation.fitness(weighed.error, sizes[block], squared, agree)
            )
        return scores.at[block].set(jnp.stack(weighed))

    blank = jnp.zeros((len(sizes), len(Scores._fields), width), jnp.float32)
    return lax.fori_loop(0, len(sizes) if n_blocks is None else n_blocks, score_block, blank)


def _fold_error(
    judge: Judge, rows: UInt32[Array, "k q width"], task: str, queries: Int[Array, " longest"]
) -> Float[Array, " width"]:
    # A single fold holds the queries in order. The barriers keep XLA from repeating a look-up in every count.
    rows = rows[:, : len(queries)] if len(judge.fold_queries) == 1 else rows[:, queries]
    votes = judge.reference_target.at[lax.optimization_barrier(rows)].get(mode="promise_in_bounds")
    votes, truth = lax.optimization_barrier((votes, jnp.where(queries >= 0, judge.query_target[queries], -1)))

    def chosen(errors: Errors) -> Float[Array, " width"]:
        first = METRICS[task].index(next(iter(errors)))
        return jnp.stack([errors[name] for name in METRICS[task][first : first + len(errors)]])[
            judge.metric - first
        ]

    if task != CLASSIFICATION:
        return chosen(regression_errors(votes, truth, queries >= 0, judge.magnitude[queries], judge.unit))
    return lax.cond(
        judge.metric < METRICS[task].index("roc_auc"),
        lambda: chosen(decision_errors(votes, truth, judge.focus)),
        lambda: chosen(confidence_errors(votes, truth, judge.focus)),
    )
