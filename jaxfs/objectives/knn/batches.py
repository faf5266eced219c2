"""Scoring from the host, a slab of masks at a time, with a share of the queries for each core or device.

The programs take a slab of fixed size and a count of its blocks, so no batch size compiles anew.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Bool, Float, Int

from jaxfs._utils import threads
from jaxfs._utils.sizes import ceil_div
from jaxfs.objectives.knn.distances import CHUNK, Geometry, Listed
from jaxfs.objectives.knn.folds import Judge, score_neighbours
from jaxfs.objectives.knn.neighbours import find_neighbours, find_on_devices
from jaxfs.objectives.knn.tiles import Tiles
from jaxfs.objectives.scores import Scores

_SQUARES_IN_A_CALL = 2**33
_MOST_CALLS = 16  # for each core


class Slab(NamedTuple):
    rows: Int[np.ndarray, " slab"]  # where its scores go
    masks: Any  # in any form that `find_neighbours` takes
    tiles: Tiles


@dataclass(frozen=True)
class SlabScorer:
    geometry: Geometry
    judge: Judge
    k: int
    task: str
    tiles: Tiles
    mesh: Mesh | None

    def __call__(self, masks: Bool[np.ndarray, "p d"]) -> Float[np.ndarray, "p 3"]:
        sizes = masks.sum(axis=1)
        return self.score(self._slabs(masks, sizes), sizes)

    def score(self, slabs: Iterable[Slab], sizes: Int[np.ndarray, " p"]) -> Float[np.ndarray, "p 3"]:
        scores = np.empty((len(sizes), len(Scores._fields)), np.float32)
        started: deque[tuple[Slab, Callable[[], list[Any]]]] = deque()

        def finish_oldest() -> None:
            slab, wait = started.popleft()
            scores[slab.rows] = self._judge(sizes[slab.rows], wait(), slab.tiles)

        for slab in slabs:
            started.append((slab, self._start(slab)))
            if len(started) > 1:  # one slab is judged while the next is searched
                finish_oldest()
        finish_oldest()
        return scores

    def compile_ahead(self) -> None:
        """Start compiling on other threads, with no work to do."""
        tiles = self.tiles
        n_parts, n_tiles = self._n_parts(tiles), ceil_div(len(self.geometry.query_row), tiles.queries)
        find = partial(find_neighbours, n_parts=n_parts, k=self.k, tiles=tiles)
        threads.submit(find, self.geometry, self._padded(np.zeros((0, 1), dtype=bool)), 0, n_tiles)
        n_found = self.k * (1 + tiles.with_distances)
        shape = (ceil_div(n_tiles, n_parts), tiles.blocks, n_found, tiles.queries, tiles.width)
        threads.submit(
            self._judge, np.zeros(0), [jax.device_put(np.zeros(shape, np.uint32))] * n_parts, tiles
        )

    def _slabs(self, masks: Bool[np.ndarray, "p d"], sizes: Int[np.ndarray, " p"]) -> Iterator[Slab]:
        """A mask's own size decides whether it is listed. Sorted, the lists in a block are about as long."""
        order, tiles = np.argsort(sizes, kind="stable"), self.tiles
        listed = (sizes[order] <= tiles.longest_list) & (tiles.longest_list > 0)
        kinds = (order[~listed], self._padded, tiles), (order[listed], self._listed, tiles.for_lists())
        for rows, pack, its_tiles in kinds:
            for start in range(0, len(rows), tiles.blocks * tiles.width):
                some = rows[start : start + tiles.blocks * tiles.width]
                yield Slab(some, pack(masks[some]), its_tiles)

    def _padded(self, masks: Bool[np.ndarray, "slab d"]) -> Bool[np.ndarray, "blocks width columns"]:
        tiles = self.tiles
        padded = np.zeros((tiles.blocks * tiles.width, self.geometry.references.shape[1]), dtype=bool)
        padded[: len(masks), : masks.shape[1]] = masks
        return padded.reshape(tiles.blocks, tiles.width, -1)

    def _listed(self, masks: Bool[np.ndarray, "slab d"]) -> Listed:
        tiles, spare = self.tiles, self.geometry.references.shape[1] - 1
        sizes = _in_blocks(masks.sum(axis=1), tiles)
        columns = np.full((*sizes.shape, tiles.longest_list), spare, np.int32)
        columns[np.arange(tiles.longest_list) < sizes[..., None]] = np.flatnonzero(masks) % masks.shape[1]
        chunks = columns.swapaxes(1, 2).reshape(tiles.blocks, -1, CHUNK, tiles.width)
        return Listed(chunks, ceil_div(sizes.max(axis=1), CHUNK))

    def _start(self, slab: Slab) -> Callable[[], list[Any]]:
        """Set the search for neighbours going. The function that it returns waits for the parts."""
        arguments = self.geometry, slab.masks, ceil_div(len(slab.rows), slab.tiles.width)
        if self.mesh is not None:
            found = find_on_devices(*arguments, mesh=self.mesh, k=self.k, tiles=slab.tiles)
            return lambda: list(np.asarray(found))
        n_parts = self._n_parts(slab.tiles)
        find = partial(find_neighbours, *arguments, n_parts=n_parts, k=self.k, tiles=slab.tiles)
        parts = [threads.submit(find, part) for part in range(n_parts)]
        return lambda: [part.result() for part in parts]

    def _n_parts(self, tiles: Tiles) -> int:
        """XLA holds a few kilobytes for each product until its call ends, so long work takes many calls."""
        n_queries = len(self.geometry.query_row)
        n_calls = min(_MOST_CALLS, ceil_div(n_queries * self.geometry.references.size, _SQUARES_IN_A_CALL))
        return min(n_calls * threads.n_cores(), ceil_div(n_queries, tiles.queries))

    def _judge(
        self, sizes: Int[np.ndarray, " slab"], parts: list[Any], tiles: Tiles
    ) -> Float[np.ndarray, "slab 3"]:
        n_blocks = ceil_div(len(sizes), tiles.width)
        scores = score_neighbours(self.judge, _in_blocks(sizes, tiles), n_blocks, parts, task=self.task)
        return np.asarray(scores).swapaxes(-1, -2).reshape(-1, len(Scores._fields))[: len(sizes)]


def _in_blocks(sizes: Int[np.ndarray, " slab"], tiles: Tiles) -> Int[np.ndarray, "blocks width"]:
    padded = np.zeros((tiles.blocks, tiles.width), np.int32)
    padded.ravel()[: len(sizes)] = sizes
    return padded
