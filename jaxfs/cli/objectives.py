"""The objective that `jaxfs select`'s flags describe."""

import argparse

from sklearn.model_selection import TimeSeriesSplit

from jaxfs import CFS, KNN, Consistency, Linear, Wrapper
from jaxfs._utils.options import Options
from jaxfs.data.target import Target

_KINDS = {
    "knn": KNN(),
    "linear": Linear(),
    "boosting": Wrapper(None),
    "cfs": CFS(),
    "consistency": Consistency(),
}


def objective_of(arguments: argparse.Namespace, target: Target) -> Options:
    name = arguments.objective or ("knn" if target.events is None else "linear")
    options, defaults = _options(arguments, target), Linear().get_params() | KNN().get_params()
    options = {option: value for option, value in options.items() if value != defaults[option]}
    for option in options:
        if name not in (takers := [each for each, kind in _KINDS.items() if option in kind.get_params()]):
            raise ValueError(
                f"--{option.replace('_', '-')} is for --objective {' or '.join(takers)}, not {name}."
            )
    if name == "knn" and arguments.clip_outliers is None:
        options["clip_outliers"] = arguments.scale is None and arguments.winsorize is None
    if name == "boosting":
        from jaxfs.objectives.boosting import boosting_model  # which is slow to import

        options["estimator"] = boosting_model(target)
    if arguments.time is not None and "cv" in _KINDS[name].get_params():
        options["cv"] = by_time(arguments.cv, "--cv")
    if arguments.alpha is not None:
        options["alpha"] = arguments.alpha
    task = target.task if target.values.ndim > 1 else arguments.task
    return type(_KINDS[name])(task=task, **options)


def by_time(cv: int | float | str, flag: str) -> TimeSeriesSplit:
    if cv != "auto" and not (isinstance(cv, int) and cv >= 2):
        raise ValueError(f"With --time, {flag} takes a number of folds, at least 2, not {cv}.")
    return TimeSeriesSplit(5 if cv == "auto" else cv)


def _options(arguments: argparse.Namespace, target: Target) -> dict[str, object]:
    as_given = "n_neighbors", "cv", "scoring", "scale_per_fold", "winsorize", "penalty"
    return {option: vars(arguments)[option] for option in as_given} | {
        "scale": None if arguments.scale == "none" else arguments.scale or "minmax",
        "clip_outliers": bool(arguments.clip_outliers),
        "memory_budget": arguments.memory_budget and arguments.memory_budget * 2**20,
        "pos_label": {str(label): label for label in target.classes}.get(
            arguments.pos_label, arguments.pos_label
        ),
    }
