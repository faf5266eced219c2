"""The independent units that features are tested on: rows, the means of groups, or a series' innovations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import linalg, signal, sparse

from jaxfs.data.aliases import Rows
from jaxfs.data.basis import Basis
from jaxfs.data.dataset import Dataset
from jaxfs.evidence.fdr.distillation import ForwardSelection, Outputs, residuals
from jaxfs.evidence.fdr.randomisation import standardised
from jaxfs.evidence.series import TREND_DEGREE, time_steps, trend, whitening_filter

_FEWEST_STEPS = 50  # of a series whose steps have several rows, for their means to be the units
_ESTIMATED = 0.95  # shrinks the evidence of groups or a filter that were found, and so may be a little off


@dataclass(frozen=True)
class Units:
    groups: Rows | None
    whitening: Float[np.ndarray, " lags"] | None = None
    periods: Rows | None = None  # whose means are taken off first
    shrinkage: float = 1.0  # of a statistic's sums, for the degrees of freedom that all this takes

    @classmethod
    def of(cls, dataset: Dataset, basis: Basis, outputs: Outputs) -> Self:
        """In a series, columns get the filter that whitens the target's noise (Cochrane and Orcutt, 1949).

        Features that only drift with the target would hide some of that noise. So it is found from the
        changes between steps, where they explain nothing.
        """
        (groups, time, _), steps, target = dataset.dependence, time_steps(dataset), dataset.target
        has_periods = time is not None and 2 * len(np.unique(time)) <= len(time)
        if has_periods and (steps is None or steps.max() < _FEWEST_STEPS):
            periods = pd.factorize(time)[0]
            return cls(
                groups, None, periods, 1 if groups is not None else (1 - periods.max() / len(periods)) ** 0.5
            )
        is_sorted = time is None and np.count_nonzero(np.diff(target.values.T)) < len(target.classes)
        if steps is None or is_sorted:  # the filter would leave nothing of classes that come one by one
            return cls(groups, shrinkage=1 if groups is dataset.stated.groups else _ESTIMATED)
        changes, left = cls(steps, np.array([1, -1])).reduced(basis, outputs)
        noise = residuals(left, changes.columns[ForwardSelection(changes).controls(left)]).cumsum(axis=1)
        whitening = whitening_filter(noise - trend(noise))
        return cls(
            steps, whitening, None, _ESTIMATED / np.sqrt(1 + (len(whitening) + TREND_DEGREE) / noise.shape[1])
        )

    def reduced(self, basis: Basis, outputs: Outputs) -> tuple[Basis, Outputs]:
        if not len(outputs := linalg.orth(self(outputs).T).T):
            raise ValueError(
                "Nothing is left to test: all groups have the same mean target, or it depends on time alone. "
                "For matched sets, give the set as a nominal column, and not as groups."
            )
        return replace(basis, columns=self(basis.columns)), outputs

    def __call__(self, values: Float[np.ndarray, "k n"]) -> Float[np.ndarray, "k units"]:
        """Both have a mean of 0 and a norm of 1, but the result is 0 where all units are alike."""
        if self.groups is None and self.periods is None:
            return values
        if self.periods is not None:
            values = values - _means(values, self.periods)[:, self.periods]
        if self.groups is not None:
            values = _means(values, self.groups)
        if self.whitening is not None:
            values = signal.lfilter(self.whitening, 1, values - trend(values))[:, len(self.whitening) - 1 :]
        return standardised(values - values.mean(axis=1, keepdims=True)) / np.float32(values.shape[1] ** 0.5)


def _means(values: Float[np.ndarray, "k n"], groups: Rows) -> Float[np.ndarray, "k groups"]:
    shares = sparse.csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    return (shares @ values.T).T
