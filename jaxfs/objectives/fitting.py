"""Fitting a user's estimator with groups and row weights, whether or not metadata routing is on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.target import Target
from jaxfs.objectives.conventions import cloned, taking_labels

WEIGHT = "sample_weight"


def fit(
    estimator: Estimator,
    X: TableLike,
    y: TargetLike,
    groups: TargetLike = None,
    weights: TargetLike = None,
    time: TargetLike = None,
) -> Estimator:
    """The weights go to a Pipeline's model and selectors, and groups and time to each step that takes them.

    Where the user has routed the weights to some step, scikit-learn's routing decides. The model to predict
    with is the one that is returned.
    """
    model = taking_labels(estimator, y)
    given = {
        name: each
        for name, each in {"groups": groups, "time": time, WEIGHT: weights}.items()
        if each is not None
    }
    if not given:
        return model.fit(X, y)
    if get_config()["enable_metadata_routing"] and WEIGHT in given and not _is_unrouted(estimator):
        asked = get_routing_for_object(estimator).consumes("fit", given)
        return model.fit(X, y, **{name: given[name] for name in asked})
    options: dict[str, np.ndarray] = {}
    for prefix, step in steps_of(estimator):
        if time is not None and has_fit_parameter(step, "time"):
            options[f"{prefix}time"] = time
        if groups is not None and has_fit_parameter(step, "groups"):
            options[f"{prefix}groups"] = groups
        elif groups is not None and _splits_by_groups(step):
            step.set_params(cv=list(step.cv.split(groups, y, groups)))  # not all such models take groups
        if weights is not None and (hasattr(step, "get_support") or not _is_preprocessing(step)):
            options |= {prefix + name: weights for name in _names_for_weights(step)}
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **options)


def seeded(estimator: Estimator, seed: int, only_unset: bool = True) -> Estimator:
    """A clone with `seed` as every `random_state` within it."""
    return set_seeds(cloned(estimator), seed, only_unset)


def set_seeds(estimator: Estimator, seed: int, only_unset: bool = True) -> Estimator:
    names = [name for name, value in estimator.get_params().items() if value is None or not only_unset]
    return estimator.set_params(
        **{name: seed for name in names if name.rpartition("__")[2] == "random_state"}
    )


def settled(objective: Any, target: Target) -> Any:
    """For fitting on `target.y` of some rows, which might be taken for another task than all."""
    if not isinstance(objective, BaseEstimator):
        return objective
    options = objective.get_params(deep=False)
    changes = {"task": target.task} if "task" in options else {}
    if options.get("pos_label") in target.classes:
        changes["pos_label"] = target.labels[target.classes.index(options["pos_label"])]
    return clone(objective).set_params(**changes) if changes else objective


def steps_of(estimator: Estimator, prefix: str = "") -> Iterator[tuple[str, Estimator]]:
    """The estimators in a Pipeline, however nested, with the prefixes of their options."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from steps_of(step, f"{prefix}{name}__")
    elif hasattr(estimator, "fit"):
        yield prefix, estimator


def _splits_by_groups(step: Estimator) -> bool:
    return bool(get_routing_for_object(getattr(step, "cv", None)).consumes("split", ["groups"]))


def _is_preprocessing(step: Estimator) -> bool:
    return not hasattr(step, "predict") and not hasattr(step, "decision_function")


def _names_for_weights(model: Estimator) -> list[str]:
    if has_fit_parameter(model, WEIGHT):
        return [WEIGHT]
    if isinstance(model, TransformedTargetRegressor):
        inner = model.regressor
    elif isinstance(model, GridSearchCV | RandomizedSearchCV | SelectFromModel) or type(model) is RFE:
        inner = model.estimator
    else:
        return []
    return [prefix + name for prefix, last in [*steps_of(inner)][-1:] for name in _names_for_weights(last)]


def _is_unrouted(estimator: Estimator) -> bool:
    parts = [
        part for part in (estimator, *estimator.get_params().values()) if has_fit_parameter(part, WEIGHT)
    ]
    requests = (getattr(get_routing_for_object(part), "fit", None) for part in parts)
    return all(request is None or request.requests.get(WEIGHT) is None for request in requests)
