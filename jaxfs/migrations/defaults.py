"""What each release took where the user named nothing, and the settings that have come or changed since."""

from collections.abc import Mapping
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
# By class: the options that release 0.1 lacked, with the values that say what it did.
ADDED: dict[str, Values] = {
    "KNN": {"clip_outliers": False},
    "FeatureSelector": {"feature_costs": None, "max_cost": None, "avoid_repeats": None},
}
_RENAMED_SETTINGS = {"auto": {"price": "size_penalty", "toll": "change_penalty"}}


def of_release(release: str) -> Values:
    """The defaults of "0.1" or "0.2", as `written_out` gives today's."""
    return {"objective": {"class": "KNN", "options": _KNN | {"clip_outliers": release != "0.1"}}}


def written_out(objective: Any) -> Values:
    """For a checkpoint or a study, which goes on with this default objective whatever a later one is."""
    return {"objective": {"class": type(objective).__name__, "options": objective.get_params(deep=False)}}


def objective_of(defaults: Mapping[str, Any]) -> Any:
    return find(defaults["objective"]["class"])(**defaults["objective"]["options"])


def renamed(values: Values, names: Mapping[str, str]) -> Values:
    return {names.get(name, name): value for name, value in values.items()}


def settings_of(algorithm: str, settings: Values) -> Values:
    """Those of format 1, under today's names."""
    return renamed(settings, _RENAMED_SETTINGS.get(algorithm, {}))
