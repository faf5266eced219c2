"""Class counts for each value of each feature, in many nodes at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxfs.trees.nodes import Rows, Weights
from jaxfs.trees.training import Training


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


def histogram(
    training: Training, features: Int[np.ndarray, " k"], rows: Rows, weights: Weights, owners: Rows
) -> Histogram:
    """`owners` numbers the node of each row, in rising order. Missing values are not counted."""
    n_nodes, width = owners[-1] + 1, training.n_distinct[features].max()
    ranks = training.ranks[features[:, None], rows]
    keys = ((np.arange(len(features))[:, None] * n_nodes + owners) * width + ranks).ravel()
    labels, weights = np.tile(training.labels[rows], len(features)), np.tile(weights, len(features))
    if training.has_missing[features].any():
        known = ranks.ravel() >= 0
        keys, labels, weights = keys[known], labels[known], weights[known]
    held, cell = _distinct(keys, len(features) * n_nodes * width)
    counts = np.bincount(labels * len(held) + cell, weights, training.n_classes * len(held))
    pair, rank = np.divmod(held, width)
    is_start = np.ones(len(held), bool)
    is_start[1:] = pair[1:] != pair[:-1]
    (starts,), run = is_start.nonzero(), is_start.cumsum() - 1
    column, node = np.divmod(pair[starts], n_nodes)
    values = training.all_values[training.first_value[features[column]][run] + rank]
    counts = counts.reshape(training.n_classes, -1)
    return Histogram(counts, np.add.reduceat(counts, starts, 1), values, run, starts, node, features[column])


def _distinct(keys: Int[np.ndarray, " k"], limit: int) -> tuple[Int[np.ndarray, " u"], Int[np.ndarray, " k"]]:
    """`np.unique` with its inverse, but with no sort where few keys are possible."""
    if limit > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    present, position = np.zeros(limit, bool), np.empty(limit, np.intp)
    present[keys] = True
    (held,) = present.nonzero()
    position[held] = np.arange(len(held))
    return held, position[keys]
