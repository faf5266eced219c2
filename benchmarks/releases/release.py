"""This checkout beside an earlier release, taking turns: warm calls and the command, or `auto`'s accuracy.

Each tree has its own process, and only public names are used. A ratio above 1 means that this one is slower.
"""

import compileall
import io
import json
import shutil
import statistics
import subprocess
import sys
import tarfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import jaxfs
from benchmarks import common, timing

WARM_CALLS = {  # the function, the algorithm or objective, and the table
    "search, ga": ("search", "ga", "wdbc"),
    "search, auto": ("search", "auto", "wdbc"),
    "fit, k-NN": ("fit", "k-NN", "wdbc"),
    "fit, Linear": ("fit", "Linear", "wdbc"),
    "fit, a wrapped tree": ("fit", "tree", "wdbc"),
    "fit, k-NN, 100 x 5,000": ("fit", "k-NN", "wide"),
    "assess, k-NN": ("assess", "k-NN", "wdbc"),
    "assess, Linear": ("assess", "Linear", "wdbc"),
}
COMMANDS = {"select wine": [], "select wine --out": ["--out", "out"]}
SECONDS_A_CALL, SECONDS_A_COMMAND = 12, 60  # for all its rounds, so that both parts end within 5 minutes

SMALL_TABLES = "wine wdbc sonar ionosphere parkinsons heart_statlog hepatitis saheart".split()
MODELS, MAX_ROWS = ("k-NN", "Linear", "boosting"), 300

SEARCHES = {"one run": ("auto", 1), "10 runs, one split": (0.2, 10)}  # the objective's cv, and the runs
BUDGET = 1530
BATCHES = {  # rows, columns, the objective's cv, and masks
    "570 x 30, leave-one-out, 30 masks": (570, 30, "loo", 30),
    "1,500 x 30, leave-one-out, 30 masks": (1500, 30, "loo", 30),
    "wdbc's shape, one split, 256 masks": (569, 30, 0.2, 256),
    "digits' shape, one split, 256 masks": (1797, 64, 0.2, 256),
    "prostate_ge's shape, one split, 256 masks": (102, 5966, 0.2, 256),
}


# What a tree's process runs.


def has(name: str) -> bool:
    return hasattr(jaxfs, name)


def algorithm_names() -> list[str]:
    return jaxfs.algorithms.names()


def selector_for(model: str, seed: int = 0) -> Any:
    objective = jaxfs.KNN()
    if model == "Linear":
        objective = jaxfs.Linear(1.0)
    elif model == "tree":
        objective = jaxfs.Wrapper(DecisionTreeClassifier(max_depth=3, random_state=0), cv=3)
    elif model == "boosting":
        from lightgbm import LGBMClassifier

        sizes = {"n_estimators": 15, "num_leaves": 4, "learning_rate": 0.3, "min_child_samples": 10}
        objective = jaxfs.Wrapper(LGBMClassifier(**sizes, n_jobs=1, verbose=-1, random_state=0), cv=3)
    return jaxfs.FeatureSelector(objective=objective, random_state=seed)


@cache
def table_of(name: str) -> tuple[Any, Any]:
    if name == "wdbc":
        return jaxfs.read_table("breast_cancer")
    X = np.random.default_rng(0).normal(size=(100, 5000))
    return X, X[:, :3].sum(axis=1) > 0


@cache
def knn_on_wdbc(cv: str | float) -> Any:
    return jaxfs.KNN(cv=cv).prepare(*table_of("wdbc"))


def call_seconds(function: str, choice: str, table: str) -> float:
    """Always with one seed, so that the first call compiles all that later ones need."""
    if function == "search":
        return timing.typical_seconds(partial(jaxfs.search, knn_on_wdbc("auto"), choice, random_state=0))
    X, y = table_of(table)
    if function == "fit":
        return timing.typical_seconds(lambda: selector_for(choice).fit(X, y))
    return timing.typical_seconds(lambda: jaxfs.assess(selector_for(choice), X, y))


@cache
def batch_of(case: str) -> tuple[Any, np.ndarray]:
    (n_rows, n_columns, cv, n_masks), rng = BATCHES[case], np.random.default_rng(0)
    evaluator = jaxfs.KNN(cv=cv).prepare(rng.normal(size=(n_rows, n_columns)), rng.integers(2, size=n_rows))
    return evaluator, rng.random((n_masks, n_columns)) < 0.5


def batch_seconds(case: str) -> float:
    evaluator, masks = batch_of(case)
    return statistics.median(timing.seconds(lambda: evaluator(masks).error) for _ in range(3))


def search_seconds(name: str, case: str, seed: int) -> float:
    cv, n_runs = SEARCHES[case]
    options = {"max_features": 2} if name == "exhaustive" else {"max_evaluations": BUDGET}
    return timing.seconds(jaxfs.search, knn_on_wdbc(cv), name, n_runs=n_runs, random_state=seed, **options)


