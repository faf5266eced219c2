"""Scores as scikit-learn defines them, for NumPy and JAX arrays alike.

A classifier's come from counts. Each class is scored against the rest, and the scores are averaged over
the classes in `focus`. Counts are floats with the classes on their first axis, and any axes of a batch last.
`undefined` is the value of 0 / 0, like scikit-learn's `zero_division`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float
from scipy.stats import rankdata

from jaxfs.data.evaluators import Validation
from jaxfs.data.features import spread

Counts = Float[np.ndarray | Array, "classes *batch"]
Levels = Float[np.ndarray | Array, "classes levels *batch"]  # by falling confidence in the class
Chosen = Bool[np.ndarray | Array, "classes *batch"]
Values = np.ndarray | Array
ByRow = Bool[np.ndarray, "n classes"]
Weights = Float[np.ndarray, " n"] | float

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # to which scikit-learn clips for the log loss


class Survivors(NamedTuple):
    time: Values
    event: Values
    weight: Values
    risk: Values


def decision_scores(
    counts: Iterable[Counts], total: Values | float, focus: Chosen, undefined: float = 0
) -> dict[str, Values]:
    """From each class's true positives, predicted rows and actual rows, out of `total` rows."""
    hits, predicted, actual = counts
    rest, seen, recall = total - actual, actual + predicted > 0, _ratio(hits, actual, undefined)
    covariance = (hits * total - actual * predicted).sum(axis=0)
    variances = (predicted * (total - predicted)).sum(axis=0) * (actual * rest).sum(axis=0)
    specificity = _ratio(rest - predicted + hits, rest, undefined)
    return {
        "accuracy": hits.sum(axis=0) / total,
        "balanced_accuracy": _mean(recall, actual > 0, undefined),
        "precision": _mean(_ratio(hits, predicted, undefined), focus & seen, undefined),
        "recall": _mean(recall, focus & seen, undefined),
        "specificity": _mean(specificity, focus & (seen | (focus.sum() == 1)), undefined),
        "f1": _mean(_ratio(2 * hits, actual + predicted, undefined), focus & seen, undefined),
        "matthews_corrcoef": _ratio(covariance, variances.__array_namespace__().sqrt(variances), undefined),
    }


def confidence_scores(counts: Iterable[Levels], focus: Chosen, undefined: float = 0) -> dict[str, Values]:
    """From the number of a class's own rows, and of the others, at each level, and the confidence there."""
    members, others, confidence = counts
    actual, rest = members.sum(axis=1), others.sum(axis=1)
    members_so_far, others_so_far = members.cumsum(axis=1), others.cumsum(axis=1)
    ordered_pairs = (others * (members_so_far - members / 2)).sum(axis=1)
    precision_sum = (members * _ratio(members_so_far, members_so_far + others_so_far, 0)).sum(axis=1)
    squared_error = (members * (1 - confidence) ** 2 + others * confidence**2).sum(axis=1)
    xp = confidence.__array_namespace__()
    log_likelihood = (members * xp.log(xp.maximum(confidence, LEAST_PROBABILITY))).sum(axis=(0, 1))
    return {
        "roc_auc": _mean(_ratio(ordered_pairs, actual * rest, undefined), focus & (actual > 0), undefined),
        "average_precision": _mean(_ratio(precision_sum, actual, undefined), focus & (actual > 0), undefined),
        "neg_brier_score": -(_sum(squared_error, focus) / (actual + rest)[0]),
        "neg_log_loss": log_likelihood / (actual + rest)[0],
    }


def regression_errors(
    residual: Float[Values, "q *folds p"],
    truth: Float[Values, "q *folds"],
    weight: Float[Values, "q *folds"] | None,
    real: Bool[Values, "q *folds"],
    magnitude: Float[Values, "q *folds"],
    unit: Values,
) -> dict[str, Float[Values, "*folds p"]]:
    """`truth` is centred, and `magnitude` is the target's absolute value. All are in `unit`s."""
    xp = residual.__array_namespace__()
    total = (real if weight is None else xp.where(real, weight, 0)).sum(axis=0, dtype=residual.dtype)

    def mean(values: Values) -> Values:
        values = values if weight is None else values * weight[..., None]
        return xp.where(real[..., None], values, 0).sum(axis=0) / total[..., None]

    squared = mean(residual**2)
    # Measured from the fold's first value, a constant target has a variance of exactly zero.
    shifted = (truth - xp.take_along_axis(truth, real.argmax(axis=0)[None], axis=0))[..., None]
    variance = mean((shifted - mean(shifted)[None]) ** 2)
    return {
        "r2": xp.where(variance > 0, squared / variance, squared > 0),
        "neg_mean_absolute_error": mean(xp.abs(residual)) * unit,
        "neg_mean_squared_error": squared * unit**2,
        "neg_root_mean_squared_error": xp.sqrt(squared) * unit,
        "neg_mean_absolute_percentage_error": mean(xp.abs(residual) / magnitude[..., None]),
    }


