"""Masks to scores. Knows no search."""

from typing import Any

from jaxfs.objectives.knn import KNN

__all__ = ["KNN", "as_objective"]


def as_objective(objective: Any) -> Any:
    """What a selector's `objective` stands for."""
    if objective is None:
        return KNN()
    if isinstance(objective, type) or not hasattr(objective, "prepare"):
        raise ValueError(f"objective must be one such as jaxfs.KNN(), not {objective!r}.")
    return objective
