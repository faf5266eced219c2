"""A file of costs: each row holds a feature's name and its cost."""

import os

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.io.cells import with_tidy_text
from jaxfs.io.formats import load_labels
from jaxfs.io.formats.source import source_of, without_flags


@without_flags("--skip-rows", "--drop", "--nominal", "--decimal", "--sheet")  # which are for the table
def read_costs(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> dict[str, float]:
    """The first row is a heading if its cost holds no digit."""
    source = source_of(path, encoding=encoding)
    cells, decimal = load_labels(source)
    if cells.shape[1] != 2:
        raise ValueError(f"{source.name} must have two columns, a name and a cost, not {cells.shape[1]}.")
    has_heading = not any(map(str.isdigit, str(cells.iloc[0, 1])))
    cells = cells.iloc[int(has_heading) :].set_axis(["feature", "cost"], axis=1)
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
    return dict(zip(names, pd.to_numeric(costs).tolist(), strict=True))
