"""One call of `search`, with its options checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from jax.sharding import Mesh

from jaxfs._utils.devices import Devices, resolve_devices, shared_seed
from jaxfs._utils.seeds import Seed
from jaxfs.algorithms import get
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem, SequentialSearch
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count, check_number
from jaxfs.core.evaluator import Evaluator
from jaxfs.core.function import as_evaluator
from jaxfs.core.state import MAX_BUDGET, Plan
from jaxfs.core.steps import make_plan
from jaxfs.data.names import Columns
from jaxfs.driver.functions import on_devices
from jaxfs.driver.limits import FeatureGroups, resolve_constraints
from jaxfs.driver.result import Result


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
    started: float = field(default_factory=perf_counter)

    @property
    def seconds(self) -> float:
        return perf_counter() - self.started

    @property
    def n_all_runs(self) -> int:
        return self.n_runs * max(1, len(self.variants))


def make_job(
    evaluator: Evaluator | Callable[..., Any],
    algorithm: str | Method,
    *,
    n_features: int | None = None,
    population_size: int = 30,
    max_evaluations: int | None = None,
    n_runs: int = 1,
    random_state: Seed = None,
    max_time: float | None = None,
    patience: int | None = None,
    min_features: int = 1,
    max_features: int | None = None,
    keep: Columns | None = None,
    feature_groups: FeatureGroups | None = None,
    callback: Callable[[Result], Any] | None = None,
    verbose: bool = False,
    devices: Devices = None,
) -> Job:
    """From the options of `search`."""
    method, size, mesh = (
        get(algorithm),
        check_count("population_size", population_size),
        resolve_devices(devices),
    )
    evaluator = on_devices(as_evaluator(evaluator, n_features, size), mesh)
    names = evaluator.names or tuple(f"x{j}" for j in range(evaluator.n_features))
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of the result so far, not {callback!r}.")
    if max_evaluations is not None:
        max_evaluations = min(check_count("max_evaluations", max_evaluations), MAX_BUDGET)
    constraints = resolve_constraints(tuple(names), min_features, max_features, keep, feature_groups)
    return Job(
        method,
        Problem(evaluator, tuple(names), constraints, size, max_evaluations, shared_seed(random_state, mesh)),
        check_count("n_runs", n_runs),
        None if max_time is None else check_number("max_time", max_time, 0),
        None if patience is None else check_count("patience", patience),
        callback,
        bool(verbose),
        mesh,
    )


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
    return make_plan(
        with_x_shape(algorithm), problem.constraints, problem.population_size, problem.max_evaluations
    )
