"""What the engine needs of an evaluator, and a plain function made to fit that."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Bool, Float

from jaxfs._utils.devices import replicate, share_masks
from jaxfs.core.checks import check_count

_OPTIONAL = ("names", "table", "task")


class Evaluator(Protocol):
    """Maps masks to an object with `fitness` and `error`.

    It may also carry `names`, `task`, `scoring`, `perfect_score` and `validation` for the result, and
    the `table` for searches that look at the data, and `seconds_per_mask` if it is slow. One that scores
    on `n_tested` validation rows offers `held_out_parts(seed)`: for each part of them, the rows to learn
    from and an evaluator of that part alone. It also offers those parts as `validation_folds(seed)`, and its
    model with no preprocessing as `learner`. `smoothed` is the same evaluator under a smoother score.
    `on(mesh)` spreads it over devices, and `compile_ahead()` tells it that a search is about to start.
    `shortcuts` scores certain families of masks faster: always `flips`, and maybe others. It may be None.
    `post_step(mask, admit)` adds columns to a finished search's mask. One that `is_filter` has no splits.
    One that `steers` adds a `steering` score, which algorithms minimise in place of the fitness.
    `in_loop` stands in for it in a population's loop.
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
    meta_fields=["n_features", "program"],
    drop_fields=_OPTIONAL,
)
@dataclass(frozen=True)
class FunctionEvaluator:
    function: jax.tree_util.Partial
    n_features: int
    program: str | None  # a hash of it, so that a changed closure or global compiles anew
    names: tuple[str, ...] | None = None
    table: Any = None
    task: str | None = None
    repeatable = False

    @property
    def scannable(self) -> bool:
        return self.program is not None

    def __call__(self, masks: Bool[ArrayLike, "p d"]) -> FunctionScores:
        scores = self.function(jnp.asarray(masks) if self.scannable else masks)
        fields = getattr(scores, "error", scores), getattr(scores, "fitness", scores)
        error, fitness = ((jnp if self.scannable else np).asarray(field, dtype=float) for field in fields)
        if fitness.shape != np.shape(masks)[:1]:
            raise ValueError(
                f"The function must return one fitness for each mask. For masks of shape {np.shape(masks)} "
                f"it returned shape {fitness.shape}. jax.vmap batches a function of one mask."
            )
        return FunctionScores(error, fitness)


def on_devices(evaluator: Any, mesh: Mesh | None) -> Evaluator:
    if mesh is None:
        return evaluator
    if hasattr(evaluator, "on"):
        return evaluator.on(mesh)
    if not isinstance(evaluator, FunctionEvaluator) or not evaluator.scannable:
        raise ValueError("devices needs an objective written in JAX, such as KNN. For Wrapper, set n_jobs.")
    spread = partial(share_masks, operator.call, replicate(evaluator, mesh), mesh=mesh)
    return replace(evaluator, function=jax.tree_util.Partial(spread), program=None)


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
    program = pure_program(evaluator, jax.ShapeDtypeStruct((population_size, width), bool))
    return FunctionEvaluator(evaluator, width, program, **carried)


def pure_program(function: jax.tree_util.Partial, batch: jax.ShapeDtypeStruct) -> str | None:
    """A hash of what the function computes. None if it is not written in JAX, and so needs NumPy arrays."""
    try:
        traces = [jax.make_jaxpr(lambda f, batch: f(batch))(function, batch) for _ in range(2)]
    except Exception:  # a real fault is raised again, unchanged, by the first call on the host
        return None
    first, second = (joblib.hash((str(traced), traced.consts)) for traced in traces)
    # Tracing would freeze what changes from call to call, such as NumPy's random numbers.
    return first if first == second and traces[0].eqns else None
