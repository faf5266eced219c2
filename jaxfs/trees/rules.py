"""PART's list of rules, each the best leaf of a partial tree.

Departs from Frank and Witten (1998) at a test with over 256 branches, such as one on repeated identifiers. A
rule at a time would take quadratic time there, so the best eighth of its branches become rules at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxfs.migrations import Stored, stored_tuple
from jaxfs.trees.entropies import shannon
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import TIE, Node, Recursion, Rows, Test, Weights, divide, root_of, unwind
from jaxfs.trees.pruning import MARGIN, estimated_errors
from jaxfs.trees.wording import Wording

_MANY_BRANCHES, _SHARE_AT_ONCE = 256, 8


@stored_tuple
class Condition(NamedTuple):
    test: Test
    branch: int
    share: float  # how far a row with a missing value meets it


@stored_tuple
class Rule(NamedTuple):
    conditions: list[Condition]
    counts: Float[np.ndarray, " classes"]

    def coverage(self, X: Float[np.ndarray, "n d"], rows: Rows) -> Weights:
        coverage, inside = np.ones(len(rows)), np.arange(len(rows))
        for test, branch, share in self.conditions:
            values = X[rows[inside], test.feature]
            coverage[inside] *= np.where(np.isnan(values), share, test.branches_of(values) == branch)
            inside = inside[coverage[inside] > 0]
        return coverage


class RuleList(Stored):
    def __init__(self, grower: Grower, confidence: float) -> None:
        training = grower.training
        rows, weights = grower.root.members()
        self.rules: list[Rule] = []
        while not self.rules or self.rules[-1].conditions:
            for leaf, path in unwind(_best_leaves(grower, root_of(training, rows, weights), confidence)):
                self.rules.append(Rule(path[::-1], leaf.counts.copy()))
                left = 1 - self.rules[-1].coverage(training.columns.T, rows)
                rows, weights = rows[left > TIE], (weights * left)[left > TIE]

    @property
    def features(self) -> Int[np.ndarray, " tests"]:
        return np.array([test.feature for rule in self.rules for test, _, _ in rule.conditions], int)

    @property
    def n_nodes(self) -> int:
        return len(self.features) + len(self.rules)

    def predict_proba(self, X: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "n classes"]:
        """Each rule takes its coverage of what the rules before it left of a row."""
        total, rows, left = np.zeros((len(X), len(self.rules[0].counts))), np.arange(len(X)), np.ones(len(X))
        for rule in self.rules:
            taken = left * rule.coverage(X, rows)
            total[rows[taken > 0]] += np.outer(taken[taken > 0], rule.counts / rule.counts.sum())
            rows, left = rows[taken < left], (left - taken)[taken < left]
        return total

    def lines(self, wording: Wording) -> Iterator[str]:
        for conditions, counts in self.rules:
            premise = " and ".join(wording.condition(test, branch) for test, branch, _ in conditions)
            yield f"{premise or 'otherwise'}: {wording.leaf(counts)}"


def _best_leaves(
    grower: Grower, node: Node, confidence: float
) -> Recursion[list[tuple[Node, list[Condition]]]]:
    """The heaviest leaf of the partial tree, with its path up to the node, and any that go with it."""
    if (test := grower.best_test(node)) is None:
        return [(node, [])]
    children = divide(grower.training, node, test).values()
    heavy = [child for child in children if child.weight >= grower.policy.min_leaf - TIE]
    entropies = shannon(np.transpose([child.counts / child.weight for child in heavy]))
    at_once = len(heavy) > _MANY_BRANCHES and not heavy[0].division.has_missing
    found, n_wanted = {}, len(heavy) // _SHARE_AT_ONCE if at_once else 1
    has_fork = False
    for place in entropies.round(12).argsort(kind="stable"):
        found[place] = yield _best_leaves(grower, heavy[place], confidence)
        has_fork |= bool(found[place][0][1])
        if has_fork and len(found) >= n_wanted:
            break
    if not has_fork:
        as_fork = sum(estimated_errors(child.weight, child.errors, confidence) for child in children)
        if estimated_errors(node.weight, node.errors, confidence) <= as_fork + MARGIN:
            return [(node, [])]
    weights = {place: found[place][0][0].weight for place in sorted(found)}
    most = max(weights.values())
    places = sorted(weights, key=lambda place: 0 if weights[place] >= most - TIE else most - weights[place])
    for place in places[:n_wanted]:
        for _, path in found[place]:
            path.append(Condition(test, heavy[place].branch, heavy[place].share))
    return [each for place in places[:n_wanted] for each in found[place]]
