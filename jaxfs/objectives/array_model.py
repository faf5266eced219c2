"""`ArrayModel`: the base of an objective's own model, which is plain arrays once it is fitted."""

from dataclasses import dataclass
from typing import Self

import jax
import numpy as np
from jaxtyping import Float
from scipy import sparse, special
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import TargetLike
from jaxfs.data.encoder import Matrix
from jaxfs.data.frames import check_fits_dense
from jaxfs.data.rows import encode_weights
from jaxfs.data.target import CLASSIFICATION, MULTILABEL, REGRESSION, SURVIVAL, Target, encode_target
from jaxfs.migrations import Stored
from jaxfs.objectives.scorers import concordance

Outputs = Float[AnyArray, "n k"]


@dataclass(eq=False, repr=False)
class ArrayModel(Stored, BaseEstimator):
    """A subclass gives `train` and `outputs`. This class makes a scikit-learn estimator of them."""

    task: str

    takes_sparse = False

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        """Set attributes whose names end in an underscore. A row of weight zero is padding.

        y has a column for each class or each target, or else those of the events and the times.
        """
        raise NotImplementedError

    def outputs(self, x: Matrix) -> Outputs:
        """Each class's log probability up to a constant, each target's or label's value, or a risk."""
        raise NotImplementedError

    def probabilities(self, x: Matrix) -> Outputs:
        if self.task == MULTILABEL:
            return np.clip(self.outputs(x), 0, 1)
        return special.softmax(np.asarray(self.outputs(x), float), axis=1)

    @property
    def label(self) -> str:
        """For reports."""
        return type(self).__name__

    def fit(self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        n_rows, self.n_features_in_ = np.shape(X)
        if self.task == CLASSIFICATION:
            self.classes_, codes = np.unique(np.ravel(y), return_inverse=True)
            target = Target(codes, tuple(self.classes_))
        elif self.task == SURVIVAL:
            target = encode_target(y, n_rows, SURVIVAL)
        else:
            target = Target(np.asarray(y, float), ())
        weights = np.ones(n_rows) if sample_weight is None else encode_weights(sample_weight, n_rows)
        self.train(self._matrix(X), truth_of(target), weights)
        self.__dict__ = jax.device_get(self.__dict__)
        return self

    def predict(self, X: Matrix) -> np.ndarray:
        if self.task == CLASSIFICATION:
            chosen = self.predict_proba(X).argmax(axis=1)
            return self.classes_[chosen]
        if self.task == MULTILABEL:
            return (self.predict_proba(X) > 0.5).astype(int)
        check_is_fitted(self)
        outputs = np.asarray(self.outputs(self._matrix(X)))
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    @available_if(lambda self: self.task in {CLASSIFICATION, MULTILABEL})
    def predict_proba(self, X: Matrix) -> Outputs:
        check_is_fitted(self)
        return self.probabilities(self._matrix(X))

    def score(self, X: Matrix, y: TargetLike, sample_weight: TargetLike = None) -> float:
        if self.task == SURVIVAL:
            return concordance(encode_target(y, np.shape(X)[0], SURVIVAL).y, self.predict(X), sample_weight)
        metric = r2_score if self.task == REGRESSION else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def _matrix(self, X: Matrix) -> Matrix:
        if not sparse.issparse(X):
            return np.asarray(X)
        if self.takes_sparse and self.task not in {SURVIVAL, MULTILABEL}:
            return X
        check_fits_dense(*X.shape)
        return sparse.csr_matrix(X).toarray()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.task == CLASSIFICATION:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif self.task == REGRESSION:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def truth_of(target: Target) -> Float[np.ndarray, "n k"]:
    """The y of `ArrayModel.train`."""
    if target.classes:
        return (target.values[:, None] == np.arange(len(target.classes))).astype(float)
    return np.column_stack([target.values] if target.events is None else [target.events, target.values])


def model_name(model: BaseEstimator) -> str:
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, KNeighborsClassifier | KNeighborsRegressor):
        return f"{last.n_neighbors}-NN"
    return last.label if isinstance(last, ArrayModel) else type(last).__name__
