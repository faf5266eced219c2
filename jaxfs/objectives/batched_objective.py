"""`BatchedObjective`: an objective written in JAX, and the evaluator that any `ArrayModel` in JAX gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from jaxfs._utils.devices import budget_of, share_masks
from jaxfs._utils.sizes import padded, padded_width, round_up
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Evaluator, Mask, Masks, as_pytree
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Encoder
from jaxfs.data.folds import Folds
from jaxfs.data.names import nominal_mask
from jaxfs.data.target import REGRESSION
from jaxfs.objectives.array_model import ArrayModel, truth_of
from jaxfs.objectives.base import Objective
from jaxfs.objectives.batched import Fields, score, score_compiled
from jaxfs.objectives.metrics import in_units
from jaxfs.objectives.predicting import FoldLayout, PredictingEvaluator
from jaxfs.objectives.scoring import task_for


class BatchedObjective(Objective):
    """A subclass gives `learner`. If that is written in JAX, it needs nothing else.

    Its evaluator then trains the learner on each fold under each mask, in float32. The columns that a mask
    leaves out are zero, which must be as if they were absent. A subclass may give a faster `evaluator`.
    """

    cv = 5
    memory_budget: int | None = None

    has_model = validates = takes_several_targets = takes_weights = True
    for_distances = True  # as for `Encoder`

    def learner(self, task: str) -> ArrayModel:
        raise NotImplementedError

    def model(self, task: str, names: Sequence[str], mask: Mask) -> Pipeline:
        return make_pipeline(
            self._encoder(nominal_mask(self.nominal, names)[np.flatnonzero(mask)]), self.learner(task)
        )

    def fitting_text(self, model: BaseEstimator) -> str:
        return (
            "A missing number was replaced by the median of the training rows, and a missing category was a "
            "category of its own."
        )

    @property
    def takes_table_as_given(self) -> bool:  # type: ignore[override]
        """A subclass's own `model` knows nothing of a `Dataset`."""
        return type(self).model is not BatchedObjective.model

    def evaluator(self, dataset: Dataset, folds: Folds) -> Evaluator:
        layout = self.validation(FoldLayout, dataset, folds)
        options = layout.learner.get_params(deep=False)
        numbers = {name: np.float32(value) for name, value in options.items() if isinstance(value, float)}
        design = _design(layout, self._encoder(dataset.nominal).fit(dataset), numbers)
        fixed = tuple((name, value) for name, value in options.items() if name not in numbers)
        design, tests = jax.device_put((design, layout.tests()))
        return LearnerEvaluator(
            design, tests, len(dataset.names), layout, kind=type(layout.learner), options=fixed
        )

    @property
    def implied_task(self) -> str:
        return task_for(self.scoring, self.task)

    def check_target(self, dataset: Dataset) -> None:
        task_for(self.scoring, dataset.target.task)
        super().check_target(dataset)

    def budget(self, device: jax.Device) -> int | None:
        """Bytes of working memory."""
        if self.memory_budget is None:
            return budget_of(device)
        return check_count("memory_budget", self.memory_budget, 2**20)

    def _encoder(self, nominal: Mask) -> Encoder:
        return Encoder(nominal=nominal, for_distances=self.for_distances, **self.scaling._asdict())


class Design(NamedTuple):
    x: Float[AnyArray, "n e"]
    feature: Int[AnyArray, " e"]  # of each column
    y: Float[AnyArray, "n k"]
    train: Int[AnyArray, "folds rows"]  # padded with repeats, whose weight is zero
    weight: Float[AnyArray, "folds rows"]
    test: Int[AnyArray, "folds q"]
    units: Float[AnyArray, "2 #k"]  # the centre and the unit in which outputs are scored
    options: dict[str, Any]  # the learner's that are numbers, so that others compile nothing


def _design(layout: FoldLayout, encoder: Encoder, options: dict[str, Any]) -> Design:
    dataset, folds = layout.dataset, layout.pairs
    x, y = sparse.csr_matrix(encoder.transform(dataset)).toarray(), truth_of(dataset.target)
    n_rows, width = layout.padded_rows(dataset.n_rows), padded_width(x.shape[1])
    n_trained = layout.padded_rows(max(len(train) for train, _ in folds))
    weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
    units = (
        [y.mean(axis=0), in_units(y)[2]]
        if dataset.target.task == REGRESSION
        else [[dataset.target.is_multilabel / 2], [1]]
    )
    return Design(
        padded(x.astype(np.float32), n_rows, width),
        padded(encoder.feature_of_column_.astype(np.int32), width),
        padded(y.astype(np.float32), n_rows, y.shape[1]),
        np.array([np.resize(train, n_trained) for train, _ in folds], np.int32),
        np.array([padded(weights[train], n_trained) for train, _ in folds], np.float32),
        np.array([np.resize(test, layout.n_queries) for _, test in folds], np.int32),
        np.array(units, np.float32),
        options,
    )


class BlockEvaluator(PredictingEvaluator[FoldLayout]):
    """A subclass scores one block of masks. Blocks have one size, so a score does not depend on the batch."""

    block_size = 32

    def _score_block(self, masks: Bool[Array, "block d"]) -> Float[Array, "block 4"]:
        raise NotImplementedError

    def _score_in_one_program(self, platform: str, masks: Bool[Array, "p d"]) -> Float[Array, "p 4"]:
        blocks = jnp.pad(masks, ((0, round_up(len(masks), self.block_size) - len(masks)), (0, 0)))
        with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
            scores = lax.map(self._score_block, blocks.reshape(-1, self.block_size, self.n_features))
        return scores.reshape(len(blocks), -1)[: len(masks)]

    def _score_from_host(self, masks: Masks) -> Fields:
        if self.mesh is not None:
            return share_masks(score, self, masks, self.mesh)
        blocks = padded(masks, round_up(len(masks), self.block_size), self.n_features).reshape(
            -1, self.block_size, self.n_features
        )
        return np.concatenate([score_compiled(self, block) for block in blocks])[: len(masks)]


@as_pytree("design", "tests", static=("n_features", "kind", "options"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LearnerEvaluator(BlockEvaluator):
    kind: type[ArrayModel]
    options: tuple[tuple[str, Any], ...]

    def _score_block(self, masks: Bool[Array, "block d"]) -> Float[Array, "block 4"]:
        design = self.design

        def predict(mask: Array, train: Array, weight: Array, test: Array) -> Float[Array, "k q"]:
            learner, is_in = self.kind(**dict(self.options), **design.options), mask[design.feature]
            learner.train(design.x[train] * is_in, design.y[train], weight)
            return ((learner.outputs(design.x[test] * is_in) - design.units[0]) / design.units[1]).T

        of_block = jax.vmap(predict, (0, None, None, None))
        return self.scores_of(
            lax.map(lambda fold: of_block(masks, *fold), (design.train, design.weight, design.test)), masks
        )
