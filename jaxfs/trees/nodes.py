"""Nodes, which are weighted sets of training rows, and the tests that divide them."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float, Int

from jaxfs.migrations import stored_tuple
from jaxfs.trees.training import Rows, Training, Weights

TIE = 1e-6  # weights this close are equal
AT_MOST, EQUALS, EACH_CATEGORY = range(3)
MANY_BRANCHES = 32  # beyond which rows are sorted by branch, or identifiers would take quadratic time
MISSING = -1  # the branch of a row that lacks the tested value

T = TypeVar("T")
Recursion = Generator[Any, Any, T]  # it yields inner calls, whose results may be of other types


@stored_tuple
class Test(NamedTuple):
    """A yes is branch 0 and a no is branch 1. `EACH_CATEGORY` numbers its branches as the categories."""

    feature: int
    kind: int
    value: float = 0.0
    slack: float = 0.0  # how far above `value` a number still counts as equal to it

    def branches_of(self, values: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
        """Meaningless for missing values."""
        if self.kind == EACH_CATEGORY:
            return np.fmax(values, 0).astype(np.intp)
        says_no = values > self.value + self.slack if self.kind == AT_MOST else values != self.value
        return says_no.astype(np.intp)


class Division(NamedTuple):
    """A node's rows, with the branch that each takes."""

    rows: Rows
    weights: Weights
    branches: Int[np.ndarray, " rows"]
    counts: Float[np.ndarray, "children classes"]
    has_missing: bool
    is_sorted: bool = False  # by branch


@dataclass(slots=True, eq=False)
class Node:
    """As a tree, a leaf. Its rows are read from its parent's, since most nodes never need them."""

    division: Division
    branch: int
    place: int  # among the branches that hold rows
    share: float  # of the parent's weight
    weight: float
    errors: float
    whole: bool  # no missing value on the way here cut a row into parts

    @property
    def node(self) -> "Node":
        return self

    @property
    def counts(self) -> Float[np.ndarray, " classes"]:
        return self.division.counts[self.place]

    def members(self) -> tuple[Rows, Weights]:
        rows, weights, branches, _, has_missing, is_sorted = self.division
        if is_sorted:
            n_missing, start, end = branches.searchsorted([0, self.branch, self.branch + 1])
            parts = weights[:n_missing] * self.share
            return np.append(rows[:n_missing], rows[start:end]), np.append(parts, weights[start:end])
        inside = branches == self.branch
        if has_missing:
            missing = branches == MISSING
            inside, weights = inside | missing, np.where(missing, weights * self.share, weights)
        return rows[inside], weights[inside]


@dataclass(slots=True, eq=False, repr=False)
class Fork:
    """A tree that starts with a test. Branches that hold no rows are left out. It is never changed."""

    node: Node
    test: Test
    branches: dict[int, "Tree"]
    errors: float  # over its leaves: on the training rows as grown, and as estimated once pruned


Tree = Node | Fork


def root_of(training: Training, rows: Rows, weights: Weights) -> Node:
    counts = np.bincount(training.labels[rows], weights, training.n_classes)
    division = Division(rows, weights, np.zeros(len(rows), np.intp), counts[None], False)
    return Node(division, 0, 0, 1.0, float(counts.sum()), float(counts.sum() - counts.max()), True)


def divide(training: Training, node: Node, test: Test) -> dict[int, Node]:
    """The children that hold rows. A row that lacks the value goes to each, by share of the known weight."""
    rows, weights = node.members()
    values, n_classes = training.columns[test.feature][rows], training.n_classes
    branches = test.branches_of(values)
    has_missing = bool(training.has_missing[test.feature] and (missing := np.isnan(values)).any())
    if has_missing:
        branches[missing] = MISSING
    n_branches = training.n_categories[test.feature] if test.kind == EACH_CATEGORY else 2
    if many := bool(n_branches > MANY_BRANCHES):
        order = branches.argsort(kind="stable")
        rows, weights, branches = rows[order], weights[order], branches[order]
        possible = np.unique(branches[branches != MISSING])
        slots = possible.searchsorted(branches, "right")
    else:
        possible, slots = np.arange(n_branches), branches + 1
    cells = slots * n_classes + training.labels[rows]  # slot 0 holds the missing values
    counts = np.bincount(cells, weights, (len(possible) + 1) * n_classes).reshape(-1, n_classes)
    totals = counts[1:].sum(axis=1)
    (held,) = totals.nonzero()
    unknown, counts, totals = counts[0], counts[1:][held], totals[held]
    if has_missing:
        counts += np.outer(totals / totals.sum(), unknown)
        totals = counts.sum(axis=1)
    division = Division(rows, weights, branches, counts, has_missing, many)
    whole = node.whole and not has_missing
    children = zip(possible[held].tolist(), totals.tolist(), counts.max(axis=1).tolist(), strict=True)
    return {
        branch: Node(division, branch, place, weight / node.weight, weight, weight - majority, whole)
        for place, (branch, weight, majority) in enumerate(children)
    }


def unwind(call: Recursion[T]) -> T:
    """Run a recursion of any depth, written as generators that yield their inner calls."""
    stack, answer = [call], None
    while True:
        try:
            stack.append(stack[-1].send(answer))
            answer = None
        except StopIteration as finished:
            stack.pop()
            if not stack:
                return finished.value
            answer = finished.value
