"""`KNN`: the settings of the k-NN objective, and their checks."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool
from sklearn.pipeline import Pipeline

from jaxfs._utils.devices import budget_of
from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_count, check_number, listing
from jaxfs.data.aliases import CV, Label, TableLike, TargetLike
from jaxfs.data.features import Quantiles
from jaxfs.data.leaks import warn_of_leaks
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.outliers import inlier_range
from jaxfs.data.rows import weighted_sample
from jaxfs.data.splits import MAX_AUTO_ROWS, Splits, draw_splits
from jaxfs.data.table import Table, column_blocks, prepare_table
from jaxfs.objectives.knn.evaluator import KNNEvaluator
from jaxfs.objectives.knn.layout import Layout
from jaxfs.objectives.knn.model import neighbour_model
from jaxfs.objectives.scoring import check_folds, positive_class, scoring_name, task_for, warn_if_imbalanced

_FLATTENING_GAP = 100


@dataclass(eq=False, repr=False)
class KNN(Options):
    """Score feature subsets by the cross-validated error of k nearest neighbours.

    Parameters
    ----------
    n_neighbors : int, default=5
        The neighbours that vote, or whose targets are averaged.
    cv : "auto", "loo", int, float, splitter or iterable of (train, test), default="auto"
        "auto" is leave-one-out, on a stratified sample of a long table; a selector then scores its finalists
        on more rows. A whole number is that many stratified folds, and a fraction is the share held out.
    scoring : str, optional
        By default "accuracy", or "r2" in regression.
    scale : "minmax", "standard" or None, default="minmax"
        Fitted on the rows given to `prepare`.
    winsorize : (float, float), optional
        Two quantiles, such as (0.01, 0.99), to clip each column of numbers to before it is scaled.
    clip_outliers : bool, default=False
        Scale each column of numbers without its outliers, such as a 999999 that stands for a missing value,
        and put those one range beyond its other values. A selector with no objective has this on.
    scale_per_fold : bool, default=False
        Fit the clipping and scaling on each fold's training rows instead.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    distance_weights : (float, float, float), optional
        Three weights that sum to 1, for a fitness that rewards well separated classes in place of small
        subsets: w1 * error + w2 * (1 - d_diff / √size) + w3 * d_same / √size. `alpha` then has no effect.
    task : {"auto", "classification", "regression"}, default="auto"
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
    >>> evaluator = jaxfs.KNN().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    n_neighbors: int = 5
    _: KW_ONLY
    cv: CV = "auto"
    scoring: str | None = None
    scale: str | None = "minmax"
    winsorize: Quantiles | None = None
    clip_outliers: bool = False
    scale_per_fold: bool = False
    alpha: float = 0.99
    distance_weights: tuple[float, float, float] | None = None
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
    ) -> KNNEvaluator:
        """Encode the table, draw its splits, and return the evaluator of masks over its columns.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features.
        y : array of shape (n_rows,) or (n_rows, n_targets)
            Class labels, or one or several regression targets, whose scores are averaged.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        random_state : int, default=0
            Seeds the splits, and the order of the rows, which breaks ties.
        sample_weight : array of shape (n_rows,), optional
            Each row's weight in the score. Neighbours vote alike. A row of weight zero is left out.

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
    ) -> KNNEvaluator:
        """`prepare` for some of a table's rows, padded to the shapes of `growth` times as many."""
        k = check_count("n_neighbors", self.n_neighbors)
        alpha = check_number("alpha", self.alpha, 0, 1)
        budget = self.memory_budget
        budget = None if budget is None else check_count("memory_budget", budget, 2**20)
        seed = resolve_seed(random_state)
        task = task_for(self.scoring, self.task)
        sample, cv = weighted_sample(X, y, groups, sample_weight, self.cv)
        encode = partial(prepare_table, *sample, task=task, scale=self.scale, nominal=self.nominal)
        table = encode(winsorize=self.winsorize, clip_outliers=self.clip_outliers)
        table.target.check_uncensored("KNN")
        splits = draw_splits(cv, table.target, table.groups, seed)
        _check_enough_rows(k, table, splits)
        if self.scale_per_fold and splits.leave_one_out:
            raise ValueError("scale_per_fold needs folds or a hold-out: set cv, for example to 5.")

        scoring = scoring_name(self.scoring, table.target.task)
        positive = positive_class(scoring, self.pos_label, table.target.classes)
        weights = _checked_weights(self.distance_weights, table)
        most_rows = MAX_AUTO_ROWS if isinstance(self.cv, str) and self.cv == "auto" else np.inf
        layout = Layout(table, splits, scoring, seed, weights, growth, most_rows)
        check_folds(scoring, positive, table.target, layout.scored_together())
        warn_if_imbalanced(scoring, table.target)
        warn_of_leaks(sample.X, table.target, table.groups, splits)
        if self.scale is not None and not self.clip_outliers:
            _warn_if_flattened(table)
        if self.scale_per_fold:
            # A fold's quantiles may lie beyond those of all rows.
            unclipped = table if self.winsorize is None else encode(clip_outliers=self.clip_outliers)
            geometry = layout.geometry(unclipped.values, self.scale, self.winsorize)
        else:
            geometry = layout.geometry(table.values, scale=None, winsorize=None)
        targets = layout.targets(positive, alpha)
        budget = budget or budget_of(targets.alpha.device)
        return KNNEvaluator(geometry, targets, len(table.names), k, budget, layout)

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> Pipeline:
        """The same k-NN as a scikit-learn estimator.

        Parameters
        ----------
        task : {"classification", "regression"}
            What it predicts.
        names : sequence of str
            Of all the table's columns.
        mask : bool[D]
            The columns that it will be given.
        """
        nominal = nominal_mask(self.nominal, names)[np.flatnonzero(mask)]
        encoding = {"scale": self.scale, "nominal": nominal, "winsorize": self.winsorize}
        return neighbour_model(task, self.n_neighbors, clip_outliers=self.clip_outliers, **encoding)


