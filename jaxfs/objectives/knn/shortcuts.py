"""Families of masks whose distances need no product for each mask.

They add in another order than the evaluator does, so rounding may break a tie the other way. A search that
uses them has its result scored again by the evaluator itself.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int

from jaxfs._utils.sizes import ceil_div, padded
from jaxfs.core.evaluator import ErrorAndFitness, Mask, Masks, OneFeatureChanges, SharedParts
from jaxfs.objectives.knn.batches import BatchScorer, Rows, in_batches
from jaxfs.objectives.knn.distances import Flips, Unions
from jaxfs.objectives.knn.parts import split_into_parts

_ERROR_AND_FITNESS = [0, 2]
_COLUMNS_FOR_A_GROUP = 64
_MOST_SLOTS = 256  # of parts' distances, even if no two masks share a part


@dataclass(frozen=True)
class Shortcuts(OneFeatureChanges, SharedParts):
    scorer: BatchScorer

    def block_width(self) -> int:
        return self.scorer.tiles.width

    def flips(self, mask: Mask) -> ErrorAndFitness:
        """The error and fitness of the mask with each one of its bits flipped."""
        width = self.block_width()
        base = self._padded(mask[None], 1)[0]
        firsts = np.minimum(np.arange(0, len(mask), width), max(0, len(base) - width)).astype(np.int32)
        # With room for one block, XLA would drop their loop, and work out distances while it ranks them.
        tiles = self.scorer.tiles.for_shortcuts(max(2, len(firsts)))
        sizes = np.pad(mask.sum() + np.where(mask, -1, 1), (0, len(base) + width))
        columns = np.add.outer(firsts, np.arange(width, dtype=np.int32)).ravel()
        batches = in_batches(columns, lambda some: Flips(np.resize(some, (tiles.blocks, width)), base), tiles)
        return self.scorer.score(batches, sizes)[: len(mask), _ERROR_AND_FITNESS]

    def unions(self, contexts: Masks, parts: Masks) -> ErrorAndFitness:
        """The error and fitness of each context with each part. No part shares a column with a context."""
        width = self.block_width()
        tiles = self.scorer.tiles.for_shortcuts(width)
        sizes = np.add.outer(contexts.sum(axis=1), parts.sum(axis=1)).ravel()
        parts = self._padded(parts, width)

        def pack(rows: Rows) -> Unions:
            return Unions(self._padded(contexts[rows[::width] // width], tiles.blocks), parts)

        return self.scorer.score(in_batches(np.arange(len(sizes)), pack, tiles), sizes)[:, _ERROR_AND_FITNESS]

    def pays_in_groups(self, masks: Masks, groups: Int[np.ndarray, " d"]) -> bool:
        """Not if the groups are so narrow, or the masks so sparse, that the product costs little anyway."""
        is_wide = len(groups) >= _COLUMNS_FOR_A_GROUP * (groups.max() + 1)
        return is_wide and masks.sum(axis=1).max() > self.scorer.tiles.longest_list

    def in_groups(self, masks: Masks, groups: Int[np.ndarray, " d"]) -> ErrorAndFitness:
        """The error and fitness of masks that often agree within each group of columns."""
        width = self.block_width()
        n_queries = len(self.scorer.geometry.query_row)
        n_blocks = min(ceil_div(len(masks), width), ceil_div(_MOST_SLOTS, int(groups.max()) + 1))
        tiles, rows = self.scorer.tiles.for_parts(n_blocks, n_queries), np.arange(len(masks))
        batches = in_batches(rows, lambda some: split_into_parts(masks[some], groups, tiles), tiles)
        return self.scorer.score(batches, masks.sum(axis=1))[:, _ERROR_AND_FITNESS]

    def _padded(self, masks: Masks, n_rows: int) -> Bool[np.ndarray, "rows columns"]:
        return padded(masks, n_rows, self.scorer.geometry.references.shape[1])
