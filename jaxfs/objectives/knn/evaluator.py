"""The k-NN evaluator: a pytree that maps masks to scores, eagerly or under jit and vmap."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.sizes import ceil_div, padded_batch
from jaxfs.data.splits import Fold, Rows, validation_parts
from jaxfs.data.table import Table
from jaxfs.objectives.knn.batches import SlabScorer
from jaxfs.objectives.knn.distances import Geometry
from jaxfs.objectives.knn.folds import Judge, score_neighbours
from jaxfs.objectives.knn.layout import Layout
from jaxfs.objectives.knn.model import neighbour_model
from jaxfs.objectives.knn.neighbours import find_neighbours
from jaxfs.objectives.knn.shortcuts import Shortcuts
from jaxfs.objectives.knn.tiles import Tiles, plan_tiles
from jaxfs.objectives.scores import Scores, check_masks
from jaxfs.objectives.scoring import perfect_score


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["geometry", "judge"],
    meta_fields=["n_features", "n_neighbors", "task", "memory_budget"],
    drop_fields=["layout", "scoring", "spread"],
)
@dataclass(frozen=True, eq=False, repr=False)
class KNNEvaluator:
    """Made by `KNN.prepare`. Call it with bool[P, D] masks to get their `Scores`.

    Its last three fields stay on the host: JAX transformations drop them, so that
    another table of the same shape compiles nothing.
    """

    geometry: Geometry
    judge: Judge
    n_features: int
    n_neighbors: int
    task: str
    memory_budget: int | None
    layout: Layout | None = None
    scoring: str | None = None
    spread: tuple[Mesh, Geometry] | None = None  # devices, and a copy of the geometry on each

    repeatable: ClassVar[bool] = True

    def __call__(self, masks: Bool[ArrayLike, "*batch d"]) -> Scores:
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((self, [masks])))
        masks = jnp.asarray(masks, dtype=bool) if traced else np.asarray(masks, dtype=bool)
        check_masks(masks, self.n_features)
        flat = masks.reshape(-1, self.n_features)
        if not len(flat):
            scores: Any = np.zeros((0, len(Scores._fields)), np.float32)
        else:
            scores = _score_compiled(self, flat) if traced else np.asarray(self._score_now(np.asarray(flat)))
        fields = [field.reshape(masks.shape[:-1]) for field in scores.T]
        return Scores(*(fields if traced else jax.device_put(fields)))

    def __repr__(self) -> str:
        return f"<k-NN evaluator of {self.n_features} features: {self.scoring} by {self.validation}>"

    @property
    def platform(self) -> str:
        geometry = self.geometry if self.spread is None else self.spread[1]
        return "cpu" if next(iter(jnp.asarray(geometry.cap).devices())).platform == "cpu" else "gpu"

    @property
    def scannable(self) -> bool:
        """On a CPU, a loop on the host is faster: it skips repeated masks and uses every core."""
        return self.platform != "cpu" and self.spread is None

    @property
    def table(self) -> Table | None:
        return None if self.layout is None else self.layout.table

    @property
    def validation(self) -> str | None:
        return None if self.layout is None else self.layout.splits.description

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.table is None else self.table.names

    @property
    def perfect_score(self) -> float | None:
        return None if self.scoring is None else perfect_score(self.scoring)

    @property
    def smoothed(self) -> "KNNEvaluator":
        """The same splits under the Brier score, if the score is plain accuracy."""
        if self.layout is None or self.scoring != "accuracy":
            return self
        judge = self.layout.judge("neg_brier_score", None, float(self.judge.alpha))
        return replace(self, judge=jax.device_put(judge), scoring="neg_brier_score")

    def held_out_parts(self, seed: int) -> list[tuple[Rows, "KNNEvaluator"]]:
        assert self.layout is not None
        return [
            (rows, replace(self, judge=self.judge._replace(fold_queries=jax.device_put(queries))))
            for rows, queries in self.layout.parts(seed)
        ]

    def validation_folds(self, seed: int) -> list[Fold]:
        assert self.layout is not None
        return validation_parts(self.layout.splits, self.layout.table.target, self.layout.table.groups, seed)

    @property
    def learner(self) -> Any:
        return neighbour_model(self.task, self.n_neighbors)[-1]

    @property
    def n_tested(self) -> int:
        assert self.layout is not None
        return len(np.unique(self.layout.queries))

    @property
    def shortcuts(self) -> Shortcuts | None:
        """They save arithmetic, which is not what bounds an accelerator."""
        return (
            Shortcuts(self._slabs(self.geometry)) if self.platform == "cpu" and self.spread is None else None
        )

    def on(self, mesh: Mesh) -> "KNNEvaluator":
        return replace(self, spread=(mesh, replicate(self.geometry, mesh)))

    def compile_ahead(self) -> None:
        """Use the time in which a search compiles its own steps. A wide table may need only lists."""
        if self.platform == "cpu" and self.spread is None and not self.tiles("cpu").longest_list:
            self._slabs(self.geometry).compile_ahead()

    def tiles(self, platform: str) -> Tiles:
        n_queries, (n_references, n_columns) = len(self.geometry.query_row), self.geometry.references.shape
        tiles = plan_tiles(platform, n_queries, n_references, n_columns, self.n_neighbors, self.memory_budget)
        return tiles._replace(with_distances=self.judge.separation is not None)

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 3"]:
        tiles = self.tiles(platform)
        n_blocks = ceil_div(len(masks), tiles.width)
        n_slabs = ceil_div(n_blocks, tiles.blocks)
        shape = (n_slabs, ceil_div(n_blocks, n_slabs), tiles.width, self.geometry.references.shape[1])
        padding = ((0, np.prod(shape[:3]) - len(masks)), (0, shape[3] - self.n_features))

        def score_slab(slab: Array) -> Array:
            found = find_neighbours(self.geometry, slab, None, 0, n_parts=1, k=self.n_neighbors, tiles=tiles)
            return score_neighbours(self.judge, slab.sum(axis=-1), None, [found], task=self.task)

        scores = lax.map(score_slab, jnp.pad(masks, padding).reshape(shape))
        return scores.swapaxes(-1, -2).reshape(-1, len(Scores._fields))[: len(masks)]

    def _score_now(self, masks: Bool[np.ndarray, "p d"]) -> Float[ArrayLike, "p 3"]:
        if self.spread is None and self.platform == "cpu":
            return self._slabs(self.geometry)(masks)
        if self.spread is None:
            return np.asarray(_score_compiled(self, padded_batch(masks)))[: len(masks)]
        mesh, geometry = self.spread
        if len(geometry.query_row) >= mesh.size * self.tiles(self.platform).queries:
            return self._slabs(geometry, mesh)(masks)
        # Too few rows to share out, so each device takes some of the masks.
        copy = replace(self, geometry=geometry, judge=replicate(self.judge, mesh))
        return share_masks(_score, copy, masks, mesh)

    def _slabs(self, geometry: Geometry, mesh: Mesh | None = None) -> SlabScorer:
        return SlabScorer(geometry, self.judge, self.n_neighbors, self.task, self.tiles(self.platform), mesh)


@jax.custom_batching.custom_vmap
def _score(evaluator: KNNEvaluator, masks: Bool[Array, "p d"]) -> Float[Array, "p 3"]:
    return lax.platform_dependent(
        masks,
        cpu=partial(evaluator._score_in_one_program, "cpu"),
        default=partial(evaluator._score_in_one_program, "gpu"),
    )


@_score.def_vmap
def _score_batches(
    size: int, batched: list[Any], evaluator: KNNEvaluator, masks: Array
) -> tuple[Array, bool]:
    """Batches of masks become one long batch, which keeps both the tiles and their rounding."""
    if not any(jax.tree.leaves(batched[0])):
        return _score(evaluator, masks.reshape(-1, masks.shape[-1])).reshape(*masks.shape[:2], -1), True

    def score_one(i: Array) -> Array:
        return _score(*jax.tree.map(lambda has_axis, x: x[i] if has_axis else x, batched, [evaluator, masks]))

    return lax.map(score_one, jnp.arange(size)), True


_score_compiled = jax.jit(_score)
