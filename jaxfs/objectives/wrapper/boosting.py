"""Histogram boosting for a table as it was read, with native categories and missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import sklearn
from jaxtyping import Float
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Matrix, by_name, encoded
from jaxfs.data.features import Schema
from jaxfs.data.outliers import Numbers
from jaxfs.data.target import CLASSIFICATION, Target
from jaxfs.migrations import Stored
from jaxfs.objectives.array_model import ArrayModel, Outputs
from jaxfs.objectives.tree_sums import TreeSums

_MOST_BINS, _ROWS_PER_BIN, _COMPARED_ROWS = 255, 10, 100


def boosting_model(target: Target) -> Pipeline:
    target.check_uncensored("Boosting")
    return make_pipeline(Categories(), BoostedModel(target.task))


@dataclass(eq=False, repr=False)
class BoostedModel(ArrayModel):
    """scikit-learn grows the trees, and only their arrays are kept.

    It takes a matrix of numbers, or the frame that `Categories` gives.
    """

    max_iter: int = 100

    @property
    def label(self) -> str:
        return "HistGradientBoosting" + ("Classifier" if self.task == CLASSIFICATION else "Regressor")

    def fit(self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        self.nominal_ = np.zeros(np.shape(X)[1], bool)
        if isinstance(X, pd.DataFrame):
            self.nominal_ = (X.dtypes == "category").to_numpy()
        return super().fit(X, y, sample_weight)

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        x, y = np.asarray(x, float), np.asarray(y)
        # With few values, scikit-learn would cut between every two, which gives them all away.
        edges = {j: _edges(x[:, j]) for j in np.flatnonzero(~self.nominal_).tolist()}
        self.edges_ = {j: each for j, each in edges.items() if len(each) < _MOST_BINS}
        x, targets = self._binned(x), [y.argmax(axis=1)] if self.task == CLASSIFICATION else y.T
        self.sums_ = [self._grown(x, target, weight if np.any(weight != 1) else None) for target in targets]

    def outputs(self, x: Matrix) -> Outputs:
        x = self._binned(x)
        outputs = np.hstack([sums(x) for sums in self.sums_])
        is_binary = self.task == CLASSIFICATION and len(self.classes_) == 2
        return np.hstack([np.zeros_like(outputs), outputs]) if is_binary else outputs

    def _binned(self, x: Matrix) -> Numbers:
        binned = np.array(x, float, order="C")
        for j, edges in self.edges_.items():
            binned[:, j] = np.where(np.isnan(binned[:, j]), np.nan, edges.searchsorted(binned[:, j]))
        return binned

    def _grown(self, x: Numbers, target: np.ndarray, weight: TargetLike) -> TreeSums:
        # These are slow to import.
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        is_classifier, some = self.task == CLASSIFICATION, x[:: len(x) // _COMPARED_ROWS + 1]
        kind = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
        boosting = kind(max_iter=self.max_iter, categorical_features=self.nominal_, random_state=0)
        sums = TreeSums.of(boosting.fit(x, target, sample_weight=weight))
        expected = boosting.decision_function(some) if is_classifier else boosting.predict(some)
        if not np.allclose(sums(some).ravel(), expected.ravel(), rtol=0, atol=1e-9 * abs(expected).max()):
            raise RuntimeError(
                f"jaxfs cannot read the boosted trees of scikit-learn {sklearn.__version__}. "
                "Upgrade jaxfs, or install an earlier scikit-learn."
            )
        return sums


def _edges(column: Float[np.ndarray, " n"]) -> Float[np.ndarray, " edges"]:
    """Between distinct values, after every few rows."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    ends_a_bin = np.diff(counts.cumsum() // _ROWS_PER_BIN, prepend=0) > 0
    return (values[:-1] / 2 + values[1:] / 2)[ends_a_bin[:-1]]


@dataclass(eq=False, repr=False)
class Categories(Stored, TransformerMixin, BaseEstimator):
    """Numbers and categorical columns. A category that is unknown, or not among the commonest, is missing."""

    def fit(self, X: TableLike | Dataset, y: TargetLike = None) -> Self:
        self.schema_ = X.schema if isinstance(X, Dataset) else Schema(X)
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
