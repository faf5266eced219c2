"""What the evaluators written in JAX share: they score eagerly, or under jit and vmap."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, prod
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs._utils.devices import DEFAULT_BUDGET, naming_memory_budget
from jaxfs._utils.sizes import padded_batch, padded_size, round_up
from jaxfs.core.evaluator import Evaluation, Masks, Scores, as_masks, is_traced
from jaxfs.core.programs import jit
from jaxfs.data.evaluators import Layout, Part, ValidatedEvaluator, Validation

Fields = Float[Array | np.ndarray, "p 4"]  # of an `Evaluation`
Level = tuple[int, list[bool]]  # a vmap's size, and which leaves of its arguments have its axis


class BatchedLayout(Validation):
    """On a CPU, folds share the whole table's programs. A GPU pads them less, and runs them as one batch."""

    @property
    def growth(self) -> float:
        return self.dataset.growth if jax.default_backend() == "cpu" else self.dataset.growth_among_folds

    def padded_rows(self, n_rows: int, limit: float = np.inf) -> int:
        size = int(min(round(n_rows * self.growth), limit))
        sixteenth = max(8, 2 ** (size.bit_length() - 5))
        return padded_size(size) if jax.default_backend() == "cpu" else round_up(size, sixteenth)


class BatchedEvaluator(ValidatedEvaluator[Part, Layout]):
    """A pytree. A subclass gives one pure program, and what a host does faster by calling smaller ones."""

    mesh: Mesh | None  # devices that share the scoring
    batch_size: int | None  # that a GPU's blocks are fitted to
    memory_budget: int | None = None

    @naming_memory_budget()
    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        traced = is_traced((self, masks))
        masks = as_masks(masks, self.n_features, traced)
        flat = masks.reshape(-1, self.n_features)
        if not len(flat):
            return Evaluation(*np.zeros((len(Evaluation._fields), *masks.shape[:-1]), np.float32))
        if traced:
            scores = score_compiled(self, flat)
        elif self.scannable:
            scores = np.asarray(score_compiled(self, padded_batch(np.asarray(flat))))[: len(flat)]
        else:
            scores = self._score_from_host(np.asarray(flat))
        return Evaluation(*(field.reshape(masks.shape[:-1]) for field in scores.T))

    def __call__(self, masks: Bool[ArrayLike, "*batch d"]) -> Scores:
        scores = super().__call__(masks)
        return scores if is_traced(scores) else jax.device_put(scores)

    def for_batches_of(self, n_masks: int) -> Self:
        on_cpu = jax.default_backend() == "cpu"  # where blocks are narrow anyway, and programs are shared
        return self if on_cpu or self.batch_size else replace(self, batch_size=n_masks)  # type: ignore[type-var]

    @property
    def platform(self) -> str:
        return "cpu" if next(iter(jax.tree.leaves(self)[0].devices())).platform == "cpu" else "gpu"

    @property
    def traceable(self) -> bool:
        return self.mesh is None

    @property
    def scannable(self) -> bool:
        """On a CPU, a loop on the host is faster: it skips repeated masks and uses every core."""
        return self.traceable and self.platform != "cpu"

    @property
    def least_memory_on_gpu(self) -> float:
        """Bytes that the program needs under any budget. By default, evaluators never share a GPU."""
        return inf

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        raise NotImplementedError

    def _score_from_host(self, masks: Masks) -> Fields:
        raise NotImplementedError


def _mapped(levels: tuple[Level, ...]) -> Callable[[BatchedEvaluator, Array], Array]:
    """`score` within these vmaps over evaluators, such as folds, the innermost first.

    A CPU takes the evaluators in turn. A GPU takes them at once, each with an equal share of the memory, so
    their number may change the rounding, but their contents cannot.
    """

    def on(platform: str, evaluator: BatchedEvaluator, masks: Array) -> Array:
        leaves, structure = jax.tree.flatten([evaluator, masks])
        n_evaluators = prod(size for size, _ in levels)

        one = jax.tree.unflatten(structure, [_without_axes(levels, *each) for each in enumerate(leaves)])[0]
        share = (one.memory_budget or DEFAULT_BUDGET[platform]) // n_evaluators
        together = platform == "gpu" and n_evaluators > 1 and one.least_memory_on_gpu <= share

        def score_one(*leaves: Array) -> Array:
            one, masks = jax.tree.unflatten(structure, leaves)
            return (replace(one, memory_budget=share) if together else one)._score_in_one_program(
                platform, masks
            )

        function: Callable[..., Array] = score_one
        for size, has_axis in levels:
            axes = [0 if each else None for each in has_axis]
            function = jax.vmap(function, axes) if together else partial(_in_turn, function, size, has_axis)
        return function(*leaves)

    @jax.custom_batching.custom_vmap
    def score(evaluator: BatchedEvaluator, masks: Bool[Array, "*batch p d"]) -> Float[Array, "*batch p 4"]:
        return lax.platform_dependent(evaluator, masks, cpu=partial(on, "cpu"), default=partial(on, "gpu"))

    @score.def_vmap
    def vmapped(
        size: int, batched: list[object], evaluator: BatchedEvaluator, masks: Array
    ) -> tuple[Array, bool]:
        """Batches of masks become one long batch, which keeps the rounding."""
        if any(jax.tree.leaves(batched[0])):
            return _mapped((*levels, (size, jax.tree.leaves(batched))))(evaluator, masks), True
        scores = score(evaluator, jnp.moveaxis(masks, 0, -3).reshape(*masks.shape[1:-2], -1, masks.shape[-1]))
        return jnp.moveaxis(scores.reshape(*scores.shape[:-2], size, -1, scores.shape[-1]), -3, 0), True

    return score


def _without_axes(levels: tuple[Level, ...], number: int, leaf: Array) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(leaf.shape[sum(has_axis[number] for _, has_axis in levels) :], leaf.dtype)


def _in_turn(function: Callable[..., Array], size: int, has_axis: list[bool], *leaves: Array) -> Array:
    def at(i: Array) -> Array:
        return function(*(leaf[i] if own else leaf for own, leaf in zip(has_axis, leaves, strict=True)))

    return lax.map(at, jnp.arange(size))


score = _mapped(())


@jit
def score_compiled(evaluator: BatchedEvaluator, masks: Bool[Array | np.ndarray, "p d"]) -> Fields:
    return score(evaluator, jnp.asarray(masks))
