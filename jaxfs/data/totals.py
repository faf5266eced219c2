"""A row that sums up the others, as a spreadsheet's last row often does."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs.data.written_numbers import LeavingOut

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|all|overall):?( \(.*\))?", re.IGNORECASE)
_COLUMNS_SEEN = 10  # of numbers, and of text
_FEWEST_TERMS = 5  # a row may be the sum of fewer by chance


@np.errstate(all="ignore")
def check_no_totals(frame: pd.DataFrame, leaving_out: LeavingOut = lambda _: None) -> None:
    """A word such as Total is not enough, since it may be a category. The row's numbers must agree."""
    is_numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    numbers, texts = (
        frame.iloc[:, np.flatnonzero(kind)[:_COLUMNS_SEEN]] for kind in (is_numeric, ~is_numeric)
    )
    values = numbers.to_numpy(float, na_value=np.nan)
    if rows := _sums(np.nan_to_num(values)) + [row for row in _labelled(texts) if _sums_up(values, row)]:
        remedy = f"leave it out with {flag}" if (flag := leaving_out(rows[0])) else "delete it"
        raise ValueError(
            f"Row {frame.index[rows[0]]} holds the totals or means of the other rows. "
            f"It is no sample, so {remedy}."
        )


def _sums(values: Float[np.ndarray, "n d"]) -> list[int]:
    """The rows that are the sum of all others in two columns or more, and in most that they fill."""
    largest = np.abs(values).argmax(axis=0)
    own = values[largest, np.arange(len(largest))]
    is_sum = np.isclose(own / values.sum(axis=0), 0.5, rtol=1e-3) & ((values == own).sum(axis=0) == 1)
    is_sum &= np.count_nonzero(values, axis=0) > _FEWEST_TERMS
    rows, counts = np.unique(largest[is_sum], return_counts=True)
    return rows[(counts >= 2) & (2 * counts > np.count_nonzero(values[rows], axis=1))].tolist()


def _labelled(texts: pd.DataFrame) -> list[int]:
    """The rows at either end that have such a word, which no other row has."""
    ends = [0, *range(len(texts))[-3:]]
    return [
        row
        for cells in [texts.index.to_flat_index(), *(column for _, column in texts.items())]
        for row, cell in zip(ends, cells.take(ends), strict=True)
        if isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip()) and cells.isin([cell]).sum() == 1
    ]


def _sums_up(values: Float[np.ndarray, "n d"], row: int) -> bool:
    """Whether at least half of its numbers are above all others, or near their mean."""
    own, rest = values[row], pd.DataFrame(np.delete(values, row, axis=0))
    agrees = (rest.max() < own) | np.isclose(own, rest.mean(), rtol=0.02, atol=0)
    return bool(agrees[~np.isnan(own)].mean() >= 0.5)
