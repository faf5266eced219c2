"""What follows a search: the objective's post-step, and the vote among an algorithm's finalists."""

from dataclasses import replace

import numpy as np

from jaxfs.core.algorithm import commonest
from jaxfs.core.evaluator import Masks, PostStep
from jaxfs.driver.job import Job
from jaxfs.driver.result import Result


def with_post_step(result: Result, finalists: dict[int, Masks], job: Job) -> Result:
    """`history` and `front` stay those of the search."""
    problem, candidates, runs = job.problem, [], []
    if not finalists and not isinstance(problem.evaluator, PostStep):
        return result
    for number, run in enumerate(result.runs):
        found = [mask for mask in finalists.get(number, ()) if mask.any()] or [run.mask]
        if isinstance(problem.evaluator, PostStep):
            found = [problem.evaluator.post_step(mask, problem.space.admit) for mask in found]
        candidates.append(np.array(found))
    scores = problem.score(np.concatenate(candidates))
    of_runs = np.split(scores, np.cumsum(list(map(len, candidates)))[:-1])
    for run, masks, own in zip(result.runs, candidates, of_runs, strict=True):
        row = commonest(masks, np.where(np.isnan(own[:, 1]), np.inf, own[:, 1]))
        error, fitness, _ = own[row].tolist()
        search_score = None if run.search_score is None else problem.evaluator.perfect_score - error
        changed = {"mask": masks[row], "error": error, "fitness": fitness, "search_score": search_score}
        n_extra = run.n_extra_evaluations + len(scores)
        runs.append(replace(run, **changed, n_extra_evaluations=n_extra, seconds=job.seconds))
    return Result.of_runs(runs)
