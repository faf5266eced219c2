"""The entropies of pairs of discrete columns, from their tables of counts.

As in Weka, gaps are spread over the table. K[a, b] counts the rows where both are known, u[b] those that
lack A, v[a] those that lack B, and z those that lack both; p is a column's distribution where it is known:

    T[a, b] = K[a, b] + p[a] u[b] + v[a] p[b] + z K[a, b] / ΣK
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.special import entr

from jaxfs.filters.discretisation import Symbols

_ROUNDING = 1e-12


class Entropies(NamedTuple):
    """In bits, of some columns A against all columns B of a table."""

    of_a: Float[np.ndarray, "a b"]
    of_b: Float[np.ndarray, "a b"]
    joint: Float[np.ndarray, "a b"]

    @property
    def gain(self) -> Float[np.ndarray, "a b"]:
        gain = self.of_a + self.of_b - self.joint
        return np.where(gain > _ROUNDING, gain, 0)

    @property
    def gain_ratio(self) -> Float[np.ndarray, "a b"]:
        return self.gain / np.maximum(self.of_b, _ROUNDING)

    @property
    def symmetric_uncertainty(self) -> Float[np.ndarray, "a b"]:
        return 2 * self.gain / np.maximum(self.of_a + self.of_b, _ROUNDING)


class Indicators:
    """A slot for each symbol of each column that varies. If there are gaps, each first slot is for them."""

    def __init__(self, symbols: Symbols) -> None:
        lowest, highest = symbols.min(axis=0), symbols.max(axis=0)
        self.varies, self.has_gaps = lowest < highest, bool(lowest.min() < 0)
        self.widths = np.where(self.varies, highest.astype(np.int32) + 1 + self.has_gaps, 0)
        widths = self.widths[self.varies]
        self.starts, self.column = widths.cumsum() - widths, np.repeat(np.arange(len(widths)), widths)
        slots = symbols[:, self.varies] + (self.starts + self.has_gaps).astype(np.int32)
        rows = np.arange(len(slots) + 1) * len(widths)
        self.matrix = sparse.csr_matrix(
            (np.ones(slots.size, np.int32), slots.ravel(), rows), (len(slots), len(self.column))
        )


def entropies(a: Indicators, b: Indicators, missing_separate: bool) -> Entropies:
    """All three are 0 where either column is constant, since the pair then shares nothing."""
    found = np.zeros((3, len(a.varies), len(b.varies)))
    if a.varies.any() and b.varies.any():
        counts = (a.matrix.T.tocsr() @ b.matrix).toarray()
        shares = counts / a.matrix.shape[0]
        if not missing_separate and (a.has_gaps or b.has_gaps):
            shares = _with_gaps_spread(shares, a, b)
        found[:, np.flatnonzero(a.varies)[:, None], np.flatnonzero(b.varies)] = [
            _down(entr(_across(shares, b)), a),
            _across(entr(_down(shares, a)), b),
            _down(_across(entr(shares), b), a),
        ]
    return Entropies(*found / np.log(2))


def _with_gaps_spread(
    shares: Float[np.ndarray, "slots_a slots_b"], a: Indicators, b: Indicators
) -> Float[np.ndarray, "slots_a slots_b"]:
    is_gap_a, is_gap_b = (np.isin(np.arange(len(s.column)), s.starts) & s.has_gaps for s in (a, b))
    p_a = _where_known(_across(shares, b)[:, 0] * ~is_gap_a, a)
    p_b = _where_known(_down(shares, a)[0] * ~is_gap_b, b)
    known = shares * np.outer(~is_gap_a, ~is_gap_b)
    lack_a, lack_b = shares[a.starts] * a.has_gaps, shares[:, b.starts] * b.has_gaps
    lack_both, both_known = lack_a[:, b.starts] * b.has_gaps, _down(_across(known, b), a)
    spread = known * (1 + lack_both / np.maximum(both_known, _ROUNDING))[np.ix_(a.column, b.column)]
    spread += p_a[:, None] * (lack_a * ~is_gap_b)[a.column] + (lack_b * ~is_gap_a[:, None])[:, b.column] * p_b
    spread[np.ix_(a.starts, b.starts)] += lack_both * (both_known == 0)  # with nowhere to go, they stay
    return spread


def _where_known(shares: Float[np.ndarray, " slots"], side: Indicators) -> Float[np.ndarray, " slots"]:
    return shares / np.bincount(side.column, shares)[side.column]


def _down(cells: Float[np.ndarray, "slots any"], a: Indicators) -> Float[np.ndarray, "a any"]:
    return sum_slots(cells, a.column)


def _across(cells: Float[np.ndarray, "any slots"], b: Indicators) -> Float[np.ndarray, "any b"]:
    return sum_slots(cells.T, b.column).T


def sum_slots(
    cells: Float[np.ndarray, "slots any"], column: Int[np.ndarray, " slots"]
) -> Float[np.ndarray, "columns any"]:
    """Add up the rows that belong to each column. On short runs, this is far faster than `reduceat`."""
    return sparse.csr_matrix((np.ones(len(column)), (column, np.arange(len(column))))) @ cells
