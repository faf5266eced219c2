"""`Fitness`: from a subset's error, size, cost and distance from an initial subset to what is minimised.

    fitness = alpha error + (1 - alpha) (share of the columns, or of their cost)

That is what a result reports. A loss in the target's unit enters it as a share of a constant prediction's.
`auto` also adds

    size_penalty √(that share) + change_penalty (units changed from the initial subset)
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs.core.algorithm import AnyArray
from jaxfs.core.costs import Costs
from jaxfs.core.evaluator import Evaluation, Evaluator, Values, is_traced
from jaxfs.core.space import Masks, Space

_ZERO = np.float32(0)


def weigh(
    error: Values, feature_ratio: Values, alpha: Values | float, relative: Values | None = None
) -> Evaluation:
    """The scores that an objective gives. The empty mask's are infinite.

    An error that has a unit comes with a `relative` one, which has none and takes its place in the fitness.
    """
    empty = feature_ratio == 0
    fitness = alpha * (error if relative is None else relative) + (1 - alpha) * feature_ratio
    xp = np if isinstance(fitness, np.ndarray | np.generic) else jnp
    error, fitness = (xp.where(empty, np.inf, field) for field in (error, fitness))
    return Evaluation(error, feature_ratio, fitness, fitness)


class Fitness(NamedTuple):
    """By default, the evaluator's own fitness."""

    size_weight: Float[ArrayLike, ""] = _ZERO  # 1 - alpha
    column_share: Costs | None = None  # in place of 1 / d, where columns have costs
    initial: Bool[ArrayLike, " u"] | None = None  # without one, there are no penalties
    unit_share: Costs | None = None
    size_penalty: Float[ArrayLike, ""] = _ZERO
    change_penalty: Float[ArrayLike, ""] = _ZERO  # if infinite, the initial subset is the result

    @classmethod
    def of(cls, evaluator: Evaluator, costs: Costs | None) -> Self:
        if costs is None:
            return cls()
        return cls(np.float32(evaluator.size_weight), costs.as_shares())

    def with_penalties(self, space: Space, width: int, size_penalty: float, change_penalty: float) -> Self:
        """For `width` units, of which some may be padding. The initial subset is still empty."""
        costs = space.costs or Costs.unshared(np.ones(len(space.units)))
        return self._replace(
            initial=np.zeros(width, bool),
            unit_share=costs.per_unit(space.units, width).as_shares(),
            size_penalty=np.float32(size_penalty),
            change_penalty=np.float32(change_penalty),
        )

    def in_unit_of(self, error: Float[AnyArray, ""]) -> Self:
        """With the penalties as shares of this error, so that they suit a score in any unit."""
        xp, change = error.__array_namespace__(), self.change_penalty
        return self._replace(
            size_penalty=xp.asarray(error * self.size_penalty, np.float32),
            change_penalty=xp.asarray(xp.where(xp.isinf(change), 1, error) * change, np.float32),
        )

    def with_costs(self, scores: Evaluation, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        """The share of the cost takes the place of the feature ratio."""
        if self.column_share is None:
            return scores
        xp = jnp if is_traced((self, scores, masks)) else np
        share = self.column_share.of(xp.asarray(masks, bool))
        change = self.size_weight * (share - xp.mean(masks, axis=-1, dtype=share.dtype))
        return Evaluation(scores.error, share, scores.fitness + change, scores.surrogate + change)

    def applied_to(self, evaluator: Evaluator) -> Evaluator:
        """An evaluator whose scores are `with_costs`."""
        return evaluator if self.column_share is None else _WithCosts(evaluator, self)

    def penalty(self, masks: Bool[Array, "n u"]) -> Float[Array, " n"]:
        """What is added to each mask's score, both for the algorithm and to pick the best."""
        if self.initial is None:
            return jnp.zeros(len(masks), jnp.float32)
        n_changes = (masks != jnp.asarray(self.initial)[None]).sum(axis=1, dtype=jnp.float32)
        return self.penalty_on_size(masks) + jnp.where(n_changes > 0, self.change_penalty * n_changes, 0)

    def penalty_on_size(self, masks: Masks) -> Masks:
        assert self.unit_share is not None
        share = self.unit_share.take(slice(masks.shape[1])).of(masks)
        return self.size_penalty * masks.__array_namespace__().sqrt(share)

    def penalty_on_more_rows(self, masks: Bool[np.ndarray, "n u"], space: Space) -> Float[np.ndarray, " n"]:
        """Changes are free there. If none was allowed, the size stands, unless the user's limit has room."""
        if self.initial is None:
            return np.zeros(len(masks))
        if np.isfinite(self.change_penalty):
            return self.penalty_on_size(masks)
        excess = masks.sum(axis=1) - np.sum(self.initial)
        return np.where((excess == 0) | (space.limits_size & (excess > 0)), 0, np.inf)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _WithCosts(Evaluator):
    inner: Evaluator
    fitness: Fitness

    @property
    def n_features(self) -> int:  # type: ignore[override]
        return self.inner.n_features

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        return self.fitness.with_costs(self.inner.evaluate(masks), masks)
