"""Columns as filters and trees read them: numbers as they are, categories as codes, and gaps left open."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs._checks import Columns, resolve_columns
from jaxfs.data.features import (
    as_frame,
    category_cells,
    column_names,
    holds_numbers,
    nominal_columns,
    numbers_of,
)


class Schema:
    """The kinds and categories of a table's columns. `nominal` names columns of numbers that are codes.

    A categorical column has the categories that it declares, in their order. Any other has those that it
    holds, sorted.
    """

    def __init__(self, X: Any, nominal: Columns | None = None) -> None:
        frame = as_frame(X)
        self.names = column_names(frame)
        self.nominal: Bool[np.ndarray, " d"] = nominal_columns(frame)
        self.nominal[resolve_columns("nominal", nominal, self.names)] = True
        self.categories = {int(j): _categories_of(frame.iloc[:, j]) for j in np.flatnonzero(self.nominal)}

    @property
    def n_categories(self) -> Int[np.ndarray, " d"]:
        """0 for a column of numbers."""
        return np.array([len(self.categories.get(j, ())) for j in range(len(self.names))])

    def encode(self, X: Any) -> Float[np.ndarray, "n d"]:
        """In float64, with NaN for a gap and for an unknown category."""
        frame = as_frame(X)
        numbers = numbers_of(frame, self.nominal)
        if not self.categories:
            return numbers
        values = np.empty(frame.shape)
        values[:, ~self.nominal] = numbers
        for j, categories in self.categories.items():
            codes = categories.get_indexer(pd.Index(category_cells(frame.iloc[:, j]), object))
            values[:, j] = np.where(codes < 0, np.nan, codes)
        return values


def _categories_of(column: pd.Series) -> pd.Index:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Index(column.cat.categories, object)
    held = list(category_cells(column).dropna().unique())
    return pd.Index(sorted(held, key=None if holds_numbers(column) else str), object)
