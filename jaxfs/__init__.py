"""Pick the few columns of a table that predict its target."""

from jaxfs import algorithms, filters, studies, trees
from jaxfs.api import search
from jaxfs.assessment import Assessment, assess
from jaxfs.checking import check_algorithm
from jaxfs.consensus import ConsensusSelector
from jaxfs.data.read import read_table
from jaxfs.engine.result import Result
from jaxfs.minimizing import minimize
from jaxfs.objectives import CFS, KNN, Consistency, Wrapper
from jaxfs.pyccea.run import PyCCEAResult, run_pyccea
from jaxfs.selector import FeatureSelector
from jaxfs.sweeping import sweep
from jaxfs.tuned_tree import TunedC45Classifier

__all__ = [
    "CFS",
    "KNN",
    "Assessment",
    "ConsensusSelector",
    "Consistency",
    "FeatureSelector",
    "PyCCEAResult",
    "Result",
    "TunedC45Classifier",
    "Wrapper",
    "algorithms",
    "assess",
    "check_algorithm",
    "filters",
    "minimize",
    "read_table",
    "run_pyccea",
    "search",
    "studies",
    "sweep",
    "trees",
]
__version__ = "0.1.0"
