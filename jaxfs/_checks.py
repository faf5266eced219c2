"""Checks of users' arguments. Each raises a ValueError that names the argument and the cause."""

import difflib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from jaxtyping import Int
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | np.random.Generator | None
Columns = int | str | Iterable[int | str]


def unknown_name(what: str, name: Any, known: Iterable[Any]) -> ValueError:
    """The error for a name that is not among the `known` ones, with the nearest as a suggestion."""
    spellings = {str(option).lower(): str(option) for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(spellings.values())}." if 0 < len(spellings) <= 30 else ""
    return ValueError(f"Unknown {what} {name!r}.{hint}{choices}")


def listing(items: Collection[Any], most: int = 5) -> str:
    """The first few, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, islice(items, most))) + more


def check_name(what: str, name: Any, known: Collection[Any]) -> None:
    if name not in list(known):
        raise unknown_name(what, name, known)


def check_count(what: str, value: Any, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{what} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def resolve_seed(random_state: Seed) -> int:
    """A whole number is the seed itself; None or a NumPy generator draws one."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))
    if check_count("random_state", random_state, minimum=0) >= 2**32:
        raise ValueError(f"random_state must be below 2**32, not {random_state}.")
    return int(random_state)


def resolve_columns(what: str, columns: Columns | None, names: Sequence[str]) -> Int[np.ndarray, " chosen"]:
    """The positions of one column or several, each given by position or by name."""
    if columns is None:
        return np.zeros(0, dtype=int)
    positions, (position_of, n_named) = [], _index(tuple(names))
    for column in [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else columns:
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
        elif not 0 <= column < len(names):
            raise ValueError(f"{what} holds position {column}, but the columns are 0 to {len(names) - 1}.")
        else:
            positions.append(int(column))
    return np.array(list(dict.fromkeys(positions)), dtype=int)


@lru_cache(maxsize=1)  # a wide table may have thousands of feature groups
def _index(names: tuple[str, ...]) -> tuple[dict[str, int], Counter[str]]:
    return {name: j for j, name in enumerate(names)}, Counter(names)
