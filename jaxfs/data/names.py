"""Columns that users give by name or by position."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Integral

import numpy as np
from jaxtyping import Bool, Int

from jaxfs.core.checks import unknown_name

Columns = int | str | Iterable[int | str | tuple[object, ...]]  # a tuple is a name of several levels


def resolve_columns(what: str, columns: Columns | None, names: Sequence[str]) -> Int[np.ndarray, " chosen"]:
    """The positions of one column or several, each given by position or by name."""
    if columns is None:
        return np.zeros(0, dtype=int)
    positions, (position_of, n_named) = [], _index(tuple(names))
    is_one = isinstance(columns, str) or (isinstance(columns, tuple) and str(columns) in position_of)
    for given in columns if isinstance(columns, Iterable) and not is_one else [columns]:
        column: object = str(given) if isinstance(given, tuple) else given
        if isinstance(column, str):
            if column not in position_of:
                raise unknown_name(f"column in {what}:", column, names)
            if n_named[column] > 1:
                raise ValueError(f"{what} names {column!r}, but several columns have that name.")
            positions.append(position_of[column])
        elif isinstance(column, bool) or not isinstance(column, Integral):
            raise ValueError(f"{what} takes column names or positions, not {column!r}.")
        elif position_of.get(str(column), column) != column:
            raise ValueError(
                f"In {what}, {column} is a column's name, not its position. Give names as text: '{column}'."
            )
        elif not 0 <= int(column) < len(names):
            raise ValueError(f"{what} holds position {column}, but the columns are 0 to {len(names) - 1}.")
        else:
            positions.append(int(column))
    return np.array(list(dict.fromkeys(positions)), dtype=int)


def nominal_mask(nominal: Columns | None, names: Sequence[str]) -> Bool[np.ndarray, " d"]:
    """Which columns the option `nominal` names, unless it is that mask already."""
    if isinstance(nominal, np.ndarray) and nominal.dtype == bool and nominal.shape == (len(names),):
        return nominal
    return np.isin(np.arange(len(names)), resolve_columns("nominal", nominal, names))


@lru_cache(maxsize=1)  # a wide table may have thousands of feature groups
def _index(names: tuple[str, ...]) -> tuple[dict[str, int], Counter[str]]:
    return {name: j for j, name in enumerate(names)}, Counter(names)
