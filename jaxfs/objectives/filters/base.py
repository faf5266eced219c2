"""What the objectives that need no model share. Their error is 1 - merit, on all the rows at once."""

from dataclasses import dataclass, field, replace
from typing import Self

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.sizes import padded_batch
from jaxfs.core.evaluator import Description, Evaluation, Values, as_masks, is_traced
from jaxfs.core.programs import jit
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Source, TableEvaluator


def described(dataset: Dataset, measure: str) -> Description:
    return Description(dataset.names, dataset.target.task, "merit", measure, 1.0, dataset.n_rows)


@dataclass(frozen=True, eq=False, repr=False)
class FilterEvaluator(TableEvaluator):
    """Call it with bool[P, D] masks to get their `Scores`."""

    alpha: Values
    n_features: int
    source: Source | None = field(default=None, kw_only=True)
    mesh: Mesh | None = field(default=None, kw_only=True)

    is_filter = True

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        traced = is_traced((masks, self.alpha))
        masks = as_masks(masks, self.n_features, traced)
        flat, shape = masks.reshape(-1, self.n_features), masks.shape[:-1]
        scores = _score(self, flat) if traced else map(np.asarray, self._score_now(np.asarray(flat)))
        return Evaluation(*(field[: len(flat)].reshape(shape) for field in scores))

    def __repr__(self) -> str:
        return f"<{self.validation} evaluator of {self.n_features} features>"

    @property
    def size_weight(self) -> float:
        return 1 - float(self.alpha)

    @property
    def traceable(self) -> bool:
        return self.mesh is None

    def on(self, mesh: Mesh) -> Self:
        return replace(self, mesh=mesh)

    def score(self, masks: Bool[Array, "p d"]) -> Evaluation:
        """In JAX."""
        raise NotImplementedError

    def _score_now(self, masks: Bool[np.ndarray, "p d"]) -> Evaluation:
        """The scores of these masks, and maybe of more."""
        if self.mesh is None:
            return _score(self, padded_batch(masks))
        return share_masks(_score, replicate(self, self.mesh), masks, self.mesh)


@jit
def _score(evaluator: FilterEvaluator, masks: Bool[Array | np.ndarray, "p d"]) -> Evaluation:
    return evaluator.score(jax.numpy.asarray(masks))
