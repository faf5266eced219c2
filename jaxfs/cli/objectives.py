"""The objective that `jaxfs select`'s flags describe."""

import argparse

from sklearn.base import clone

from jaxfs import CFS, KNN, Consistency, Kernel, Linear, NaiveBayes, Wrapper
from jaxfs.data.target import Target
from jaxfs.objectives import registry
from jaxfs.objectives.base import Objective

_KINDS = {
    "kernel": Kernel(),
    "knn": KNN(),
    "linear": Linear(),
    "naive-bayes": NaiveBayes(),
    "boosting": Wrapper(None),
    "cfs": CFS(),
    "consistency": Consistency(),
}
_UNSET = {"cv": "auto", "scale_per_fold": False}  # any other flag is None


def objective_of(arguments: argparse.Namespace, target: Target) -> Objective | None:
    """None for the library's default."""
    options = {
        option: value for option, value in _options(arguments, target).items() if value != _UNSET.get(option)
    }
    default = registry.default_objective(arguments.algorithm == "auto", target.task)
    if target.events is None:
        default = registry.objective_with(options, arguments.algorithm == "auto")
    name = arguments.objective or type(default).__name__.lower()
    if name == "linear" and "clip_outliers" in options:
        options["impute_outliers"] = options.pop("clip_outliers")
    for option in options:
        if name not in (takers := [each for each, kind in _KINDS.items() if option in kind.get_params()]):
            raise ValueError(
                f"--{'neighbor-' * (option == 'weights')}{option.replace('_', '-')} is for --objective "
                f"{' or '.join(takers)}, not {name}."
            )
    if arguments.alpha is not None:
        options["alpha"] = arguments.alpha
    if arguments.task != "auto" or target.values.ndim > 1:
        options["task"] = target.task
    if arguments.objective is None:
        return default.set_params(**_for_knn(options)) if options else None
    objective = registry.boosting(target) if name == "boosting" else clone(_KINDS[name])
    return objective.set_params(**_for_knn(options))


def _for_knn(options: dict[str, object]) -> dict[str, object]:
    """A scaling that the user names is taken as it is."""
    if "scale" not in options:
        return options
    return (
        {"clip_outliers": False}
        | options
        | {"scale": None if options["scale"] == "none" else options["scale"]}
    )


def _options(arguments: argparse.Namespace, target: Target) -> dict[str, object]:
    as_given = (
        "metric",
        "cv",
        "scoring",
        "scale_per_fold",
        "winsorize",
        "penalty",
        "scale",
        "clip_outliers",
    )
    return {option: vars(arguments)[option] for option in as_given} | {
        "n_neighbors": counts[0] if len(counts := arguments.n_neighbors or [None]) == 1 else counts,
        "weights": arguments.neighbor_weights,
        "memory_budget": arguments.memory_budget and arguments.memory_budget * 2**20,
        "pos_label": {str(label): label for label in target.classes}.get(
            arguments.pos_label, arguments.pos_label
        ),
    }
