"""What each release took where the user named nothing, and the settings that have come or changed since."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from jaxfs.migrations.classes import find

Values = dict[str, Any]

_KNN = {
    "n_neighbors": 5,
    "cv": "auto",
    "scoring": None,
    "scale": "minmax",
    "winsorize": None,
    "scale_per_fold": False,
    "alpha": 0.99,
    "distance_weights": None,
    "task": "auto",
    "nominal": None,
    "pos_label": None,
    "memory_budget": None,
}
# By class: the options that a release lacked or had another default for, with values that say what it did.
_OF_OBJECTIVES: dict[str, Values] = {
    "KNN": {"clip_outliers": False, "loss_unit": 1.0},
    "Linear": {"penalty": 1.0, "impute_outliers": False, "loss_unit": 1.0},
    "Wrapper": {"loss_unit": 1.0},
}
ADDED = _OF_OBJECTIVES | {
    "FeatureSelector": {
        "feature_costs": None,
        "max_cost": None,
        "avoid_repeats": None,
        "safeguards": True,
        "choice": None,
    }
}
_RENAMED_SETTINGS = {"auto": {"price": "size_penalty", "toll": "change_penalty"}}


def of_release(release: str) -> Values:
    """The defaults of "0.1" or "0.2", as `written_out` gives today's."""
    options = _KNN | _OF_OBJECTIVES["KNN"] | {"clip_outliers": release != "0.1"}
    return {"objective": {"class": "KNN", "options": options}, "unset": _OF_OBJECTIVES, "safeguards": False}


def written_out(objective: Any) -> Values:
    """For a checkpoint or a study, which goes on with this default objective whatever a later one is."""
    return {"objective": {"class": type(objective).__name__, "options": objective.get_params(deep=False)}}


def objective_of(defaults: Mapping[str, Any]) -> Any:
    return find(defaults["objective"]["class"])(**defaults["objective"]["options"])


def as_begun(estimator: Any, defaults: Mapping[str, Any]) -> Any:
    """With these defaults for the options that it, or any objective within it, leaves at today's."""
    parts = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params().items()}
    changes = {
        prefix + name: value
        for prefix, part in parts.items()
        for name, value in defaults.get("unset", {}).get(type(part).__name__, {}).items()
        if getattr(part, name) == getattr(type(part), name)
    }
    return deepcopy(estimator).set_params(**changes) if changes else estimator


def renamed(values: Values, names: Mapping[str, str]) -> Values:
    return {names.get(name, name): value for name, value in values.items()}


def settings_of(algorithm: str, settings: Values) -> Values:
    """Those of format 1, under today's names."""
    return renamed(settings, _RENAMED_SETTINGS.get(algorithm, {}))
