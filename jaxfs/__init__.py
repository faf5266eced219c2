"""Pick the few columns of a table that predict its target."""

from importlib import import_module

from jaxfs import migrations  # noqa: F401  # which lets earlier releases' pickles find their modules

__version__ = "0.3.0"

_PACKAGES = ("algorithms", "filters", "studies", "trees")
_NAMES = {
    "deployment.model": ["Model"],
    "driver.checking": ["check_algorithm"],
    "driver.minimize": ["minimize"],
    "driver.optimizer": ["Optimizer"],
    "driver.result": ["Result"],
    "driver.search": ["search"],
    "driver.sweep": ["sweep"],
    "io.read_table": ["read_table"],
    "objectives.bayes": ["NaiveBayes"],
    "objectives.filters": ["CFS", "Consistency"],
    "objectives.kernel": ["Kernel"],
    "objectives.knn": ["KNN"],
    "objectives.linear": ["Linear"],
    "objectives.wrapper": ["Wrapper"],
    "pyccea.run": ["PyCCEAResult", "run_pyccea"],
    "evidence.assess": ["assess"],
    "evidence.assessment": ["Assessment"],
    "selection.consensus": ["ConsensusSelector"],
    "evidence.fdr.selector": ["FDRSelector"],
    "reports.selection": ["write_report"],
    "evidence.alternatives": ["stand_ins"],
    "selection.selector": ["FeatureSelector"],
    "selection.tuned_tree": ["TunedC45Classifier"],
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [*_MODULE_OF, *_PACKAGES]


def __getattr__(name: str) -> object:
    """Import on first use, so that `jaxfs --help` need not wait for JAX and scikit-learn."""
    if name in _PACKAGES:
        return import_module(f"jaxfs.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'jaxfs' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"jaxfs.{_MODULE_OF[name]}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
