"""Scoring from the host, a slab of masks at a time, with a share of the queries for each core or device.

The programs take a slab of fixed size and a count of its blocks, so no batch size compiles anew.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Bool, Float, Int

from jaxfs import _threads
from jaxfs._sizes import ceil_div
from jaxfs.objectives.knn.distances import CHUNK, Geometry, Listed
from jaxfs.objectives.knn.judge import Judge, score_neighbours
from jaxfs.objectives.knn.neighbours import find_neighbours, find_on_devices
from jaxfs.objectives.knn.tiles import Tiles
from jaxfs.objectives.scores import Scores


@dataclass(frozen=True)
class SlabScorer:
    geometry: Geometry
    judge: Judge
    k: int
    task: str
    tiles: Tiles
    mesh: Mesh | None

    def __call__(self, masks: Bool[np.ndarray, "p d"]) -> Float[np.ndarray, "p 3"]:
        sizes, scores = masks.sum(axis=1), np.empty((len(masks), len(Scores._fields)), np.float32)
        started: deque[tuple[np.ndarray, Callable[[], list[Any]]]] = deque()

        def finish_oldest() -> None:
            rows, wait = started.popleft()
            scores[rows] = self._judge(sizes[rows], wait())

        for rows, tiles in self._slabs(sizes):
            started.append((rows, self._start(masks[rows], tiles)))
            if len(started) > 1:  # one slab is judged while the next is searched
                finish_oldest()
        finish_oldest()
        return scores

    def compile_ahead(self) -> None:
        """Start compiling on other threads, with no work to do."""
        tiles = self.tiles
        nothing = self._pack(np.zeros((0, 1), dtype=bool), tiles)
        n_parts, n_tiles = self._n_parts(tiles), ceil_div(len(self.geometry.query_row), tiles.queries)
        find = partial(find_neighbours, n_parts=n_parts, k=self.k, tiles=tiles)
        _threads.submit(find, self.geometry, nothing, 0, n_tiles)
        shape = (ceil_div(n_tiles, n_parts), tiles.blocks, self.k, tiles.queries, tiles.width)
        _threads.submit(self._judge, np.zeros(0), [jax.device_put(np.zeros(shape, np.uint32))] * n_parts)

    def _slabs(self, sizes: Int[np.ndarray, " p"]) -> Iterator[tuple[Int[np.ndarray, " slab"], Tiles]]:
        """A mask's own size decides whether it is listed. Sorted, the lists in a block are about as long."""
        order, tiles = np.argsort(sizes, kind="stable"), self.tiles
        listed = (sizes[order] <= tiles.longest_list) & (tiles.longest_list > 0)
        for rows, its_tiles in (order[~listed], tiles), (order[listed], tiles.for_lists()):
            for start in range(0, len(rows), tiles.blocks * tiles.width):
                yield rows[start : start + tiles.blocks * tiles.width], its_tiles

    def _start(self, masks: Bool[np.ndarray, "slab d"], tiles: Tiles) -> Callable[[], list[Any]]:
        """Set the search for neighbours going. The function that it returns waits for the parts."""
        arguments = self.geometry, self._pack(masks, tiles), ceil_div(len(masks), tiles.width)
        if self.mesh is not None:
            found = find_on_devices(*arguments, mesh=self.mesh, k=self.k, tiles=tiles)
            return lambda: list(np.asarray(found))
        n_parts = self._n_parts(tiles)
        find = partial(find_neighbours, *arguments, n_parts=n_parts, k=self.k, tiles=tiles)
        parts = [_threads.submit(find, part) for part in range(n_parts)]
        return lambda: [part.result() for part in parts]

    def _n_parts(self, tiles: Tiles) -> int:
        return min(_threads.n_cores(), ceil_div(len(self.geometry.query_row), tiles.queries))

    def _pack(
        self, masks: Bool[np.ndarray, "slab d"], tiles: Tiles
    ) -> Bool[np.ndarray, "blocks width d"] | Listed:
        n_columns = self.geometry.references.shape[1]
        if not tiles.listed:
            padded = np.zeros((tiles.blocks * tiles.width, n_columns), dtype=bool)
            padded[: len(masks), : masks.shape[1]] = masks
            return padded.reshape(tiles.blocks, tiles.width, -1)
        sizes = self._in_blocks(masks.sum(axis=1))
        columns = np.full((*sizes.shape, tiles.longest_list), n_columns - 1, np.int32)
        columns[np.arange(tiles.longest_list) < sizes[..., None]] = np.flatnonzero(masks) % masks.shape[1]
        chunks = columns.swapaxes(1, 2).reshape(tiles.blocks, -1, CHUNK, tiles.width)
        return Listed(chunks, ceil_div(sizes.max(axis=1), CHUNK))

    def _judge(self, sizes: Int[np.ndarray, " slab"], parts: list[Any]) -> Float[np.ndarray, "slab 3"]:
        n_blocks = ceil_div(len(sizes), self.tiles.width)
        scores = score_neighbours(self.judge, self._in_blocks(sizes), n_blocks, parts, task=self.task)
        return np.asarray(scores).swapaxes(-1, -2).reshape(-1, len(Scores._fields))[: len(sizes)]

    def _in_blocks(self, sizes: Int[np.ndarray, " slab"]) -> Int[np.ndarray, "blocks width"]:
        padded = np.zeros((self.tiles.blocks, self.tiles.width), np.int32)
        padded.ravel()[: len(sizes)] = sizes
        return padded
