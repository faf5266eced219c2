"""The evaluator's k-NN as a scikit-learn pipeline, which can be fitted on some rows and tested on others."""

from typing import Self

import numpy as np
from jaxtyping import Float, Int
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import shuffle

from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.features import Encoder, one_hot
from jaxfs.data.target import CLASSIFICATION

_MAX_DENSE_CATEGORIES = 1000


def neighbour_model(task: str, n_neighbors: int, **encoding: object) -> Pipeline:
    """`encoding` holds the options of `Encoder`."""
    neighbours = _Classifier if task == CLASSIFICATION else _Regressor
    return make_pipeline(Embedding().set_params(**encoding), neighbours(n_neighbors, algorithm="brute"))


class Embedding(Encoder):
    """The numbers, and then one-hot columns, scaled so that two categories are a distance of 1 apart."""

    @property
    def feature_of_column_(self) -> Int[np.ndarray, " embedded"]:
        order = np.argsort(self.schema_.nominal, kind="stable")
        return np.repeat(order, np.maximum(self.schema_.n_categories[order], 1))

    def transform(self, X: TableLike) -> Float[np.ndarray, "n embedded"]:
        values, nominal = super().transform(X), self.schema_.nominal
        if not nominal.any():
            return values
        order, n_categories = np.argsort(nominal, kind="stable"), self.schema_.n_categories
        embedded, _ = one_hot(values[:, order], n_categories[order])
        embedded.data[embedded.indices >= np.count_nonzero(~nominal)] *= np.sqrt(0.5)
        return embedded.toarray() if n_categories.sum() <= _MAX_DENSE_CATEGORIES else embedded


class _Shuffling:
    """Ties go to the earlier row, which would favour one class in a table sorted by class."""

    def fit(self, X: TableLike, y: TargetLike) -> Self:
        return super().fit(*shuffle(X, y, random_state=0))  # type: ignore[misc]


class _Classifier(_Shuffling, KNeighborsClassifier):
    pass


class _Regressor(_Shuffling, KNeighborsRegressor):
    pass
