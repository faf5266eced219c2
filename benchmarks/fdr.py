"""`FDRSelector(fdr=0.1)`: its false share and power where the answer is known, and its time beside IPSS's."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common, planted

SIMULATED = {
    "linear": planted.simulated,
    "bent": partial(planted.simulated, n_bent=5),
    "four useful, linear": partial(planted.simulated, n_useful=4),
    "four useful, two bent": partial(planted.simulated, n_useful=4, n_bent=2),
    "two classes": partial(planted.simulated, classes=True),
    "200 x 5,000": partial(planted.simulated, n_rows=200, n_columns=5000),
    "200 x 5,000, half the noise": partial(planted.simulated, n_rows=200, n_columns=5000, noise=1),
}
# The method was tuned on other tables and seeds, though lending_club showed a fault with rare values.
REAL = "attrition credit lending_club retinopathy ionosphere cardiotocography kr_vs_kp spectf".split()


def select(X: Any, y: np.ndarray, seed: int) -> np.ndarray:
    return jaxfs.FDRSelector(0.1, random_state=seed).fit(X, y).support_


def trials(make: Callable[[int], planted.Planted], n_tables: int) -> dict[str, float]:
    tables = map(make, range(n_tables))
    outcomes = pd.DataFrame([each.outcome(select(each.X, each.y, seed)) for seed, each in enumerate(tables)])
    return {"tables": n_tables, **outcomes.mean(), "false_share_error": outcomes.false_share.sem()}


def on_real_tables(data: Path | None, n_tables: int) -> list[dict[str, Any]]:
    rows = []
    for name in REAL:
        if loaded := common.load(name, data, max_rows=1000):
            (X, y), row = loaded, {"table": name}
            for task, classes in ("regression", False), ("classes", True):
                outcome = trials(partial(planted.on_real_columns, X=X, classes=classes), n_tables)
                row |= {f"{task}_{key}": outcome[key] for key in ("false_share", "power")}
            shuffled = (np.random.default_rng(seed).permutation(y) for seed in range(n_tables))
            rows.append(
                row | {"empty_if_shuffled": np.mean([not select(X, each, 0).any() for each in shuffled])}
            )
    return [*rows, {"table": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}]


def speed() -> list[dict[str, Any]]:
    """The first fit includes compiling."""
    from benchmarks.fdr_peers import boruta, ipss_with_boosting

    X, y, _ = planted.simulated(0, n_bent=5)
    ours, wide = partial(select, X, y, 0), SIMULATED["200 x 5,000, half the noise"](0)
    first = common.seconds(ours)
    peers = {"IPSS with boosting": partial(ipss_with_boosting, X, y), "Boruta": partial(boruta, X, y)}
    times = {"FDRSelector, first fit": first} | common.race({"FDRSelector": ours, **peers}, rounds=2)
    rows = [
        {"method": k, "seconds": v, "over_ipss": v / times["IPSS with boosting"]} for k, v in times.items()
    ]
    return [
        *rows,
        {"method": "FDRSelector, 200 x 5,000", "seconds": common.seconds(partial(select, *wide[:2], 0))},
    ]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--speed", action="store_true", help="time it instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.speed:
        return common.report(arguments.json, speed=speed())
    simulated = [
        {"kind": kind, **trials(make, arguments.tables // (2 if "5,000" in kind else 1))}
        for kind, make in SIMULATED.items()
    ]
    common.report(arguments.json, simulated=simulated, real=on_real_tables(arguments.data, arguments.tables))


if __name__ == "__main__":
    main()
