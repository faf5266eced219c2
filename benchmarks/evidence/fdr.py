"""`FDRSelector(fdr=0.1)`: its false share and power where the answer is known, beside IPSS and Boruta."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common, timing
from benchmarks.evidence import noise, planted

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


def on_noise(make: Callable[[noise.Rng], noise.Made]) -> dict[str, Any]:
    """The share of tables in which anything is found."""
    tables = [make(np.random.default_rng(seed)) for seed in range(noise.N_TABLES)]
    return {
        "noise with": make.__name__.replace("_", " "),
        "regression": np.mean([select(X, y, seed).any() for seed, (X, y) in enumerate(tables)]),
        "classes": np.mean([select(X, y > 0, seed).any() for seed, (X, y) in enumerate(tables)]),
    }


def ipss_with_boosting(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    from ipss import ipss

    return np.isin(np.arange(X.shape[1]), ipss(X, y, selector="gb", target_fdr=0.1)["selected_features"])


def boruta(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Its confirmed features, from LightGBM's forest, which is far quicker than scikit-learn's."""
    from boruta import BorutaPy
    from lightgbm import LGBMRegressor

    bagging = {"boosting_type": "rf", "subsample": 0.63, "subsample_freq": 1, "colsample_bynode": 0.33}
    forest = LGBMRegressor(**bagging, max_depth=5, min_child_samples=5, importance_type="gain", verbose=-1)
    return BorutaPy(forest, n_estimators=100, max_iter=50, random_state=0).fit(X, y).support_


def of_peers(n_tables: int) -> list[dict[str, Any]]:
    """The false share and power of IPSS and Boruta, on the linear and bent tables."""
    rows = []
    for seed in range(n_tables):
        for kind, n_bent in ("linear", 0), ("bent", 5):
            table = planted.simulated(seed, n_bent=n_bent)
            for method, select in ("IPSS with boosting", ipss_with_boosting), ("Boruta", boruta):
                np.random.seed(seed)  # noqa: NPY002  IPSS has no other seed
                mask, seconds = timing.timed(select, table.X, table.y)
                rows.append({"kind": kind, "method": method, **table.outcome(mask), "seconds": seconds})
                print(seed, rows[-1], file=sys.stderr)
    means = pd.DataFrame(rows).groupby(["kind", "method"], sort=False).mean().assign(tables=n_tables)
    return means.reset_index().to_dict("records")


def speed() -> list[dict[str, Any]]:
    """The first fit includes compiling."""
    X, y, _ = planted.simulated(0, n_bent=5)
    ours, wide = partial(select, X, y, 0), SIMULATED["200 x 5,000, half the noise"](0)
    first = timing.seconds(ours)
    peers = {"IPSS with boosting": partial(ipss_with_boosting, X, y), "Boruta": partial(boruta, X, y)}
    times = {"FDRSelector, first fit": first} | timing.compare({"FDRSelector": ours, **peers}, rounds=2)
    rows = [
        {"method": k, "seconds": v, "over_ipss": v / times["IPSS with boosting"]} for k, v in times.items()
    ]
    return [
        *rows,
        {"method": "FDRSelector, 200 x 5,000", "seconds": timing.seconds(partial(select, *wide[:2], 0))},
    ]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--tables", type=int, default=40)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--speed", action="store_true", help="time it instead")
    instead.add_argument("--peers", action="store_true", help="score IPSS and Boruta instead")
    instead.add_argument("--noise", action="store_true", help="run it on noise with dependent rows instead")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    if arguments.speed:
        return {"speed": speed()}
    if arguments.peers:
        return {"peers": of_peers(arguments.tables)}
    if arguments.noise:
        return {"noise": list(map(on_noise, noise.MAKERS))}
    simulated = [
        {"kind": kind, **trials(make, arguments.tables // (2 if "5,000" in kind else 1))}
        for kind, make in SIMULATED.items()
    ]
    return {"simulated": simulated, "real": on_real_tables(arguments.data, arguments.tables)}
