"""A study's budget and constraints, for the searches within an estimator that it compares."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from jaxfs.data.aliases import Estimator
from jaxfs.migrations.defaults import objective_of
from jaxfs.selection.consensus import ConsensusSelector
from jaxfs.selection.selector import FeatureSelector
from jaxfs.selection.tuned_tree import TunedC45Classifier

MOST_CELLS = 100_000  # of one table
BUDGET = ("max_evaluations", "population_size")
_CONSTRAINTS = ("patience", "min_features", "max_features")


def limited(estimator: Estimator, limits: Mapping[str, int], defaults: Mapping[str, Any]) -> Estimator:
    """A clone whose searches keep to the study's limits and defaults. Other estimators have none."""
    estimator = clone(estimator)
    for search in searches_in(estimator):
        search.set_params(**_taken_by(search, {**limits, "checkpoint": None}))
        if isinstance(search, FeatureSelector) and search.objective is None:
            search.objective = objective_of(defaults)
    return estimator


def once_dropped(estimator: Estimator, limits: Mapping[str, int]) -> list[str]:
    """The limits that matter here, and that release 0.1 left out: a constraint of 1, and all nested ones."""
    estimator = clone(estimator)
    dropped = {
        key
        for search in searches_in(estimator)
        for key, value in _taken_by(search, limits).items()
        if vars(search)[key] != value and (search is not estimator or (key in _CONSTRAINTS and value == 1))
    }
    return sorted(dropped)


def searches_in(part: object) -> Iterator[BaseEstimator]:
    """At any depth, a grid's candidates included. A consensus is given its default selector on the way."""
    if isinstance(part, ConsensusSelector) and part.selector is None:
        part.selector = FeatureSelector()
    if isinstance(part, FeatureSelector | TunedC45Classifier):
        yield part
    elif hasattr(part, "get_params") and not isinstance(part, type | FrozenEstimator):
        yield from searches_in(part.get_params(deep=False))
    elif isinstance(part, Mapping | list | tuple):
        for each in part.values() if isinstance(part, Mapping) else part:
            yield from searches_in(each)


def _taken_by(search: BaseEstimator, limits: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in limits.items() if key in search.get_params(deep=False)}
