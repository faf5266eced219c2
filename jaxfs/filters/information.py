"""The entropies of pairs of discrete columns, from their tables of counts.

As in Weka, missing values are spread over the table. K[a, b] counts the rows where both are known, u[b] those
that lack A, v[a] those that lack B, and z those that lack both; p is a column's distribution where known:

    T[a, b] = K[a, b] + p[a] u[b] + v[a] p[b] + z K[a, b] / ΣK
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.special import entr

from jaxfs.data.features import one_hot
from jaxfs.filters.discretisation import Symbols

Shares = Float[np.ndarray, "slots_a slots_b"]  # of the rows, for each pair of symbols
BySlot = Float[np.ndarray, "slots any"]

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
    """The one-hot coding of the columns that vary. If any value is missing, each first slot is for those."""

    def __init__(self, symbols: Symbols) -> None:
        lowest, highest = symbols.min(axis=0), symbols.max(axis=0)
        self.varies, self.has_missing = lowest < highest, bool(lowest.min() < 0)
        self.widths = np.where(self.varies, highest.astype(np.int32) + 1 + self.has_missing, 0)
        widths, codes = self.widths[self.varies], symbols[:, self.varies].astype(np.int32) + self.has_missing
        self.matrix, self.column = one_hot(codes, widths)
        self.starts, shares = widths.cumsum() - widths, self.matrix.sum(axis=0).A1 / len(symbols)
        self.entropy = np.bincount(self.column, entr(shares))  # in nats


def entropies(a: Indicators, b: Indicators, missing_separate: bool = False) -> Entropies:
    """All three are 0 where either column is constant, since the pair then shares nothing."""
    found = np.zeros((3, len(a.varies), len(b.varies)))
    if a.varies.any() and b.varies.any():
        counts, n_rows = a.matrix.T.tocsr() @ b.matrix, a.matrix.shape[0]
        if missing_separate or not (a.has_missing or b.has_missing):
            # The counts stay sparse, as a column may have a symbol for every row. `toarray` adds them up.
            terms, rows = entr(np.arange(n_rows + 1) / n_rows), counts.indptr[[*a.starts, -1]]
            joint = sparse.csr_matrix((terms.take(counts.data), b.column.take(counts.indices), rows))
            of_a, of_b, joint = a.entropy[:, None], b.entropy, joint.toarray()
        else:
            shares = _with_missing_spread(counts.toarray() / n_rows, a, b)
            of_a, of_b = _down(entr(_across(shares, b)), a), _across(entr(_down(shares, a)), b)
            joint = _down(_across(entr(shares), b), a)
        found[np.ix_(range(3), a.varies, b.varies)] = np.broadcast_arrays(of_a, of_b, joint)
    return Entropies(*found / np.log(2))


def _with_missing_spread(shares: Shares, a: Indicators, b: Indicators) -> Shares:
    known_a, known_b = (~(np.isin(np.arange(len(s.column)), s.starts) & s.has_missing) for s in (a, b))
    p_a = _where_known(_across(shares, b)[:, 0] * known_a, a)
    p_b = _where_known(_down(shares, a)[0] * known_b, b)
    known = shares * np.outer(known_a, known_b)
    lack_a, lack_b = shares[a.starts] * a.has_missing, shares[:, b.starts] * b.has_missing
    lack_both, both_known = lack_a[:, b.starts] * b.has_missing, _down(_across(known, b), a)
    spread = known * (1 + lack_both / np.maximum(both_known, _ROUNDING))[np.ix_(a.column, b.column)]
    spread += p_a[:, None] * (lack_a * known_b)[a.column] + (lack_b * known_a[:, None])[:, b.column] * p_b
    spread[np.ix_(a.starts, b.starts)] += lack_both * (both_known == 0)  # with nowhere to go, they stay
    return spread


def _where_known(shares: Float[np.ndarray, " slots"], side: Indicators) -> Float[np.ndarray, " slots"]:
    return shares / np.bincount(side.column, shares)[side.column]


def _down(cells: BySlot, a: Indicators) -> Float[np.ndarray, "a any"]:
    return sum_slots(cells, a.column)


def _across(cells: Float[np.ndarray, "any slots"], b: Indicators) -> Float[np.ndarray, "any b"]:
    return sum_slots(cells.T, b.column).T


def sum_slots(cells: BySlot, column: Int[np.ndarray, " slots"]) -> Float[np.ndarray, "columns any"]:
    """Add up the rows that belong to each column. On short runs, this is far faster than `reduceat`."""
    return sparse.csr_matrix((np.ones(len(column)), (column, np.arange(len(column))))) @ cells
