"""C4.5, and PART, which makes rules of its trees."""

from numbers import Real
from typing import Any

from jaxfs.core.checks import check_count, check_name
from jaxfs.data.names import Columns
from jaxfs.trees.base import GrownClassifier
from jaxfs.trees.entropies import Order, resolve_entropy
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.pruning import C45Pruner
from jaxfs.trees.rules import RuleList


class C45Classifier(GrownClassifier):
    """C4.5, release 8 (Quinlan, 1993 and 1996), as Weka's J48 behaves.

    Of the features with at least average gain, a node tests the one with the best gain / split information.
    A nominal feature has a branch for each category. A number is cut where the gain is highest, and pays
    log(candidate cuts) / weight for that choice. A row with a gap goes down every branch in part.

    Departures: any entropy may give the gain, and scales that charge by its value at (1/2, 1/2). Values
    within 1e-5 are not told apart, as in J48, unless that is over a thousandth of their column's range.
    A `min_samples_leaf` above 25 holds for numbers too, where J48 would lower it to 25 in large nodes.

    Parameters
    ----------
    entropy : "shannon", "quadratic", "havrda_charvat", "renyi" or "taneja"
    entropy_order : float, or two for "taneja", optional
        By default 0.5 for "havrda_charvat", 2 for "renyi" and (0.5, 2) for "taneja".
    min_samples_leaf : int
        A split needs two branches with this many rows.
    prune : bool
        Replace subtrees where that hardly raises an upper confidence limit on the errors.
    confidence : float, above 0 and at most 0.5
        Of that limit. Lower prunes more.
    subtree_raising : bool
        Pruning may replace a node by its heaviest branch, as well as by a leaf.
    nominal : column names or positions, optional
        Columns of numbers that are codes. Text, categories and truth values are always nominal.

    Attributes
    ----------
    classes_ : array
    support_ : bool array
        The columns that the tree tests.
    n_nodes_, n_leaves_, depth_ : int
        A category's branch counts even if no training row took it.
    """

    def __init__(
        self,
        *,
        entropy: str = "shannon",
        entropy_order: Order = None,
        min_samples_leaf: int = 2,
        prune: bool = True,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        nominal: Columns | None = None,
    ) -> None:
        self.entropy = entropy
        self.entropy_order = entropy_order
        self.min_samples_leaf = min_samples_leaf
        self.prune = prune
        self.confidence = confidence
        self.subtree_raising = subtree_raising
        self.nominal = nominal

    def _policy(self) -> Policy:
        check_name("value of prune:", self.prune, (False, True))
        check_name("value of subtree_raising:", self.subtree_raising, (False, True))
        return c45_policy(self)

    def _prune(self, tree: Tree, grower: Grower) -> Tree:
        return C45Pruner(grower, float(self.confidence) if self.prune else None, self.subtree_raising)(tree)


class PARTClassifier(GrownClassifier):
    """PART (Frank and Witten, 1998): an ordered list of rules.

    A partial C4.5 tree expands its branches by rising entropy until one does not prune to a leaf. The path
    to its heaviest leaf is a rule, and the next tree grows on the rows that the rule does not cover.

    The parameters and departures are those of `C45Classifier`.

    Attributes
    ----------
    classes_, support_ : arrays
    n_rules_ : int
        With the last, which has no condition.
    n_nodes_ : int
        The rules and their conditions together.
    """

    def __init__(
        self,
        *,
        entropy: str = "shannon",
        entropy_order: Order = None,
        min_samples_leaf: int = 2,
        confidence: float = 0.25,
        nominal: Columns | None = None,
    ) -> None:
        self.entropy = entropy
        self.entropy_order = entropy_order
        self.min_samples_leaf = min_samples_leaf
        self.confidence = confidence
        self.nominal = nominal

    def _policy(self) -> Policy:
        return c45_policy(self)

    def _build(self, grower: Grower) -> RuleList:
        return RuleList(grower, float(self.confidence))


def c45_policy(options: Any) -> Policy:
    """From an estimator with C4.5's options, which it checks."""
    if not isinstance(options.confidence, Real) or not 0 < float(options.confidence) <= 0.5:
        raise ValueError(f"confidence must be a number above 0 and at most 0.5, not {options.confidence!r}.")
    min_leaf = check_count("min_samples_leaf", options.min_samples_leaf)
    return Policy(resolve_entropy(options.entropy, options.entropy_order), min_leaf, 2 * min_leaf, c45=True)
