"""Pruning by C4.5's estimate of errors, and by CART's cost of a leaf."""

import math
from functools import lru_cache

from scipy.special import ndtri

from jaxfs.trees.grower import OBJECT_BYTES, Grower
from jaxfs.trees.nodes import TIE, Fork, Node, Recursion, Test, Tree, unwind

MARGIN = 0.1 + TIE  # the estimated errors that C4.5 gives up for a simpler tree


@lru_cache(maxsize=2**14)
def estimated_errors(n: float, errors: float, confidence: float) -> float:
    """The upper confidence limit on a leaf's errors, of weight n.

    Exact for no error, and from one error on, Wilson's limit with a correction for continuity.
    """
    if errors < 1:
        flawless = n * (1 - confidence ** (1 / n))
        return flawless + errors * (estimated_errors(n, 1, confidence) - flawless)
    if errors + 0.5 >= n:
        return max(n, errors)
    z, rate = -float(ndtri(confidence)), (errors + 0.5) / n
    spread = z * math.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2)
    return n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)


class C45Pruner:
    """Collapses subtrees that correct no training error. Then, unless `confidence` is None, prunes."""

    def __init__(self, grower: Grower, confidence: float | None, raising: bool) -> None:
        self.grower, self.confidence, self.raising = grower, confidence, raising

    def __call__(self, tree: Tree) -> Tree:
        return self._known(tree) or unwind(self._prune(tree))

    def _known(self, tree: Tree) -> Tree | None:
        return tree.node if tree.errors >= tree.node.errors - 1e-3 else self.grower.cache.get(tree)

    def _prune(self, tree: Tree) -> Recursion[Tree]:
        assert isinstance(tree, Fork)  # a leaf is always known
        branches = {}
        for branch, subtree in tree.branches.items():
            branches[branch] = self._known(subtree) or (yield self._prune(subtree))
        if self.confidence is None:
            pruned: Tree = Fork(tree.node, tree.test, branches, tree.errors)
        else:
            pruned = yield self._simplest(tree.node, tree.test, branches)
        return self.grower.cache.keep(tree, pruned, OBJECT_BYTES + 50 * len(branches))

    def _estimate(self, tree: Tree) -> float:
        if isinstance(tree, Fork):
            return tree.errors
        return estimated_errors(tree.weight, tree.errors, self.confidence)

    def _simplest(self, node: Node, test: Test, branches: dict[int, Tree]) -> Recursion[Tree]:
        """A leaf, the heaviest of the pruned branches in the node's place, or the fork as it is."""
        as_fork, as_raised = sum(map(self._estimate, branches.values())), math.inf
        most = max([subtree.node.weight for subtree in branches.values()])
        heaviest = [subtree for subtree in branches.values() if subtree.node.weight >= most - TIE][-1]
        if self.raising and isinstance(heaviest, Fork):
            as_raised = yield self._estimate_with_rows(node, heaviest)
        if self._estimate(node) <= min(as_fork, as_raised) + MARGIN:
            return node
        if as_raised <= as_fork + MARGIN and isinstance(heaviest, Fork):
            return (yield self._prune_with_rows(node, heaviest))
        return Fork(node, test, branches, as_fork)

    def _estimate_with_rows(self, node: Node, fork: Fork) -> Recursion[float]:
        """The fork's estimated errors if it took the rows of `node`, which include its own."""
        if (estimate := self.grower.cache.get(("estimate", node, fork))) is not None:
            return estimate
        estimate = 0.0
        for branch, child in self.grower.divide(node, fork.test).items():
            subtree = fork.branches.get(branch)
            if not isinstance(subtree, Fork):
                estimate += self._estimate(child)
            elif _gains_no_rows(subtree, child):
                estimate += subtree.errors
            else:
                estimate += yield self._estimate_with_rows(child, subtree)
        return self.grower.cache.keep(("estimate", node, fork), estimate)

    def _prune_with_rows(self, node: Node, fork: Fork) -> Recursion[Tree]:
        branches: dict[int, Tree] = {}
        for branch, child in self.grower.divide(node, fork.test).items():
            subtree = fork.branches.get(branch)
            if not isinstance(subtree, Fork):
                branches[branch] = child
            elif _gains_no_rows(subtree, child):
                branches[branch] = subtree
            else:
                branches[branch] = yield self._prune_with_rows(child, subtree)
        return (yield self._simplest(node, fork.test, branches))


def _gains_no_rows(fork: Fork, node: Node) -> bool:
    """Stopping there spares a deep tree a time that is cubic in its depth."""
    return node.whole and fork.node.whole and node.weight == fork.node.weight


def prune_by_cost(tree: Tree, leaf_cost: float) -> Tree:
    """The smallest subtree with the least errors + leaf_cost * leaves."""

    def cheapest(tree: Tree) -> Recursion[tuple[Tree, float]]:
        as_leaf = tree.node.errors + leaf_cost
        if isinstance(tree, Node):
            return tree, as_leaf
        branches, as_fork = {}, 0.0
        for branch, subtree in tree.branches.items():
            branches[branch], cost = yield cheapest(subtree)
            as_fork += cost
        if as_leaf <= as_fork + TIE:
            return tree.node, as_leaf
        return Fork(tree.node, tree.test, branches, as_fork), as_fork

    return unwind(cheapest(tree))[0]
