"""Every subset that the constraints allow: the proven optimum, and the best subset of each size."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby, islice

import numpy as np
from jaxtyping import Int

from jaxfs.algorithms.problem import Problem, SequentialSearch, Step, Steps
from jaxfs.core.algorithm import Method, NoParams
from jaxfs.core.evaluator import ErrorAndFitness, Masks, SharedParts
from jaxfs.core.space import Space
from jaxfs.core.state import MAX_BUDGET

DEFAULT_BUDGET = 2**24
_REMEDY = "Narrow the search with max_features"
_CHUNK_CELLS, _CHUNK_MASKS, _SLOW_CHUNK_MASKS = 2**23, 4096, 32
_SHORTCUT_UNITS = 14  # for fewer, the shortcut would save less than it takes to compile

Numbers = Int[np.ndarray, " p"]  # subsets, as bits for the free units


def run(method: Method, problem: Problem) -> Steps:
    space, budget = problem.space, problem.max_evaluations or DEFAULT_BUDGET
    count = space.count(None if space.cost_limit is None else budget + 1)
    if count > budget:
        if space.cost_limit is not None:
            raise ValueError(f"exhaustive would score more subsets than max_evaluations={budget}. {_REMEDY}.")
        number = f"{count:,}" if count < 10**15 else f"about {Decimal(count):.1e}"
        allow = f", or allow it with max_evaluations={count}" if count <= MAX_BUDGET else ""
        raise ValueError(
            f"exhaustive would score {number} subsets, which is more than max_evaluations={budget}. "
            f"{_REMEDY}{allow}."
        )
    shortcuts, n_free = problem.shortcuts, len(_choices(space)[0])
    pays = n_free >= _SHORTCUT_UNITS and 2 * count >= 2**n_free
    if isinstance(shortcuts, SharedParts) and pays and _sums_agree(problem, shortcuts):
        return Steps(_by_halves(problem, shortcuts), count, by_shortcuts=True, budget=None)
    return Steps(_one_by_one(problem), count, by_shortcuts=False, budget=None)


def _choices(space: Space) -> tuple[Int[np.ndarray, " free"], range]:
    free, sizes = space.free
    return np.flatnonzero(free), sizes


def _one_by_one(problem: Problem) -> Iterator[Step]:
    most = _SLOW_CHUNK_MASKS if problem.evaluator.seconds_per_mask else _CHUNK_MASKS
    for _, subsets in groupby(problem.space.subsets(), len):
        while chunk := list(islice(subsets, min(most, max(1, _CHUNK_CELLS // len(problem.names))))):
            masks = np.tile(problem.space.kept, (len(chunk), 1))
            np.put_along_axis(masks, np.array(chunk, dtype=int), True, axis=1)
            columns = problem.space.columns(masks)
            yield Step(columns, problem.score(columns)[:, :2], len(chunk))


def _by_halves(problem: Problem, shortcuts: SharedParts) -> Iterator[Step]:
    """Count in binary. The masks in a block differ in their low bits alone, so their distances are sums."""
    free, sizes = _choices(problem.space)
    for start in range(0, 2 ** len(free), _CHUNK_MASKS):
        numbers = np.arange(start, min(start + _CHUNK_MASKS, 2 ** len(free)))
        masks, scores = _blocks(problem, shortcuts, numbers[:: shortcuts.block_width()])
        if len(allowed := np.flatnonzero(np.isin(np.bitwise_count(numbers), sizes))):
            yield Step(masks[allowed], scores[allowed], len(allowed))


def _sums_agree(problem: Problem, shortcuts: SharedParts) -> bool:
    """On a table full of ties, another order of adding picks other neighbours, and spoils the proof."""
    n_blocks = 2 ** len(_choices(problem.space)[0]) // shortcuts.block_width()
    sample = np.random.default_rng(0).integers(n_blocks, size=64) * shortcuts.block_width()
    masks, scores = _blocks(problem, shortcuts, sample)
    return bool(np.mean(scores[:, 1] != problem.score(masks)[:, 1]) < 0.002)


def _blocks(problem: Problem, shortcuts: SharedParts, firsts: Numbers) -> tuple[Masks, ErrorAndFitness]:
    """The blocks of subsets that begin at these numbers."""
    space = problem.space
    free, _ = _choices(space)

    def columns(numbers: Numbers, kept: bool) -> Masks:
        masks = np.tile(space.kept & kept, (len(numbers), 1))
        masks[:, free] = numbers[:, None] >> np.arange(len(free)) & 1
        return space.columns(masks)

    high, low = columns(firsts, kept=True), columns(np.arange(shortcuts.block_width()), kept=False)
    return (high[:, None] | low).reshape(-1, low.shape[1]), problem.log.shortcut(shortcuts.unions, high, low)


exhaustive = SequentialSearch(NoParams(), name="exhaustive", run=run)
