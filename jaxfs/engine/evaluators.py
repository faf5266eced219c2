"""What the engine needs of an evaluator, and a plain function made to fit that."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from jaxfs._checks import check_count

_OPTIONAL = ("names", "table", "task")


class Evaluator(Protocol):
    """Maps masks to an object with `fitness` and `error`.

    It may also carry `names`, `task`, `scoring`, `perfect_score` and `validation` for the result, and
    the `table` for searches that look at the data, and `seconds_per_mask` if it is slow.
    """

    def __call__(self, masks: Bool[ArrayLike, "p d"], /) -> Any: ...

    @property
    def n_features(self) -> int: ...

    @property
    def scannable(self) -> bool:
        """Whether it is a pytree that runs best inside the compiled loop."""

    @property
    def repeatable(self) -> bool:
        """Whether a mask always scores the same, so that a repeat can be looked up."""


class FunctionScores(NamedTuple):
    error: Float[ArrayLike, " p"]
    fitness: Float[ArrayLike, " p"]


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["function"],
    meta_fields=["n_features", "scannable"],
    drop_fields=_OPTIONAL,
)
@dataclass(frozen=True)
class FunctionEvaluator:
    function: jax.tree_util.Partial
    n_features: int
    scannable: bool
    names: tuple[str, ...] | None = None
    table: Any = None
    task: str | None = None
    repeatable = False

    def __call__(self, masks: Bool[ArrayLike, "p d"]) -> FunctionScores:
        scores = self.function(masks)
        fields = getattr(scores, "error", scores), getattr(scores, "fitness", scores)
        error, fitness = ((jnp if self.scannable else np).asarray(field, dtype=float) for field in fields)
        if fitness.shape != np.shape(masks)[:1]:
            raise ValueError(
                f"The function must return one fitness for each mask. For masks of shape {np.shape(masks)} "
                f"it returned shape {fitness.shape}. jax.vmap batches a function of one mask."
            )
        return FunctionScores(error, fitness)


def as_evaluator(evaluator: Any, n_features: int | None, population_size: int) -> Evaluator:
    if hasattr(evaluator, "prepare"):
        raise ValueError(
            f"search takes an evaluator: call {type(evaluator).__name__}(...).prepare(X, y) first."
        )
    if not callable(evaluator):
        raise ValueError(
            f"search takes an evaluator, or a function from masks to fitness, not {evaluator!r}."
        )
    own_width = getattr(evaluator, "n_features", n_features)
    if own_width is None:
        raise ValueError("A plain function needs n_features, the length of its masks.")
    if n_features not in {None, own_width}:
        raise ValueError(f"n_features={n_features}, but the evaluator has {own_width} features.")
    if hasattr(evaluator, "scannable"):
        return evaluator
    width = check_count("n_features", own_width)
    carried = {name: getattr(evaluator, name, None) for name in _OPTIONAL}
    if not isinstance(evaluator, jax.tree_util.Partial):
        evaluator = jax.tree_util.Partial(evaluator)
    return FunctionEvaluator(evaluator, width, _can_be_traced(evaluator, (population_size, width)), **carried)


def _can_be_traced(function: Callable[..., Any], shape: tuple[int, int]) -> bool:
    """Whether the function is written in JAX. One that is not gets NumPy masks, in a loop on the host."""
    try:
        traced = jax.make_jaxpr(function)(jax.ShapeDtypeStruct(shape, bool))
    except Exception:  # a real fault is raised again, unchanged, by the first call on the host
        return False
    # Scores that owe nothing to the masks, such as NumPy's random numbers, would be frozen by tracing.
    return bool(traced.eqns)
