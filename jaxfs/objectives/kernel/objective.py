"""`Kernel`: the settings of the kernel objective, and their checks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import jax
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from jaxfs.core.checks import check_count, check_number
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Label
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Folds
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.scaling import Scaling
from jaxfs.objectives.batched_objective import BatchedObjective
from jaxfs.objectives.kernel.ensemble import AveragedModel
from jaxfs.objectives.kernel.evaluator import KernelEvaluator
from jaxfs.objectives.kernel.layout import Layout
from jaxfs.objectives.kernel.learner import GAMMA, KernelModel
from jaxfs.objectives.wrapper.boosting import Categories

_MOST_AUTO_ROWS = 3000
_N_FOLDS = 5


@dataclass(eq=False, repr=False)
class Kernel(BatchedObjective):
    """Score feature subsets by the cross-validated error of ridge regression with a Gaussian kernel.

    This is a least-squares support vector machine. With numbers for `gamma` and `penalty`, a mask of n
    columns scores as `make_pipeline(StandardScaler(), KernelRidge(kernel="rbf", alpha=penalty,
    gamma=gamma / n))` does on a centred target. Otherwise outliers are also clipped, as `KNN` clips them.
    Classes are one-hot targets. A column of categories is one feature, and adds 0 or 1 to the squared
    distance. A missing number is replaced by the median of the fold's training rows.

    Parameters
    ----------
    scoring : str, optional
        By default "accuracy", or "r2" in regression. Among k classes, one with the output f gets a
        probability in proportion to softplus(2 k f)².
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    gamma : float, optional
        The kernel is exp(-gamma * the mean squared difference over the mask's columns). By default 0.5.
    penalty : float, optional
        `alpha` of `KernelRidge`. By default 0.1, times the mean of the row weights. It counts as at least
        2e-7 for each training row, since float32 cannot resolve less.
    cv : "auto", "loo", int, float, splitter or iterable of (train, test), default="auto"
        "auto" is leave-one-out in closed form, or five folds if the rows have groups or an order. It takes
        a stratified sample of at most 3,000 rows. A whole number is that many stratified folds of all rows,
        and a fraction is the share of rows held out.
    n_landmarks : int, optional
        With more training rows than this, only so many get a coefficient (Nyström's method). By default
        the model is exact up to 800 training rows, and has 320 landmarks beyond.
    ensemble : bool, optional
        Whether the model that `assess` scores and `Model` stores is an average of a kernel ridge, boosted
        trees and a linear model, which holds no training row. It is, unless `gamma` or `penalty` is given.
        Otherwise the model is this very kernel ridge.
    loss_unit : float, optional
        What a regression loss is divided by in the fitness. By default, each target's is divided by the loss
        of predicting a constant, so that no target's unit decides the subset.
    task : {"auto", "classification", "regression"}, default="auto"
        By default, as the name of the score or the target's values suggest.
    nominal : names or positions, optional
        Columns of numbers that stand for categories. Text and categorical columns always do.
    pos_label : label, optional
        The class that precision, recall and their kin are about. By default it is the larger of two
        labels; more than two classes are averaged.
    memory_budget : int, optional
        Bytes of working memory, beside each fold's copy of the table. By default 256 MiB on a CPU, and on a
        GPU a quarter of the free memory, up to 4 GiB, or up to 1 GiB if JAX does not preallocate. The least
        that it can do is one mask at a time, which takes up to 16 MiB on 800 rows.

    Notes
    -----
    With numbers for both `gamma` and `penalty`, a mask of n columns scores as
    `make_pipeline(StandardScaler(), KernelRidge(kernel="rbf", alpha=penalty, gamma=gamma / n))` does on a
    centred target. Otherwise outliers are clipped too. Each fold learns its own medians and scales, but the
    closed form learns them once from all its rows.

    Classes are one-hot targets, and the one with the highest output is predicted. Among k classes, one with
    the output f gets a probability in proportion to softplus(2kf)². That rule is fixed, and is not calibrated
    on your table.

    Landmarks make a smoother model than the exact one, most of all for a mask of many columns. Raise
    `n_landmarks` to come closer: the time grows with its square. With `ensemble=False`, the fitted model
    holds its landmarks, which are training rows, so storing it needs `store_rows=True`.

    The ensemble averages three models:

    - A kernel ridge: It learns a weight for each column. It stands on up to 400 k-means centres of several
      rows each, so it holds no training row.
    - Boosted trees: scikit-learn's histogram boosting, with early stopping. It is left out above 30 classes
      or targets.
    - A linear model: A ridge or a logistic regression.

    Each is first fitted without a quarter of the rows, with groups kept whole. Those rows give the three
    weights and calibrate the probabilities. The weights are drawn toward 2 : 2 : 1, since on a short table
    fitted weights do harm. A rare target value far beyond all others is clipped for the ranking and the fit,
    but not for the score.

    On a big table, the default chooses on a stratified sample of up to 20,000 rows, and searches on 3,000.
    The ensemble's kernel ridge and linear model take up to 20,000 rows, and its boosted trees 200,000. All
    take the 500 columns that correlate most with the target.

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.Kernel().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    scoring: str | None = None
    alpha: float = 0.99
    _: KW_ONLY
    gamma: float | None = None
    penalty: float | None = None
    cv: CV = "auto"
    n_landmarks: int | None = None
    ensemble: bool | None = None
    loss_unit: float | None = None
    task: str = "auto"
    nominal: Columns | None = None
    pos_label: Label = None
    memory_budget: int | None = None

    takes_table_as_given = False

    @property
    def scaling(self) -> Scaling:
        return Scaling("standard", clip_outliers=self.gamma is None or self.penalty is None)

    def learner(self, task: str) -> KernelModel:
        n_landmarks = None if self.n_landmarks is None else check_count("n_landmarks", self.n_landmarks)
        gamma, penalty = _above_zero("gamma", self.gamma), _above_zero("penalty", self.penalty)
        return KernelModel(task, gamma or GAMMA, penalty, n_landmarks)

    def model(self, task: str, names: Sequence[str], mask: Mask) -> Pipeline:
        if self.is_ensemble:
            nominal = nominal_mask(self.nominal, names)[np.flatnonzero(mask)]
            return make_pipeline(Categories(nominal), AveragedModel(task))
        return super().model(task, names, mask).set_params(kernelmodel__n_features=np.count_nonzero(mask))

    @property
    def is_ensemble(self) -> bool:  # type: ignore[override]
        return self.gamma is None and self.penalty is None if self.ensemble is None else self.ensemble

    def boosting_within(self, model: BaseEstimator) -> BaseEstimator | None:
        boosting = model[-1].boosting_alone if isinstance(model, Pipeline) and self.is_ensemble else None
        return None if boosting is None else make_pipeline(model[0], boosting)

    def fitting_text(self, model: BaseEstimator) -> str:
        if not self.is_ensemble:
            return super().fitting_text(model)
        return (
            "The ensemble is a weighted average of a kernel ridge, boosted trees and a linear model, here "
            "with the weights {:.2f}, {:.2f} and {:.2f}. A quarter of its training rows gave the weights, "
            "and calibrated any probabilities. The trees took missing values as they were. For the other "
            "two, a missing number was replaced by the median of the training rows."
        ).format(*model[-1].shares_)

    def too_large(self, dataset: Dataset) -> str | None:
        return (
            "the table is too large to be made dense"
            if self.is_ensemble and dataset.is_sparse.any()
            else None
        )

    def folds(self, dataset: Dataset, seed: int) -> Folds:
        if not self._is_automatic:
            return dataset.folds(self.cv, seed)
        sample = self._sample(dataset, seed)
        n_folds = _N_FOLDS if sample.groups is None else int(np.clip(sample.groups.max() + 1, 2, _N_FOLDS))
        folds = sample.folds("loo" if sample.units is None or sample.time is not None else n_folds, seed)
        where = f" on a sample of {sample.n_rows} of {dataset.n_rows} rows" * (sample.n_rows < dataset.n_rows)
        return replace(folds, description=folds.description + where)

    def evaluator(self, dataset: Dataset, folds: Folds) -> KernelEvaluator:
        sample = self._sample(dataset, folds.seed)
        layout = self.validation(Layout, sample, folds, self._encoder(dataset.nominal), dataset)
        design, tests = jax.device_put((layout.design(), layout.tests()))
        budget = self.budget(tests.alpha.device)
        return KernelEvaluator(design, tests, len(dataset.names), layout, memory_budget=budget)

    @property
    def _is_automatic(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "auto"

    def _sample(self, dataset: Dataset, seed: int) -> Dataset:
        """An outer fold keeps the shapes of its table's sample."""
        if not self._is_automatic or dataset.n_rows * dataset.growth <= _MOST_AUTO_ROWS:
            return dataset
        sample = dataset.sample(_MOST_AUTO_ROWS, seed)
        return replace(sample, growth=_MOST_AUTO_ROWS / sample.n_rows)


def _above_zero(name: str, value: float | None) -> float | None:
    if value is not None and not (value := check_number(name, value, 0, 1e30)):
        raise ValueError(f"{name} must be above 0, or None for the default.")
    return value
