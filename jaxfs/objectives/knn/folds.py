"""Neighbours to scores: the chosen metric, averaged over folds and weighed against the subset's size.

A CPU scores in NumPy, which has nothing to compile. The same code is traced for a GPU and under jit.
"""

from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int, Integer, Shaped, UInt32

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.target import CLASSIFICATION, MULTILABEL, REGRESSION
from jaxfs.objectives.held_out import Classes
from jaxfs.objectives.knn.metrics import ByFold, Votes, divide, for_each
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.metrics import label_scores, regression_errors
from jaxfs.objectives.scoring import BRIER, METRICS, perfect_score

Labels = Integer[AnyArray, "k q p"]  # of `Geometry.label`
Slots = tuple[Int[AnyArray, "longest folds"]] | tuple[slice, None]  # an index that sorts queries by fold
Shares = Float[AnyArray, "k longest folds p"] | None  # of the vote, unless they are equal
BySlot = Shaped[AnyArray, "longest folds"]


class Neighbours(NamedTuple):
    labels: Labels
    distances: UInt32[AnyArray, "k q p"] | None  # squared, as float32 bit patterns, if they are needed


@jax.tree_util.register_static
@dataclass(frozen=True)
class Voting:
    task: str
    counts: tuple[int, ...]  # of neighbours, rising. A mask takes the one that gives it the least error.
    by_distance: bool = False
    power: int = 2  # of the distances that the search for neighbours gives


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
    voting: Voting


@np.errstate(all="ignore")
@jax.numpy_rank_promotion("allow")
def score_neighbours(
    targets: Targets, sizes: Int[AnyArray, " p"], found: Neighbours
) -> Float[AnyArray, "p 4"]:
    """The fields of `Evaluation` for masks of these sizes. Of equally good counts, the smallest is taken."""
    best, *others = (
        _scores(targets, sizes, jax.tree.map(itemgetter(slice(k)), found)) for k in targets.voting.counts
    )
    for other in others:
        best = best.__array_namespace__().where(other[:, :1] < best[:, :1], other, best)
    return best


def _scores(targets: Targets, sizes: Int[AnyArray, " p"], found: Neighbours) -> Float[AnyArray, "p 4"]:
    xp, queries = found.labels.__array_namespace__(), targets.fold_queries.T
    # A single fold holds the queries in order.
    slots = np.s_[: len(queries), None] if queries.shape[1] == 1 else (queries,)
    labels = found.labels[:, *slots]
    weight = None if targets.query_weight is None else targets.query_weight[slots]
    task, shares = targets.voting.task, None
    if targets.voting.by_distance and found.distances is not None:
        shares = shares_by_distance(found.distances[:, *slots].view(np.float32), targets.voting.power)
    errors_of = {CLASSIFICATION: _class_errors, MULTILABEL: _label_errors}.get(task, _regression_errors)
    errors = errors_of(targets, labels, shares, slots, weight, queries >= 0)
    errors = divide(errors.sum(axis=1).astype(np.float32), queries.shape[1])
    sizes = sizes.astype(np.float32)
    feature_ratio = divide(sizes, targets.n_features)
    guides = errors[np.ones(2, int)] if task == REGRESSION else errors
    # As `weigh`, but `abs` keeps XLA from fusing a product with the sum, so that it rounds as NumPy does.
    fitness = xp.abs(targets.alpha * guides) + xp.abs((1 - targets.alpha) * feature_ratio)
    if targets.separation is not None and found.distances is not None:
        labels, distances = (each[:, : len(targets.query_target)] for each in (found.labels, found.distances))
        agree = labels == targets.query_target[:, None]
        fitness = targets.separation.fitness(errors, sizes, distances.view(np.float32), agree)
    error, *fitness = (xp.where(sizes > 0, each, np.inf) for each in (errors[0], *fitness))
    return xp.stack([error, feature_ratio, *fitness], axis=1)


