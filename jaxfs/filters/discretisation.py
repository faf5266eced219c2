"""Cuts by the minimum description length (Fayyad and Irani, 1993), as Weka makes them.

A run of n sorted rows S is cut at the midpoint that leaves the least class entropy, the lowest among equals,
if the gain G exceeds (log₂ L + Δ) / n, where k counts the classes present and

    Δ = log₂(3^k - 2) - k H(S) + k₁ H(S₁) + k₂ H(S₂)

Both halves are then treated alike. L is the number of midpoints, as in Weka's filters; the paper has n - 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy.special import xlogy
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import gen_batches

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.features import Numbers
from jaxfs.data.frames import as_frame, record_columns
from jaxfs.data.names import Columns
from jaxfs.data.rows import check_aligned
from jaxfs.data.target import class_codes
from jaxfs.data.unscaled import UnscaledEstimator, encoded_blocks

Cuts = Float[np.ndarray, " cuts"]
Labels = Int[np.ndarray, " n"]
Places = Int[np.ndarray, " _"]  # in the sorted columns
Symbols = Int[np.ndarray, "n d"]  # each column's intervals or categories, from 0; -1 if missing

_BLOCK_COUNTS = 2**21
_TIE = 1e-12


@dataclass(kw_only=True, eq=False, repr=False)
class MDLDiscretizer(OneToOneFeatureMixin, TransformerMixin, UnscaledEstimator):
    """Turn each number into its interval, counted from 0, with cuts chosen to tell the classes apart.

    A value on a cut goes to the lower interval. Categories are numbered from 0, and a missing value or an
    unseen category gives NaN.

    Parameters
    ----------
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.
    classic : bool, default=False
        Use the stricter test of Fayyad and Irani (1993), as Weka's stand-alone discretiser does, in place of
        that of Weka's feature filters.

    Attributes
    ----------
    cuts_ : list of ndarray or None
        Each column's cuts in rising order, or None if it is nominal.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a frame with names that are all text.

    Examples
    --------
    >>> from jaxfs.filters import MDLDiscretizer
    >>> discretizer = MDLDiscretizer().fit([[1], [2], [3], [7], [8], [9]], [0, 0, 0, 1, 1, 1])
    >>> discretizer.cuts_
    [array([5.])]
    >>> discretizer.transform([[4], [6]]).tolist()
    [[0.0], [1.0]]
    """

    nominal: Columns | None = None
    classic: bool = False

    def fit(self, X: TableLike, y: TargetLike) -> Self:
        """Find each column's cuts.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            The table. It may hold text, categories and missing values.
        y : array-like of shape (n_samples,)
            The class of each row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_aligned(X=X, y=y)
        frame = as_frame(X)
        schema, labels = self._schema_of(frame), class_codes(y, len(frame), "MDLDiscretizer")
        cuts = find_cuts(schema.encode(frame), schema.nominal, labels, self.classic)
        record_columns(self, X)
        self._schema, self.cuts_ = schema, cuts
        return self

    def transform(self, X: TableLike) -> Numbers:
        """Replace each number by its interval, and each category by its code.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        codes : ndarray of shape (n_samples, n_features)
            Whole numbers from 0 as floats, with NaN for a missing value or an unseen category.
        """
        return intervals(self._encode(X), self.cuts_)


def discretise(X: TableLike, labels: Labels, nominal: Columns | None = None) -> Symbols:
    blocks = []
    for values, is_nominal in encoded_blocks(X, nominal):
        symbols = np.nan_to_num(intervals(values, find_cuts(values, is_nominal, labels)), nan=-1)
        blocks.append(symbols.astype(np.min_scalar_type(-2 - int(symbols.max()))))
    return np.hstack(blocks)


def intervals(values: Numbers, cuts: list[Cuts | None]) -> Numbers:
    columns = [x if at is None else np.searchsorted(at, x) for x, at in zip(values.T, cuts, strict=True)]
    return np.where(np.isnan(values), np.nan, np.stack(columns, axis=1))


