"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size.

A CPU scores in NumPy, which has nothing to compile. The same code is traced for a GPU and under jit.
"""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, Integer, Shaped, UInt32

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.target import CLASSIFICATION, REGRESSION
from jaxfs.objectives.knn.metrics import ByFold, Votes, divide, for_each
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.metrics import regression_errors
from jaxfs.objectives.scoring import BRIER, METRICS

Labels = Integer[AnyArray, "k q p"]  # of `Geometry.label`
Slots = tuple[Int[AnyArray, "longest folds"]] | tuple[slice, None]  # an index that sorts queries by fold
BySlot = Shaped[AnyArray, "longest folds"]


class Neighbours(NamedTuple):
    labels: Labels
    distances: UInt32[AnyArray, "k q p"] | None  # squared, as float32 bit patterns, for `Separation`


class Targets(NamedTuple):
    """The true targets of each fold, and the settings that say how to score against them."""

    reference_target: Float[AnyArray, "n *targets"] | None  # in regression, where a label is a row's number
    query_target: Shaped[AnyArray, "q *targets"]
    fold_queries: Int[AnyArray, "folds longest"]  # padded with -1
    query_weight: Float[AnyArray, " q"] | None
    focus: Bool[AnyArray, " c"]  # classification: the positive class, or all classes; regression: empty
    magnitude: Float[AnyArray, "q *targets"]  # regression: the size of the target, for relative errors
    unit: Float[AnyArray, "*targets"]  # regression: what the target was divided by
    relative_unit: Float[AnyArray, "*targets"]  # regression: in its place, for the fitness
    metric: Int[AnyArray, ""]  # a position in METRICS[task]
    smooth: Bool[AnyArray, ""]  # whether the Brier score is the surrogate for accuracy
    alpha: Float[AnyArray, ""]
    n_features: Float[AnyArray, ""]
    separation: Separation | None  # in place of the penalty on size

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.focus.size else REGRESSION


@np.errstate(all="ignore")
@jax.numpy_rank_promotion("allow")
def score_neighbours(
    targets: Targets, sizes: Int[AnyArray, " p"], found: Neighbours
) -> Float[AnyArray, "p 4"]:
    """The fields of `Evaluation` for masks of these sizes."""
    xp, queries = found.labels.__array_namespace__(), targets.fold_queries.T
    # A single fold holds the queries in order.
    slots = np.s_[: len(queries), None] if queries.shape[1] == 1 else (queries,)
    labels = found.labels[:, *slots]
    weight = None if targets.query_weight is None else targets.query_weight[slots]
    errors_of = _regression_errors if targets.task == REGRESSION else _class_errors
    errors = errors_of(targets, labels, slots, weight, queries >= 0)
    errors = divide(errors.sum(axis=1).astype(np.float32), queries.shape[1])
    sizes = sizes.astype(np.float32)
    feature_ratio = divide(sizes, targets.n_features)
    guides = errors[np.ones(2, int)] if targets.task == REGRESSION else errors
    # As `weigh`, but `abs` keeps XLA from fusing a product with the sum, so that it rounds as NumPy does.
    fitness = xp.abs(targets.alpha * guides) + xp.abs((1 - targets.alpha) * feature_ratio)
    if targets.separation is not None and found.distances is not None:
        labels, distances = (each[:, : len(targets.query_target)] for each in (found.labels, found.distances))
        agree = labels == targets.query_target[:, None]
        fitness = targets.separation.fitness(errors, sizes, distances.view(np.float32), agree)
    error, *fitness = (xp.where(sizes > 0, each, np.inf) for each in (errors[0], *fitness))
    return xp.stack([error, feature_ratio, *fitness], axis=1)


def _class_errors(
    targets: Targets, labels: Labels, slots: Slots, weight: BySlot | None, real: BySlot
) -> Float[ByFold, " 2"]:
    """The error, and that of the surrogate score."""
    truth, weight = targets.query_target[slots], real if weight is None else real * weight
    votes, names = Votes(labels, truth[..., None], weight[..., None], targets.focus), METRICS[CLASSIFICATION]
    xp, metric = labels.__array_namespace__(), targets.metric
    wanted = xp.stack([metric, xp.where(targets.smooth & (metric == 0), names.index(BRIER), metric)])
    if isinstance(labels, np.ndarray):
        errors = {i: votes.error(names[i]) for i in set(wanted.tolist())}
        return np.stack([errors[i] for i in wanted.tolist()])
    # All metrics, so that the choice compiles nothing. At a branch, a GPU would wait for the host.
    return xp.stack([votes.error(name) for name in names])[wanted]


def _regression_errors(
    targets: Targets, rows: Labels, slots: Slots, weight: BySlot | None, real: BySlot
) -> Float[ByFold, " 2"]:
    """The error, and the same in the relative unit. Both are means over the targets."""
    assert targets.reference_target is not None
    xp = rows.__array_namespace__()
    fields = targets.reference_target, targets.query_target, targets.magnitude
    values, truths, magnitudes = (field.reshape(len(field), -1).T for field in fields)
    units = xp.stack([targets.unit, targets.relative_unit]).reshape(2, 1, 1, -1)

    def of_target(i: int | AnyArray) -> AnyArray:
        truth, magnitude = truths[i][slots], magnitudes[i][slots]
        residual = (values[i].take(rows) - truth[..., None]).mean(axis=0)
        # NumPy adds the rows in turn, which in float32 would lose digits on a long table.
        residual = residual.astype(np.float64) if xp is np else residual
        errors = regression_errors(residual, truth, weight, real, magnitude, units[..., i])
        return xp.stack(xp.broadcast_arrays(*map(errors.get, METRICS[REGRESSION])))[targets.metric]

    return for_each(of_target, len(values), rows).mean(axis=0)
