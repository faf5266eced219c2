"""A file of costs: each row holds a feature's name and its cost, and maybe with whom it shares that."""

import os

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.io.cells import with_tidy_text
from jaxfs.io.formats import load_labels
from jaxfs.io.formats.source import source_of, without_flags

_SHARING = "shared", "sensor", "test", "panel", "device", "group"


@without_flags("--skip-rows", "--drop", "--nominal", "--decimal", "--sheet")  # which are for the table
def read_costs(
    path: str | os.PathLike[str], encoding: str = "utf-8-sig"
) -> dict[str | tuple[str, ...], float]:
    """The first row is a heading if its cost holds no digit.

    Rows with the same text in a third column, such as a sensor's name, share their cost.
    """
    source = source_of(path, encoding=encoding)
    cells, decimal = load_labels(source)
    has_third = cells.shape[1] == 3 and str(cells.iloc[0, 2]).strip().casefold() in _SHARING
    if cells.shape[1] != 2 and not has_third:
        raise ValueError(
            f"{source.name} must have two columns, a name and a cost, not {cells.shape[1]}. A third, for "
            f"features that share one cost, needs one of the headings {listing(_SHARING, 9)}."
        )
    has_heading = not any(map(str.isdigit, str(cells.iloc[0, 1])))
    cells = cells.iloc[int(has_heading) :].set_axis(["feature", "cost", "shared"][: cells.shape[1]], axis=1)
    if cells.empty:
        raise source.no_rows()
    if cells.feature.isna().any():
        raise ValueError(f"{source.name} has a cost with no feature's name beside it.")
    try:
        costs = with_tidy_text(cells[["cost"]], (), decimal).cost
    except ValueError as error:
        raise ValueError(f"{source.name}: {error}") from error
    names = cells.feature.astype(str).str.strip()
    if len(repeated := names[names.duplicated()]):
        raise ValueError(f"{source.name} names {listing(repeated.unique())} more than once.")
    if len(bad := names[pd.to_numeric(costs, errors="coerce").isna()]):
        raise ValueError(f"In {source.name}, the cost of {listing(bad)} is not a number.")
    costs = pd.to_numeric(costs).set_axis(names)
    shared = cells.get("shared", pd.Series("", cells.index)).fillna("").astype(str).str.strip().to_numpy()
    together = costs[shared != ""].groupby(shared[shared != ""])
    if len(uneven := together.nunique().loc[lambda count: count > 1]):
        raise ValueError(
            f"In {source.name}, the features of {listing(uneven.index)} share a cost, so give each the same."
        )
    return costs[shared == ""].to_dict() | {tuple(each.index): float(each.iloc[0]) for _, each in together}
