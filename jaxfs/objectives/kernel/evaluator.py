"""The kernel evaluator: a pytree that maps masks to scores, eagerly or under jit and vmap.

Masks are scored in blocks of a fixed size. So a score does not depend on the batch, and no batch size
compiles anew.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxfs._utils import threads
from jaxfs._utils.devices import DEFAULT_BUDGET, share_masks
from jaxfs._utils.sizes import padded_width, power_of_two_from
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import Masks, as_pytree
from jaxfs.core.space import Space
from jaxfs.data.aliases import Rows
from jaxfs.data.evaluators import Ranking, RankingEvaluator
from jaxfs.objectives.batched import Fields, score
from jaxfs.objectives.held_out import Classes, Predictions
from jaxfs.objectives.kernel import elimination
from jaxfs.objectives.kernel.layout import Layout
from jaxfs.objectives.kernel.predictions import FoldData, predict
from jaxfs.objectives.predicting import Part, PredictingEvaluator

_LARGEST_BLOCK = {"cpu": 4, "gpu": 256}


@as_pytree("design", "tests", static=("n_features", "memory_budget", "batch_size"))
@dataclass(frozen=True, eq=False, repr=False)
class KernelEvaluator(PredictingEvaluator[Layout], RankingEvaluator[Part, Layout]):
    """Made by `Kernel.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    design: FoldData
    memory_budget: int | None = None

    ranking_text = elimination.TEXT

    def __repr__(self) -> str:
        return f"<kernel evaluator of {self.n_features} features: {self.scoring} by {self.validation}>"

    def parts(self, seed: int) -> list[tuple[Rows, Part]]:
        if not self.layout.is_closed_form:
            return super().parts(seed)
        rows = np.arange(self.layout.n_queries)
        return [(train, np.isin(rows, test)) for train, test in self.layout.folds.few(seed)]

    def ranking(self, space: Space, leniency: float) -> Ranking:
        self.compile_ahead()
        return elimination.ranking(self.layout.whole, space, leniency, self.layout.folds.seed)

    def compile_ahead(self) -> None:
        """Both programs at once, with no work to do."""
        if self.traceable and not self.scannable:
            masks = np.zeros((self._block_size("cpu"), padded_width(self.n_features)), bool)
            n_folds, n_queries, n_outputs = self.design.mean.shape
            threads.submit(self._predict, "cpu", masks)
            threads.submit(
                self.scores_of, np.zeros((n_folds, len(masks), n_outputs, n_queries), np.float32), masks
            )

    @property
    def least_memory_on_gpu(self) -> int:
        return self._bytes_of_a_fit

    @property
    def _bytes_of_a_fit(self) -> int:
        design, (n_rows, width) = self.design, self.design.x.shape[2:]
        n_references = n_rows if design.landmarks is None else design.landmarks.shape[1]
        n_rows = max(n_rows, n_references, 0 if design.tests is None else design.tests.shape[2])
        return 4 * (n_rows * (6 * n_references + 2 * width) + 12 * design.mean.size)

    def _fits_at_once(self, platform: str) -> int:
        """Within the budget, but never none."""
        return max(1, (self.memory_budget or DEFAULT_BUDGET[platform]) // self._bytes_of_a_fit)

    def _block_size(self, platform: str) -> int:
        size = min(_LARGEST_BLOCK[platform], power_of_two_from(self._fits_at_once(platform) + 1) // 2)
        return min(size, power_of_two_from(self.batch_size or size))

    def _predict(self, platform: str, masks: Bool[AnyArray, "block padded"]) -> Predictions:
        classes = isinstance(self.tests.truth, Classes)
        n_mapped = 0 if platform == "cpu" else self._fits_at_once(platform) // len(masks)
        return predict(self.design, self.tests.is_tested, masks, classes=classes, n_mapped=n_mapped)

    def _score_block(self, platform: str, masks: Bool[AnyArray, "block padded"]) -> Float[Array, "block 4"]:
        return self.scores_of(self._predict(platform, masks), masks)

    def _blocks(self, platform: str, masks: Bool[AnyArray, "p d"]) -> Bool[AnyArray, "blocks size padded"]:
        size, width = self._block_size(platform), padded_width(self.n_features)
        room = (0, -len(masks) % size), (0, width - self.n_features)
        return masks.__array_namespace__().pad(masks, room).reshape(-1, size, width)

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        scores = lax.map(partial(self._score_block, platform), self._blocks(platform, masks))
        return scores.reshape(-1, scores.shape[-1])[: len(masks)]

    def _score_from_host(self, masks: Masks) -> Fields:
        if self.mesh is not None:
            return share_masks(score, self, masks, self.mesh)

        def in_turn(blocks: Bool[np.ndarray, "blocks size padded"]) -> Fields:
            return np.concatenate([np.asarray(self._score_block("cpu", block)) for block in blocks])

        blocks = self._blocks("cpu", masks)
        shares = np.array_split(blocks, min(len(blocks), threads.n_cores(), self._fits_at_once("cpu")))
        with threads.one_blas_thread():
            started = [threads.submit(in_turn, share) for share in shares]
            return np.concatenate([each.result() for each in started])[: len(masks)]
