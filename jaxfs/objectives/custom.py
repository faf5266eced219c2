"""A user's own function, or their own object with `prepare`, as the objective."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jaxtyping import Array
from sklearn.base import BaseEstimator

from jaxfs.core.evaluator import Description, Evaluator, Mask
from jaxfs.core.function import FunctionEvaluator, Names
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Source, TableFunction
from jaxfs.objectives.base import Objective
from jaxfs.objectives.fitting import settled


@dataclass(eq=False, repr=False)
class FunctionObjective(Objective):
    """`function(masks)` or `function(masks, X, y)` gives one fitness for each of bool[P, D] masks.

    X is the table scaled from 0 to 1 in float32, and y holds class codes from 0, or the regression target.
    """

    function: Callable[..., Any]

    label = "A function"
    takes_several_targets = True
    allows_screening = False  # it may know its columns by position

    @property
    def reads_target(self) -> bool:  # type: ignore[override]
        try:
            inspect.signature(self.function).bind("masks")
        except TypeError:
            return True
        return False

    def evaluator(self, dataset: Dataset, folds: None) -> Evaluator:
        if not self.reads_target:
            return FunctionEvaluator.of(self.function, len(dataset.names), Names(Description(dataset.names)))
        source = Source(dataset, self.scaling, Description(dataset.names, dataset.target.task))
        data = jax.device_put((source.table.values, dataset.target.values))
        function = jax.tree_util.Partial(_on_table, jax.tree_util.Partial(self.function), *data)
        return TableFunction.of(function, len(dataset.names), source)  # type: ignore[arg-type]


def _on_table(function: Callable[..., Any], X: Array, y: Array, masks: Array) -> Any:
    return function(masks, X, y)


@dataclass(eq=False, repr=False)
class CustomObjective(Objective):
    """It gets the table as it was given, and checks that itself. Its options count if jaxfs has such ones."""

    inner: Any

    takes_table_as_given = True
    reads_target = allows_screening = False

    def __post_init__(self) -> None:
        for name in "cv", "scoring", "task", "nominal", "pos_label":
            if hasattr(self.inner, name):
                setattr(self, name, getattr(self.inner, name))
        self.has_model = (
            self.inner.has_model if isinstance(self.inner, Objective) else hasattr(self.inner, "model")
        )
        self.takes_weights = "sample_weight" in inspect.signature(self.inner.prepare).parameters

    @property
    def given(self) -> Any:
        return self.inner

    @property
    def label(self) -> str:
        return type(self.inner).__name__

    def model(self, task: str, names: Sequence[str], mask: Mask) -> BaseEstimator:
        return self.inner.model(task, names, mask)

    def folds(self, dataset: Dataset, seed: int) -> int:
        """It draws its own, from the seed."""
        return seed

    def evaluator(self, dataset: Dataset, folds: int) -> Evaluator:
        """The blocks of a series, and any groups that were found, reach it as its groups."""
        units, is_whole = dataset.units, self.takes_weights or dataset.kept is None
        if dataset.given is not None and is_whole and dataset.candidates.all():
            objective, (X, y, groups, weights) = self.inner, dataset.given
            if units is not None and units is not dataset.stated.groups:
                groups = units if dataset.places is None else units[dataset.places]
        else:
            objective = settled(self.inner, dataset.target)
            X, y, groups, weights = dataset.X, dataset.target.y, units, dataset.weights
        if self.takes_weights and weights is not None:
            return objective.prepare(X, y, groups, folds, sample_weight=weights)
        return objective.prepare(X, y, groups, folds)
