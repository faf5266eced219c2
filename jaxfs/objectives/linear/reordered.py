"""A table with the features' rows in several orders, whose linear models are fitted as one batch.

The targets, the weights and the folds stay where they are, so all orders share one encoding and one loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.utils import gen_batches

from jaxfs.core.space import Space
from jaxfs.data.aliases import Rows
from jaxfs.data.evaluators import Merits, Orders, Sizes
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.losses import Softmax, Squared
from jaxfs.objectives.linear.paths import MOST_FITTED, PATHS, TrainingRows
from jaxfs.objectives.linear.predictions import Standardiser
from jaxfs.objectives.linear.sums import LONG
from jaxfs.objectives.predicting import Part
from jaxfs.objectives.scoring import INTEGRATED_BRIER

_MOST_CELLS = 2**18  # of the table. Beyond, the arithmetic outweighs what a batch saves.


@dataclass(eq=False)
class ReorderedRows:
    layout: Layout
    space: Space
    sizes: Sizes
    errors_on: Callable[[Part, Float[np.ndarray, "folds p k q"]], Float[np.ndarray, " p"]]
    orders: Orders
    _last: tuple[Rows, TrainingRows, Standardiser] | None = field(default=None, init=False)

    @staticmethod
    def pays(layout: Layout, space: Space, sizes: Sizes) -> bool:
        """The evaluator's programs are the faster for wide models, and for the folds of leave-one-out."""
        n_rows, widest = (
            layout.dataset.n_rows,
            np.sort(np.bincount(space.units[layout.feature]))[-sizes[-1] :],
        )
        is_small = n_rows <= LONG and n_rows * len(layout.feature) <= _MOST_CELLS
        has_plain_folds = not layout.folds.is_pooled and layout.scoring != INTEGRATED_BRIER
        return is_small and widest.sum() <= MOST_FITTED and has_plain_folds

    def paths(self, kind: str, rows: Rows, which: Int[np.ndarray, " some"]) -> Float[Merits, " some"]:
        training = self._training(rows)[0]
        if len(which) < len(self.orders):
            training = replace(training, x=training.x[which], penalty=training.penalty[which])
        return PATHS[kind](training, self.sizes)

    def errors(self, rows: Rows, part: Part, masks: Bool[np.ndarray, "p m d"]) -> Float[np.ndarray, "p m"]:
        layout, (training, scaling), (n_orders, n_masks, _) = self.layout, self._training(rows), masks.shape
        if isinstance(loss := training.loss, Squared):  # whose predictions are scored in the unit of all rows
            loss = loss._replace(truth=layout.loss(np.arange(layout.dataset.n_rows)).truth[:, rows])
        training = replace(training, loss=loss, penalty=training.penalty * layout.penalty_factor(rows))
        is_in = np.insert(masks[..., layout.feature], 0, True, axis=2).reshape(n_orders * n_masks, -1)
        which = np.arange(n_orders).repeat(n_masks)
        batches = gen_batches(len(which), 4 * n_orders)
        fitted = np.concatenate([training.fit(which[some], is_in[some]).coefficients for some in batches])
        test = layout.folds.explicit[fold := int(np.argmax(part))][1]
        tests = scaling(layout.values[:, self.orders[:, test]].swapaxes(0, 1))
        # Unlike BLAS, einsum gives equal rows equal sums, on which ties of risks depend.
        eta = np.einsum("pmke,peq->pmkq", fitted.reshape(n_orders, n_masks, *fitted.shape[1:]), tests)
        eta = loss.among_present(eta) if isinstance(loss, Softmax) else eta
        predictions = np.zeros((len(part), len(which), eta.shape[2], layout.n_queries), np.float32)
        predictions[fold, ..., : len(test)] = eta.reshape(-1, *eta.shape[2:])
        return self.errors_on(part, predictions).reshape(n_orders, n_masks)

    @cached_property
    def _penalties(self) -> Float[np.ndarray, " p"]:
        return np.array(list(map(self.layout.penalty_for, self.orders)))

    def _training(self, rows: Rows) -> tuple[TrainingRows, Standardiser]:
        """The last rows are kept, since their paths and errors are asked for one after another."""
        if self._last is None or self._last[0] is not rows:
            layout, ordered = self.layout, self.layout.in_order(rows)
            x, scaling = layout.standardised(self.orders[:, ordered])
            given = layout.loss(ordered), self._penalties, self.space, self.space.units[layout.feature]
            self._last = rows, TrainingRows(x, *given, len(rows), ranks_all=False), scaling
        return self._last[1:]
