"""Fits on long and on sparse tables with planted columns. Each case has a process, for its peak memory."""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

import jaxfs
from benchmarks import common, timing
from jaxfs.studies.stopwatch import Stopwatch

N_PLANTED = 10


def knn_selector(**options: Any) -> jaxfs.FeatureSelector:
    return jaxfs.FeatureSelector(objective=jaxfs.KNN(), **options)


def timed_fit(selector: jaxfs.FeatureSelector, X: Any, y: Any) -> dict[str, Any]:
    """The first fit of a process. The planted columns come first."""
    with warnings.catch_warnings(action="ignore"), Stopwatch() as watch:
        result = selector.fit(X, y).result_
    return {
        "found": int(result.mask[:N_PLANTED].sum()),
        "selected": int(result.mask.sum()),
        "rows used": result.n_rows,
        "seconds": watch.seconds + watch.compile_seconds,
        "of them compiling": watch.compile_seconds,
        "peak GB": timing.peak_memory() / 1e9,
    }


def at_most_twenty(objective: str, X: Any, y: Any) -> dict[str, Any]:
    selector = jaxfs.FeatureSelector(objective=getattr(jaxfs, objective)(), max_features=20, random_state=0)
    return {"objective": objective, **timed_fit(selector, X, y)}


def long_table(n_rows: int, model: str) -> dict[str, Any]:
    """Two strong columns and eight weak ones, of 60."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 60))
    signal = X[:, :2].sum(axis=1) + 0.03 * X[:, 2:N_PLANTED].sum(axis=1)
    y = signal + rng.normal(size=n_rows) if model == "ridge" else signal + rng.logistic(size=n_rows) > 0
    selector = jaxfs.FeatureSelector(objective=jaxfs.Linear(alpha=1.0), max_features=10, random_state=0)
    if model == "default":
        selector = jaxfs.FeatureSelector(random_state=0)
    row = {"rows": n_rows, "model": model, **timed_fit(selector, X, y)}
    if model != "ridge":
        return row
    times = timing.compare(
        {"jaxfs": lambda: selector.fit(X, y), "Ridge": lambda: Ridge().fit(X, y)}, rounds=3
    )
    return row | {"warm seconds": times["jaxfs"], "x one Ridge fit": times.ratio("jaxfs", "Ridge")}


def sparse_table(task: str, objective: str, seed: int = 0) -> dict[str, Any]:
    """A planted column is as sparse as any other: about 20 of its 20,000 cells are not zero."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array((20_000, 100_000), density=0.001, format="csr", rng=rng)
    X.data += 0.5
    signal = X[:, :N_PLANTED].sum(axis=1)
    if task == "regression":
        y = 3 * signal + rng.normal(size=len(signal))
    else:
        y = rng.random(len(signal)) < np.where(signal > 0, 0.95, 0.1)
    return {"table": f"sparse, {task}", **at_most_twenty(objective, X, y)}


def dense_table(objective: str, seed: int = 0) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 1000))
    y = X[:, :N_PLANTED].sum(axis=1) + rng.normal(size=len(X)) > 0
    return {"table": "dense", **at_most_twenty(objective, X, y)}


def gain_from_more_rows(seed: int) -> dict[str, Any]:
    """The k-NN on 30,000 x 20 with ever weaker columns. A 5-NN on those rows is tested on 10,000 more."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (40_000, 20))
    y = X[:, :N_PLANTED] @ 0.7 ** np.arange(N_PLANTED) + 0.1 * rng.normal(size=len(X)) > 0
    train, test = np.split(np.arange(len(X)), [30_000])
    evaluator = jaxfs.KNN(clip_outliers=True).prepare(X[train], y[train], random_state=seed)
    results = {
        "sample alone": jaxfs.search(evaluator, random_state=seed),
        "on more rows": knn_selector(random_state=seed).fit(X[train], y[train]).result_,
    }
    row: dict[str, Any] = {"seed": seed}
    for name, result in results.items():
        model = KNeighborsClassifier().fit(X[train][:, result.mask], y[train])
        row[f"{name}: accuracy"] = model.score(X[test][:, result.mask], y[test])
        row[f"{name}: selected"] = int(result.mask.sum())
    return row


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--seeds", type=int, default=3, help="for comparing the best subsets on more rows")


def run(arguments: Namespace) -> common.Tables:
    cases = (50_000, "ridge"), (500_000, "ridge"), (500_000, "logistic"), (500_000, "default")
    long, wide = [timing.in_new_process(long_table, *case) for case in cases], []
    for objective in "Kernel", "KNN":
        rows = [timing.in_new_process(dense_table, objective)]
        rows += [
            timing.in_new_process(sparse_table, task, objective) for task in ("classification", "regression")
        ]
        wide += [row | {"x dense": row["seconds"] / rows[0]["seconds"]} for row in rows]
    return {"long": long, "sparse": wide, "more rows": list(map(gain_from_more_rows, range(arguments.seeds)))}
