"""`Procedure`: a user's selector on a checked table, to be run on any of its rows.

It is the one way in which `assess`, a consensus, the command and studies redo a selection. Other rows are
dropped before anything is learnt, and an objective written in JAX pads the rest to the whole table's shapes.
So all folds and the final fit share their programs, and an accelerator runs them as one batch.

A batched objective pads a fold of at least 60% of the rows to the whole table's shapes, so the folds and the
final fit share programs.

A CPU takes the folds in turn. An accelerator takes up to 32 that have the same shapes as one batch, for which
`auto` with the k-NN is three programs: the set-up, the first populations and the loop. Inside them the
evaluators of the folds take turns, since a batched product may round otherwise, and a fold's result must not
depend on the others.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from jaxfs.algorithms.learned import by_model
from jaxfs.core.evaluator import Mask, Masks
from jaxfs.core.space import Space
from jaxfs.data.aliases import CV, Estimator, Label, Rows, TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Orders
from jaxfs.data.folds import OVERLAP, Folds, is_fixed
from jaxfs.data.frames import names_and_length
from jaxfs.data.safeguards import INTERPOLATED, OFF, Safeguards
from jaxfs.driver.job import Job, SearchOptions, prepare, space_of
from jaxfs.driver.loops import run_jobs
from jaxfs.driver.result import Result
from jaxfs.objectives.base import Objective, split_notices
from jaxfs.objectives.custom import FunctionObjective
from jaxfs.objectives.fitting import fit, seeded, settled, steps_of
from jaxfs.objectives.model_scorer import ModelScorer, output_names
from jaxfs.objectives.registry import as_objective, with_model
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.scoring import score_notices, settled_score
from jaxfs.selection.choice import chosen
from jaxfs.selection.selector import FeatureSelector, Selector, objective_of, planned_search, safeguards_of
from jaxfs.selection.strategy import Strategy

_SEES_NO_ROWS = (
    "The objective is a function of masks alone, so no rows can be held out from it, and a score on unseen "
    "rows may be too high. Let it take the rows: function(masks, X, y)."
)
_FROZEN = (
    "A FrozenEstimator is fitted already, maybe on the very rows that are to test it. Pass it unfrozen, so "
    "that each fold fits it anew."
)


class Choice(NamedTuple):
    mask: Mask
    search: Result | None  # if the selector has one
    own_merit: Float[np.ndarray, " d"] | None = None  # of a selector that has none
    verdict: str | None = None  # the selector's own
    notices: tuple[str, ...] = ()

    @property
    def merit(self) -> Float[np.ndarray, " d"] | None:
        """Of each column, if the selector ranks the table's own columns."""
        if self.search is None:
            return self.own_merit
        return -self.search.strict_ranking if np.array_equal(self.search.mask, self.mask) else None


