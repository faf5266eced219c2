"""Any selector, fitted afresh on some rows of a table: what `assess` and a consensus both repeat."""

import warnings
from copy import copy
from typing import Any

import numpy as np
from jaxtyping import Bool
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import has_fit_parameter

from jaxfs.data.features import take_rows
from jaxfs.data.splits import Rows
from jaxfs.data.target import Target, encode_groups
from jaxfs.objectives import as_objective
from jaxfs.objectives.examiner import Examiner
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.wrapper import seeded
from jaxfs.selector import FeatureSelector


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
        self.examiner = Examiner(copy(objective), X, y, estimator, scoring)
        self.groups = encode_groups(groups, len(self.examiner.y))
        if self.search is not None:
            self.search.objective = _for_other_rows(objective, self.examiner.target)

    def choose(self, rows: Rows, seed: int | None = None) -> tuple[Bool[np.ndarray, " d"], float | None]:
        """The selector's choice from these rows, and its search score if it has one."""
        selector = clone(self._selector) if seed is None else seeded(self._selector, seed, only_unset=False)
        selector.fit(take_rows(self.examiner.X, rows), self.examiner.y[rows], **self._groups_option(rows))
        parts = [selector, *selector.get_params().values()]
        results = [
            part.result_ for part in parts if isinstance(part, FeatureSelector) and hasattr(part, "result_")
        ]
        if any(result.stop_reason == "interrupted" for result in results):
            raise KeyboardInterrupt  # it should end all the fits, not just this one
        return _support(selector, self.examiner.names), results[-1].search_score if results else None

    def check(self, rows: Rows) -> None:
        """Raise now what a search of these rows would raise of its objective."""
        if isinstance(self._selector, FeatureSelector):
            X, y = take_rows(self.examiner.X, rows), self.examiner.y[rows]
            try:
                self._selector.objective.prepare(X, y, **self._groups_option(rows))
            except ValueError as error:
                raise ValueError(f"Inside an outer fold of {len(rows)} rows: {error}") from error

    def _groups_option(self, rows: Rows) -> dict[str, Rows]:
        if self.groups is None:
            return {}
        steps = [(f"{name}__groups", step) for name, step in getattr(self._selector, "steps", ())]
        takers = [("groups", self._selector), *steps]
        return {name: self.groups[rows] for name, part in takers if has_fit_parameter(part, "groups")}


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
    chosen = selector.get_feature_names_out(getattr(selector, "feature_names_in_", names))
    if not np.isin(chosen, names).all():
        raise ValueError(f"Expected a selector, but {type(selector).__name__} makes new columns.")
    return np.isin(names, chosen)
