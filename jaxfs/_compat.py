"""The modules that pickles of release 0.1 name, each standing in for the place where its contents now are."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

_MOVED = {
    "assessment": "selection.assessment",
    "consensus": "selection.consensus",
    "selector": "selection.selector",
    "tuned_tree": "selection.tuned_tree",
    "engine": "driver",
    "engine.front": "driver.front",
    "engine.job": "_compat",
    "engine.protocol": "core.algorithm",
    "engine.result": "driver.result",
    "engine.transfer": "core.transfer",
}


class Recipe:
    """Release 0.1 pickled some algorithms with their code. Each opens as today's, with its settings."""

    def __setstate__(self, state: dict[str, object]) -> None:
        method = import_module("jaxfs.algorithms").get(state["name"]).with_params(state["params"])
        vars(self).update(vars(method))
        self.__class__ = type(method)


def _find(module: str, name: str) -> object:
    if name.startswith("__"):  # tools look for these in every module, which must not import anything
        raise AttributeError(name)
    return getattr(import_module(f"jaxfs.{module}"), name)


for _old, _new in _MOVED.items():
    _module = sys.modules[f"jaxfs.{_old}"] = ModuleType(f"jaxfs.{_old}")
    vars(_module)["__getattr__"] = partial(_find, _new)
