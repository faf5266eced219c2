"""`check_algorithm`: what every population algorithm must do, the registered ones and one's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs import algorithms
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.steps import make_plan
from jaxfs.driver.job import padded_for
from jaxfs.driver.limits import resolve_space
from jaxfs.driver.result import Result
from jaxfs.driver.runs import Runs, advance, begin
from jaxfs.driver.search import search

_HIDDEN = np.random.default_rng(0).permutation(50) < 15
_BUDGET, _N_RUNS = 3001, 4  # the budget is no multiple of the population


def check_algorithm(algorithm: str | Method, *, beats_random: bool = True) -> None:
    """Test an algorithm against the contract, on a search for a hidden mask.

    Parameters
    ----------
    algorithm : str or algorithm
        A population algorithm that has no set-up.
    beats_random : bool, default=True
        Whether it must do better than a random search.

    Raises
    ------
    AssertionError
        Naming the first rule that is broken.

    Examples
    --------
    >>> import jaxfs
    >>> jaxfs.check_algorithm("random")
    Traceback (most recent call last):
    AssertionError: The algorithm breaks its contract: it must beat a random search.
    """
    method = algorithms.get(algorithm)
    if not isinstance(method, Algorithm):
        raise ValueError(
            f"check_algorithm takes a population algorithm with no set-up, which {method.name} is not."
        )
    seen: list[np.ndarray] = []

    def on_host(masks: ArrayLike) -> np.ndarray:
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


def _often_undefined(masks: ArrayLike) -> Float[np.ndarray, " p"]:
    masks = np.asarray(masks)
    return np.select([masks[:, 0], masks[:, 1]], [np.nan, np.inf], (masks != _HIDDEN).sum(axis=1) - 30.0)


def _search(function: Callable[..., ArrayLike], method: Method, random_state: int = 0) -> Result:
    options: dict[str, Any] = {"n_runs": _N_RUNS, "max_evaluations": _BUDGET, "random_state": random_state}
    return search(function, method, n_features=len(_HIDDEN), **options)


def _stays_finite(method: Algorithm, n_features: int) -> bool:
    """Positions are watched directly, since a NaN would pass for a cleared bit."""
    space = padded_for(method, resolve_space(list(map(str, range(n_features)))))
    runs = Runs.of([make_plan(with_x_shape(method), space, 30, _BUDGET)], [0], _N_RUNS)
    state = begin(runs)
    equal = np.ones((*state.batch.active.shape, 3), np.float32)
    position, mask = jax.tree.map(lambda rows: np.asarray(rows)[:, [0] * equal.shape[1]], state.batch[:2])
    state = replace(state, batch=state.batch._replace(position=position, mask=mask))
    for _ in range(1 + 20 * len(runs.plans.algorithm.phases)):
        state = advance(runs, state, equal)
        if any(np.isnan(leaf).any() for leaf in jax.tree.leaves((state.batch.position, state.inner))):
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

    def listen(event: str, duration_secs: float, **details: object) -> None:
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


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The algorithm breaks its contract: {rule}.")
