"""A user's own batched function as the objective."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
from jaxtyping import Array

from jaxfs._utils.seeds import Seed
from jaxfs.core.evaluator import Description
from jaxfs.core.function import FunctionEvaluator, Names
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.evaluators import NamedTable, TableFunction
from jaxfs.data.frames import names_and_length
from jaxfs.data.rows import warn_if_misaligned
from jaxfs.data.table import prepare_table


@dataclass(frozen=True)
class FunctionObjective:
    """`function(masks)` or `function(masks, X, y)` gives one fitness for each of bool[P, D] masks.

    X is the table as `KNN` prepares it, in float32, and y holds class codes from 0, or the regression target.
    """

    function: Callable[..., Any]

    @property
    def takes_table(self) -> bool:
        try:
            inspect.signature(self.function).bind("masks")
        except TypeError:
            return True
        return False

    def prepare(
        self, X: TableLike, y: TargetLike, groups: TargetLike = None, random_state: Seed = 0
    ) -> FunctionEvaluator:
        names, _ = names_and_length(X)
        if not self.takes_table:
            return FunctionEvaluator.of(self.function, len(names), Names(Description(names)))
        warn_if_misaligned(X=X, y=y)
        table = prepare_table(X, y, groups)
        table.target.check_uncensored("A function")
        data = jax.device_put((table.values, table.target.values))
        function = jax.tree_util.Partial(_on_table, jax.tree_util.Partial(self.function), *data)
        source = NamedTable(Description(names, table.target.task), table)
        return TableFunction.of(function, len(names), source)


def _on_table(function: Callable[..., Any], X: Array, y: Array, masks: Array) -> Any:
    return function(masks, X, y)