def default_objective(nominal: Columns | None = None) -> KNN:
    """Wherever the user names none."""
    return KNN(clip_outliers=True, nominal=nominal)


def _warn_if_flattened(table: Table) -> None:
    values, is_flat = table.values, np.zeros(len(table.names), bool)
    for block in column_blocks(*values.shape):
        inliers = np.ptp(inlier_range(values[:, block], _FLATTENING_GAP), axis=0)
        is_flat[block] = inliers < np.ptp(values[:, block], axis=0)
    if names := [table.names[j] for j in np.flatnonzero(is_flat & ~table.nominal)]:
        warnings.warn(
            f"Outliers squeeze the other values of {listing(names)} into a point when scaled. Correct those "
            "cells, or set clip_outliers=True (--clip-outliers).",
            stacklevel=4,
        )


def _checked_weights(weights: Any, table: Table) -> tuple[float, ...] | None:
    if weights is None:
        return None
    if not table.target.classes:
        raise ValueError("distance_weights rewards well separated classes, but the target is numeric.")
    if table.weights is not None:
        raise ValueError("distance_weights cannot use sample_weight: its distances count every row alike.")
    if np.shape(weights) == (3,):
        checked = tuple(check_number("Each of distance_weights", weight, 0, 1) for weight in weights)
        if np.isclose(sum(checked), 1):
            return checked
    raise ValueError(f"distance_weights takes three weights that sum to 1, not {weights!r}.")


def _check_enough_rows(k: int, table: Table, splits: Splits) -> None:
    fewest = min(len(train) for train, _ in splits.folds)
    if splits.leave_one_out:
        fewest -= 1 if table.groups is None else int(np.bincount(table.groups[splits.folds[0][0]]).max())
    if fewest < k:
        raise ValueError(
            f"Too few rows for n_neighbors={k}: of the table's {len(table.values)} rows, "
            f"{splits.description} leaves as few as {fewest} to learn from."
        )
