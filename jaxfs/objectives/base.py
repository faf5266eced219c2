"""`Objective`: what every way of scoring a subset declares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import TimeSeriesSplit

from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.text import warn
from jaxfs.core.checks import check_number
from jaxfs.core.evaluator import Description, Evaluator, Mask
from jaxfs.data.aliases import CV, Label, TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Layout, ValidatedEvaluator
from jaxfs.data.folds import Folds
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.safeguards import Safeguards
from jaxfs.data.scaling import Scaling
from jaxfs.objectives.loss_units import loss_units
from jaxfs.objectives.scorers import resolve_scorer, task_of
from jaxfs.objectives.scoring import check_folds, perfect_score, positive_class, score_notices, settled_score


class Sample(NamedTuple):
    """Rows of a long table on which subsets are scored."""

    n_rows: int
    cv: CV
    all_columns: bool = True  # or only those that the subsets hold


class Objective(Options):
    """A subclass is a dataclass of its options. It gives `evaluator`, and sets the limits that it has."""

    # What holds for one that lacks the option.
    cv: CV = None
    scoring: Any = None
    alpha: float = 0.99
    loss_unit: float | None = None
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None

    has_model = False  # whether it gives `model`, for which its subsets are meant
    validates = False  # whether it scores that model on the splits of `cv`
    takes_table_as_given = False  # whether the model gets the user's own columns, rather than a `Dataset`
    is_ensemble = False  # whether that model adds others to the one that it scores, unless `ensemble` is off
    takes_survival = False
    takes_several_targets = False
    takes_weights = False
    reads_target = True
    allows_screening = True

    def prepare(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        random_state: Seed = 0,
        sample_weight: TargetLike = None,
        *,
        time: TargetLike = None,
        safeguards: bool = True,
    ) -> Any:
        """Check the table, draw its splits, and return the evaluator of masks over its columns.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features.
        y : array of shape (n_rows,) or (n_rows, n_targets)
            Class labels; one or several regression targets, whose scores are averaged; or scikit-survival's
            structured array of events and times. An objective refuses by name a target that it cannot take.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        random_state : int, default=0
            Seeds the splits, and the order of the rows where that breaks ties.
        sample_weight : array of shape (n_rows,), optional
            Each row's weight in the score, and in the model if that takes weights. A row of weight zero is
            left out.
        time : array of shape (n_rows,), optional
            Numbers or dates. Each split then tests on later rows than it trains on.
        safeguards : bool, default=True
            As for `FeatureSelector`. A column that is taken as an ID counts as constant.

        Returns
        -------
        evaluator
            Call it with bool[P, D] masks for their `error`, `feature_ratio` and `fitness`.
        """
        dataset = self.dataset(X, y, groups, sample_weight, time, Safeguards(safeguards))
        evaluator = self.evaluator_on(dataset, resolve_seed(random_state))
        warn([*self.notices(dataset), *split_notices(evaluator)])
        return evaluator

    def model(self, task: str, names: Sequence[str], mask: Mask) -> BaseEstimator:
        """The model that subsets are chosen for, as an unfitted scikit-learn estimator.

        Parameters
        ----------
        task : {"classification", "regression", "survival"}
            What it predicts.
        names : sequence of str
            Of all the table's columns.
        mask : bool[D]
            The columns that it will be given.
        """
        raise ValueError(f"{self.label} predicts nothing, so it has no model. Use that of jaxfs.KNN().")

    def evaluator(self, dataset: Dataset, folds: Any) -> Evaluator:
        """`folds` are None unless it `validates`."""
        raise NotImplementedError

    def learner(self, task: str) -> Any:
        """The last step of `model`, which takes a matrix of numbers."""
        raise NotImplementedError

    def boosting_within(self, model: BaseEstimator) -> BaseEstimator | None:
        """The boosted trees of its fitted `model`, if that is an ensemble."""
        return None

    def coefficients(self, model: BaseEstimator, dataset: Dataset, is_kept: Mask) -> pd.DataFrame | None:
        """Of its `model`, fitted on a dataset of the chosen columns. `is_kept` is over all the table's."""
        return None

    def fitting_text(self, model: BaseEstimator) -> str:
        """For a report: how its fitted `model` treats missing values, and any settings that it tuned."""
        return "Missing values were passed to the model as they were."

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterable[Any]:
        """Over tasks that fit its model."""
        return map(function, tasks)

    def too_large(self, dataset: Dataset) -> str | None:
        """Why its model cannot be fitted on all these columns."""
        return None

    def samples(self, dataset: Dataset) -> list[Sample]:
        """For a long table: the search's sample, and larger ones on which its best subsets are compared."""
        return []

    def notices(self, dataset: Dataset) -> Iterator[str]:
        """All that is to be said of a table before it is split."""
        yield from dataset.notices
        if self.validates:
            yield from score_notices(self.scoring, self.pos_label, dataset)

    @property
    def label(self) -> str:
        """For messages."""
        return type(self).__name__

    @property
    def given(self) -> Any:
        """In the form in which a selector's `objective` takes it."""
        return self

    @property
    def scaling(self) -> Scaling:
        return Scaling()

    @property
    def implied_task(self) -> str:
        """`task`, unless that is "auto" and another option settles it."""
        return task_of(self.task, self.scoring)

    def dataset(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike,
        sample_weight: TargetLike,
        time: TargetLike,
        safeguards: Safeguards,
        hints: tuple[object, ...] = (),
    ) -> Dataset:
        """`hints` are models or scores that may imply the task. With them, y is read in any case."""
        task = task_of(self.implied_task, *hints) if self.reads_target or hints else None
        dataset = Dataset.of(X, y, groups, sample_weight, time=time, task=task, nominal=self.nominal)
        named = np.flatnonzero(nominal_mask(self.nominal, dataset.names)).tolist()
        by_time = safeguards.by_time or isinstance(self.cv, TimeSeriesSplit)
        return replace(safeguards, task=task, nominal=named, by_time=by_time).applied(dataset)

    def settled(self, dataset: Dataset) -> Self:
        """With the whole table's task, score and positive class, where it has such options."""
        scoring, pos_label = settled_score(self.scoring, self.pos_label, dataset)
        values = {"task": dataset.target.task, "scoring": scoring, "pos_label": pos_label}
        options = self.get_params(deep=False)
        return copy(self).set_params(**{name: values[name] for name in values.keys() & options})

    def evaluator_on(self, dataset: Dataset, seed: int) -> Evaluator:
        """It knows these rows alone."""
        check_number("alpha", self.alpha, 0, 1)
        if self.reads_target:
            dataset = dataset.with_target(dataset.target.observed().check_varies())
            self.check_target(dataset)
        if not self.takes_weights and dataset.weights is not None and np.ptp(dataset.weights):
            raise ValueError(f"{self.label} cannot use sample_weight. Kernel, KNN, Linear and Wrapper can.")
        own, dataset = self.settled(dataset), dataset.under(self.cv)
        return own.evaluator(dataset, own.folds(dataset, seed))

    def check_target(self, dataset: Dataset) -> None:
        if not self.takes_survival:
            dataset.target.check_uncensored(self.label)
        if not self.takes_several_targets and dataset.target.values.ndim > 1:
            dataset.target.check_single(self.label)

    def folds(self, dataset: Dataset, seed: int) -> Any:
        return dataset.folds(self.cv, seed) if self.validates else None

    def validation(self, kind: type[Layout], dataset: Dataset, folds: Folds, *own: Any) -> Layout:
        """What an evaluator keeps on the host, once the folds are known to suit the score."""
        target = dataset.target
        scoring, scorer = resolve_scorer(self.scoring, self.pos_label, target)
        positive = positive_class(scoring, self.pos_label, target.classes)
        check_folds(scoring, positive, folds)
        description = Description(
            dataset.names, target.task, scoring, folds.description, perfect_score(scoring), len(folds.rows)
        )
        return kind(
            dataset,
            self.scaling,
            description,
            folds,
            scoring,
            positive,
            float(self.alpha),
            loss_units(scorer, not callable(self.scoring), self.loss_unit, dataset),
            self.learner(target.task),
            *own,
        )


def split_notices(evaluator: object) -> tuple[str, ...]:
    """Of an evaluator's own splits."""
    return evaluator.layout.folds.notices if isinstance(evaluator, ValidatedEvaluator) else ()
