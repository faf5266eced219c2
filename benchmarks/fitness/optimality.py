"""Each algorithm's gap to the proven optimum of the search's own fitness, and how often it gets there."""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import pandas as pd

import jaxfs
from benchmarks import common

# Real tables, none of which shaped memetic. With fewer features, the budget would cover most subsets.
SUITES = {
    "13 to 19": "wine heart_statlog cleveland zoo congress lymphography hepatitis retinopathy".split(),
    "21 to 24": "parkinsons spect ann_thyroid".split(),
}
BUDGET, N_RUNS = 3030, 30
MAX_ROWS = {"ann_thyroid": 300}  # or its two million subsets would take long


def gaps(X: Any, y: Any, names: list[str]) -> list[dict[str, Any]]:
    evaluator = jaxfs.KNN(cv=0.2, task="classification", clip_outliers=False).prepare(X, y)
    optimum = jaxfs.search(evaluator, "exhaustive").fitness
    options: dict[str, Any] = {"max_evaluations": BUDGET, "n_runs": N_RUNS, "random_state": 0}
    searches = [(name, None) for name in names]
    searches += [(name, True) for name in names if name in common.population_algorithms()]
    return [
        {"algorithm": name, "repeats": "avoided" if avoid else "default", "gap": run.fitness - optimum}
        for name, avoid in searches
        for run in jaxfs.search(evaluator, name, avoid_repeats=avoid, **options).runs
    ]


def summary(runs: pd.DataFrame) -> list[dict[str, Any]]:
    means = runs.pivot_table(["gap", "% optimal"], "algorithm", "repeats")
    means.columns = [f"{measure}, {repeats}" for measure, repeats in means.columns]
    return means.sort_values("gap, default").reset_index().to_dict("records")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--algorithms", nargs="+", default=["memetic", "ga", "de", "becsa", "random", "floating"]
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["13 to 19"])


def run(arguments: Namespace) -> common.Tables:
    rows = []
    for suite in arguments.suites:
        for name in SUITES[suite]:
            if table := common.load(name, arguments.data, MAX_ROWS.get(name)):
                rows += [row | {"suite": suite, "table": name} for row in gaps(*table, arguments.algorithms)]
                print(name, file=sys.stderr)
    runs = pd.DataFrame(rows)
    runs["% optimal"] = 100 * (runs.gap < 1e-7)
    print(f"Runs that beat the optimum, by a tie that rounding broke: {(runs.gap < -1e-7).sum()}")
    by_table = runs.pivot_table("gap", ["algorithm", "repeats"], "table").reset_index()
    summaries = {f"{suite} features": summary(own) for suite, own in runs.groupby("suite")}
    return dict(**summaries, gaps=by_table.to_dict("records"))
