"""`Candidates`: the features that `auto` ranks for `Kernel`, out of a sample of a table of any size."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, stats

from jaxfs.core.evaluator import Mask
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.data.features import spread
from jaxfs.objectives.array_model import truth_of
from jaxfs.objectives.kernel import pairs
from jaxfs.objectives.kernel.coordinates import Coordinates, correlations
from jaxfs.objectives.kernel.ensemble import MOST_COLUMNS
from jaxfs.objectives.kernel.relevance import Relevance

Units = Int[np.ndarray, " some"]

_MOST_CELLS, _ROWS = 20_000_000, (300, 20_000)
_NEAR_COPY, _COMPARED_ROWS = 0.95, 2000


@dataclass(frozen=True, eq=False)
class Candidates:
    """The kept units, those of pairs and those that correlate most with y, numbered in that order."""

    dataset: Dataset  # with their columns alone
    unit_of_column: Int[np.ndarray, " d"]
    relevance: Relevance
    kept: Mask
    paired: Mask
    order: Int[np.ndarray, " u"]  # of all the space's units, beginning with the candidates
    p_values: Float[np.ndarray, " u"]  # of those units' correlations, in that order

    @classmethod
    def of(cls, dataset: Dataset, space: Space, seed: int) -> Self:
        dataset = dataset.sample(int(np.clip(_MOST_CELLS // len(dataset.names), *_ROWS)), seed)
        coordinates = Coordinates.of(values := dataset.values(), dataset.nominal)
        weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
        about = truth_of(dataset.target), bool(dataset.target.classes), weights, dataset.dependence, seed
        whole = Relevance.of(coordinates(values), space.units[coordinates.feature], *about)
        merit = correlations(whole.x, whole.feature, whole.y, space.n_units)
        columns = np.argsort(-merit[space.units], kind="stable")[: pairs.MOST_FEATURES]
        rows = whole.rng.permutation(whole.drawn(pairs.MOST_ROWS))
        found = pairs.interacting(values[np.ix_(rows, columns)], dataset.nominal[columns], whole.y[rows])
        paired = np.isin(np.arange(space.n_units), space.units[columns[found]])
        order = np.lexsort((-merit, ~paired, ~space.kept))
        units, place = order[: max(MOST_COLUMNS, int(space.fewest))], np.argsort(order)
        is_in, relevance = place[space.units] < len(units), whole.among(units)
        return cls(
            dataset.columns(is_in),
            place[space.units][is_in],
            replace(relevance, feature=place[relevance.feature]),
            space.kept[units],
            paired[units],
            order,
            stats.chi2.sf(dataset.n_rows * merit[order], whole.y.shape[1]),
        )

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def is_like(self) -> Bool[np.ndarray, "c c"]:
        """Whether every coordinate of the second has a near copy in the first."""
        x, feature = self.relevance.x[:: 1 + self.dataset.n_rows // _COMPARED_ROWS], self.relevance.feature
        x = (x - x.mean(axis=0)) / spread(x, "standard")
        owner = sparse.csr_array(
            (np.ones(len(feature)), (feature, range(len(feature)))), (len(self), len(feature))
        )
        n_matched = (owner @ (np.abs(x.T @ x) > _NEAR_COPY * len(x)) > 0) @ owner.T
        return n_matched >= owner.sum(axis=1).clip(1)

    def copies_earlier(self, units: Units) -> Mask:
        """Which of these are a near copy of one before them, and may be dropped."""
        return np.triu(self.is_like[np.ix_(units, units)], 1).any(axis=0) & ~self.kept[units]
