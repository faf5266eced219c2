"""Naive Bayes: Gaussian for numbers, and categorical with Laplace's smoothing for categories.

A row's log-likelihood under each class is a sum over the features, so that of a block of masks is one
product. A missing value, or a category that no training row has, adds nothing to any class.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import gen_batches

from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Mask, as_pytree
from jaxfs.data.aliases import CV, Label, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Matrix
from jaxfs.data.folds import Folds, is_drawn
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.array_model import ArrayModel, Outputs
from jaxfs.objectives.base import Sample
from jaxfs.objectives.batched_objective import BatchedObjective, BlockEvaluator
from jaxfs.objectives.predicting import FoldLayout
from jaxfs.objectives.wrapper.boosting import Categories

_SMOOTHING = 1e-9  # added to each class's variance, as a share of the column's
_MOST_TERMS, _TERMS_AT_ONCE = 2**27, 2**22  # rows times classes times features
_NEVER = -1e30  # the log prior of a class that a fold lacks


@dataclass(eq=False, repr=False)
class BayesModel(ArrayModel):
    """It takes a matrix of numbers, or the frame that `Categories` gives."""

    @property
    def label(self) -> str:
        return "naive Bayes"

    def fit(self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        self.nominal_ = np.flatnonzero(pd.DataFrame(X).dtypes == "category")
        return super().fit(X, y, sample_weight)

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        x, members = np.asarray(x, float), np.asarray(y * weight[:, None]).T
        is_known, self.log_prior_ = ~np.isnan(x), np.log(members.sum(axis=1) / members.sum())
        x = np.nan_to_num(x)

        def moments(weights: Float[np.ndarray, " n"]) -> tuple[np.ndarray, np.ndarray]:
            total = np.maximum(weights @ is_known, 1e-300)
            return (mean := weights @ x / total), weights @ (is_known * (x - mean) ** 2) / total

        (mean, variance), (means, variances) = (
            moments(np.ones(len(x))),
            np.stack(list(map(moments, members)), 1),
        )
        is_seen = (members @ is_known > 0) & (variance > (1e-14 * mean) ** 2)
        self.means_ = np.where(is_seen, means, mean)
        self.variances_ = np.where(is_seen, variances + _SMOOTHING * variance, variance + (variance == 0))
        self.log_shares_ = {}
        for j in self.nominal_.tolist():
            counts = 1 + np.array(
                [np.bincount(x[:, j].astype(int), each * is_known[:, j]) for each in members]
            )
            self.log_shares_[j] = np.log(counts / counts.sum(axis=1, keepdims=True))

    def terms(self, x: Matrix) -> Float[np.ndarray, "k n d"]:
        """Each feature's log-likelihood, less that of its likeliest class."""
        x, variances = np.asarray(x, float), self.variances_[:, None]
        terms = -(np.log(variances) + (x - self.means_[:, None]) ** 2 / variances) / 2
        for j, log_shares in self.log_shares_.items():
            terms[..., j] = log_shares[:, np.nan_to_num(x[:, j]).astype(int)]
        return np.where(np.isnan(x), 0, terms - terms.max(axis=0))

    def outputs(self, x: Matrix) -> Outputs:
        batches = gen_batches(np.shape(x)[0], max(1, _TERMS_AT_ONCE // self.means_.size))
        return np.vstack([self.terms(x[rows]).sum(axis=2).T for rows in batches]) + self.log_prior_


class Design(NamedTuple):
    terms: Float[AnyArray, "folds k q d"]  # of the test rows
    log_prior: Float[AnyArray, "folds k"]


@as_pytree("design", "tests")
@dataclass(frozen=True, eq=False, repr=False)
class BayesEvaluator(BlockEvaluator):
    """Made by `NaiveBayes.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    block_size = 64

    def _score_block(self, masks: Bool[Array, "block d"]) -> Float[Array, "block 4"]:
        sums = jnp.einsum("fkqd,pd->fpkq", self.design.terms, masks.astype(jnp.float32))
        return self.scores_of(sums + self.design.log_prior[:, None, :, None], masks)


@dataclass(eq=False, repr=False)
class NaiveBayes(BatchedObjective):
    """Score feature subsets by the cross-validated error of a naive Bayes classifier.

    Numbers are as in `GaussianNB` on standardised columns, and text and categories as in `CategoricalNB`. A
    missing number counts for no class.

    Parameters
    ----------
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        A whole number is that many stratified folds, and a fraction is the share of rows held out.
    scoring : str, optional
        By default "accuracy".
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    nominal : names or positions, optional
        Columns of numbers that stand for categories. Text and categorical columns always do.
    pos_label : label, optional
        The class that precision, recall and their kin are about.
    task : {"auto", "classification"}, default="auto"
        The latter takes whole numbers as classes even if they look like counts.

    Examples
    --------
    >>> import jaxfs
    >>> evaluator = jaxfs.NaiveBayes().prepare(*jaxfs.read_table("iris"))
    >>> sepals, petals = evaluator([[True, True, False, False], [False, False, True, True]]).error
    >>> bool(petals < 0.1 < sepals)
    True
    """

    cv: CV = 5
    scoring: str | None = None
    alpha: float = 0.99
    _: KW_ONLY
    nominal: Columns | None = None
    pos_label: Label = None
    task: str = "auto"

    takes_table_as_given = takes_several_targets = False

    def learner(self, task: str) -> BayesModel:
        return BayesModel(task)

    def model(self, task: str, names: Sequence[str], mask: Mask) -> Pipeline:
        return make_pipeline(
            Categories(nominal_mask(self.nominal, names)[np.flatnonzero(mask)]), self.learner(task)
        )

    def fitting_text(self, model: Pipeline) -> str:
        return "A missing number counted for no class, and a missing category was a category of its own."

    def check_target(self, dataset: Dataset) -> None:
        super().check_target(dataset)
        if dataset.target.task != CLASSIFICATION:
            raise ValueError(
                f"NaiveBayes predicts classes, but the task is {dataset.target.task}. Use Kernel or Linear."
            )

    def samples(self, dataset: Dataset) -> list[Sample]:
        n_rows = _MOST_TERMS // (len(dataset.names) * max(1, len(dataset.target.classes)))
        if n_rows >= dataset.n_rows or not is_drawn(self.cv):
            return []
        return [Sample(max(n_rows, 1000), self.cv), Sample(4 * max(n_rows, 1000), self.cv, all_columns=False)]

    def evaluator(self, dataset: Dataset, folds: Folds) -> BayesEvaluator:
        layout, shape = self.validation(FoldLayout, dataset, folds), (len(dataset.target.classes),)

        def of_fold(train: Dataset, test: Dataset) -> Design:
            categories = Categories().fit(train)
            model = self.learner(CLASSIFICATION).fit(
                categories.transform(train), train.target.values, train.weights
            )
            terms = np.zeros((*shape, layout.n_queries, len(dataset.names)), np.float32)
            log_prior = np.full(shape, _NEVER, np.float32)
            terms[model.classes_, : test.n_rows] = model.terms(categories.transform(test)).clip(_NEVER / 1e10)
            log_prior[model.classes_] = model.log_prior_
            return Design(terms, log_prior)

        each = [of_fold(*map(dataset.take, pair)) for pair in folds.explicit]
        design, tests = jax.device_put((Design._make(map(np.stack, zip(*each, strict=True))), layout.tests()))
        return BayesEvaluator(design, tests, len(dataset.names), layout)
