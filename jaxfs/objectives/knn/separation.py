"""The distance-based fitness of PyCCEA, which rewards well separated classes.

    fitness = w1 error + w2 (1 - d_diff / √|S|) + w3 d_same / √|S|

Pair each row with its k nearest other rows. d_same is the mean Euclidean distance over the pairs whose labels
agree, and d_diff over the rest. Where there is no such pair, the mean is √|S|, the diagonal of the unit cube.
PyCCEA maximises 1 - fitness.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Real, Shaped

PerMask = Real[Array, " p"]
PerPair = Shaped[Array, "k q p"]


class Separation(NamedTuple):
    counted: Bool[Array, " q"]  # the queries whose neighbours come from all other rows
    weights: Float[Array, " 3"]

    def fitness(self, error: PerMask, sizes: PerMask, squared: PerPair, agree: PerPair) -> PerMask:
        def relative_mean(pairs: Array) -> Array:
            pairs &= self.counted[None, :, None]
            count, total = pairs.sum(axis=(0, 1)), jnp.where(pairs, jnp.sqrt(squared), 0).sum(axis=(0, 1))
            return jnp.where(count > 0, total / (count * jnp.sqrt(sizes.astype(jnp.float32))), 1)

        w1, w2, w3 = self.weights
        fitness = w1 * error + w2 * (1 - relative_mean(~agree)) + w3 * relative_mean(agree)
        return jnp.where(sizes > 0, fitness, jnp.inf)
