"""A user's own batched function as the objective."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from jaxfs._utils.seeds import Seed
from jaxfs.data.features import names_and_length
from jaxfs.data.table import prepare_table


@dataclass(frozen=True)
class FunctionObjective:
    """`function(masks)` or `function(masks, X, y)` gives one fitness for each of bool[P, D] masks.

    X is the table as `KNN` prepares it, in float32, and y holds class codes from 0, or the quantity.
    """

    function: Callable[..., Any]

    @property
    def takes_table(self) -> bool:
        try:
            inspect.signature(self.function).bind("masks")
        except TypeError:
            return True
        return False

    def prepare(self, X: Any, y: Any, groups: Any = None, random_state: Seed = 0) -> jax.tree_util.Partial:
        names, _ = names_and_length(X)
        if self.takes_table:
            table = prepare_table(X, y, groups)
            data = jax.device_put((table.values, table.target.values))
            evaluator = jax.tree_util.Partial(_on_table, jax.tree_util.Partial(self.function), *data)
            vars(evaluator).update(table=table, task=table.target.task)
        else:
            evaluator = jax.tree_util.Partial(self.function)
        vars(evaluator).update(names=names, n_features=len(names))
        return evaluator


def _on_table(function: Callable[..., Any], X: Any, y: Any, masks: Any) -> Any:
    return function(masks, X, y)
