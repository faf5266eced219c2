"""A user's function of masks as an evaluator."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from jaxtyping import ArrayLike, Bool

from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Description, Evaluation, Evaluator, as_pytree, is_traced
from jaxfs.core.magnifier import Magnifier


@dataclass(frozen=True, eq=False)
class Names:
    description: Description


@as_pytree("function", static=("n_features", "program"))
@dataclass(frozen=True, eq=False)
class FunctionEvaluator(Evaluator):
    function: jax.tree_util.Partial
    n_features: int
    program: str | None  # a hash of it, so that a changed closure or global compiles anew
    source: Names | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], n_features: int, source: Names, n_masks: int = 30) -> Self:
        function = (
            function if isinstance(function, jax.tree_util.Partial) else jax.tree_util.Partial(function)
        )
        program = pure_program(function, jax.ShapeDtypeStruct((n_masks, n_features), bool))
        if program is not None and _needs_float64(function, n_features):
            program = None
        return cls(function, n_features, program, source)

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        xp = jnp if self.traceable else np
        evaluation = as_evaluation(self.function(xp.asarray(masks)), xp.asarray)
        if evaluation.fitness.shape != np.shape(masks)[:1]:
            raise ValueError(
                f"The function must return one fitness for each mask. For masks of shape {np.shape(masks)} "
                f"it returned shape {evaluation.fitness.shape}. jax.vmap batches a function of one mask."
            )
        return evaluation._replace(feature_ratio=xp.mean(masks, axis=-1))

    @property
    def description(self) -> Description:
        return Description() if self.source is None else self.source.description

    @property
    def traceable(self) -> bool:
        return self.program is not None

    @property
    def repeatable(self) -> bool:
        return False


def as_evaluation(scores: Any, as_array: Callable[..., Any]) -> Evaluation:
    """From what a user's code gives: fitness values, or an object with `fitness` and maybe `error`."""
    if isinstance(scores, Evaluation):
        return scores
    fitness = as_array(getattr(scores, "fitness", scores), dtype=float)
    return Evaluation(as_array(getattr(scores, "error", fitness), dtype=float), fitness, fitness, fitness)


def as_evaluator(given: Any, n_features: int | None, population_size: int = 30) -> Evaluator:
    """An evaluator stays as it is. A user's callable may carry its own `n_features`, `names` and `task`."""
    if not callable(given):
        hint = "An objective's prepare(X, y) gives one, so call that first."
        raise ValueError(f"Expected an evaluator, or a function from masks to fitness, not {given!r}. {hint}")
    width = getattr(given, "n_features", n_features)
    if width is None:
        raise ValueError("A plain function needs n_features, the length of its masks.")
    if n_features not in {None, width}:
        raise ValueError(f"n_features={n_features}, but the evaluator has {width} features.")
    if isinstance(given, Evaluator):
        return given
    names = Names(Description(getattr(given, "names", None), getattr(given, "task", None)))
    return FunctionEvaluator.of(given, check_count("n_features", width), names, population_size)


def pure_program(function: jax.tree_util.Partial, batch: jax.ShapeDtypeStruct) -> str | None:
    """A hash of what the function computes. None if it is not written in JAX, and so needs NumPy arrays."""
    try:
        traces = [jax.make_jaxpr(lambda f, batch: f(batch))(function, batch) for _ in range(2)]
    except Exception:  # a real fault is raised again, unchanged, by the first call on the host
        return None
    if is_traced(traces[0].consts):  # it reads a value of the caller's own jit or vmap
        return uuid4().hex
    first, second = (joblib.hash((str(traced), traced.consts)) for traced in traces)
    # Tracing would freeze what changes from call to call, such as NumPy's random numbers.
    return first if first == second and traces[0].eqns else None


def _needs_float64(function: jax.tree_util.Partial, n_features: int) -> bool:
    """Plain arithmetic can be compiled too, but not if float32 would tie values that NumPy tells apart."""
    masks, answers = np.random.default_rng(0).integers(2, size=(30, n_features), dtype=bool), []
    with suppress(Exception):  # such as of `masks.at`, which only JAX has
        jax.eval_shape(lambda: answers.append(function(masks)))  # so that what is in JAX does not run
    if not answers or not isinstance(values := answers[0], np.ndarray) or values.ndim != 1:
        return False
    are_merged = len(np.unique(values.astype(np.float32))) < len(np.unique(values))
    return are_merged and bool(np.isfinite(Magnifier().after(values.astype(float)).width).all())
