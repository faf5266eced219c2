"""Pick the few columns of a table that predict its target."""

from jaxfs import algorithms
from jaxfs.api import search
from jaxfs.assessment import Assessment, assess
from jaxfs.consensus import ConsensusSelector
from jaxfs.data.read import read_table
from jaxfs.engine.result import Result
from jaxfs.objectives import KNN, Wrapper
from jaxfs.selector import FeatureSelector

__all__ = [
    "KNN",
    "Assessment",
    "ConsensusSelector",
    "FeatureSelector",
    "Result",
    "Wrapper",
    "algorithms",
    "assess",
    "read_table",
    "search",
]
__version__ = "0.1.0"