def shares_by_distance(distances: Float[AnyArray, "k *queries"], power: int) -> Float[AnyArray, "k *queries"]:
    """By one over the distance. Neighbours at none share the whole vote, as in scikit-learn."""
    xp = distances.__array_namespace__()
    closeness = xp.where(distances[0] > 0, (distances[0] / distances) ** (1 / power), distances == 0)
    return closeness / closeness.sum(axis=0)


def _mean(values: AnyArray, shares: Shares) -> AnyArray:
    return values.mean(axis=0) if shares is None else (shares * values).sum(axis=0)


def _class_errors(
    targets: Targets, labels: Labels, shares: Shares, slots: Slots, weight: BySlot | None, real: BySlot
) -> Float[ByFold, " 2"]:
    """The error, and that of the surrogate score."""
    truth, weight = targets.query_target[slots], real if weight is None else real * weight
    votes, names = Votes(labels, truth[..., None], weight[..., None], targets.focus), METRICS[CLASSIFICATION]
    xp, metric = labels.__array_namespace__(), targets.metric
    wanted = xp.stack([metric, xp.where(targets.smooth & (metric == 0), names.index(BRIER), metric)])
    if shares is not None:  # which are no counts, and are scored in JAX on any platform
        classes = jnp.arange(len(targets.focus))[:, None, None]
        logits = jnp.log(for_each(lambda label: _mean(labels == label, shares), len(classes), labels) + 1e-30)
        of_fold = jax.vmap(Classes.errors, (None, 2, None, None), 1)
        given = Classes(truth == classes, targets.focus), logits, weight.astype(np.float32), wanted
        return jax.vmap(of_fold, (Classes(2, None), 2, 1, None), 1)(*given)  # type: ignore[arg-type]
    if isinstance(labels, np.ndarray):
        errors = {i: votes.error(names[i]) for i in set(wanted.tolist())}
        return np.stack([errors[i] for i in wanted.tolist()])
    # All metrics, so that the choice compiles nothing. At a branch, a GPU would wait for the host.
    return xp.stack([votes.error(name) for name in names])[wanted]


def _label_errors(
    targets: Targets, rows: Labels, shares: Shares, slots: Slots, weight: BySlot | None, real: BySlot
) -> Float[ByFold, " 2"]:
    """A label is predicted if more than half of the vote is for it."""
    assert targets.reference_target is not None
    xp, has_label = rows.__array_namespace__(), targets.reference_target.T
    chosen = for_each(lambda i: _mean(has_label[i].take(rows), shares) > 0.5, len(has_label), rows)
    weight = (real if weight is None else real * weight).astype(np.float32)
    scores = label_scores(targets.query_target.T[:, *slots][..., None], chosen, weight[..., None])
    errors = xp.stack([perfect_score(name) - scores[name] for name in METRICS[MULTILABEL]])
    return errors[xp.stack([targets.metric] * 2)]


def _regression_errors(
    targets: Targets, rows: Labels, shares: Shares, slots: Slots, weight: BySlot | None, real: BySlot
) -> Float[ByFold, " 2"]:
    """The error, and the same in the relative unit. Both are means over the targets."""
    assert targets.reference_target is not None
    xp = rows.__array_namespace__()
    fields = targets.reference_target, targets.query_target, targets.magnitude
    values, truths, magnitudes = (field.reshape(len(field), -1).T for field in fields)
    units = xp.stack([targets.unit, targets.relative_unit]).reshape(2, 1, 1, -1)

    def of_target(i: int | AnyArray) -> AnyArray:
        truth, magnitude = truths[i][slots], magnitudes[i][slots]
        residual = _mean(values[i].take(rows) - truth[..., None], shares)
        # NumPy adds the rows in turn, which in float32 would lose digits on a long table.
        residual = residual.astype(np.float64) if xp is np else residual
        errors = regression_errors(residual, truth, weight, real, magnitude, units[..., i])
        return xp.stack(xp.broadcast_arrays(*map(errors.get, METRICS[REGRESSION])))[targets.metric]

    return for_each(of_target, len(values), rows).mean(axis=0)
