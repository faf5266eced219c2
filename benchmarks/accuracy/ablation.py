"""What each stage of `auto` adds on unseen rows, and what it costs, on the tables that it was tuned on."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from benchmarks import common
from benchmarks.accuracy import quality, rivals
from jaxfs import KNN, ConsensusSelector, FeatureSelector, Linear, algorithms
from jaxfs.objectives.linear.evaluator import LinearEvaluator

AUTO, NEVER = "auto", 1e9
Variants = Iterator[tuple[str, Any, AbstractContextManager]]


def of_knn(seed: int) -> Variants:
    def selector(algorithm: Any = AUTO, **options: Any) -> FeatureSelector:
        return FeatureSelector(algorithm, KNN(), random_state=seed, **options)

    yield AUTO, selector(), nullcontext()
    yield "no search", selector(algorithms.auto(change_penalty=NEVER), max_evaluations=1), nullcontext()
    yield "no held-out parts (gates)", selector("gates"), nullcontext()
    yield "no size penalty", selector(algorithms.auto(size_penalty=0)), nullcontext()
    yield "no change penalty", selector(algorithms.auto(change_penalty=0)), nullcontext()
    yield "search alone (memetic)", selector("memetic", max_evaluations=900), nullcontext()
    yield "vote of 5 resamples", ConsensusSelector(selector(), n_resamples=5), nullcontext()
    yield "all features", rivals.Rival(rivals.all_features, seed), nullcontext()


def of_linear(seed: int) -> Variants:
    def selector(**options: Any) -> FeatureSelector:
        return FeatureSelector(objective=Linear(), max_features=6, random_state=seed, **options)

    yield AUTO, selector(), nullcontext()
    yield "with a search", selector(max_evaluations=300), nullcontext()
    for kind in LinearEvaluator.path_kinds:
        yield f"{kind} alone", selector(), patch.object(LinearEvaluator, "path_kinds", (kind,))


OBJECTIVES: dict[str, Callable[[int], Variants]] = {"knn": of_knn, "linear": of_linear}


def summary(records: pd.DataFrame) -> pd.DataFrame:
    """Seconds are the median over tables."""
    cells = records.groupby(["method", "table"], sort=False)
    accuracy = cells.accuracy.mean().unstack(0)
    frame = cells[["accuracy", "% kept", "features"]].mean().groupby("method", sort=False).mean()
    frame["seconds a fit"] = cells["seconds a fit"].mean().groupby("method").median()
    gains = accuracy.sub(accuracy[AUTO], axis=0).round(9)
    frame["p"] = gains.apply(lambda each: wilcoxon(each).pvalue if each.any() else np.nan)
    return frame.reset_index()


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--objective", choices=OBJECTIVES, default="knn")
    parser.add_argument("--seeds", type=int, default=1, help="how many, counting from 0")
    parser.add_argument("--tables", nargs="+", metavar="NAME", default=quality.SUITES["main"])


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")  # of rare classes and constant columns, on every fold
    records = []
    for name in arguments.tables:
        if table := common.load(name, arguments.data, quality.MAX_ROWS):
            for seed in range(arguments.seeds):
                for method, selector, change in OBJECTIVES[arguments.objective](seed):
                    with change:
                        if isinstance(selector, FeatureSelector):  # which compiles the folds' programs
                            selector.fit(table[0], table[1].astype(str))
                        records += quality.trials(name, *table, {method: selector}, seed)
            print(name, file=sys.stderr)
            jax.clear_caches()
    return {"ablation": summary(pd.DataFrame(records)).to_dict("records")}
