"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt32

from jaxfs.core.evaluator import Evaluation
from jaxfs.core.fitness import weigh
from jaxfs.core.programs import jit
from jaxfs.data.target import CLASSIFICATION, REGRESSION
from jaxfs.objectives.knn.metrics import Errors, confidence_errors, decision_errors
from jaxfs.objectives.knn.neighbours import Neighbours
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.metrics import regression_errors
from jaxfs.objectives.scoring import BRIER, METRICS


class Targets(NamedTuple):
    """The true targets of each fold, and the settings that say how to score against them."""

    reference_target: Shaped[Array, "n *targets"]
    query_target: Shaped[Array, "q *targets"]
    fold_queries: Int[Array, "folds longest"]  # padded with -1
    query_weight: Float[Array, " q"] | None
    focus: Bool[Array, " c"]  # classification: the positive class, or all classes; regression: empty
    magnitude: Float[Array, "q *targets"]  # regression: the size of the target, for relative errors
    unit: Float[Array, "*targets"]  # regression: what the target was divided by
    relative_unit: Float[Array, "*targets"]  # regression: in its place, for the fitness
    metric: Int[Array, ""]  # a position in METRICS[task]
    smooth: Bool[Array, ""]  # whether the Brier score is the surrogate for accuracy
    alpha: Float[Array, ""]
    n_features: Float[Array, ""]
    separation: Separation | None  # in place of the penalty on size

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.focus.size else REGRESSION


@jit
def score_neighbours(
    targets: Targets, sizes: Int[Array, "blocks width"], n_blocks: int | None, parts: list[Neighbours]
) -> Float[Array, "blocks 4 width"]:
    """The fields of `Evaluation` for the first `n_blocks` blocks of masks of these `sizes` (None: all)."""
    _, _, k, _, width = parts[0].shape

    def score_block(block: Array, scores: Array) -> Array:
        rows = jnp.stack([part[:, block].swapaxes(0, 1) for part in parts], axis=2).reshape(k, -1, width)
        if targets.separation is not None:
            rows, distances = jnp.split(rows[:, : len(targets.query_target)], 2)
        errors = lax.map(partial(_fold_error, targets, rows), targets.fold_queries).mean(axis=0)
        # In some programs but not in others, XLA would multiply by a scalar divisor's rounded reciprocal.
        n_features = lax.optimization_barrier(jnp.full(width, targets.n_features))
        feature_ratio = sizes[block].astype(jnp.float32) / n_features
        relative = errors[1:].repeat(2, axis=0) if targets.task == REGRESSION else None
        error, _, fitness, _ = weigh(errors, feature_ratio[None], targets.alpha, relative)
        if targets.separation is not None:
            agree = targets.reference_target[rows] == targets.query_target[None, :, None]
            squared = lax.bitcast_convert_type(distances, jnp.float32)
            rewarded = jax.vmap(targets.separation.fitness, (0, None, None, None))
            fitness = rewarded(jnp.asarray(error), sizes[block], squared, agree)
        return scores.at[block].set(jnp.stack([error[0], feature_ratio, *fitness]))

    blank = jnp.zeros((len(sizes), len(Evaluation._fields), width), jnp.float32)
    return lax.fori_loop(0, len(sizes) if n_blocks is None else n_blocks, score_block, blank)


def _fold_error(
    targets: Targets, rows: UInt32[Array, "k q width"], queries: Int[Array, " longest"]
) -> Float[Array, "2 width"]:
    """The error, and that of the surrogate score, which in regression is the relative one."""
    if targets.unit.ndim:  # the mean over several targets
        fields = "reference_target", "query_target", "magnitude", "unit", "relative_unit"
        columns = {name: targets._asdict()[name].T for name in fields}
        return lax.map(lambda one: _fold_error(targets._replace(**one), rows, queries), columns).mean(axis=0)
    # A single fold holds the queries in order. The barriers keep XLA from repeating a look-up in every count.
    rows = rows[:, : len(queries)] if len(targets.fold_queries) == 1 else rows[:, queries]
    votes = targets.reference_target.at[lax.optimization_barrier(rows)].get(mode="promise_in_bounds")
    truth = jnp.where(queries >= 0, targets.query_target[queries], -1)
    votes, truth = lax.optimization_barrier((votes, truth))
    weight = None if targets.query_weight is None else targets.query_weight[queries]
    names, metric, focus = METRICS[targets.task], targets.metric, targets.focus

    def chosen(errors: Errors, metric: Array) -> Float[Array, " width"]:
        first = names.index(next(iter(errors)))
        return jnp.stack([errors[name] for name in names[first : first + len(errors)]])[metric - first]

    if targets.task == REGRESSION:
        residual, magnitude = (votes - truth[None, :, None]).mean(axis=0), targets.magnitude[queries]
        errors = partial(regression_errors, residual, truth, weight, queries >= 0, magnitude)
        return jnp.stack([chosen(errors(unit), metric) for unit in (targets.unit, targets.relative_unit)])
    smooth, decides = targets.smooth & (metric == 0), metric < names.index("roc_auc")
    guide, unused = jnp.where(smooth, names.index(BRIER), metric), jnp.zeros(votes.shape[-1], jnp.float32)
    decided = lax.cond(
        decides, lambda: chosen(decision_errors(votes, truth, weight, focus), metric), lambda: unused
    )
    surrogate = lax.cond(
        smooth | ~decides,
        lambda: chosen(confidence_errors(votes, truth, weight, focus), guide),
        lambda: decided,
    )
    return jnp.stack([jnp.where(decides, decided, surrogate), surrogate])
