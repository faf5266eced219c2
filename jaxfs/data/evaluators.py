"""The abilities of an evaluator that was prepared from a table, for algorithms that look at the data."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from jaxtyping import Float, Int
from sklearn.base import BaseEstimator

from jaxfs._utils.sizes import padded_size
from jaxfs.core.constraints import Constraints
from jaxfs.core.evaluator import Evaluator, as_pytree
from jaxfs.core.function import FunctionEvaluator, Names, as_evaluator
from jaxfs.data.aliases import TableLike
from jaxfs.data.names import Columns
from jaxfs.data.splits import Fold, Rows
from jaxfs.data.table import Table
from jaxfs.data.target import Target

Part = TypeVar("Part")
Sizes = Int[np.ndarray, " sizes"]  # rising
Merits = Float[np.ndarray, "sizes u"]  # the units of highest merit in a row are the subset of that size
Priors = Float[np.ndarray, "sets u"] | None
Paths = tuple[Float[np.ndarray, "sets sizes u"], Float[np.ndarray, "sets sizes"]]


class HasTable(Protocol):
    @property
    def table(self) -> Table: ...


class TableEvaluator(Evaluator):
    source: HasTable | None  # what stays on the host

    @property
    def table(self) -> Table | None:
        """None for an evaluator that a compiled function returned."""
        return None if self.source is None else self.source.table

    @property
    def is_filter(self) -> bool:
        """Whether it scores a subset with no model and no splits."""
        return False

    def columns(self) -> tuple[TableLike, Target, Columns | None]:
        """X, the target and the nominal columns, with missing values if the evaluator sees those."""
        assert self.table is not None
        return self.table.values, self.table.target, self.table.nominal.nonzero()[0]

    def padded_rows(self, n_rows: int) -> int:
        """The size of an array for this many of its rows, which the other folds of its table share."""
        return padded_size(n_rows)


@dataclass(frozen=True, eq=False)
class NamedTable(Names):
    table: Table


@as_pytree("function", static=("n_features", "program"))
class TableFunction(FunctionEvaluator, TableEvaluator):
    source: NamedTable | None


def with_any_table(given: Any, n_features: int | None, population_size: int) -> Evaluator:
    """`as_evaluator`. A user's callable that stands for an evaluator may carry its `table` as well."""
    evaluator = as_evaluator(given, n_features, population_size)
    if evaluator is given or not isinstance(table := getattr(given, "table", None), Table):
        return evaluator
    fields: dict[str, Any] = vars(evaluator) | {"source": NamedTable(evaluator.description, table)}
    return TableFunction(**fields)


class ValidatedEvaluator(TableEvaluator, Generic[Part]):
    """Scores a model on validation rows."""

    @property
    def learner(self) -> BaseEstimator:
        """The model, with no preprocessing."""
        raise NotImplementedError

    @property
    def n_tested(self) -> int:
        raise NotImplementedError

    def validation_folds(self, seed: int) -> list[Fold]:
        """A few folds that agree with the evaluator's splits."""
        raise NotImplementedError

    def parts(self, seed: int) -> list[tuple[Rows, Part]]:
        """For each of those folds, its training rows and an argument for `on_part`."""
        raise NotImplementedError

    def on_part(self, part: Part) -> Self:
        """On one part of the validation rows alone, and by the smoothed score. Pure, if it is traceable."""
        raise NotImplementedError


class PathEvaluator(ValidatedEvaluator[Part]):
    """Its own model can give a subset of every size."""

    path_kinds: tuple[str, ...]
    is_slow = False  # whether each fit counts, which is worth a k-NN's ranking as a prior

    @property
    def all_rows(self) -> Rows:
        assert self.table is not None
        return np.arange(len(self.table.values))

    def paths(
        self, kind: str, row_sets: list[Rows], constraints: Constraints, sizes: Sizes, priors: Priors
    ) -> Paths:
        """The merits from each set of rows alone, and each subset's error on the part that goes with them.

        An error is NaN unless it came at no cost.
        """
        raise NotImplementedError

    def quick_path(self, constraints: Constraints, sizes: Sizes) -> Merits:
        """A path that may be rough, but takes all rows in one pass."""
        raise NotImplementedError
