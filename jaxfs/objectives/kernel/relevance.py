"""Automatic relevance determination (Neal, 1996): the feature weights of a Gaussian process.

The rows' covariance is A = exp(-½ Σ_f w_f (a_f - b_f)²) + noise / row weight + shared S. S is 1 within a
group, and falls exponentially with the distance in a series. Since S explains what a subject's rows or
neighbours have in common, a feature earns nothing by identifying a subject or a moment. Adam climbs

    -(n k / 2) log tr(Yᵀ A⁻¹ Y) - (k / 2) log det A - penalty Σ_f √w_f

in the logarithms of w, noise and shared. That is the log marginal likelihood of the k outputs Y with their
scale solved for, and a concave penalty, under which one of two copies takes all the weight. One inverse gives
the gradient, and the error of each row when its unit is left out (Rasmussen and Williams, 2006, chapter 5).

Departs from those: each step takes a new sample of the rows, which is faster and overfits less. The algebra
runs on the host, where the shrinking number of features compiles nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import lapack

from jaxfs._utils.sizes import padded, power_of_two_from
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.programs import jit, quick_to_compile
from jaxfs.data.aliases import Rows
from jaxfs.data.dependence import Dependence
from jaxfs.data.features import spread
from jaxfs.data.outliers import without_wild_targets
from jaxfs.objectives.kernel.coordinates import Points

Parameters = Float[np.ndarray, " d+2"]  # the logarithms of the weights, the noise and the shared variance
Square = Float[np.ndarray, "b b"]

_BATCH, _BATCH_SHARE = 400, 0.7  # the most rows of a step
_N_BLOCKS, _LONGEST_BLOCK = 4, 500
_RARE_CLASS_SHARE = 0.1  # of a batch
_LEAST_NOISE, _LEAST_WEIGHT = 1e-3, 1e-9  # which float32 needs
_MEMORY = 0.05  # of a series, as a share of its length


@dataclass(frozen=True, eq=False)
class Relevance:
    x: Points
    feature: Int[np.ndarray, " e"]
    y: Float[np.ndarray, "n k"]  # centred, with a mean variance of 1
    weight: Float[np.ndarray, " n"]  # with a mean of 1
    chance: Float[np.ndarray, " n"]  # of being drawn
    dependence: Dependence
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        x: Points,
        feature: Int[np.ndarray, " e"],
        y: Float[np.ndarray, "n k"],
        are_classes: bool,
        weight: Float[np.ndarray, " n"],
        dependence: Dependence,
        seed: int = 0,
    ) -> Self:
        """y has a column for each class or target."""
        chance = np.ones(len(y))
        if are_classes:
            least = min(_RARE_CLASS_SHARE, 1 / y.shape[1])
            chance, y = np.maximum(1, least / (y @ y.mean(axis=0))), y[:, int(y.shape[1] == 2) :]
        else:
            y = without_wild_targets(y)
        y = y - np.average(y, axis=0, weights=chance * weight)
        y /= (
            np.sqrt(np.average(y**2, axis=0, weights=chance).mean() or 1)
            if are_classes
            else spread(y, "standard")
        )
        weight, rng = np.maximum(weight / weight.mean(), _LEAST_WEIGHT), np.random.default_rng(seed)
        return cls(x, feature, y.astype(np.float32), weight, chance / chance.sum(), dependence, rng)

    def start(self, width: int) -> Parameters:
        return np.log([*np.full(width, 0.5 / max(1, len(np.unique(self.feature)))), 0.3, 0.3])

    def among(self, features: Int[np.ndarray, " some"]) -> Self:
        is_in = np.isin(self.feature, features)
        return replace(self, x=self.x[:, is_in], feature=self.feature[is_in])

    def learnt(self, parameters: Parameters, n_steps: int, rate: float, penalty: float) -> Parameters:
        width = power_of_two_from(max(128, len(parameters)))
        batch = min(_BATCH, int(_BATCH_SHARE * len(self.y)) + 1)
        state = (np.zeros((), np.int32), *np.zeros((2, width), np.float32))
        for _ in range(n_steps):
            gradient = self._gradient(parameters, self.drawn(batch))
            gradient[:-2] -= penalty / 2 * np.exp(parameters[:-2] / 2)
            step, state = _update(padded(gradient.astype(np.float32), width), state)
            parameters = parameters + rate * np.asarray(step)[: len(parameters)]
        return parameters

    def drawn(self, n_rows: int) -> Rows:
        if n_rows >= len(self.y):
            return np.arange(len(self.y))
        return np.argpartition(self.rng.exponential(size=len(self.y)) / self.chance, n_rows)[:n_rows]

    def blocks(self) -> list[Rows]:
        """Samples on which to compare subsets."""
        rows = self.rng.permutation(self.drawn(_N_BLOCKS * _BATCH))
        return np.array_split(rows, 1 if len(rows) <= _LONGEST_BLOCK else -(-len(rows) // _BATCH))

    def losses(self, parameters: Parameters, rows: Rows, units: Rows | None) -> Float[np.ndarray, " b"]:
        """Each row's weighted squared error, when it is predicted from these rows without its unit."""
        inverse = self._inverse(parameters, rows, gaussian(points := self.points(parameters, rows), points))
        dual = inverse @ self.y[rows]
        if units is None:
            errors = dual / np.diag(inverse)[:, None]
        else:
            errors = np.linalg.solve(inverse * (units[rows, None] == units[rows]), dual)
        return self.weight[rows] * (errors**2).mean(axis=1)

    def importance(self, parameters: Parameters) -> Float[np.ndarray, " d"]:
        """What each feature adds to the mean squared distance."""
        return np.exp(parameters[:-2]) * np.bincount(self.feature, self._variances, len(parameters) - 2)

    def points(self, parameters: Parameters, rows: Rows) -> Points:
        return self.x[rows] * np.exp(parameters[self.feature] / 2).astype(np.float32)

    @cached_property
    def _variances(self) -> Float[np.ndarray, " e"]:
        return self.x.var(axis=0)

    def _shared(self, rows: Rows) -> Square | None:
        groups, time, is_serial = self.dependence
        parts = [] if groups is None else [groups[rows, None] == groups[rows]]
        if time is not None or is_serial:
            moment = rows / len(self.y) if time is None else time[rows] / (np.ptp(time) + 1)
            moment = (moment / _MEMORY).astype(np.float32)
            parts.append(np.exp(-np.abs(moment[:, None] - moment)))
        return np.array(parts, np.float32).mean(axis=0) if parts else None

    def _inverse(self, parameters: Parameters, rows: Rows, kernel: Square) -> Square:
        noise, shared = np.exp(parameters[-2:]).astype(np.float32)
        covariance = kernel.copy() if (among := self._shared(rows)) is None else kernel + shared * among
        covariance.flat[:: len(rows) + 1] += noise / self.weight[rows] + _LEAST_NOISE * (1 + shared)
        factor = lapack.spotrf(covariance.T, lower=1, overwrite_a=1)[0]
        lower = lapack.spotri(factor, lower=1, overwrite_c=1)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(rows) + 1] /= 2
        return inverse

    def _gradient(self, parameters: Parameters, rows: Rows) -> Parameters:
        points, y = self.points(parameters, rows), self.y[rows]
        inverse = self._inverse(parameters, rows, kernel := gaussian(points, points))
        dual = inverse @ y
        by_covariance = (dual * (y.size / max(np.vdot(dual, y), 1e-9))) @ dual.T - y.shape[1] * inverse
        shared = self._shared(rows)
        by_variances = [
            np.diag(by_covariance) @ (1 / self.weight[rows]),
            0 if shared is None else np.vdot(by_covariance, shared),
        ]
        by_covariance *= kernel
        by_row = by_covariance.sum(axis=1)
        by_coordinate = (points * (by_covariance @ points)).sum(axis=0) - by_row @ points**2
        by_weight = np.bincount(self.feature, by_coordinate, len(parameters) - 2)
        return np.nan_to_num(np.append(by_weight, np.exp(parameters[-2:]) * by_variances) / 2)


def gaussian(a: Points, b: Float[np.ndarray, "m e"]) -> Float[np.ndarray, "n m"]:
    """exp(-½ the squared distance), in the points' own precision, and with no slow denormal numbers."""
    exponent = a @ b.T
    exponent -= (a**2).sum(axis=1, keepdims=True) / 2
    exponent -= (b**2).sum(axis=1) / 2
    return np.exp(exponent.clip(-20, 0, out=exponent), out=exponent)


@partial(jit, compiler_options=lambda *_: quick_to_compile(optimised=False))
def _update(gradient: Parameters, state: tuple[AnyArray, ...]) -> tuple[Parameters, tuple[AnyArray, ...]]:
    """Adam's direction. The state is the count of steps and the two moments."""
    import optax  # which is slow to import

    direction, state = optax.scale_by_adam().update(gradient, optax.ScaleByAdamState(*state))
    return direction, tuple(state)
