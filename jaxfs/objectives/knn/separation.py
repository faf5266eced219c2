"""The distance-based fitness of PyCCEA, which rewards well separated classes.

    fitness = w1 error + w2 (1 - d_diff / √|S|) + w3 d_same / √|S|

Pair each row with its k nearest other rows. d_same is the mean Euclidean distance over the pairs whose labels
agree, and d_diff over the rest. Where there is no such pair, the mean is √|S|, the diagonal of the unit cube.
PyCCEA maximises 1 - fitness.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped

from jaxfs.core.algorithm import AnyArray

PerMask = Float[AnyArray, "*errors p"]
PerPair = Shaped[AnyArray, "k q p"]


class Separation(NamedTuple):
    counted: Bool[AnyArray, " q"]  # the queries whose neighbours come from all other rows
    weights: Float[AnyArray, " 3"]

    def fitness(self, error: PerMask, sizes: PerMask, squared: PerPair, agree: PerPair) -> PerMask:
        xp = squared.__array_namespace__()

        def relative_mean(pairs: PerPair) -> PerMask:
            pairs &= self.counted[None, :, None]
            count = pairs.sum(axis=(0, 1), dtype=np.float32)
            total = xp.where(pairs, xp.sqrt(squared), 0).sum(axis=0).sum(axis=0)
            return xp.where(count > 0, total / (count * xp.sqrt(sizes)), 1)

        w1, w2, w3 = self.weights
        return w1 * error + w2 * (1 - relative_mean(~agree)) + w3 * relative_mean(agree)
