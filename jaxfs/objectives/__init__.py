"""Masks to scores. Knows no search."""

from typing import Any, Protocol, runtime_checkable

from jaxfs._utils.seeds import Seed
from jaxfs.core.evaluator import Evaluator
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.features import take_rows
from jaxfs.data.splits import Rows
from jaxfs.objectives.cfs import CFS
from jaxfs.objectives.consistency import Consistency
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.knn import KNN
from jaxfs.objectives.wrapper import Wrapper

__all__ = ["CFS", "KNN", "Consistency", "Wrapper", "as_objective"]


@runtime_checkable
class Objective(Protocol):
    def prepare(
        self, X: TableLike, y: TargetLike, groups: TargetLike = None, random_state: Seed = 0
    ) -> Evaluator: ...


def as_objective(objective: Any) -> Objective:
    """What a selector's `objective` stands for."""
    if objective is None:
        return KNN()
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


def prepare_on_rows(
    objective: Objective,
    X: TableLike,
    y: TargetLike,
    groups: Rows | None,
    rows: Rows,
    seed: int,
    pad: bool = True,
) -> Evaluator:
    """An evaluator that knows these rows alone. With `pad`, one in JAX has the shapes of the whole table."""
    some = take_rows(X, rows), y[rows], None if groups is None else groups[rows]
    if pad and type(objective) is KNN:
        return objective._prepare_fold(*some, seed, share=len(rows) / len(y))
    return objective.prepare(*some, seed)