def label_scores(
    truth: Bool[Values, "labels q *#batch"],
    chosen: Bool[Values, "labels q *batch"],
    weight: Float[Values, "q *#batch"],
) -> dict[str, Float[Values, "*batch"]]:
    """Of a multi-label target."""
    is_wrong, total = truth != chosen, weight.sum(axis=0)
    hits, misses = ((each * weight).sum(axis=1) for each in (truth & chosen, is_wrong))
    return {
        "micro_f1": _ratio(2 * hits.sum(axis=0), (2 * hits + misses).sum(axis=0), 0),
        "macro_f1": _ratio(2 * hits, 2 * hits + misses, 0).mean(axis=0),
        "subset_accuracy": (~is_wrong.any(axis=0) * weight).sum(axis=0) / total,
        "neg_hamming_loss": -misses.mean(axis=0) / total,
    }


def in_units(y: Float[np.ndarray, "n *targets"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `truth`, `magnitude` and `unit` of `regression_errors`, in float32."""
    unit = spread(y.reshape(len(y), -1), "standard").reshape(y.shape[1:])
    magnitude = np.maximum(np.abs(y), np.finfo(np.float64).eps) / unit
    return (
        ((y - y.mean(axis=0)) / unit).astype(np.float32),
        magnitude.astype(np.float32),
        np.asarray(unit, np.float32),
    )


def relative_unit(validation: Validation) -> Float[np.ndarray, "*targets"]:
    """The `unit` with which `regression_errors` gives the loss in the validation's `loss_units`."""
    y, units = validation.dataset.target.values, validation.loss_units
    power = 2 if validation.scoring == "neg_mean_squared_error" else 1
    unit = spread(y.reshape(len(y), -1), "standard") / (1 if units is None else units ** (1 / power))
    return unit.reshape(y.shape[1:]).astype(np.float32)


def concordant_pairs(first: Survivors, second: Survivors) -> tuple[Values, Values]:
    """For Harrell's concordance: the weight of the pairs that the risks order rightly, and of all pairs.

    In a pair, a row of `second` outlives an event of `first`. Equal risks count half.
    """
    one, other = (
        Survivors._make(each[:, None] for each in first),
        Survivors._make(each[None] for each in second),
    )
    outlives = (other.time > one.time) | ((other.time == one.time) & ~other.event)
    pairs, xp = (outlives & one.event) * other.weight * one.weight, one.risk.__array_namespace__()
    return (pairs * (1 + xp.sign(one.risk - other.risk))).sum() / 2, pairs.sum()


def count_decisions(member: ByRow, chosen: ByRow, weights: Weights = 1.0) -> Values:
    """The counts for `decision_scores`."""
    return (np.array([member & chosen, chosen, member]) * np.reshape(weights, (-1, 1))).sum(axis=1)


def count_levels(member: ByRow, confidence: Float[np.ndarray, "n classes"], weights: Weights = 1.0) -> Values:
    """The counts for `confidence_scores`. Tied rows are counted at the first of their levels."""
    counts, levels = np.zeros((2, *member.T.shape)), rankdata(-confidence, "min", axis=0) - 1
    np.add.at(
        counts, (1 - member, np.arange(member.shape[1]), levels.astype(int)), np.reshape(weights, (-1, 1))
    )
    return np.stack([*counts, -np.sort(-confidence.T)])


def _sum(scores: Counts, chosen: Chosen) -> Values:
    return scores.__array_namespace__().where(chosen, scores, 0).sum(axis=0)


def _mean(scores: Counts, chosen: Chosen, undefined: float) -> Values:
    return _ratio(_sum(scores, chosen), chosen.sum(axis=0).astype(scores.dtype), undefined)


@np.errstate(divide="ignore", invalid="ignore")
def _ratio(numerator: Values, denominator: Values, undefined: float) -> Values:
    return numerator.__array_namespace__().where(denominator > 0, numerator / denominator, undefined)
