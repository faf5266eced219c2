"""The samples of a long table: one for the search, and larger ones for the race of its finalists."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile
from numbers import Real
from typing import Self

import numpy as np
from jax.sharding import Mesh
from jaxtyping import ArrayLike, Bool
from sklearn.base import clone

from jaxfs.core.evaluator import Description, Evaluation, Evaluator, Mask
from jaxfs.data.frames import as_frame, names_and_length, take_columns
from jaxfs.data.names import nominal_mask
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.data.splits import RARE_CLASS_ROWS, Rows, stratified_sample
from jaxfs.data.target import Target, as_column, as_rows, encode_target
from jaxfs.objectives import KNN, Linear, Objective, evaluator_of
from jaxfs.objectives.linear.summed_layout import SQUARED_METRICS
from jaxfs.objectives.linear.sums import LONG
from jaxfs.objectives.scoring import scoring_name, task_for

_GROWTH = 4
_FEWEST_GROUPS = 30  # for a hold-out to say more than leaving out each group
# For a table of at least so many rows: a sample, and its splits. A k-NN costs its training rows times its
# test rows, so its samples end there.
_KNN_STAGES: list[tuple[int, int, str | float]] = [(2000, 6000, "loo"), (12_000, 24_000, 1 / 3)]


class Samples:
    """Each holds the one before it."""

    def __init__(self, objective: KNN | Linear, sample: Sample, target: Target, seed: int) -> None:
        # A sample might be taken for another task than the table.
        self._objective = clone(objective).set_params(task=target.task)
        self._sample, self._strata, self._seed = sample, target.strata, seed

    @classmethod
    def if_long(cls, objective: Objective, sample: Sample, rows: Rows | None, seed: int) -> "Samples | None":
        """Not for splits that the user chose for a k-NN, nor for a ridge, whose sums take every row."""
        if type(objective) is not KNN and type(objective) is not Linear:
            return None
        is_auto = isinstance(objective.cv, str) and objective.cv == "auto"
        fewest = _KNN_STAGES[0][0] if type(objective) is KNN else 2 * LONG
        if not (is_auto or (type(objective) is Linear and isinstance(objective.cv, Real))):
            return None
        if (names_and_length(sample.X)[1] if rows is None else len(rows)) < fewest:
            return None
        (X, y, groups, weights), _ = weighted_sample(*(sample if rows is None else sample.take(rows)))
        n_rows = names_and_length(X)[1]
        target = encode_target(y, n_rows, task_for(objective.scoring, objective.task))
        is_summed = (
            type(objective) is Linear and scoring_name(objective.scoring, target.task) in SQUARED_METRICS
        )
        if n_rows < fewest or is_summed:
            return None
        groups = None if groups is None else as_column("groups", "group", groups, n_rows)
        return cls(objective, Sample(X, as_rows(y, n_rows), groups, weights), target, seed)

    def first(self) -> Evaluator | None:
        """None for a k-NN, which draws its own sample."""
        return None if isinstance(self._objective, KNN) else self._linear(LONG)

    def larger(self) -> list[Callable[[Mask], Evaluator]]:
        n_rows = len(self._strata)
        if isinstance(self._objective, KNN):
            groups = self._sample.groups
            stages = _KNN_STAGES if groups is None or groups.nunique() >= _FEWEST_GROUPS else _KNN_STAGES[:1]
            return [partial(self._knn, size, cv) for fewest, size, cv in stages if n_rows >= fewest]
        sizes = takewhile(lambda size: 2 * size < n_rows, (LONG * _GROWTH**i for i in count(1)))
        return [partial(self._linear, size) for size in (*sizes, n_rows)]

    def _linear(self, size: int, needed: Mask | None = None) -> Evaluator:
        """Of all columns, for its path."""
        return evaluator_of(self._objective, self._of_size(size), self._seed)

    def _knn(self, size: int, cv: str | float, needed: Mask) -> Evaluator:
        """Of the needed columns alone, as every column costs it as much as any other."""
        X = self._sample.X
        nominal = nominal_mask(self._objective.nominal, names_and_length(X)[0])[needed]
        objective = clone(self._objective).set_params(cv=cv, nominal=np.flatnonzero(nominal))
        sample = self._of_size(size)
        columns = as_frame(take_columns(sample.X, needed)).set_axis(range(needed.sum()), axis=1)
        with warnings.catch_warnings(action="ignore"):  # the search has given them, of the whole table
            return _OfSomeColumns(evaluator_of(objective, sample._replace(X=columns), self._seed), needed)

    def _of_size(self, size: int) -> Sample:
        if size >= len(self._strata):
            return self._sample
        return self._sample.take(stratified_sample(self._strata, size, self._seed, RARE_CLASS_ROWS))


@dataclass(frozen=True)
class _OfSomeColumns(Evaluator):
    """Takes masks over all columns that hold none but these."""

    inner: Evaluator
    columns: Mask

    def evaluate(self, masks: Bool[ArrayLike, "p d"]) -> Evaluation:
        masks = np.asarray(masks)
        error, ratio, fitness, surrogate = self.inner.evaluate(masks[:, self.columns])
        change = self.size_weight * (masks.mean(axis=1) - ratio)
        return Evaluation(error, masks.mean(axis=1), fitness + change, surrogate + change)

    @property
    def description(self) -> Description:
        return self.inner.description

    @property
    def size_weight(self) -> float:
        return self.inner.size_weight

    def smoothed(self) -> Self:
        return replace(self, inner=self.inner.smoothed())

    def on(self, mesh: Mesh) -> Self:
        return replace(self, inner=self.inner.on(mesh))
