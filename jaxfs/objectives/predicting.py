"""The base of an evaluator that predicts each fold's test rows under each mask, and leaves the scoring."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from jaxfs._utils.devices import replicate
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.evaluator import is_traced
from jaxfs.data.aliases import Rows
from jaxfs.data.folds import Fold
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.batched import BatchedEvaluator, BatchedLayout
from jaxfs.objectives.held_out import (
    Classes,
    Curves,
    Labels,
    Numbers,
    Predictions,
    Tests,
    Times,
    score_predictions,
)
from jaxfs.objectives.metrics import in_units, relative_unit
from jaxfs.objectives.scoring import BRIER, INTEGRATED_BRIER, METRICS, UNO, metric_of
from jaxfs.objectives.survival import brier_weights, uno_weights

Part = Bool[AnyArray, " folds"]

_ACCURACY, _BRIER = map(METRICS[CLASSIFICATION].index, ("accuracy", BRIER))


class FoldLayout(BatchedLayout):
    """The test rows of each fold, as padded arrays."""

    @cached_property
    def weights(self) -> Float[np.ndarray, " n"]:
        return np.ones(self.dataset.n_rows) if self.table.weights is None else self.table.weights

    @property
    def pairs(self) -> list[Fold]:
        """The rows that each model is fitted on, and those that it predicts."""
        if self.scoring != INTEGRATED_BRIER:
            return self.folds.explicit
        return [(train, self.in_order(np.union1d(train, test))) for train, test in self.folds.explicit]

    def in_order(self, rows: Rows) -> Rows:
        """Survival times must fall."""
        target = self.table.target
        return rows if target.events is None else rows[np.argsort(-target.values[rows], kind="stable")]

    @cached_property
    def n_queries(self) -> int:
        longest = max(len(test) for _, test in self.pairs)
        return 1 if longest == 1 else self.padded_rows(longest)

    def tests(self) -> Tests:
        tests = [test for _, test in self.pairs]
        groups, lengths = [np.concatenate(tests)] if self.folds.is_pooled else tests, list(map(len, tests))
        width = self.padded_rows(len(groups[0])) if len(groups) < len(lengths) else self.n_queries
        is_real = np.arange(width) < np.array([len(rows) for rows in groups])[:, None]

        def by_group(values: list[np.ndarray]) -> Int[np.ndarray, "groups q"]:
            whole = np.zeros(is_real.shape, np.int32)
            whole[is_real] = np.concatenate(values)
            return whole

        rows, metric = by_group(groups), METRICS[self.table.target.task].index(metric_of(self.scoring))
        weights = np.where(is_real, self.weights[rows], 0)
        return Tests(
            jax.tree.map(lambda *each: np.stack(each), *self._truths(rows, weights)),
            weights.astype(np.float32),
            by_group([np.full(length, fold) for fold, length in enumerate(lengths)]),
            by_group([np.arange(length) for length in lengths]),
            np.ones(len(lengths), bool),
            np.full(2, metric, np.int32),
            np.asarray(self.alpha, np.float32),
        )

    def _truths(self, groups: Int[np.ndarray, "groups q"], weights: Float[np.ndarray, "groups q"]) -> list:
        target = self.table.target
        if target.events is not None:
            return list(map(self._survivors, groups, weights, self.folds.explicit))
        if target.is_multilabel:
            return [Labels(target.values[rows].T > 0) for rows in groups]
        if target.classes:
            classes = np.arange(len(target.classes))
            focus = (classes == self.positive) | (self.positive is None)
            return [Classes(target.values[rows] == classes[:, None], focus) for rows in groups]
        truth, magnitude, unit = in_units(target.values.reshape(len(target.values), -1))
        return [
            Numbers(truth[rows].T, magnitude[rows].T, unit, relative_unit(self).reshape(-1))
            for rows in groups
        ]

    def _survivors(self, rows: Rows, weight: Float[np.ndarray, " q"], fold: Fold) -> Times | Curves:
        target = self.table.target.take(rows)
        assert target.events is not None
        time, event = target.values, target.events
        if self.scoring != INTEGRATED_BRIER:
            factor = uno_weights(time, event, weight) if self.scoring == UNO else np.ones(len(rows))
            return Times(
                np.unique(time, return_inverse=True)[1].astype(np.int32), event, factor.astype(np.float32)
            )
        trained, tested = (weight * np.isin(rows, each) for each in fold)
        (times, brier), rising = brier_weights(time, event, tested), np.where(weight > 0, -time, np.inf)
        events = (trained * event)[:, None] * (time[:, None] <= times)
        trained, events, brier = jax.tree.map(np.float32, (trained, events, brier))
        return Curves(trained, np.searchsorted(rising, rising, "right").astype(np.int32) - 1, events, brier)


Layout = TypeVar("Layout", bound=FoldLayout)


@dataclass(frozen=True, eq=False, repr=False)
class PredictingEvaluator(BatchedEvaluator[Part, Layout]):
    design: Any  # the subclass's arrays
    tests: Tests
    n_features: int
    source: Layout | None = None
    mesh: Mesh | None = None
    batch_size: int | None = None

    def smoothed(self) -> Self:
        """Plain accuracy gets the Brier score of the same models as its surrogate."""
        if not isinstance(self.tests.truth, Classes):
            return self
        xp = jnp if is_traced(self.tests) else np  # since an eager operation of JAX's would be compiled
        metrics = xp.asarray(self.tests.metrics)
        metrics = xp.where((metrics == _ACCURACY) & np.array([False, True]), np.int32(_BRIER), metrics)
        return replace(self, tests=self.tests._replace(metrics=metrics))

    def parts(self, seed: int) -> list[tuple[Rows, Part]]:
        folds, parts = self.layout.folds.explicit, self.layout.folds.few(seed)
        if not self.layout.folds.is_pooled:
            return [(train, np.arange(len(folds)) == i) for i, (train, _) in enumerate(parts)]
        return [(train, np.isin([rows[0] for _, rows in folds], test)) for train, test in parts]

    def on_part(self, part: Part) -> Self:
        metrics = self.smoothed().tests.metrics[np.ones(2, np.int32)]
        if isinstance(truth := self.tests.truth, Numbers):
            truth = truth._replace(unit=truth.relative_unit)
        return replace(self, tests=self.tests._replace(truth=truth, is_tested=part, metrics=metrics))

    @property
    def size_weight(self) -> float:
        return 1 - float(self.tests.alpha)

    def on(self, mesh: Mesh) -> Self:
        return replace(
            self, design=replicate(self.design, mesh), tests=replicate(self.tests, mesh), mesh=mesh
        )

    def scores_of(self, predictions: Predictions, masks: Bool[AnyArray, "p padded"]) -> Float[Array, "p 4"]:
        return score_predictions(
            self.tests, predictions, masks.sum(axis=1, dtype=np.float32) / np.float32(self.n_features)
        )