def find_cuts(values: Numbers, nominal: Mask, labels: Labels, classic: bool = False) -> list[Cuts | None]:
    numeric = np.flatnonzero(~nominal)
    cuts: dict[int, Cuts] = {}
    width = max(1, _BLOCK_COUNTS // (len(labels) * (labels.max() + 1)))
    for block in gen_batches(len(numeric), width) if len(numeric) else ():
        columns = numeric[block]
        cuts.update(zip(columns, _cuts_of_block(values[:, columns].T, labels, classic), strict=True))
    return [cuts.get(j) for j in range(len(nominal))]


def _cuts_of_block(columns: Float[np.ndarray, "d n"], labels: Labels, classic: bool) -> list[Cuts]:
    """The sorted columns are laid end to end, so that each round tests the open runs of all of them."""
    order = np.argsort(columns, axis=1)
    rising = np.take_along_axis(columns, order, axis=1).ravel()
    below = np.zeros((len(rising) + 1, labels.max() + 1), np.int32)  # class counts before each place
    below[np.arange(1, len(below)), labels[order].ravel()] = 1
    np.cumsum(below, axis=0, out=below)
    steps = 1 + np.flatnonzero(rising[1:] > rising[:-1])
    firsts = np.arange(len(columns)) * len(labels)
    start, end, found = firsts, firsts + (~np.isnan(columns)).sum(axis=1), []
    while len(start):
        start, cut, end = _best_cuts(below, steps, start, end, classic)
        found.append(cut)
        start, end = np.concatenate([start, cut]), np.concatenate([cut, end])
    places = np.sort(np.concatenate(found))
    low, high = rising[places - 1], rising[places]
    # The midpoint of two neighbouring floats may round up to the higher.
    cuts = np.minimum(low / 2 + high / 2, np.nextafter(high, low))
    return np.split(cuts, np.searchsorted(places, firsts[1:]))


def _best_cuts(
    below: Int[np.ndarray, "places classes"], steps: Places, start: Places, end: Places, classic: bool
) -> Int[np.ndarray, "3 accepted"]:
    """The start, cut and end of each run that is worth cutting."""
    first = np.searchsorted(steps, start, side="right")
    n_steps = np.searchsorted(steps, end) - first
    start, end, first, n_steps = (each[n_steps > 0] for each in (start, end, first, n_steps))
    run, offsets, n_rows = np.repeat(np.arange(len(start)), n_steps), n_steps.cumsum() - n_steps, end - start
    places = steps[np.arange(len(run)) + (first - offsets)[run]]
    left_over = _bits(below[places] - below[start[run]]) + _bits(below[end[run]] - below[places])
    left_over /= n_rows[run]
    tied = np.flatnonzero(left_over <= np.minimum.reduceat(left_over, offsets)[run] + _TIE)
    best = tied[np.searchsorted(tied, offsets)]
    cut = places[best]

    counts = below[np.stack([end, cut, end])] - below[np.stack([start, start, cut])]
    entropy, k = _bits(counts) / counts.sum(axis=-1), np.count_nonzero(counts, axis=-1)
    delta = k[0] * np.log2(3) + np.log2(1 - 2 * 3.0 ** -k[0]) + [-1, 1, 1] @ (k * entropy)
    gain, cost = entropy[0] - left_over[best], np.log2(n_rows - 1 if classic else n_steps) + delta
    return np.stack([start, cut, end])[:, gain > np.maximum(cost / n_rows, _TIE)]


def _bits(counts: Int[np.ndarray, "*batch classes"]) -> Float[np.ndarray, "*batch"]:
    """The entropy of the counts, times their total."""
    total = counts.sum(axis=-1)
    whole = np.arange(total.max(initial=0) + 1)
    n_log_n = xlogy(whole, whole) / np.log(2)
    return n_log_n[total] - n_log_n[counts].sum(axis=-1)
