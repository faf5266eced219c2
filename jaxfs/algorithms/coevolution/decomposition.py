"""What a decomposition gives, and what they all share. They work on units, so none splits a feature group."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs.algorithms.coevolution.settings import Cut
from jaxfs.algorithms.problem import Problem
from jaxfs.core.checks import check_count
from jaxfs.core.space import Space
from jaxfs.data.names import resolve_columns
from jaxfs.data.table import Table

Units = Int[np.ndarray, " units"]
Merit = Float[np.ndarray, " u"]


class Decomposition(NamedTuple):
    groups: list[Units]  # some may be empty; a unit that is in none is never chosen
    shares: Float[np.ndarray, " s"] | None = None  # of all individuals, if they are to be dealt out by merit
    n_scored: int = 0  # masks that it had scored


def table_of(problem: Problem) -> Table:
    if (table := problem.table) is None:
        raise ValueError(
            "This algorithm groups features by looking at a table, and a function of masks alone has none. "
            "Use 'cceafs' or 'ccfsrfg1'."
        )
    return table


def as_columns(groups: list[Units], space: Space) -> list[list[int]]:
    of_unit = pd.Series(space.units).pipe(lambda unit: unit.groupby(unit).indices)
    return [np.concatenate([of_unit[unit] for unit in group.tolist()]).tolist() for group in groups]


def best_of_each(owner: Int[np.ndarray, " d"], merit: Float[np.ndarray, " d"]) -> Int[np.ndarray, " owners"]:
    """The column that stands for each owner."""
    return pd.Series(merit).groupby(owner).idxmax().to_numpy()


def filtered(passes: Bool[np.ndarray, " u"], merit: Merit, space: Space) -> Units:
    """Those that pass, the kept ones, and as many more as `min_features` needs."""
    return np.flatnonzero(passes | space.prefixes(merit, [space.fewest])[0])


def by_falling(merit: Merit, units: Units) -> Units:
    return units[np.argsort(-merit[units].round(12), kind="stable")]


def by_label(units: Units, labels: Int[np.ndarray, " units"]) -> list[Units]:
    return [units[labels == label] for label in np.unique(labels)]


def counts(what: str, values: object) -> list[int]:
    if not _is_list(values) or not (listed := list(values)):
        raise ValueError(f"{what} must be a list of whole numbers, not {values!r}.")
    return [check_count(f"Each of {what}", value) for value in listed]


def cut(units: Units, settings: Cut) -> list[Units]:
    if settings.subcomponent_sizes is None:
        return np.array_split(units, n_cuts(settings))
    sizes = counts("subcomponent_sizes", settings.subcomponent_sizes)
    if sum(sizes) != len(units):
        raise ValueError(
            f"subcomponent_sizes add up to {sum(sizes)}, but {len(units)} features are to be shared out, "
            "counted after any filter."
        )
    return np.split(units, np.cumsum(sizes)[:-1])


def n_cuts(settings: Cut) -> int:
    if settings.subcomponent_sizes is not None:
        return len(counts("subcomponent_sizes", settings.subcomponent_sizes))
    if settings.n_subcomponents is None:
        raise ValueError("Give n_subcomponents or subcomponent_sizes.")
    return settings.n_subcomponents


def given(subcomponents: object, problem: Problem) -> Decomposition:
    """The user's own lists of columns. Kept columns that they lack join the first."""
    lists = subcomponents.values() if isinstance(subcomponents, Mapping) else subcomponents
    if not _is_list(lists) or not (lists := list(lists)) or not all(map(_is_list, lists)):
        raise ValueError(f"subcomponents takes lists of columns, such as [[0, 1], [2, 3]], not {lists!r}.")
    space, owner = problem.space, problem.space.units
    taken, groups = np.zeros(space.n_units, dtype=bool), []
    for columns in lists:
        units = pd.unique(owner[resolve_columns("subcomponents", list(columns), problem.names)])
        if taken[units].any():
            name = problem.names[np.argmax(owner == units[np.argmax(taken[units])])]
            raise ValueError(f"Column {name!r}, or its feature group, is in two subcomponents.")
        taken[units] = True
        groups.append(units)
    groups[0] = np.append(groups[0], np.flatnonzero(space.kept & ~taken))
    taken |= space.kept
    if taken.sum() < space.fewest:
        raise ValueError(f"subcomponents hold {taken.sum()} features, but a subset needs {space.fewest}.")
    if not taken.all():
        left_out = np.flatnonzero(~taken[owner])
        warnings.warn(
            f"{len(left_out)} columns, such as {problem.names[left_out[0]]!r}, are in no subcomponent, "
            "and will never be chosen.",
            stacklevel=4,
        )
    return Decomposition(groups)


def _is_list(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str)
