"""Every subset that the constraints allow: the proven optimum, and the best subset of each size."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, islice
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.core.algorithm import NoParams
from jaxfs.core.constraints import Constraints
from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import MAX_BUDGET, Job, Recipe
from jaxfs.driver.record import Ledger
from jaxfs.driver.result import Result

DEFAULT_BUDGET = 2**24
_CHUNK_CELLS, _CHUNK_MASKS, _SLOW_CHUNK_MASKS = 2**23, 4096, 32
_SHORTCUT_UNITS = 14  # for fewer, the shortcut would save less than it takes to compile

Chunk = tuple[Bool[np.ndarray, "p d"], Float[np.ndarray, "p 2"]]  # masks, and their error and fitness


def count_subsets(constraints: Constraints) -> int:
    free, sizes = _choices(constraints)
    total, of_size = 0, 1
    for size in range(sizes.stop):
        total += of_size * (size in sizes)
        of_size = of_size * (len(free) - size) // (size + 1)
    return total


def run(recipe: Recipe, job: Job) -> Result:
    count, budget = count_subsets(job.constraints), job.max_evaluations or DEFAULT_BUDGET
    if count > budget:
        number = f"{count:,}" if count < 10**15 else f"about {Decimal(count):.1e}"
        allow = f", or allow it with max_evaluations={count}" if count <= MAX_BUDGET else ""
        raise ValueError(
            f"exhaustive would score {number} subsets, which is more than max_evaluations={budget}. "
            f"Narrow the search with max_features{allow}."
        )
    shortcuts, n_free = getattr(job.evaluator, "shortcuts", None), len(_choices(job.constraints)[0])
    by_halves = hasattr(shortcuts, "unions") and n_free >= _SHORTCUT_UNITS and 2 * count >= 2**n_free
    by_halves = by_halves and _sums_agree(job, shortcuts)
    with Ledger(job, recipe, None, expected=count) as ledger:
        for masks, scores in _by_halves(job.constraints, shortcuts) if by_halves else _by_size(job):
            ledger.offer(masks, scores)
            ledger.charge(len(masks))
            if len(masks) and not ledger.end_iteration():
                break
        ledger.finish()
    return ledger.result(rescore=by_halves)


def _choices(constraints: Constraints) -> tuple[Int[np.ndarray, " free"], range]:
    """The units that are not kept, and how many of them a subset may hold."""
    n_kept = int(constraints.kept.sum())
    sizes = range(int(constraints.fewest) - n_kept, int(constraints.most) - n_kept + 1)
    return np.flatnonzero(~constraints.kept), sizes


def _by_size(job: Job) -> Iterator[Chunk]:
    (free, sizes), scorer = _choices(job.constraints), Scorer(job.evaluator)
    most = _SLOW_CHUNK_MASKS if hasattr(job.evaluator, "seconds_per_mask") else _CHUNK_MASKS
    for size in sizes:
        subsets = combinations(free.tolist(), size)
        while chunk := list(islice(subsets, min(most, max(1, _CHUNK_CELLS // len(job.names))))):
            masks = np.tile(job.constraints.kept, (len(chunk), 1))
            np.put_along_axis(masks, np.array(chunk, dtype=int), True, axis=1)
            columns = job.constraints.columns(masks)
            yield columns, scorer.scores(columns)


def _by_halves(constraints: Constraints, shortcuts: Any) -> Iterator[Chunk]:
    """Count in binary. The masks in a block differ in their low bits alone, so their distances are sums."""
    free, sizes = _choices(constraints)
    for start in range(0, 2 ** len(free), _CHUNK_MASKS):
        numbers = np.arange(start, min(start + _CHUNK_MASKS, 2 ** len(free)))
        masks, scores = _blocks(constraints, shortcuts, numbers[:: shortcuts.width])
        allowed = np.isin(np.bitwise_count(numbers), sizes)
        yield masks[allowed], scores[allowed]


def _sums_agree(job: Job, shortcuts: Any) -> bool:
    """On a table full of ties, another order of adding picks other neighbours, and spoils the proof."""
    n_blocks = 2 ** len(_choices(job.constraints)[0]) // shortcuts.width
    sample = np.random.default_rng(0).integers(n_blocks, size=64) * shortcuts.width
    masks, scores = _blocks(job.constraints, shortcuts, sample)
    return bool(np.mean(scores[:, 1] != np.asarray(job.evaluator(masks).fitness)) < 0.002)


def _blocks(constraints: Constraints, shortcuts: Any, firsts: Int[np.ndarray, " blocks"]) -> Chunk:
    """The blocks of subsets that begin at these numbers."""
    free, _ = _choices(constraints)

    def columns(numbers: Int[np.ndarray, " p"], kept: bool) -> Bool[np.ndarray, "p d"]:
        masks = np.tile(constraints.kept & kept, (len(numbers), 1))
        masks[:, free] = numbers[:, None] >> np.arange(len(free)) & 1
        return constraints.columns(masks)

    high, low = columns(firsts, kept=True), columns(np.arange(shortcuts.width), kept=False)
    return (high[:, None] | low).reshape(-1, low.shape[1]), shortcuts.unions(high, low)


exhaustive = Recipe(NoParams(), name="exhaustive", run=run)
