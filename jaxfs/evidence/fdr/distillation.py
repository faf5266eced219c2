"""What the other features say of the target, and of one feature: forward selection in a basis."""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int
from scipy import stats

from jaxfs.core.evaluator import Mask
from jaxfs.data.basis import Basis

Outputs = Float[np.ndarray, "k n"]  # orthonormal, with a mean of 0
Controls = Int[np.ndarray, " controls"]  # columns of the basis

_FALSE_ENTRIES = 0.2  # the features that may enter by chance
_FURTHER_COLUMN = 0.05  # the p-value at which a feature that has entered gains a column
_LEAST_NORM = 1e-4  # squared, of what the controls leave of a column
_MOST_CONTROLS, _MOST_STEPS, _CACHED_CELLS = 256, 64, 2**25


class ForwardSelection:
    """Orthogonal least squares on products of columns, which the selections for all features share."""

    def __init__(self, basis: Basis) -> None:
        self._basis, (n_columns, self._n_rows) = basis, basis.columns.shape
        cache = lru_cache(max(_MOST_CONTROLS, _CACHED_CELLS // max(1, n_columns)))
        self._products = cache(lambda column: basis.columns @ basis.columns[column])
        # A feature's first column is its linear trend, and has half of its share of the chance to enter.
        is_first = np.diff(basis.feature, prepend=-1) > 0
        share = np.where(is_first, 0.5, 0.5 / np.maximum(1, basis.widths - 1)[basis.feature])
        self._to_enter = np.minimum(_FURTHER_COLUMN, _FALSE_ENTRIES * share / basis.n_features)
        self._thresholds = lru_cache(None)(self._thresholds_of)

    def controls(self, outputs: Outputs, without: int | None = None, patience: int = 0) -> Controls:
        """The columns that explain the outputs, but for those of one feature.

        Weak effects may show only once others are in, so it tries `patience` steps beyond the best so far.
        """
        feature, (thresholds, further) = self._basis.feature, self._thresholds(len(outputs))
        thresholds = np.where(feature == without, np.inf, thresholds)
        products = outputs.astype(np.float32) @ self._basis.columns.T
        norms, left = np.ones(len(feature), np.float32), np.ones((len(outputs), 1))
        factor = np.empty((min(_MOST_CONTROLS, self._n_rows // 4), len(feature)), np.float32)
        chosen: list[int] = []
        totals = [0.0]  # twice the log likelihood ratio, less the thresholds
        for step in range(len(factor)):
            gains = (products**2 / left).sum(axis=0) / np.where(norms > _LEAST_NORM, norms, np.inf)
            excess = gains * (self._n_rows - 1 - step) - thresholds
            best = int(excess.argmax())
            if not gains[best] or (excess[best] <= 0 and step - np.argmax(totals) >= patience):
                break
            totals.append(totals[-1] + excess[best])
            factor[step] = (self._products(best) - factor[:step, best] @ factor[:step]) / norms[best] ** 0.5
            explained = products[:, best, None] / norms[best] ** 0.5
            products -= explained * factor[step]
            norms -= factor[step] ** 2
            left = np.maximum(left - explained**2, 1e-6)
            thresholds[feature == feature[best]] = further
            chosen.append(best)
        return np.array(chosen[: np.argmax(totals)], int)

    def _thresholds_of(self, n_outputs: int) -> tuple[Float[np.ndarray, " e"], float]:
        chances, which = np.unique(self._to_enter, return_inverse=True)
        return stats.chi2.isf(chances, n_outputs)[which], stats.chi2.isf(_FURTHER_COLUMN, n_outputs)


def all_controls(
    basis: Basis, nominal: Mask, of_target: Controls, of_feature: Controls
) -> Float[np.ndarray, "c n"]:
    """What a confounder leaves in both residuals would pass for an effect.

    So a feature that explains both enters in full: with all its categories, or with a step at many quantiles.
    """
    shared = np.intersect1d(basis.feature[of_target], basis.feature[of_feature])
    n_rows, numeric = basis.columns.shape[1], shared[~nominal[shared]]
    in_full = np.flatnonzero(np.isin(basis.feature, shared[nominal[shared]]))
    parts = [basis.columns[np.unique(np.concatenate([of_target, of_feature, in_full]))]]
    n_steps = int(min(n_rows**0.5, n_rows / 8 / max(1, len(numeric)), _MOST_STEPS))
    for j in numeric:
        trend = basis.of_feature(j)[0]
        steps = (
            trend > np.unique(np.quantile(trend, np.arange(1, n_steps) / n_steps, method="lower"))[:, None]
        )
        parts.append((steps - steps.mean(axis=1, keepdims=True)) / n_rows**0.5)
    return np.vstack(parts)


def residuals(
    values: Float[np.ndarray, "k n"], controls: Float[np.ndarray, "c n"]
) -> Float[np.ndarray, "k n"]:
    """Of least squares, in float64."""
    controls = controls.astype(float)
    return values - values @ controls.T @ _inverse_gram(controls) @ controls


def unshrunk_residuals(
    outputs: Outputs, controls: Float[np.ndarray, "c n"]
) -> tuple[Float[np.ndarray, "k n"], Float[np.ndarray, " n"]]:
    """The residuals over each row's shrinkage, √(1 - leverage); and that shrinkage."""
    controls = controls.astype(float)
    leverage = 1 / controls.shape[1] + (_inverse_gram(controls) @ controls * controls).sum(axis=0)
    shrinkage = np.sqrt(np.maximum(1 - leverage, _LEAST_NORM))
    return residuals(outputs, controls) / shrinkage, shrinkage


def _inverse_gram(controls: Float[np.ndarray, "c n"]) -> Float[np.ndarray, "c c"]:
    return np.linalg.pinv(controls @ controls.T, 1e-10, hermitian=True)
