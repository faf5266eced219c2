"""What a search needs of an evaluator, and the further abilities that one may declare."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float, Int

Values = Float[Array | np.ndarray, "*batch"]
Mask = Bool[np.ndarray, " d"]
Masks = Bool[np.ndarray, "p d"]
ErrorAndFitness = Float[np.ndarray, "p 2"]


class Scores(NamedTuple):
    """One value for each mask. Lower is better, and the empty mask has infinite error and fitness."""

    error: Values
    feature_ratio: Values
    fitness: Values


class Evaluation(NamedTuple):
    """`Scores`, and what an algorithm minimises: the fitness, or a smoother surrogate for it."""

    error: Values
    feature_ratio: Values
    fitness: Values
    surrogate: Values


class Description(NamedTuple):
    """What a result says of the evaluator. A plain function has none of it."""

    names: tuple[str, ...] | None = None
    task: str | None = None
    scoring: str | None = None
    validation: str | None = None
    perfect_score: float | None = None  # error = perfect score - score
    n_rows: int | None = None  # that the scores come from


@runtime_checkable
class OneFeatureChanges(Protocol):
    """A shortcut. It may round otherwise than the evaluator, which then scores the search's result again."""

    def flips(self, mask: Mask) -> ErrorAndFitness:
        """Of the mask with each column in turn added or removed."""


@runtime_checkable
class SharedParts(Protocol):
    """Shortcuts for masks that are put together from a few parts."""

    def block_width(self) -> int: ...

    def unions(self, contexts: Masks, parts: Masks) -> ErrorAndFitness:
        """Of each context with each of `block_width` parts. No part shares a column with a context."""

    def pays_in_groups(self, masks: Masks, groups: Int[np.ndarray, " d"]) -> bool: ...

    def in_groups(self, masks: Masks, groups: Int[np.ndarray, " d"]) -> ErrorAndFitness:
        """Of masks that often agree within each group of columns."""


@runtime_checkable
class PostStep(Protocol):
    def post_step(self, mask: Mask, admit: Callable[[Mask, int], Mask]) -> Mask:
        """Add columns to a finished search's mask. `admit(mask, j)` adds column j, if that is allowed."""


class Evaluator:
    """Maps bool[P, D] masks to their scores. A subclass gives `n_features` and `evaluate`."""

    n_features: int

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        raise NotImplementedError

    def __call__(self, masks: Bool[ArrayLike, "*batch d"]) -> Scores:
        return Scores(*self.evaluate(masks)[:3])

    @property
    def description(self) -> Description:
        return Description()

    @property
    def traceable(self) -> bool:
        """Whether it is a pytree, and `evaluate` a pure JAX function."""
        return False

    @property
    def scannable(self) -> bool:
        """Whether it also runs best inside a compiled loop."""
        return self.traceable

    @property
    def repeatable(self) -> bool:
        """Whether a mask always scores the same, so that a repeat can be looked up."""
        return True

    @property
    def seconds_per_mask(self) -> float | None:
        """An estimate, from an evaluator that is slow."""
        return None

    @property
    def size_weight(self) -> float:
        """Of the feature ratio in the fitness."""
        return 0.0

    @property
    def shortcuts(self) -> OneFeatureChanges | None:
        return None

    def smoothed(self) -> Self:
        """The same scores, with a smoother surrogate if it has one."""
        return self

    def tuned_for(self, mask: Mask) -> dict[str, Any] | None:
        """The objective's options that it picks with each mask, if any."""
        return None

    def for_batches_of(self, n_masks: int) -> Self:
        """The same scores, with less padding in batches of this many masks. The first call decides."""
        return self

    def on(self, mesh: Mesh) -> "Evaluator":
        """The same scores, computed on these devices."""
        raise ValueError("devices needs an objective written in JAX, such as KNN. For Wrapper, set n_jobs.")

    def compile_ahead(self) -> None:
        """A search is about to compile its own steps, which leaves time to compile on other threads."""

    names = property(lambda self: self.description.names)
    task = property(lambda self: self.description.task)
    scoring = property(lambda self: self.description.scoring)
    validation = property(lambda self: self.description.validation)
    perfect_score = property(lambda self: self.description.perfect_score)


E = TypeVar("E", bound=Evaluator)


def is_traced(tree: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def as_masks(masks: Bool[ArrayLike, "*batch d"], n_features: int, traced: bool = False) -> Values:
    masks = (jnp if traced else np).asarray(masks, dtype=bool)
    if masks.ndim == 0 or masks.shape[-1] != n_features:
        raise ValueError(f"Masks must have shape (n_masks, {n_features}), not {masks.shape}.")
    return masks


def as_pytree(*data: str, static: Sequence[str] = ("n_features",)) -> Callable[[type[E]], type[E]]:
    """Register a dataclass whose field `source` holds what stays on the host, such as the columns' names.

    The source survives `jax.device_put` and `jax.tree.map`, but is no part of a program's signature, so
    another table of the same shape compiles nothing. An evaluator that a compiled function returns has none.
    """

    def register(cls: type[E]) -> type[E]:
        def flatten(evaluator: E) -> tuple[list[object], tuple[object, ...]]:
            fields = vars(evaluator)
            children = [fields[name] for name in data]
            source = _Uncompared(None if is_traced(children) else fields["source"])
            return children, (source, *(fields[name] for name in static))

        def unflatten(meta: tuple, children: Sequence[object]) -> E:
            values = meta[0].get(), *meta[1:], *children
            return cls(**dict(zip(("source", *static, *data), values, strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)
        return cls

    return register


class _Uncompared:
    """A weak reference, since JAX's caches would keep the table alive."""

    def __init__(self, value: object) -> None:
        self.get = (lambda: None) if value is None else weakref.ref(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Uncompared)

    def __hash__(self) -> int:
        return 0
