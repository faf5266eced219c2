"""`minimize`: the real-valued algorithms on any function over a box."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeGuard

import jax
import numpy as np
import numpy.typing as npt
from jaxtyping import Bool, Float
from scipy.optimize import Bounds, OptimizeResult

from jaxfs import algorithms
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count
from jaxfs.core.function import pure_program
from jaxfs.core.magnifier import Magnifier
from jaxfs.core.steps import make_plan
from jaxfs.core.transfer import Transfer
from jaxfs.driver.limits import resolve_space
from jaxfs.driver.runs import Runs, advance, begin, check_batch


def minimize(
    function: Callable[[Any], Any],
    bounds: npt.ArrayLike | Bounds,
    algorithm: str | Method = "lshade",
    *,
    x0: npt.ArrayLike | None = None,
    population_size: int = 30,
    max_evaluations: int | None = None,
    n_runs: int = 1,
    random_state: Seed = None,
) -> OptimizeResult:
    """Minimise a function from float[P, D] points to P values, over a box. NaN ranks last.

    The algorithm moves in its own box, which is stretched onto `bounds`, so that the coordinates' units do
    not matter. A function written in JAX is compiled; any other gets NumPy arrays.

    Parameters
    ----------
    function : function
        From float[P, D] points to P values.
    bounds : (low, high) for each coordinate, or scipy.optimize.Bounds
        The box.
    algorithm : str or algorithm, default="lshade"
        A real-valued one.
    x0 : point within the bounds, optional
        The first member of each run's first population, so that no run ends worse than it.
    population_size : int, default=30
        The points in a generation.
    max_evaluations : int, optional
        The points that each run tries. By default 100 iterations' worth.
    n_runs : int, default=1
        Independent runs, advanced together.
    random_state : int or jax.random key, optional
        The seed. By default one is drawn, and recorded in `seed`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        The best run's `x`, `fun`, `nfev` and `history`: the best value after each iteration, when it had
        spent `history_evaluations`. `runs` has them all.

    Examples
    --------
    >>> import jaxfs
    >>> result = jaxfs.minimize(lambda x: ((x - 1) ** 2).sum(axis=1), [(-5, 5)] * 2, random_state=0)
    >>> result.x.round(2).tolist()
    [1.0, 1.0]
    """
    method = algorithms.get(algorithm)
    if not is_real_valued(method):
        fitting = [name for name in algorithms.names() if is_real_valued(algorithms.get(name))]
        raise ValueError(f"{method.name} is not real-valued. Choose from: {', '.join(fitting)}.")
    low, high = _checked(bounds)
    first = None if x0 is None else _within(x0, low, high)
    (n_runs, size), seed = check_batch(n_runs, population_size, len(low)), resolve_seed(random_state)
    budget = None if max_evaluations is None else check_count("max_evaluations", max_evaluations)
    params = method.params._replace(transfer=Transfer("threshold"))  # the masks are never read
    plan = make_plan(method.with_params(params), resolve_space(list(map(str, low))), size, budget)
    score, runs = _on_active_rows(function, size, low), Runs.of([plan], [seed], n_runs)
    best_x, best_value = np.empty((n_runs, len(low))), np.full(n_runs, np.nan)
    history: list[tuple[np.ndarray, np.ndarray]] = []

    state, magnifier = begin(runs), Magnifier()
    if first is not None:
        share = np.divide(first - low, high - low, out=np.zeros(len(low)), where=high > low)
        position = np.array(state.batch.position)
        position[:, 0] = params.low + share * (params.high - params.low)
        state = replace(state, batch=state.batch._replace(position=jax.device_put(position)))
    while not np.asarray(state.done).all():
        share = (np.asarray(state.batch.position, float) - params.low) / (params.high - params.low)
        points, active = np.clip(low + share * (high - low), low, high), np.asarray(state.batch.active)
        if not history and first is not None:
            points[:, 0] = first  # as it was given, not rounded to float32
        values, spent = score(points, active), np.asarray(state.n_evaluations)
        at = np.arange(n_runs), values.argmin(axis=1)
        improved = ~(values[at] >= best_value)
        best_x[improved], best_value[improved] = points[at][improved], values[at][improved]
        magnifier = magnifier.after(values)
        state = advance(runs, state, np.repeat(magnifier(values)[..., None], 3, axis=2))
        if np.asarray(state.iteration_ended).all():
            history.append((best_value.copy(), spent))
    results = [
        OptimizeResult(
            x=x,
            fun=float(values[-1]),
            nfev=int(counts[-1]),
            history=values,
            history_evaluations=counts,
            seed=seed,
        )
        for x, values, counts in zip(best_x, *map(np.transpose, zip(*history, strict=True)), strict=True)
    ]
    return OptimizeResult(results[best_value.argmin()], runs=results)


def is_real_valued(method: Method) -> TypeGuard[Algorithm]:
    return isinstance(method, Algorithm) and method.real_valued


def _checked(bounds: npt.ArrayLike | Bounds) -> Float[np.ndarray, "2 d"]:
    pairs = np.array(np.transpose([bounds.lb, bounds.ub]) if isinstance(bounds, Bounds) else bounds, float)
    if pairs.shape[1:] != (2,) or not len(pairs):
        raise ValueError(f"bounds must hold (low, high) for each coordinate, but its shape is {pairs.shape}.")
    if not np.isfinite(pairs).all() or (pairs[:, 0] > pairs[:, 1]).any():
        raise ValueError("Every bound must be finite, and no low may exceed its high.")
    return pairs.T


def _within(
    x0: npt.ArrayLike, low: Float[np.ndarray, " d"], high: Float[np.ndarray, " d"]
) -> Float[np.ndarray, " d"]:
    point = np.array(x0, float)
    if point.shape != low.shape:
        raise ValueError(
            f"x0 must hold {len(low)} coordinates, as bounds does, but its shape is {point.shape}."
        )
    if not ((low <= point) & (point <= high)).all():
        raise ValueError("x0 must lie within the bounds.")
    return point


def _on_active_rows(
    function: Callable[[Any], Any], size: int, corner: Float[np.ndarray, " d"]
) -> Callable[..., np.ndarray]:
    """A compiled function gets whole batches, of a fixed shape, and any other just the rows that count."""
    in_jax = _needs_jax(function, np.tile(corner, (size, 1)))
    call = jax.jit(lambda points: function(points)) if in_jax else function  # the lambda is traced anew

    def score(points: Float[np.ndarray, "runs n d"], active: Bool[np.ndarray, "runs n"]) -> np.ndarray:
        given, values = active | in_jax, np.full(active.shape, np.inf)
        answer = np.asarray(call(points[given])) if given.any() else np.empty(0)
        if answer.shape != (given.sum(),):
            raise ValueError(
                f"The function must return one value for each of {given.sum()} points, but it returned shape "
                f"{answer.shape}. jax.vmap batches a function of one point."
            )
        values[given] = answer
        return np.where(active & ~np.isnan(values), values, np.inf)

    return score


def _needs_jax(function: Callable[[Any], Any], points: Float[np.ndarray, "p d"]) -> bool:
    """Plain arithmetic could be compiled too, but would lose the digits that NumPy's float64 gives it."""
    if pure_program(jax.tree_util.Partial(function), jax.ShapeDtypeStruct(points.shape, np.float32)) is None:
        return False
    try:
        return isinstance(function(points), jax.Array)
    except AttributeError:  # such as `points.at`
        return True
