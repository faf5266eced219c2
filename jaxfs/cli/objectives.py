"""The objective that `jaxfs select`'s flags describe."""

import argparse

from sklearn.base import clone

from jaxfs import CFS, KNN, Consistency, Linear, Wrapper
from jaxfs.data.target import Target
from jaxfs.objectives import registry
from jaxfs.objectives.base import Objective

_KINDS = {
    "knn": KNN(),
    "linear": Linear(),
    "boosting": Wrapper(None),
    "cfs": CFS(),
    "consistency": Consistency(),
}


def objective_of(arguments: argparse.Namespace, target: Target) -> Objective | None:
    """None for the library's default."""
    name = arguments.objective or ("knn" if target.events is None else "linear")
    options, defaults = _options(arguments, target), Linear().get_params() | KNN().get_params()
    options = {option: value for option, value in options.items() if value != defaults[option]}
    if name == "linear" and "clip_outliers" in options:
        options["impute_outliers"] = options.pop("clip_outliers")
    for option in options:
        if name not in (takers := [each for each, kind in _KINDS.items() if option in kind.get_params()]):
            raise ValueError(
                f"--{option.replace('_', '-')} is for --objective {' or '.join(takers)}, not {name}."
            )
    if arguments.alpha is not None:
        options["alpha"] = arguments.alpha
    if arguments.task != "auto" or target.values.ndim > 1:
        options["task"] = target.task
    if name == "knn" and arguments.clip_outliers is None:
        if not options and arguments.scale is None:
            return None
        options["clip_outliers"] = arguments.scale is None and arguments.winsorize is None
    objective = registry.boosting(target) if name == "boosting" else clone(_KINDS[name])
    return objective.set_params(**options)


def _options(arguments: argparse.Namespace, target: Target) -> dict[str, object]:
    as_given = "n_neighbors", "cv", "scoring", "scale_per_fold", "winsorize", "penalty"
    return {option: vars(arguments)[option] for option in as_given} | {
        "scale": None if arguments.scale == "none" else arguments.scale or "minmax",
        "clip_outliers": arguments.clip_outliers,
        "memory_budget": arguments.memory_budget and arguments.memory_budget * 2**20,
        "pos_label": {str(label): label for label in target.classes}.get(
            arguments.pos_label, arguments.pos_label
        ),
    }
