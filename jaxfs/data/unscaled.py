"""Columns as filters and trees read them: numbers as they are, categories as codes, and gaps left open."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.data.features import (
    as_frame,
    category_cells,
    column_names,
    holds_numbers,
    names_and_length,
    nominal_columns,
    numbers_of,
)
from jaxfs.data.names import Columns, resolve_columns
from jaxfs.data.table import frames_of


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


def encoded_blocks(
    X: Any, nominal: Columns | None
) -> Iterator[tuple[Float[np.ndarray, "n some"], Bool[np.ndarray, " some"]]]:
    """A few columns at a time, and which of them are nominal."""
    names, _ = names_and_length(X)
    named = np.isin(np.arange(len(names)), resolve_columns("nominal", nominal, names))
    for block, frame in frames_of(X, names):
        by_position = frame.set_axis(range(frame.shape[1]), axis=1)  # names may be numbers, or repeat
        schema = Schema(by_position, np.flatnonzero(named[block]))
        yield schema.encode(frame), schema.nominal


def _categories_of(column: pd.Series) -> pd.Index:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Index(column.cat.categories, object)
    held = list(category_cells(column).dropna().unique())
    return pd.Index(sorted(held, key=None if holds_numbers(column) else str), object)
