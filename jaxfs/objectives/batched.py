"""What the evaluators written in JAX share: they score eagerly, or under jit and vmap."""

from dataclasses import replace
from functools import partial
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs._utils.devices import naming_memory_budget
from jaxfs._utils.sizes import padded_batch
from jaxfs.core.evaluator import Evaluation, Masks, Scores, as_masks, is_traced
from jaxfs.core.programs import jit
from jaxfs.data.evaluators import Layout, Part, ValidatedEvaluator

Fields = Float[Array | np.ndarray, "p 4"]  # of an `Evaluation`


class BatchedEvaluator(ValidatedEvaluator[Part, Layout]):
    """A pytree. A subclass gives one pure program, and what a host does faster by calling smaller ones."""

    mesh: Mesh | None  # devices that share the scoring
    batch_size: int | None  # that a GPU's blocks are fitted to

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

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        raise NotImplementedError

    def _score_from_host(self, masks: Masks) -> Fields:
        raise NotImplementedError


@jax.custom_batching.custom_vmap
def score(evaluator: BatchedEvaluator, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
    on_cpu, on_gpu = (partial(evaluator._score_in_one_program, platform) for platform in ("cpu", "gpu"))
    return lax.platform_dependent(masks, cpu=on_cpu, default=on_gpu)


@score.def_vmap
def _vmapped(
    size: int, batched: list[object], evaluator: BatchedEvaluator, masks: Array
) -> tuple[Array, bool]:
    """Batches of masks become one long batch, and evaluators take turns. That keeps the rounding."""
    if not any(jax.tree.leaves(batched[0])):
        return score(evaluator, masks.reshape(-1, masks.shape[-1])).reshape(*masks.shape[:2], -1), True

    def score_one(i: Array) -> Array:
        return score(*jax.tree.map(lambda has_axis, x: x[i] if has_axis else x, batched, [evaluator, masks]))

    return lax.map(score_one, jnp.arange(size)), True


@jit
def score_compiled(evaluator: BatchedEvaluator, masks: Bool[Array | np.ndarray, "p d"]) -> Fields:
    return score(evaluator, masks)
