"""ID3 and CART, which split on the plain gain."""

import math

from jaxfs.core.checks import check_count, check_number
from jaxfs.data.names import Columns
from jaxfs.trees.base import GrownClassifier
from jaxfs.trees.entropies import Order, resolve_entropy
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.pruning import prune_by_cost


class ID3Classifier(GrownClassifier):
    """ID3 (Quinlan, 1986): the highest gain, a branch for each category, and no pruning.

    Departures: numbers are cut in two at midpoints, and gaps are treated as in C4.5. The default limits are
    those of Reddy and Chittineni (2021).

    Parameters
    ----------
    min_samples_split : int
        A node with fewer rows is a leaf.
    max_depth : int or None

    The other parameters, and the attributes, are those of `C45Classifier`.
    """

    def __init__(
        self,
        *,
        entropy: str = "shannon",
        entropy_order: Order = None,
        min_samples_leaf: int = 5,
        min_samples_split: int = 10,
        max_depth: int | None = 20,
        nominal: Columns | None = None,
    ) -> None:
        self.entropy = entropy
        self.entropy_order = entropy_order
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.max_depth = max_depth
        self.nominal = nominal

    def _policy(self) -> Policy:
        return _plain_policy(self, one_against_rest=False)


class CARTClassifier(GrownClassifier):
    """CART (Breiman, Friedman, Olshen and Stone, 1984), with the defaults of R's rpart.

    Each split is in two, with the largest fall in Gini impurity. Pruning keeps the smallest subtree with
    the least errors + complexity * (errors of the root as a leaf) * leaves.

    Departures: a nominal feature sets one category against the rest, and gaps are treated as in C4.5, with
    no surrogate splits.

    Parameters
    ----------
    complexity : float from 0 to 1
        rpart's `cp`. It prices a leaf in errors, where scikit-learn's `ccp_alpha` does so in impurity.

    The other parameters, and the attributes, are those of `ID3Classifier`.
    """

    def __init__(
        self,
        *,
        entropy: str = "quadratic",
        entropy_order: Order = None,
        min_samples_leaf: int = 7,
        min_samples_split: int = 20,
        max_depth: int | None = 30,
        complexity: float = 0.01,
        nominal: Columns | None = None,
    ) -> None:
        self.entropy = entropy
        self.entropy_order = entropy_order
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.max_depth = max_depth
        self.complexity = complexity
        self.nominal = nominal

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
