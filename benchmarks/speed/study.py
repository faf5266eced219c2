"""The whole capuchin preset, from a cold start to its report, against a scikit-learn loop's sampled rate."""

import resource
import sys
import warnings
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common, timing
from benchmarks.accuracy import findings
from benchmarks.speed import baselines

N_SAMPLED = 32  # masks in a call of the loop


def loop_rate(X: pd.DataFrame, y: pd.Series) -> float:
    """Masks a second, on as many rows as the preset's searches get."""
    evaluator: Any = jaxfs.KNN(cv=0.2).prepare(*common.sample(X, y, int(0.8 * len(y))))
    values, labels = evaluator.table.values, evaluator.table.target.values
    [(train, test)] = evaluator.layout.folds.pairs
    split = baselines.Split(values[train], labels[train], values[test], labels[test])
    masks = common.half_full(N_SAMPLED, X.shape[1])
    masks[~masks.any(axis=1), 0] = True
    return (
        N_SAMPLED / timing.compare({"loop": partial(baselines.sklearn_loop, split, masks)}, rounds=3)["loop"]
    )


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the study")


def run(arguments: Namespace) -> common.Tables:
    if arguments.out.exists() or not arguments.data:
        raise SystemExit(
            "Give --data, and an --out that does not exist, since a resumed study would seem fast."
        )
    command = ["-m", "jaxfs", "study", "capuchin", "--device", "cpu"]
    command += ["--data", arguments.data.resolve(), "--out", arguments.out.resolve()]
    _, seconds = timing.python(*command, JAX_ENABLE_COMPILATION_CACHE="false")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    runs = (results := jaxfs.studies.load(arguments.out)).runs
    cells = runs.drop_duplicates(["table", "algorithm"]).groupby("table", sort=False)
    tables = cells[["seconds", "compile_seconds"]].sum()
    tables["evaluations"] = runs.groupby("table").n_evaluations.sum()
    with warnings.catch_warnings(action="ignore"):  # the study has given them
        tables["loop's rate"] = [loop_rate(*common.load(name, arguments.data)) for name in tables.index]
    loop_seconds = np.sum(tables.evaluations / tables["loop's rate"])
    total = {
        "evaluations": tables.evaluations.sum(),
        "minutes": seconds / 60,
        "of them compiling": tables.compile_seconds.sum() / 60,
        "the loop's minutes": loop_seconds / 60,
        "ratio": loop_seconds / seconds,
        "peak GB": peak / 1e9,
    }
    return {"total": [total], "tables": tables.reset_index().to_dict("records")} | findings.tables_of(results)
