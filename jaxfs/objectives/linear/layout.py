"""A table and its splits as the arrays of the linear evaluator. Sizes are padded, so programs are shared."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.sizes import padded, padded_size, padded_width
from jaxfs.core.evaluator import Description
from jaxfs.data.features import medians
from jaxfs.data.splits import Fold, Rows, Splits, explicit_folds, is_pooled
from jaxfs.data.table import Table
from jaxfs.objectives.linear.errors import Classes, Numbers, Tests, Times
from jaxfs.objectives.linear.losses import Loss, loss_of
from jaxfs.objectives.linear.predictions import Design, FoldData, Scaling
from jaxfs.objectives.linear.sums import RowSums
from jaxfs.objectives.metrics import in_units
from jaxfs.objectives.scoring import METRICS, described, metric_of

_MOST_GRAM_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Layout:
    """Stays on the host. Rows are numbered as in the table, but stored in the order that the loss needs."""

    table: Table
    splits: Splits
    scoring: str
    penalty: float  # for the table's weights, whose mean is 1
    growth: float  # shapes are those of a table with this many times the rows

    @property
    def description(self) -> Description:
        return described(self.table.names, self.table.target.task, self.scoring, self.splits)

    @cached_property
    def folds(self) -> list[Fold]:
        return explicit_folds(self.splits, self.table.groups)

    @cached_property
    def scored_together(self) -> list[Rows]:
        tests = [test for _, test in self.folds]
        return [np.concatenate(tests)] if is_pooled(self.splits) else tests

    @cached_property
    def sums(self) -> RowSums:
        return RowSums(self.table, self.folds)

    @cached_property
    def values(self) -> Float[np.ndarray, "e n"]:
        """Ones for the intercept, and then the numbers and one-hot columns, with NaN where missing."""
        matrix, feature = self.sums.encoded
        values = np.ones((1 + len(feature), len(matrix)), np.float32)
        values[1:] = np.where(self.table.missing[:, feature], np.nan, matrix).T
        return values

    @property
    def feature(self) -> Int[np.ndarray, " e-1"]:
        return self.sums.feature

    def feature_of_columns(self, n_columns: int) -> Int[np.ndarray, " n_columns"]:
        """The intercept and the padding belong to the spare feature."""
        spare = len(self.table.names)
        return padded(np.append(spare, self.feature).astype(np.int32), n_columns, fill=spare)

    @cached_property
    def weights(self) -> Float[np.ndarray, " n"]:
        return np.ones(len(self.table.values)) if self.table.weights is None else self.table.weights

    def in_order(self, rows: Rows) -> Rows:
        target = self.table.target
        return rows if target.events is None else rows[np.argsort(-target.values[rows], kind="stable")]

    def loss(self, ordered: Rows) -> Loss:
        """Of these rows alone, in float64."""
        return loss_of(self.table.target.take(ordered), self.weights[ordered])

    def scaling(self, train: Rows) -> Scaling:
        values, median = self.values[:, train].astype(float), np.zeros(len(self.values))
        if (has_gaps := np.isnan(self.values).any(axis=1)).any():
            median[has_gaps] = medians(values[has_gaps].T)
            values = np.where(np.isnan(values), median[:, None], values)
        mean, factor = values.mean(axis=1), 1 / np.where(np.ptp(values, axis=1), values.std(axis=1), np.inf)
        mean[0], factor[0] = 0, self.table.target.events is None
        return Scaling(median, mean, factor)

    def padded_rows(self, n_rows: int) -> int:
        return padded_size(int(np.ceil(n_rows * self.growth - 0.5)))

    @cached_property
    def n_queries(self) -> int:
        longest = max(len(test) for _, test in self.folds)
        return 1 if longest == 1 else self.padded_rows(longest)

    def design(self) -> Design:
        order = self.in_order(np.arange(len(self.table.values)))
        shape = padded_width(len(self.values)), self.padded_rows(len(order))
        loss = loss_of(self.table.target.take(order), np.zeros(shape[1], np.float32))
        folds = [self._fold_data(train, test, order, *shape) for train, test in self.folds]
        stacked = jax.tree.map(lambda *each: np.stack(each, dtype=np.float32), *folds)
        return Design(padded(self.values[:, order], *shape), self.feature_of_columns(shape[0]), loss, stacked)

    def _fold_data(self, train: Rows, test: Rows, order: Rows, n_columns: int, n_rows: int) -> FoldData:
        target, scaling, penalty = self.table.target, self.scaling(train), self.penalty
        if len(target.classes) > 2 and len(np.unique(target.values[train])) == 2:
            penalty *= 2  # which makes the multinomial model the binary one that scikit-learn would fit
        gram = moments = None
        if target.task == "regression" and len(self.folds) * n_columns**2 <= _MOST_GRAM_CELLS:
            x, truth = scaling(self.values[:, train]), in_units(target.values)[0].reshape(len(order), -1)
            weighted = x * self.weights[train]
            gram = padded(weighted @ x.T, n_columns, n_columns)
            moments = padded(weighted @ truth[train], n_columns, truth.shape[1])
        return FoldData(
            padded(np.where(np.isin(order, train), self.weights[order], 0), n_rows),
            Scaling._make(padded(np.asarray(each), n_columns) for each in scaling),
            padded(np.asarray(scaling(self.values[:, test]), np.float32), n_columns, self.n_queries),
            np.asarray(penalty),
            gram,
            moments,
        )

    def tests(self, positive: int | None, alpha: float) -> Tests:
        groups, lengths = self.scored_together, [len(test) for _, test in self.folds]
        width = self.padded_rows(len(groups[0])) if len(groups) < len(lengths) else self.n_queries
        is_real = np.arange(width) < np.array([len(rows) for rows in groups])[:, None]

        def by_group(values: list[np.ndarray]) -> Int[np.ndarray, "groups q"]:
            whole = np.zeros(is_real.shape, np.int32)
            whole[is_real] = np.concatenate(values)
            return whole

        rows, metric = by_group(groups), METRICS[self.table.target.task].index(metric_of(self.scoring))
        return Tests(
            jax.tree.map(lambda *each: np.stack(each), *self._truths(rows, positive)),
            np.where(is_real, self.weights[rows], 0).astype(np.float32),
            by_group([np.full(length, fold) for fold, length in enumerate(lengths)]),
            by_group([np.arange(length) for length in lengths]),
            np.ones(len(lengths), bool),
            np.full(2, metric, np.int32),
            np.asarray(alpha, np.float32),
        )

    def _truths(self, groups: Int[np.ndarray, "groups q"], positive: int | None) -> list:
        target = self.table.target
        if target.events is not None:
            rank = np.unique(target.values, return_inverse=True)[1].astype(np.int32)
            return [Times(rank[rows], target.events[rows]) for rows in groups]
        if target.classes:
            classes = np.arange(len(target.classes))
            focus = (classes == positive) | (positive is None)
            return [Classes(target.values[rows] == classes[:, None], focus) for rows in groups]
        truth, magnitude, unit = in_units(target.values.reshape(len(target.values), -1))
        return [Numbers(truth[rows].T, magnitude[rows].T, unit) for rows in groups]
