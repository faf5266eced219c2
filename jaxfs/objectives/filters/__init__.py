"""The objectives that need no model."""

from jaxfs.objectives.filters.cfs import CFS
from jaxfs.objectives.filters.consistency import Consistency

__all__ = ["CFS", "Consistency"]
