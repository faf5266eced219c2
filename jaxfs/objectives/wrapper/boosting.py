"""Histogram boosting for a table as it was read, with native categories and missing values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import sklearn
from jaxtyping import Float
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline

from jaxfs._utils.threads import openmp_threads_for
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Matrix, by_name, encoded
from jaxfs.data.features import Schema
from jaxfs.data.outliers import Numbers
from jaxfs.data.target import CLASSIFICATION, Target
from jaxfs.migrations import Stored
from jaxfs.objectives.array_model import ArrayModel, Outputs
from jaxfs.objectives.tree_sums import TreeSums, gains

_MOST_BINS, _ROWS_PER_BIN, _COMPARED_ROWS = 255, 10, 100
_DRAFT_ROUNDS, _DRAFT_RATE, _DRAFT_LEAVES, _ROWS_PER_DRAFT_LEAF = 25, 0.3, (8, 31), 64
Examples = tuple[Numbers, np.ndarray, np.ndarray | None]  # x, y and the weights


def boosting_model(target: Target) -> Pipeline:
    target.check_uncensored("Boosting")
    return make_pipeline(Categories(), BoostedModel(target.task))


def is_boosting_model(model: Estimator) -> bool:
    return isinstance(model, Pipeline) and isinstance(model[-1], BoostedModel)


def draft_of(model: Pipeline, n_rows: int) -> Pipeline:
    """With fewer and smaller trees, in longer steps. It is enough for comparing subsets."""
    n_leaves = int(np.clip(n_rows // _ROWS_PER_DRAFT_LEAF, *_DRAFT_LEAVES))
    settings = {"learning_rate": _DRAFT_RATE, "max_leaf_nodes": n_leaves}
    return make_pipeline(model[0], BoostedModel(model[-1].task, _DRAFT_ROUNDS, settings))


@dataclass(eq=False, repr=False)
class BoostedModel(ArrayModel):
    """scikit-learn grows the trees, and only their arrays are kept.

    It takes a matrix of numbers, or the frame that `Categories` gives.
    """

    max_iter: int = 100
    settings: dict[str, Any] | None = None  # others of scikit-learn's

    @property
    def label(self) -> str:
        return "HistGradientBoosting" + ("Classifier" if self.task == CLASSIFICATION else "Regressor")

    def fit(self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        self.nominal_ = np.zeros(np.shape(X)[1], bool)
        if isinstance(X, pd.DataFrame):
            self.nominal_ = (X.dtypes == "category").to_numpy()
        return super().fit(X, y, sample_weight)

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        self.grow(np.asarray(x, float), np.asarray(y), np.asarray(weight), self.nominal_)

    def grow(
        self, x: Numbers, y: Numbers, weight: np.ndarray, nominal: Mask, held_out: Examples | None = None
    ) -> None:
        """As `train`. Any `held_out` x, y and weight serve for early stopping."""
        self.nominal_ = nominal & ~np.isnan(x).all(axis=0)
        # With few values, scikit-learn would cut between every two, which gives them all away.
        edges = {j: _edges(x[:, j]) for j in np.flatnonzero(~self.nominal_).tolist()}
        self.edges_ = {j: each for j, each in edges.items() if len(each) < _MOST_BINS}
        self.codes_ = {j: _commonest(x[:, j]) for j in np.flatnonzero(self.nominal_).tolist()}
        sets = [self._fit_arguments(*each) for each in ((x, y, weight), held_out) if each is not None]
        with openmp_threads_for(x.size):
            grown = [self._grown(*each) for each in zip(*sets, strict=True)]
        self.sums_, self.gains_ = [sums for sums, _ in grown], sum(gains for _, gains in grown)

    @property
    def n_rounds(self) -> int:
        return max(len(sums.roots) for sums in self.sums_)

    def outputs(self, x: Matrix) -> Outputs:
        x = self._binned(x)
        outputs = np.hstack([sums(x) for sums in self.sums_])
        is_binary = self.task == CLASSIFICATION and outputs.shape[1] == 1
        return np.hstack([np.zeros_like(outputs), outputs]) if is_binary else outputs

    def _binned(self, x: Matrix) -> Numbers:
        binned = np.array(x, float, order="C")
        for j, edges in self.edges_.items():
            binned[:, j] = np.where(np.isnan(binned[:, j]), np.nan, edges.searchsorted(binned[:, j]))
        for j, codes in self.codes_.items():
            places = pd.Index(codes).get_indexer(binned[:, j])
            binned[:, j] = np.where(places < 0, np.nan, places)
        return binned

    def _fit_arguments(self, x: Numbers, y: np.ndarray, weight: np.ndarray | None) -> list[Examples]:
        """For each model that scikit-learn is to fit."""
        x, targets = self._binned(x), [y.argmax(axis=1)] if self.task == CLASSIFICATION else y.T
        return [(x, target, weight if np.any(weight != 1) else None) for target in targets]

    def _grown(
        self, rows: Examples, held_out: Examples | None = None
    ) -> tuple[TreeSums, Float[np.ndarray, " d"]]:
        """The trees, and each column's gain."""
        # These are slow to import.
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        x, target, weight = rows
        x = np.where(np.isnan(x).all(axis=0), 0, x)  # which scikit-learn cannot bin
        is_classifier, some = self.task == CLASSIFICATION, x[:: len(x) // _COMPARED_ROWS + 1]
        kind = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
        boosting = kind(max_iter=self.max_iter, categorical_features=self.nominal_, random_state=0)
        stopping = dict(zip(("X_val", "y_val", "sample_weight_val"), held_out or (), strict=False))
        sums = TreeSums.of(boosting.set_params(**self.settings or {}).fit(x, target, weight, **stopping))
        expected = boosting.decision_function(some) if is_classifier else boosting.predict(some)
        if not np.allclose(sums(some).ravel(), expected.ravel(), rtol=0, atol=1e-9 * abs(expected).max()):
            raise RuntimeError(
                f"jaxfs cannot read the boosted trees of scikit-learn {sklearn.__version__}. "
                "Upgrade jaxfs, or install an earlier scikit-learn."
            )
        return sums, gains(boosting, sums)


def _commonest(codes: Float[np.ndarray, " n"]) -> Float[np.ndarray, " some"]:
    return np.sort(pd.Series(codes).value_counts().index.to_numpy()[:_MOST_BINS])


def _edges(column: Float[np.ndarray, " n"]) -> Float[np.ndarray, " edges"]:
    """Between distinct values, after every few rows."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    ends_a_bin = np.diff(counts.cumsum() // _ROWS_PER_BIN, prepend=0) > 0
    return (values[:-1] / 2 + values[1:] / 2)[ends_a_bin[:-1]]


@dataclass(eq=False, repr=False)
class Categories(Stored, TransformerMixin, BaseEstimator):
    """Numbers and categorical columns. A category that is unknown, or not among the commonest, is missing."""

    nominal: Mask | bool = False  # columns of numbers that are codes

    def fit(self, X: TableLike | Dataset, y: TargetLike = None) -> Self:
        self.schema_ = X.schema if isinstance(X, Dataset) else Schema(X, self.nominal)
        values = pd.DataFrame(encoded(self.schema_, X))
        self.kept_ = {
            j: values[j].value_counts().index.to_numpy()[:_MOST_BINS] for j in self.schema_.categories
        }
        self.is_empty_ = values.isna().all().to_numpy()  # which boosting cannot bin
        return self

    def transform(self, X: TableLike | Dataset) -> pd.DataFrame:
        values = encoded(self.schema_, by_name(X, self.schema_.names))
        values = pd.DataFrame(np.where(self.is_empty_, 0, values))
        for j, kept in self.kept_.items():
            if len(kept):
                values[j] = pd.Categorical.from_codes(pd.Index(kept).get_indexer(values[j]), range(len(kept)))
        return values.rename(columns=str)
