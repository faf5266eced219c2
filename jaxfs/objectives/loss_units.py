"""A regression loss as a share of a constant prediction's, so that no target's unit decides the subset."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin

from jaxfs.core.checks import check_number
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import LossUnits
from jaxfs.data.target import REGRESSION
from jaxfs.objectives.scorers import Scorer

Targets = Float[np.ndarray, "n *targets"]


def loss_units(scorer: Scorer, is_named: bool, given: float | None, dataset: Dataset) -> LossUnits | None:
    """The `given` one, or else each target's loss under a constant. None for a score that has no unit.

    A scorer that the user made sees all the targets at once, as it may weigh them itself.
    """
    if given is not None and not check_number("loss_unit", given, 0):
        raise ValueError("loss_unit must be above 0, since the loss is divided by it.")
    name, y = repr(scorer), dataset.target.values
    if dataset.target.task != REGRESSION or "greater_is_better=False" not in name or "percentage" in name:
        return None
    n_losses = y[0].size if is_named else 1
    if given is not None:
        return np.full(n_losses, float(given))
    mean, median = np.average(y, axis=0, weights=dataset.weights), np.median(y, axis=0)
    constants = (mean, median) if "absolute" in name else (mean,)
    losses = abs(
        np.array([_losses(scorer, n_losses, np.full_like(y, c), y, dataset.weights) for c in constants])
    )
    # The median of a mostly zero target has no median error, and a constant target has no error at all.
    return np.ma.masked_equal(losses, 0).min(axis=0).filled(1)


@dataclass(frozen=True)
class RelativeLoss:
    """A scorer: the mean over the targets of another's score, each in its own unit."""

    scorer: Scorer
    units: LossUnits

    __name__ = "neg_relative_loss"

    def __call__(self, model: Estimator, X: TableLike, y: Targets, sample_weight: TargetLike = None) -> float:
        return -np.mean(
            _losses(self.scorer, len(self.units), model.predict(X), y, sample_weight) / self.units
        )


def _losses(scorer: Scorer, n_losses: int, predicted: Targets, y: Targets, weights: TargetLike) -> LossUnits:
    pairs = [(predicted, y)] if n_losses == 1 else zip(np.asarray(predicted).T, y.T, strict=True)
    options = {} if weights is None else {"sample_weight": weights}
    with config_context(enable_metadata_routing=False):
        return -np.array([scorer(_Echo(), *pair, **options) for pair in pairs])


class _Echo(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is given in place of rows."""

    def predict(self, X: Targets) -> Targets:
        return X
