"""One fold's errors from the neighbours' targets, as scikit-learn defines them.

All metrics of a task are computed, which costs little beside the neighbour search and lets the choice
of metric change without compiling. Class scores come from integer counts, so they carry no rounding noise.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int


class _Counts(NamedTuple):
    """For each class against the rest."""

    hits: Int[Array, "c p"]
    predicted: Int[Array, "c p"]
    members_by_votes: Int[Array, "c k+1 p"]  # the class's own rows with k, k - 1, ..., 0 votes for it
    others_by_votes: Int[Array, "c k+1 p"]


def classification_errors(
    votes: Int[Array, "k q p"], truth: Int[Array, " q"], real: Bool[Array, " q"], focus: Bool[Array, " c"]
) -> dict[str, Float[Array, " p"]]:
    """One-against-rest scores are averaged over the classes in `focus`. Padding is not `real`."""
    counts = _count(votes, truth, real, len(focus))
    hits, predicted, members, others = (count.astype(jnp.float32) for count in counts)
    actual, rest = members.sum(axis=1), others.sum(axis=1)
    total, correct = actual.sum(axis=0), hits.sum(axis=0)

    def average(score: Array, defined: Array) -> Array:
        chosen = focus[:, None] & defined
        return _ratio(jnp.where(chosen, score, 0).sum(axis=0), chosen.sum(axis=0, dtype=jnp.float32))

    seen = actual + predicted > 0
    recall = _ratio(hits, actual)
    covariance = (hits * total[None] - actual * predicted).sum(axis=0)
    variances = (predicted * (total[None] - predicted)).sum(axis=0) * (actual * rest).sum(axis=0)
    members_so_far, others_so_far = members.cumsum(axis=1), others.cumsum(axis=1)
    ordered_pairs = (others * (members_so_far - members / 2)).sum(axis=1)
    precision_sum = (members * _ratio(members_so_far, members_so_far + others_so_far)).sum(axis=1)
    share = jnp.linspace(1, 0, len(votes) + 1, dtype=jnp.float32)[None, :, None]
    squared_error = (members * (1 - share) ** 2 + others * share**2).sum(axis=1)
    return {
        "accuracy": (total - correct) / total,
        "balanced_accuracy": 1 - recall.sum(axis=0) / (actual > 0).sum(axis=0, dtype=jnp.float32),
        "precision": 1 - average(_ratio(hits, predicted), seen),
        "recall": 1 - average(recall, seen),
        "specificity": 1 - average(_ratio(rest - predicted + hits, rest), seen | (focus.sum() == 1)),
        "f1": 1 - average(_ratio(2 * hits, actual + predicted), seen),
        "matthews_corrcoef": 1 - _ratio(covariance, jnp.sqrt(variances)),
        "roc_auc": 1 - average(_ratio(ordered_pairs, actual * rest), actual > 0),
        "average_precision": 1 - average(_ratio(precision_sum, actual), actual > 0),
        "neg_brier_score": jnp.where(focus[:, None], squared_error, 0).sum(axis=0) / total,
    }


def regression_errors(
    votes: Float[Array, "k q p"],
    truth: Float[Array, " q"],
    real: Bool[Array, " q"],
    magnitude: Float[Array, " q"],
    unit: Float[Array, ""],
) -> dict[str, Float[Array, " p"]]:
    """`votes` and `truth` are centred, and `magnitude` is the target's absolute value; all are in `unit`s."""

    def mean(values: Array) -> Array:
        return jnp.where(real[:, None], values, 0).sum(axis=0) / real.sum(dtype=jnp.float32)

    residual = (votes - truth[None, :, None]).mean(axis=0)
    squared = mean(residual**2)
    # Measured from the fold's first value, a constant target has a variance of exactly zero.
    shifted = (truth - truth[0])[:, None]
    variance = mean((shifted - mean(shifted)[None]) ** 2)
    return {
        "r2": jnp.where(variance > 0, squared / variance, squared > 0),
        "neg_mean_absolute_error": mean(jnp.abs(residual)) * unit,
        "neg_mean_squared_error": squared * unit**2,
        "neg_root_mean_squared_error": jnp.sqrt(squared) * unit,
        "neg_mean_absolute_percentage_error": mean(jnp.abs(residual) / magnitude[:, None]),
    }


def _count(
    votes: Int[Array, "k q p"], truth: Int[Array, " q"], real: Bool[Array, " q"], n_classes: int
) -> _Counts:
    k = len(votes)
    support = (votes[:, None] == votes[None]).sum(axis=0, dtype=jnp.int32)
    # The most supported label wins, and the smallest among equals.
    prediction = (votes - support * n_classes).min(axis=0) % n_classes
    levels = jnp.arange(k, -1, -1, dtype=jnp.int32)[:, None, None]

    def against_rest(label: Array) -> _Counts:
        member = (real & (truth == label))[:, None]
        other = real[:, None] & ~member
        chosen = prediction == label
        at_level = (votes == label).sum(axis=0, dtype=jnp.int32)[None] == levels
        return _Counts(
            (chosen & member).sum(axis=0),
            (chosen & real[:, None]).sum(axis=0),
            (at_level & member[None]).sum(axis=1),
            (at_level & other[None]).sum(axis=1),
        )

    return lax.map(against_rest, jnp.arange(n_classes, dtype=jnp.int32))


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where undefined, as scikit-learn's `zero_division`."""
    return jnp.where(denominator > 0, numerator / denominator, 0)
