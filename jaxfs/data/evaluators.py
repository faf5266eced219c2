"""The abilities of an evaluator that was prepared from a table, for algorithms that look at the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.base import BaseEstimator

from jaxfs._utils.sizes import padded_size
from jaxfs.core.evaluator import Description, Evaluator, as_pytree
from jaxfs.core.function import FunctionEvaluator
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Folds, Rows
from jaxfs.data.scaling import Scaling
from jaxfs.data.table import Table

Part = TypeVar("Part")
LossUnits = Float[np.ndarray, " targets"]
Sizes = Int[np.ndarray, " sizes"]  # rising
Merits = Float[np.ndarray, "sizes u"]  # the units of highest merit in a row are the subset of that size
Priors = Float[np.ndarray, "sets u"] | None
Paths = tuple[Float[np.ndarray, "sets sizes u"], Float[np.ndarray, "sets sizes"]]
Orders = Int[np.ndarray, "p n"]  # for each row, the row whose features it takes


@dataclass(eq=False)
class Source:
    """What an evaluator keeps on the host. An objective's own may add to it."""

    dataset: Dataset
    scaling: Scaling
    description: Description

    @cached_property
    def table(self) -> Table:
        return self.dataset.table(self.scaling)

    def padded_rows(self, n_rows: int, limit: float = np.inf) -> int:
        """The size of an array for this many of its rows, which the other folds of its table share."""
        return padded_size(int(min(round(n_rows * self.dataset.growth), limit)))


@dataclass(eq=False)
class Validation(Source):
    """Of an evaluator that scores a model on validation rows."""

    folds: Folds
    scoring: str
    positive: int | None  # the class that the score is about
    alpha: float
    loss_units: LossUnits | None  # what the fitness divides each target's loss by, if that has a unit
    learner: BaseEstimator  # the model, with no preprocessing


Layout = TypeVar("Layout", bound=Validation)


class Ranking(NamedTuple):
    merit: Float[np.ndarray, " u"]
    size: int  # of the subset that it recommends


class TableEvaluator(Evaluator):
    source: Source | None  # None for an evaluator that a compiled function returned

    is_filter = False  # whether it scores a subset with no model and no splits

    @property
    def table(self) -> Table | None:
        return None if self.source is None else self.source.table

    @property
    def description(self) -> Description:
        return Description() if self.source is None else self.source.description


@as_pytree("function", static=("n_features", "program"))
class TableFunction(TableEvaluator, FunctionEvaluator):  # type: ignore[misc]
    pass


class ValidatedEvaluator(TableEvaluator, Generic[Part, Layout]):
    """Scores a model on validation rows."""

    source: Layout | None

    @property
    def layout(self) -> Layout:
        assert self.source is not None
        return self.source

    def parts(self, seed: int) -> list[tuple[Rows, Part]]:
        """For each of `Folds.few`, its training rows and an argument for `on_part`."""
        raise NotImplementedError

    def on_part(self, part: Part) -> Self:
        """On one part of the validation rows alone, and by the smoothed score. Pure, if it is traceable."""
        raise NotImplementedError


class Reordered(Protocol):
    """A path evaluator's table with the features' rows in several orders. The targets and the folds stay."""

    def paths(self, kind: str, rows: Rows, which: Int[np.ndarray, " some"]) -> Float[Merits, " some"]:
        """In these of the orders. The merits give each size's subset, but need not rank the other units."""

    def errors(self, rows: Rows, part: Any, masks: Bool[np.ndarray, "p m d"]) -> Float[np.ndarray, "p m"]:
        """Of each order's own masks, as `on_part` gives them."""


class PathEvaluator(ValidatedEvaluator[Part, Layout]):
    """Its own model can give a subset of every size."""

    path_kinds: tuple[str, ...]
    is_slow = False  # whether each fit counts, which is worth a k-NN's ranking as a prior

    def paths(self, kind: str, row_sets: list[Rows], space: Space, sizes: Sizes, priors: Priors) -> Paths:
        """The merits from each set of rows alone, and each subset's error on the part that goes with them.

        An error is NaN unless it came at no cost.
        """
        raise NotImplementedError

    def quick_path(self, space: Space, sizes: Sizes) -> Merits:
        """A path that may be rough, but takes all rows in one pass."""
        raise NotImplementedError

    def reordered(self, space: Space, sizes: Sizes) -> Callable[[Orders], Reordered] | None:
        """For a permutation test, if a batch of orders is faster than an evaluator for each."""
        return None


class RankingEvaluator(ValidatedEvaluator[Part, Layout]):
    """Its own model ranks the features, and says how many to keep."""

    ranking_text: ClassVar[str]  # for a report

    def ranking(self, space: Space, leniency: float) -> Ranking:
        """A `leniency` above 1 asks for fewer."""
        raise NotImplementedError
