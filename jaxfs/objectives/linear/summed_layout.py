"""The arrays of a ridge on a long table. Sigma points stand for the rows, so a mask's cost is not theirs."""

from functools import cached_property

import jax
import numpy as np

from jaxfs._utils.sizes import padded, padded_size, padded_width
from jaxfs.data.target import REGRESSION
from jaxfs.objectives.held_out import Numbers, Tests
from jaxfs.objectives.linear.layout import Layout
from jaxfs.objectives.linear.losses import Squared
from jaxfs.objectives.linear.predictions import Design, FoldData, Standardiser
from jaxfs.objectives.linear.sums import SigmaPoints
from jaxfs.objectives.metrics import in_units, relative_unit
from jaxfs.objectives.scoring import METRICS, metric_of

SQUARED_METRICS = "r2", "neg_mean_squared_error", "neg_root_mean_squared_error"


class SummedLayout(Layout):
    """For `SQUARED_METRICS`, if the sums are worthwhile."""

    @classmethod
    def of(cls, layout: Layout) -> "SummedLayout":
        """With the table and the sums that it has made."""
        summed = object.__new__(cls)
        vars(summed).update(vars(layout))
        return summed

    @cached_property
    def _tested(self) -> list[SigmaPoints]:
        return [self._padded(self.sums.sigma_points(test, train)) for train, test in self.folds.explicit]

    def design(self) -> Design:
        """The folds' sigma points lie side by side, and are scaled already."""
        trained = [self._padded(self.sums.sigma_points(train, train)) for train, _ in self.folds.explicit]
        values, truth, weight = (np.concatenate(each, axis=-1) for each in zip(*trained, strict=True))
        owner, zeros = np.repeat(np.arange(len(trained)), len(trained[0].weight)), np.zeros(len(values))
        folds = [
            FoldData(
                np.where(owner == number, weight, 0),
                Standardiser(zeros, zeros, zeros + 1),
                tested.x,
                np.asarray(self.penalty),
                (own.x * own.weight) @ own.x.T,
                (own.x * own.weight) @ own.truth.T,
            )
            for number, (own, tested) in enumerate(zip(trained, self._tested, strict=True))
        ]
        loss = Squared(truth.astype(np.float32), np.zeros(len(weight), np.float32))
        stacked = jax.tree.map(lambda *each: np.stack(each, dtype=np.float32), *folds)
        return Design(values.astype(np.float32), self.feature_of_columns(len(values)), loss, stacked)

    def tests(self) -> Tests:
        _, truth, weight = (np.stack(each, dtype=np.float32) for each in zip(*self._tested, strict=True))
        targets = self.table.target.values
        units = (np.tile(unit, (len(truth), 1)) for unit in (in_units(targets)[2], relative_unit(self)))
        fold, place = np.mgrid[: len(weight), : weight.shape[1]].astype(np.int32)
        return Tests(
            Numbers(truth, np.ones_like(truth), *units),
            weight,
            fold,
            place,
            np.ones(len(truth), bool),
            np.full(2, METRICS[REGRESSION].index(metric_of(self.scoring)), np.int32),
            np.asarray(self.alpha, np.float32),
        )

    @staticmethod
    def _padded(points: SigmaPoints) -> SigmaPoints:
        (x, truth, weight), length = points, padded_size(len(points.weight))
        return SigmaPoints(
            padded(x, padded_width(len(x)), length), padded(truth, len(truth), length), padded(weight, length)
        )
