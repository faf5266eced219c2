"""Sure independence screening (Fan and Lv, 2008) of a large sparse table, so that only a part is made dense.

The columns that correlate most with the target survive, with their feature groups, the kept columns and any
columns that are dense already. The search sees only those, and its result is put back among all.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import clone

from jaxfs.core.constraints import Constraints
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike
from jaxfs.data.frames import check_fits_dense, take_columns
from jaxfs.data.names import nominal_mask
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.data.sparse import SparseTable, n_survivors, with_dense
from jaxfs.data.splits import Rows
from jaxfs.data.target import encode_target
from jaxfs.driver.costs import Costs
from jaxfs.driver.front import Front, PackedSubset
from jaxfs.driver.job import SearchOptions, limits_of
from jaxfs.driver.result import Result
from jaxfs.objectives import Objective, Wrapper
from jaxfs.objectives.narrowing import narrowed
from jaxfs.objectives.scorers import task_of


@dataclass(frozen=True, eq=False)
class Screening:
    names: tuple[str, ...]
    relevance: Float[np.ndarray, " d"]
    survives: Mask
    limits: Constraints
    costs: Costs | None

    @classmethod
    def of(
        cls,
        table: SparseTable,
        sample: Sample,
        rows: Rows | None,
        objective: Objective,
        options: SearchOptions,
    ) -> "Screening":
        """It learns from these rows alone, or from all."""
        (limits, costs), settings = limits_of(options, table.names), vars(objective)
        own = sample._replace(X=np.arange(table.matrix.shape[0])[:, None])
        (numbers, y, _, weights), _ = weighted_sample(*(own if rows is None else own.take(rows)))
        task = task_of(settings.get("task", "auto"), settings.get("estimator"), settings.get("scoring"))
        relevance = table.relevance(numbers[:, 0], encode_target(y, len(numbers), task), weights)
        unit_of_column = limits.columns(np.arange(limits.n_units))
        merit = limits.per_unit(np.where(table.is_sparse, relevance, np.inf).astype(np.float32))
        is_certain = limits.kept | np.isinf(merit)
        if limits.cost_limit is not None:
            merit = np.where(limits.cost_limit.cost > limits.cost_limit.most, -1, merit)
            is_certain |= limits.cheapest_to_add(limits.kept[None])[0]
        order = np.argsort(np.where(is_certain, np.inf, -merit), kind="stable")[: np.sum(~is_certain)]
        n_fitting = np.searchsorted(np.bincount(unit_of_column)[order].cumsum(), n_survivors(len(numbers)))
        is_certain[order[: max(1 + n_fitting, 2 * (limits.fewest - limits.kept.sum()))]] = True
        survives = limits.columns(is_certain)
        check_fits_dense(len(numbers), int(survives.sum()))
        return cls(table.names, relevance, survives, limits, costs)

    @cached_property
    def _columns(self) -> Int[np.ndarray, " survivors"]:
        return np.flatnonzero(self.survives)

    def table(self, X: TableLike, objective: Objective) -> TableLike:
        """A model of the user's gets the survivors in the form of X."""
        X = take_columns(X, self.survives)
        if isinstance(objective, Wrapper):
            return X
        if sparse.issparse(X):
            return pd.DataFrame(X.toarray(), columns=[self.names[j] for j in self._columns], copy=False)
        return with_dense(X, X.columns).set_axis([self.names[j] for j in self._columns], axis=1)

    def objective(self, objective: Objective) -> Objective:
        if isinstance(objective, Wrapper):
            return clone(objective).set_params(
                estimator=narrowed(objective.estimator, self.names, self.survives)
            )
        if (nominal := vars(objective).get("nominal")) is None:
            return objective
        return clone(objective).set_params(nominal=self._named(nominal_mask(nominal, self.names)))

    def options(self, options: SearchOptions) -> SearchOptions:
        limits, callback = self.limits, options.callback
        unit = limits.columns(np.arange(limits.n_units))
        sizes = np.bincount(unit[self.survives])
        has_costs = self.costs is not None and self.costs[self.survives].any()
        changed: dict[str, Any] = {
            "keep": self._named(limits.columns(limits.kept)),
            "feature_groups": [self._named(unit == each) for each in np.flatnonzero(sizes > 1)] or None,
            "feature_costs": self._costs_by_name() if has_costs else None,
            "max_cost": options.max_cost if has_costs else None,
            "callback": (lambda so_far: callback(self.result(so_far))) if callable(callback) else callback,
        }
        return SearchOptions(
            **{each.name: vars(options)[each.name] for each in fields(SearchOptions)} | changed
        )

    def result(self, result: Result) -> Result:
        """Over all the columns. Those that were set aside rank last, by their relevance."""
        assert result._order is not None
        order = np.argsort(np.lexsort((-self.relevance, ~self.survives)))
        order[self.survives] = result._order
        shared = {"feature_names": self.names, "n_screened_out": int(np.sum(~self.survives)), "_order": order}
        runs = [
            replace(run, mask=self._widened(run.mask), front=self._front(run.front), **shared)  # type: ignore[arg-type]
            for run in result.runs
        ]
        return Result.of_runs(runs)

    def _named(self, chosen: Mask) -> list[int | str]:
        """These columns among the survivors: by position, unless a column has that number as its name."""
        names = [self.names[j] for j in self._columns]
        return [names[j] if str(j) in names else j for j in np.flatnonzero(chosen[self.survives]).tolist()]

    def _costs_by_name(self) -> dict[int | str, float]:
        assert self.costs is not None
        return dict(zip(self._named(self.survives), self.costs[self.survives].tolist(), strict=True))

    def _front(self, front: Front) -> Front:
        def widened(subset: PackedSubset) -> PackedSubset:
            return subset._replace(bits=np.packbits(self._widened(front.unpack(subset).mask)))

        packed = {size: widened(subset) for size, subset in front.packed.items()}
        return Front(packed, self.names, self.costs, tuple(map(widened, front.by_cost)))

    def _widened(self, mask: Mask) -> Mask:
        whole = np.zeros(len(self.names), bool)
        whole[self.survives] = mask
        return whole
