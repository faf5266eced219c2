"""One fold's errors from the neighbours' targets, as scikit-learn defines them.

Each function gives a whole family of metrics, which costs little more than one and lets the choice change
without compiling. Class scores come from counts, which without row weights carry no rounding noise;
`objectives.metrics` has their formulas. Padding rows have the truth -1.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Shaped

from jaxfs.objectives.metrics import confidence_scores, decision_scores
from jaxfs.objectives.scoring import perfect_score

Votes = Shaped[Array, "k q p"]  # the neighbours' targets
ByQuery = Shaped[Array, " q"]
Weights = Float[Array, " q"] | None
Errors = dict[str, Float[Array, " p"]]


def decision_errors(votes: Votes, truth: ByQuery, weight: Weights, focus: Bool[Array, " c"]) -> Errors:
    """Metrics of the predicted class."""
    support = lax.scan(lambda n, vote: (n + (votes == vote[None]), None), 0 * votes, votes, unroll=8)[0]
    # The most supported label wins, and the smallest among equals.
    label_bits = len(focus).bit_length()
    winner = (votes - (support << label_bits)).min(axis=0) & (2**label_bits - 1)
    prediction = lax.optimization_barrier(jnp.where(truth[:, None] >= 0, winner, -1))

    def count(label: Array) -> tuple[Array, Array, Array]:
        chosen, member = prediction == label, truth[:, None] == label
        return _count(chosen & member, weight), _count(chosen, weight), _count(member, weight)

    hits, predicted, actual = lax.map(count, jnp.arange(len(focus), dtype=jnp.int32))
    total = actual.sum()
    scores = decision_scores((hits, predicted, actual), total, focus[:, None])
    errors = {name: jnp.subtract(1, score) for name, score in scores.items()}
    return errors | {"accuracy": (total - hits.sum(axis=0)) / total}  # 1 - score would round twice


def confidence_errors(votes: Votes, truth: ByQuery, weight: Weights, focus: Bool[Array, " c"]) -> Errors:
    """Metrics of the share of votes that a class gets."""
    levels = jnp.arange(len(votes), -1, -1, dtype=jnp.int32)[None, :, None]

    def count(label: Array) -> tuple[Array, Array]:
        """The class's own rows, and the others, with k, k - 1, ..., 0 votes for it."""
        n_votes = lax.optimization_barrier((votes == label).sum(axis=0, dtype=jnp.int32))
        at_level, row = n_votes[:, None] == levels, truth[:, None, None]
        return _count(at_level & (row == label), weight), _count(
            at_level & (row != label) & (row >= 0), weight
        )

    members, others = lax.map(count, jnp.arange(len(focus), dtype=jnp.int32))
    scores = confidence_scores((members, others, levels.astype(jnp.float32) / len(votes)), focus[:, None])
    return {name: jnp.subtract(perfect_score(name), score) for name, score in scores.items()}


def _count(rows: Bool[Array, "q *rest"], weight: Weights) -> Float[Array, "*rest"]:
    if weight is not None:
        return jnp.where(rows, jnp.expand_dims(weight, range(1, rows.ndim)), 0).sum(axis=0)
    return rows.sum(axis=0, dtype=jnp.int32).astype(jnp.float32)
