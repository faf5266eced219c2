"""`Encoder`: a table's columns as the matrix of numbers that a model is fitted on."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from jaxfs.core.checks import listing
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.features import Schema, one_hot
from jaxfs.data.frames import as_frame, names_and_length, take_columns
from jaxfs.data.outliers import Numbers, Quantiles
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.data.sparse import as_matrix, sparse_spread
from jaxfs.migrations import Stored

Matrix: TypeAlias = Float[np.ndarray, "n e"] | sparse.csr_matrix

_MOST_DENSE_CATEGORIES = 1000


@dataclass(eq=False, repr=False)
class Encoder(Stored, TransformerMixin, BaseEstimator):
    """Scaled numbers, and a column for each category. Given a `Dataset`, it shares the search's `Scaler`.

    `for_distances` puts the numbers first, and two categories a distance of 1 apart. A dataset's many sparse
    columns come before all others and stay sparse: they are scaled, but neither centred nor clipped.
    """

    scale: str | None = "minmax"
    nominal: Mask | bool = False
    winsorize: Quantiles | None = None
    clip_outliers: bool = False
    for_distances: bool = True
    impute_outliers: bool = False
    power: int = 2  # of the differences in a distance

    def fit(self, X: TableLike | Dataset, y: TargetLike = None) -> Self:
        scaling = Scaling(self.scale, self.winsorize, self.clip_outliers, self.impute_outliers)
        self.names_ = X.names if isinstance(X, Dataset) else names_and_length(X)[0]
        if not isinstance(X, Dataset):
            self.schema_ = Schema(X, self.nominal, missing_is_category=True)
            self.scaler_ = Scaler.fit(self.schema_.encode(X), self.schema_.nominal, scaling)
            self.is_sparse_ = np.zeros_like(self.schema_.nominal)
            return self
        self.is_sparse_ = X.is_sparse
        if self.is_sparse_.any():
            self.sparse_spread_ = sparse_spread(self._sparse_columns(X), self.scale)
        if not self.is_sparse_.all():
            dense = X.columns(~self.is_sparse_)
            self.schema_, self.scaler_ = dense.schema, dense.scaler(scaling)
        return self

    def transform(self, X: TableLike | Dataset) -> Matrix:
        X = by_name(X, self.names_)
        if not self.is_sparse_.any():
            return self._encoded(X)
        parts = [self._sparse_columns(X) @ sparse.diags(1 / self.sparse_spread_)]
        if (is_dense := ~self.is_sparse_).any():
            parts.append(
                self._encoded(X.columns(is_dense) if isinstance(X, Dataset) else take_columns(X, is_dense))
            )
        return sparse.csr_matrix(sparse.hstack(parts))

    @property
    def feature_of_column_(self) -> Int[np.ndarray, " e"]:
        features, widths = np.flatnonzero(~self.is_sparse_), 1
        if len(features):
            features, widths = features[self._order], np.maximum(self.scaler_.n_categories[self._order], 1)
        return np.append(np.flatnonzero(self.is_sparse_), np.repeat(features, widths))

    @property
    def _order(self) -> Int[np.ndarray, " d"]:
        return np.argsort(self.schema_.nominal & self.for_distances, kind="stable")

    def _encoded(self, X: TableLike | Dataset) -> Matrix:
        values = self.scaler_(encoded(self.schema_, X))
        if not (n_categories := self.scaler_.n_categories).any():
            return values
        matrix, _ = one_hot(values[:, self._order], n_categories[self._order])
        if not self.for_distances:
            return matrix.toarray()
        matrix.data[matrix.indices >= np.count_nonzero(n_categories == 0)] *= 0.5 ** (1 / self.power)
        return matrix.toarray() if n_categories.sum() <= _MOST_DENSE_CATEGORIES else matrix

    def _sparse_columns(self, X: TableLike | Dataset) -> sparse.csc_matrix:
        if not isinstance(X, Dataset):
            return as_matrix(
                take_columns(X, self.is_sparse_), np.flatnonzero(self.is_sparse_).astype(str).tolist()
            )
        assert X.cells.sparse is not None
        matrix = X.cells.sparse.matrix[:, X.features[self.is_sparse_]]
        return matrix if X.rows is None else matrix[X.rows]


def encoded(schema: Schema, X: TableLike | Dataset) -> Numbers:
    """A dataset has been read already, by that schema."""
    return X.values() if isinstance(X, Dataset) else schema.encode(X)


def by_name(X: TableLike | Dataset, names: tuple[str, ...]) -> TableLike | Dataset:
    """A frame's columns of these names, in this order. Where either side has no names, positions decide."""
    if isinstance(X, Dataset) or not hasattr(X, "columns") or (given := names_and_length(X)[0]) == names:
        return X
    if not (lacking := [name for name in names if name not in given]):
        return as_frame(X).iloc[:, list(map(given.index, names))]
    if given == tuple(map(str, range(len(names)))) or names == tuple(f"x{j}" for j in range(len(given))):
        return X
    raise ValueError(f"The table lacks columns that the model needs: {listing(lacking, 20)}.")
