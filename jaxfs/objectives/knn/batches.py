"""Scoring from the host, a batch of masks at a time, with a share of the queries for each core or device.

The programs take a batch of fixed size and a count of its blocks, so no batch size compiles anew.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Bool, Float, Int

from jaxfs._utils import threads
from jaxfs._utils.sizes import ceil_div, padded, round_up
from jaxfs.core.evaluator import Evaluation, Masks
from jaxfs.core.programs import jit
from jaxfs.objectives.knn.distances import CHUNK, Geometry, Listed
from jaxfs.objectives.knn.folds import Neighbours, Targets, score_neighbours
from jaxfs.objectives.knn.neighbours import MaskBlocks, find_from_host, find_on_devices
from jaxfs.objectives.knn.tiles import Tiles

Rows = Int[np.ndarray, " batch"]  # of the scores
Sizes = Int[np.ndarray, " p"]
Fields = Float[np.ndarray, "p 4"]  # those of `Evaluation`

_SQUARES_IN_A_CALL = 2**33
_MOST_CALLS = 16  # for each core

_score_on_device = jit(score_neighbours)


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
    targets: Targets  # in NumPy, on a CPU
    tiles: Tiles
    mesh: Mesh | None

    def __call__(self, masks: Masks) -> Fields:
        """A mask's own size decides whether it is listed. Sorted, the lists in a block are about as long."""
        sizes, tiles = np.bitwise_count(np.packbits(masks, axis=1)).sum(axis=1, dtype=np.int32), self.tiles
        order = np.argsort(sizes, kind="stable")
        listed = (sizes[order] <= tiles.longest_list) & (tiles.longest_list > 0)
        products = in_batches(order[~listed], lambda rows: self._padded(masks[rows]), tiles)
        lists = in_batches(order[listed], lambda rows: self._listed(masks[rows]), tiles.for_lists())
        return self.score(chain(products, lists), sizes)

    def score(self, batches: Iterable[Batch], sizes: Sizes) -> Fields:
        scores = np.empty((len(sizes), len(Evaluation._fields)), np.float32)
        started: deque[tuple[Batch, Callable[[], list[Neighbours]]]] = deque()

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
        """Start compiling on another thread, with no work to do."""
        find = self._finder(self._padded(np.zeros((0, 1), dtype=bool)), 0, self.tiles)
        threads.submit(find, len(self.geometry.query_row))  # a part beyond the last query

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

    def _start(self, batch: Batch) -> Callable[[], list[Neighbours]]:
        """Set the search for neighbours going. The function that it returns waits for the parts."""
        n_blocks = ceil_div(len(batch.rows), batch.tiles.width)
        if self.mesh is not None:
            found = find_on_devices(self.geometry, batch.masks, n_blocks, mesh=self.mesh, tiles=batch.tiles)
            return partial(_unstacked, found)
        find = self._finder(batch.masks, n_blocks, batch.tiles)
        # A thread's calls run in turn. This one makes a call too, which spares it a wait for another thread.
        others = [threads.submit(find, part) for part in range(1, self._n_parts(batch.tiles))]
        first = find(0)
        return lambda: [first, *(part.result() for part in others)]

    def _finder(self, masks: MaskBlocks, n_blocks: int, tiles: Tiles) -> Callable[[int], Neighbours]:
        """Of a part's neighbours."""
        return partial(
            find_from_host, self.geometry, masks, n_blocks, n_parts=self._n_parts(tiles), tiles=tiles
        )

    def _n_parts(self, tiles: Tiles) -> int:
        """XLA holds a few kilobytes for each product until its call ends, so long work takes many calls."""
        n_queries = len(self.geometry.query_row)
        n_calls = min(_MOST_CALLS, ceil_div(n_queries * self.geometry.references.size, _SQUARES_IN_A_CALL))
        return min(n_calls * threads.n_cores(), ceil_div(n_queries, tiles.queries))

    def _score_neighbours(self, sizes: Sizes, parts: list[Neighbours], tiles: Tiles) -> Fields:
        """In whole blocks, since NumPy would add up a single mask's rows in another order."""
        n_masks = round_up(len(sizes), tiles.width)

        def joined(*parts: np.ndarray) -> np.ndarray:
            by_turn = [
                np.asarray(part)[..., :n_masks].reshape(tiles.k, -1, tiles.queries, n_masks) for part in parts
            ]
            return np.stack(by_turn, axis=2).reshape(tiles.k, -1, n_masks)

        found, filled = jax.tree.map(joined, *parts), padded(sizes, n_masks)
        if tiles.on_cpu and not self.targets.voting.by_distance:
            return np.asarray(score_neighbours(self.targets, filled, found))[: len(sizes)]
        starts = np.arange(0, n_masks, tiles.width)
        blocks = (jax.tree.map(itemgetter(np.s_[..., i : i + tiles.width]), (filled, found)) for i in starts)
        return np.concatenate([_score_on_device(self.targets, *block) for block in blocks])[: len(sizes)]


def _unstacked(parts: Neighbours) -> list[Neighbours]:
    parts = jax.device_get(parts)
    return [jax.tree.map(itemgetter(i), parts) for i in range(len(parts.labels))]


def _in_blocks(sizes: Sizes, tiles: Tiles) -> Int[np.ndarray, "blocks width"]:
    return padded(sizes.astype(np.int32), tiles.blocks * tiles.width).reshape(tiles.blocks, tiles.width)
