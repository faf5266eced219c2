"""Scoring from the host, a batch of masks at a time, with a share of the queries for each core or device.

The programs take a batch of fixed size and a count of its blocks, so no batch size compiles anew.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from jaxfs._utils import threads
from jaxfs._utils.sizes import ceil_div, padded
from jaxfs.core.evaluator import Evaluation, Masks
from jaxfs.objectives.knn.distances import CHUNK, Geometry, Listed
from jaxfs.objectives.knn.folds import Targets, score_neighbours
from jaxfs.objectives.knn.neighbours import (
    MaskBlocks,
    find_neighbours,
    find_on_devices,
    find_one_query_at_a_time,
)
from jaxfs.objectives.knn.tiles import Tiles

Rows = Int[np.ndarray, " batch"]  # of the scores
Sizes = Int[np.ndarray, " p"]
Fields = Float[np.ndarray, "p 4"]  # those of `Evaluation`

_SQUARES_IN_A_CALL = 2**33
_MOST_CALLS = 16  # for each core


class Batch(NamedTuple):
    rows: Rows
    masks: MaskBlocks
    tiles: Tiles


def in_batches(rows: Rows, pack: Callable[[Rows], MaskBlocks], tiles: Tiles) -> Iterator[Batch]:
    """`pack` gives the masks of some of the rows."""
    for start in range(0, len(rows), tiles.blocks * tiles.width):
        some = rows[start : start + tiles.blocks * tiles.width]
        yield Batch(some, pack(some), tiles)


@dataclass(frozen=True)
class BatchScorer:
    geometry: Geometry
    targets: Targets
    tiles: Tiles
    mesh: Mesh | None

    def __call__(self, masks: Masks) -> Fields:
        """A mask's own size decides whether it is listed. Sorted, the lists in a block are about as long."""
        sizes, tiles = masks.sum(axis=1), self.tiles
        order = np.argsort(sizes, kind="stable")
        listed = (sizes[order] <= tiles.longest_list) & (tiles.longest_list > 0)
        products = in_batches(order[~listed], lambda rows: self._padded(masks[rows]), tiles)
        lists = in_batches(order[listed], lambda rows: self._listed(masks[rows]), tiles.for_lists())
        return self.score(chain(products, lists), sizes)

    def score(self, batches: Iterable[Batch], sizes: Sizes) -> Fields:
        scores = np.empty((len(sizes), len(Evaluation._fields)), np.float32)
        started: deque[tuple[Batch, Callable[[], list[Array]]]] = deque()

        def finish_oldest() -> None:
            batch, wait = started.popleft()
            scores[batch.rows] = self._score_neighbours(sizes[batch.rows], wait(), batch.tiles)

        for batch in batches:
            started.append((batch, self._start(batch)))
            if len(started) > 1:  # one batch is scored while the next is searched
                finish_oldest()
        finish_oldest()
        return scores

    def compile_ahead(self) -> None:
        """Start compiling on other threads, with no work to do."""
        tiles = self.tiles
        n_parts, n_tiles = self._n_parts(tiles), ceil_div(len(self.geometry.query_row), tiles.queries)
        threads.submit(self._finder(self._padded(np.zeros((0, 1), dtype=bool)), 0, tiles), n_tiles)
        n_found = tiles.k * (1 + tiles.with_distances)
        shape = (ceil_div(n_tiles, n_parts), tiles.blocks, n_found, tiles.queries, tiles.width)
        parts = [jax.device_put(np.zeros(shape, np.uint32))] * n_parts
        threads.submit(self._score_neighbours, np.zeros(0), parts, tiles)

    def _padded(self, masks: Masks) -> Bool[np.ndarray, "blocks width columns"]:
        tiles, n_columns = self.tiles, self.geometry.references.shape[1]
        return padded(masks, tiles.blocks * tiles.width, n_columns).reshape(tiles.blocks, tiles.width, -1)

    def _listed(self, masks: Masks) -> Listed:
        tiles, spare = self.tiles, self.geometry.references.shape[1] - 1
        sizes = _in_blocks(masks.sum(axis=1), tiles)
        columns = np.full((*sizes.shape, tiles.longest_list), spare, np.int32)
        columns[np.arange(tiles.longest_list) < sizes[..., None]] = np.flatnonzero(masks) % masks.shape[1]
        chunks = columns.swapaxes(1, 2).reshape(tiles.blocks, -1, CHUNK, tiles.width)
        return Listed(chunks, ceil_div(sizes.max(axis=1), CHUNK))

    def _start(self, batch: Batch) -> Callable[[], list[Array]]:
        """Set the search for neighbours going. The function that it returns waits for the parts."""
        n_blocks = ceil_div(len(batch.rows), batch.tiles.width)
        if self.mesh is not None:
            found = find_on_devices(self.geometry, batch.masks, n_blocks, mesh=self.mesh, tiles=batch.tiles)
            return lambda: list(np.asarray(found))
        find = self._finder(batch.masks, n_blocks, batch.tiles)
        parts = [threads.submit(find, part) for part in range(self._n_parts(batch.tiles))]
        return lambda: [part.result() for part in parts]

    def _finder(self, masks: MaskBlocks, n_blocks: int, tiles: Tiles) -> Callable[[int], Array]:
        """Of a part's neighbours."""
        is_dense = not isinstance(masks, tuple)
        find = find_one_query_at_a_time if tiles.one_query and is_dense else find_neighbours
        return partial(find, self.geometry, masks, n_blocks, n_parts=self._n_parts(tiles), tiles=tiles)

    def _n_parts(self, tiles: Tiles) -> int:
        """XLA holds a few kilobytes for each product until its call ends, so long work takes many calls."""
        n_queries = len(self.geometry.query_row)
        n_calls = min(_MOST_CALLS, ceil_div(n_queries * self.geometry.references.size, _SQUARES_IN_A_CALL))
        return min(n_calls * threads.n_cores(), ceil_div(n_queries, tiles.queries))

    def _score_neighbours(self, sizes: Sizes, parts: list[Array], tiles: Tiles) -> Fields:
        n_blocks = ceil_div(len(sizes), tiles.width)
        scores = score_neighbours(self.targets, _in_blocks(sizes, tiles), n_blocks, parts)
        return np.asarray(scores).swapaxes(-1, -2).reshape(-1, len(Evaluation._fields))[: len(sizes)]


def _in_blocks(sizes: Sizes, tiles: Tiles) -> Int[np.ndarray, "blocks width"]:
    return padded(sizes.astype(np.int32), tiles.blocks * tiles.width).reshape(tiles.blocks, tiles.width)
