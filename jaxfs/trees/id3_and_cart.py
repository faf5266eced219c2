"""ID3 and CART, which split on the plain gain."""

import math
from dataclasses import dataclass

from jaxfs.core.checks import check_count, check_number
from jaxfs.data.names import Columns
from jaxfs.trees.base import GrownClassifier
from jaxfs.trees.entropies import Order, resolve_entropy
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.pruning import prune_by_cost


@dataclass(kw_only=True, eq=False, repr=False)
class ID3Classifier(GrownClassifier):
    """ID3 (Quinlan, 1986): the highest gain, a branch for each category, and no pruning.

    Departures: numbers are cut in two at midpoints, and missing values are treated as in C4.5. The default
    limits are those of Reddy and Chittineni (2021).

    Parameters
    ----------
    entropy : {"shannon", "quadratic", "havrda_charvat", "renyi", "taneja"}, default="shannon"
        The impurity whose fall is a split's gain. "quadratic" is Gini's.
    entropy_order : float or (float, float), default=None
        The order of the entropy, above 0 and at most 50. None means 0.5 for "havrda_charvat", 2 for "renyi"
        and (0.5, 2) for "taneja". The others have no order.
    min_samples_leaf : int, default=5
        A split needs two branches with at least this many rows.
    min_samples_split : int, default=10
        A node with fewer rows is a leaf.
    max_depth : int or None, default=20
        The most tests on a path from the root. None sets no limit.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    support_ : bool ndarray of shape (n_features,)
        Which columns the model tests.
    n_nodes_ : int
        The number of nodes, leaves included. A category's branch counts even if no training row took it.
    n_leaves_ : int
        The number of leaves, counted in the same way.
    depth_ : int
        The number of tests on the longest path.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a frame with names that are all text.

    Examples
    --------
    >>> import pandas as pd
    >>> from jaxfs.trees import ID3Classifier
    >>> X = pd.DataFrame({"outlook": ["sunny", "cloudy", "rainy"] * 5})
    >>> print(ID3Classifier().fit(X, ["play", "play", "stay"] * 5).export_text())
    outlook = cloudy: play (5)
    outlook = rainy: stay (5)
    outlook = sunny: play (5)
    """

    entropy: str = "shannon"
    entropy_order: Order = None
    min_samples_leaf: int = 5
    min_samples_split: int = 10
    max_depth: int | None = 20
    nominal: Columns | None = None

    def _policy(self) -> Policy:
        return _plain_policy(self, one_against_rest=False)


@dataclass(kw_only=True, eq=False, repr=False)
class CARTClassifier(GrownClassifier):
    """CART (Breiman, Friedman, Olshen and Stone, 1984), with the defaults of R's rpart.

    Each split is in two, with the largest fall in Gini impurity. Pruning keeps the smallest subtree with the
    least errors + complexity * (errors of the root as a leaf) * leaves.

    Departures: a nominal feature sets one category against the rest, and missing values are treated as in
    C4.5, with no surrogate splits.

    Parameters
    ----------
    entropy : {"shannon", "quadratic", "havrda_charvat", "renyi", "taneja"}, default="quadratic"
        The impurity whose fall is a split's gain. "quadratic" is Gini's.
    entropy_order : float or (float, float), default=None
        The order of the entropy, above 0 and at most 50. None means 0.5 for "havrda_charvat", 2 for "renyi"
        and (0.5, 2) for "taneja". The others have no order.
    min_samples_leaf : int, default=7
        A split needs two branches with at least this many rows.
    min_samples_split : int, default=20
        A node with fewer rows is a leaf.
    max_depth : int or None, default=30
        The most tests on a path from the root. None sets no limit.
    complexity : float, default=0.01
        rpart's `cp`, from 0 to 1: the cost of a leaf, as a share of the root's errors. scikit-learn's
        `ccp_alpha` measures that cost in impurity instead.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    support_ : bool ndarray of shape (n_features,)
        Which columns the model tests.
    n_nodes_ : int
        The number of nodes, leaves included. A category's branch counts even if no training row took it.
    n_leaves_ : int
        The number of leaves, counted in the same way.
    depth_ : int
        The number of tests on the longest path.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a frame with names that are all text.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from jaxfs.trees import CARTClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = CARTClassifier().fit(X, y)
    >>> tree.n_leaves_, X.columns[tree.support_].tolist()
    (3, ['petal length (cm)', 'petal width (cm)'])
    """

    entropy: str = "quadratic"
    entropy_order: Order = None
    min_samples_leaf: int = 7
    min_samples_split: int = 20
    max_depth: int | None = 30
    complexity: float = 0.01
    nominal: Columns | None = None

    def _policy(self) -> Policy:
        check_number("complexity", self.complexity, 0, 1)
        return _plain_policy(self, one_against_rest=True)

    def _prune(self, tree: Tree, grower: Grower) -> Tree:
        return prune_by_cost(tree, self.complexity * grower.root.errors)


def _plain_policy(options: ID3Classifier | CARTClassifier, one_against_rest: bool) -> Policy:
    return Policy(
        resolve_entropy(options.entropy, options.entropy_order),
        check_count("min_samples_leaf", options.min_samples_leaf),
        check_count("min_samples_split", options.min_samples_split, 2),
        math.inf if options.max_depth is None else check_count("max_depth", options.max_depth),
        one_against_rest=one_against_rest,
    )
