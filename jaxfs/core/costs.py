"""A limit on what a subset's features cost together.

Against the limit, costs count in whole numbers of a tiny power of ten. So 0.1 and 0.2 fit within 0.3, and the
host and every device agree on what fits, in whatever order they add.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Bool, Float, Int

from jaxfs.core.algorithm import AnyArray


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
