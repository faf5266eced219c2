"""A table and its splits as the arrays of the kernel evaluator. Sizes are padded, so programs are shared."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float
from scipy import sparse

from jaxfs._utils.sizes import ceil_div, padded, padded_size, round_up
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Encoder
from jaxfs.data.folds import Fold
from jaxfs.objectives.array_model import truth_of
from jaxfs.objectives.held_out import Tests
from jaxfs.objectives.kernel.learner import KernelModel
from jaxfs.objectives.kernel.predictions import FoldData
from jaxfs.objectives.metrics import in_units
from jaxfs.objectives.predicting import FoldLayout

_TILE = 512  # rows at most
_FARTHEST = 1e9  # standard deviations, whose square is finite in float32


@dataclass(eq=False)
class Layout(FoldLayout):
    """Stays on the host."""

    learner: KernelModel
    encoder: Encoder  # fitted anew on each fold
    whole: Dataset  # of which `dataset` may be a sample

    @property
    def is_closed_form(self) -> bool:
        """Whether one fit on all rows tells what each would get if it were left out."""
        return self.folds.leave_one_out and self.folds.groups is None

    @property
    def pairs(self) -> list[Fold]:
        return self.folds.pairs if self.is_closed_form else self.folds.explicit

    def padded_rows(self, n_rows: int, limit: float = np.inf) -> int:
        """Folds of groups or times vary in size, so they are rounded to eighths of the table."""
        if self.table.groups is None:
            return super().padded_rows(n_rows, limit)
        return round_up(round(n_rows * self.growth), super().padded_rows(self.dataset.n_rows) // 8)

    def tests(self) -> Tests:
        """In closed form, a part is a mask of rows."""
        tests = super().tests()
        if not self.is_closed_form:
            return tests
        rows = np.arange(self.n_queries, dtype=np.int32)
        return tests._replace(fold=rows[None], is_tested=rows >= 0)

    def design(self) -> FoldData:
        """The folds, stacked. They have as many rows and landmarks as the longest needs."""
        longest = max(len(train) for train, _ in self.pairs)
        n_rows, n_landmarks = self.padded_rows(longest), len(self.learner.landmarks(longest))
        width = padded_size(int(self.dataset.schema.n_categories.clip(1, n_rows).sum()))
        is_exact = n_landmarks == longest
        folds = [self._fold(pair, n_rows, width, None if is_exact else n_landmarks) for pair in self.pairs]
        return jax.tree.map(lambda *each: np.stack(each), *folds)

    def _fold(self, pair: Fold, n_rows: int, width: int, n_landmarks: int | None) -> FoldData:
        train, test = map(self.dataset.take, pair)
        encoder = self.encoder.fit(train)

        def encoded(rows: Dataset) -> Float[np.ndarray, "n e"]:
            x = sparse.csr_matrix(encoder.transform(rows)).toarray().clip(-_FARTHEST, _FARTHEST)
            return padded(x.astype(np.float32), len(x), width)

        x, y, tile = encoded(train), self._truth[pair[0]], _TILE if n_landmarks else n_rows
        weight = np.ones(len(y)) if train.weights is None else train.weights
        left_out = weight[:, None] if self.is_closed_form else 0
        mean = (weight @ y - left_out * y) / (weight.sum() - left_out)
        return FoldData(
            _tiled(x, n_rows, tile),
            _tiled(np.c_[y, np.ones(len(y))], n_rows, tile),
            _tiled(np.sqrt(weight / weight.mean())[:, None], n_rows, tile),
            x[np.resize(self.learner.landmarks(len(x)), n_landmarks)] if n_landmarks else None,
            None if self.is_closed_form else _tiled(encoded(test), self.n_queries, _TILE),
            np.resize(mean, (self.n_queries, y.shape[1])).astype(np.float32),
            padded(encoder.feature_of_column_.astype(np.int32), width),
            np.asarray(self.learner.gamma, np.float32),
            np.asarray(self.learner.penalty_for(weight) / weight.mean(), np.float32),
        )

    @cached_property
    def _truth(self) -> Float[np.ndarray, "n k"]:
        y = truth_of(self.dataset.target)
        if self.dataset.target.is_multilabel:
            return 2 * y - 1
        return y if self.dataset.target.classes else in_units(y)[0]


def _tiled(values: Float[np.ndarray, "n c"], n_rows: int, most: int) -> Float[np.ndarray, "tiles rows c"]:
    n_tiles, width = ceil_div(n_rows, most), values.shape[1]
    return padded(values.astype(np.float32), round_up(n_rows, n_tiles), width).reshape(n_tiles, -1, width)
