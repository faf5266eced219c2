"""After a search on a sample of a long table, a race of its finalists on ever larger samples.

It is successive halving (Jamieson and Talwalkar, 2016), with a quarter of the subsets going on. The entrants
are the search's choice, the best of its front, subsets one change away from the choice, and the prefixes of
two rankings: the search's own, and that by correlation with the target. A small sample cannot show a weak
feature, so at each stage a model that has a path adds its subsets from all of that stage's rows.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.algorithms.learned.gates import log_sizes
from jaxfs.algorithms.problem import Problem, ScoreLog
from jaxfs.core.algorithm import Algorithm, AnyArray
from jaxfs.core.constraints import Constraints
from jaxfs.data.evaluators import PathEvaluator
from jaxfs.driver.functions import on_devices
from jaxfs.driver.job import Job
from jaxfs.driver.result import RACED, Result

Subsets = Bool[np.ndarray, "p u"]
Merit = Float[AnyArray, " u"]
Penalty = Callable[[Subsets], Float[np.ndarray, " p"]]

_N_OF_FRONT, _N_FLIPPED, _N_SWAPPED, _N_PREFIXES = 10, 6, 3, 16  # 64 entrants at most
_SHARE_GOING_ON = 0.25


def race(result: Result, job: Job, smooth: bool, algorithm: Algorithm | None) -> Iterator[Result]:
    """The result after each stage. Its `history` and `front` stay those of the search."""
    limits, table = job.problem.constraints, job.problem.table
    assert table is not None
    assert result._order is not None
    merits = [limits.per_unit(each.astype(np.float32)) for each in (-result._order, table.correlations())]
    penalty: Penalty = (lambda masks: np.zeros(len(masks))) if algorithm is None else algorithm._size_penalty
    fields, runs = [_entrants(run, limits, merits, penalty) for run in result.runs], list(result.runs)
    problem = replace(job.problem, smooth=smooth, log=ScoreLog())
    for evaluator_of in job.larger_samples:
        try:
            evaluator = evaluator_of(limits.columns(np.vstack(fields).max(axis=0)))
        except ValueError as error:  # such as a test fold that lacks a rare class
            warnings.warn(f"The finalists could not be scored on more rows. {error}", stacklevel=2)
            return
        if isinstance(evaluator, PathEvaluator):
            fields = _with_path(fields, evaluator, limits, penalty)
        problem = replace(problem, evaluator=on_devices(evaluator, job.mesh))
        fields, runs = _stage(fields, runs, problem, penalty)
        validation = (
            f"{result.validation}{RACED}{runs[0].validation} on {runs[0].n_rows} rows for the finalists"
        )
        shared: dict[str, Any] = {
            "validation": validation,
            "_n_search_rows": result.n_rows,
            "seconds": job.seconds,
        }
        yield Result.of_runs([replace(run, **shared) for run in runs])


def _stage(
    fields: list[Subsets], runs: list[Result], problem: Problem, penalty: Penalty
) -> tuple[list[Subsets], list[Result]]:
    """Each run's subsets that go on, and its result so far. Ties go to the earlier subset."""
    distinct, place = np.unique(np.vstack(fields), axis=0, return_inverse=True)
    scores, description = problem.score(problem.constraints.columns(distinct)), problem.evaluator.description
    of_runs = np.split(scores[place.ravel()], np.cumsum(list(map(len, fields)))[:-1])
    going_on, changed = [], []
    for run, field, own in zip(runs, fields, of_runs, strict=True):
        order = np.argsort(own[:, 2] + penalty(field), kind="stable")
        going_on.append(field[order[: int(np.ceil(_SHARE_GOING_ON * len(order)))]])
        error, fitness, _ = own[order[0]].tolist()
        changed.append(
            replace(
                run,
                mask=problem.constraints.columns(field[order[0]]),
                error=error,
                fitness=fitness,
                search_score=problem.evaluator.perfect_score - error,
                n_extra_evaluations=run.n_extra_evaluations + len(scores),
                validation=description.validation,
                n_rows=description.n_rows,
            )
        )
    return going_on, changed


def _entrants(run: Result, limits: Constraints, merits: list[Merit], penalty: Penalty) -> Subsets:
    unit = np.arange(limits.n_units)
    first_column = np.unique(limits.columns(unit), return_index=True)[1]
    chosen, front = run.mask[first_column], np.array([each.mask[first_column] for each in run.front.values()])
    fitness = np.array([each.fitness for each in run.front.packed.values()])
    others = [front[np.argsort(fitness + penalty(front), kind="stable")[:_N_OF_FRONT]]]
    order = np.argsort(-merits[0])
    added, dropped = order[~chosen[order]], order[(chosen & ~limits.kept)[order]][::-1]
    others.append(chosen ^ (np.append(added[:_N_FLIPPED], dropped[:_N_FLIPPED])[:, None] == unit))
    swaps = (added[:_N_SWAPPED, None, None] == unit) | (dropped[:_N_SWAPPED, None] == unit)
    others.append(chosen ^ swaps.reshape(-1, len(unit)))
    sizes = log_sizes(replace(limits, most=np.int32(min(limits.most, 16 + 2 * chosen.sum()))), _N_PREFIXES)
    others += [limits.prefixes(merit, sizes) for merit in merits]
    return _joined(chosen[None], np.vstack(others), limits, penalty)


def _with_path(
    fields: list[Subsets], evaluator: PathEvaluator, limits: Constraints, penalty: Penalty
) -> list[Subsets]:
    """With the path's subsets of the size of each run's leader, of one more, and of the user's limit."""
    wanted = np.array([field[0].sum() for field in fields])[:, None] + [0, 1, 1]
    if limits.most < limits.n_real:
        wanted[:, -1] = limits.most
    wanted = np.minimum(wanted, limits.most)
    merit = evaluator.quick_path(limits, np.unique(wanted))[-1]
    return [
        _joined(field, limits.prefixes(merit, own), limits, penalty)
        for field, own in zip(fields, wanted, strict=True)
    ]


def _joined(field: Subsets, others: Subsets, limits: Constraints, penalty: Penalty) -> Subsets:
    """With those of the others that are new and allowed."""
    both = np.vstack([field, others[limits.allows(others) & np.isfinite(penalty(others))]])
    return both[np.sort(np.unique(both, axis=0, return_index=True)[1])]
