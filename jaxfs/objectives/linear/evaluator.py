"""The linear evaluator: a pytree that maps masks to scores, eagerly or under jit and vmap.

A mask's own number of columns decides its number of slots, and masks with equal slots are fitted in blocks
of a fixed size. So a score does not depend on the batch, and no batch size compiles anew. A GPU fits the
folds of a block at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from sklearn.utils import gen_batches

from jaxfs._utils import threads
from jaxfs._utils.devices import DEFAULT_BUDGET, share_masks
from jaxfs._utils.sizes import ceil_div, padded, padded_width, power_of_two_from
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Evaluation, Masks, as_pytree
from jaxfs.core.space import Space
from jaxfs.data.aliases import Rows
from jaxfs.data.evaluators import Merits, Orders, PathEvaluator, Paths, Priors, Reordered, Sizes
from jaxfs.data.target import REGRESSION
from jaxfs.objectives.batched import Fields, score
from jaxfs.objectives.held_out import score_predictions
from jaxfs.objectives.linear.flips import RidgeFlips
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.paths import PATHS, TrainingRows, forward
from jaxfs.objectives.linear.predictions import Design, predict
from jaxfs.objectives.linear.reordered import ReorderedRows
from jaxfs.objectives.linear.summed_layout import SummedLayout
from jaxfs.objectives.predicting import Part, PredictingEvaluator

_FEWEST_SLOTS = {"cpu": 16, "gpu": 64}  # each number of slots has kernels of its own
_MOST_MAPPED = 32  # folds
_LARGEST_BLOCK = {"cpu": 32, "gpu": 256}
_LARGEST_NEWTON_BLOCK = 16  # on a CPU: a block takes as many steps as its slowest model
_CACHED_CELLS = 2**19
_BLOCKS_IN_A_BATCH = 4  # on a GPU, if each number of slots fills its last block with padding
_OF_EMPTY = np.array([np.inf, 0, np.inf, np.inf], np.float32)  # the `Evaluation` of the empty mask


@as_pytree("design", "tests", static=("n_features", "memory_budget", "batch_size"))
@dataclass(frozen=True, eq=False, repr=False)
class LinearEvaluator(PredictingEvaluator[Layout], PathEvaluator[Part, Layout]):
    """Made by `Linear.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    design: Design
    memory_budget: int | None = None

    path_kinds = tuple(PATHS)

    def __repr__(self) -> str:
        return f"<linear evaluator of {self.n_features} features: {self.scoring} by {self.validation}>"

    def paths(self, kind: str, row_sets: list[Rows], space: Space, sizes: Sizes, priors: Priors) -> Paths:
        of_rows = (TrainingRows.of(self.layout, rows, space, self.task == REGRESSION) for rows in row_sets)
        merits = [PATHS[kind](rows, sizes) for rows in of_rows]
        return np.concatenate(merits), np.full((len(row_sets), len(sizes)), np.nan)

    def quick_path(self, space: Space, sizes: Sizes) -> Merits:
        rows = np.arange(self.layout.dataset.n_rows)
        return forward(TrainingRows.of(self.layout, rows, space, by_least_squares=True), sizes)[0]

    def reordered(self, space: Space, sizes: Sizes) -> Callable[[Orders], Reordered] | None:
        if not ReorderedRows.pays(self.layout, space, sizes):
            return None
        return partial(ReorderedRows, self.layout, space, sizes, self._errors_on)

    def _errors_on(
        self, part: Part, predictions: Float[np.ndarray, "folds p k q"]
    ) -> Float[np.ndarray, " p"]:
        """In the evaluator's own blocks, whose program is there already."""
        n_folds, n_masks, *shape = predictions.shape
        tests, size = self.on_part(part).tests, self._first_block_size
        blocks = (padded(predictions[:, some], n_folds, size, *shape) for some in gen_batches(n_masks, size))
        scores = [score_predictions(tests, block, np.ones(size, np.float32)) for block in blocks]
        return np.concatenate(scores)[:n_masks, 0]

    @property
    def shortcuts(self) -> RidgeFlips | None:
        """They save arithmetic, which is not what bounds an accelerator."""
        applies = self.task == REGRESSION and self.platform == "cpu" and self.mesh is None
        applies &= not isinstance(self.source, SummedLayout)
        return RidgeFlips(self.layout, self.tests, self) if applies else None

    def compile_ahead(self) -> None:
        """The scoring, beside the first fits."""
        if self.traceable and not self.scannable:
            n_folds, _, n_queries = self.design.folds.tests.shape
            shape = n_folds, self._first_block_size, len(self.design.loss.truth), n_queries
            threads.submit(
                score_predictions, self.tests, *(np.zeros(each, np.float32) for each in (shape, shape[1]))
            )

    @property
    def _first_block_size(self) -> int:
        return self._block_size("cpu", self._slot_counts("cpu")[0])

    def _slot_counts(self, platform: str) -> list[int]:
        n_columns = len(self.design.feature)
        doubled = (_FEWEST_SLOTS[platform] << i for i in range(n_columns.bit_length()))
        return [count for count in doubled if count < n_columns] + [n_columns]

    def _kinds(
        self, platform: str, masks: Bool[AnyArray, "p padded"], feature: Int[AnyArray, " e"]
    ) -> Int[AnyArray, " p"]:
        """Each mask's position in `_slot_counts`."""
        counts = masks.__array_namespace__().array(self._slot_counts(platform))
        return (masks[:, feature].sum(axis=1)[:, None] >= counts[None]).sum(axis=1)

    @property
    def least_memory_on_gpu(self) -> int:
        return self._bytes_of_a_mask(len(self.design.feature), 1)

    def _bytes_of_a_mask(self, n_slots: int, n_mapped: int) -> int:
        n_outputs, n_rows = self.design.loss.truth.shape
        n_folds, _, n_queries = self.design.folds.tests.shape
        n_cells = (n_outputs + 3) * n_slots * (n_rows + 2 * min(n_slots, n_rows)) + 8 * n_outputs * n_rows
        return 4 * (n_mapped * n_cells + 8 * n_outputs * n_folds * n_queries)

    def _n_fitting(self, platform: str, n_slots: int, n_mapped: int) -> int:
        """How many masks the memory budget has room for, with so many folds at once."""
        return (self.memory_budget or DEFAULT_BUDGET[platform]) // self._bytes_of_a_mask(n_slots, n_mapped)

    def _n_mapped(self, n_slots: int) -> int:
        """The folds that a GPU fits at once, in blocks that are as even as can be."""
        n_folds = len(self.tests.is_tested)
        most = min(_MOST_MAPPED, max(1, self._n_fitting("gpu", n_slots, 1)))
        return ceil_div(n_folds, ceil_div(n_folds, most))

    def _block_size(self, platform: str, n_slots: int) -> int:
        if platform == "cpu":
            size = self._n_fitting(platform, n_slots, 1) // (threads.n_cores() + 1)
            size = min(size, _CACHED_CELLS // (n_slots * len(self.design.loss.weight)))
            if self.design.folds.gram is None:
                size = min(size, _LARGEST_NEWTON_BLOCK)
        else:
            size = self._n_fitting(platform, n_slots, self._n_mapped(n_slots))
            if self.batch_size:
                n_blocks = min(_BLOCKS_IN_A_BATCH, len(self._slot_counts(platform)))
                size = min(size, power_of_two_from(ceil_div(self.batch_size, n_blocks)))
        return min(_LARGEST_BLOCK[platform], max(1, power_of_two_from(size + 1) // 2))

    def _score_block(
        self, platform: str, n_slots: int, masks: Bool[AnyArray, "block padded"]
    ) -> Float[Array, "block 4"]:
        n_mapped = 0 if platform == "cpu" else self._n_mapped(n_slots)
        predictions = predict(self.design, self.tests.is_tested, masks, n_slots=n_slots, n_mapped=n_mapped)
        return self.scores_of(predictions, masks)

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        masks = jnp.pad(masks, ((0, 0), (0, padded_width(self.n_features) - self.n_features)))
        counts = self._slot_counts(platform)
        if len(counts) == 1:  # so the number of blocks is fixed, and a GPU need not ask the host for it
            size = self._block_size(platform, counts[0])
            blocks = jnp.pad(masks, ((0, -len(masks) % size), (0, 0))).reshape(-1, size, masks.shape[1])
            scores = lax.map(partial(self._score_block, platform, counts[0]), blocks)
            return scores.reshape(-1, len(_OF_EMPTY))[: len(masks)]
        kinds = jnp.where(masks.any(axis=1), self._kinds(platform, masks, self.design.feature), -1)
        scores = jnp.tile(_OF_EMPTY, (len(masks), 1))

        def add_block(n_slots: int, blocks: Int[Array, "blocks size"], i: Array, scores: Array) -> Array:
            block = masks.at[blocks[i]].get(mode="fill", fill_value=False)
            return scores.at[blocks[i]].set(self._score_block(platform, n_slots, block), mode="drop")

        for kind, n_slots in enumerate(counts):
            size = self._block_size(platform, n_slots)
            rows = jnp.flatnonzero(
                kinds == kind, size=ceil_div(len(masks), size) * size, fill_value=len(masks)
            )
            add = partial(add_block, n_slots, rows.reshape(-1, size))
            scores = lax.fori_loop(0, ceil_div((kinds == kind).sum(), size), add, scores)
        return scores

    def _score_from_host(self, masks: Masks) -> Fields:
        if self.mesh is not None:
            return share_masks(score, self, masks, self.mesh)
        masks = padded(masks, len(masks), padded_width(self.n_features))
        kinds, started = self._kinds(self.platform, masks, np.asarray(self.design.feature)), []
        for kind, n_slots in reversed(list(enumerate(self._slot_counts(self.platform)))):
            rows, size = np.flatnonzero(kinds == kind), self._block_size(self.platform, n_slots)
            for some in (rows[start : start + size] for start in range(0, len(rows), size)):
                block = padded(masks[some], size, masks.shape[1])
                started.append((some, threads.submit(self._score_block, self.platform, n_slots, block)))
        scores = np.empty((len(masks), len(Evaluation._fields)), np.float32)
        for some, block_scores in started:
            scores[some] = np.asarray(block_scores.result())[: len(some)]
        return scores
