"""One call of `search`, with its options checked."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from jax.sharding import Mesh

from jaxfs._utils.devices import Devices, resolve_devices
from jaxfs._utils.seeds import Seed
from jaxfs.algorithms import get
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem, SequentialSearch
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count, check_name, check_number
from jaxfs.core.constraints import Constraints
from jaxfs.core.evaluator import Evaluator, Mask
from jaxfs.core.state import MAX_BUDGET, Plan
from jaxfs.core.steps import make_plan
from jaxfs.data.evaluators import with_any_table
from jaxfs.data.names import Columns
from jaxfs.driver.costs import Costs, FeatureCosts
from jaxfs.driver.functions import on_devices
from jaxfs.driver.limits import FeatureGroups, resolve_constraints, with_costs
from jaxfs.driver.result import Result

Checkpoint = str | os.PathLike[str] | None


@dataclass(eq=False, repr=False, kw_only=True)
class SearchOptions:
    """Those of `search`, unchecked."""

    population_size: int = 30
    max_evaluations: int | None = None
    n_runs: int = 1
    random_state: Seed = None
    max_time: float | None = None
    patience: int | None = None
    min_features: int = 1
    max_features: int | None = None
    keep: Columns | None = None
    feature_groups: FeatureGroups | None = None
    feature_costs: FeatureCosts | None = None
    max_cost: float | None = None
    avoid_repeats: bool | None = None
    callback: Callable[[Result], Any] | None = None
    verbose: bool = False
    devices: Devices = None
    checkpoint: Checkpoint = None


@dataclass(frozen=True)
class Job:
    method: Method
    problem: Problem
    n_runs: int
    max_time: float | None
    patience: int | None
    callback: Callable[[Result], Any] | None
    verbose: bool
    mesh: Mesh | None
    variants: tuple[Method, ...] = ()  # of a sweep: the method under other settings, each for `n_runs` runs
    new_seconds: Callable[[], float] | None = None  # for `max_time`, once a checkpoint has been replayed
    larger_samples: Sequence[Callable[[Mask], Evaluator]] = ()  # for a race, given the columns that it needs
    started: float = field(default_factory=perf_counter)

    @property
    def seconds(self) -> float:
        return perf_counter() - self.started

    @property
    def n_all_runs(self) -> int:
        return self.n_runs * max(1, len(self.variants))


def make_job(
    evaluator: Any, algorithm: str | Method, options: SearchOptions, seed: int, n_features: int | None = None
) -> Job:
    """`evaluator` may be a user's function."""
    method, mesh = get(algorithm), resolve_devices(options.devices)
    size, budget = check_count("population_size", options.population_size), options.max_evaluations
    n_runs, evaluator = check_count("n_runs", options.n_runs), with_any_table(evaluator, n_features, size)
    if not isinstance(method, SequentialSearch):
        evaluator = evaluator.for_batches_of(size * n_runs)
    evaluator = on_devices(evaluator, mesh)
    names = tuple(evaluator.names or (f"x{j}" for j in range(evaluator.n_features)))
    if options.callback is not None and not callable(options.callback):
        raise ValueError(f"callback must be a function of the result so far, not {options.callback!r}.")
    budget = None if budget is None else min(check_count("max_evaluations", budget), MAX_BUDGET)
    check_name("value of avoid_repeats:", options.avoid_repeats, (None, False, True))
    constraints, costs = limits_of(options, names)
    return Job(
        method,
        Problem(
            evaluator,
            names,
            constraints,
            size,
            budget,
            seed,
            avoid_repeats=options.avoid_repeats,
            costs=costs,
        ),
        n_runs,
        None if options.max_time is None else check_number("max_time", options.max_time, 0),
        None if options.patience is None else check_count("patience", options.patience),
        options.callback,
        bool(options.verbose),
        mesh,
    )


def limits_of(options: SearchOptions, names: Sequence[str]) -> tuple[Constraints, Costs | None]:
    limits = options.min_features, options.max_features, options.keep, options.feature_groups
    costs = options.feature_costs, options.max_cost, options.feature_groups
    return with_costs(resolve_constraints(names, *limits), names, *costs)


def prepare(method: Method, problem: Problem) -> Prepared:
    if isinstance(method, AlgorithmWithSetUp):
        return method.set_up(method, problem)
    assert isinstance(method, Algorithm | SequentialSearch)
    return Prepared(method, problem)


def plan_of(prepared: Prepared, params: object = None) -> Plan:
    """`params` are what the algorithm's `start` gives, if that has been run already."""
    algorithm, problem = prepared.algorithm, prepared.problem
    assert isinstance(algorithm, Algorithm)
    if prepared.start is not None:
        algorithm = algorithm.with_params(prepared.start() if params is None else params)
    size, budget = problem.population_size, problem.max_evaluations
    return make_plan(with_x_shape(algorithm), problem.constraints, size, budget, problem.avoid_repeats)
