"""`FeatureSelector`: a search as a scikit-learn transformer."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs._utils.options import Options
from jaxfs._utils.text import warn
from jaxfs.core.algorithm import Method
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.frames import (
    as_frame,
    as_typed_frame,
    check_columns,
    names_and_length,
    record_columns,
    take_columns,
)
from jaxfs.data.safeguards import Safeguards
from jaxfs.data.sparse import is_sparse
from jaxfs.driver.checkpoint import begun_with, is_resuming, seed_of
from jaxfs.driver.front import Subset
from jaxfs.driver.job import Job, SearchOptions, space_of
from jaxfs.driver.loops import run_job
from jaxfs.driver.result import Result
from jaxfs.migrations import defaults
from jaxfs.objectives.base import Objective, split_notices
from jaxfs.objectives.registry import as_objective, default_objective, objective_with
from jaxfs.selection.choice import Rule, check_rule, chosen, rule_of
from jaxfs.selection.strategy import Strategy, strategy_for


class Selector(SelectorMixin, Options):
    """What scikit-learn needs of a selector whose `fit` sets `support_`."""

    support_: Bool[np.ndarray, " d"]

    def transform(self, X: TableLike) -> TableLike:
        """Keep the chosen columns. With `set_output`, a frame's columns keep their types.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            With the columns of `fit`, in their order.
        """
        if not hasattr(X, "columns"):
            return super().transform(as_frame(X).infer_objects().to_numpy() if isinstance(X, list) else X)
        check_columns(self, X)
        # scikit-learn has no public way to ask what `set_output` and its settings have chosen.
        row = pd.DataFrame(np.zeros((1, self.n_features_in_)), columns=vars(self).get("feature_names_in_"))
        output, chosen = super().transform(row), take_columns(X, self.support_)
        if not isinstance(output, np.ndarray):
            return as_typed_frame(chosen) if isinstance(output, pd.DataFrame) else chosen
        frame = as_frame(X)
        if is_sparse(frame).any():  # of which scikit-learn might make every column dense
            return take_columns(frame, self.support_).to_numpy()
        if all(dtype.kind in "iufb" for dtype in frame.dtypes):
            return super().transform(X)
        return take_columns(frame, self.support_).to_numpy()

    @contextmanager
    def _fitting(self, X: TableLike) -> Iterator[None]:
        """Refuse bad column names before the work, but record them only once it has succeeded."""
        validate_data(BaseEstimator(), X, skip_check_array=True)
        yield
        record_columns(self, X)

    def _get_support_mask(self) -> Bool[np.ndarray, " d"]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False)
class FeatureSelector(Selector, SearchOptions):
    """Keep the columns that a search finds best.

    Parameters
    ----------
    algorithm : str or algorithm, default="auto"
        One of `jaxfs.algorithms.names()`, or one with settings, such as `algorithms.becsa(beta0=1.5)`.
    objective : objective, estimator or function, optional
        What scores a subset. By default `Kernel()` under "auto", `KNN()` under any other
        algorithm, and `Linear()` in survival. An estimator stands for `Wrapper(estimator)`.
        A function maps `(masks)` or `(masks, X, y)` to each mask's fitness.
    population_size : int, default=30
        The masks in a generation.
    max_evaluations : int, optional
        The masks that each run proposes. By default the algorithm's own budget, mostly 100 iterations.
    n_runs : int, default=1
        Independent runs on the same splits. The result is the best; `result_.runs` has them all.
    random_state : int or jax.random key, optional
        Seeds both the objective's splits and the search. By default one is drawn: see `result_.seed`.
    max_time : float, optional
        Seconds, compiling included, after which no further iteration starts.
    patience : int, optional
        Stop a run after this many iterations without improvement.
    min_features : int, default=1
        The smallest size of a subset. A feature group counts as one, and kept features count too.
    max_features : int, optional
        The largest size.
    keep : names or positions, optional
        Columns that every subset holds.
    feature_groups : lists of names or positions, optional
        Columns that enter and leave together. The lists may be the values of a dict.
    feature_costs : dict, Series or list of D numbers, optional
        The cost of each column, or of a feature group by its name. A group is paid for once. A tuple of
        columns as a key is a cost that they share, which is paid once if any is chosen. In the fitness,
        a subset's share of the total cost takes the place of its share of the columns.
    max_cost : float, optional
        The most that a subset may cost.
    avoid_repeats : bool, optional
        Move a mask that was proposed before to a near one that is new, and finish once none is left. By
        default only "memetic" and "auto" do. Sequential searches ignore it.
    callback : function, optional
        Gets the `Result` so far after each iteration. The search stops if it returns True.
    verbose : bool, default=False
        Show a progress bar on standard error.
    devices : "all", int or list of `jax.devices()`, optional
        Share the scoring among these, on all hosts of `jax.distributed`. The result is that of one device.
    checkpoint : path, optional
        A file to keep the scores in. The same call resumes from it, and ends as an unbroken search would.
    safeguards : bool, default=True
        Leave out IDs, keep copies and each subject's rows on one side of every split, split a series by time
        or in blocks, and stop at a copy of the target. With False, the table is taken as it is.
    choice : "knee", int or dict, optional
        Keep another subset that the search saw than its best: the knee of the Pareto front, the fittest of at
        most so many columns, `{"size": n}` for the largest of those, or `{"cost": c}` for the most accurate
        within that cost. `choose` sets it.

    Attributes
    ----------
    support_ : bool array
        The chosen columns.
    ranking_ : int array
        1 for the chosen columns, then 2, 3 and so on by how often the search's best subsets held them.
        No two others tie.
    objective_ : objective
        The one that the search used, with a default written out. `Model` and the report go by it.
    result_ : Result
        The search.
    search_score_ : float
        The subset's score on the rows that guided the search. For its accuracy, use `jaxfs.assess`.

    Notes
    -----
    On a long table the search uses a sample, and its best subsets are then compared on more rows. Samples are
    stratified, and keep at least 30 rows of a rare class. That depends on the objective and the number of
    rows:

    - `Linear`, ridge by R², MSE or RMSE: Over 10,000 rows. Every row, through sums of products.
    - Any other `Linear`, with a number or `"auto"` as `cv`: 20,000 rows. A sample of 10,000. The best subsets
      are compared on 40,000 rows, 160,000 and so on while that is under half of the table, and then on every
      row.
    - `KNN` with `cv="auto"`: 2,000 rows. A sample of 1,500. The best subsets are compared by leave-one-out on
      up to 6,000 rows. From 12,000 rows, they are compared again on up to 24,000, of which a third is held
      out, unless there are under 30 groups.

    Comparing on more rows. Up to 64 subsets are compared for each run: the search's choice, the best of its
    front, subsets one change away, and the prefixes of the search's ranking and of that by correlation with
    the target. The best quarter goes on to the next sample. For `Linear`, forward steps by least squares on
    all of that sample's rows add their subsets, which brings in features too weak for a small sample to show.

    - Subsets are compared by what the search minimised. `auto` keeps its `size_penalty` and drops its
      `change_penalty`. Under `Linear` it keeps the size that it chose, unless `max_features` leaves room for
      more.
    - `mask`, `error`, `fitness` and `search_score` are of the last sample. `history` and `front` stay those
      of the search, so the choice may be on no front. `choose` gives a subset of the front with the search's
      scores, and `validation` and `n_rows` to match.
    - `max_time` is checked before each sample, and Ctrl-C keeps the choice so far. A callback that stops the
      search also skips the comparison. A sample that the score does not suit, such as one whose test rows
      lack a class, ends the comparison with a warning.
    - A k-NN's samples end at 24,000 rows, since its cost is its training rows times its test rows.

    A sparse table of over 16.8 million cells is screened by correlation with the target. The best 1,000
    columns survive, or as few as 100 above 33,000 rows, with those of `keep`, their feature groups and any
    dense columns.

    - Screening sees one column at a time, so it misses one that matters only together with another. Name such
      columns in `keep` or `feature_groups`.
    - It reads a missing value as 0.
    - In the fitness, the share of the features or of their cost is that among the survivors.
    - The survivors were picked on the rows that guide the search, so the search score is higher still. Use
      `assess`.
    - A function or an objective of your own gets the table as it is. `Wrapper` gets the survivors in sparse
      form.
    - For the score of all features, `assess` fits its k-NN, ridge or logistic regression on the sparse
      matrix, with columns scaled but not clipped, and read as screening reads them. A Cox model needs them
      dense.

    A step that would need more than 1.07 billion sparse cells dense, such as `KNN().prepare`, refuses at once
    and gives the size.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> selector = jaxfs.FeatureSelector(max_features=1, random_state=0).fit(X, y)
    >>> selector.get_feature_names_out().tolist(), selector.transform(X).shape
    (['petal width (cm)'], (150, 1))
    """

    algorithm: str | Method = "auto"
    objective: Any = None
    _: KW_ONLY
    safeguards: bool = True
    choice: Rule | None = None

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        sample_weight: TargetLike = None,
        time: TargetLike = None,
    ) -> Self:
        """Search for the best subset.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features. Text, categories, dates and missing values are welcome. A large sparse table is
            first screened down to the columns that correlate most with y.
        y : array of shape (n_rows,) or (n_rows, n_targets)
            Class labels; one or several regression targets; or, for `Linear` and `Wrapper`, scikit-survival's
            structured array of events and times.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        sample_weight : array of shape (n_rows,), optional
            Each row's weight in the score, and in the model if that takes weights. Nothing is learnt from a
            row of weight zero.
        time : array of shape (n_rows,), optional
            Numbers or dates. Each split then tests on later rows than it trains on. With `groups`, those are
            the later rows of other groups.
        """
        with self._fitting(X):
            acts = self.safeguards and begun_with(self).get("safeguards", True)
            guards = replace(safeguards_of(self, X), acts=acts)
            dataset = objective_to_search(self).dataset(X, y, groups, sample_weight, time, guards)
            objective = objective_to_search(self, dataset.target.task)
            strategy, job = planned_search(self, objective, dataset)
            warn([*objective.notices(dataset), *split_notices(strategy.evaluator)])
            result = chosen(strategy.finish(run_job(job)), self.choice)
        self.objective_ = objective.settled(dataset).given
        self._adopt(result)
        warn(strategy.notices)
        return self

    def choose(self, subset: Subset | Rule) -> Self:
        """Keep another subset that the search saw, without searching again.

        The rule behind it becomes the option `choice`, which each later `fit` and each outer fold applies.

        Parameters
        ----------
        subset : subset, "knee", int or dict
            A value of `choice`, or one of `result_.front` or `result_.pareto_front`. The rule for such a
            subset is the knee if it is that, and otherwise its cost or its size.
        """
        check_is_fitted(self)
        if not isinstance(subset, Subset):
            return self._adopt(chosen(self.result_, subset)).set_params(choice=subset)
        self._adopt(self.result_.with_subset(subset))
        return self.set_params(choice=rule_of(self.result_))

    def _adopt(self, result: Result) -> Self:
        self.result_, self.support_, self.search_score_ = result, result.mask, result.search_score
        return self

    def __sklearn_clone__(self) -> Self:
        """JAX's devices cannot be copied."""
        cloned = BaseEstimator.__sklearn_clone__(copy(self).set_params(devices=None))
        return cloned.set_params(devices=self.devices)

    def __getstate__(self) -> dict[str, Any]:
        """Nor can they be pickled, so their number is kept."""
        state = super().__getstate__()
        return state | {"devices": len(self.devices)} if isinstance(self.devices, list | tuple) else state

    def set_params(self, **params: Any) -> Self:
        """`objective__...` reaches the default objective too.

        Parameters
        ----------
        **params
            As in scikit-learn.
        """
        options = [name.removeprefix("objective__") for name in params if name.startswith("objective__")]
        if self.objective is None and options:
            self.objective = objective_with(options, is_auto(params.get("algorithm", self.algorithm)))
        return super().set_params(**params)

    @property
    def ranking_(self) -> Int[np.ndarray, " d"]:
        return self.result_.ranking


