"""What type checkers and editors see of the names that `__init__.py` imports on first use."""

from jaxfs import algorithms as algorithms
from jaxfs import filters as filters
from jaxfs import studies as studies
from jaxfs import trees as trees
from jaxfs.deployment.model import Model as Model
from jaxfs.driver.checking import check_algorithm as check_algorithm
from jaxfs.driver.minimize import minimize as minimize
from jaxfs.driver.optimizer import Optimizer as Optimizer
from jaxfs.driver.result import Result as Result
from jaxfs.driver.search import search as search
from jaxfs.driver.sweep import sweep as sweep
from jaxfs.evidence.alternatives import stand_ins as stand_ins
from jaxfs.evidence.assess import assess as assess
from jaxfs.evidence.assessment import Assessment as Assessment
from jaxfs.evidence.fdr.selector import FDRSelector as FDRSelector
from jaxfs.io.read_table import read_table as read_table
from jaxfs.objectives.bayes import NaiveBayes as NaiveBayes
from jaxfs.objectives.filters import CFS as CFS
from jaxfs.objectives.filters import Consistency as Consistency
from jaxfs.objectives.kernel import Kernel as Kernel
from jaxfs.objectives.knn import KNN as KNN
from jaxfs.objectives.linear import Linear as Linear
from jaxfs.objectives.wrapper import Wrapper as Wrapper
from jaxfs.pyccea.run import PyCCEAResult as PyCCEAResult
from jaxfs.pyccea.run import run_pyccea as run_pyccea
from jaxfs.reports.selection import write_report as write_report
from jaxfs.selection.consensus import ConsensusSelector as ConsensusSelector
from jaxfs.selection.selector import FeatureSelector as FeatureSelector
from jaxfs.selection.tuned_tree import TunedC45Classifier as TunedC45Classifier

__version__: str
