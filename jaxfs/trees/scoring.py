"""Each feature's best split of a node, for many nodes at once.

With W the node's weight, K that of its rows where the feature is known, and K_b that of branch b:

    gain = (K I(known) - Σ K_b I(branch b)) / W        split information = H(K_1, ..., K_n, W - K)

I is the policy's entropy, and H is Shannon's.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped
from scipy.special import entr

from jaxfs.trees.nodes import TIE, Node, Rows, Weights
from jaxfs.trees.policy import Policy, resolutions
from jaxfs.trees.training import Histogram, Training

GAIN, SPLIT_INFORMATION, POINT = range(3)  # a point is a midpoint, or the category set against the rest
MAX_COUNTS = 2**21  # in one histogram

Counts = Float[np.ndarray, "classes sets"]
PerRun = Float[np.ndarray, " runs"]
PerCell = Shaped[np.ndarray, " cells"]


class _Splits(NamedTuple):
    """The usable splits, at most one a run."""

    run: Int[np.ndarray, " k"]
    gain: Float[np.ndarray, " k"]
    known_information: Float[np.ndarray, " k"]  # the branches' part of the split information, in nats
    point: Float[np.ndarray, " k"]


class Scorer:
    def __init__(self, training: Training, policy: Policy) -> None:
        self.training, self.policy = training, policy
        self.resolutions = resolutions(training, policy)
        self._one_bit = float(policy.entropy(np.array([0.5, 0.5])))
        varied, nominal = training.n_distinct > 1, training.n_categories > 0
        self._numeric, self._nominal = np.flatnonzero(varied & ~nominal), np.flatnonzero(varied & nominal)

    def __call__(self, nodes: Sequence[Node]) -> Float[np.ndarray, "nodes 3 d"]:
        """`GAIN`, `SPLIT_INFORMATION` and `POINT`, with NaN for an unusable feature."""
        scores = np.full((len(nodes), 3, self.training.n_features), np.nan)
        node_weights = np.array([node.weight for node in nodes])
        of_categories = self._one_against_rest if self.policy.one_against_rest else self._each_category
        for first, rows, weights, owners in self._batches(nodes):
            step = max(1, MAX_COUNTS // (len(rows) * self.training.n_classes))
            for features, split in (self._numeric, self._thresholds), (self._nominal, of_categories):
                for start in range(0, len(features), step):
                    cells = self.training.histogram(features[start : start + step], rows, weights, owners)
                    if not len(cells.run):
                        continue
                    weight = node_weights[first + cells.node]
                    run, gain, information, point = split(cells, weight)
                    unknown = np.maximum(1 - cells.known.sum(axis=0) / weight, 0)[run]
                    found = gain, (information + entr(unknown)) / np.log(2), point
                    scores[first + cells.node[run], :, cells.feature[run]] = np.transpose(found)
        return scores

    def _batches(self, nodes: Sequence[Node]) -> Iterator[tuple[int, Rows, Weights, Rows]]:
        """The place of a batch's first node, and its rows, with their weights and their nodes."""
        room = MAX_COUNTS // (self.training.n_features * self.training.n_classes)
        batch, n_rows = [], 0
        for end, node in enumerate(nodes, 1):
            batch.append(node.members())
            n_rows += len(batch[-1][0])
            if n_rows >= room or end == len(nodes):
                rows, weights = zip(*batch, strict=True)
                owners = np.repeat(np.arange(len(batch)), list(map(len, rows)))
                yield end - len(batch), np.concatenate(rows), np.concatenate(weights), owners
                batch, n_rows = [], 0

    def _impurity(self, counts: Counts) -> Float[np.ndarray, " sets"]:
        """Weight times entropy."""
        total = counts.sum(axis=0)
        return total * self.policy.entropy(counts / total)

    def _each_category(self, cells: Histogram, weight: PerRun) -> _Splits:
        sizes = cells.counts.sum(axis=0)
        gain = (self._impurity(cells.known) - np.bincount(cells.run, self._impurity(cells.counts))) / weight
        n_heavy = np.bincount(cells.run, sizes >= self.policy.min_leaf - TIE)
        (run,) = ((n_heavy >= 2) & (gain > -TIE)).nonzero()
        information = np.bincount(cells.run, entr(sizes / weight[cells.run]))
        return _Splits(run, gain[run], information[run], np.zeros(len(run)))

    def _one_against_rest(self, cells: Histogram, weight: PerRun) -> _Splits:
        rest = np.maximum(cells.known[:, cells.run] - cells.counts, 0)
        allowed = np.minimum(cells.counts.sum(axis=0), rest.sum(axis=0)) >= self.policy.min_leaf - TIE
        return self._best_in_two(cells, weight, [cells.counts, rest], allowed, cells.values)

    def _thresholds(self, cells: Histogram, weight: PerRun) -> _Splits:
        running = np.zeros((len(cells.known), len(cells.run) + 1))
        np.cumsum(cells.counts, axis=1, out=running[:, 1:])
        ends = np.append(cells.starts[1:], len(cells.run))
        below = running[:, 1:] - running[:, cells.starts].repeat(ends - cells.starts, axis=1)
        above = running[:, ends].repeat(ends - cells.starts, axis=1) - running[:, 1:]
        least = np.full(len(weight), float(self.policy.min_leaf))
        if self.policy.c45:
            tenth = 0.1 * cells.known.sum(axis=0) / self.training.n_classes_present
            least = np.maximum(least, np.minimum(tenth, 25))
        low, high = cells.values, np.append(cells.values[1:], 0)
        allowed = np.minimum(below.sum(axis=0), above.sum(axis=0)) >= least[cells.run] - TIE
        allowed &= low + self.resolutions[cells.feature][cells.run] < high
        middle = low / 2 + high / 2
        middle = np.where(middle < high, middle, low)  # neighbouring floats have no number between them
        best = self._best_in_two(cells, weight, [below, above], allowed, middle)
        if not self.policy.c45:
            return best
        n_cuts = np.bincount(cells.run, allowed)[best.run]
        best = best._replace(gain=best.gain - self._one_bit * np.log2(n_cuts) / weight[best.run])
        return _Splits(*(field[best.gain > TIE] for field in best))

    def _best_in_two(
        self, cells: Histogram, weight: PerRun, sides: list[Counts], allowed: PerCell, points: PerCell
    ) -> _Splits:
        """Each cell offers a split in two. In each run, the first that ties with the best wins."""
        remaining = np.full(len(allowed), np.inf)
        remaining[allowed] = sum(self._impurity(side.compress(allowed, axis=1)) for side in sides)
        gain = (self._impurity(cells.known)[cells.run] - remaining) / weight[cells.run]
        tied = gain >= np.maximum.reduceat(gain, cells.starts)[cells.run] - self.policy.tie
        first = np.minimum.reduceat(np.where(tied, np.arange(len(gain)), len(gain)), cells.starts)
        (run,) = allowed[first].nonzero()
        best = first[run]
        information = entr([side[:, best].sum(axis=0) / weight[run] for side in sides]).sum(axis=0)
        return _Splits(run, gain[best], information, points[best])