def is_auto(algorithm: str | Method) -> bool:
    return (algorithm.name if isinstance(algorithm, Method) else algorithm) == "auto"


def objective_of(selector: FeatureSelector, task: str = "auto") -> Objective:
    if selector.objective is None:
        return default_objective(is_auto(selector.algorithm), task)
    return as_objective(selector.objective)


def objective_to_search(selector: FeatureSelector, task: str = "auto") -> Objective:
    """A search that is resumed goes on with the defaults that it began with."""
    begun = begun_with(selector)
    if begun and selector.objective is None:
        return defaults.objective_of(begun)
    return defaults.as_begun(objective_of(selector, task), begun)


def safeguards_of(selector: FeatureSelector, X: TableLike) -> Safeguards:
    """A column in a feature group is meant as a feature, and so is every one if all must be chosen."""
    guards = Safeguards(selector.safeguards, keep=selector.keep)
    if selector.feature_groups is None and selector.min_features in (0, 1):
        return guards
    space = space_of(selector, names_and_length(X)[0])
    is_named = (np.bincount(space.units)[space.units] > 1) | (space.fewest == space.n_units)
    return replace(guards, named=np.flatnonzero(is_named).tolist())


def planned_search(selector: FeatureSelector, objective: Objective, dataset: Dataset) -> tuple[Strategy, Job]:
    """A search that began without screening is resumed without it."""
    check_rule(selector.choice)
    space, may_screen = space_of(selector, dataset.names), not is_resuming(selector, dataset.names)
    strategy = strategy_for(objective, dataset, space, seed_of(selector), may_screen)
    job = strategy.job(selector.algorithm, selector)
    used = defaults.written_out(objective) if selector.objective is None else {}
    return strategy, replace(job, defaults=used)
