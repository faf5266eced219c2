"""The objective of penalised linear models, which fits a whole batch of masks at once."""

from jaxfs.objectives.linear.objective import Linear

__all__ = ["Linear"]
