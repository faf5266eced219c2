"""`KNN`: the settings of the k-NN objective, and their checks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from jaxfs.core.checks import check_count, check_name, check_number
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Label
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Encoder
from jaxfs.data.folds import MAX_AUTO_ROWS, Folds
from jaxfs.data.names import Columns
from jaxfs.data.outliers import Quantiles
from jaxfs.data.scaling import Scaling
from jaxfs.objectives.base import Sample
from jaxfs.objectives.batched_objective import BatchedObjective
from jaxfs.objectives.knn.evaluator import KNNEvaluator
from jaxfs.objectives.knn.folds import Voting
from jaxfs.objectives.knn.layout import Layout
from jaxfs.objectives.knn.learner import NeighbourModel

_POWERS = {"euclidean": 2, "manhattan": 1}
_FEWEST_GROUPS = 30  # for a hold-out to say more than leaving out each group
# The samples for a table of at least so many rows. They end there, as a k-NN costs its training rows times
# its test rows. Every column costs as much as any other, so they have only those that are needed.
_SAMPLES = {2000: Sample(6000, "loo", all_columns=False), 12_000: Sample(24_000, 1 / 3, all_columns=False)}


@dataclass(eq=False, repr=False)
class KNN(BatchedObjective):
    """Score feature subsets by the cross-validated error of k nearest neighbours.

    Parameters
    ----------
    n_neighbors : int or list of int, default=5
        The neighbours that vote, or whose targets are averaged. Of a list, each subset takes the count that
        gives it the least error. The result's `tuned` has that of the chosen subset, and its model uses it.
    metric : {"euclidean", "manhattan"}, default="euclidean"
        The distance between two rows.
    weights : {"uniform", "distance"}, default="uniform"
        Whether neighbours count alike, or by one over their distance.
    cv : "auto", "loo", int, float, splitter or iterable of (train, test), default="auto"
        "auto" is leave-one-out, on a stratified sample of a long table; a selector then compares its best
        subsets on more rows. A whole number is that many stratified folds, and a fraction is the share of
        rows held out.
    scoring : str, optional
        By default "accuracy", or "r2" in regression.
    scale : "minmax", "standard" or None, default="minmax"
        Fitted on the rows given to `prepare`.
    winsorize : (float, float), optional
        Two quantiles, such as (0.01, 0.99), to clip each column of numbers to before it is scaled.
    clip_outliers : bool, optional
        Scale each column of numbers without its outliers, such as a 999999 that stands for a missing value,
        and put those one range beyond its other values. By default this is on, unless `winsorize` is
        given or `scale` is None.
    scale_per_fold : bool, default=False
        Fit the clipping and scaling on each fold's training rows instead.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    loss_unit : float, optional
        What a regression loss is divided by in the fitness. By default, each target's is divided by the loss
        of predicting a constant, so that no target's unit decides the subset.
    distance_weights : (float, float, float), optional
        Three weights that sum to 1, for a fitness that rewards well separated classes in place of small
        subsets: w1 * error + w2 * (1 - d_diff / √size) + w3 * d_same / √size. `alpha` then has no effect.
    task : {"auto", "classification", "regression", "multilabel"}, default="auto"
        By default, as the name of the score or the target's values suggest.
    nominal : names or positions, optional
        Columns of numbers that stand for categories. Text and categorical columns always do.
    pos_label : label, optional
        The class that precision, recall and their kin are about. Of two it is by default 1, True or
        else the rarer; more than two classes are averaged.
    memory_budget : int, optional
        Bytes of working memory, beside the table itself. By default 256 MiB on a CPU, and on a GPU a quarter
        of the free memory, up to 4 GiB, or up to 1 GiB if JAX does not preallocate.

    Notes
    -----
    How each kind of column enters the squared distance:

    - Number, date, duration: Scaled by `scale`: `"minmax"`, `"standard"` or `None`. A missing value takes the
      median, and so does one that differs from it only by rounding.
    - Text (a date written as text too), category, truth value, or named in `nominal`: 0 if equal, else 1. A
      missing value is a category.

    An outlier lies beyond an empty stretch four times as wide as the values before it, so a long tail stays.
    The presets and `run_pyccea` clip nothing, as their papers use plain min-max scaling.

    With `distance_weights`, each row is paired with its k nearest other rows, outside its group. d_same is
    the mean distance over the pairs of one class, and d_diff over the rest. With no such pair it is √size.

    - The neighbours are those of a float64 k-NN on the scaled float32 table, wherever the k-th and next
      squared distances differ by more than 1e-4 of their size.
    - Equal distances go to the earlier row, and a tied vote to the smallest label. Many tables are sorted by
      class, so `prepare` shuffles the rows by its seed.
    - A mask scores the same whatever shares its batch.
    - Working memory stays under `memory_budget` bytes, beside the table itself.

    Row weights reach the score and the ranking of `auto`, but not the votes. With groups, a splitter that
    ignores them is made to split the groups, and fixed splits that divide one are refused.

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.KNN().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    n_neighbors: int | Sequence[int] = 5
    _: KW_ONLY
    metric: str = "euclidean"
    weights: str = "uniform"
    cv: CV = "auto"
    scoring: str | None = None
    scale: str | None = "minmax"
    winsorize: Quantiles | None = None
    clip_outliers: bool | None = None
    scale_per_fold: bool = False
    alpha: float = 0.99
    loss_unit: float | None = None
    distance_weights: tuple[float, float, float] | None = None
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None
    memory_budget: int | None = None

    @property
    def scaling(self) -> Scaling:
        by_default = self.scale is not None and self.winsorize is None
        return Scaling(
            self.scale, self.winsorize, by_default if self.clip_outliers is None else self.clip_outliers
        )

    def learner(self, task: str) -> NeighbourModel:
        voting = self._voting(task)
        return NeighbourModel(
            task, voting.counts if voting.counts[1:] else voting.counts[0], self.metric, self.weights
        )

    def _voting(self, task: str) -> Voting:
        check_name("metric", self.metric, _POWERS)
        check_name("value of weights:", self.weights, ("uniform", "distance"))
        if self.distance_weights is not None and self.metric != "euclidean":
            raise ValueError("distance_weights needs the Euclidean metric.")
        given = (
            self.n_neighbors
            if np.ndim(self.n_neighbors) == 1 and np.size(self.n_neighbors)
            else [self.n_neighbors]
        )
        counts = sorted({check_count("n_neighbors", k) for k in given})  # type: ignore[union-attr]
        return Voting(task, tuple(counts), self.weights == "distance", _POWERS[self.metric])

    def _encoder(self, nominal: Mask) -> Encoder:
        return super()._encoder(nominal).set_params(power=_POWERS.get(self.metric, 2))

    def evaluator(self, dataset: Dataset, folds: Folds) -> KNNEvaluator:
        voting = self._voting(dataset.target.task)
        _check_enough_rows(k := voting.counts[-1], folds)
        if self.scale_per_fold and folds.leave_one_out:
            raise ValueError("scale_per_fold needs folds or a hold-out: set cv, for example to 5.")
        weights = _checked_weights(self.distance_weights, dataset)
        layout = self.validation(
            Layout, dataset, folds, weights, MAX_AUTO_ROWS if self._samples_rows else np.inf, voting
        )
        if self.scale_per_fold:
            # A fold's quantiles may lie beyond those of all rows.
            unclipped = dataset.table(self.scaling._replace(winsorize=None))
            geometry = layout.geometry(unclipped.values, self.scale, self.winsorize)
        else:
            geometry = layout.geometry(layout.table.values, scale=None, winsorize=None)
        targets = layout.targets()
        return KNNEvaluator(
            geometry, targets, len(dataset.names), k, self.budget(targets.alpha.device), layout
        )

    def samples(self, dataset: Dataset) -> list[Sample]:
        """The search draws its own from all the rows."""
        larger = [
            sample for fewest, sample in _SAMPLES.items() if self._samples_rows and dataset.n_rows >= fewest
        ]
        has_few_groups = dataset.groups is not None and dataset.groups.max() + 1 < _FEWEST_GROUPS
        return [Sample(dataset.n_rows, self.cv), *larger[: 1 if has_few_groups else None]] if larger else []

    @property
    def _samples_rows(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "auto"


def _checked_weights(weights: Any, dataset: Dataset) -> tuple[float, ...] | None:
    if weights is None:
        return None
    if not dataset.target.classes:
        raise ValueError("distance_weights rewards well separated classes, but the target is numeric.")
    if dataset.weights is not None:
        raise ValueError("distance_weights cannot use sample_weight: its distances count every row alike.")
    if np.shape(weights) == (3,):
        checked = tuple(check_number("Each of distance_weights", weight, 0, 1) for weight in weights)
        if np.isclose(sum(checked), 1):
            return checked
    raise ValueError(f"distance_weights takes three weights that sum to 1, not {weights!r}.")


def _check_enough_rows(k: int, folds: Folds) -> None:
    fewest = min(len(train) for train, _ in folds.pairs)
    if folds.leave_one_out:
        fewest -= 1 if folds.groups is None else int(np.bincount(folds.groups[folds.rows]).max())
    if fewest < k:
        raise ValueError(
            f"Too few rows for n_neighbors={k}: of the table's {len(folds.target.values)} rows, "
            f"{folds.description} leaves as few as {fewest} to learn from."
        )
