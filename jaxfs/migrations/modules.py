"""The modules that pickles and models of format 1 name. One that is gone finds its classes by their names."""

from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from jaxfs.migrations.classes import find

# Those of releases 0.1 and 0.2 that held a stored class. The list is closed: later pickles name no module.
_RELEASED = """
    assessment consensus selector tuned_tree
    engine engine.front engine.job engine.protocol engine.result engine.transfer
    core.algorithm core.transfer data.features data.outliers data.unscaled deployment.inputs deployment.model
    driver.front driver.pareto driver.result filters.discretisation pyccea.run
    objectives.boosting objectives.cfs objectives.consistency objectives.wrapper
    objectives.knn.model objectives.knn.objective objectives.linear.model objectives.linear.objective
    selection.assessment_result selection.consensus selection.selector selection.tuned_tree
    selection.fdr selection.fdr.selector
    trees.c45 trees.flat trees.id3_and_cart trees.nodes trees.rules
"""
# Classes that others have replaced, and what their state lacks.
_REPLACED: dict[str, tuple[str, dict[str, Any]]] = {
    "Embedding": ("Encoder", {"for_distances": True}),
    "OneHot": ("Encoder", {"for_distances": False}),
    "CoxRegression": ("LinearModel", {}),
    "_Classifier": ("NeighbourModel", {"task": "classification"}),
    "_Regressor": ("NeighbourModel", {"task": "regression"}),
}
_WITH_SET_UP = "learned.auto", "learned.gates", "swarm.ant_system", "coevolution.family"

# Those of jaxfs's types that a model of format 1 may hold.
MODEL_TYPES = (
    "jaxfs.data.features.Schema",
    "jaxfs.data.outliers.Winsorizer",
    "jaxfs.objectives.boosting.Categories",
    "jaxfs.objectives.knn.model.Embedding",
    "jaxfs.objectives.knn.model._Classifier",
    "jaxfs.objectives.knn.model._Regressor",
    "jaxfs.objectives.linear.model.CoxRegression",
    "jaxfs.objectives.linear.model.OneHot",
)


class ReleasedModules(MetaPathFinder, Loader):
    """Python asks it last, so only for a module that no longer exists."""

    def find_spec(self, name: str, *where: object) -> ModuleSpec | None:
        is_released = name.startswith("jaxfs.") and name.removeprefix("jaxfs.") in _RELEASED.split()
        return ModuleSpec(name, self, is_package=True) if is_released else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _released_class


def _released_class(name: str) -> type:
    if name.startswith("__"):  # tools look for these in every module, which must not import anything
        raise AttributeError(name)
    if name in _REPLACED:
        return type(name, (_Replaced,), {})
    return _Recipe if name == "Recipe" else find(name)


class _Replaced:
    def __setstate__(self, state: dict[str, Any]) -> None:
        name, lacking = _REPLACED[type(self).__name__]
        self.__class__ = find(name)
        self.__setstate__(state | lacking)


class _Recipe:
    """Release 0.1 pickled some algorithms with their code. Each opens as today's, with its settings."""

    def __new__(cls) -> "_Recipe":
        for name in _WITH_SET_UP:  # whose `set_up` the state that follows calls `run`
            members = vars(import_module(f"jaxfs.algorithms.{name}"))
            members.setdefault("run", members["set_up"])
        return super().__new__(cls)

    def __setstate__(self, state: dict[str, Any]) -> None:
        method = import_module("jaxfs.algorithms").get(state["name"]).with_params(state["params"])
        vars(self).update(vars(method))
        self.__class__ = type(method)
