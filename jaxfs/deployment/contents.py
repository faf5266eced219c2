"""What a fitted estimator holds, however deeply it is nested: training rows, and trees with their indices."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import BallTree, KDTree

from jaxfs.data.aliases import Estimator
from jaxfs.objectives.tree_sums import TreeSums, check_forks, check_indices

# Where scikit-learn, the libraries that follow it and jaxfs keep some or all of the rows.
_OF_ROWS = {
    "rows_",
    "_fit_X",  # neighbours, and the imputers and samplers that use them
    "support_vectors_",
    "X_",  # label propagation
    "X_fit_",  # kernel ridge and kernel PCA
    "X_train_",  # Gaussian processes
    "fit_X_",  # scikit-survival's kernel machines
    "component_indices_",  # of the rows that Nystroem keeps
    "cluster_centers_indices_",  # of a cluster's exemplar or medoid
}


def holds_rows(estimator: Estimator, n_rows: int) -> bool:
    """Whether any part keeps rows under a usual name, or a table of the shape that it was fitted on."""
    for part in _parts(estimator):
        if isinstance(part, KDTree | BallTree):
            return True
        for name, value in _attributes(part).items() if hasattr(part, "fit") else ():
            shape: Any = () if isinstance(value, type) else getattr(value, "shape", ())
            is_table = len(shape) == 2 and shape == (n_rows, getattr(part, "n_features_in_", shape[1]))
            if is_table or (name in _OF_ROWS and value is not None):
                return True
    return False


def check_trees(estimator: Estimator) -> None:
    """scikit-learn follows the indices of trees and sparse matrices unchecked, even outside their memory."""
    for part in _parts(estimator):
        if isinstance(part, KDTree | BallTree):
            _check_search_tree(*part.get_arrays())
        elif "tree_" in _attributes(part) and hasattr(tree := part.tree_, "children_left"):
            check_indices(tree.node_count - 1, tree.capacity)
            children = np.column_stack([tree.children_left, tree.children_right])
            check_forks(children, children[:, 0] != -1, tree.feature, part.n_features_in_)
        elif sparse.issparse(part) and part.format == "csr":
            part.check_format()
        elif "_predictors" in _attributes(part):
            TreeSums.of(part)  # which checks them


def _check_search_tree(rows: np.ndarray, order: np.ndarray, nodes: np.ndarray, bounds: np.ndarray) -> None:
    check_indices(order, len(rows))
    check_indices(np.append(nodes["idx_start"], nodes["idx_end"]), len(order) + 1)
    check_indices(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes))
    check_indices(np.array([len(nodes), rows.shape[1]]) - 1, np.array(bounds.shape[1:]))


def _parts(whole: object) -> Iterator[Any]:
    seen, pending = set(), [whole]
    while pending:
        if id(part := pending.pop()) not in seen:
            seen.add(id(part))
            yield part
            if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
                pending.extend(part.flat if isinstance(part, np.ndarray) else part)
            pending.extend((part if isinstance(part, dict) else _attributes(part)).values())


def _attributes(part: object) -> dict[str, Any]:
    return {} if isinstance(part, type | ModuleType) else getattr(part, "__dict__", {})
