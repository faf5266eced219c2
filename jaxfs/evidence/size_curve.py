"""Each outer fold's subset of each size or cost, for the score on unseen rows against that."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool

from jaxfs.core.evaluator import Masks
from jaxfs.core.space import Space
from jaxfs.selection.procedure import Choice

_N_SIZES, _N_SLOW_SIZES, _N_BUDGETS = 9, 6, 6


def subsets_by_size(
    choices: Sequence[Choice], space: Space, is_slow: bool = False
) -> Iterator[tuple[int, Masks]]:
    """A few allowed sizes below that of the table, on a log scale. None, if the selector ranks nothing."""
    if any(choice.merit is None for choice in choices):
        return
    sizes = space.log_sizes(_N_SLOW_SIZES if is_slow else _N_SIZES)
    by_size = np.stack([_subsets(choice, space, sizes) for choice in choices], axis=1)
    seen = {0, by_size.shape[2]}
    for masks in by_size:
        if (size := int(masks.sum(axis=1).max())) not in seen and masks.any(axis=1).all():
            seen.add(size)
            yield size, masks


def subsets_by_cost(choices: Sequence[Choice]) -> Iterator[tuple[float, Masks]]:
    """A few budgets from the folds' Pareto fronts, and each fold's most accurate subset within each."""
    fronts = [each.search.pareto_front for each in choices if each.search and each.search.cost is not None]
    if len(fronts) < len(choices):
        return
    costs = np.sort(np.concatenate([front.costs for front in fronts]))
    costs = costs[costs >= max(front.costs[0] for front in fronts)]
    for budget in np.unique(np.quantile(costs, np.linspace(0, 1, _N_BUDGETS), method="nearest")).tolist():
        yield budget, np.array([front.within(budget).mask for front in fronts])


def _subsets(choice: Choice, space: Space, sizes: np.ndarray) -> Bool[np.ndarray, "sizes d"]:
    """The best that the search saw of each size, or else the top of the ranking, which splits no tie."""
    assert choice.merit is not None
    merit = space.per_unit(choice.merit.astype(np.float32))
    units = space.prefixes(merit, sizes)
    if choice.search is None:
        return space.columns(units & (merit > np.where(units, -np.inf, merit).max(axis=1, keepdims=True)))
    front, own = choice.search.front, choice.mask.sum()
    return np.array(
        [
            choice.mask if size == own else front[size].mask if size in front else mask
            for mask in space.columns(units)
            for size in [int(mask.sum())]
        ]
    )
