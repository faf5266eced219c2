"""Consistency (Liu and Setiono, 1996): how far rows that agree on the chosen features agree on the class.

    merit(S) = Σ over groups of equal rows (the count of the group's commonest class) / n

Numbers are cut by `MDLDiscretizer`, and a missing value is one more value. Rows are grouped by a random
linear hash of 64 bits, less those that hold the class, so one matrix product and one sort serve a batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxfs._utils.sizes import padded, padded_width
from jaxfs.core.evaluator import Evaluation, OneFeatureChanges, Values, as_pytree
from jaxfs.core.fitness import weigh
from jaxfs.core.programs import jit
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Source
from jaxfs.data.names import Columns
from jaxfs.data.target import CLASSIFICATION
from jaxfs.filters.discretisation import discretise
from jaxfs.objectives.base import Objective
from jaxfs.objectives.filters.base import FilterEvaluator, described

_BLOCK_KEYS = 2**21


@dataclass(eq=False, repr=False, kw_only=True)
class Consistency(Objective):
    """Score feature subsets by their consistency with the classes, as Weka's ConsistencySubsetEval does.

    No subset beats all features, so the aim is the smallest one that does as well: ties go to the smaller.

    Parameters
    ----------
    alpha : float, default=1.0
        fitness = alpha * (1 - merit) + (1 - alpha) * the share of features selected.
    task : {"auto", "classification"}, default="auto"
        "classification" takes any numbers as class codes.
    nominal : names or positions, optional
        Columns of numbers that stand for categories.

    Notes
    -----
    No subset beats all features, so populations are guided to smaller ones by a penalty of under half a row,
    which shows in `history`. A column that identifies the rows is perfectly consistent, so drop it first.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = [[0, 1, 0], [0, 0, 1], [1, 1, 1], [1, 0, 0]], ["a", "b", "b", "a"]
    >>> jaxfs.FeatureSelector("best_first", jaxfs.Consistency(nominal=[0, 1, 2])).fit(X, y).result_.selected
    ['x2']
    """

    alpha: float = 1.0
    task: str = "auto"
    nominal: Columns | None = None

    def evaluator(self, dataset: Dataset, folds: None) -> "ConsistencyEvaluator":
        alpha, names, target = self.alpha, dataset.names, dataset.target
        if not target.classes:
            raise ValueError(
                "Consistency counts the rows of each class, so it needs classes, but y is taken as a "
                f"regression target. Put it in bins, or use CFS. For labels, set task={CLASSIFICATION!r}."
            )
        labels = target.values
        class_bits = np.uint32(2 ** int(labels.max()).bit_length() - 1)
        symbols = discretise(dataset.X, labels, dataset.nominal)
        # Most columns of a wide table get no cut. They divide no group, so they are left out.
        columns = np.flatnonzero((symbols != symbols[0]).any(axis=0))
        width = padded_width(len(columns))
        factors = np.random.default_rng(0).integers(2**32, size=(2, width), dtype=np.uint32)
        factors[1] &= ~class_bits
        varying = (
            padded(symbols.T[columns], width, dataset.n_rows),
            padded(columns.astype(np.int32), width, fill=-1),
        )
        data = *varying, factors, labels.astype(np.uint32), class_bits
        source = Source(dataset, self.scaling, described(dataset, "consistency"))
        return ConsistencyEvaluator(
            jax.device_put(np.float32(alpha)), len(names), *jax.device_put(data), source=source
        )


@as_pytree("alpha", "symbols", "varying", "factors", "labels", "class_bits")
@dataclass(frozen=True, eq=False, repr=False)
class ConsistencyEvaluator(FilterEvaluator, OneFeatureChanges):
    symbols: Int[Array, "v n"]  # of the columns that vary, and then zeros
    varying: Int[Array, " v"]  # padded with -1
    factors: UInt32[Array, "2 v"]
    labels: UInt32[Array, " n"]
    class_bits: UInt32[Array, ""]  # those of a hash's second word that are left for the class

    def score(self, masks: Bool[Array, "p d"]) -> Evaluation:
        errors = self._in_blocks(lambda mask: self._error(self._hash(mask)), masks[:, self.varying])
        return self._weighed(errors, masks.sum(axis=1))

    def _weighed(self, errors: Values, sizes: Values) -> Evaluation:
        """With no penalty on size, the surrogate favours smaller subsets by less than one row's worth."""
        scores = weigh(errors, jnp.float32(sizes) / self.n_features, self.alpha)
        nudge = (self.alpha == 1) * scores.feature_ratio / (2 * len(self.labels))
        return scores._replace(surrogate=scores.fitness + nudge)

    @property
    def shortcuts(self) -> Self:
        return self

    def flips(self, mask: Bool[np.ndarray, " d"]) -> Float[np.ndarray, "d 2"]:
        """The error and fitness of the mask with each column added or removed."""
        columns = np.asarray(self.varying)
        errors = np.asarray(self._flipped_errors(mask[columns]))
        by_column = np.full(len(mask), errors[-1])  # that of padding, which changes nothing
        by_column[columns[columns >= 0]] = errors[columns >= 0]
        scores = self._weighed(by_column, mask.sum() + 1 - 2 * mask)
        return np.stack([scores.error, scores.fitness], axis=1)

    @jit
    def _flipped_errors(self, mask: Bool[Array, " v"]) -> Float[Array, " v"]:
        hashes, factors = self._hash(mask), jnp.where(mask[None], -self.factors, self.factors)

        def error(j: Array) -> Array:
            return self._error(hashes + jnp.outer(factors[:, j], self.symbols[j].astype(jnp.uint32)))

        return self._in_blocks(error, jnp.arange(len(mask)))

    def _in_blocks(self, function: Callable[[Array], Array], items: Array) -> Float[Array, " p"]:
        return lax.map(function, items, batch_size=max(1, _BLOCK_KEYS // max(self.symbols.shape)))

    def _hash(self, mask: Bool[Array, " v"]) -> UInt32[Array, "2 n"]:
        return jnp.where(mask[None], self.factors, 0) @ self.symbols.astype(jnp.uint32)

    def _error(self, hashes: UInt32[Array, "2 n"]) -> Float[Array, ""]:
        """Once sorted, a group is a run of rows, and each of its classes is a run within it."""
        high, low = lax.sort((hashes[0], hashes[1] | self.labels), num_keys=2, is_stable=False)
        place, changed = jnp.arange(len(high)), low ^ jnp.roll(low, 1)
        new_group = (high != jnp.roll(high, 1)) | (changed > self.class_bits) | (place == 0)
        group_start = lax.cummax(jnp.where(new_group, place, 0))
        class_start = lax.cummax(jnp.where(new_group | (changed > 0), place, 0))
        # Counted from its group's start, a run's length passes all values of earlier groups.
        longest = lax.cummax(group_start + place + 1 - class_start) - group_start
        n_right = jnp.where(jnp.roll(new_group, -1), longest, 0).sum()
        return jnp.float32(len(high) - n_right) / len(high)
