"""Jobs to results: run each one's set-up, and then the loop that suits it."""

import operator
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter

import jax
import numpy as np

from jaxfs._utils import threads
from jaxfs._utils.devices import naming_memory_budget
from jaxfs.algorithms.problem import Prepared, SequentialSearch, Start
from jaxfs.core.algorithm import Algorithm
from jaxfs.core.fitness import Fitness
from jaxfs.core.programs import jit, signature
from jaxfs.core.state import Plan
from jaxfs.driver.checkpoint import checkpointed
from jaxfs.driver.compiled_loop import run_compiled, stacked
from jaxfs.driver.functions import Compiled
from jaxfs.driver.host_loop import run_on_host
from jaxfs.driver.job import Job, Outcome, plan_of, prepare, start_of
from jaxfs.driver.progress_bar import announce_duration
from jaxfs.driver.record import INTERRUPTED, SearchRecord
from jaxfs.driver.runs import Runs, compile_steps

_MOST_TOGETHER, _BYTES_TOGETHER = 32, 2**30  # of searches in one batch, and of their evaluators


@naming_memory_budget()
def run_job(job: Job) -> Outcome:
    with checkpointed(job) as job:
        return _run_alone(job, prepare(job.method, job.problem))


def _run_alone(job: Job, prepared: Prepared) -> Outcome:
    problem = prepared.problem
    if isinstance(prepared.algorithm, SequentialSearch):
        steps = prepared.algorithm.run(prepared.algorithm, problem)
        record = SearchRecord(
            job, prepared, start_of(prepared), steps.budget, steps.n_expected, steps.nearest_allowed
        )
        announce_duration(job, record.n_expected)
        _until_interrupted([record], partial(record.follow, steps.steps))
        return record.outcome(rescore=steps.by_shortcuts)
    problem.evaluator.compile_ahead()
    if prepared.start is not None:  # which may take long itself
        announce_duration(job, (problem.max_evaluations or 0) + prepared.n_scored)
    if _scans(prepared) and job.checkpoint is None:  # whose scores are on the host
        return _run_together([job], [prepared])[0]
    if prepared.start is not None:
        threads.submit(compile_steps, Runs.of([plan_of(prepared._replace(start=None))], [0], job.n_runs))
    record, plans = _planned(job, prepared, start_of(prepared))
    runs = Runs.of(plans, [problem.seed] * len(plans), job.n_runs)
    if prepared.start is None:
        announce_duration(job, record.n_expected)
    if problem.evaluator.scannable:
        problem = replace(problem, evaluator=Compiled(problem.guiding(problem.evaluator)), fitness=Fitness())
    _until_interrupted([record], partial(run_on_host, problem, runs, record))
    return record.outcome()


def compile_job(job: Job) -> None:
    """The steps that `run_job` will need, if they are known without a set-up and run from the host."""
    if isinstance(job.method, Algorithm) and not job.problem.evaluator.scannable:
        compile_steps(Runs.of([plan_of(prepare(job.method, job.problem))], [0], job.n_runs))


def run_jobs(jobs: Iterable[Job]) -> Iterator[Outcome]:
    """An accelerator takes searches of the same shapes as one batch. A CPU takes them in turn."""
    jobs = iter(jobs)
    for first in jobs:
        if not takes_batches() or not first.problem.evaluator.scannable or first.checkpoint is not None:
            yield run_job(first)
            continue
        n_bytes = 4 * sum(map(np.size, jax.tree.leaves(first.problem.evaluator)))
        some = [first, *islice(jobs, min(_MOST_TOGETHER - 1, _BYTES_TOGETHER // max(1, n_bytes)))]
        prepared = [prepare(job.method, job.problem) for job in some]
        results: dict[int, Outcome] = {}
        for group in _grouped(map(_shapes_of, prepared)):
            if _scans(prepared[group[0]]):
                found = _run_together([some[i] for i in group], [prepared[i] for i in group])
            else:
                found = [_run_alone(some[i], prepared[i]) for i in group]
            results |= dict(zip(group, found, strict=True))
            if any(each.result.stop_reason == "interrupted" for each in found) and len(results) < len(some):
                raise KeyboardInterrupt
        yield from (results[i] for i in range(len(some)))


def takes_batches() -> bool:
    return jax.default_backend() != "cpu"


def _scans(prepared: Prepared) -> bool:
    return prepared.problem.evaluator.scannable and not isinstance(prepared.algorithm, SequentialSearch)


def _shapes_of(prepared: Prepared) -> Hashable:
    problem = prepared.problem
    arrays = problem.evaluator, problem.fitness, problem.space, prepared.algorithm, prepared.pure_start
    return _scans(prepared) and (signature(arrays), problem.population_size)


def _grouped(keys: Iterable[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for number, key in enumerate(keys):
        groups[key].append(number)
    return list(groups.values())


@naming_memory_budget()
def _run_together(jobs: list[Job], prepared: list[Prepared]) -> list[Outcome]:
    """Searches of the same shapes, in compiled programs alone."""
    jobs = [jobs[0], *(replace(job, verbose=False) for job in jobs[1:])]
    if prepared[0].pure_start is None:
        starts = list(map(start_of, prepared))
    else:
        found = jax.device_get(start_all([each.pure_start for each in prepared]))
        starts = [jax.tree.map(itemgetter(i), found) for i in range(len(jobs))]
    records, plans = map(list, zip(*map(_planned, jobs, prepared, starts), strict=True))
    seeds = [job.problem.seed for job, own in zip(jobs, plans, strict=True) for _ in own]
    runs = Runs.of([plan for own in plans for plan in own], seeds, jobs[0].n_runs)
    evaluators = [each.problem.guiding(each.problem.evaluator) for each in prepared]
    _until_interrupted(records, partial(run_compiled, evaluators, runs, records))
    return [record.outcome() for record in records]


@jit
def start_all(starts: list[jax.tree_util.Partial]) -> object:
    return jax.vmap(operator.call)(stacked(starts))


def _planned(job: Job, prepared: Prepared, start: Start) -> tuple[SearchRecord, list[Plan]]:
    """A sweep has a plan for each of its settings."""
    plans = [plan_of(prepare(each, prepared.problem)) for each in job.variants] or [plan_of(prepared, start)]
    return SearchRecord(job, prepared, start, int(np.asarray(plans[0].budget)), prepared.n_expected), plans


def _until_interrupted(records: list[SearchRecord], loop: Callable[[], None]) -> None:
    """Ctrl-C ends the loop, and leaves the best subsets so far."""
    try:
        with records[0].bar:
            loop()
    except KeyboardInterrupt:
        if not all(record.has_result for record in records):
            raise
        for record in records:
            record.finish("interrupted")
        warnings.warn(INTERRUPTED, stacklevel=4)
