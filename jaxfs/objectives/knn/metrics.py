"""One fold's errors from the neighbours' targets, as scikit-learn defines them.

Each function gives a whole family of metrics, which costs little more than one and lets the choice change
without compiling. Class scores come from integer counts, so they carry no rounding noise. They score each
class against the rest, and average over the classes in `focus`. Padding rows have the truth -1.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

Errors = dict[str, Float[Array, " p"]]


def decision_errors(votes: Int[Array, "k q p"], truth: Int[Array, " q"], focus: Bool[Array, " c"]) -> Errors:
    """Metrics of the predicted class."""
    support = lax.scan(lambda n, vote: (n + (votes == vote[None]), None), 0 * votes, votes, unroll=8)[0]
    # The most supported label wins, and the smallest among equals.
    label_bits = len(focus).bit_length()
    winner = (votes - (support << label_bits)).min(axis=0) & (2**label_bits - 1)
    prediction = lax.optimization_barrier(jnp.where(truth[:, None] >= 0, winner, -1))

    def count(label: Array) -> tuple[Array, Array, Array]:
        chosen, member = prediction == label, truth[:, None] == label
        return _count(chosen & member), _count(chosen), _count(member)

    hits, predicted, actual = lax.map(count, jnp.arange(len(focus), dtype=jnp.int32))
    total = actual.sum()
    rest, seen, recall = total - actual, actual + predicted > 0, _ratio(hits, actual)
    covariance = (hits * total - actual * predicted).sum(axis=0)
    variances = (predicted * (total - predicted)).sum(axis=0) * (actual * rest).sum()
    specificity = _ratio(rest - predicted + hits, rest)
    return {
        "accuracy": (total - hits.sum(axis=0)) / total,
        "balanced_accuracy": 1 - recall.sum(axis=0) / _count(actual[:, 0] > 0),
        "precision": 1 - _average(_ratio(hits, predicted), focus, seen),
        "recall": 1 - _average(recall, focus, seen),
        "specificity": 1 - _average(specificity, focus, seen | (focus.sum() == 1)),
        "f1": 1 - _average(_ratio(2 * hits, actual + predicted), focus, seen),
        "matthews_corrcoef": 1 - _ratio(covariance, jnp.sqrt(variances)),
    }


def confidence_errors(
    votes: Int[Array, "k q p"], truth: Int[Array, " q"], focus: Bool[Array, " c"]
) -> Errors:
    """Metrics of the share of votes that a class gets."""
    levels = jnp.arange(len(votes), -1, -1, dtype=jnp.int32)[None, :, None]

    def count(label: Array) -> tuple[Array, Array]:
        """The class's own rows, and the others, with k, k - 1, ..., 0 votes for it."""
        n_votes = lax.optimization_barrier((votes == label).sum(axis=0, dtype=jnp.int32))
        at_level, row = n_votes[:, None] == levels, truth[:, None, None]
        return _count(at_level & (row == label)), _count(at_level & (row != label) & (row >= 0))

    members, others = lax.map(count, jnp.arange(len(focus), dtype=jnp.int32))
    actual, rest = members.sum(axis=1), others.sum(axis=1)
    members_so_far, others_so_far = members.cumsum(axis=1), others.cumsum(axis=1)
    ordered_pairs = (others * (members_so_far - members / 2)).sum(axis=1)
    precision_sum = (members * _ratio(members_so_far, members_so_far + others_so_far)).sum(axis=1)
    share = levels.astype(jnp.float32) / len(votes)
    squared_error = (members * (1 - share) ** 2 + others * share**2).sum(axis=1)
    return {
        "roc_auc": 1 - _average(_ratio(ordered_pairs, actual * rest), focus, actual > 0),
        "average_precision": 1 - _average(_ratio(precision_sum, actual), focus, actual > 0),
        "neg_brier_score": jnp.where(focus[:, None], squared_error, 0).sum(axis=0) / actual.sum(axis=0),
    }


def regression_errors(
    votes: Float[Array, "k q p"],
    truth: Float[Array, " q"],
    real: Bool[Array, " q"],
    magnitude: Float[Array, " q"],
    unit: Float[Array, ""],
) -> Errors:
    """`votes` and `truth` are centred, and `magnitude` is the target's absolute value; all are in `unit`s."""

    def mean(values: Array) -> Array:
        return jnp.where(real[:, None], values, 0).sum(axis=0) / _count(real)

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


def _count(rows: Bool[Array, "q *rest"]) -> Float[Array, "*rest"]:
    return rows.sum(axis=0, dtype=jnp.int32).astype(jnp.float32)


def _average(score: Float[Array, "c p"], focus: Bool[Array, " c"], defined: Bool[Array, "c p"]) -> Array:
    chosen = focus[:, None] & defined
    return _ratio(jnp.where(chosen, score, 0).sum(axis=0), _count(chosen))


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where undefined, as scikit-learn's `zero_division`."""
    return jnp.where(denominator > 0, numerator / denominator, 0)
