"""An objective's last word on the subset that a search found."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import Job
from jaxfs.driver.result import Result


def post_stepped(
    masks: Bool[np.ndarray, "p d"], job: Job
) -> tuple[Bool[np.ndarray, "p d"], Float[np.ndarray, "p 2"]]:
    """The masks after the evaluator's `post_step`, and their error and fitness."""
    evaluator: Any = job.evaluator
    masks = np.array([evaluator.post_step(mask, job.constraints.admit) for mask in masks])
    return masks, Scorer(evaluator).scores(masks)


def with_post_step(result: Result, job: Job) -> Result:
    """`history` and `front` stay those of the search."""
    if not hasattr(job.evaluator, "post_step"):
        return result
    masks, scores = post_stepped(np.array([run.mask for run in result.runs]), job)
    runs = []
    for run, mask, (error, fitness) in zip(result.runs, masks, scores.tolist(), strict=True):
        search_score = None if run.search_score is None else run.search_score + run.error - error
        changed = {"mask": mask, "error": error, "fitness": fitness, "search_score": search_score}
        n_extra = run.n_extra_evaluations + len(masks)
        runs.append(replace(run, **changed, n_extra_evaluations=n_extra, seconds=job.seconds))
    return Result.of_runs(runs)
