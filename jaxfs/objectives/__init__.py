"""Masks to scores. Knows no search."""

from inspect import signature
from typing import Any, Protocol, runtime_checkable

import numpy as np

from jaxfs._utils.seeds import Seed
from jaxfs.core.evaluator import Evaluator
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.data.splits import Rows
from jaxfs.objectives.cfs import CFS
from jaxfs.objectives.consistency import Consistency
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.knn import KNN, default_objective
from jaxfs.objectives.linear import Linear
from jaxfs.objectives.wrapper import Wrapper

__all__ = ["CFS", "KNN", "Consistency", "Linear", "Wrapper", "as_objective"]

_LEAST_SHARE = 0.6  # of the rows: for a smaller fold, padding would cost more than compiling


@runtime_checkable
class Objective(Protocol):
    def prepare(
        self, X: TableLike, y: TargetLike, groups: TargetLike = None, random_state: Seed = 0
    ) -> Evaluator: ...


def as_objective(objective: Any) -> Objective:
    """What a selector's `objective` stands for."""
    if objective is None:
        return default_objective()
    if isinstance(objective, Evaluator):
        raise ValueError("objective is an evaluator, which is tied to its rows. Give it to jaxfs.search.")
    if not isinstance(objective, type):
        if isinstance(objective, Objective):
            return objective
        if hasattr(objective, "fit"):
            return Wrapper(objective)
        if callable(objective):
            return FunctionObjective(objective)
    raise ValueError(
        f"objective must be one such as jaxfs.KNN(), an estimator or a function, not {objective!r}."
    )


def evaluator_of(objective: Objective, sample: Sample, seed: int) -> Evaluator:
    """An objective that takes no weights can still leave out rows of weight zero."""
    if sample.weights is not None:
        if "sample_weight" in signature(objective.prepare).parameters:
            return objective.prepare(*sample[:3], seed, sample_weight=sample.weights)  # type: ignore[call-arg]
        sample, _ = weighted_sample(*sample)
        if sample.weights is not None and np.ptp(sample.weights):
            name = "A function" if isinstance(objective, FunctionObjective) else type(objective).__name__
            raise ValueError(f"{name} cannot use sample_weight. KNN, Linear and Wrapper can.")
    return objective.prepare(sample.X, sample.y, sample.groups, seed)


def prepare_on_rows(
    objective: Objective, sample: Sample, rows: Rows, seed: int, pad: bool = True
) -> Evaluator:
    """An evaluator that knows these rows alone. With `pad`, one in JAX has the shapes of the whole table."""
    X, y, groups, weights = some = sample.take(rows)
    if pad and (type(objective) is KNN or type(objective) is Linear):
        share = len(rows) / len(sample.y)
        return objective._prepare_fold(X, y, groups, seed, weights, 1 / share if share >= _LEAST_SHARE else 1)
    return evaluator_of(objective, some, seed)
