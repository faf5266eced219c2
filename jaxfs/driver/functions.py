"""Evaluators as the host's loop needs them: on several devices, or compiled as a scan would have them."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Bool

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.sizes import padded_batch
from jaxfs.core.evaluator import Evaluation, Evaluator
from jaxfs.core.function import FunctionEvaluator
from jaxfs.core.programs import jit


def on_devices(evaluator: Evaluator, mesh: Mesh | None) -> Evaluator:
    if mesh is None:
        return evaluator
    if not isinstance(evaluator, FunctionEvaluator) or not evaluator.traceable:
        return evaluator.on(mesh)
    spread = partial(share_masks, operator.call, replicate(evaluator, mesh), mesh=mesh)
    return replace(evaluator, function=jax.tree_util.Partial(spread), program=None)


@dataclass(frozen=True)
class Compiled(Evaluator):
    """Rounds as it would inside the compiled loop, so that a checkpoint changes no result."""

    inner: Evaluator

    def evaluate(self, masks: Bool[ArrayLike, "p d"]) -> Evaluation:
        masks = np.asarray(masks)
        return Evaluation(
            *(np.asarray(each)[: len(masks)] for each in _evaluate(self.inner, padded_batch(masks)))
        )

    @property
    def repeatable(self) -> bool:
        return False


_evaluate = jit(lambda evaluator, masks: evaluator.evaluate(masks))
