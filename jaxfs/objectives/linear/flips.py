"""All one-feature changes of a ridge's mask, as rank-one updates on the host.

With A the inverse of the mask's penalised Gram matrix, w its coefficients and r its residuals:

    without column j, w changes by -A[:, j] w[j] / A[j, j];
    a new column x has the coefficient x'r / (x'x + penalty - g'Ag), where g is its products with the mask's
    columns, and w changes by -Ag times that.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from sklearn.utils import gen_batches

from jaxfs._utils.sizes import padded
from jaxfs.core.evaluator import ErrorAndFitness, Evaluator, Mask
from jaxfs.data.folds import Fold
from jaxfs.objectives.held_out import Tests, score_predictions
from jaxfs.objectives.linear.layout import Layout

_BATCH, _MOST_CELLS = 256, 2**26


@dataclass(frozen=True)
class RidgeFlips:
    layout: Layout
    tests: Tests
    evaluator: Evaluator  # for a feature of several columns, and where updates would not pay

    def flips(self, mask: Mask) -> ErrorAndFitness:
        layout, scores, row = self.layout, np.empty((len(mask), 2)), np.arange(len(mask))
        is_in, (n_columns, n_rows) = np.append(True, mask[layout.feature]), layout.values.shape
        pays = is_in.sum() <= n_rows and len(layout.folds.explicit) * n_columns * n_rows <= _MOST_CELLS
        is_single = (np.bincount(layout.feature) == 1) & pays
        if pays:
            targets = np.asarray(layout.loss(np.arange(n_rows)).truth)
            changed = [self._predictions(fold, is_in, targets) for fold in layout.folds.explicit]
            ratio = ((mask.sum() + np.where(mask, -1, 1)) / len(mask)).astype(np.float32)
            for some in gen_batches(len(mask), _BATCH):
                columns = 1 + np.searchsorted(layout.feature, row[some])
                shape = _BATCH, changed[0].shape[1], layout.n_queries
                predictions = np.stack([padded(each[columns], *shape) for each in changed])
                fields = score_predictions(self.tests, predictions, padded(ratio[some], _BATCH))
                scores[some] = np.asarray(fields)[: len(columns), ::2]
        for some in gen_batches(len(mask), _BATCH):
            others = row[some][~is_single[some]]
            scores[others] = np.transpose(self.evaluator.evaluate(mask ^ (row == others[:, None]))[::2])
        return scores

    def _predictions(
        self, fold: Fold, is_in: Bool[np.ndarray, " e"], targets: Float[np.ndarray, "k n"]
    ) -> Float[np.ndarray, "e k q"]:
        layout, (train, test) = self.layout, fold
        values, root = (
            np.asarray(layout.standardised(train)[1](layout.values)),
            np.sqrt(layout.weights[train]),
        )
        x, tests = values[:, train] * root, values[:, test]
        truth = targets[:, train] * root
        products = x[is_in] @ x.T
        inverse = np.linalg.inv(products[:, is_in] + layout.penalty * np.diag(np.arange(is_in.sum()) > 0))
        coefficients, explained = truth @ x[is_in].T @ inverse, inverse @ products
        unexplained = np.maximum((x**2).sum(axis=1) - (products * explained).sum(axis=0), 0) + layout.penalty
        step = (truth - coefficients @ x[is_in]) @ x.T / unexplained
        direction = tests - explained.T @ tests[is_in]
        step[:, is_in], direction[is_in] = -coefficients / inverse.diagonal(), inverse @ tests[is_in]
        return (coefficients @ tests[is_in] + step.T[..., None] * direction[:, None]).astype(np.float32)
