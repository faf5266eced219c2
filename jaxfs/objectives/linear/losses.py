"""The models' losses as functions of their linear predictors, for NumPy and JAX arrays alike.

p counts the models that are fitted together, k their targets or classes, and n the rows. A row of weight
zero takes no part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.target import Target
from jaxfs.objectives.linear.loops import fori_loop
from jaxfs.objectives.metrics import in_units

Predictors = Float[AnyArray, "p k n"]
Totals = Float[AnyArray, " p"]
Weights = Float[AnyArray, " n"]

_NEVER = -1e30  # the predictor of what cannot happen


class Derivatives(NamedTuple):
    gradient: Predictors
    curvature: Float[AnyArray, "#p #k n"]  # the Hessian's diagonal, or a bound on it
    times: Callable[[Predictors], Predictors]  # the product with the Hessian


class Squared(NamedTuple):
    """Half the squared error."""

    truth: Float[AnyArray, "k n"]
    weight: Weights

    def value(self, eta: Predictors) -> Totals:
        return (self.weight * (eta - self.truth) ** 2).sum(axis=(1, 2)) / 2

    def derivatives(self, eta: Predictors) -> Derivatives:
        curvature = self.weight[None, None]
        return Derivatives(self.weight * (eta - self.truth), curvature, lambda change: curvature * change)


class Logistic(NamedTuple):
    """The log loss of two classes, from the log odds of the second; or the sum of several labels'."""

    truth: Float[AnyArray, "k n"]  # -1 or 1
    weight: Weights

    def value(self, eta: Predictors) -> Totals:
        xp = eta.__array_namespace__()
        size = xp.abs(eta)
        losses = (size - self.truth * eta) / 2 + xp.log1p(xp.exp(-size))
        return (self.weight * losses).sum(axis=(1, 2))

    def derivatives(self, eta: Predictors) -> Derivatives:
        xp = eta.__array_namespace__()
        odds = xp.exp(-xp.abs(eta))
        likelier = 1 / (1 + odds)
        missed = xp.maximum(odds, self.truth * eta < 0) * likelier  # NumPy's `where` is far slower
        curvature = self.weight * odds * likelier**2
        return Derivatives(-self.weight * self.truth * missed, curvature, lambda change: curvature * change)


class Softmax(NamedTuple):
    """The log loss of more classes. One that no row belongs to has a probability of zero."""

    truth: Float[AnyArray, "k n"]  # one-hot
    weight: Weights

    @property
    def is_present(self) -> Bool[AnyArray, "k 1"]:
        return (self.truth * self.weight).sum(axis=1, keepdims=True) > 0

    def among_present(self, eta: Predictors) -> Predictors:
        return eta.__array_namespace__().where(self.is_present, eta, _NEVER)

    def value(self, eta: Predictors) -> Totals:
        xp, masked = eta.__array_namespace__(), self.among_present(eta)
        top = masked.max(axis=1, keepdims=True)
        losses = xp.log(xp.exp(masked - top).sum(axis=1)) + (self.truth * (top - eta)).sum(axis=1)
        return (self.weight * losses).sum(axis=1)

    def derivatives(self, eta: Predictors) -> Derivatives:
        masked = self.among_present(eta)
        odds = eta.__array_namespace__().exp(masked - masked.max(axis=1, keepdims=True))
        chance = odds / odds.sum(axis=1, keepdims=True)

        def times(change: Predictors) -> Predictors:
            return self.weight * chance * (change - (chance * change).sum(axis=1, keepdims=True))

        return Derivatives(self.weight * (chance - self.truth), self.weight * chance * (1 - chance), times)


class Cox(NamedTuple):
    """The negative log partial likelihood (Cox, 1972), with ties as in Breslow (1974).

    The rows are in order of falling time, so that a risk set is all rows up to the last of equal time.
    """

    truth: Float[AnyArray, "1 n"]  # 1 for an event
    weight: Weights
    first: Int[AnyArray, " n"]  # the rows of equal time
    last: Int[AnyArray, " n"]

    def value(self, eta: Predictors) -> Totals:
        level, _, at_risk = self._risks(eta)
        losses = eta.__array_namespace__().log(at_risk) + (level - eta)
        return (self.weight * self.truth * losses).sum(axis=(1, 2))

    def derivatives(self, eta: Predictors) -> Derivatives:
        level, risk, at_risk = self._risks(eta)
        hazard = self.weight * self.truth / at_risk

        def until_its_time(values: Predictors) -> Predictors:
            return risk * _scaled_sums(values[..., ::-1], -level[..., ::-1])[..., ::-1][..., self.first]

        def times(change: Predictors) -> Predictors:
            mean = _scaled_sums(risk * change, level)[..., self.last] / at_risk
            return expected * change - until_its_time(hazard * mean)

        expected = until_its_time(hazard)
        return Derivatives(expected - self.weight * self.truth, expected, times)

    def _risks(self, eta: Predictors) -> tuple[Predictors, Predictors, Predictors]:
        """The largest predictor in each row's risk set, and in that unit the risks of the row and the set.

        With one unit for all rows, a feature that orders the times well would underflow.
        """
        xp = eta.__array_namespace__()
        eta = xp.where(self.weight > 0, eta, _NEVER)
        level = _running(lambda own, earlier, _: xp.maximum(own, earlier), eta)[..., self.last]
        risk = self.weight * xp.exp(eta - level)
        return level, risk, xp.where(self.weight > 0, _scaled_sums(risk, level)[..., self.last], 1)


Loss = Squared | Logistic | Softmax | Cox


def loss_of(target: Target, weight: Float[np.ndarray, " padded"]) -> Loss:
    """In the weights' type and length. Survival times must be in falling order."""
    n_rows, values = len(target.values), target.values

    def as_truth(columns: np.ndarray) -> np.ndarray:
        return np.pad(columns.reshape(n_rows, -1).T, ((0, 0), (0, len(weight) - n_rows))).astype(weight.dtype)

    if target.events is not None:
        rising = np.pad(-values, (0, len(weight) - n_rows), constant_values=np.inf)
        first, after = (np.searchsorted(rising, rising, side).astype(np.int32) for side in ("left", "right"))
        return Cox(as_truth(target.events), weight, first, after - 1)
    if len(target.classes) > 2:
        return Softmax(as_truth(values[:, None] == np.arange(len(target.classes))), weight)
    if target.classes or target.is_multilabel:
        return Logistic(as_truth(2 * values - 1), weight)
    return Squared(as_truth(in_units(values)[0]), weight)


def _scaled_sums(values: Predictors, level: Predictors) -> Predictors:
    """For each i, the sum over j <= i of values[j] exp(level[j] - level[i]). The level never falls."""
    xp = values.__array_namespace__()

    def add(own: Predictors, earlier: Predictors, shift: int) -> Predictors:
        return own + earlier * xp.exp(xp.minimum(xp.roll(level, shift, axis=-1) - level, 0))

    return _running(add, values)


def _running(combine: Callable[[Predictors, Predictors, int], Predictors], values: Predictors) -> Predictors:
    """A scan along the rows in log n steps (Hillis and Steele, 1986)."""
    xp, n_rows = values.__array_namespace__(), values.shape[-1]

    def double(turn: int, values: Predictors) -> Predictors:
        combined = combine(values, xp.roll(values, shift := 1 << turn, axis=-1), shift)
        return xp.where(xp.arange(n_rows) >= shift, combined, values)

    return fori_loop((n_rows - 1).bit_length(), double, values)
