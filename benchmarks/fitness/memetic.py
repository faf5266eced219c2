"""`memetic` beside the other population algorithms at equal budgets, by the search's own scores."""

import sys
import tomllib
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common
from benchmarks.speed import algorithms
from jaxfs import studies

# None of these shaped memetic.
WIDE = "colon dlbcl leukemia prostate_ge tumor_9".split()
FRONTS = (
    "wdbc parkinsons spect hepatitis lymphography zoo congress parkinson_c_by_subject colon dlbcl".split()
)
N_RUNS, N_RANKED_RUNS = 10, 4

Rows = list[dict[str, Any]]


def runs_of(evaluator: Any, name: str, budget: int, n_runs: int = N_RUNS) -> tuple[jaxfs.Result, ...]:
    return jaxfs.search(evaluator, name, max_evaluations=budget, n_runs=n_runs, random_state=0).runs


def evaluators(names: list[str], data: Path | None, cv: Any) -> Any:
    for name in names:
        if table := common.load(name, data):
            yield name, jaxfs.KNN(cv=cv, task="classification", clip_outliers=False).prepare(*table)


def wide(data: Path | None) -> Rows:
    return [
        {
            "table": table,
            "algorithm": name,
            "fitness": np.mean([run.fitness for run in runs]),
            "features": np.mean([run.mask.sum() for run in runs]),
        }
        for table, evaluator in evaluators(WIDE, data, "loo")
        for name in ("memetic", "sfe")
        for runs in [runs_of(evaluator, name, 6000)]
    ]


def hypervolume(data: Path | None) -> Rows:
    def mean(evaluator: Any, name: str) -> float:
        return float(np.mean([run.pareto_front.hypervolume() for run in runs_of(evaluator, name, 3030)]))

    return [
        {"table": table} | {name: mean(evaluator, name) for name in ("memetic", "nsga2")}
        for table, evaluator in evaluators(FRONTS, data, "loo")
    ]


def wide_fronts(data: Path | None) -> Rows:
    def mean(evaluator: Any, name: str) -> float:
        return float(np.mean([run.pareto_front.hypervolume() for run in runs_of(evaluator, name, 3030, 5)]))

    return [
        {"table": table, "columns": evaluator.n_features}
        | {name: mean(evaluator, name) for name in ("sparse_ea", "moead", "nsga2", "memetic")}
        for table, evaluator in evaluators([*WIDE, "leukemia_1", "prostate_tumor_1"], data, "loo")
    ]


def ranks(data: Path | None) -> Rows:
    """By mean fitness, over the tables of the capuchin preset, with its split and budget."""
    tables = [entry["name"] for entry in tomllib.loads(studies.presets()["capuchin"].read_text())["tables"]]
    names, fitness = common.population_algorithms(), {}
    for table, evaluator in evaluators(tables, data, 0.2):
        fitness[table] = [
            np.mean([run.fitness for run in runs_of(evaluator, name, 3030, N_RANKED_RUNS)]) for name in names
        ]
        print(table, file=sys.stderr)
    frame = pd.DataFrame(fitness, pd.Index(names, name="algorithm")).round(7)
    columns = {"mean rank": frame.rank().mean(axis=1), "best or tied": (frame == frame.min()).sum(axis=1)}
    return pd.DataFrame(columns).sort_values("mean rank").reset_index().to_dict("records")


def overhead(data: Path | None) -> Rows:
    X, y = jaxfs.read_table("breast_cancer")
    return [
        {"cv": cv, "runs": n_runs} | algorithms.overhead("memetic", jaxfs.KNN(cv=cv).prepare(X, y), n_runs)
        for cv in ("loo", 0.2)
        for n_runs in (1, 30)
    ]


PARTS = {part.__name__: part for part in (overhead, wide, hypervolume, wide_fronts, ranks)}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")  # of rare classes and repeated rows
    return {name: PARTS[name](arguments.data) for name in arguments.parts}
