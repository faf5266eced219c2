"""The training rows, in the form that the grower reads."""

import numpy as np
from jaxtyping import Float, Int


class Training:
    """Encoded columns with each value's rank, sorted once for all nodes. Weightless rows are left out."""

    def __init__(
        self,
        X: Float[np.ndarray, "n d"],
        n_categories: Int[np.ndarray, " d"],
        labels: Int[np.ndarray, " n"],
        n_classes: int,
        weights: Float[np.ndarray, " n"],
    ) -> None:
        kept = weights > 0
        self.columns = np.ascontiguousarray(X[kept].T)
        self.labels, self.weights = labels[kept], weights[kept]
        self.n_categories, self.n_classes = n_categories, n_classes
        self.n_classes_present = len(np.unique(self.labels))
        known = ~np.isnan(self.columns)
        self.has_gaps = ~known.all(axis=1)
        self.ranks = np.full(self.columns.shape, -1, np.int32)
        self.distinct: list[Float[np.ndarray, " values"]] = []
        for column, ranks, is_known in zip(self.columns, self.ranks, known, strict=True):
            values, ranks[is_known] = np.unique(column[is_known], return_inverse=True)
            self.distinct.append(values)
        self.n_distinct = np.array([len(values) for values in self.distinct])
        self._all_values = np.concatenate(self.distinct)
        self._first_value = np.cumsum(self.n_distinct) - self.n_distinct

    @property
    def n_features(self) -> int:
        return len(self.columns)

    def values_at(
        self, features: Int[np.ndarray, " k"], ranks: Int[np.ndarray, " k"]
    ) -> Float[np.ndarray, " k"]:
        return self._all_values[self._first_value[features] + ranks]
