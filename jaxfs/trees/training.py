"""The training rows, in the form that the grower reads."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from jaxfs.data.features import Schema


class Examples(NamedTuple):
    """What `fit` was given, checked."""

    frame: pd.DataFrame
    schema: Schema
    classes: Shaped[np.ndarray, " classes"]
    labels: Int[np.ndarray, " n"]
    weights: Float[np.ndarray, " n"]


class Training:
    """Encoded columns with each value's rank, sorted once. Rows of weight 0 are left out."""

    def __init__(self, examples: Examples) -> None:
        frame, schema, classes, labels, weights = examples
        kept = weights > 0
        self.columns = np.ascontiguousarray(schema.encode(frame)[kept].T)
        self.labels, self.weights = labels[kept], weights[kept]
        self.n_features, self.n_categories, self.n_classes = frame.shape[1], schema.n_categories, len(classes)
        self.n_classes_present = len(np.unique(self.labels))
        known = ~np.isnan(self.columns)
        self.has_missing = ~known.all(axis=1)
        self.ranks = np.full(self.columns.shape, -1, np.int32)
        self.distinct: list[Float[np.ndarray, " values"]] = []
        for column, ranks, is_known in zip(self.columns, self.ranks, known, strict=True):
            values, ranks[is_known] = np.unique(column[is_known], return_inverse=True)
            self.distinct.append(values)
        self.n_distinct = np.array([len(values) for values in self.distinct])
        self.all_values = np.concatenate(self.distinct)
        self.first_value = np.cumsum(self.n_distinct) - self.n_distinct  # each column's, in `all_values`
