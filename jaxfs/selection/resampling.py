"""Any selector, fitted afresh on some rows of a table: what `assess` and a consensus both repeat."""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from jaxfs.data.features import take_rows
from jaxfs.data.splits import Rows, draw_splits
from jaxfs.data.target import Target, encode_groups
from jaxfs.driver.result import Result
from jaxfs.objectives import as_objective
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.model_scorer import ModelScorer, output_names
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.wrapper import seeded
from jaxfs.selection.selector import FeatureSelector


class Refitter:
    """`search` is the `FeatureSelector` within the selector, if any, and `examiner` scores as it does."""

    def __init__(
        self,
        selector: Any,
        X: Any,
        y: Any,
        groups: Any = None,
        estimator: Any = None,
        scoring: str | Scorer | None = None,
    ) -> None:
        if isinstance(selector, type) or not hasattr(selector, "get_feature_names_out"):
            raise ValueError(f"Expected a selector, such as jaxfs.FeatureSelector(), not {selector!r}.")
        self._selector = clone(selector)
        parts = [self._selector, *self._selector.get_params().values()]
        self.search = next((part for part in parts if isinstance(part, FeatureSelector)), None)
        objective = as_objective(None if self.search is None else self.search.objective)
        others = [step for _, step in _steps(self._selector) if not hasattr(step, "get_support")]
        preprocessing = make_pipeline(*others) if others and isinstance(selector, Pipeline) else None
        self.examiner = ModelScorer(copy(objective), X, y, estimator, scoring, preprocessing)
        self.groups = encode_groups(groups, len(self.examiner.y))
        if self.search is not None:
            self.search.objective = _for_other_rows(objective, self.examiner.target)
            self.search.checkpoint = None  # which is that of one search, on all rows

    def choose(self, rows: Rows, seed: int | None = None) -> tuple[Bool[np.ndarray, " d"], Result | None]:
        """The selector's choice from these rows, and its search if it has one."""
        selector = clone(self._selector) if seed is None else seeded(self._selector, seed, only_unset=False)
        selector.fit(
            take_rows(self.examiner.X, rows), self.examiner.y[rows], **self._with_groups(selector, rows)
        )
        parts = [selector, *selector.get_params().values()]
        results = [
            part.result_ for part in parts if isinstance(part, FeatureSelector) and hasattr(part, "result_")
        ]
        if any(result.stop_reason == "interrupted" for result in results):
            raise KeyboardInterrupt  # it should end all the fits, not just this one
        return _support(selector, self.examiner.names), results[-1] if results else None

    def check(self, rows: Rows) -> None:
        """Raise now what a search of these rows would raise of its objective."""
        if isinstance(self._selector, FeatureSelector):
            X, y = take_rows(self.examiner.X, rows), self.examiner.y[rows]
            try:
                self._selector.objective.prepare(X, y, None if self.groups is None else self.groups[rows])
            except ValueError as error:
                raise ValueError(f"Inside an outer fold of {len(rows)} rows: {error}") from error

    def _with_groups(self, selector: Any, rows: Rows) -> dict[str, Rows]:
        """The options that give the groups to each step. A step that takes none gets splits for its `cv`."""
        if self.groups is None:
            return {}
        groups, options = encode_groups(self.groups[rows], len(rows)), {}
        target = replace(self.examiner.target, values=self.examiner.target.values[rows])
        for prefix, step in _steps(selector):
            if has_fit_parameter(step, "groups"):
                options[f"{prefix}groups"] = self.groups[rows]
            elif hasattr(step, "cv"):
                step.set_params(cv=draw_splits(step.cv or 5, target, groups, 0).folds)
        return options


def _steps(selector: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The estimators in a Pipeline, however nested, with the prefixes of their options."""
    if isinstance(selector, Pipeline):
        for name, step in selector.steps:
            yield from _steps(step, f"{prefix}{name}__")
    elif hasattr(selector, "fit"):
        yield prefix, selector


def _for_other_rows(objective: Any, target: Target) -> Any:
    """The objective with its task settled, since some rows might be taken for another task than all."""
    if isinstance(objective, FunctionObjective) and not objective.takes_table:
        warnings.warn(
            "The objective is a function of masks alone, so no rows can be held out from it, and a score "
            "on unseen rows may be too high. Let it take the rows: function(masks, X, y).",
            stacklevel=5,
        )
    if isinstance(getattr(objective, "cv", None), list | tuple | PredefinedSplit):
        raise ValueError(
            "The objective's cv names fixed rows, which mean nothing inside an outer fold. "
            "Give it a number of folds or a splitter, and pass the fixed splits as assess's cv."
        )
    if getattr(objective, "pos_label", None) in target.classes:
        objective.set_params(pos_label=target.labels[target.classes.index(objective.pos_label)])
    return objective.set_params(task=target.task) if hasattr(objective, "task") else objective


def _support(selector: Any, names: tuple[str, ...]) -> Bool[np.ndarray, " d"]:
    if hasattr(selector, "get_support"):
        return selector.get_support()
    return np.isin(names, output_names(selector, names))
