"""The user's `feature_costs`, by name or position, as one number for each column."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.core.checks import check_number, listing
from jaxfs.data.names import resolve_columns

FeatureCosts: TypeAlias = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray
Costs = Float[np.ndarray, " d"]


def resolve_costs(
    feature_costs: FeatureCosts, names: Sequence[str], unit_of_column: Int[np.ndarray, " d"], groups: object
) -> Costs:
    """A feature group is paid for once, at the highest cost given for it. Its first column carries that."""
    of_units = np.full(unit_of_column.max() + 1, np.nan)
    for key, value in _items(feature_costs, len(names)):
        is_group = isinstance(groups, Mapping) and key in groups and key not in names
        columns = resolve_columns("feature_costs", groups[key] if is_group else [key], names)  # type: ignore[index]
        cost = check_number(f"The cost of {key if is_group else names[columns[0]]!r}", value, 0)
        cost = float(str(value)) if isinstance(value, np.floating) else cost  # float32's 0.1 means 0.1
        np.fmax.at(of_units, unit_of_column[columns], cost)
    if missing := [names[j] for j in np.flatnonzero(np.isnan(of_units[unit_of_column])).tolist()]:
        raise ValueError(
            f"feature_costs has no cost for {listing(missing)}. Give 0 for a feature that is free."
        )
    if not 0 < of_units.sum() < np.inf:
        raise ValueError(f"feature_costs add up to {of_units.sum():g}, so no subset has a share of them.")
    costs = np.zeros(len(names))
    costs[np.unique(unit_of_column, return_index=True)[1]] = of_units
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
