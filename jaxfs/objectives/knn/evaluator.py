"""The k-NN evaluator: a pytree that maps masks to scores, eagerly or under jit and vmap."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float

from jaxfs._utils.devices import replicate, share_masks
from jaxfs._utils.sizes import ceil_div
from jaxfs.core.evaluator import Evaluation, Mask, Masks, as_pytree
from jaxfs.data.folds import Rows
from jaxfs.objectives.batched import BatchedEvaluator, Fields, score
from jaxfs.objectives.knn.batches import BatchScorer
from jaxfs.objectives.knn.distances import Geometry, at
from jaxfs.objectives.knn.folds import Targets, score_neighbours
from jaxfs.objectives.knn.layout import Layout, Part
from jaxfs.objectives.knn.neighbours import find_neighbours
from jaxfs.objectives.knn.shortcuts import Shortcuts
from jaxfs.objectives.knn.tiles import Tiles, block_bytes, plan_tiles


@as_pytree("geometry", "targets", static=("n_features", "n_neighbors", "memory_budget", "batch_size"))
@dataclass(frozen=True, eq=False, repr=False)
class KNNEvaluator(BatchedEvaluator[Part, Layout]):
    """Made by `KNN.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    geometry: Geometry
    targets: Targets
    n_features: int
    n_neighbors: int
    memory_budget: int | None = None
    source: Layout | None = None
    mesh: Mesh | None = None  # devices that each hold the geometry
    batch_size: int | None = None

    def __repr__(self) -> str:
        return f"<k-NN evaluator of {self.n_features} features: {self.scoring} by {self.validation}>"

    def smoothed(self) -> Self:
        """Plain accuracy gets the Brier score of the same neighbours as its surrogate."""
        return replace(self, targets=self.targets._replace(smooth=np.True_))  # type: ignore[arg-type]

    def tuned_for(self, mask: Mask) -> dict[str, Any] | None:
        voting = self.targets.voting

        def error_with(k: int) -> float:
            targets = self.targets._replace(voting=replace(voting, counts=(k,)))
            return float(replace(self, targets=targets).evaluate(mask[None]).error[0])

        return {"n_neighbors": min(voting.counts, key=error_with)} if len(voting.counts) > 1 else None

    def parts(self, seed: int) -> list[tuple[Rows, Part]]:
        return self.layout.parts(self.geometry, self.targets, seed)

    def on_part(self, part: Part) -> Self:
        geometry, targets = self.geometry._replace(**part.geometry), self.targets._replace(**part.targets)
        return replace(self, geometry=geometry, targets=targets)

    @property
    def size_weight(self) -> float:
        return 1 - float(self.targets.alpha) if self.targets.separation is None else 0.0

    @property
    def shortcuts(self) -> Shortcuts | None:
        """They save arithmetic, which is not what bounds an accelerator."""
        return Shortcuts(self._batches) if self.platform == "cpu" and self.mesh is None else None

    def on(self, mesh: Mesh) -> Self:
        return replace(self, geometry=replicate(self.geometry, mesh), mesh=mesh)

    def compile_ahead(self) -> None:
        """A wide table may need only lists."""
        if self.shortcuts and not self.tiles("cpu").longest_list:
            self._batches.compile_ahead()

    @property
    def least_memory_on_gpu(self) -> float:
        n_queries, n_columns = len(self.geometry.query_row), self.geometry.references.shape[1]
        return 2 * block_bytes(self.tiles("gpu").width, n_queries, n_columns, self.n_neighbors)

    def tiles(self, platform: str) -> Tiles:
        n_queries, (n_references, n_columns) = len(self.geometry.query_row), self.geometry.references.shape
        sizes = n_queries, n_references, n_columns, self.n_neighbors, self.memory_budget, self.batch_size
        tiles = plan_tiles(platform, *sizes)
        return tiles._replace(
            with_distances=self.targets.separation is not None or self.targets.voting.by_distance
        )

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        tiles = self.tiles(platform)
        n_blocks = ceil_div(len(masks), tiles.width)
        n_batches = ceil_div(n_blocks, tiles.blocks)
        shape = (n_batches, ceil_div(n_blocks, n_batches), tiles.width, self.geometry.references.shape[1])
        padding = ((0, np.prod(shape[:3]) - len(masks)), (0, shape[3] - self.n_features))

        def score_batch(batch: Array) -> Array:
            found = find_neighbours(self.geometry, batch, None, 0, n_parts=1, tiles=tiles)

            def score_block(block: Array) -> Array:
                """A block at a time, since the order of XLA's sums depends on their shape."""
                own = jax.tree.map(lambda each: at(each, block * tiles.width, tiles.width, axis=2), found)
                return score_neighbours(self.targets, batch[block].sum(axis=-1), own)

            return lax.map(score_block, jnp.arange(len(batch)))

        scores = lax.map(score_batch, jnp.pad(masks, padding).reshape(shape))
        return scores.reshape(-1, len(Evaluation._fields))[: len(masks)]

    def _score_from_host(self, masks: Masks) -> Fields:
        n_queries = len(self.geometry.query_row)
        if self.mesh is None or n_queries >= self.mesh.size * self.tiles(self.platform).queries:
            return self._batches(masks)
        # Too few rows to share out, so each device takes some of the masks.
        everywhere = replace(self, targets=replicate(self.targets, self.mesh))
        return share_masks(score, everywhere, masks, self.mesh)

    @cached_property
    def _batches(self) -> BatchScorer:
        targets = jax.tree.map(np.asarray, self.targets) if self.platform == "cpu" else self.targets
        return BatchScorer(self.geometry, targets, self.tiles(self.platform), self.mesh)
