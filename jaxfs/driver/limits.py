"""The user's limits on a subset, by name or position, as a `Space`."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxfs.core.checks import check_count, check_number, listing
from jaxfs.core.costs import Costs
from jaxfs.core.space import Space
from jaxfs.data.names import Columns, resolve_columns

FeatureCosts: TypeAlias = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray
FeatureGroups = Iterable[Iterable[int | str]] | Mapping[str, Iterable[int | str]]


def resolve_space(
    names: Sequence[str],
    min_features: int = 1,
    max_features: int | None = None,
    keep: Columns | None = None,
    feature_groups: FeatureGroups | None = None,
    feature_costs: FeatureCosts | None = None,
    max_cost: float | None = None,
) -> Space:
    unit_of_column = _units(names, feature_groups)
    n_units = int(unit_of_column.max()) + 1
    kept = np.isin(np.arange(n_units), unit_of_column[resolve_columns("keep", keep, names)])
    fewest = max(1, check_count("min_features", min_features, minimum=0))
    most = n_units if max_features is None else check_count("max_features", max_features)
    counted = "" if n_units == len(names) else ", counting a feature group as one"
    if fewest > n_units:
        raise ValueError(f"min_features={fewest}, but there are only {n_units} features{counted}.")
    if fewest > most:
        raise ValueError(f"min_features={fewest} is more than max_features={most}.")
    if kept.sum() > most:
        raise ValueError(
            f"keep holds {kept.sum()} features{counted}, which is more than max_features={most}."
        )
    if feature_costs is None and max_cost is not None:
        raise ValueError("max_cost needs feature_costs. To limit the number of features, use max_features.")
    costs = None if feature_costs is None else _costs(feature_costs, names, unit_of_column, feature_groups)
    max_cost = None if max_cost is None else check_number("max_cost", max_cost, 0)
    space = Space.of(unit_of_column, kept, (fewest, most), costs, max_cost)
    if not space.is_feasible:
        raise _unaffordable(space)
    return space


def _unaffordable(space: Space) -> ValueError:
    assert space.costs is not None
    kept = space.kept
    loose = space.within(space.costs.total * (1 - 1e-9))  # which tells the dearer units apart
    least = space.costs.of(space.columns(kept | loose.cheapest_to_add(kept[None])[0]))
    binds = {"keep": kept.any(), "min_features": space.fewest > max(1, kept.sum())}
    under = f" under {' and '.join(filter(binds.__getitem__, binds))}" if any(binds.values()) else ""
    rounded = "more once the costs are rounded up. Give them with fewer digits"
    amount = rounded if least <= space.max_cost else f"{least:.12g}"
    return ValueError(f"max_cost={space.max_cost:.12g}, but the cheapest subset{under} costs {amount}.")


def _units(names: Sequence[str], feature_groups: FeatureGroups | None) -> Int[np.ndarray, " d"]:
    leader = np.arange(len(names))
    if feature_groups is None:
        return leader
    groups = feature_groups.values() if isinstance(feature_groups, Mapping) else feature_groups
    taken = np.zeros(len(names), dtype=bool)
    for group in groups if isinstance(groups, Iterable) else [groups]:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise ValueError(
                f"feature_groups takes lists of columns, such as [[0, 1], [4, 5]], not {group!r}."
            )
        columns = np.sort(resolve_columns("feature_groups", group, names))
        if taken[columns].any():
            raise ValueError(
                f"Column {names[columns[np.argmax(taken[columns])]]!r} is in two feature_groups."
            )
        taken[columns] = True
        leader[columns] = columns[:1]
    return np.unique(leader, return_inverse=True)[1]


def _costs(
    feature_costs: FeatureCosts, names: Sequence[str], unit_of_column: Int[np.ndarray, " d"], groups: object
) -> Costs:
    """A feature group is paid for once, at the highest cost given for it. Its first column carries that."""
    of_units, shared, members = np.full(unit_of_column.max() + 1, np.nan), [], []
    for key, value in _items(feature_costs, len(names)):
        is_group = isinstance(groups, Mapping) and key in groups and key not in names
        is_shared = isinstance(key, tuple) and str(key) not in names and not is_group
        named = groups[key] if is_group else key if is_shared else [key]  # type: ignore[index]
        columns = resolve_columns("feature_costs", named, names)
        cost = check_number(f"The cost of {key if is_group or is_shared else names[columns[0]]!r}", value, 0)
        cost = float(str(value)) if isinstance(value, np.floating) else cost  # float32's 0.1 means 0.1
        np.fmax.at(of_units, unit_of_column[columns], 0 if is_shared else cost)
        if is_shared:
            shared.append(cost)
            members.append(np.isin(np.arange(len(names)), columns))
    if missing := [names[j] for j in np.flatnonzero(np.isnan(of_units[unit_of_column])).tolist()]:
        raise ValueError(
            f"feature_costs has no cost for {listing(missing)}. Give 0 for a feature that is free."
        )
    costs = Costs(
        np.zeros(len(names)), np.array(shared, float), np.array(members, bool).reshape(-1, len(names))
    )
    costs.own[np.unique(unit_of_column, return_index=True)[1]] = of_units
    if not 0 < costs.total < np.inf:
        raise ValueError(f"feature_costs add up to {costs.total:g}, so no subset has a share of them.")
    return costs


def _items(feature_costs: FeatureCosts, n_columns: int) -> Iterable[tuple]:
    if isinstance(feature_costs, Mapping):
        return feature_costs.items()
    if isinstance(feature_costs, pd.Series):
        if len(repeated := feature_costs.index[feature_costs.index.duplicated()]):
            raise ValueError(f"feature_costs names {listing(repeated)} more than once.")
        return zip(feature_costs.index, feature_costs.to_numpy(), strict=True)
    values = np.asarray(feature_costs) if hasattr(feature_costs, "shape") else feature_costs
    if not isinstance(values, Sequence | np.ndarray) or np.shape(np.array(values, object))[:1] != (
        n_columns,
    ):
        raise ValueError(
            f"feature_costs takes a dict of costs by column, or a list of {n_columns} costs, "
            f"not {reprlib.repr(feature_costs)}."
        )
    return enumerate(values)
