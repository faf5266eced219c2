"""The ways of choosing columns that a study compares."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from jaxfs import algorithms
from jaxfs._utils.identity import describe
from jaxfs.algorithms import is_registered
from jaxfs.core.algorithm import Method
from jaxfs.core.checks import check_count
from jaxfs.driver.minimize import is_real_valued
from jaxfs.selection.tuned_tree import TunedC45Classifier
from jaxfs.studies.entries import as_dict, as_entry, as_list, check_distinct, configured, find, label_of
from jaxfs.studies.limits import BUDGET, searches_in
from jaxfs.studies.models import CLASSIFIERS, Objective, read_objective

ALL_FEATURES, OPTIMUM = "all features", "proven optimum"
OWN_TRANSFER = "own"

_LARGEST_GRID = 10_000
_ALGORITHMS = {name: algorithms.get(name) for name in algorithms.names()}
_KNOWN = _ALGORITHMS | CLASSIFIERS | {"tuned_c45": TunedC45Classifier()}


class StudyMethod(NamedTuple):
    """One way of choosing columns: an entry of the study's `algorithms`, under one set of settings."""

    label: str
    algorithm: Any  # a search, a selector, a model that picks its own columns, or None to keep them all
    objective: Objective | None = None  # None for a selector or a model
    is_optimum: bool = False


def read_methods(entries: object, objective: Objective, transfer: str, home: Path) -> list[StudyMethod]:
    """With `random` under each objective, and all features."""
    given = as_list("algorithms", entries)
    listed = [method for entry in given for method in _read_entry(entry, objective, transfer, home)]
    named = [objective, *(m.objective for m in listed if m.objective)]
    kinds = {(each.label, repr(describe(each.objective.given))) for each in named}
    check_distinct("objectives", [label for label, _ in kinds])
    with_random = {m.objective.label for m in listed if m.objective and m.algorithm == algorithms.random}
    for each in objectives_of(listed) or [objective]:
        if each.label not in with_random:
            listed.append(StudyMethod(_under("random", each, objective), algorithms.random, each))
    listed.append(StudyMethod(ALL_FEATURES, None, objective))
    check_distinct("algorithms", [m.label for m in listed + optima(listed)])
    return listed


def objectives_of(methods: list[StudyMethod]) -> list[Objective]:
    """Those that guide a search."""
    return list({m.objective.label: m.objective for m in methods if m.algorithm and m.objective}.values())


def optima(methods: list[StudyMethod]) -> list[StudyMethod]:
    proof = StudyMethod(OPTIMUM, algorithms.exhaustive, is_optimum=True)
    return [proof._replace(label=f"{OPTIMUM} / {o.label}", objective=o) for o in objectives_of(methods)]


def _read_entry(given: object, common: Objective, transfer: str, home: Path) -> Iterator[StudyMethod]:
    entry = as_entry("algorithms", given, ("name", "label", "settings", "grid", "objective"))
    name, found = entry["name"], find("algorithm", entry["name"], _KNOWN, home)
    fixed = as_dict("settings", entry.get("settings", {}))
    if isinstance(found, Method) and is_registered(found):  # so that its label shows what was changed
        default = _ALGORITHMS[found.name]
        changed = {key: value for key, value in found.settings.items() if value != default.settings[key]}
        found, fixed = default, changed | fixed
    grid = {key: as_list(f"grid.{key}", each) for key, each in as_dict("grid", entry.get("grid", {})).items()}
    objective = read_objective(entry["objective"], home) if "objective" in entry else common
    check_count("The size of a grid", math.prod(map(len, grid.values())), limit=_LARGEST_GRID)
    for varied in ParameterGrid(grid):
        settings = fixed | varied
        if "label" in entry:
            label = str(entry["label"]) + label_of("", varied)
        else:
            label = _under(label_of(name, settings), objective, common)
        if isinstance(found, Method):
            shared = {"transfer": transfer} if is_real_valued(found) and transfer != OWN_TRANSFER else {}
            yield StudyMethod(label, found(**shared | settings), objective)
        elif "objective" in entry:
            raise ValueError(f"{label} is an estimator, so it takes no objective from the study.")
        else:
            yield StudyMethod(label, _estimator(found, label, settings))


def _estimator(found: Any, label: str, settings: dict[str, Any]) -> Any:
    if not hasattr(found, "fit") or not (hasattr(found, "predict") or hasattr(found, "get_support")):
        kinds = "a jaxfs.algorithms.Algorithm, a selector or a model"
        raise ValueError(f"{label} is not {kinds}, but {found!r}.")
    estimator = configured(found, settings)
    clash = [key for key in settings if key.rpartition("__")[2] in BUDGET]
    if clash and list(searches_in(clone(estimator))):
        raise ValueError(f"{label} sets {clash.pop()}, but that is the study's, and the same for all.")
    return estimator


def _under(label: str, objective: Objective, common: Objective) -> str:
    return label if objective.label == common.label else f"{label} / {objective.label}"
