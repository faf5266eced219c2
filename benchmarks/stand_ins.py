"""How often `stand_ins` reports a planted near-copy, and how often a column of noise."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common
from benchmarks.assessment import CASES, table


def stand_ins(n_tables: int) -> Iterator[dict[str, Any]]:
    """Column 0 gets a copy with a correlation of 0.995. The last eight columns are noise."""
    for case, (objective, classes, _) in list(CASES.items())[:2]:
        rows = []
        for seed in range(n_tables):
            rng = np.random.default_rng(seed)
            X, y = table(rng, 300, classes)
            X[:, 11], X[:, 12:] = X[:, 0] + 0.1 * rng.normal(size=300), rng.normal(size=(300, 8))
            selector = jaxfs.FeatureSelector(objective=objective, random_state=seed).fit(X, y)
            found = jaxfs.stand_ins(selector, X, y)
            has_copy = (found.feature.isin(["x0", "x11"]) & found.stand_in.isin(["x0", "x11"])).any()
            rows.append(
                {"copy": has_copy, "noise": found.stand_in.isin([f"x{j}" for j in range(12, 20)]).any()}
            )
        yield {"case": case.rpartition(",")[0], "tables": n_tables, **pd.DataFrame(rows).mean()}


if __name__ == "__main__":
    common.report(common.parser(__doc__).parse_args().json, stand_ins=list(stand_ins(50)))
