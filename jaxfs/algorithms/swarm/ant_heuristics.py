"""η, what draws an ant to a feature before any pheromone does."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.stats import rankdata

from jaxfs.driver.flips import score_flips
from jaxfs.driver.job import Job
from jaxfs.filters import information_gain

Heuristic = Callable[[Int[np.ndarray, " ants"]], Float[np.ndarray, "ants u"]]  # of moves from these units

_FLOOR = 1e-9
_N_BINS = 5


def heuristic_of(job: Job, name: str, on_edges: bool) -> tuple[Heuristic, int]:
    """η, of at most 1, and the number of masks that it took."""
    n_units = job.constraints.n_units
    if name == "merit" and on_edges:
        pairs = _merits_of_pairs(job)
        return _scaled(pairs, pairs.max()).__getitem__, n_units * (n_units - 1) // 2
    if name == "merit":
        alone = merits(score_flips(job, np.zeros(n_units, dtype=bool), np.arange(n_units))[:, 1])
    else:
        alone = job.constraints.per_unit(_information_gain(job.evaluator))
    largest = np.sort(alone)[-1 - on_edges :].sum()
    return lambda at: _scaled(alone + on_edges * alone[at, None], largest), n_units * (name == "merit")


def merits(fitness: Float[np.ndarray, "*batch p"]) -> Float[np.ndarray, "*batch p"]:
    """1 - fitness, squeezed to lie from 0 to 1 if it does not. A fitness that is not finite has no merit."""
    finite = np.isfinite(fitness)
    low = fitness.min(axis=-1, keepdims=True, initial=0, where=finite)
    high = fitness.max(axis=-1, keepdims=True, initial=1, where=finite)
    return np.where(finite, high - fitness, 0) / (high - low)


def _merits_of_pairs(job: Job) -> Float[np.ndarray, "u u"]:
    units = np.arange(job.constraints.n_units)
    fitness = np.full((len(units), len(units)), np.inf, np.float32)
    for unit in units:
        fitness[unit, :unit] = fitness[:unit, unit] = score_flips(job, units == unit, units[:unit])[:, 1]
    return merits(fitness.ravel()).reshape(fitness.shape)


def _information_gain(evaluator: Any) -> Float[np.ndarray, " d"]:
    """A filter's table keeps its gaps. A quantity is first cut into bins of equal counts."""
    if hasattr(evaluator, "is_filter"):
        X, target, nominal = evaluator.source.X, evaluator.source.target, evaluator.source.nominal
    else:
        X, target, nominal = (
            evaluator.table.values,
            evaluator.table.target,
            evaluator.table.nominal.nonzero()[0],
        )
    labels = target.values
    if not target.classes:
        labels = _N_BINS * (rankdata(labels) - 1) // len(labels)
    return information_gain(X, labels.astype(str), nominal=nominal)


def _scaled(appeal: Float[np.ndarray, "a u"], largest: float) -> Float[np.ndarray, "a u"]:
    return np.maximum(appeal / (largest or 1), _FLOOR)