@dataclass(frozen=True, eq=False)
class Procedure:
    selector: Estimator
    objective: Objective  # of the `FeatureSelector` within it, if there is one
    dataset: Dataset
    final_estimator: Estimator = None  # these two take the place of the objective's model and score
    scoring: str | Scorer | None = None

    @classmethod
    def of(
        cls,
        selector: Estimator,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        sample_weight: TargetLike = None,
        final_estimator: Estimator = None,
        scoring: str | Scorer | None = None,
        as_fitted: bool = False,
        *,
        time: TargetLike = None,
        safeguards: bool = True,
        cv: CV = None,
    ) -> Self:
        """The table is checked here. `as_fitted` takes the objective that a fitted selector used.

        The safeguards act unless they are off here or in the selector. `cv` is that of any outer folds.
        """
        objective = objective_in(selector, as_fitted)
        guards = replace(_safeguards_in(selector, X, as_fitted), by_time=isinstance(cv, TimeSeriesSplit))
        guards = guards if safeguards is True else replace(guards, acts=safeguards)
        dataset = objective.dataset(X, y, groups, sample_weight, time, guards, (final_estimator, scoring))
        return cls(
            selector,
            objective_in(selector, as_fitted, dataset.target.task),
            dataset,
            final_estimator,
            scoring,
        )

    @cached_property
    def scorer(self) -> ModelScorer:
        """A Pipeline's other steps serve the model too."""
        own, selector = self.objective, self.selector
        others = [clone(step) for _, step in steps_of(selector) if not hasattr(step, "get_support")]
        preprocessing = make_pipeline(*others) if others and isinstance(selector, Pipeline) else None
        own_model = with_model(own, self.dataset.target.task)
        model = own_model if self.final_estimator is None else as_objective(self.final_estimator)
        return ModelScorer(
            self.dataset, model, *settled_score(*self._asked_score, self.dataset), preprocessing
        )

    def scorer_for(self, choice: Choice) -> ModelScorer:
        """With any options that the search picked along with its subset."""
        tuned = choice.search and choice.search.tuned
        if not tuned or self.final_estimator is not None:
            return self.scorer
        return replace(self.scorer, objective=clone(self.objective).set_params(**tuned))

    @property
    def _asked_score(self) -> tuple[str | Scorer | None, Label]:
        return self.objective.scoring if self.scoring is None else self.scoring, self.objective.pos_label

    @property
    def search(self) -> FeatureSelector | None:
        return next(_searches(self.selector), None)

    @cached_property
    def space(self) -> Space:
        """Within a Pipeline, a FeatureSelector's positions are of other columns, so it counts as free."""
        return space_of(
            self.selector if isinstance(self.selector, FeatureSelector) else SearchOptions(),
            self.dataset.names,
        )

    def notices(self) -> Iterator[str]:
        """Of the table, and of running the selector on some of its rows."""
        yield from self.objective.notices(self.dataset)
        yield from score_notices(*self._asked_score, self.dataset)

    def outer_folds(self, cv: CV, seed: int) -> Folds:
        """Splits whose test rows the selection cannot have seen. Without safeguards, doubts are only told."""
        try:
            folds = self.dataset.folds(cv, seed)
        except ValueError as error:
            raise ValueError(f"The outer folds: {error}") from error
        findings, parts = self.dataset.findings, [*_parts(self.selector), *_parts(self.final_estimator)]
        faults = {
            OVERLAP: folds.overlaps,
            INTERPOLATED: findings.is_interpolated,
            _SEES_NO_ROWS: isinstance(self.objective, FunctionObjective) and not self.objective.reads_target,
            _FROZEN: any(map(_has_learnt_the_target, parts)),
        }
        doubts = tuple(filter(faults.get, faults))
        if doubts and findings.acts:
            raise ValueError(f"{doubts[0]} To go on all the same, set {OFF}.")
        return replace(folds, doubts=folds.doubts + doubts)

    def fitted_choice(self) -> Choice:
        """Of a selector that the user has fitted on these columns."""
        check_is_fitted(self.selector)
        names, has_names = self.dataset.names, hasattr(self.dataset.cells.X, "columns")
        seen = tuple(getattr(self.selector, "feature_names_in_", names)) if has_names else names
        if seen != names or self.selector.n_features_in_ != len(names):
            raise ValueError("X must have the columns that the selector was fitted on, in their order.")
        return _choice(self.selector, names)

    def select(self, datasets: Iterable[Dataset], seeds: Iterable[int] | None = None) -> Iterator[Choice]:
        """The selector's choice from each part of the table, with its own seed unless `seeds` are given."""
        template = self._for_other_rows
        selectors: Iterable[BaseEstimator] = map(clone, repeat(template))
        if seeds is not None:
            selectors = (seeded(template, each, only_unset=False) for each in seeds)
        return (
            self._search_each(datasets, selectors) if self._is_one_search else map(_fit, datasets, selectors)
        )

    def check(self, fold: Dataset) -> tuple[str, ...]:
        """Raise now what a search of these rows would raise of its objective. Returns its splits' notices."""
        selector = self._for_other_rows
        if not self._is_one_search:
            return ()
        try:
            return split_notices(planned_search(selector, self.objective, fold)[0].evaluator)
        except ValueError as error:
            raise ValueError(f"Inside an outer fold of {fold.n_rows} rows: {error}") from error

    def for_orders(self, fold: Dataset, seed: int) -> Callable[[Orders], Masks] | None:
        """The selector's masks with the fold's features in each of several orders, if it can batch those."""
        if not self._is_one_search or self.selector.choice is not None:
            return None
        if fold.cells.sparse is not None or self.objective.samples(
            fold
        ):  # then the order decides what is seen
            return None
        selector = seeded(self._for_other_rows, seed, only_unset=False)
        strategy, job = planned_search(selector, self.objective, fold)
        if (masks_of := by_model.for_orders(prepare(job.method, job.problem))) is None:
            return None

        def over_all_columns(orders: Orders) -> Masks:
            masks = np.zeros((len(orders), len(fold.names)), bool)
            masks[:, strategy.columns] = masks_of(orders)
            return masks

        return over_all_columns

    def with_targets_of(self, rows: Rows) -> Self:
        """Each row takes the target and the weight of another."""
        weights = None if self.dataset.weights is None else self.dataset.weights[rows]
        return self._quietly_on(replace(self.dataset, target=self.dataset.target.take(rows), weights=weights))

    def with_features_of(self, rows: Rows) -> Self:
        """Each row takes the features of another."""
        return self._quietly_on(replace(self.dataset, rows=self.dataset.take(rows).rows, given=None))

    def _quietly_on(self, dataset: Dataset) -> Self:
        selector = clone(self.selector)
        for search in _searches(selector):
            search.verbose = False
        return replace(self, selector=selector, dataset=dataset)

    @property
    def _is_one_search(self) -> bool:
        """A subclass with its own `fit` is run through that."""
        return isinstance(self.selector, FeatureSelector) and type(self.selector).fit is FeatureSelector.fit

    @cached_property
    def _for_other_rows(self) -> BaseEstimator:
        if is_fixed(self.objective.cv):
            raise ValueError(
                "The objective's cv names fixed rows, which mean nothing inside an outer fold. "
                "Give it a number of folds or a splitter, and pass the fixed splits as assess's cv."
            )
        selector = clone(self.selector)
        if (search := next(_searches(selector), None)) is not None:
            search.checkpoint = None  # which is that of one search, on all rows
            if not self._is_one_search:
                search.objective = settled(self.objective.settled(self.dataset).given, self.dataset.target)
        for part in _parts(selector):
            if isinstance(part, Selector) and "safeguards" in vars(part):
                part.safeguards = part.safeguards and self.dataset.findings.acts
        return selector

    def _search_each(
        self, datasets: Iterable[Dataset], selectors: Iterable[FeatureSelector]
    ) -> Iterator[Choice]:
        waiting: deque[Strategy] = deque()

        def job_of(dataset: Dataset, selector: FeatureSelector) -> Job:
            strategy, job = planned_search(
                self.selector if dataset is self.dataset else selector, self.objective, dataset
            )
            waiting.append(strategy)
            needs_front = dataset is self.dataset or selector.choice is not None
            return replace(job, problem=replace(job.problem, needs_front=needs_front))

        for outcome in run_jobs(map(job_of, datasets, selectors)):
            strategy = waiting.popleft()
            result = chosen(strategy.finish(outcome), self.selector.choice)
            yield Choice(
                result.mask,
                result,
                notices=(*split_notices(strategy.evaluator), *strategy.notices),
            )


