"""Pick the few columns of a table that predict its target."""

from importlib.metadata import version

from jaxfs import algorithms
from jaxfs.api import search
from jaxfs.engine.result import Result
from jaxfs.objectives import KNN
from jaxfs.selector import FeatureSelector

__all__ = ["KNN", "FeatureSelector", "Result", "algorithms", "search"]
__version__ = version("jaxfs")
