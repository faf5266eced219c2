"""The batched k-nearest-neighbour objective."""

from jaxfs.objectives.knn.objective import KNN, default_objective

__all__ = ["KNN", "default_objective"]
