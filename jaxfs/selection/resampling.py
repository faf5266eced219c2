"""A selection redone on some rows of a table: the one way for `assess`, a consensus, the command and studies.

A fold gives each row a weight of 0 or 1. Rows of weight zero are dropped before anything is learnt, and an
objective written in JAX pads the rest to the whole table's shapes. So all folds and the final fit share
their programs, and an accelerator runs them as one batch.
"""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from jaxfs.core.constraints import Constraints
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.frames import names_and_length
from jaxfs.data.rows import Sample, Weights
from jaxfs.data.splits import Rows, draw_splits
from jaxfs.data.target import Target, encode_groups
from jaxfs.driver.checkpoint import seed_of
from jaxfs.driver.job import Job, SearchOptions, limits_of
from jaxfs.driver.loops import run_jobs
from jaxfs.driver.result import Result
from jaxfs.objectives import Objective, as_objective
from jaxfs.objectives.fitting import fit, steps_of
from jaxfs.objectives.function import FunctionObjective
from jaxfs.objectives.model_scorer import ModelScorer, output_names
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.wrapper import seeded
from jaxfs.selection.selector import FeatureSelector, Selector
from jaxfs.selection.stages import Selection


class Choice(NamedTuple):
    mask: Mask
    search: Result | None  # if the selector has one
    own_merit: Float[np.ndarray, " d"] | None = None  # of a selector that has none

    @property
    def merit(self) -> Float[np.ndarray, " d"] | None:
        """Of each column, if the selector ranks the table's own columns."""
        if self.search is None:
            return self.own_merit
        return -self.search._places if np.array_equal(self.search.mask, self.mask) else None


class Resampler:
    """`search` is the `FeatureSelector` within the selector, if any, and `scorer` scores as it does."""

    def __init__(
        self,
        selector: Estimator,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        weights: Weights | None = None,
        estimator: Estimator = None,
        scoring: str | Scorer | None = None,
    ) -> None:
        self.scorer = scorer_of(selector, X, y, weights, estimator, scoring)
        self._selector = clone(selector)
        self.search = next(_searches(self._selector), None)
        self.groups = encode_groups(groups, len(self.scorer.y))
        self._sample = Sample(X, self.scorer.y, self.groups, weights)
        if self.search is not None:
            self.search.objective = _for_other_rows(as_objective(self.search.objective), self.scorer.target)
            self.search.checkpoint = None  # which is that of one search, on all rows

    def select(self, row_sets: Iterable[Rows], seeds: Iterable[int] | None = None) -> Iterator[Choice]:
        """The selector's choice from each set of rows, with its own seed unless `seeds` are given."""
        selectors: Iterable[BaseEstimator] = map(clone, repeat(self._selector))
        if seeds is not None:
            selectors = (seeded(self._selector, seed, only_unset=False) for seed in seeds)
        if type(self._selector) is FeatureSelector:
            return self._search(row_sets, selectors)
        return map(self._fit, row_sets, selectors)

    @property
    def limits(self) -> Constraints:
        """Within a Pipeline, a FeatureSelector's positions are of other columns, so it counts as free."""
        options = self._selector if isinstance(self._selector, FeatureSelector) else SearchOptions()
        return limits_of(options, self.scorer.names)[0]

    def with_targets_of(self, rows: Rows) -> Self:
        """Each row takes the target and the weight of another. Searches show no progress."""
        other = copy(self)
        other.scorer, other._selector = self.scorer.with_targets_of(rows), clone(self._selector)
        other._sample = self._sample._replace(y=other.scorer.y, weights=other.scorer.weights)
        for search in _searches(other._selector):
            search.verbose = False
        return other

    def check(self, rows: Rows) -> None:
        """Raise now what a search of these rows would raise of its objective."""
        if isinstance(self._selector, FeatureSelector):
            limits_of(self._selector, self.scorer.names)  # whose errors are not the fold's
            try:
                self._selection(rows, self._selector, 0)
            except ValueError as error:
                raise ValueError(f"Inside an outer fold of {len(rows)} rows: {error}") from error

    def _search(self, row_sets: Iterable[Rows], selectors: Iterable[FeatureSelector]) -> Iterator[Choice]:
        waiting: deque[Selection] = deque()

        def job_of(rows: Rows, selector: FeatureSelector) -> Job:
            waiting.append(self._selection(rows, selector, seed_of(selector)))
            return waiting[-1].job

        for result in run_jobs(map(job_of, row_sets, selectors)):
            result = waiting.popleft().over_all_columns(result)
            yield Choice(result.mask, result)

    def _selection(self, rows: Rows, selector: FeatureSelector, seed: int) -> Selection:
        objective, sparse = self._selector.objective, self.scorer.sparse
        return Selection.of(selector.algorithm, objective, selector, self._sample, seed, rows, sparse)

    def _fit(self, rows: Rows, selector: BaseEstimator) -> Choice:
        if self.groups is not None:
            self._keep_groups_whole(selector, rows)
        fit(selector, self._sample.take(rows))
        if any(result.stop_reason == "interrupted" for result in _results(selector)):
            raise KeyboardInterrupt
        return _choice(selector, self.scorer.names)

    def _keep_groups_whole(self, selector: BaseEstimator, rows: Rows) -> None:
        """A step that takes no groups gets splits for its `cv`."""
        groups = encode_groups(self._sample.groups[rows], len(rows))
        target = self.scorer.target.take(rows)
        for _, step in steps_of(selector):
            if hasattr(step, "cv") and not has_fit_parameter(step, "groups"):
                step.set_params(cv=draw_splits(step.cv or 5, target, groups, 0).folds)


