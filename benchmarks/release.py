"""This checkout beside an earlier commit, taking turns: the evaluator, warm searches, `auto`'s accuracy."""

import io
import statistics
import subprocess
import sys
import tarfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

ROOT = Path(__file__).parents[1]
sys.path[0] = str(ROOT)

# jaxfs is imported within functions, so that each worker gets the one of its own tree.

CASES = {"one run": ("auto", 1), "10 runs, one split": (0.2, 10)}  # the objective's cv, and the runs
BUDGET = 1530
BATCHES = {  # rows, columns, the objective's cv, and masks
    "570 x 30, leave-one-out, 30 masks": (570, 30, "loo", 30),
    "1,500 x 30, leave-one-out, 30 masks": (1500, 30, "loo", 30),
    "wdbc's shape, one split, 256 masks": (569, 30, 0.2, 256),
    "digits' shape, one split, 256 masks": (1797, 64, 0.2, 256),
    "prostate_ge's shape, one split, 256 masks": (102, 5966, 0.2, 256),
}


def use_tree(root: str) -> None:
    sys.path.insert(0, root)
    warnings.simplefilter("ignore")  # of rare classes and constant columns, on every fold


@cache
def wdbc(cv: str | float) -> Any:
    import jaxfs

    return jaxfs.KNN(cv=cv).prepare(*jaxfs.read_table("breast_cancer"))


@cache
def batch_of(case: str) -> tuple[Any, Any]:
    import numpy as np

    import jaxfs

    (n_rows, n_columns, cv, n_masks), rng = BATCHES[case], np.random.default_rng(0)
    evaluator = jaxfs.KNN(cv=cv).prepare(rng.normal(size=(n_rows, n_columns)), rng.integers(2, size=n_rows))
    return evaluator, rng.random((n_masks, n_columns)) < 0.5


def batch_seconds(case: str) -> float:
    (evaluator, masks), times = batch_of(case), []
    for _ in range(3):
        started = perf_counter()
        evaluator(masks).error.block_until_ready()
        times.append(perf_counter() - started)
    return statistics.median(times)


def batch_speed(trees: list[ProcessPoolExecutor], case: str, n_rounds: int) -> dict[str, Any]:
    rounds = [[tree.submit(batch_seconds, case).result() for tree in trees] for _ in range(1 + 3 * n_rounds)]
    return {
        "batch": case,
        "milliseconds": 1000 * statistics.median(now for _, now in rounds[1:]),
        "times as fast as the release": statistics.median(then / now for then, now in rounds[1:]),
    }


def seconds(name: str, case: str, seed: int) -> float:
    import jaxfs

    cv, n_runs = CASES[case]
    options = {"max_features": 2} if name == "exhaustive" else {"max_evaluations": BUDGET}
    started = perf_counter()
    jaxfs.search(wdbc(cv), name, n_runs=n_runs, random_state=seed, **options)
    return perf_counter() - started


def accuracy(name: str, data: Path | None, seed: int) -> tuple[float, float] | None:
    """And the share of the features kept, in percent, as `quality.py` has them."""
    import jax
    import pandas as pd

    import jaxfs
    from benchmarks import common, quality

    if (table := common.load(name, data)) is None:
        return None
    rows = quality.stratified_sample(pd.factorize(table[1])[0], quality.MAX_ROWS, seed)
    X, y = table[0].iloc[rows], table[1].iloc[rows].astype(str)
    if seed == 0:
        jax.clear_caches()
    report = jaxfs.assess(jaxfs.FeatureSelector(random_state=seed), X, y, random_state=seed)
    return 100 * report.test_score, 100 * report.masks.mean()


def speed(trees: list[ProcessPoolExecutor], name: str, n_rounds: int) -> dict[str, Any]:
    row: dict[str, Any] = {"algorithm": name}
    for case in CASES:
        for warming in [tree.submit(seconds, name, case, 0) for tree in trees]:
            warming.result()
        rounds = [
            [tree.submit(seconds, name, case, seed).result() for tree in trees] for seed in range(n_rounds)
        ]
        row[f"{case}: time over the release's"] = statistics.median(now / then for then, now in rounds)
    print(row, file=sys.stderr)
    return row


def suite(trees: list[ProcessPoolExecutor], name: str, tables: list[str], arguments: Any) -> dict[str, Any]:
    trials = [(table, arguments.data, seed) for table in tables for seed in range(arguments.seeds)]
    row: dict[str, Any] = {"suite": name}
    for label, found in zip(
        ("release", "now"), [tree.map(accuracy, *zip(*trials, strict=True)) for tree in trees], strict=True
    ):
        scores, kept = zip(*filter(None, found), strict=True)
        row |= {f"accuracy, {label}": statistics.mean(scores), f"% kept, {label}": statistics.mean(kept)}
    print(row, file=sys.stderr)
    return row


def main() -> None:
    import jaxfs
    from benchmarks import common, quality

    parser = common.parser(__doc__)
    parser.add_argument("commit", help="of the release to compare with")
    parser.add_argument("--only", choices=["evaluator", "speed", "accuracy"])
    parser.add_argument("--algorithms", nargs="+", default=jaxfs.algorithms.names(), metavar="NAME")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    arguments, tables = parser.parse_args(), {}
    archive = subprocess.run(["git", "archive", arguments.commit], cwd=ROOT, capture_output=True, check=True)
    with TemporaryDirectory() as release, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release, filter="data")
        trees = [
            ProcessPoolExecutor(1, get_context("spawn"), use_tree, (root,)) for root in (release, str(ROOT))
        ]
        if arguments.only in {None, "evaluator"}:
            tables["evaluator"] = [batch_speed(trees, case, arguments.rounds) for case in BATCHES]
        if arguments.only in {None, "speed"}:
            tables["speed"] = [speed(trees, name, arguments.rounds) for name in arguments.algorithms]
        if arguments.only in {None, "accuracy"}:
            tables["accuracy"] = [suite(trees, *each, arguments) for each in quality.SUITES.items()]
    common.report(arguments.json, **tables)


if __name__ == "__main__":
    main()
