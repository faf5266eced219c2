"""`TreeSums`: the trees of a boosted model as plain arrays, and how they are read from scikit-learn's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.utils import gen_batches

from jaxfs.migrations import Stored

_MOST_VISITS = 2**16  # of rows to trees, in one step


@dataclass(frozen=True, eq=False, repr=False)
class TreeSums(Stored):
    """Each output is a baseline plus the leaves of one tree from each round. Children follow their parent."""

    n_columns: int
    baseline: Float[np.ndarray, " k"]
    roots: Int[np.ndarray, "rounds k"]
    children: Int[np.ndarray, "nodes 2"]  # the left and the right, or 0 in a leaf
    column: Int[np.ndarray, " nodes"]
    threshold: Float[np.ndarray, " nodes"]  # the largest number that goes left
    category_set: Int[np.ndarray, " nodes"]  # a row of `left_categories`, or -1 if a number is tested
    missing_goes_left: Bool[np.ndarray, " nodes"]
    value: Float[np.ndarray, " nodes"]
    left_categories: Bool[np.ndarray, "sets 256"]

    @classmethod
    def of(cls, boosting: Any) -> Self:
        """From fitted histogram boosting, whose categories were codes from 0 with none left out.

        scikit-learn has no public access to these trees, so the caller must compare the predictions.
        """
        trees = [tree for each_round in boosting._predictors for tree in each_round]
        sizes = np.array([(len(tree.nodes), len(tree.raw_left_cat_bitsets)) for tree in trees])
        starts = sizes.cumsum(axis=0) - sizes
        first_node, first_set = np.repeat(starts, sizes[:, 0], axis=0).T
        nodes = np.concatenate([tree.nodes for tree in trees])
        sets = np.concatenate([tree.raw_left_cat_bitsets for tree in trees]).astype("<u4")
        children = np.column_stack([nodes["left"] + first_node, nodes["right"] + first_node])
        # It moves the categorical columns to the front.
        is_number = np.ones(boosting.n_features_in_, bool)
        if boosting.is_categorical_ is not None:
            is_number = ~boosting.is_categorical_
        return cls(
            n_columns=len(is_number),
            baseline=boosting._baseline_prediction.ravel(),
            roots=starts[:, 0].reshape(len(boosting._predictors), -1),
            children=np.where(nodes["is_leaf"][:, None], 0, children),
            column=np.argsort(is_number, kind="stable")[nodes["feature_idx"]],
            threshold=nodes["num_threshold"].copy(),
            category_set=np.where(nodes["is_categorical"], nodes["bitset_idx"] + first_set, -1),
            missing_goes_left=nodes["missing_go_to_left"].astype(bool),
            value=nodes["value"].copy(),
            left_categories=np.unpackbits(sets.view(np.uint8), axis=1, bitorder="little").astype(bool),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__post_init__()

    def __post_init__(self) -> None:
        check_indices(self.roots, len(self.value))
        check_indices(self.category_set + 1, len(self.left_categories) + 1)
        check_forks(self.children, self.children[:, 0] != 0, self.column, self.n_columns)

    def __call__(self, x: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "n k"]:
        batches = gen_batches(len(x), max(1, _MOST_VISITS // self.roots.size))
        return self.baseline + np.vstack([self.value[self._leaves(x[rows])].sum(axis=1) for rows in batches])

    def _leaves(self, x: Float[np.ndarray, "n d"]) -> Int[np.ndarray, "n rounds k"]:
        """Every row descends every tree at once, a level at a time."""
        nodes, is_fork = np.tile(self.roots.ravel(), len(x)), self.children[:, 0] != 0
        moving = np.flatnonzero(is_fork[nodes])
        while len(moving):
            here = nodes[moving]
            cells = x.take(moving // self.roots.size * x.shape[1] + self.column[here])
            is_missing, sets = np.isnan(cells), self.category_set[here]
            goes_left = (cells <= self.threshold[here]) | (is_missing & self.missing_goes_left[here])
            coded = np.flatnonzero((sets >= 0) & ~is_missing)
            goes_left[coded] = self.left_categories[sets[coded], cells[coded].astype(int)]
            nodes[moving] = here = self.children.take(2 * here + ~goes_left)
            moving = moving[is_fork[here]]
        return nodes.reshape(len(x), *self.roots.shape)


def gains(boosting: Any, sums: TreeSums) -> Float[np.ndarray, " d"]:
    """By how much the splits on each column lowered the training loss."""
    of_nodes = np.concatenate(
        [tree.nodes["gain"] for each_round in boosting._predictors for tree in each_round]
    )
    return np.bincount(sums.column, of_nodes * (sums.children[:, 0] != 0), sums.n_columns)


def check_forks(
    children: Int[np.ndarray, "nodes 2"],
    is_fork: Bool[np.ndarray, " nodes"],
    column: Int[np.ndarray, " nodes"],
    n_columns: int,
) -> None:
    """That every path through a stored tree ends in a leaf, and tests only columns that exist."""
    forks = np.flatnonzero(is_fork)[:, None]
    check_indices(children[is_fork] - forks - 1, len(children) - forks - 1)
    check_indices(column[is_fork], n_columns)


def check_indices(indices: Int[np.ndarray, "..."] | int, size: Int[np.ndarray, "..."] | int) -> None:
    if np.any((indices < 0) | (indices >= size)):
        raise ValueError("a tree has an index that is out of range")
