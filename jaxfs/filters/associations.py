"""What CFS needs of a table: how far each feature goes with the target, and with the others (Hall, 1999).

With classes, that is the symmetric uncertainty of the discretised columns. In regression, it is the size
of Pearson's correlation, once missing values are filled with the mean or the mode. A nominal column then has
the mean correlation of its categories' indicators, weighed by their frequencies, and two such columns by
their joint frequencies. Like Weka, both count a constant feature as wholly redundant.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike
from jaxfs.data.features import Numbers, one_hot
from jaxfs.data.names import Columns
from jaxfs.data.unscaled import encoded_blocks
from jaxfs.filters.discretisation import Labels, discretise
from jaxfs.filters.information import Indicators, entropies, sum_slots
from jaxfs.filters.scaling import units_of

Some = Int[np.ndarray, " some"]
Slots = tuple[np.ndarray | sparse.csc_matrix, Int[np.ndarray, " slots"]]  # the coding, and their columns

_LEAST_UNCERTAINTY, _LEAST_CORRELATION = 1e-6, 1e-12
_FEW_CATEGORIES = 256
_BLOCK_CELLS, _MOST_CELLS = 2**22, 2**24


class Associations:
    relevance: Float[np.ndarray, " d"]  # with the target
    deviation: Float[np.ndarray, " d"]  # what Weka weighs a feature by
    widths: Int[np.ndarray, " d"]  # the slots that a feature takes in a table of pairs

    def redundancy(self, columns: Some) -> Float[np.ndarray, "some d"]:
        """These features against all, in float32, as Weka keeps them."""
        rows = np.ones((len(columns), len(self.widths)), np.float32)
        varied = np.flatnonzero(self.widths[columns])
        block = self.widths[columns[varied]].cumsum() * self.widths.sum() // _BLOCK_CELLS
        for some in np.split(varied, 1 + np.flatnonzero(np.diff(block))) if len(varied) else ():
            rows[some] = self._between(columns[some])
        rows[np.arange(len(columns)), columns] = 1
        return rows

    def check_widths(self, names: Sequence[str]) -> None:
        widest = int(self.widths.argmax())
        if self.widths[widest] > _FEW_CATEGORIES and self.widths[widest] * self.widths.sum() > _MOST_CELLS:
            raise ValueError(
                f"Column {names[widest]!r} has about {self.widths[widest]} categories, which is too many "
                "to correlate. If it identifies the rows, drop it."
            )

    def _between(self, columns: Some) -> Float[np.ndarray, "some d"]:
        raise NotImplementedError


class Uncertainties(Associations):
    def __init__(self, X: TableLike, labels: Labels, nominal: Columns | None, missing_separate: bool) -> None:
        self._symbols, self._missing_separate = discretise(X, labels, nominal), missing_separate
        self._indicators = Indicators(self._symbols)
        [with_classes] = self._against_all(labels[:, None], instead_of_zero=0)
        self.relevance, self.deviation = with_classes.astype(np.float32), np.ones(len(with_classes))
        self.widths = self._indicators.widths.astype(int)

    def _between(self, columns: Some) -> Float[np.ndarray, "some d"]:
        return self._against_all(self._symbols[:, columns], instead_of_zero=1)

    def _against_all(self, symbols: np.ndarray, instead_of_zero: float) -> Float[np.ndarray, "some d"]:
        found = entropies(Indicators(symbols), self._indicators, self._missing_separate)
        shared = found.symmetric_uncertainty
        return np.where(shared < _LEAST_UNCERTAINTY, instead_of_zero, shared)


class Correlations(Associations):
    """A column of numbers takes one slot, centred, and a nominal one has a slot for each indicator."""

    def __init__(
        self, X: TableLike, target: Float[np.ndarray, " n"], nominal: Columns | None, missing_separate: bool
    ) -> None:
        centred = (_centred(*block) for block in encoded_blocks(X, nominal))
        values, units, self._nominal = map(np.hstack, zip(*centred, strict=True))
        self._slots, self._column = _slots(values, self._nominal, missing_separate)
        self.widths = np.bincount(self._column)
        self._is_indicator = self._nominal[self._column]
        mean_square = row_norms(self._slots.T, squared=True) / len(values)
        self._mean = mean_square * self._is_indicator
        self._share = np.where(self._is_indicator, self._mean, 1)
        self._spread = np.sqrt(mean_square - self._mean**2)

        deviation = np.sqrt(np.bincount(self._column, self._share * self._spread**2))
        self.deviation = np.where(deviation > 0, deviation * units, 1)
        target = target / units_of(target)
        covariance = (target - target.mean()) @ self._slots / len(values)
        correlation = _ratio(covariance, self._spread * target.std(), if_constant=0)
        self.relevance = np.bincount(self._column, self._share * correlation).astype(np.float32)

    def _between(self, columns: Some) -> Float[np.ndarray, "some d"]:
        some = np.flatnonzero(np.isin(self._column, columns))
        products = safe_sparse_dot(self._slots[:, some].T, self._slots, dense_output=True)
        products /= self._slots.shape[0]
        mean, spread, share = (np.outer(each[some], each) for each in (self._mean, self._spread, self._share))
        correlation = _ratio(products - mean, spread, if_constant=1)
        weight = np.where(np.outer(self._is_indicator[some], self._is_indicator), products, share)
        by_column = sum_slots((weight * correlation).T, self._column).T
        rows = (columns[:, None] == self._column[some]) @ by_column
        # Weka takes an exact 0 with a nominal column for 1. Against numbers, rounding mostly spares the pair.
        n_nominal = self._nominal[columns, None].astype(int) + self._nominal
        return np.where(rows <= np.array([-1, 0, _LEAST_CORRELATION])[n_nominal], 1, rows)


def _centred(values: Numbers, nominal: Mask) -> tuple[Numbers, Float[np.ndarray, " d"], Mask]:
    """Numbers less their mean, with 0 where they are missing, and their units. A constant is exactly 0."""
    units = np.where(nominal, 1, units_of(values))
    numbers = np.ma.masked_invalid(values / units)
    return np.where(nominal, values, (numbers - numbers.min(axis=0)).anom(axis=0).filled(0)), units, nominal


def _slots(values: Numbers, nominal: Mask, missing_separate: bool) -> Slots:
    """The one-hot coding of the categories that occur, and each slot's column. It overwrites `values`."""
    if not nominal.any():
        return values, np.arange(len(nominal))
    for j in np.flatnonzero(nominal):
        codes = np.nan_to_num(values[:, j] + 1).astype(int)
        if not missing_separate:
            codes[codes == 0] = np.bincount(codes[codes > 0], minlength=1).argmax()
        values[:, j] = np.unique(codes, return_inverse=True)[1]
    slots, column = one_hot(values, np.where(nominal, values.max(axis=0) + 1, 0).astype(int))
    return slots.tocsc(), column


def _ratio(covariance: np.ndarray, spreads: np.ndarray, if_constant: float) -> np.ndarray:
    ratio = np.full(spreads.shape, float(if_constant))
    return np.divide(abs(covariance), spreads, out=ratio, where=spreads > 0)
