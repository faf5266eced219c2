"""What features cost: their share in the fitness, and a limit on their sum.

Against the limit, costs count in whole numbers of a tiny power of ten. So 0.1 and 0.2 fit within 0.3, and the
host and every device agree on what fits, in whatever order they add.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import ArrayLike, Bool, Float, Int

from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Evaluation, Evaluator, is_traced


class CostLimit(NamedTuple):
    """The limit on the units that are not kept. Kept units and padding cost nothing here."""

    cost: Int[np.ndarray, " u"]
    most: np.int32

    @classmethod
    def of(cls, costs: Float[np.ndarray, " u"], kept: Bool[np.ndarray, " u"], max_cost: float) -> "CostLimit":
        """`most` is negative if the kept units alone cost too much."""
        costs = np.minimum(costs, 2 * max_cost or 1)  # which is as unaffordable, and leaves more digits
        step = 10 ** np.ceil(np.log10(max(costs.sum(), max_cost, 1e-300) / 2**30))
        cost, most = np.ceil(costs / step - 1e-4), np.floor(max_cost / step + 1e-4)
        cost = np.where(costs <= max_cost, np.minimum(cost, most), cost).astype(np.int32)  # it fits alone
        return cls(cost * ~kept, np.int32(most - cost[kept].sum()))

    def left(self, masks: Bool[AnyArray, "*n u"]) -> Int[AnyArray, "*n"]:
        xp = masks.__array_namespace__()
        return self.most - xp.where(masks, xp.broadcast_to(self.cost, masks.shape), 0).sum(axis=-1)

    def affordable(self, order: Int[AnyArray, "n u"], wanted: Bool[AnyArray, "n u"]) -> Bool[AnyArray, "n u"]:
        """Go through the `wanted` places of each order of the units, and take what still fits."""
        xp = order.__array_namespace__()
        cost = xp.asarray(self.cost)[order]

        def pass_over(taken: AnyArray) -> AnyArray:
            """Drop the first unit that does not fit, and the later ones that cannot either."""
            spent = xp.cumsum(cost * taken, axis=1)
            left = self.most - xp.where(spent <= self.most, spent, 0).max(axis=1, keepdims=True)
            return taken & ((spent <= self.most) | (cost <= left))

        def is_over(taken: AnyArray) -> AnyArray:
            return ((cost * taken).sum(axis=1) > self.most).any()

        if xp is jnp:
            return lax.while_loop(is_over, pass_over, wanted)
        while is_over(wanted):
            wanted = pass_over(wanted)
        return wanted

    def subsets(self, free: list[int], size: int) -> Iterator[tuple[int, ...]]:
        """Every affordable choice of so many of the `free` units."""
        units = sorted(free, key=self.cost.__getitem__)
        total = [0, *accumulate(self.cost[units].tolist())]
        unfinished: list[tuple[tuple[int, ...], int, int]] = [((), 0, int(self.most))]
        while unfinished:
            chosen, first, left = unfinished.pop()
            if not (n_needed := size - len(chosen)):
                yield chosen
                continue
            for place in range(first, len(units) - n_needed + 1):
                if total[place + n_needed] - total[place] > left:
                    break
                unfinished.append(
                    ((*chosen, units[place]), place + 1, left - total[place + 1] + total[place])
                )


class Pricing(NamedTuple):
    """Puts a subset's share of the total cost in the place of its feature ratio."""

    share: Float[ArrayLike, " d"]
    weight: Float[ArrayLike, ""]  # of the feature ratio in the fitness

    def __call__(self, scores: Evaluation, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        xp = jnp if is_traced((self, scores, masks)) else np
        share = xp.where(masks, xp.broadcast_to(self.share, np.shape(masks)), 0).sum(axis=-1)
        change = self.weight * (share - xp.mean(masks, axis=-1, dtype=share.dtype))
        return Evaluation(scores.error, share, scores.fitness + change, scores.surrogate + change)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Priced(Evaluator):
    inner: Evaluator
    pricing: Pricing

    @property
    def n_features(self) -> int:  # type: ignore[override]
        return self.inner.n_features

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        return self.pricing(self.inner.evaluate(masks), masks)
