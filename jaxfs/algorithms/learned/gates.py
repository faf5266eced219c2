"""Rank the features by weights trained by gradient, and let the evaluator choose where to cut.

The weights are the mean of five trainings, each without a fifth of the rows; `feature_weights` has the
equations. A run costs one evaluation for each size, of at most 40 on a log scale.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from jaxfs.algorithms.learned.feature_weights import Params, learn_merits
from jaxfs.core.constraints import Constraints
from jaxfs.data.splits import Rows, fifths
from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import Job, Recipe
from jaxfs.driver.record import Ledger
from jaxfs.driver.result import Result

_N_SIZES = 40


def unit_merits(
    job: Job, params: Params, run: int = 0, row_sets: Sequence[Rows] = ()
) -> Float[np.ndarray, "sets u"]:
    """What each set of rows makes of the units. By default each set lacks a fifth of the rows."""
    table = getattr(job.evaluator, "table", None)
    if table is None:
        raise ValueError("gates learns from a table, and a function of masks alone has none. Use 'ga'.")
    row_sets = row_sets or [train for train, _ in fifths(table.target, table.groups, job.seed)]
    merits = learn_merits(table, row_sets, params, (job.seed, run))
    return np.stack([job.constraints.per_unit(merit) for merit in merits])


def log_sizes(constraints: Constraints, count: int) -> Int[np.ndarray, " sizes"]:
    """`count` allowed sizes, or all if there are fewer: each of the smallest, and then on a log scale."""
    fewest, most = int(constraints.fewest), int(constraints.most)
    count = min(count, most - fewest + 1)
    return np.maximum(np.geomspace(fewest, most, count).round().astype(int), fewest + np.arange(count))


def run(recipe: Recipe, job: Job) -> Result:
    constraints = job.constraints
    sizes = log_sizes(constraints, min(_N_SIZES, job.max_evaluations or _N_SIZES))
    merits = [unit_merits(job, recipe.params, number).mean(axis=0) for number in range(job.n_runs)]
    masks = constraints.columns(np.stack([constraints.prefixes(merit, sizes) for merit in merits]))
    with Ledger(job, recipe, job.max_evaluations, expected=len(sizes)) as ledger:
        ledger.record(Scorer(job.evaluator)(masks, np.ones(masks.shape[:2], dtype=bool)))
        ledger.end_iteration()
        ledger.finish()
    return ledger.result()


gates = Recipe(Params(), name="gates", run=run)
