"""One call of `search`, with its options checked."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh

from jaxfs._utils.devices import Devices, on_any_host, resolve_devices
from jaxfs._utils.seeds import Seed
from jaxfs._utils.sizes import padded_size, power_of_two_from
from jaxfs.algorithms import get, is_registered
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem, SequentialSearch, Start
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count, check_name, check_number
from jaxfs.core.fitness import Fitness
from jaxfs.core.function import as_evaluator
from jaxfs.core.space import Space
from jaxfs.core.state import MAX_BUDGET, Plan
from jaxfs.core.steps import make_plan
from jaxfs.data.names import Columns
from jaxfs.driver.functions import on_devices
from jaxfs.driver.limits import FeatureCosts, FeatureGroups, resolve_space
from jaxfs.driver.result import Result
from jaxfs.driver.runs import check_batch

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
    checkpoint: Checkpoint = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # that the caller filled in, for the checkpoint
    # Gets each batch's masks, packed as [runs, rows, bytes], and which of those rows count.
    on_batch: Callable[[np.ndarray, np.ndarray], None] | None = None
    started: float = field(default_factory=perf_counter)

    @property
    def seconds(self) -> float:
        return perf_counter() - self.started

    def is_out_of_time(self) -> bool:
        seconds = self.seconds if self.new_seconds is None else self.new_seconds()
        return self.max_time is not None and on_any_host(seconds >= self.max_time, self.mesh)

    @property
    def n_all_runs(self) -> int:
        return self.n_runs * max(1, len(self.variants))


class Outcome(NamedTuple):
    """A finished search."""

    result: Result
    job: Job
    fitness: Fitness  # with any penalties that the set-up chose
    smooth: bool  # whether the evaluator's smoothed score guided it


def make_job(
    evaluator: Any,
    algorithm: str | Method,
    options: SearchOptions,
    seed: int,
    n_features: int | None = None,
    space: Space | None = None,
) -> Job:
    """`evaluator` may be a user's function. A `space` takes the place of the options' limits."""
    method, mesh = get(algorithm), resolve_devices(options.devices)
    (n_runs, size), budget = check_batch(options.n_runs, options.population_size), options.max_evaluations
    evaluator = as_evaluator(evaluator, n_features, size)
    check_batch(n_runs, size, evaluator.n_features)
    if not isinstance(method, SequentialSearch):
        evaluator = evaluator.for_batches_of(size * n_runs)
    evaluator = on_devices(evaluator, mesh)
    names = tuple(evaluator.names or (f"x{j}" for j in range(evaluator.n_features)))
    if options.callback is not None and not callable(options.callback):
        raise ValueError(f"callback must be a function of the result so far, not {options.callback!r}.")
    budget = None if budget is None else min(check_count("max_evaluations", budget), MAX_BUDGET)
    check_name("value of avoid_repeats:", options.avoid_repeats, (None, False, True))
    space = space or space_of(options, names)
    problem = Problem(
        evaluator,
        names,
        space,
        Fitness.of(evaluator, space.costs),
        size,
        budget,
        seed,
        avoid_repeats=options.avoid_repeats,
    )
    return Job(
        method,
        problem,
        n_runs,
        None if options.max_time is None else check_number("max_time", options.max_time, 0),
        None if options.patience is None else check_count("patience", options.patience),
        options.callback,
        bool(options.verbose),
        mesh,
        checkpoint=options.checkpoint,
    )


def space_of(options: SearchOptions, names: Sequence[str]) -> Space:
    limits = options.min_features, options.max_features, options.keep, options.feature_groups
    return resolve_space(names, *limits, options.feature_costs, options.max_cost)


def prepare(method: Method, problem: Problem) -> Prepared:
    if isinstance(method, AlgorithmWithSetUp):
        prepared = method.set_up(method, problem)
    else:
        assert isinstance(method, Algorithm | SequentialSearch)
        prepared = Prepared(method, problem)
    space = padded_for(prepared.algorithm, prepared.problem.space)
    return prepared._replace(problem=replace(prepared.problem, space=space))


def padded_for(method: Method, space: Space) -> Space:
    """So that tables share the steps of jaxfs's own algorithms. "angle" spreads its bits over the width."""
    is_own = isinstance(method, Algorithm) and is_registered(method)
    if not is_own or space.unit_of_column is not None or method.settings.get("transfer") == "angle":
        return space
    width = int(space.n_real)
    return space.padded(max(16, power_of_two_from(width)) if width <= 128 else padded_size(width))


def start_of(prepared: Prepared) -> Start:
    """It runs the rest of the set-up, if there is any."""
    return prepared.start() if prepared.start else Start(prepared.algorithm.params, prepared.problem.fitness)


def plan_of(prepared: Prepared, start: Start | None = None) -> Plan:
    problem, start = prepared.problem, start or start_of(prepared)
    assert isinstance(prepared.algorithm, Algorithm)
    algorithm = with_x_shape(prepared.algorithm.with_params(start.params))
    size, budget = problem.population_size, problem.max_evaluations
    return make_plan(algorithm, problem.space, size, budget, problem.avoid_repeats, start.fitness)
