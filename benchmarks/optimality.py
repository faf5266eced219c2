"""Each algorithm's gap to the proven optimum of the search's own fitness, and how often it gets there."""

import sys
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import pandas as pd

import jaxfs
from benchmarks import common

# Real tables of 13 to 20 features. With fewer, the budget would cover most subsets.
TABLES = "wine heart_statlog cleveland zoo congress lymphography hepatitis retinopathy".split()
BUDGET, N_RUNS = 3030, 30


def gaps(table: str, X: Any, y: Any) -> list[dict[str, Any]]:
    evaluator = jaxfs.KNN(cv=0.2, task="classification").prepare(X, y)
    optimum = jaxfs.search(evaluator, "exhaustive").fitness
    return [
        {"table": table, "algorithm": name, "gap": run.fitness - optimum, "evaluations": run.n_evaluations}
        for name in (*common.population_algorithms(), "forward", "backward", "floating")
        for run in jaxfs.search(evaluator, name, max_evaluations=BUDGET, n_runs=N_RUNS, random_state=0).runs
    ]


def main() -> None:
    arguments = common.parser(__doc__).parse_args()
    tables = {name: table for name in TABLES if (table := common.load(name, arguments.data))}
    runs = pd.DataFrame([row for name, table in tables.items() for row in gaps(name, *table)])
    runs["% optimal"] = 100 * (runs.gap < 1e-7)
    summary = runs.groupby("algorithm")[["gap", "% optimal", "evaluations"]].mean().sort_values("gap")
    by_table = runs.pivot_table("gap", "algorithm", "table").loc[summary.index]
    print(f"Runs that beat the optimum, by a tie that rounding broke: {(runs.gap < -1e-7).sum()}")
    common.report(
        arguments.json,
        summary=summary.reset_index().to_dict("records"),
        gaps=by_table.reset_index().to_dict("records"),
    )


if __name__ == "__main__":
    main()
