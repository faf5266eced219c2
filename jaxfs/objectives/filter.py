"""What the objectives that need no model share. Their error is 1 - merit, on all the rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool
from sklearn.pipeline import Pipeline

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.options import Options
from jaxfs._utils.sizes import padded_batch
from jaxfs.core.evaluator import Description, Evaluation, Values, is_traced
from jaxfs.core.programs import jit
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.evaluators import TableEvaluator
from jaxfs.data.names import Columns
from jaxfs.data.table import Table, prepare_table
from jaxfs.data.target import Target
from jaxfs.objectives.knn import default_objective
from jaxfs.objectives.scores import as_masks


class Filter(Options):
    nominal: Columns | None

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> Pipeline:
        """A filter predicts nothing, so 5-NN scores its choice on unseen rows.

        Parameters
        ----------
        task, names, mask
            As for `KNN.model`.
        """
        return default_objective(self.nominal).model(task, names, mask)


@dataclass(frozen=True, eq=False)
class Source:
    """The table as it was given. Only searches that look at the data have it prepared."""

    X: TableLike
    target: Target
    groups: TargetLike
    nominal: Columns | None
    names: tuple[str, ...]
    measure: str

    @cached_property
    def table(self) -> Table:
        return prepare_table(self.X, self.target.y, self.groups, task=self.target.task, nominal=self.nominal)


@dataclass(frozen=True, eq=False, repr=False)
class FilterEvaluator(TableEvaluator):
    """Call it with bool[P, D] masks to get their `Scores`."""

    alpha: Values
    n_features: int
    source: Source | None = field(default=None, kw_only=True)
    mesh: Mesh | None = field(default=None, kw_only=True)

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        traced = is_traced((masks, self.alpha))
        masks = as_masks(masks, self.n_features, traced)
        flat, shape = masks.reshape(-1, self.n_features), masks.shape[:-1]
        scores = _score(self, flat) if traced else map(np.asarray, self._score_now(np.asarray(flat)))
        return Evaluation(*(field[: len(flat)].reshape(shape) for field in scores))

    def __repr__(self) -> str:
        return f"<{self.validation} evaluator of {self.n_features} features>"

    @property
    def description(self) -> Description:
        if self.source is None:
            return Description()
        source, target = self.source, self.source.target
        return Description(source.names, target.task, "merit", source.measure, 1.0, len(target.values))

    @property
    def size_weight(self) -> float:
        return 1 - float(self.alpha)

    @property
    def traceable(self) -> bool:
        return self.mesh is None

    @property
    def is_filter(self) -> bool:
        return True

    def columns(self) -> tuple[TableLike, Target, Columns | None]:
        assert self.source is not None
        return self.source.X, self.source.target, self.source.nominal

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