def assessed(model: str, X: Any, y: Any, seed: int, options: dict[str, Any]) -> tuple[float, np.ndarray]:
    """The score on unseen rows in percent, and each fold's mask."""
    report = jaxfs.assess(selector_for(model, seed), X, y, random_state=seed, **options)
    return 100 * report.test_score, np.asarray(report.masks)


def clear_caches() -> None:
    jax.clear_caches()


# What this process runs.


class Tree(NamedTuple):
    folder: Path
    process: ProcessPoolExecutor

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.process.submit(function, *arguments).result()


Trees = dict[str, Tree]  # "release" and "now"


def in_both(trees: Trees, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """At the same time, so only for what is not timed."""
    futures = [tree.process.submit(function, *arguments) for tree in trees.values()]
    return [future.result() for future in futures]


def both_have(trees: Trees, model: str) -> bool:
    if model == "Linear" and not all(in_both(trees, has, model)):
        print("Linear: skipped, as the release lacks it", file=sys.stderr)
        return False
    return True


def warm_times(trees: Trees, function: Callable[..., float], arguments: tuple, *limits: Any) -> timing.Times:
    in_both(trees, function, *arguments)
    measures = {label: partial(tree.call, function, *arguments) for label, tree in trees.items()}
    return timing.in_turns(measures, *limits)


def row_of(case: str, times: timing.Times) -> dict[str, Any]:
    ratios = times.ratios("now", "release")
    row = {"case": case, **{f"seconds, {label}": each for label, each in times.items()}}
    row |= {"now over release": times.ratio("now", "release"), "least": min(ratios), "most": max(ratios)}
    print(f"{case}: done", file=sys.stderr)
    return row | {"rounds": len(ratios)}


def warm(trees: Trees, arguments: Namespace) -> common.Tables:
    rows = [
        row_of(case, warm_times(trees, call_seconds, call, arguments.rounds, SECONDS_A_CALL))
        for case, call in WARM_CALLS.items()
        if both_have(trees, call[1])
    ]
    return {"warm": rows}


def command(trees: Trees, arguments: Namespace) -> common.Tables:
    """Each time in a new process, with empty compilation caches."""

    def seconds(tree: Tree, flags: list[str]) -> float:
        return timing.python("-m", "jaxfs", "select", "wine", *flags, tree=tree.folder)[1]

    rows = []
    for case, flags in COMMANDS.items():
        measures = {label: partial(seconds, tree, flags) for label, tree in trees.items()}
        rows.append(row_of(case, timing.in_turns(measures, arguments.rounds, SECONDS_A_COMMAND)))
    return {"command": rows}


def write_two_classes(file: Path, n_rows: int, n_columns: int) -> None:
    X, y = make_friedman1(n_rows, n_columns, noise=1, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(target=y > np.median(y)).to_csv(file, index=False)


def default(trees: Trees, arguments: Namespace) -> common.Tables:
    """`select --out` with each tree's own default, on 20 columns of which five are useful."""

    def seconds(tree: Tree, file: Path) -> float:
        return timing.python("-m", "jaxfs", "select", file, "--out", "out", tree=tree.folder)[1]

    with TemporaryDirectory() as folder:
        short, long = Path(folder, "short.csv"), Path(folder, "long.csv")
        for file, n_rows in (short, 5000), (long, 50_000):
            write_two_classes(file, n_rows, 20)
        measures = {label: partial(seconds, tree, short) for label, tree in trees.items()}
        measures["ten times the rows"] = partial(seconds, trees["now"], long)
        times = timing.in_turns(measures, arguments.rounds, SECONDS_A_COMMAND)
    longer = {"ten times the rows over now": times.ratio("ten times the rows", "now")}
    return {"default": [row_of("select --out, 5,000 x 20", times) | longer]}


def boosting(trees: Trees, arguments: Namespace) -> common.Tables:
    """`select --objective boosting --out` on 1,000 x 19. Each runs once, since a release takes minutes."""
    rows = []
    with TemporaryDirectory() as folder:
        write_two_classes(file := Path(folder, "table.csv"), 1000, 19)
        flags = "--objective", "boosting", "--out", "out", "--json"
        for label, tree in trees.items():
            output, seconds = timing.python("-m", "jaxfs", "select", file, *flags, tree=tree.folder)
            summary = json.loads(output)
            scores = {name: summary[name] for name in ("test_score", "test_score_std", "all_features_score")}
            rows.append({"tree": label, "seconds": seconds, "features": len(summary["selected"]), **scores})
    return {"boosting": [row | {"times as fast": rows[0]["seconds"] / row["seconds"]} for row in rows]}


def accuracy(trees: Trees, arguments: Namespace) -> common.Tables:
    """Both trees get the same numbers and the same outer folds, which are made here."""
    rows, models = [], [model for model in MODELS if both_have(trees, model)]
    for name in arguments.tables:
        if not (table := jaxfs.read_table(name) if name == "wine" else common.load(name, arguments.data)):
            continue
        X, y = common.sample(*table, MAX_ROWS)
        X, y = common.encoded(X), pd.factorize(y, sort=True)[0]
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        for model in models:
            found = in_both(trees, assessed, model, X, y, 0, {"cv": folds, "scoring": "accuracy"})
            (then, old_masks), (now, masks) = found
            rows.append(
                {
                    "model": model,
                    "table": name,
                    "release": then,
                    "now": now,
                    "difference in points": now - then,
                    "features, release": old_masks.sum(axis=1).mean(),
                    "features, now": masks.sum(axis=1).mean(),
                    "identical masks": (masks == old_masks).all(axis=1).sum(),
                    "folds": len(masks),
                }
            )
        print(f"{name}: done", file=sys.stderr)
    if not rows:
        raise SystemExit("None of the tables was found. Give --data.")
    by_model = pd.DataFrame(rows).drop(columns="table").groupby("model", sort=False)
    summary, counts = by_model.mean(), ["identical masks", "folds"]
    summary[counts] = by_model[counts].sum()
    summary["standard error"] = by_model["difference in points"].sem()
    return {"accuracy by table": rows, "accuracy": summary.reset_index().to_dict("records")}


def evaluator(trees: Trees, arguments: Namespace) -> common.Tables:
    rows = []
    for case in BATCHES:
        times = warm_times(trees, batch_seconds, (case,), 3 * arguments.rounds)
        speed = {"times as fast as the release": times.ratio("release", "now")}
        rows.append({"batch": case, "milliseconds": 1000 * times["now"], **speed})
    return {"evaluator": rows}


def algorithms(trees: Trees, arguments: Namespace) -> common.Tables:
    """Each round has another seed."""

    def measure(tree: Tree, name: str, case: str) -> Callable[[], float]:
        seeds = count()
        return lambda: tree.call(search_seconds, name, case, next(seeds))

    rows, (old, new) = [], in_both(trees, algorithm_names)
    for name in arguments.algorithms or [name for name in new if name in old]:
        row: dict[str, Any] = {"algorithm": name}
        for case in SEARCHES:
            in_both(trees, search_seconds, name, case, 0)
            measures = {label: measure(tree, name, case) for label, tree in trees.items()}
            times = timing.in_turns(measures, arguments.rounds)
            row[f"{case}: time over the release's"] = times.ratio("now", "release")
        print(row, file=sys.stderr)
        rows.append(row)
    return {"algorithms": rows}


def suites(trees: Trees, arguments: Namespace) -> common.Tables:
    """The default's accuracy and the share of the features kept, as `quality` has them."""
    from benchmarks.accuracy import quality  # not at the top: a release may lack what its rivals import

    rows = []
    for suite, names in quality.SUITES.items():
        found = []
        for table in filter(None, (common.load(name, arguments.data) for name in names)):
            in_both(trees, clear_caches)
            for seed in range(arguments.seeds):
                X, y = common.sample(*table, quality.MAX_ROWS, seed)
                both = in_both(trees, assessed, "k-NN", X, y.astype(str), seed, {})
                found.append([(score, 100 * masks.mean()) for score, masks in both])
        if found:
            row: dict[str, Any] = {"suite": suite}
            for label, (score, kept) in zip(trees, np.mean(found, axis=0), strict=True):
                row |= {f"accuracy, {label}": score, f"% kept, {label}": kept}
            print(row, file=sys.stderr)
            rows.append(row)
    return {"suites": rows}


PARTS = {
    part.__name__: part
    for part in (warm, command, default, boosting, accuracy, evaluator, algorithms, suites)
}


def copy_package(source: str | Path, folder: Path) -> None:
    """From a checkout or a commit. Both trees are copied and compiled, so that their imports cost alike."""
    if Path(source, "jaxfs").is_dir():
        shutil.copytree(Path(source, "jaxfs"), folder / "jaxfs", ignore=shutil.ignore_patterns("__pycache__"))
    else:
        archive = subprocess.run(["git", "archive", source, "jaxfs"], cwd=timing.ROOT, capture_output=True)
        if archive.returncode:
            raise SystemExit(f"{source} is neither a checkout of jaxfs nor a commit.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    compileall.compile_dir(folder, quiet=1)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("release", help="the path of another checkout, or a commit")
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=["warm", "command"], help="default: warm command"
    )
    parser.add_argument("--rounds", type=int, default=5, help="a slow warm call or command gets fewer")
    parser.add_argument("--tables", nargs="+", default=SMALL_TABLES, metavar="NAME", help="of accuracy")
    parser.add_argument("--algorithms", nargs="+", metavar="NAME", help="default: all that both trees have")
    parser.add_argument("--seeds", type=int, default=3, help="of suites")


def run(arguments: Namespace) -> common.Tables:
    trees, tables = {}, {}
    with ExitStack() as stack:
        for label, source in ("release", arguments.release), ("now", timing.ROOT):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            copy_package(source, folder)
            trees[label] = Tree(folder, stack.enter_context(timing.worker(folder)))
        for name in arguments.only:
            tables |= PARTS[name](trees, arguments)
    return tables
