"""Time and memory of a warm search against its population, runs, rows and features, each over 100x.

The plot goes beside the JSON.
"""

from argparse import Namespace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxfs
from benchmarks import common, timing

BASE = {"population": 32, "runs": 1, "rows": 400, "features": 60}
SWEEPS = {
    "population": (32, 320, 3200),
    "runs": (1, 10, 100),
    "rows": (200, 2000, 20_000),
    "features": (60, 600, 6000),
}
N_GENERATIONS = 4


def measure(population: int, runs: int, rows: int, features: int) -> dict[str, Any]:
    """A random search, which has next to no repeats to look up."""
    rng = np.random.default_rng(0)
    evaluator = jaxfs.KNN(cv=0.2).prepare(rng.normal(size=(rows, features)), rng.integers(2, size=rows))
    options = {"population_size": population, "n_runs": runs, "max_evaluations": N_GENERATIONS * population}

    def search() -> float:
        return jaxfs.search(evaluator, "random", random_state=0, **options).fitness

    search()
    seconds, peak = timing.compare({"search": search}, rounds=3)["search"], timing.peak_memory()
    masks = jax.ShapeDtypeStruct((population * runs, features), bool)
    program = jax.jit(lambda evaluator, masks: evaluator(masks)).lower(evaluator, masks).compile()
    working = program.memory_analysis().temp_size_in_bytes
    return {"seconds": seconds, "working MB": working / 1e6, "peak MB": peak / 1e6}


def plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure((10, 4.5), layout="constrained")
    axes = figure.subplots(2, len(SWEEPS), sharex="col", sharey="row")
    for (name, rows), (time, memory) in zip(table.groupby("varied", sort=False), axes.T, strict=True):
        rows.plot("size", "seconds", ax=time, loglog=True, marker="o", legend=False, ylabel="seconds")
        rows.plot("size", ["peak MB", "working MB"], ax=memory, loglog=True, marker="o", xlabel=name)
    figure.savefig(path, dpi=80)


def batch_rates(data: Path | None) -> list[dict[str, Any]]:
    """What small batches lose, and what small subsets of a wide table gain."""
    rng, calls = np.random.default_rng(0), {}
    for name, cv in ("wdbc", 0.2), ("prostate_ge", "loo"):
        if not (table := common.load(name, data)):
            continue
        evaluator, width = jaxfs.KNN(cv=cv).prepare(*table), table[0].shape[1]
        batches = {f"{count} half full": common.half_full(count, width) for count in (256, 32)}
        if width > 300:
            pool = rng.choice(width, 300, replace=False)
            few = [np.isin(np.arange(width), rng.choice(pool, 20, replace=False)) for _ in range(256)]
            batches["256 of 20 features"] = np.array(few)
        for label, masks in batches.items():
            calls[name, label, len(masks)] = lambda evaluator=evaluator, masks=masks: evaluator(masks)
    rates = {key[:2]: key[2] / seconds for key, seconds in timing.compare(calls).items()}
    return [
        {"table": name, "masks": label, "a second": rate, "ratio": rate / rates[name, "256 half full"]}
        for (name, label), rate in rates.items()
    ]


def run(arguments: Namespace) -> common.Tables:
    table = pd.DataFrame(
        {"varied": name, "size": size} | timing.in_new_process(measure, *(BASE | {name: size}).values())
        for name, sizes in SWEEPS.items()
        for size in sizes
    )
    table["x time"] = table.seconds / table.groupby("varied").seconds.shift()
    if arguments.json:
        plot(table, arguments.json.with_suffix(".png"))
    return {"scaling": table.to_dict("records"), "batches": batch_rates(arguments.data)}
