"""A table and its splits as the arrays of the linear evaluator. Sizes are padded, so programs are shared."""

from functools import cached_property

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxfs._utils.sizes import padded, padded_width
from jaxfs.data.aliases import Rows
from jaxfs.data.features import medians
from jaxfs.objectives.linear.losses import Loss, loss_of
from jaxfs.objectives.linear.predictions import Design, FoldData, Standardiser
from jaxfs.objectives.linear.sums import RowSums
from jaxfs.objectives.linear.tuning import tuned_penalty
from jaxfs.objectives.metrics import in_units
from jaxfs.objectives.predicting import FoldLayout

_MOST_GRAM_CELLS = 2**23


class Layout(FoldLayout):
    """Stays on the host. Rows are numbered as in the table, but stored in the order that the loss needs."""

    @cached_property
    def penalty(self) -> float:
        """For the table's weights, whose mean is 1.

        All columns together may want a penalty that would flatten the model of a few, and so reward copies.
        """
        if self.learner.penalty == "auto":
            return tuned_penalty(
                self.sums.encoded[0], self.table.target, self.weights, self.table.groups, most=1
            )
        return self.learner.penalty / (1 if self.dataset.weights is None else self.dataset.weights.mean())

    @cached_property
    def sums(self) -> RowSums:
        return RowSums(self.table, self.folds.explicit)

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

    def in_order(self, rows: Rows) -> Rows:
        target = self.table.target
        return rows if target.events is None else rows[np.argsort(-target.values[rows], kind="stable")]

    def loss(self, ordered: Rows) -> Loss:
        """Of these rows alone, in float64."""
        return loss_of(self.table.target.take(ordered), self.weights[ordered])

    def standardiser(self, train: Rows) -> Standardiser:
        values, median = self.values[:, train].astype(float), np.zeros(len(self.values))
        if (has_gaps := np.isnan(self.values).any(axis=1)).any():
            median[has_gaps] = medians(values[has_gaps].T)
            values = np.where(np.isnan(values), median[:, None], values)
        mean, factor = values.mean(axis=1), 1 / np.where(np.ptp(values, axis=1), values.std(axis=1), np.inf)
        mean[0], factor[0] = 0, self.table.target.events is None
        return Standardiser(median, mean, factor)

    def design(self) -> Design:
        order = self.in_order(np.arange(len(self.table.values)))
        shape = padded_width(len(self.values)), self.padded_rows(len(order))
        loss = loss_of(self.table.target.take(order), np.zeros(shape[1], np.float32))
        folds = [self._fold_data(train, test, order, *shape) for train, test in self.folds.explicit]
        stacked = jax.tree.map(lambda *each: np.stack(each, dtype=np.float32), *folds)
        return Design(padded(self.values[:, order], *shape), self.feature_of_columns(shape[0]), loss, stacked)

    def _fold_data(self, train: Rows, test: Rows, order: Rows, n_columns: int, n_rows: int) -> FoldData:
        target, scaling, penalty = self.table.target, self.standardiser(train), self.penalty
        if len(target.classes) > 2 and len(np.unique(target.values[train])) == 2:
            penalty *= 2  # which makes the multinomial model the binary one that scikit-learn would fit
        gram = moments = None
        if target.task == "regression" and len(self.folds.explicit) * n_columns**2 <= _MOST_GRAM_CELLS:
            x, truth = scaling(self.values[:, train]), in_units(target.values)[0].reshape(len(order), -1)
            weighted = x * self.weights[train]
            gram = padded(weighted @ x.T, n_columns, n_columns)
            moments = padded(weighted @ truth[train], n_columns, truth.shape[1])
        return FoldData(
            padded(np.where(np.isin(order, train), self.weights[order], 0), n_rows),
            Standardiser._make(padded(np.asarray(each), n_columns) for each in scaling),
            padded(np.asarray(scaling(self.values[:, test]), np.float32), n_columns, self.n_queries),
            np.asarray(penalty),
            gram,
            moments,
        )
