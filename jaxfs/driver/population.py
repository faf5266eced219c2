"""Running a population algorithm: its budget, its first population, and the loop that suits the evaluator."""

import math

import jax
import numpy as np
from jaxtyping import Bool

from jaxfs.core import steps
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.driver.compiled_loop import iterate_compiled
from jaxfs.driver.host_loop import iterate_on_host
from jaxfs.driver.job import Job
from jaxfs.driver.record import Ledger

DEFAULT_ITERATIONS = 100


def evolve(
    job: Job,
    algorithm: Algorithm,
    first: Bool[np.ndarray, "runs n u"] | None = None,
    reported_as: Method | None = None,
) -> Ledger:
    """Search from the `first` masks, or from random ones, until every run has stopped."""
    plan, runs, batch = start(job, algorithm, first)
    iterate = iterate_compiled if job.evaluator.scannable else iterate_on_host
    with Ledger(job, reported_as or algorithm, int(np.asarray(plan.budget))) as ledger:
        for _ in iterate(getattr(job.evaluator, "in_loop", job.evaluator), plan, runs, batch, ledger):
            if not ledger.end_iteration():
                break
        if ledger.approximate:
            ledger.confirm_best()
    return ledger


def start(
    job: Job, algorithm: Algorithm, first: Bool[np.ndarray, "runs n u"] | None = None
) -> tuple[steps.Plan, steps.Runs, steps.Batch]:
    size = job.population_size
    if size < algorithm.min_population:
        raise ValueError(
            f"{algorithm.name} needs a population_size of at least {algorithm.min_population}, not {size}."
        )
    variants = [algorithm.params._replace(**settings) for settings in job.swept]
    if algorithm.real_valued and not all(params.low < params.high for params in variants):
        raise ValueError(f"The box of {algorithm.name} is empty: low must be less than high.")
    if hasattr(job.evaluator, "compile_ahead"):
        job.evaluator.compile_ahead()
    # The first population reads nothing of the plan but whether the budget covers it.
    plan = steps.Plan(algorithm, job.constraints, np.int32(job.max_evaluations or size), np.int32(1))
    plan = jax.device_put(jax.tree.map(_with_fixed_type, plan))
    n_each = job.n_runs // len(job.swept)
    swept = {
        name: np.repeat([_with_fixed_type(each[name]) for each in job.swept], n_each) for name in job.swept[0]
    }
    numbers = np.arange(job.n_runs, dtype=np.int32) % n_each
    runs, batch = steps.begin(plan, np.uint32(job.seed), numbers, first, swept, size=size)
    cost = _cost_of_iteration(plan, runs, batch)
    budget = job.max_evaluations or size + round(DEFAULT_ITERATIONS * max(cost, size))
    n_iterations = max(1, math.ceil((budget - size) / cost))
    budget_on_device, n_iterations_on_device = jax.device_put((np.int32(budget), np.int32(n_iterations)))
    return plan._replace(budget=budget_on_device, n_iterations=n_iterations_on_device), runs, batch


def _cost_of_iteration(plan: steps.Plan, runs: steps.Runs, batch: steps.Batch) -> float:
    """The evaluations that an iteration is expected to charge, read from the shapes of its proposals."""
    cost, last = 0.0, None
    for number, phase in enumerate(plan.algorithm.phases):
        fitness = jax.ShapeDtypeStruct(batch.charged.shape, np.float32)
        runs = steps.accept.eval_shape(plan, runs, batch, fitness, fitness, phase=last)
        runs, batch = steps.propose.eval_shape(plan, runs, phase=number)
        cost, last = cost + phase.share * batch.charged.shape[1], number
    return cost


def _with_fixed_type(leaf: object) -> object:
    """Python's floats are weakly typed in JAX, and a state that starts from one would compile twice."""
    return np.float32(leaf) if isinstance(leaf, float) else leaf
