"""The abilities of an evaluator that was prepared from a table, for algorithms that look at the data."""

from typing import Generic, Protocol, Self, TypeVar

from sklearn.base import BaseEstimator

from jaxfs._utils.sizes import padded_size
from jaxfs.core.evaluator import Evaluator
from jaxfs.data.aliases import TableLike
from jaxfs.data.names import Columns
from jaxfs.data.splits import Fold, Rows
from jaxfs.data.table import Table
from jaxfs.data.target import Target

Part = TypeVar("Part")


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
