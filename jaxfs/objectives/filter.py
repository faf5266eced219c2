"""What the objectives that need no model share. Their error is 1 - merit, on all the rows at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.options import Options
from jaxfs._utils.sizes import padded_batch
from jaxfs.data.names import Columns
from jaxfs.data.table import Table, prepare_table
from jaxfs.data.target import Target
from jaxfs.objectives.knn import KNN
from jaxfs.objectives.scores import check_masks


class Filter(Options):
    nominal: Columns | None

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> Any:
        """A filter predicts nothing, so 5-NN scores its choice on unseen rows."""
        return KNN(nominal=self.nominal).model(task, names, mask)


@dataclass(frozen=True, eq=False)
class Source:
    """The table as it was given. Only searches that look at the data have it prepared."""

    X: Any
    target: Target
    groups: Any
    nominal: Columns | None
    names: tuple[str, ...]

    @cached_property
    def table(self) -> Table:
        return prepare_table(self.X, self.target.y, self.groups, task=self.target.task, nominal=self.nominal)


@dataclass(frozen=True, eq=False, repr=False)
class FilterEvaluator:
    """Call it with bool[P, D] masks to get their `Scores`. JAX transformations drop the last two fields."""

    alpha: Float[ArrayLike, ""]
    n_features: int
    source: Source | None = field(default=None, kw_only=True)
    mesh: Mesh | None = field(default=None, kw_only=True)

    validation: ClassVar[str]
    scoring: ClassVar[str] = "merit"
    perfect_score: ClassVar[float] = 1.0
    repeatable: ClassVar[bool] = True
    is_filter: ClassVar[bool] = True

    def __call__(self, masks: Bool[ArrayLike, "*batch d"]) -> Any:
        if isinstance(masks, jax.core.Tracer) or isinstance(self.alpha, jax.core.Tracer):
            traced = jnp.asarray(masks, dtype=bool)
            check_masks(traced, self.n_features)
            scores = _score(self, traced.reshape(-1, self.n_features))
            return jax.tree.map(lambda values: values.reshape(traced.shape[:-1]), scores)
        masks = np.asarray(masks, dtype=bool)
        check_masks(masks, self.n_features)
        scores, shape = self._score_now(masks.reshape(-1, self.n_features)), masks.shape[:-1]
        if scores.fitness.shape == shape:
            return scores
        return jax.tree.map(
            lambda values: np.asarray(values)[: np.prod(shape, dtype=int)].reshape(shape), scores
        )

    def __repr__(self) -> str:
        return f"<{self.validation} evaluator of {self.n_features} features>"

    @property
    def scannable(self) -> bool:
        return self.mesh is None

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.source is None else self.source.names

    @property
    def task(self) -> str | None:
        return None if self.source is None else self.source.target.task

    @property
    def table(self) -> Table | None:
        return None if self.source is None else self.source.table

    def on(self, mesh: Mesh) -> Self:
        return replace(self, mesh=mesh)

    def score(self, masks: Bool[Array, "p d"]) -> Any:
        """In JAX."""
        raise NotImplementedError

    def _score_now(self, masks: Bool[np.ndarray, "p d"]) -> Any:
        """The scores of these masks, and maybe of more."""
        if self.mesh is None:
            return _score(self, padded_batch(masks))
        return share_masks(_score, replicate(self, self.mesh), masks, self.mesh)


def as_pytree(*data_fields: str, dropped: Sequence[str] = ()) -> Callable[[type], type]:
    return lambda cls: jax.tree_util.register_dataclass(
        cls, ["alpha", *data_fields], ["n_features"], drop_fields=["source", "mesh", *dropped]
    )


@jax.jit
def _score(evaluator: FilterEvaluator, masks: Bool[Array, "p d"]) -> Any:
    return evaluator.score(masks)
