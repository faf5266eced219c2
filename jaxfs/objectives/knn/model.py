"""The evaluator's k-NN as a scikit-learn pipeline, which can be fitted on some rows and tested on others."""

from typing import Any, Self

import numpy as np
from jaxtyping import Float
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import shuffle

from jaxfs.data.features import Encoder
from jaxfs.data.target import CLASSIFICATION

_MAX_DENSE_CATEGORIES = 1000


def neighbour_model(task: str, n_neighbors: int, **encoding: Any) -> Pipeline:
    """`encoding` holds the options of `Encoder`."""
    neighbours = _Classifier if task == CLASSIFICATION else _Regressor
    return make_pipeline(Embedding(**encoding), neighbours(n_neighbors, algorithm="brute"))


class Embedding(Encoder):
    """Categories become corners of a simplex, so that two of them are a distance of 1 apart."""

    def fit(self, X: Any, y: Any = None) -> Self:
        super().fit(X)
        self.codes_ = [np.arange(len(categories)) for categories in self.categories_.values()]
        of_categories = np.repeat(np.flatnonzero(self.nominal_), list(map(len, self.codes_)))
        self.feature_of_column_ = np.append(np.flatnonzero(~self.nominal_), of_categories)
        return self

    def transform(self, X: Any) -> Float[np.ndarray, "n embedded"]:
        values = super().transform(X)
        if not self.codes_:
            return values
        one_hot = OneHotEncoder(categories=self.codes_, handle_unknown="ignore")
        corners = one_hot.fit_transform(values[:, self.nominal_]) * np.sqrt(0.5)
        embedded = sparse.hstack([sparse.csr_matrix(values[:, ~self.nominal_]), corners], format="csr")
        return embedded.toarray() if corners.shape[1] <= _MAX_DENSE_CATEGORIES else embedded


class _Shuffling:
    """Ties go to the earlier row, which would favour one class in a table sorted by class."""

    def fit(self, X: Any, y: Any) -> Any:
        return super().fit(*shuffle(X, y, random_state=0))  # type: ignore[misc]


class _Classifier(_Shuffling, KNeighborsClassifier):
    pass


class _Regressor(_Shuffling, KNeighborsRegressor):
    pass
