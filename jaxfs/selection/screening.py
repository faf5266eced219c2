"""Sure independence screening (Fan and Lv, 2008) of a large sparse table, so that only a part is made dense.

The columns that correlate most with the target survive, with their feature groups, the kept columns and any
columns that are dense already. A nominal column has the correlation of its best category.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxfs.core.costs import Costs
from jaxfs.core.evaluator import Mask
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.data.frames import check_fits_dense
from jaxfs.data.sparse import SparseTable, n_survivors
from jaxfs.driver.front import Front, PackedSubset
from jaxfs.driver.result import Result


class Screen(NamedTuple):
    survives: Mask
    relevance: Float[np.ndarray, " d"]
    names: tuple[str, ...]
    costs: Costs | None
    n_screened_out: int = 0  # apart from IDs

    @classmethod
    def of(cls, dataset: Dataset, space: Space) -> "Screen":
        table = dataset.cells.sparse
        rows = np.arange(dataset.n_rows) if dataset.rows is None else dataset.rows
        if table is None:
            return cls(dataset.candidates, np.zeros(len(dataset.names)), dataset.names, space.costs)
        about = rows, dataset.target.observed().check_varies(), dataset.weights
        relevance = table.relevance(*about)
        if (nominal := np.flatnonzero(dataset.cells.nominal & table.is_sparse)).size:
            indicators, column = _indicators(table.matrix[:, nominal])
            relevance[nominal] = 0
            np.maximum.at(relevance, nominal[column], indicators.relevance(*about))
        merit = space.per_unit(np.where(table.is_sparse, relevance, np.inf).astype(np.float32))
        is_certain = space.kept | np.isinf(merit)
        if space.cost_limit is not None:
            merit = np.where(space.cost_limit.costs.alone > space.cost_limit.most, -1, merit)
            is_certain |= space.cheapest_to_add(space.kept[None])[0]
        order = np.argsort(np.where(is_certain, np.inf, -merit), kind="stable")[: np.sum(~is_certain)]
        n_fitting = np.searchsorted(np.bincount(space.units)[order].cumsum(), n_survivors(len(rows)))
        is_certain[order[: max(1 + n_fitting, 2 * (space.fewest - space.kept.sum()))]] = True
        survives = space.columns(is_certain) & dataset.candidates
        check_fits_dense(len(rows), int(survives.sum()))
        return cls(
            survives, relevance, dataset.names, space.costs, int(np.sum(~survives & dataset.candidates))
        )

    def over_all_columns(self, result: Result) -> Result:
        """From one over the survivors. The columns that were set aside rank last, by their relevance."""
        order = np.argsort(np.lexsort((-self.relevance, ~self.survives)))
        order[self.survives] = np.arange(self.survives.sum()) if result.order is None else result.order
        shared = {"feature_names": self.names, "n_screened_out": self.n_screened_out, "order": order}
        runs = [
            replace(run, mask=self._widened(run.mask), front=self._front(run.front), **shared)  # type: ignore[arg-type]
            for run in result.runs
        ]
        return Result.of_runs(runs)

    def _front(self, front: Front) -> Front:
        def widened(subset: PackedSubset) -> PackedSubset:
            return subset._replace(bits=np.packbits(self._widened(front.unpack(subset).mask)))

        packed = {size: widened(subset) for size, subset in front.packed.items()}
        return Front(packed, self.names, self.costs, tuple(map(widened, front.by_cost)))

    def _widened(self, mask: Mask) -> Mask:
        whole = np.zeros(len(self.names), bool)
        whole[self.survives] = mask
        return whole


def _indicators(codes: sparse.csc_matrix) -> tuple[SparseTable, Int[np.ndarray, " categories"]]:
    """A column for each category, and the column of codes that it is from. That of code 0 is inverted."""
    cells = codes.tocoo()
    categories, place = np.unique(np.column_stack([cells.col, cells.data]), axis=0, return_inverse=True)
    stored = sparse.csc_matrix((np.ones(cells.nnz), (cells.row, place)), (codes.shape[0], len(categories)))
    matrix = sparse.hstack([codes != 0, stored], format="csc", dtype=float)
    column = np.append(np.arange(codes.shape[1]), categories[:, 0].astype(int))
    return SparseTable(np.ones(len(column), bool), matrix), column
