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
    "engine.job": "driver.job",
    "engine.protocol": "core.algorithm",
    "engine.result": "driver.result",
    "engine.transfer": "core.transfer",
}


def _find(module: str, name: str) -> object:
    if name.startswith("__"):  # tools look for these in every module, which must not import anything
        raise AttributeError(name)
    return getattr(import_module(f"jaxfs.{module}"), name)


for _old, _new in _MOVED.items():
    _module = sys.modules[f"jaxfs.{_old}"] = ModuleType(f"jaxfs.{_old}")
    vars(_module)["__getattr__"] = partial(_find, _new)