def objective_in(selector: Estimator, as_fitted: bool = False, task: str = "auto") -> Objective:
    if isinstance(selector, type) or not hasattr(selector, "get_feature_names_out"):
        raise ValueError(f"Expected a selector, such as jaxfs.FeatureSelector(), not {selector!r}.")
    search = next(_searches(selector), None)
    if as_fitted and (used := vars(selector).get("objective_") or vars(search or selector).get("objective_")):
        return as_objective(used)
    if search is not None:
        return objective_of(search, task)
    blank = Objective()
    if isinstance(selector, Selector):  # which may say what the task and the nominal columns are
        blank.task, blank.nominal = vars(selector).get("task", "auto"), vars(selector).get("nominal")
    return blank


def finished(choices: Iterable[Choice]) -> Iterator[Choice]:
    """Ctrl-C ends all the searches, since the result of half a search is not that of the selector."""
    for choice in choices:
        if choice.search and choice.search.stop_reason == "interrupted":
            raise KeyboardInterrupt
        yield choice


def _fit(dataset: Dataset, selector: BaseEstimator) -> Choice:
    for _, step in steps_of(selector):
        if dataset.units is not None and hasattr(step, "cv"):
            step.set_params(cv=dataset.folds(step.cv or 5, 0).pairs)  # true to groups and time
    # jaxfs's selectors find a series themselves, unless they are given groups.
    is_ours = any(isinstance(part, Selector) for part in _parts(selector))
    groups = None if is_ours and dataset.groups is None else dataset.units
    with warnings.catch_warnings():
        if not dataset.candidates.all():  # IDs read as zeros
            warnings.filterwarnings("ignore", "Features .* are constant|invalid value encountered in divide")
        fit(selector, dataset.X, dataset.target.y, groups, dataset.weights, dataset.time)
    if any(result.stop_reason == "interrupted" for result in _results(selector)):
        raise KeyboardInterrupt
    choice = _choice(selector, dataset.names)
    return choice._replace(mask=choice.mask & dataset.candidates)


