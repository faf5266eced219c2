"""`KNN`: the settings of the k-NN objective, and their checks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool
from sklearn.pipeline import Pipeline

from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_count, check_number
from jaxfs.data.aliases import CV, Label, TableLike, TargetLike
from jaxfs.data.features import Quantiles
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.splits import MAX_AUTO_ROWS, Splits, draw_splits
from jaxfs.data.table import Table, prepare_table
from jaxfs.objectives.knn.evaluator import KNNEvaluator
from jaxfs.objectives.knn.layout import Layout
from jaxfs.objectives.knn.model import neighbour_model
from jaxfs.objectives.knn.tiles import budget_of
from jaxfs.objectives.scoring import check_folds, positive_class, scoring_name, task_for, warn_if_imbalanced

_LEAST_SHARE = 0.6  # for a smaller fold, padding would cost more than compiling


@dataclass(eq=False, repr=False)
class KNN(Options):
    """Score feature subsets by the cross-validated error of k nearest neighbours.

    Parameters
    ----------
    n_neighbors : int, default=5
        The neighbours that vote, or whose targets are averaged.
    cv : "auto", "loo", int, float, splitter or iterable of (train, test), default="auto"
        "auto" is leave-one-out, on a stratified sample of a long table. A whole number is that many
        stratified folds, and a fraction is the share of rows held out.
    scoring : str, optional
        By default "accuracy", or "r2" in regression.
    scale : "minmax", "standard" or None, default="minmax"
        Fitted on the rows given to `prepare`.
    winsorize : (float, float), optional
        Two quantiles, such as (0.01, 0.99), to clip each column of numbers to before it is scaled.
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
        of the free memory, up to 4 GiB.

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
    scale_per_fold: bool = False
    alpha: float = 0.99
    distance_weights: tuple[float, float, float] | None = None
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None
    memory_budget: int | None = None

    def prepare(
        self, X: TableLike, y: TargetLike, groups: TargetLike = None, random_state: Seed = 0
    ) -> KNNEvaluator:
        """Encode the table, draw its splits, and return the evaluator of masks over its columns.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features.
        y : array of shape (n_rows,)
            Class labels, or a regression target.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        random_state : int, default=0
            Seeds the splits, and the order of the rows, which breaks ties.

        Returns
        -------
        evaluator
            A pytree. Call it with bool[P, D] masks for their `error`, `feature_ratio` and `fitness`.
        """
        return self._prepare_fold(X, y, groups, random_state, share=1.0)

    def _prepare_fold(
        self, X: TableLike, y: TargetLike, groups: TargetLike, random_state: Seed, share: float
    ) -> KNNEvaluator:
        """`prepare` for a `share` of a table's rows, padded to the shapes of the whole table."""
        k = check_count("n_neighbors", self.n_neighbors)
        alpha = check_number("alpha", self.alpha, 0, 1)
        budget = self.memory_budget
        budget = None if budget is None else check_count("memory_budget", budget, 2**20)
        seed = resolve_seed(random_state)
        task = task_for(self.scoring, self.task)
        encode = partial(prepare_table, X, y, groups, task=task, scale=self.scale, nominal=self.nominal)
        table = encode(winsorize=self.winsorize)
        splits = draw_splits(self.cv, table.target, table.groups, seed)
        _check_enough_rows(k, table, splits)
        if self.scale_per_fold and splits.leave_one_out:
            raise ValueError("scale_per_fold needs folds or a hold-out: set cv, for example to 5.")

        scoring = scoring_name(self.scoring, table.target.task)
        positive = positive_class(scoring, self.pos_label, table.target.classes)
        weights = _checked_weights(self.distance_weights, table)
        growth = 1 / share if share >= _LEAST_SHARE else 1.0
        most_rows = MAX_AUTO_ROWS if isinstance(self.cv, str) and self.cv == "auto" else np.inf
        layout = Layout(table, splits, scoring, seed, weights, growth, most_rows)
        check_folds(scoring, positive, table.target, layout.scored_together())
        warn_if_imbalanced(scoring, table.target)
        if self.scale_per_fold:
            # A fold's quantiles may lie beyond those of all rows.
            unclipped = table if self.winsorize is None else encode()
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
        return neighbour_model(task, self.n_neighbors, **encoding)


def _checked_weights(weights: Any, table: Table) -> tuple[float, ...] | None:
    if weights is None:
        return None
    if not table.target.classes:
        raise ValueError("distance_weights rewards well separated classes, but the target is numeric.")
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
