"""What the benchmarks share: the tables that they read, and those that they report."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks.timing import hardware

Tables = dict[str, list[dict[str, Any]]]  # the rows of each, by its name

BUNDLED = {"wdbc": "breast_cancer", "digits": "digits", "diabetes": "diabetes"}
_TARGETS = {  # of the tables that do not name theirs "target"
    "attrition": "Attrition",
    "car_prices": "Price",
    "chicago": "ridership",
    "concrete": "compressive_strength",
    "credit": "Status",
    "deliveries": "time_to_delivery",
    "gbsg": "rfstime",
    "hitters": "Salary",
    "hotel_rates": "avg_price_per_room",
    "lending_club": "Class",
    "meats": ["water", "fat", "protein"],
    "meats_fat": "fat",
    "pbc": "time",
    "veteran": "time",
}
_EVENTS = dict.fromkeys(["gbsg", "pbc", "veteran"], "status")


def load(name: str, data: Path | None, max_rows: int | None = None) -> tuple[pd.DataFrame, Any] | None:
    """A table from the data folder or from scikit-learn; None, with a note, if it is in neither.

    With `max_rows`, a sample that keeps the shares of the classes.
    """
    files = sorted(data.glob(f"**/{name}.csv*")) if data else []
    events: dict[str, Any] = {"event": _EVENTS[name]} if name in _EVENTS else {}
    if name in BUNDLED or files:
        X, y = jaxfs.read_table(BUNDLED.get(name) or files[0], _TARGETS.get(name), **events)
        return (X, y) if max_rows is None else sample(X, y, max_rows)
    print(f"{name}: skipped, as --data does not hold it", file=sys.stderr)
    return None


def sample(X: pd.DataFrame, y: pd.Series, size: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    rows = stratified_rows(pd.factorize(y)[0], size, seed)
    return X.iloc[rows], y.iloc[rows]


def stratified_rows(strata: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """At most `size`, with strata in proportion. Drawn here, so that no change in jaxfs moves the rows."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    rank = pd.Series(shuffled).groupby(strata[shuffled]).cumcount().to_numpy()
    depth = np.where(rank == 0, -1, rank / np.bincount(strata)[strata[shuffled]])
    return np.sort(shuffled[np.argsort(depth, kind="stable")[:size]])


def encoded(X: pd.DataFrame) -> np.ndarray:
    """Numbers as they are and categories as codes, with NaN for a missing value."""

    def numbers(column: pd.Series) -> pd.Series:
        return (
            column
            if column.dtype.kind in "iuf"
            else column.astype("category").cat.codes.where(column.notna())
        )

    return np.column_stack([numbers(column).to_numpy(float, na_value=np.nan) for _, column in X.items()])


def report(path: Path | None, **tables: list[dict[str, Any]]) -> None:
    """Print the tables, and write them beside the hardware."""
    print(", ".join(f"{name} {value}" for name, value in hardware().items()))
    for name, rows in tables.items():
        print(f"\n{name}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.5g}'.format)}")
    if path:
        rounded = {
            name: json.loads(pd.DataFrame(rows).to_json(orient="records", double_precision=4))
            for name, rows in tables.items()
        }
        path.write_text(json.dumps({"hardware": hardware(), **rounded}, indent=1) + "\n")


def half_full(n_masks: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(0).random((n_masks, n_features)) < 0.5


def population_algorithms() -> list[str]:
    methods = map(jaxfs.algorithms.get, jaxfs.algorithms.names())
    return [method.name for method in methods if isinstance(method, jaxfs.algorithms.Algorithm)]
