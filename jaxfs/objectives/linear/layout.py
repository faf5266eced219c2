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
        return self.penalty_for(slice(None))

    def penalty_for(self, order: Rows | slice) -> float:
        """With the features' rows in this order, and for the table's weights, whose mean is 1.

        All columns together may want a penalty that would flatten the model of a few, and so reward copies.
        """
        if self.learner.penalty == "auto":
            x = self.sums.encoded[0][order]
            return tuned_penalty(x, self.table.target, self.weights, self.table.groups, most=1)
        return self.learner.penalty / (1 if self.dataset.weights is None else self.dataset.weights.mean())

    def penalty_factor(self, train: Rows) -> int:
        """Twice the penalty makes a multinomial model of two classes the binary one of scikit-learn."""
        target = self.table.target
        return 1 + (len(target.classes) > 2 and len(np.unique(target.values[train])) == 2)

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

    def loss(self, ordered: Rows) -> Loss:
        """Of these rows alone, in float64."""
        return loss_of(self.table.target.take(ordered), self.weights[ordered])

    def standardised(
        self, train: Int[np.ndarray, "*p n"]
    ) -> tuple[Float[np.ndarray, "*p e n"], Standardiser]:
        """The columns of each set of rows, and what was learnt from it."""
        x = np.empty((*train.shape[:-1], len(self.values), train.shape[-1]))
        x[:] = np.moveaxis(self.values.take(train, axis=1), 0, -2)
        median = np.zeros(x.shape[:-1])
        if (has_gaps := np.isnan(self.values).any(axis=1)).any():
            gapped = x[..., has_gaps, :]
            found = medians(gapped.reshape(-1, x.shape[-1]).T).reshape(gapped.shape[:-1])
            median[..., has_gaps], x[..., has_gaps, :] = (
                found,
                np.where(np.isnan(gapped), found[..., None], gapped),
            )
        mean = x.mean(axis=-1)  # which is exact for a constant column, as that came from float32
        x -= mean[..., None]
        deviation = np.sqrt(np.vecdot(x, x) / x.shape[-1])
        factor = 1 / np.where(deviation > 0, deviation, np.inf)
        x *= factor[..., None]
        mean[..., 0] = 0
        x[..., 0, :] = factor[..., 0] = self.table.target.events is None
        return x, Standardiser(median, mean, factor)

    def design(self) -> Design:
        order = self.in_order(np.arange(len(self.table.values)))
        shape = padded_width(len(self.values)), self.padded_rows(len(order))
        loss = loss_of(self.table.target.take(order), np.zeros(shape[1], np.float32))
        folds = [self._fold_data(train, test, order, *shape) for train, test in self.pairs]
        stacked = jax.tree.map(lambda *each: np.stack(each, dtype=np.float32), *folds)
        return Design(padded(self.values[:, order], *shape), self.feature_of_columns(shape[0]), loss, stacked)

    def _fold_data(self, train: Rows, test: Rows, order: Rows, n_columns: int, n_rows: int) -> FoldData:
        target, (x, scaling) = self.table.target, self.standardised(train)
        gram = moments = None
        if target.task == "regression" and len(self.folds.explicit) * n_columns**2 <= _MOST_GRAM_CELLS:
            truth = in_units(target.values)[0].reshape(len(order), -1)
            weighted = x * self.weights[train]
            gram = padded(weighted @ x.T, n_columns, n_columns)
            moments = padded(weighted @ truth[train], n_columns, truth.shape[1])
        return FoldData(
            padded(np.where(np.isin(order, train), self.weights[order], 0), n_rows),
            Standardiser._make(padded(np.asarray(each), n_columns) for each in scaling),
            padded(np.asarray(scaling(self.values[:, test]), np.float32), n_columns, self.n_queries),
            np.asarray(self.penalty * self.penalty_factor(train)),
            gram,
            moments,
        )
