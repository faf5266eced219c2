"""The training rows, in the form that the grower reads, and their class counts in many nodes at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped

from jaxfs.data.aliases import Rows
from jaxfs.data.features import Schema

Features = Int[np.ndarray, " k"]
Weights = Float[np.ndarray, " rows"]


class Examples(NamedTuple):
    """What `fit` was given, checked."""

    frame: pd.DataFrame
    schema: Schema
    classes: Shaped[np.ndarray, " classes"]
    labels: Int[np.ndarray, " n"]
    weights: Float[np.ndarray, " n"]


class Histogram(NamedTuple):
    """A cell is a value that a node holds. A run is one feature's cells in one node, by rising value.

    Values that a node lacks take no room, so a column of identifiers costs no more than any other.
    """

    counts: Float[np.ndarray, "classes cells"]
    known: Float[np.ndarray, "classes runs"]  # each run's total
    values: Float[np.ndarray, " cells"]
    run: Int[np.ndarray, " cells"]
    starts: Int[np.ndarray, " runs"]
    node: Int[np.ndarray, " runs"]
    feature: Int[np.ndarray, " runs"]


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

    def histogram(self, features: Features, rows: Rows, weights: Weights, owners: Rows) -> Histogram:
        """`owners` numbers the node of each row, in rising order. Missing values are not counted."""
        n_nodes, width = owners[-1] + 1, self.n_distinct[features].max()
        ranks = self.ranks[features[:, None], rows]
        keys = ((np.arange(len(features))[:, None] * n_nodes + owners) * width + ranks).ravel()
        labels, weights = np.tile(self.labels[rows], len(features)), np.tile(weights, len(features))
        if self.has_missing[features].any():
            known = ranks.ravel() >= 0
            keys, labels, weights = keys[known], labels[known], weights[known]
        held, cell = _distinct(keys, len(features) * n_nodes * width)
        counts = np.bincount(labels * len(held) + cell, weights, self.n_classes * len(held))
        pair, rank = np.divmod(held, width)
        is_start = np.ones(len(held), bool)
        is_start[1:] = pair[1:] != pair[:-1]
        (starts,), run = is_start.nonzero(), is_start.cumsum() - 1
        column, node = np.divmod(pair[starts], n_nodes)
        values = self.all_values[self.first_value[features[column]][run] + rank]
        counts = counts.reshape(self.n_classes, -1)
        totals = np.add.reduceat(counts, starts, 1)
        return Histogram(counts, totals, values, run, starts, node, features[column])


def _distinct(keys: Int[np.ndarray, " k"], limit: int) -> tuple[Int[np.ndarray, " u"], Int[np.ndarray, " k"]]:
    """`np.unique` with its inverse, but with no sort where few keys are possible."""
    if limit > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    present, position = np.zeros(limit, bool), np.empty(limit, np.intp)
    present[keys] = True
    (held,) = present.nonzero()
    position[held] = np.arange(len(held))
    return held, position[keys]
