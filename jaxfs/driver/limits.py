"""The user's limits on a subset, by name or position, as `Constraints`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from jaxfs.core.checks import check_count, check_number
from jaxfs.core.constraints import Constraints
from jaxfs.core.costs import CostLimit
from jaxfs.data.names import Columns, resolve_columns
from jaxfs.driver.costs import Costs, FeatureCosts, resolve_costs

FeatureGroups = Iterable[Iterable[int | str]] | Mapping[str, Iterable[int | str]]


def resolve_constraints(
    names: Sequence[str],
    min_features: int = 1,
    max_features: int | None = None,
    keep: Columns | None = None,
    feature_groups: FeatureGroups | None = None,
) -> Constraints:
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
    return Constraints(
        None if n_units == len(names) else unit_of_column.astype(np.int32),
        kept,
        np.int32(max(fewest, int(kept.sum()))),
        np.int32(min(most, n_units)),
        np.int32(n_units),
        binding=bool(fewest > 1 or most < n_units or kept.any()),
    )


def with_costs(
    constraints: Constraints,
    names: Sequence[str],
    feature_costs: FeatureCosts | None,
    max_cost: float | None,
    feature_groups: FeatureGroups | None,
) -> tuple[Constraints, Costs | None]:
    """The constraints with any limit on the cost, and each column's cost."""
    if feature_costs is None:
        if max_cost is not None:
            raise ValueError(
                "max_cost needs feature_costs. To limit the number of features, use max_features."
            )
        return constraints, None
    unit_of_column = constraints.columns(np.arange(constraints.n_units))
    costs = resolve_costs(feature_costs, names, unit_of_column, feature_groups)
    if max_cost is None or check_number("max_cost", max_cost, 0) >= costs.sum():
        return constraints, costs
    of_units, kept = np.bincount(unit_of_column, costs), constraints.kept
    limit = CostLimit.of(of_units, kept, max_cost)
    constraints = replace(constraints, cost_limit=limit, binding=True)
    if not constraints.is_feasible:
        least = of_units[kept].sum() + np.sort(of_units[~kept])[: constraints.fewest - kept.sum()].sum()
        binds = {"keep": kept.any(), "min_features": constraints.fewest > max(1, kept.sum())}
        under = f" under {' and '.join(filter(binds.__getitem__, binds))}" if any(binds.values()) else ""
        rounding = " once the costs are rounded up. Give them with fewer digits" * bool(least <= max_cost)
        amount = "more" if rounding else f"{least:.12g}"
        raise ValueError(
            f"max_cost={max_cost:.12g}, but the cheapest subset{under} costs {amount}{rounding}."
        )
    most = kept.sum() + (np.cumsum(np.sort(limit.cost[~kept])) <= limit.most).sum()
    return replace(constraints, most=np.int32(min(constraints.most, most))), costs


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