def scorer_of(
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    weights: Weights | None = None,
    estimator: Estimator = None,
    scoring: str | Scorer | None = None,
) -> ModelScorer:
    """With the model and the score of the selector's objective, if it has one."""
    if isinstance(selector, type) or not hasattr(selector, "get_feature_names_out"):
        raise ValueError(f"Expected a selector, such as jaxfs.FeatureSelector(), not {selector!r}.")
    selector = clone(selector)
    others = [step for _, step in steps_of(selector) if not hasattr(step, "get_support")]
    preprocessing = make_pipeline(*others) if others and isinstance(selector, Pipeline) else None
    if (search := next(_searches(selector), None)) is not None:
        options: object = as_objective(search.objective)
    else:  # a selector of jaxfs's may say what the task and the nominal columns are
        options = selector if isinstance(selector, Selector) else BaseEstimator()
    return ModelScorer(options, X, y, estimator, scoring, preprocessing, weights)


def finished(choices: Iterable[Choice]) -> Iterator[Choice]:
    """Ctrl-C ends all the searches, since the result of half a search is not that of the selector."""
    for choice in choices:
        if choice.search and choice.search.stop_reason == "interrupted":
            raise KeyboardInterrupt
        yield choice


def fitted_choice(selector: BaseEstimator, X: TableLike) -> Choice:
    """Of a selector that the user has fitted on these columns."""
    check_is_fitted(selector)
    names = names_and_length(X)[0]
    seen = tuple(getattr(selector, "feature_names_in_", names)) if hasattr(X, "columns") else names
    if seen != names or selector.n_features_in_ != len(names):
        raise ValueError("X must have the columns that the selector was fitted on, in their order.")
    return _choice(selector, names)


def _choice(selector: BaseEstimator, names: tuple[str, ...]) -> Choice:
    mask, results = _support(selector, names), _results(selector)
    return Choice(mask, results[-1]) if results else Choice(mask, None, _merit(selector, mask))


def _results(selector: BaseEstimator) -> list[Result]:
    return [search.result_ for search in _searches(selector) if "result_" in vars(search)]


def _searches(selector: BaseEstimator) -> Iterator[FeatureSelector]:
    return (part for part in [selector, *selector.get_params().values()] if isinstance(part, FeatureSelector))


def _for_other_rows(objective: Objective, target: Target) -> Objective:
    """The objective with its task settled, since some rows might be taken for another task than all."""
    if isinstance(objective, FunctionObjective) and not objective.takes_table:
        warnings.warn(
            "The objective is a function of masks alone, so no rows can be held out from it, and a score "
            "on unseen rows may be too high. Let it take the rows: function(masks, X, y).",
            stacklevel=5,
        )
    options = objective.get_params(deep=False) if isinstance(objective, BaseEstimator) else {}
    if isinstance(options.get("cv"), list | tuple | PredefinedSplit):
        raise ValueError(
            "The objective's cv names fixed rows, which mean nothing inside an outer fold. "
            "Give it a number of folds or a splitter, and pass the fixed splits as assess's cv."
        )
    settled = {"task": target.task} if "task" in options else {}
    if options.get("pos_label") in target.classes:
        settled["pos_label"] = target.labels[target.classes.index(options["pos_label"])]
    return objective.set_params(**settled) if isinstance(objective, BaseEstimator) else objective


def _merit(selector: BaseEstimator, mask: Mask) -> Float[np.ndarray, " d"] | None:
    """From the attributes that scikit-learn's selectors and jaxfs's have for it."""
    fitted = vars(selector[-1] if isinstance(selector, Pipeline) else selector)
    for name, sign in ("scores_", 1), ("frequencies_", 1), ("ranking_", -1):
        if np.shape(fitted.get(name)) == mask.shape:
            return rankdata(np.nan_to_num(sign * fitted[name], nan=-np.inf))
    return None


def _support(selector: BaseEstimator, names: tuple[str, ...]) -> Mask:
    if hasattr(selector, "get_support"):
        return selector.get_support()
    return np.isin(names, output_names(selector, names))
