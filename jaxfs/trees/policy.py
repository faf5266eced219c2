"""What sets the growth of C4.5, ID3 and CART apart, and how a node picks its feature."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.trees.entropies import Entropy
from jaxfs.trees.nodes import TIE
from jaxfs.trees.training import Training

NO_FEATURE = -1

ByFeature = Float[np.ndarray, "nodes d"]
Choices = Int[np.ndarray, " nodes"]  # a feature for each node


@dataclass(frozen=True)
class Policy:
    entropy: Entropy
    min_leaf: int
    min_split: int
    max_depth: float = math.inf
    c45: bool = False  # the gain ratio, and release 8's treatment of numbers
    one_against_rest: bool = False

    @property
    def tie(self) -> float:
        """Gains this close are equal."""
        return TIE if self.c45 else 1e-9


def resolutions(training: Training, policy: Policy) -> Float[np.ndarray, " d"]:
    """How far apart two values must be for a cut between them.

    C4.5's fixed 1e-5 would hide a column in very small units, so it is at most a thousandth of the range.
    """
    if not policy.c45:
        return np.zeros(training.n_features)
    return np.minimum(1e-5, [np.ptp(values / 1000) if len(values) else 0 for values in training.distinct])


def averaged_features(training: Training) -> Bool[np.ndarray, " d"]:
    """Those whose gains set C4.5's bar. One with very many categories has a gain that means little."""
    few_valued = training.n_categories < 0.3 * training.weights.sum() - TIE
    return few_valued if few_valued.any() else ~few_valued


def by_gain_ratio(gain: ByFeature, split_information: ByFeature, averaged: Bool[np.ndarray, " d"]) -> Choices:
    """The best ratio among the features of at least average gain. An unusable feature's gain is NaN."""
    counted = averaged & ~np.isnan(gain)
    n_counted = counted.sum(axis=1, keepdims=True)
    average = np.where(counted, gain, 0).sum(axis=1, keepdims=True) / np.maximum(n_counted, 1)
    eligible = (gain >= average - 1e-3) & (n_counted > 0) & (split_information > 0)
    return first_best(np.divide(gain, split_information, out=np.zeros(gain.shape), where=eligible), TIE)


def first_best(merit: ByFeature, tie: float) -> Choices:
    """The first feature that ties with the best, if that is positive."""
    best = np.fmax.reduce(merit, axis=1, keepdims=True)
    return np.where(best[:, 0] > tie, ((merit >= best - tie) & (merit > tie)).argmax(axis=1), NO_FEATURE)
