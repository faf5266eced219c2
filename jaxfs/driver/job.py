"""What every search is given, whatever its shape."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from jax.sharding import Mesh

from jaxfs.core.algorithm import Method
from jaxfs.core.constraints import Constraints
from jaxfs.driver.evaluators import Evaluator
from jaxfs.driver.result import Result

MAX_BUDGET = 2**31 - 1


@dataclass(frozen=True)
class Job:
    evaluator: Evaluator
    names: tuple[str, ...]
    constraints: Constraints
    population_size: int
    max_evaluations: int | None
    n_runs: int
    seed: int
    max_time: float | None = None
    patience: int | None = None
    callback: Callable[[Result], Any] | None = None
    verbose: bool = False
    mesh: Mesh | None = None
    n_extra_evaluations: int = 0  # what a recipe has scored outside the budget
    swept: tuple[dict[str, Any], ...] = ({},)  # settings, each for an equal share of the runs
    new_seconds: Callable[[], float] | None = None  # for `max_time`, once a checkpoint has been retraced
    started: float = field(default_factory=perf_counter)

    @property
    def seconds(self) -> float:
        return perf_counter() - self.started


@dataclass(frozen=True, repr=False, kw_only=True)
class Recipe(Method):
    """A search with host code of its own: `run(recipe, job)` gives the result."""

    run: Callable[["Recipe", Job], Result]
