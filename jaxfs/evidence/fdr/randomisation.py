"""The test of one feature's residuals against the target's, with a batch of permutations at a time.

For a column R of the feature's residuals and a column r of the target's, over n rows:

    z² = (Σ R r)² / max(Σ R² r², Σ R² Σ r² / n)

The first variance allows for noise of uneven size (DiCiccio and Romano, 2017), and the second for rare
categories and classes. The statistic is Σ max(0, z² - charge) over all such pairs. A number's trend and its
single bend have a lower charge than its rougher columns, since most effects are simple.
In the variances and the permutations, r is divided by √(1 - leverage), which undoes the fit's shrinking.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxfs._utils.sizes import ceil_div, padded, power_of_two_from
from jaxfs.core.algorithm import AnyArray
from jaxfs.core.programs import jit

_FEWEST_COLUMNS = 8
_N_SMOOTH, _CHARGE, _ROUGH_CHARGE = 2, 1.5, 5.0
_TIE_BREAK = 0.001  # or all weak features would have a statistic of 0 and a p-value of 1
_BATCH_CELLS, _LARGEST_BATCH = 2**20, 1024
_SERIAL_ERRORS = 2  # standard errors, beyond which the correlation of neighbouring products counts
_ENOUGH = 50  # permutations that do as well, which give a p-value to within a seventh


class Residuals(NamedTuple):
    feature: Float[AnyArray, "w n"]
    target: Float[AnyArray, "k n"]
    charge: Float[AnyArray, " w"]

    @classmethod
    def of(cls, feature: np.ndarray, target: np.ndarray, is_nominal: bool) -> "Residuals":
        """Padded, so that most features share one program."""
        width = max(_FEWEST_COLUMNS, power_of_two_from(len(feature)))
        charge = np.where(is_nominal | (np.arange(width) < _N_SMOOTH), _CHARGE, _ROUGH_CHARGE).astype(
            np.float32
        )
        return cls(padded(standardised(feature), width, feature.shape[1]), standardised(target), charge)

    def statistic(self, shrinkage: Float[np.ndarray, " n"], in_order: bool) -> float:
        """`shrinkage` is what the target's residuals were divided by.

        With `in_order`, the variances allow for neighbouring rows that are alike.
        """
        feature, target, charge = (np.asarray(each, float) for each in self)
        sums, variance, n_rows = target * shrinkage @ feature.T, target**2 @ feature.T**2, target.shape[1]
        sums /= np.sqrt(_serial_inflation(feature, target)) if in_order else 1
        return float(_statistic(sums[:, None], variance[:, None], charge, n_rows)[0])


def _serial_inflation(
    feature: Float[np.ndarray, "w n"], target: Float[np.ndarray, "k n"]
) -> Float[np.ndarray, "k w"]:
    """Of the variance of the products' sum, if both are autoregressions (Bartlett, 1935). It is mostly 1."""
    # On rows that are sorted by the target, a useful feature's own effect would pass for a series.
    noise = standardised(feature - (target.T @ np.linalg.lstsq(target.T, feature.T)[0]).T)
    product = np.outer(*(np.mean(each[:, 1:] * each[:, :-1], axis=1) for each in (target, noise)))
    return np.where(product > _SERIAL_ERRORS / target.shape[1] ** 0.5, (1 + product) / (1 - product), 1)


def standardised(residuals: Float[np.ndarray, "k n"]) -> Float[np.ndarray, "k n"]:
    """Those of unit vectors, with a mean square of 1, or 0 where nothing but rounding is left."""
    square = (residuals**2).sum(axis=1, keepdims=True)
    return (residuals / np.sqrt(np.where(square > 1e-10, square / residuals.shape[1], np.inf))).astype(
        np.float32
    )


def p_values(
    tests: Sequence[Residuals], statistics: Float[np.ndarray, " tests"], most: int, seed: int
) -> Float[np.ndarray, " tests"]:
    """A test stops once its p-value is plain (Besag and Clifford, 1991), or after `most` permutations."""
    n_as_good, n_drawn, is_open = np.zeros(len(tests)), np.zeros(len(tests)), statistics > 0
    if is_open.any():
        rng, n_rows, tests = np.random.default_rng(seed), tests[0].target.shape[1], jax.device_put(tests)
        size = int(np.clip(_BATCH_CELLS // tests[0].target.size, 8, _LARGEST_BATCH))
        for _ in range(ceil_div(most, size)):
            orders = jax.device_put(
                rng.permuted(np.tile(np.arange(n_rows, dtype=np.int32), (size, 1)), axis=1)
            )
            counts = [
                _count(tests[i], orders, np.float32(statistics[i])) for i in np.flatnonzero(is_open).tolist()
            ]
            n_as_good[is_open] += jax.device_get(counts)
            n_drawn[is_open] += size
            if not (is_open := is_open & (n_as_good < _ENOUGH)).any():
                break
    return (1 + n_as_good) / (1 + n_drawn)


@jit
def _count(test: Residuals, orders: Int[Array, "b n"], observed: Float[Array, ""]) -> Int[Array, ""]:
    target = test.target[:, orders]
    with jax.default_matmul_precision("highest"):
        null = _statistic(
            target @ test.feature.T, target**2 @ test.feature.T**2, test.charge, orders.shape[1]
        )
    return (null >= observed * (1 - 1e-4)).sum()


def _statistic(
    sums: Float[AnyArray, "k b w"],
    variance: Float[AnyArray, "k b w"],
    charge: Float[AnyArray, " w"],
    n_rows: int,
) -> Float[AnyArray, " b"]:
    squares = sums**2 / variance.clip(min=n_rows)
    return ((squares - charge[None, None]).clip(min=0) + _TIE_BREAK * squares).sum(axis=(0, 2))
