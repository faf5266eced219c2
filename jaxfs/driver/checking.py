"""`check_algorithm`: what every population algorithm must do, the registered ones and one's own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxfs import algorithms
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core import steps
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.constraints import resolve_constraints
from jaxfs.driver.job import Job
from jaxfs.driver.population import start
from jaxfs.driver.result import Result
from jaxfs.driver.search import search

_HIDDEN = np.random.default_rng(0).permutation(50) < 15
_BUDGET, _N_RUNS = 3001, 4  # the budget is no multiple of the population


def check_algorithm(algorithm: str | Method, *, beats_random: bool = True) -> None:
    """Search for a hidden mask, and raise an AssertionError that names the first rule that is broken."""
    method = algorithms.get(algorithm)
    if not isinstance(method, Algorithm):
        raise ValueError(f"check_algorithm takes a population algorithm, which {method.name} is not.")
    seen: list[np.ndarray] = []

    def on_host(masks: Any) -> np.ndarray:
        seen.append(np.asarray(masks))
        return (seen[-1] != _HIDDEN).sum(axis=1)

    compiled, hosted = _search(_wrong_bits, method), _search(on_host, method)
    _require(sum(map(len, seen)) == _N_RUNS * _BUDGET, "it must spend its whole budget")
    _require(_histories(hosted) == _histories(compiled), "the compiled loop and the host's must agree")
    if beats_random:
        _require(_mean(hosted) < _mean(_search(on_host, algorithms.random)), "it must beat a random search")
    with _compilations() as compilations:
        other = _search(_wrong_bits, _with_other_numbers(method), random_state=1)
    _require(not compilations, "other numbers as its settings must compile nothing")
    _require(_histories(other) != _histories(compiled), "it must draw its random numbers from its key")

    troubled = _search(_often_undefined, method)
    _require(
        troubled.fitness < troubled.history[0], "it must advance amid NaN, infinite and negative fitness"
    )
    _require(_stays_finite(method, len(_HIDDEN)), "a collapsed population of equal fitness must give no NaN")
    _require(_stays_finite(method, 1), "one feature must give no NaN")


def _wrong_bits(masks: Bool[Array, "p d"]) -> Array:
    return (masks != jnp.asarray(_HIDDEN)[None]).sum(axis=1)


def _often_undefined(masks: Any) -> Float[np.ndarray, " p"]:
    masks = np.asarray(masks)
    return np.select([masks[:, 0], masks[:, 1]], [np.nan, np.inf], (masks != _HIDDEN).sum(axis=1) - 30.0)


def _search(function: Any, method: Method, random_state: int = 0) -> Result:
    options: dict[str, Any] = {"n_runs": _N_RUNS, "max_evaluations": _BUDGET, "random_state": random_state}
    return search(function, method, n_features=len(_HIDDEN), **options)


def _stays_finite(method: Algorithm, n_features: int) -> bool:
    """Positions are watched directly, since a NaN would pass for a cleared bit."""
    names, method = tuple(map(str, range(n_features))), with_x_shape(method)
    no_evaluator: Any = None
    plan, runs, batch = start(
        Job(no_evaluator, names, resolve_constraints(names), 30, _BUDGET, _N_RUNS, 0), method
    )
    batch = jax.tree.map(
        lambda field: np.repeat(np.asarray(field)[:, :1], 30, axis=1), batch._replace(groups=None)
    )

    def accept(runs: steps.Runs, batch: steps.Batch, phase: int | None) -> steps.Runs:
        equal = np.ones(batch.charged.shape, np.float32)
        return steps.accept(plan, runs, batch, equal, equal, phase=phase)

    runs = accept(runs, batch, None)
    for phase in [*range(len(method.phases))] * 20:
        runs, batch = steps.propose(plan, runs, phase=phase)
        runs = accept(runs, batch, phase)
        if any(np.isnan(leaf).any() for leaf in jax.tree.leaves((batch.position, runs.state))):
            return False
    return True


def _with_other_numbers(method: Algorithm) -> Algorithm:
    for name, value in method.settings.items():
        with suppress(ValueError):  # if it is at its lower limit
            method = method(**{name: 0.9 * value}) if isinstance(value, float) else method
    return method


@contextmanager
def _compilations() -> Iterator[list[str]]:
    events: list[str] = []

    def listen(event: str, duration_secs: float, **details: Any) -> None:
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def _histories(result: Result) -> list[list[float]]:
    return [run.history.tolist() for run in result.runs]


def _mean(result: Result) -> float:
    return float(np.mean([run.fitness for run in result.runs]))


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The algorithm breaks its contract: {rule}.")
