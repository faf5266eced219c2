"""`Linear`: the settings of the linear objective, and their checks."""

from dataclasses import KW_ONLY, dataclass
from itertools import count, takewhile
from numbers import Real

import jax
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxfs.core.checks import check_name, check_number, listing
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Label
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Fold, Folds
from jaxfs.data.names import Columns
from jaxfs.data.scaling import Scaling
from jaxfs.data.table import Table
from jaxfs.data.target import Target
from jaxfs.objectives.base import Sample
from jaxfs.objectives.batched_objective import BatchedObjective
from jaxfs.objectives.linear.coefficients import coefficients
from jaxfs.objectives.linear.evaluator import LinearEvaluator
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.learner import LinearModel
from jaxfs.objectives.linear.summed_layout import SQUARED_METRICS, SummedLayout
from jaxfs.objectives.linear.sums import LONG
from jaxfs.objectives.scoring import INTEGRATED_BRIER, scoring_name

_MOST_CATEGORIES = 1000
_GROWTH = 4  # from one sample of a long table to the next


@dataclass(eq=False, repr=False)
class Linear(BatchedObjective):
    """Score feature subsets by the cross-validated error of a linear model with a ridge penalty.

    The target decides the model: ridge regression for one or several numbers, logistic regression for
    classes, and Cox regression for survival times. A mask scores as `make_pipeline(StandardScaler(), model)`
    does in `cross_val_score`. A column of categories is one feature, with a one-hot column for each. A
    missing number is replaced by the median of the fold's training rows, and a missing category is a
    category.

    Parameters
    ----------
    penalty : "auto" or float, default="auto"
        Above zero: `alpha` of `Ridge`, 1 / `C` of `LogisticRegression`, or `alpha` of scikit-survival's
        `CoxPHSurvivalAnalysis`. With "auto", each model cross-validates it on its own rows and columns, and
        keeps it as `penalty_`. A search tunes one for all subsets, which is at most 1.
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        A whole number is that many stratified folds, and a fraction is the share of rows held out.
    scoring : str, optional
        By default "accuracy", "r2" in regression, and Harrell's "concordance" in survival. That also has
        "uno_concordance" and "integrated_brier".
    impute_outliers : bool, default=True
        Take a number as missing, in training rows and new ones alike, if it lies more than three times the
        range of the column's other values beyond them.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    loss_unit : float, optional
        What a regression loss is divided by in the fitness. By default, each target's is divided by the loss
        of predicting a constant, so that no target's unit decides the subset.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        By default, as the name of the score or the target's values suggest.
    nominal : names or positions, optional
        Columns of numbers that stand for categories. Text and categorical columns always do.
    pos_label : label, optional
        The class that precision, recall and their kin are about. By default it is the larger of two
        labels; more than two classes are averaged.
    memory_budget : int, optional
        Bytes of working memory, beside the table itself. By default 256 MiB on a CPU, and on a GPU a quarter
        of the free memory, up to 4 GiB, or up to 1 GiB if JAX does not preallocate.

    Notes
    -----
    With a number for `penalty`, a mask scores as `make_pipeline(StandardScaler(), model)` does in
    `cross_val_score`, within 0.1%. A missing number takes the median of the fold's training rows. A column of
    text or categories is one feature, with a standardised one-hot column for each of up to 1,000 categories,
    and a missing value is a category. The penalty must be above zero, so that collinear columns, separable
    classes and masks wider than the table is long all have one best fit. On a long table it uses every row.

    By default, each fitted model tunes the penalty on its own training rows and columns, and keeps it as
    `penalty_`. It compares powers of ten from 10,000 down to 0.01, or to 1e-6 for a ridge, by the model's own
    loss on five folds of at most 2,000 rows. Those folds keep groups whole, and hold out a series in blocks.
    Of the penalties that are about as good as the best, it takes the nearest to 1. With weights, all these
    are times the mean weight.

    A search scores every mask with one penalty, which it tunes on all its columns. That one is at most 1,
    since the large penalty that suits thousands of columns would flatten the model of a few. A number for
    `penalty` holds for both the search and the model, and saves the time of tuning.

    A linear model extrapolates, so one wild cell could ruin its fit or its predictions. `Linear` therefore
    takes a number as missing if it lies more than three times the range of the column's other training values
    beyond them, in training rows and new rows alike. It follows a trend up to that distance. Far values that
    fill more than 2% of the training rows, such as the highest of three doses, are kept.
    `impute_outliers=False`, or the command's `--no-clip-outliers`, takes every number as it is.

    Sums. One pass gives a Gram matrix for each block of rows that no fold divides. After that, a mask's cost
    does not depend on the number of rows. Weights, categories and each fold's medians and scaling are exact.
    A table that is too wide for that, from about 1,000 columns, is scored row by row, and `auto` ranks its
    features on 10,000 of them.

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.Linear().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    penalty: float | str = "auto"
    _: KW_ONLY
    cv: CV = 5
    scoring: str | None = None
    impute_outliers: bool = True
    alpha: float = 0.99
    loss_unit: float | None = None
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None
    memory_budget: int | None = None

    takes_survival, for_distances = True, False

    @property
    def scaling(self) -> Scaling:
        return Scaling("standard", impute_outliers=self.impute_outliers)

    def learner(self, task: str) -> LinearModel:
        return LinearModel(task, self._checked_penalty())

    def coefficients(self, model: BaseEstimator, dataset: Dataset, is_kept: Mask) -> pd.DataFrame | None:
        return None if self.takes_table_as_given else coefficients(model[0], model[1], dataset, is_kept)

    def fitting_text(self, model: BaseEstimator) -> str:
        if self.takes_table_as_given:
            return ""
        tuned = ", which was tuned by five-fold cross-validation of its loss" * (self.penalty == "auto")
        wild = " A number far beyond all others of its column counted as missing." * self.impute_outliers
        penalty = f"The model had a ridge penalty of {model[-1].penalty_:g} on standardised columns{tuned}."
        return f"{super().fitting_text(model)}{wild} {penalty}"

    def folds(self, dataset: Dataset, seed: int) -> Folds:
        return dataset.folds(self._cv, seed)

    def evaluator(self, dataset: Dataset, folds: Folds) -> LinearEvaluator:
        _check_training_rows(dataset.target, folds.explicit)
        layout = self.validation(Layout, dataset, folds)
        _check_categories(layout.table)
        if layout.scoring == INTEGRATED_BRIER and folds.is_pooled:
            raise ValueError("The integrated Brier score needs folds or a hold-out, not leave-one-out.")
        if layout.scoring in SQUARED_METRICS and not folds.is_pooled and layout.sums.is_worthwhile:
            layout = SummedLayout.of(layout)
        design, tests = jax.device_put((layout.design(), layout.tests()))
        return LinearEvaluator(
            design, tests, len(dataset.names), layout, memory_budget=self.budget(tests.alpha.device)
        )

    def samples(self, dataset: Dataset) -> list[Sample]:
        """None for splits that the user chose, nor for a ridge, whose sums take every row."""
        is_summed = scoring_name(self.scoring, dataset.target.task) in SQUARED_METRICS
        if dataset.n_rows < 2 * LONG or is_summed or not isinstance(self._cv, Real):
            return []
        sizes = takewhile(lambda size: 2 * size < dataset.n_rows, (LONG * _GROWTH**i for i in count(1)))
        return [Sample(size, self.cv) for size in (LONG, *sizes, dataset.n_rows)]

    @property
    def _cv(self) -> CV:
        return 5 if isinstance(self.cv, str) and self.cv == "auto" else self.cv

    def _checked_penalty(self) -> float | str:
        if isinstance(self.penalty, str):
            check_name("penalty", self.penalty, ("auto",))
            return self.penalty
        if not (penalty := check_number("penalty", self.penalty, 0, 1e30)):
            raise ValueError(
                "penalty must be above 0, or collinear columns and separable classes have no fit."
            )
        return penalty


def _check_categories(table: Table) -> None:
    if too_many := [
        table.names[j] for j in np.flatnonzero(table.nominal) if table.values[:, j].max() >= _MOST_CATEGORIES
    ]:
        raise ValueError(
            f"Linear takes up to {_MOST_CATEGORIES} categories in a column, but there are more in "
            f"{listing(too_many)}. Drop a column of identifiers, or merge rare categories."
        )


def _check_training_rows(target: Target, folds: list[Fold]) -> None:
    for train, _ in folds:
        if target.classes and not np.ptp(target.values[train]):
            label = target.classes[target.values[train[0]]]
            raise ValueError(f"A fold's training rows are all of class {label!r}, so no model can be fitted.")
        if target.events is not None and not target.events[train].any():
            raise ValueError("A fold's training rows are all censored, so no model can be fitted.")
