"""After a search on a sample of a long table, its best subsets are compared on ever larger samples.

It is successive halving (Jamieson and Talwalkar, 2016), with a quarter of the subsets going on. The
candidates are the search's choice, the best of its front, subsets one change away from the choice, and the
prefixes of two rankings: the search's own, and that by correlation with the target. A small sample cannot
show a weak feature, so at each stage a model that has a path adds its subsets from all of that stage's rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import Bool, Float
from sklearn.base import clone

from jaxfs.algorithms.problem import Problem, ScoreLog
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.costs import Costs
from jaxfs.core.evaluator import Mask
from jaxfs.core.fitness import Fitness
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import PathEvaluator
from jaxfs.driver.functions import on_devices
from jaxfs.driver.job import Outcome
from jaxfs.driver.record import INTERRUPTED
from jaxfs.driver.result import Result
from jaxfs.objectives.base import Objective, Sample

Subsets = Bool[np.ndarray, "p u"]
Merit = Float[AnyArray, " u"]
Penalty = Callable[[Subsets], Float[np.ndarray, " p"]]

_N_OF_FRONT, _N_FLIPPED, _N_SWAPPED, _N_PREFIXES = 10, 6, 3, 16  # 64 candidates at most
_SHARE_GOING_ON = 0.25


def compared_on_more_rows(
    outcome: Outcome, objective: Objective, dataset: Dataset
) -> tuple[Result, list[str]]:
    """The result, whose `history` and `front` stay those of the search, and any notice.

    What would stop a search stops this, with the choice of the last whole stage.
    """
    result, job = outcome.result, outcome.job
    if any(run.stop_reason in {"interrupted", "callback"} for run in result.runs):
        return result, []
    space, table = job.problem.space, job.problem.table
    assert table is not None
    assert result.order is not None
    merits = [space.per_unit(each.astype(np.float32)) for each in (-result.order, table.correlations())]
    penalty = partial(outcome.fitness.penalty_on_more_rows, space=space)
    fields = [_candidates(run, space, merits, penalty) for run in result.runs]
    try:
        for sample in objective.samples(dataset)[1:]:
            if job.is_out_of_time():
                break
            needed = space.columns(np.vstack(fields).max(axis=0)) | sample.all_columns
            try:
                problem = _on_sample(outcome, objective, dataset.columns(needed), sample, needed)
            except ValueError as error:  # such as a test fold that lacks a rare class
                return result, [f"The best subsets could not be scored on more rows. {error}"]
            if isinstance(problem.evaluator, PathEvaluator):
                fields = _with_path(fields, problem.evaluator, space, penalty)
            fields, result = _stage(fields, result, outcome, problem, needed, penalty)
    except KeyboardInterrupt:
        return Result.of_runs([replace(run, stop_reason="interrupted") for run in result.runs]), [INTERRUPTED]
    return result, []


def _on_sample(
    outcome: Outcome, objective: Objective, dataset: Dataset, sample: Sample, needed: Mask
) -> Problem:
    """Of the needed columns alone, each with the share that it has of the whole table."""
    problem = outcome.job.problem
    evaluator = (
        clone(objective)
        .set_params(cv=sample.cv)
        .evaluator_on(dataset.sample(sample.n_rows, problem.seed), problem.seed)
    )
    shares = (problem.space.costs or Costs.unshared(np.ones(len(needed)))).as_shares()
    fitness = Fitness(np.float32(evaluator.size_weight), shares.take(needed))
    return replace(
        problem,
        evaluator=on_devices(evaluator, outcome.job.mesh),
        fitness=fitness,
        smooth=outcome.smooth,
        log=ScoreLog(),
    )


def _stage(
    fields: list[Subsets], result: Result, outcome: Outcome, problem: Problem, needed: Mask, penalty: Penalty
) -> tuple[list[Subsets], Result]:
    """Each run's subsets that go on, and the result so far. Ties go to the earlier subset."""
    distinct, place = np.unique(np.vstack(fields), axis=0, return_inverse=True)
    scores = problem.score(problem.space.columns(distinct)[:, needed])
    own, search = problem.evaluator.description, outcome.result
    of_runs = np.split(scores[place.ravel()], np.cumsum(list(map(len, fields)))[:-1])
    going_on, runs = [], []
    for run, field, of_run in zip(result.runs, fields, of_runs, strict=True):
        order = np.argsort(of_run[:, 2] + penalty(field), kind="stable")
        going_on.append(field[order[: int(np.ceil(_SHARE_GOING_ON * len(order)))]])
        error, fitness, _ = of_run[order[0]].tolist()
        runs.append(
            replace(
                run,
                mask=problem.space.columns(field[order[0]]),
                tuned=problem.evaluator.tuned_for(problem.space.columns(field[order[0]])[needed]),
                error=error,
                fitness=fitness,
                search_score=problem.evaluator.perfect_score - error,
                n_extra_evaluations=run.n_extra_evaluations + len(scores),
                validation=f"{search.validation}, then {own.validation} on {own.n_rows} rows",
                n_rows=own.n_rows,
                search_validation=search.validation,
                n_search_rows=search.n_rows,
                seconds=outcome.job.seconds,
            )
        )
    return going_on, Result.of_runs(runs)


def _candidates(run: Result, space: Space, merits: list[Merit], penalty: Penalty) -> Subsets:
    unit = np.arange(space.n_units)
    first_column = np.unique(space.units, return_index=True)[1]
    chosen, front = run.mask[first_column], np.array([each.mask[first_column] for each in run.front.values()])
    fitness = np.array([each.fitness for each in run.front.packed.values()])
    others = [front[np.argsort(fitness + penalty(front), kind="stable")[:_N_OF_FRONT]]]
    order = np.argsort(-merits[0])
    added, dropped = order[~chosen[order]], order[(chosen & ~space.kept)[order]][::-1]
    others.append(chosen ^ (np.append(added[:_N_FLIPPED], dropped[:_N_FLIPPED])[:, None] == unit))
    swaps = (added[:_N_SWAPPED, None, None] == unit) | (dropped[:_N_SWAPPED, None] == unit)
    others.append(chosen ^ swaps.reshape(-1, len(unit)))
    sizes = space.log_sizes(_N_PREFIXES, 16 + 2 * chosen.sum())
    others += [space.prefixes(merit, sizes) for merit in merits]
    return _joined(chosen[None], np.vstack(others), space, penalty)


def _with_path(
    fields: list[Subsets], evaluator: PathEvaluator, space: Space, penalty: Penalty
) -> list[Subsets]:
    """With the path's subsets of the size of each run's leader, of one more, and of the user's limit."""
    wanted = np.array([field[0].sum() for field in fields])[:, None] + [0, 1, 1]
    if space.most < space.n_real:
        wanted[:, -1] = space.most
    wanted = np.minimum(wanted, space.most)
    merit = evaluator.quick_path(space, np.unique(wanted))[-1]
    return [
        _joined(field, space.prefixes(merit, own), space, penalty)
        for field, own in zip(fields, wanted, strict=True)
    ]


def _joined(field: Subsets, others: Subsets, space: Space, penalty: Penalty) -> Subsets:
    """With those of the others that are new and allowed."""
    both = np.vstack([field, others[space.allows(others) & np.isfinite(penalty(others))]])
    return both[np.sort(np.unique(both, axis=0, return_index=True)[1])]
