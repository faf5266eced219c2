"""The one grower. It grows a population of trees level by level, and they share what they have in common.

Trees differ only in the factors on their features' gains. A node's rows, gains and thresholds depend only
on the path to it, so each is computed once. Equal subtrees are one object, and so are pruned once.
"""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float, Int

from jaxfs.trees.nodes import AT_MOST, EACH_CATEGORY, EQUALS, TIE, Fork, Node, Test, Tree, divide, root_of
from jaxfs.trees.policy import NO_FEATURE, Policy, averaged_features, by_gain_ratio, first_best
from jaxfs.trees.scoring import GAIN, POINT, SPLIT_INFORMATION, Scorer
from jaxfs.trees.training import Training

ONE_TREE_BYTES = 2**20  # one tree repeats little, and the garbage collector would keep scanning the rest
OBJECT_BYTES = 300  # roughly, for a node or an entry of the cache

T = TypeVar("T")
Factors = Float[np.ndarray, "trees d"]
Step = tuple[Node, Test, dict[int, Node], list[int]]  # a division, and the trees that make it


class Cache(dict[Hashable, Any]):
    """Starts afresh when full. No result depends on what it holds."""

    def __init__(self, limit: int) -> None:
        self.limit, self.n_bytes, self.has_overflowed = limit, 0, False

    def keep(self, key: Hashable, value: T, n_bytes: int = 0) -> T:
        if self.n_bytes > self.limit:
            self.clear()
            self.has_overflowed = True
        self[key] = value
        self.n_bytes += n_bytes + OBJECT_BYTES
        return value

    def clear(self) -> None:
        super().clear()
        self.n_bytes = 0


class Grower:
    def __init__(self, training: Training, policy: Policy, cache_bytes: int = ONE_TREE_BYTES) -> None:
        self.training, self.policy, self.cache = training, policy, Cache(cache_bytes)
        self.root = root_of(training, np.arange(len(training.labels)), training.weights)
        self._scorer, self._averaged = Scorer(training, policy), averaged_features(training)
        self._lightest_to_split = max(policy.min_split, 2 * policy.min_leaf) - TIE

    def grow(self, factors: Factors) -> list[Tree]:
        """An unpruned tree for each row of factors on the gains."""
        level = [(self.root, list(range(len(factors))))] if self.may_split(self.root) else []
        steps: list[Step] = []
        depth = 0
        while level and depth < self.policy.max_depth:
            latest = self._divide_level(level, factors)
            grown = [(child, trees) for _, _, children, trees in latest for child in children.values()]
            level = [(child, trees) for child, trees in grown if self.may_split(child)]
            steps += latest
            depth += 1
        return self._assemble(steps, len(factors))

    def may_split(self, node: Node) -> bool:
        return node.errors > TIE and node.weight >= self._lightest_to_split

    def best_test(self, node: Node) -> Test | None:
        if not self.may_split(node):
            return None
        scores = self._scorer([node])
        feature = self._choose(scores, np.ones((1, self.training.n_features))).item()
        return None if feature == NO_FEATURE else self._test(feature, scores[0, POINT, feature])

    def divide(self, node: Node, test: Test) -> dict[int, Node]:
        if (children := self.cache.get((node, test))) is None:
            children = divide(self.training, node, test)
            rows = next(iter(children.values())).division.rows
            n_bytes = 3 * rows.nbytes + (len(children) + 2) * (OBJECT_BYTES + 8 * self.training.n_classes)
            self.cache.keep((node, test), children, n_bytes)
        return children

    def _divide_level(self, level: list[tuple[Node, list[int]]], factors: Factors) -> list[Step]:
        scores = self._scores([node for node, _ in level])
        tree_numbers = [tree for _, trees in level for tree in trees]
        repeated = scores.repeat([len(trees) for _, trees in level], axis=0)
        choices, steps = iter(self._choose(repeated, factors[tree_numbers]).tolist()), []
        for (node, trees), points in zip(level, scores[:, POINT], strict=True):
            trees_by_feature: dict[int, list[int]] = {}
            for tree in trees:
                trees_by_feature.setdefault(next(choices), []).append(tree)
            trees_by_feature.pop(NO_FEATURE, None)
            for feature, agreeing in trees_by_feature.items():
                test = self._test(feature, points[feature])
                steps.append((node, test, self.divide(node, test), agreeing))
        return steps

    def _scores(self, nodes: Sequence[Node]) -> Float[np.ndarray, "nodes 3 d"]:
        scores = {node: self.cache.get(node) for node in nodes}
        if new := [node for node in nodes if scores[node] is None]:
            for node, row in zip(new, self._scorer(new), strict=True):
                scores[node] = self.cache.keep(node, row, row.nbytes)
        return np.array(list(scores.values()))

    def _choose(self, scores: Float[np.ndarray, "trees 3 d"], factors: Factors) -> Int[np.ndarray, " trees"]:
        gain = np.where(factors > 0, scores[:, GAIN] * factors, np.nan)
        if self.policy.c45:
            return by_gain_ratio(gain, scores[:, SPLIT_INFORMATION], self._averaged)
        return first_best(gain, self.policy.tie)

    def _test(self, feature: int, point: float) -> Test:
        if self.training.n_categories[feature]:
            if self.policy.one_against_rest:
                return Test(feature, EQUALS, float(point))
            return Test(feature, EACH_CATEGORY)
        slack = self._scorer.resolutions.item(feature) / 10
        if self.policy.c45:  # its thresholds are values of the training rows
            values = self.training.distinct[feature]
            point = values[values.searchsorted(point + slack, "right") - 1]
        return Test(feature, AT_MOST, float(point), slack)

    def _assemble(self, steps: list[Step], n_trees: int) -> list[Tree]:
        """From the bottom up."""
        forks: dict[Node, dict[int, Tree]] = {}
        for node, test, children, trees in reversed(steps):
            of_tree, below = forks.setdefault(node, {}), []
            for child in children.values():
                grown = forks.pop(child, None)
                below.append([grown.get(tree, child) for tree in trees] if grown else [child] * len(trees))
            # The subtrees alone are the key: their nodes belong to one division.
            for tree, subtrees in zip(trees, zip(*below, strict=True), strict=True):
                if (fork := self.cache.get(subtrees)) is None:
                    errors = sum([subtree.errors for subtree in subtrees])
                    fork = Fork(node, test, dict(zip(children, subtrees, strict=True)), errors)
                    self.cache.keep(subtrees, fork, OBJECT_BYTES + 50 * len(subtrees))
                of_tree[tree] = fork
        return [forks.get(self.root, {}).get(tree, self.root) for tree in range(n_trees)]
