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
from jaxfs.algorithms.problem import Prepared, ScoreLog, SequentialSearch
from jaxfs.core.algorithm import Algorithm
from jaxfs.core.programs import jit, signature
from jaxfs.core.state import Plan
from jaxfs.driver.compiled_loop import run_compiled, stacked
from jaxfs.driver.functions import Compiled
from jaxfs.driver.host_loop import run_on_host
from jaxfs.driver.job import Job, plan_of, prepare
from jaxfs.driver.progress_bar import announce_duration
from jaxfs.driver.record import INTERRUPTED, SearchRecord
from jaxfs.driver.result import Result
from jaxfs.driver.runs import Runs, compile_steps

_MOST_TOGETHER, _BYTES_TOGETHER = 32, 2**30  # of searches in one batch, and of their evaluators


@naming_memory_budget()
def run_job(job: Job, prepared: Prepared | None = None) -> Result:
    prepared = prepared or prepare(job.method, job.problem)
    problem = prepared.problem
    if isinstance(prepared.algorithm, SequentialSearch):
        steps = prepared.algorithm.run(prepared.algorithm, problem)
        record = SearchRecord(job, prepared, steps.budget, steps.n_expected, steps.nearest_allowed)
        announce_duration(job, record.n_expected)
        _until_interrupted([record], partial(record.follow, steps.steps))
        return record.result(rescore=steps.by_shortcuts)
    problem.evaluator.compile_ahead()
    if prepared.start is not None:  # which may take long itself
        announce_duration(job, (problem.max_evaluations or 0) + prepared.n_scored)
    if _scans(prepared):
        return _run_together([job], [prepared])[0]
    if prepared.start is not None:
        threads.submit(compile_steps, Runs.of([plan_of(prepared._replace(start=None))], [0], job.n_runs))
    plans = _plans(job, prepared)
    record, runs = _record(job, prepared, plans[0]), Runs.of(plans, [problem.seed] * len(plans), job.n_runs)
    if prepared.start is None:
        announce_duration(job, record.n_expected)
    if problem.evaluator.scannable:
        problem = replace(problem, evaluator=Compiled(problem.guiding(problem.evaluator)), costs=None)
    _until_interrupted([record], partial(run_on_host, problem, runs, record))
    return record.result()


def compile_job(job: Job) -> None:
    """The steps that `run_job` will need, if they are known without a set-up and run from the host."""
    if isinstance(job.method, Algorithm) and not job.problem.evaluator.scannable:
        compile_steps(Runs.of([plan_of(Prepared(job.method, job.problem))], [0], job.n_runs))


def run_jobs(jobs: Iterable[Job]) -> Iterator[Result]:
    """An accelerator takes searches of the same shapes as one batch. A CPU takes them in turn."""
    jobs = iter(jobs)
    for first in jobs:
        if not takes_batches() or not first.problem.evaluator.scannable:
            yield run_job(first)
            continue
        n_bytes = 4 * sum(map(np.size, jax.tree.leaves(first.problem.evaluator)))
        some = [first, *islice(jobs, min(_MOST_TOGETHER - 1, _BYTES_TOGETHER // max(1, n_bytes)))]
        prepared = [prepare(job.method, job.problem) for job in some]
        results: dict[int, Result] = {}
        for group in _grouped(map(_shapes_of, prepared)):
            if _scans(prepared[group[0]]):
                found = _run_together([some[i] for i in group], [prepared[i] for i in group])
            else:
                found = [run_job(some[i], prepared[i]) for i in group]
            results |= dict(zip(group, found, strict=True))
            if any(result.stop_reason == "interrupted" for result in found) and len(results) < len(some):
                raise KeyboardInterrupt
        yield from (results[i] for i in range(len(some)))


def takes_batches() -> bool:
    return jax.default_backend() != "cpu"


def _scans(prepared: Prepared) -> bool:
    """A checkpoint's scores are on the host."""
    problem, is_sequential = prepared.problem, isinstance(prepared.algorithm, SequentialSearch)
    return problem.evaluator.scannable and type(problem.log) is ScoreLog and not is_sequential


def _shapes_of(prepared: Prepared) -> Hashable:
    problem = prepared.problem
    arrays = problem.evaluator, problem.pricing, problem.constraints, prepared.algorithm, prepared.pure_start
    return _scans(prepared) and (signature(arrays), problem.population_size)


def _grouped(keys: Iterable[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for number, key in enumerate(keys):
        groups[key].append(number)
    return list(groups.values())


@naming_memory_budget()
def _run_together(jobs: list[Job], prepared: list[Prepared]) -> list[Result]:
    """Searches of the same shapes, in compiled programs alone."""
    starts = [each.pure_start for each in prepared]
    found = None if starts[0] is None else jax.device_get(start_all(starts))
    plans = list(map(_plans, jobs, prepared, (jax.tree.map(itemgetter(i), found) for i in range(len(jobs)))))
    jobs = [jobs[0], *(replace(job, verbose=False) for job in jobs[1:])]
    records = list(map(_record, jobs, prepared, map(itemgetter(0), plans)))
    seeds = [job.problem.seed for job, own in zip(jobs, plans, strict=True) for _ in own]
    runs = Runs.of([plan for own in plans for plan in own], seeds, jobs[0].n_runs)
    evaluators = [each.problem.guiding(each.problem.evaluator) for each in prepared]
    _until_interrupted(records, partial(run_compiled, evaluators, runs, records))
    return [record.result() for record in records]


@jit
def start_all(starts: list[jax.tree_util.Partial]) -> object:
    return jax.vmap(operator.call)(stacked(starts))


def _plans(job: Job, prepared: Prepared, params: object = None) -> list[Plan]:
    variants = [prepare(variant, prepared.problem) for variant in job.variants]
    return [plan_of(each, params) for each in variants or [prepared]]


def _record(job: Job, prepared: Prepared, plan: Plan) -> SearchRecord:
    budget = int(jax.device_get(plan.budget))
    return SearchRecord(job, prepared, budget, prepared.n_expected, algorithm=plan.algorithm)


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
