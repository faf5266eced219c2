"""Each fold's errors from the neighbours' classes, as scikit-learn defines them, in NumPy and JAX alike.

Class scores come from counts, which without row weights carry no rounding noise; `objectives.metrics` has
their formulas. Accuracy and the Brier score are one division of two counts, which all programs round alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Bool, Float, Integer, Shaped

from jaxfs.core.algorithm import AnyArray
from jaxfs.objectives.metrics import confidence_scores, decision_scores
from jaxfs.objectives.scoring import BRIER, OF_CONFIDENCE, perfect_score

ByQuery = Integer[AnyArray, "q folds #p"]
ByFold = Float[AnyArray, "folds p"]

_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Votes:
    """What a metric does not need is never worked out."""

    votes: Integer[AnyArray, "k q folds p"]  # of a type that holds k, and twice the number of classes
    truth: ByQuery
    weight: Shaped[AnyArray, "q folds 1"]  # zero for padding; truth values if rows have no weights
    focus: Bool[AnyArray, " classes"]  # one or all

    def error(self, metric: str) -> ByFold:
        if metric == "accuracy":
            return self._mean(self._prediction != self.truth, 1)
        if metric == BRIER:
            return self._mean(self._squared_errors, len(self.votes) ** 2)
        scores = self._confidence_scores if metric in OF_CONFIDENCE else self._decision_scores
        return perfect_score(metric) - scores[metric]

    @cached_property
    def _support(self) -> Integer[AnyArray, "k q folds p"]:
        """For each vote, how many are for its class."""
        votes = self.votes
        if isinstance(votes, np.ndarray):
            return sum(((votes == vote).view(np.uint8) for vote in votes), np.zeros_like(votes))
        return lax.scan(lambda n, vote: (n + (votes == vote), None), 0 * votes, votes, unroll=8)[0]

    @cached_property
    def _prediction(self) -> ByQuery:
        """The most supported class, and the smallest among equals."""
        loses = (self._support < self._support.max(axis=0)).astype(self.votes.dtype)
        return (self.votes + loses * len(self.focus)).min(axis=0)

    @property
    def _squared_errors(self) -> ByQuery:
        """Σ (its votes - k if it is the true one)² over the classes in focus."""
        k, positive, is_all = len(self.votes), self.focus.argmax().astype(self.votes.dtype), self.focus.all()
        counts = (self.votes == positive) | is_all
        squares = (counts * self._support).sum(axis=0, dtype=np.int32)
        own = (self.votes == self.truth).sum(axis=0, dtype=np.int32)
        return squares + ((self.truth == positive) | is_all) * (k * (k - 2 * own))

    @cached_property
    def _decision_scores(self) -> dict[str, ByFold]:
        n_classes, is_right = len(self.focus), (self._prediction == self.truth).astype(self.votes.dtype)
        counts = self._histogram(self._prediction + is_right * n_classes, 2 * n_classes)
        hits, actual = counts[n_classes:], self._histogram(self.truth, n_classes)
        predicted = hits + counts[:n_classes]
        return decision_scores((hits, predicted, actual), actual.sum(axis=0), self.focus[:, None, None])

    @cached_property
    def _confidence_scores(self) -> dict[str, ByFold]:
        n_levels = len(self.votes) + 1

        def count(label: int | AnyArray) -> Float[AnyArray, "levels folds p"]:
            """The class's own rows, and then the others, with k, k - 1, ..., 0 votes for it."""
            against = (self.votes != label).sum(axis=0, dtype=np.int32)
            return self._histogram(against + (self.truth != label) * np.int32(n_levels), 2 * n_levels)

        counts = for_each(count, len(self.focus), self.votes, 2 * self.votes.size)
        shares = np.linspace(1, 0, n_levels, dtype=np.float32)[:, None, None]
        return confidence_scores(
            (counts[:, :n_levels], counts[:, n_levels:], shares), self.focus[:, None, None]
        )

    def _mean(self, values: ByQuery, most: int) -> ByFold:
        """As a share of `most`."""
        total = (self.weight * values).sum(axis=0, dtype=np.float32)
        return divide(total, self.weight.sum(axis=0, dtype=np.float32) * most)

    def _histogram(self, codes: ByQuery, n_codes: int) -> Float[AnyArray, "codes folds p"]:
        weight = self.weight
        if not isinstance(codes, np.ndarray):  # a scatter's sums would come in any order on a GPU
            return for_each(lambda code: jnp.sum(weight * (codes == code), 0, np.float32), n_codes, codes)
        size = codes[0].size
        bins = codes * np.intp(size) + np.arange(size).reshape(codes.shape[1:])
        counts = np.bincount(bins.ravel(), np.broadcast_to(weight, bins.shape).ravel(), n_codes * size)
        return counts.astype(np.float32).reshape(-1, *codes.shape[1:])


def divide(values: Float[AnyArray, "*any"], divisor: AnyArray | int) -> Float[AnyArray, "*any"]:
    """With a divisor for each value, since XLA may multiply by a shared one's rounded reciprocal."""
    return values / (divisor + 0 * values.__array_namespace__().sign(values))


def for_each(function: Callable[..., AnyArray], count: int, like: AnyArray, n_cells: int = 0) -> AnyArray:
    """The function of 0, 1, ..., stacked. JAX takes as many at once as fit, if each needs so many cells."""
    if isinstance(like, np.ndarray):
        return np.stack([function(i) for i in range(count)])
    at_once = max(1, _CELLS_AT_ONCE // (n_cells or like.size))
    return lax.map(function, jnp.arange(count, dtype=np.int32), batch_size=min(count, at_once))
