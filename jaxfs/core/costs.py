"""What features cost, and a limit on what a subset's features cost together.

Against the limit, costs count in whole numbers of a tiny power of ten. So 0.1 and 0.2 fit within 0.3, and the
host and every device agree on what fits, in whatever order they add.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Bool, Float, Int, Num

from jaxfs.core.algorithm import AnyArray


class Costs(NamedTuple):
    """Of columns or of units. A shared cost is paid once if any of its members is chosen."""

    own: Num[np.ndarray, " d"]
    shared: Num[np.ndarray, " s"]
    members: Bool[np.ndarray, "s d"]

    @classmethod
    def unshared(cls, own: Num[np.ndarray, " d"]) -> "Costs":
        return cls(own, own[:0], np.zeros((0, len(own)), bool))

    @property
    def total(self) -> float:
        return self.own.sum() + self.shared[self.members.any(axis=1)].sum()

    @property
    def alone(self) -> Num[np.ndarray, " d"]:
        """What each costs as the only one."""
        return self.own + self.shared @ self.members

    @property
    def as_array(self) -> Num[np.ndarray, "*s d"]:
        """For a digest."""
        return np.vstack([self.own, self.members * self.shared[:, None]]) if len(self.shared) else self.own

    @jax.numpy_rank_promotion("allow")
    def of(self, masks: Bool[AnyArray, "*n d"]) -> Num[AnyArray, "*n"]:
        own = (masks * self.own).sum(axis=-1)
        return own + (self._is_paid(masks) * self.shared).sum(axis=-1) if len(self.shared) else own

    @jax.numpy_rank_promotion("allow")
    def to_add(self, masks: Bool[AnyArray, "n d"]) -> Num[AnyArray, "n d"]:
        """What each would add to the cost of a mask that lacks it."""
        return self.own + ((~self._is_paid(masks) * self.shared)[..., None] * self.members).sum(axis=1)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Costs":
        return Costs(function(self.own), function(self.shared), self.members)

    def as_shares(self) -> "Costs":
        return self.mapped(lambda each: (each / self.total).astype(np.float32))

    def take(self, some: Int[np.ndarray, " some"] | Bool[np.ndarray, " d"] | slice) -> "Costs":
        return Costs(self.own[some], self.shared, self.members[:, some])

    def per_unit(self, unit_of_column: Int[np.ndarray, " d"], width: int = 0) -> "Costs":
        """At least `width` units. Those with no column are free."""
        own = np.bincount(unit_of_column, self.own, width).astype(self.own.dtype)
        members = [np.bincount(unit_of_column, each, width) > 0 for each in self.members]
        return Costs(own, self.shared, np.array(members, bool).reshape(-1, len(own)))

    def _is_paid(self, masks: Bool[AnyArray, "*n d"]) -> Bool[AnyArray, "*n s"]:
        return (masks[..., None, :] & self.members).any(axis=-1)


class CostLimit(NamedTuple):
    """The limit on the units that are not kept. What the kept units pay for, and padding, are free here."""

    costs: Costs  # in whole numbers
    most: np.int32

    @classmethod
    def of(cls, costs: Costs, kept: Bool[np.ndarray, " u"], max_cost: float) -> "CostLimit":
        """`most` is negative if the kept units alone cost too much."""
        # Twice the limit is as unaffordable as any more, and leaves more digits.
        costs = costs.mapped(lambda each: np.minimum(each, 2 * max_cost or 1))
        step = 10 ** np.ceil(np.log10(max(costs.total, max_cost, 1e-300) / 2**30))
        most = np.floor(max_cost / step + 1e-4)

        def rounded_up(costs: Float[np.ndarray, " some"]) -> Int[np.ndarray, " some"]:
            whole = np.ceil(costs / step - 1e-4)
            return np.where(costs <= max_cost, np.minimum(whole, most), whole).astype(
                np.int32
            )  # it fits alone

        own, shared, members = whole = costs.mapped(rounded_up)
        unpaid = Costs(own * ~kept, shared * ~members[:, kept].any(axis=1), members)
        return cls(unpaid, np.int32(most - whole.of(kept)))

    def left(self, masks: Bool[AnyArray, "*n u"]) -> Int[AnyArray, "*n"]:
        return self.most - self.costs.of(masks)

    def cheapest_first(self, size: AnyArray) -> tuple[AnyArray, ...]:
        """Keys for `lexsort`. A shared cost is spread over the members that this size can hold."""
        xp, (own, shared, members) = size.__array_namespace__(), self.costs
        if not len(shared):
            return (own,)
        parts = members * (shared // xp.clip(members.sum(axis=1), 1, size))[:, None]
        return parts.argmax(axis=0), own + parts.sum(axis=0)

    def affordable(self, order: Int[AnyArray, "n u"], wanted: Bool[AnyArray, "n u"]) -> Bool[AnyArray, "n u"]:
        """Go through the `wanted` places of each order of the units, and take what still fits."""
        xp = order.__array_namespace__()
        own, shared, members = map(xp.asarray, self.costs)
        own, members = own[order], members[:, order]

        def cost_of(taken: AnyArray) -> AnyArray:
            """The first member that is taken pays a shared cost."""
            if not len(shared):
                return own * taken
            is_first = members & (xp.cumsum(members & taken[None], axis=2) == 1)
            return (own + (is_first * shared[:, None, None]).sum(axis=0)) * taken

        def pass_over(taken: AnyArray) -> AnyArray:
            """Drop the first unit that does not fit, and the later ones that cannot either."""
            spent = xp.cumsum(cost := cost_of(taken), axis=1)
            left = self.most - xp.where(spent <= self.most, spent, 0).max(axis=1, keepdims=True)
            return taken & ((spent <= self.most) | (cost <= left))

        def is_over(taken: AnyArray) -> AnyArray:
            return (cost_of(taken).sum(axis=1) > self.most).any()

        if xp is jnp:
            return lax.while_loop(is_over, pass_over, wanted)
        while is_over(wanted):
            wanted = pass_over(wanted)
        return wanted

    def subsets(self, free: list[int], size: int) -> Iterator[tuple[int, ...]]:
        """Every affordable choice of so many of the `free` units."""
        own, shared = self.costs.own.tolist(), self.costs.shared.tolist()
        needs = [frozenset(np.flatnonzero(each).tolist()) for each in self.costs.members.T]
        units = sorted(free, key=own.__getitem__)
        total = [0, *accumulate(own[unit] for unit in units)]
        unfinished: list[tuple[tuple[int, ...], int, int, frozenset]] = [((), 0, int(self.most), frozenset())]
        while unfinished:
            chosen, first, left, paid = unfinished.pop()
            if not (n_needed := size - len(chosen)):
                yield chosen
                continue
            for place, unit in enumerate(units[first : max(0, len(units) - n_needed + 1)], first):
                if total[place + n_needed] - total[place] > left:
                    break
                if (rest := left - own[unit] - sum(shared[each] for each in needs[unit] - paid)) >= 0:
                    unfinished.append(((*chosen, unit), place + 1, rest, paid | needs[unit]))
