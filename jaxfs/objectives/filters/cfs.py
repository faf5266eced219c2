"""Correlation-based feature selection (Hall, 1999): features that go with the target, but not each other.

    merit(S) = Σ s_i r_i / √(Σ Σ s_i s_j R_ij)

r is a feature's association with the target and R that of two features; `filters.associations` defines them.
It departs from Weka in taking s = 1 for a numeric target too, unless `standardize` is off.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs._utils.sizes import ceil_div, padded_batch
from jaxfs.core.evaluator import Evaluation, Mask, OneFeatureChanges, PostStep, Values, as_pytree, is_traced
from jaxfs.core.fitness import weigh
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Source
from jaxfs.data.names import Columns
from jaxfs.filters.associations import Associations, Correlations, Some, Uncertainties
from jaxfs.objectives.base import Objective
from jaxfs.objectives.filters.base import FilterEvaluator, described

MOST_DENSE_FEATURES = 1024  # of more, associations are computed as they are needed
_CACHE_CELLS, _BLOCK_CELLS = 2**27, 2**22
# BLAS keeps a product of 32 masks by this many features on one thread. Its threads stall on a busy machine.
_FEW_FEATURES, _FEW_MASKS = 88, 1024


@dataclass(eq=False, repr=False, kw_only=True)
class CFS(Objective):
    """Score feature subsets by their correlation-based merit, as Weka's CfsSubsetEval does.

    Parameters
    ----------
    locally_predictive : bool, default=True
        After the search, add each feature that goes with the target at least as well as with any chosen one.
    missing_separate : bool, default=False
        Take a missing value as one more value. Otherwise it is spread over the known values, or in
        regression filled in.
    standardize : bool, default=True
        False weighs features by their deviations in regression, as Weka does, so that units matter.
    alpha : float, default=1.0
        fitness = alpha * (1 - merit) + (1 - alpha) * the share of features selected.
    task : {"auto", "classification", "regression"}, default="auto"
        By default, as the target's values suggest.
    nominal : names or positions, optional
        Columns of numbers that stand for categories.

    Notes
    -----
    Above 1,024 features, CFS computes a feature's correlations when a subset first needs them, and keeps up
    to 512 MiB of them. It then runs on the host, not under `jit` or on `devices`. Searches that grow small
    subsets suit it best. A column of over 4,096 categories is refused, and so are several of thousands.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> jaxfs.FeatureSelector("best_first", jaxfs.CFS()).fit(X, y).result_.selected
    ['petal length (cm)', 'petal width (cm)']
    """

    locally_predictive: bool = True
    missing_separate: bool = False
    standardize: bool = True
    alpha: float = 1.0
    task: str = "auto"
    nominal: Columns | None = None

    def evaluator(self, dataset: Dataset, folds: None) -> "CFSEvaluator":
        alpha, names, target = self.alpha, dataset.names, dataset.target
        measure = Uncertainties if target.classes else Correlations
        associations = measure(dataset.X, target.values, dataset.nominal, self.missing_separate)
        associations.check_widths(names)
        weights = np.ones(len(names)) if self.standardize else associations.deviation
        weights = np.maximum(weights / weights.max(), 1e-15)  # whose squares float32 can still hold
        gains = weights * associations.relevance
        redundancy = Redundancy(associations)
        source = CFSSource(
            dataset, self.scaling, described(dataset, "CFS"), redundancy, self.locally_predictive
        )
        if len(names) > MOST_DENSE_FEATURES:
            return WideCFSEvaluator(np.array(alpha, float), len(names), gains, weights, source=source)
        overlaps = associations.redundancy(np.arange(len(names))) * np.outer(weights, weights)
        terms = np.column_stack([overlaps, gains, np.ones(len(names))]).astype(np.float32)
        return DenseCFSEvaluator(np.array(alpha, np.float32), len(names), terms, source=source)


class Redundancy:
    """The rows of R, each computed when it is first needed, and kept while there is room."""

    def __init__(self, associations: Associations) -> None:
        self.associations = associations
        self.known: dict[int, Float[np.ndarray, " d"]] = {}

    def blocks(self, columns: Some) -> Iterator[tuple[Some, Float[np.ndarray, "some d"]]]:
        n_features = len(self.associations.relevance)
        n_blocks = min(len(columns), ceil_div(len(columns) * n_features, _BLOCK_CELLS))
        for block in np.array_split(columns, n_blocks) if n_blocks else ():
            new = np.array([j for j in block.tolist() if j not in self.known], dtype=int)
            rows = dict(zip(new.tolist(), self.associations.redundancy(new), strict=True))
            yield block, np.stack([rows[j] if j in rows else self.known[j] for j in block.tolist()])
            if (len(self.known) + len(new)) * n_features > _CACHE_CELLS:
                self.known.clear()
            self.known |= rows


@dataclass(eq=False)
class CFSSource(Source):
    redundancy: Redundancy
    locally_predictive: bool


class CFSEvaluator(FilterEvaluator, PostStep):
    source: CFSSource | None

    @property
    def redundancy(self) -> Redundancy:
        assert self.source is not None
        return self.source.redundancy

    def of_sums(self, gain: Values, overlap: Values, sizes: Values) -> Evaluation:
        """For NumPy's arrays or JAX's."""
        return weigh(1 - gain / (overlap + (sizes == 0)).clip(0) ** 0.5, sizes / self.n_features, self.alpha)

    def post_step(self, mask: Mask, admit: Callable[[Mask, int], Mask]) -> Mask:
        """Add the locally predictive features. `admit(mask, j)` adds column j, if the constraints allow."""
        if self.source is None or not self.source.locally_predictive:
            return mask
        relevance, joined = self.redundancy.associations.relevance, mask
        waiting = np.argsort(-relevance, kind="stable")
        while True:
            for _, rows in self.redundancy.blocks(np.flatnonzero(joined)):
                waiting = waiting[~mask[waiting] & (rows.max(axis=0) <= relevance)[waiting]]
            if not len(waiting):
                return mask
            grown = admit(mask, waiting[0])
            mask, joined, waiting = grown, grown & ~mask, waiting[1:]


@as_pytree("alpha", "terms")
@dataclass(frozen=True, eq=False, repr=False)
class DenseCFSEvaluator(CFSEvaluator):
    terms: Float[np.ndarray, "d d+2"]  # s_i s_j R_ij, then s_i r_i, then 1: one product gives all three sums

    def score(self, masks: Bool[Array, "p d"]) -> Evaluation:
        sums = jnp.dot(masks.astype(jnp.float32), self.terms, precision="highest")
        return self.of_sums(sums[:, -2], jnp.where(masks, sums[:, :-2], 0).sum(axis=1), sums[:, -1])

    def _score_now(self, masks: Bool[np.ndarray, "p d"]) -> Evaluation:
        """NumPy finishes a small batch in the time that XLA takes to start."""
        if self.mesh is not None or self.n_features > _FEW_FEATURES or len(masks) > _FEW_MASKS:
            return super()._score_now(masks)
        ones = padded_batch(masks).astype(np.float32)
        sums = (ones.reshape(-1, 32, self.n_features) @ np.asarray(self.terms)).reshape(len(ones), -1)
        return self.of_sums(sums[:, -2], np.einsum("pd,pd->p", ones, sums[:, :-2]), sums[:, -1])


@dataclass(frozen=True, eq=False, repr=False)
class WideCFSEvaluator(CFSEvaluator, OneFeatureChanges):
    """Runs on the host, with no matrix of overlaps."""

    gains: Float[np.ndarray, " d"]  # s_i r_i
    weights: Float[np.ndarray, " d"]

    @property
    def traceable(self) -> bool:
        return False

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        if is_traced(masks):
            raise ValueError(f"On over {MOST_DENSE_FEATURES} features, CFS runs on the host, not under jit.")
        return super().evaluate(masks)

    @property
    def shortcuts(self) -> Self:
        return self

    def flips(self, mask: Mask) -> Float[np.ndarray, "d 2"]:
        """The error and fitness of the mask with each column added or removed."""
        held, sign, with_held = self.weights * mask, np.where(mask, -1, 1), np.zeros(len(mask))
        for block, rows in self.redundancy.blocks(np.flatnonzero(mask)):
            with_held += held[block] @ rows
        overlap = held @ with_held + 2 * sign * self.weights * with_held + self.weights**2
        scores = self.of_sums(self.gains @ mask + sign * self.gains, overlap, mask.sum() + sign)
        return np.stack([scores.error, scores.fitness], axis=1)

    def _score_now(self, masks: Bool[np.ndarray, "p d"]) -> Evaluation:
        """R is symmetric, so one feature of each mask needs no row: that least in demand."""
        demand = masks.sum(axis=0)
        demand[list(self.redundancy.known)] = len(masks) + 1
        order = np.argsort(demand, kind="stable")
        spared = np.arange(len(masks)), order[masks[:, order].argmax(axis=1)]
        rest = masks.copy()
        rest[spared] = False
        held = masks * self.weights
        overlap, gain = held[spared] ** 2, masks @ self.gains
        held[spared] *= 2  # its pairs with the rest count in both orders
        for block, rows in self.redundancy.blocks(np.flatnonzero(rest.any(axis=0))):
            overlap += (held.astype(np.float32) @ rows.T * rest[:, block]) @ self.weights[block]
        return self.of_sums(gain, overlap, masks.sum(axis=1))
