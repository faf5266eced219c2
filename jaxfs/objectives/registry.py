"""The objectives by name, the defaults, and what a user's `objective` stands for."""

from collections.abc import Collection
from typing import Any

from jaxfs.core.evaluator import Evaluator
from jaxfs.data.target import SURVIVAL, Target
from jaxfs.objectives import bayes, filters, kernel, knn, linear, wrapper
from jaxfs.objectives.base import Objective
from jaxfs.objectives.custom import CustomObjective, FunctionObjective
from jaxfs.objectives.wrapper.boosting import boosting_model

OBJECTIVES: dict[str, Any] = {
    "kernel": kernel.Kernel,
    "knn": knn.KNN,
    "linear": linear.Linear,
    "naive_bayes": bayes.NaiveBayes,
    "cfs": filters.CFS,
    "consistency": filters.Consistency,
}


def default_objective(for_auto: bool = False, task: str = "auto") -> Objective:
    """Wherever the user names none. Any other algorithm than `auto` keeps the k-NN of its paper."""
    if task == SURVIVAL:
        return linear.Linear()
    return kernel.Kernel() if for_auto else knn.KNN()


def objective_with(options: Collection[str], for_auto: bool) -> Objective:
    """The default, for a user who sets these options of it. One that only the k-NN has implies that."""
    default = default_objective(for_auto)
    return default if set(options) <= set(default.get_params()) else default_objective()


def boosting(target: Target) -> Objective:
    return wrapper.Wrapper(boosting_model(target))


def with_model(objective: Objective, task: str) -> Objective:
    """The objective, or if it predicts nothing, the one whose model scores its choice on unseen rows."""
    if objective.has_model:
        return objective
    return default_objective(task=task)


def as_objective(given: Any) -> Objective:
    if given is None:
        return default_objective()
    if isinstance(given, Evaluator):
        raise ValueError("objective is an evaluator, which is tied to its rows. Give it to jaxfs.search.")
    if not isinstance(given, type):
        if isinstance(given, Objective) and type(given).prepare is Objective.prepare:
            return given
        if hasattr(given, "prepare"):
            return CustomObjective(given)
        if hasattr(given, "fit"):
            return wrapper.Wrapper(given)
        if callable(given):
            return FunctionObjective(given)
    raise ValueError(f"objective must be one such as jaxfs.KNN(), an estimator or a function, not {given!r}.")
