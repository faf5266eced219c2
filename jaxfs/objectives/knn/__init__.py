"""The batched k-nearest-neighbour objective."""

from jaxfs.objectives.knn.objective import KNN

__all__ = ["KNN"]
