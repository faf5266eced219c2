"""Masks to scores. Knows no search."""

from typing import Any

from jaxfs.objectives.cfs import CFS
from jaxfs.objectives.consistency import Consistency
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.knn import KNN
from jaxfs.objectives.wrapper import Wrapper

__all__ = ["CFS", "KNN", "Consistency", "Wrapper", "as_objective"]


def as_objective(objective: Any) -> Any:
    """What a selector's `objective` stands for."""
    if objective is None:
        return KNN()
    if hasattr(objective, "n_features") and callable(objective):
        raise ValueError("objective is an evaluator, which is tied to its rows. Give it to jaxfs.search.")
    if not isinstance(objective, type):
        if hasattr(objective, "prepare"):
            return objective
        if hasattr(objective, "fit"):
            return Wrapper(objective)
        if callable(objective):
            return FunctionObjective(objective)
    raise ValueError(
        f"objective must be one such as jaxfs.KNN(), an estimator or a function, not {objective!r}."
    )
