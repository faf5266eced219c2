"""`Linear`: the settings of the linear objective, and their checks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import jax
import numpy as np
from jaxtyping import Bool
from sklearn.pipeline import Pipeline

from jaxfs._utils.devices import budget_of
from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_count, check_number, listing
from jaxfs.data.aliases import CV, Label, TableLike, TargetLike
from jaxfs.data.leaks import warn_of_leaks
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.rows import weighted_sample
from jaxfs.data.splits import Fold, draw_splits, is_pooled
from jaxfs.data.table import Table, prepare_table
from jaxfs.data.target import Target
from jaxfs.objectives.linear.evaluator import LinearEvaluator
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.model import linear_model
from jaxfs.objectives.linear.summed_layout import SQUARED_METRICS, SummedLayout
from jaxfs.objectives.scoring import check_folds, positive_class, scoring_name, task_for, warn_if_imbalanced

_MOST_CATEGORIES = 1000


@dataclass(eq=False, repr=False)
class Linear(Options):
    """Score feature subsets by the cross-validated error of a linear model with a ridge penalty.

    The target decides the model: ridge regression for one or several numbers, logistic regression for
    classes, and Cox regression for survival times. A mask scores as `make_pipeline(StandardScaler(), model)`
    does in `cross_val_score`. A column of categories is one feature, with a one-hot column for each. A
    missing number is replaced by the median of the fold's training rows, and a missing category is a
    category.

    Parameters
    ----------
    penalty : float, default=1.0
        Above zero: `alpha` of `Ridge`, 1 / `C` of `LogisticRegression`, or `alpha` of scikit-survival's
        `CoxPHSurvivalAnalysis`.
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        A whole number is that many stratified folds, and a fraction is the share of rows held out.
    scoring : str, optional
        By default "accuracy", "r2" in regression, and Harrell's "concordance" in survival.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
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

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.Linear().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    penalty: float = 1.0
    _: KW_ONLY
    cv: CV = 5
    scoring: str | None = None
    alpha: float = 0.99
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None
    memory_budget: int | None = None

    def prepare(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        random_state: Seed = 0,
        sample_weight: TargetLike = None,
    ) -> LinearEvaluator:
        """Encode the table, draw its splits, and return the evaluator of masks over its columns.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features.
        y : array of shape (n_rows,) or (n_rows, n_targets)
            Class labels; one or several regression targets, whose scores are averaged; or scikit-survival's
            structured array of events and times.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        random_state : int, default=0
            Seeds the splits.
        sample_weight : array of shape (n_rows,), optional
            Each row's weight in the model and the score, but not in the scaling. A row of weight zero is
            left out.

        Returns
        -------
        evaluator
            A pytree. Call it with bool[P, D] masks for their `error`, `feature_ratio` and `fitness`.
        """
        return self._prepare_fold(X, y, groups, random_state, sample_weight, growth=1.0)

    def _prepare_fold(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike,
        random_state: Seed,
        sample_weight: TargetLike,
        growth: float,
    ) -> LinearEvaluator:
        """`prepare` for some of a table's rows, padded to the shapes of `growth` times as many."""
        penalty, alpha = self._checked_penalty(), check_number("alpha", self.alpha, 0, 1)
        budget = self.memory_budget
        budget = None if budget is None else check_count("memory_budget", budget, 2**20)
        sample, cv = weighted_sample(X, y, groups, sample_weight, self.cv)
        task = task_for(self.scoring, self.task)
        table = prepare_table(*sample, task=task, scale="standard", nominal=self.nominal)
        _check_categories(table)
        cv = 5 if isinstance(cv, str) and cv == "auto" else cv
        splits = draw_splits(cv, table.target, table.groups, resolve_seed(random_state))
        scoring = scoring_name(self.scoring, table.target.task)
        positive = positive_class(scoring, self.pos_label, table.target.classes)
        penalty /= 1 if sample.weights is None else sample.weights.mean()
        layout = Layout(table, splits, scoring, penalty, growth)
        can_sum = scoring in SQUARED_METRICS and not is_pooled(splits)
        if can_sum and (summed := SummedLayout(**vars(layout))).sums.is_worthwhile:
            layout = summed
        _check_training_rows(table.target, layout.folds)
        check_folds(scoring, positive, table.target, layout.scored_together)
        warn_if_imbalanced(scoring, table.target)
        warn_of_leaks(sample.X, table.target, table.groups, splits)
        design, tests = jax.device_put((layout.design(), layout.tests(positive, alpha)))
        return LinearEvaluator(
            design, tests, len(table.names), budget or budget_of(tests.alpha.device), layout
        )

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> Pipeline:
        """The same model as a scikit-learn estimator.

        Parameters
        ----------
        task : {"classification", "regression", "survival"}
            What it predicts.
        names : sequence of str
            Of all the table's columns.
        mask : bool[D]
            The columns that it will be given.
        """
        nominal = nominal_mask(self.nominal, names)[np.flatnonzero(mask)]
        return linear_model(task, self._checked_penalty(), nominal)

    def _checked_penalty(self) -> float:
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
