"""C4.5, and PART, which makes rules of its trees."""

from dataclasses import dataclass
from numbers import Real

from jaxfs.core.checks import check_count, check_name
from jaxfs.data.aliases import Estimator
from jaxfs.data.names import Columns
from jaxfs.trees.base import GrownClassifier
from jaxfs.trees.entropies import Order, resolve_entropy
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.pruning import C45Pruner
from jaxfs.trees.rules import RuleList


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(GrownClassifier):
    """C4.5, release 8 (Quinlan, 1993 and 1996), as Weka's J48 behaves.

    Of the features with at least average gain, a node tests the one with the best gain / split information. A
    nominal feature has a branch for each category. A number is cut where the gain is highest, and the gain is
    reduced by log(candidate cuts) / weight for that choice. A row with a missing value goes down every branch
    in part.

    Departures: any entropy may give the gain, and scales that reduction by its value at (1/2, 1/2). Values
    within 1e-5 are not told apart, as in J48, unless that is over a thousandth of their column's range. A
    `min_samples_leaf` above 25 holds for numbers too, where J48 would lower it to 25 in large nodes.

    Parameters
    ----------
    entropy : {"shannon", "quadratic", "havrda_charvat", "renyi", "taneja"}, default="shannon"
        The impurity whose fall is a split's gain. "quadratic" is Gini's.
    entropy_order : float or (float, float), default=None
        The order of the entropy, above 0 and at most 50. None means 0.5 for "havrda_charvat", 2 for "renyi"
        and (0.5, 2) for "taneja". The others have no order.
    min_samples_leaf : int, default=2
        A split needs two branches with at least this many rows.
    prune : bool, default=True
        Whether to replace subtrees where that hardly raises the estimated errors.
    confidence : float, default=0.25
        The level, above 0 and at most 0.5, of the upper confidence limit on errors that pruning uses. Lower
        prunes more.
    subtree_raising : bool, default=True
        Whether pruning may replace a node by its heaviest branch, as well as by a leaf.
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

    Notes
    -----
    With the defaults, `C45Classifier` and `PARTClassifier` give the sizes and the predictions of Weka
    3.6.14's J48 and PART on the eleven tables that the tests compare, for training rows and held-out rows. So
    do J48's unpruned, unraised and five-row variants on the training rows.

    - Text, categorical and boolean columns are nominal. `nominal=` names columns of numbers that are codes.
    - A row with a missing value goes down every branch, in proportion to the training rows there. So does a
      category that `fit` never saw. A category that a categorical column *declares* is known even with no
      rows: in C4.5 and ID3 it gets the class frequencies of the node that tests it.
    - In `fit(X, y, sample_weight)`, a weight counts as that many rows, also against `min_samples_leaf`.
      Weights that sum to 1, such as `AdaBoostClassifier`'s, leave nothing to split, and draw a warning.
    - As in J48, C4.5 and PART do not cut between values within 1e-5. Unlike J48, they shrink that distance to
      a thousandth of a column's range, so a column in tiny units is still used. They also keep to a
      `min_samples_leaf` above 25, which J48 lowers to 25 for numbers in large nodes.
    - Drop columns of identifiers. Unique ones are never tested, but repeated ones can be, and then PART may
      spend a rule on each. Unlike Weka's, it takes the best eighth of a test's branches at once while there
      are over 256. Otherwise its time grows as rules x rows, and a split's as its branches x its rows with
      missing values.

    Every classifier takes `entropy` and `entropy_order`. The default is `"shannon"`, and `"quadratic"` for
    CART and the tuned tree. The entropy gives the gain; C4.5's split information is always Shannon's.

    - `"shannon"`: -Σ p log₂ p.
    - `"quadratic"` (Gini): Σ p (1 - p).
    - `"havrda_charvat"`: (Σ p^a - 1) / (2^(1-a) - 1). 0.5.
    - `"renyi"`: log₂(Σ p^a) / (1 - a). 2.
    - `"taneja"`: Σ (p^a - p^b) / (2^(1-a) - 2^(1-b)). (0.5, 2).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from jaxfs.trees import C45Classifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> print(C45Classifier(min_samples_leaf=10).fit(X, y).export_text())
    petal width (cm) <= 0.6: 0 (50)
    petal width (cm) > 0.6
    |   petal width (cm) <= 1.7: 1 (54/5)
    |   petal width (cm) > 1.7: 2 (46/1)
    """

    entropy: str = "shannon"
    entropy_order: Order = None
    min_samples_leaf: int = 2
    prune: bool = True
    confidence: float = 0.25
    subtree_raising: bool = True
    nominal: Columns | None = None

    def _policy(self) -> Policy:
        check_name("value of prune:", self.prune, (False, True))
        check_name("value of subtree_raising:", self.subtree_raising, (False, True))
        return c45_policy(self)

    def _prune(self, tree: Tree, grower: Grower) -> Tree:
        return C45Pruner(grower, float(self.confidence) if self.prune else None, self.subtree_raising)(tree)


@dataclass(kw_only=True, eq=False, repr=False)
class PARTClassifier(GrownClassifier):
    """PART (Frank and Witten, 1998): an ordered list of rules.

    A partial C4.5 tree expands its branches by rising entropy until one does not prune to a leaf. The path to
    its heaviest leaf is a rule, and the next tree grows on the rows that the rule does not cover. The
    departures are those of `C45Classifier`.

    Parameters
    ----------
    entropy : {"shannon", "quadratic", "havrda_charvat", "renyi", "taneja"}, default="shannon"
        The impurity whose fall is a split's gain. "quadratic" is Gini's.
    entropy_order : float or (float, float), default=None
        The order of the entropy, above 0 and at most 50. None means 0.5 for "havrda_charvat", 2 for "renyi"
        and (0.5, 2) for "taneja". The others have no order.
    min_samples_leaf : int, default=2
        A split needs two branches with at least this many rows.
    confidence : float, default=0.25
        The level, above 0 and at most 0.5, of the upper confidence limit on errors that pruning uses. Lower
        prunes more.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    support_ : bool ndarray of shape (n_features,)
        Which columns the model tests.
    n_rules_ : int
        The number of rules, including the last, which has no condition.
    n_nodes_ : int
        The number of rules and of their conditions together.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a frame with names that are all text.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from jaxfs.trees import PARTClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> print(PARTClassifier().fit(X, y).export_text())
    petal width (cm) <= 0.6: 0 (50)
    petal width (cm) <= 1.7 and petal length (cm) <= 4.9: 1 (48/1)
    otherwise: 2 (52/3)
    """

    entropy: str = "shannon"
    entropy_order: Order = None
    min_samples_leaf: int = 2
    confidence: float = 0.25
    nominal: Columns | None = None

    def _policy(self) -> Policy:
        return c45_policy(self)

    def _build(self, grower: Grower) -> RuleList:
        return RuleList(grower, float(self.confidence))


def c45_policy(options: Estimator) -> Policy:
    """From an estimator with C4.5's options, which it checks."""
    if not isinstance(options.confidence, Real) or not 0 < float(options.confidence) <= 0.5:
        raise ValueError(f"confidence must be a number above 0 and at most 0.5, not {options.confidence!r}.")
    min_leaf = check_count("min_samples_leaf", options.min_samples_leaf)
    return Policy(resolve_entropy(options.entropy, options.entropy_order), min_leaf, 2 * min_leaf, c45=True)
