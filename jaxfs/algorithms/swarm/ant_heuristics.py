"""η, what draws an ant to a feature before any pheromone does."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.stats import rankdata

from jaxfs.algorithms.problem import Problem
from jaxfs.core.algorithm import AnyArray
from jaxfs.data.evaluators import TableEvaluator
from jaxfs.data.table import target_columns
from jaxfs.filters import information_gain

_FLOOR = 1e-9
_N_BINS = 5


def heuristic_of(problem: Problem, name: str, on_edges: bool) -> tuple[Float[np.ndarray, "*units u"], int]:
    """Of each unit or each pair, scaled so that η is at most 1, and the number of masks that it took."""
    n_units = problem.space.n_units
    if name == "merit" and on_edges:
        pairs = _merits_of_pairs(problem)
        return pairs / (pairs.max() or 1), n_units * (n_units - 1) // 2
    if name == "merit":
        alone = merits(problem.score_flips(np.zeros(n_units, dtype=bool), np.arange(n_units))[:, 1])
    else:
        assert isinstance(problem.evaluator, TableEvaluator)
        alone = problem.space.per_unit(_information_gain(problem.evaluator))
    highest = np.sort(alone)[-1 - on_edges :].sum() or 1
    return np.asarray(alone / highest, np.float32), n_units if name == "merit" else 0


def log_heuristic(eta: Float[Array, "*units u"], at: Int[Array, "c a"] | None) -> Float[Array, "#c #a u"]:
    """Of the edges from these units, or with `at=None` of the nodes."""
    if at is None:
        return jnp.log(jnp.maximum(eta, _FLOOR))[None, None]
    of_edges = eta[at] if eta.ndim == 2 else eta[at, None] + eta[None, None]
    return jnp.log(jnp.maximum(of_edges, _FLOOR))


def merits(fitness: Float[AnyArray, "*batch p"]) -> Float[AnyArray, "*batch p"]:
    """1 - fitness, squeezed to lie from 0 to 1 if it does not. A fitness that is not finite has no merit."""
    xp = fitness.__array_namespace__()
    finite = xp.isfinite(fitness)
    low = xp.min(fitness, axis=-1, keepdims=True, initial=0, where=finite)
    high = xp.max(fitness, axis=-1, keepdims=True, initial=1, where=finite)
    return xp.where(finite, high - fitness, 0) / (high - low)


def _merits_of_pairs(problem: Problem) -> Float[np.ndarray, "u u"]:
    units = np.arange(problem.space.n_units)
    fitness = np.full((len(units), len(units)), np.inf, np.float32)
    for unit in units:
        fitness[unit, :unit] = fitness[:unit, unit] = problem.score_flips(units == unit, units[:unit])[:, 1]
    return np.reshape(merits(fitness.ravel()), fitness.shape)


def _information_gain(evaluator: TableEvaluator) -> Float[np.ndarray, " d"]:
    """A regression target is first cut into bins of equal counts. Several targets' gains are averaged."""
    assert evaluator.source is not None
    dataset, target = evaluator.source.dataset, evaluator.source.dataset.target
    X = dataset.X if evaluator.is_filter else evaluator.source.table.values  # a filter sees missing values
    y = target_columns(target)
    labels = y if target.classes else _N_BINS * (rankdata(y, axis=0) - 1) // len(y)
    gain = np.mean(
        [information_gain(X, each, nominal=dataset.nominal) for each in labels.T.astype(str)], axis=0
    )
    if target.events is None and target.values.ndim == 1:
        return gain
    # The discretisation finds no cut in most columns of such targets, and an ant never goes where η is zero.
    # Two normal variables with a small correlation r share r² / (2 ln 2) bits.
    return np.maximum(gain, evaluator.source.table.relevance / y.shape[1] / np.log(4))