def _choice(selector: BaseEstimator, names: tuple[str, ...]) -> Choice:
    mask = (
        selector.get_support()
        if hasattr(selector, "get_support")
        else np.isin(names, output_names(selector, names))
    )
    if results := _results(selector):
        return Choice(mask, results[-1])
    return Choice(mask, None, _merit(selector, mask), vars(selector).get("verdict_"))


def _results(selector: BaseEstimator) -> list[Result]:
    return [search.result_ for search in _searches(selector) if "result_" in vars(search)]


def _searches(selector: BaseEstimator) -> Iterator[FeatureSelector]:
    return (part for part in _parts(selector) if isinstance(part, FeatureSelector))


def _parts(estimator: Estimator) -> list[object]:
    return [estimator, *estimator.get_params().values()] if isinstance(estimator, BaseEstimator) else []


def _has_learnt_the_target(part: object) -> bool:
    return isinstance(part, FrozenEstimator) and (hasattr(part, "get_support") or hasattr(part, "predict"))


def _safeguards_in(selector: Estimator, X: TableLike, as_fitted: bool) -> Safeguards:
    """In a Pipeline, only names are sure to mean X's columns. What a fitted selector chose is no ID."""
    search, names = next(_searches(selector), None), names_and_length(X)[0]
    acts = all(vars(part).get("safeguards", True) for part in _parts(selector) if isinstance(part, Selector))
    guards = Safeguards(acts)
    if search is not None and not isinstance(selector, Pipeline):
        guards = replace(safeguards_of(search, X), acts=acts)
    elif search is not None and search.keep is not None:
        guards = Safeguards(
            acts, keep=[name for name in np.ravel(np.array(search.keep, object)) if name in names]
        )
    if as_fitted and search is None and vars(selector).get("n_features_in_") == len(names):
        return replace(guards, named=np.flatnonzero(_choice(selector, names).mask).tolist())
    return guards


def _merit(selector: BaseEstimator, mask: Mask) -> Float[np.ndarray, " d"] | None:
    """From the attributes that scikit-learn's selectors and jaxfs's have for it."""
    fitted = vars(selector[-1] if isinstance(selector, Pipeline) else selector)
    for name, sign in ("scores_", 1), ("frequencies_", 1), ("ranking_", -1):
        if np.shape(fitted.get(name)) == mask.shape:
            return rankdata(np.nan_to_num(sign * fitted[name], nan=-np.inf))
    return None
