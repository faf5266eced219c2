"""A finished tree as arrays, which predict for many rows at once, and pickle at any depth."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

from jaxfs.migrations import Stored
from jaxfs.trees.nodes import AT_MOST, EACH_CATEGORY, Fork, Recursion, Rows, Test, Tree, Weights, unwind
from jaxfs.trees.wording import Wording

MAX_VISITS = 2**18  # of rows to nodes, in one step
_NO_TEST = Test(-1, -1)

Nodes = Int[np.ndarray, " rows"]  # where each row is
Visits = tuple[Rows, Nodes, Weights]


class FlatTree(Stored):
    """Nodes are numbered level by level, so siblings are neighbours. Empty leaves are only counted."""

    def __init__(self, tree: Tree, n_categories: Int[np.ndarray, " d"]) -> None:
        trees, parents, branches = [tree], [-1], [0]
        for number, subtree in enumerate(trees):
            if isinstance(subtree, Fork):
                trees += subtree.branches.values()
                branches += subtree.branches
                parents += [number] * len(subtree.branches)
        tests = [subtree.test if isinstance(subtree, Fork) else _NO_TEST for subtree in trees]
        self.tests, self.n_categories = tests, n_categories
        self.parent, self.branch = np.array(parents), np.array(branches)
        self.counts = np.array([subtree.node.counts for subtree in trees])
        self.feature, self.kind, values, slacks = map(np.array, zip(*tests, strict=True))
        self._limit = values + slacks
        self._width = max(2, n_categories.max())
        self._edges = self.parent * self._width + self.branch  # rising

    @property
    def features(self) -> Int[np.ndarray, " tests"]:
        return self.feature[self.feature >= 0]

    @property
    def n_nodes(self) -> int:
        n_branches = np.where(self.kind == EACH_CATEGORY, self.n_categories[self.feature], 2)
        return 1 + int(n_branches[self.feature >= 0].sum())

    @property
    def n_leaves(self) -> int:
        return self.n_nodes - len(self.features)

    @property
    def depth(self) -> int:
        depth, node = 0, len(self.parent) - 1
        while node:
            depth, node = depth + 1, self.parent[node]
        return depth

    def predict_proba(self, X: Float[np.ndarray, "n d"]) -> Float[np.ndarray, "n classes"]:
        """A row stops at a leaf, or at an empty branch. If it lacks a value, it takes every branch."""
        frequencies = self.counts / self.counts.sum(axis=1, keepdims=True)
        total, spreader = np.zeros((len(X), frequencies.shape[1])), None
        at_root: Visits = np.arange(len(X)), np.zeros(len(X), int), np.ones(len(X))
        pending = [iter([at_root])]
        while pending:
            if (visits := next(pending[-1], None)) is None:
                pending.pop()
                continue
            rows, nodes, weights = visits
            nodes, lacking = self._descend(X, rows, nodes)
            if not lacking.any():
                np.add.at(total, rows, weights[:, None] * frequencies[nodes])
                continue
            spreader = spreader or _MissingValues(self, frequencies)
            settled = np.where(lacking[:, None], spreader.over_leaves[nodes], frequencies[nodes])
            np.add.at(total, rows, weights[:, None] * settled)
            pending.append(spreader.into_forks(rows[lacking], nodes[lacking], weights[lacking]))
        return total

    def _descend(self, X: Float[np.ndarray, "n d"], rows: Rows, nodes: Nodes) -> tuple[Nodes, np.ndarray]:
        """Where each row stops, and whether a missing value stopped it."""
        nodes = nodes.copy()
        (moving,) = (self.feature[nodes] >= 0).nonzero()
        while len(moving):
            here = nodes[moving]
            values, kind, limit = X[rows[moving], self.feature[here]], self.kind[here], self._limit[here]
            says_no = np.where(kind == AT_MOST, values > limit, values != limit)
            edge = here * self._width + np.where((kind == EACH_CATEGORY) | np.isnan(values), values, says_no)
            child = self._edges.searchsorted(np.fmax(edge, 0).astype(int), "right") - 1
            exists = self._edges[child] == edge
            moving, child = moving[exists], child[exists]
            nodes[moving] = child
            moving = moving[self.feature[child] >= 0]
        return nodes, (self.feature[nodes] >= 0) & np.isnan(X[rows, self.feature[nodes]])

    def lines(self, wording: Wording) -> list[str]:
        lines, first_child = [], self.parent.searchsorted(np.arange(len(self.tests) + 1))

        def write_branches(node: int, indent: str) -> Recursion[None]:
            test, children = self.tests[node], range(first_child[node], first_child[node + 1])
            for child in children:
                outcome = f": {wording.leaf(self.counts[child])}" if self.feature[child] < 0 else ""
                lines.append(indent + wording.condition(test, self.branch[child]) + outcome)
                yield write_branches(child, indent + "|   ")
            if test.kind == EACH_CATEGORY and len(children) < self.n_categories[test.feature]:
                name, label = wording.schema.names[test.feature], wording.label(self.counts[node])
                lines.append(f"{indent}{name} = any other: {label} (0)")

        unwind(write_branches(0, ""))
        return lines or [wording.leaf(self.counts[0])]


class _MissingValues:
    """How forks spread a row that lacks their value. Leaves are mixed ahead, as there may be thousands."""

    def __init__(self, tree: FlatTree, frequencies: Float[np.ndarray, "nodes classes"]) -> None:
        weight, children = tree.counts.sum(axis=1), np.arange(1, len(frequencies))
        self._share = weight / weight[tree.parent]
        leaves, self._forks = children[tree.feature[1:] < 0], children[tree.feature[1:] >= 0]
        self.over_leaves = np.zeros(frequencies.shape)
        np.add.at(self.over_leaves, tree.parent[leaves], self._share[leaves, None] * frequencies[leaves])
        self._first_fork = tree.parent[self._forks].searchsorted(np.arange(len(weight) + 1))

    def into_forks(self, rows: Rows, nodes: Nodes, weights: Weights) -> Iterator[Visits]:
        """The rows' parts in the branches that test further, a bounded number at a time."""
        n_forks = self._first_fork[nodes + 1] - self._first_fork[nodes]
        ends = n_forks.cumsum()
        for start in range(0, ends[-1], MAX_VISITS):
            parts = np.arange(start, min(start + MAX_VISITS, ends[-1]))
            source = ends.searchsorted(parts, "right")
            forks = self._forks[self._first_fork[nodes[source] + 1] - (ends[source] - parts)]
            yield rows[source], forks, weights[source] * self._share[forks]
