"""On which real and made-up tables the safeguards act, with the k-NN's score before and after."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.neighbors import NearestNeighbors

import jaxfs
from benchmarks import common
from jaxfs.data.dataset import Dataset
from jaxfs.data.safeguards import Safeguards

Rng = np.random.Generator
Made = tuple[np.ndarray, np.ndarray]


def found(X: Any, y: Any) -> str:
    """What the safeguards do, in a few words."""
    plain = Dataset.of(X, y)
    dataset = Safeguards().applied(plain)
    actions = {
        "groups": dataset.groups is not None,
        "time": dataset.time is not None,
        "blocks": dataset.dependence.is_serial,
        "SMOTE": dataset.findings.is_interpolated,
        "ID": not dataset.candidates.all(),
        dataset.target.task: dataset.target.task != plain.target.task,
        "balanced accuracy": dataset.findings.scoring is not None,
    }
    return ", ".join(filter(actions.get, actions))


def of_real_tables(data: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(data.glob("**/*.csv*")):
        name = path.name.partition(".")[0]
        if (
            name != "index"
            and path.parent.name != "raw"
            and (actions := found(*(table := common.load(name, data))))
        ):
            before, after = (
                jaxfs.assess(
                    jaxfs.FeatureSelector(objective=jaxfs.KNN(), random_state=0), *table, safeguards=on
                )
                for on in (False, True)
            )
            yield {
                "table": name,
                "safeguards": actions,
                "before": f"{before.scoring} {before.test_score:.3f}",
                "after": f"{after.scoring} {after.test_score:.3f}",
            }


def noise(rng: Rng, n_rows: int, n_features: int) -> Made:
    return rng.normal(size=(n_rows, n_features)), rng.integers(2, size=n_rows)


def copied(rng: Rng, n: int, d: int, times: int = 3, jitter: float = 0) -> Made:
    X, y = (each.repeat(times, axis=0) for each in noise(rng, n // times, d))
    order = rng.permutation(len(y))
    return (X + jitter * rng.normal(size=X.shape))[order], y[order]


def oversampled(rng: Rng, n: int, d: int, interpolate: bool = False) -> Made:
    X, y = rng.normal(size=(n // 2 + n // 10, d)), np.arange(n) >= n // 2
    rare = X[n // 2 :]
    source = rng.integers(len(rare), size=n - len(X))
    neighbours = NearestNeighbors().fit(rare).kneighbors(return_distance=False)
    steps = rare[neighbours[source, rng.integers(5, size=len(source))]] - rare[source]
    return np.vstack([X, rare[source] + interpolate * rng.random((len(source), 1)) * steps]), y


def series(rng: Rng, n: int, d: int, memory: float = 1, classes: bool = True) -> Made:
    values = rng.normal(size=(n, d + 1))
    for row in range(1, n):
        values[row] += memory * values[row - 1]
    return values[:, 1:], values[:, 0] > np.median(values[:, 0]) if classes else values[:, 0]


def discrete(rng: Rng, n: int, d: int) -> Made:
    X = rng.integers(3, size=(n, min(d, 5)))
    return X, (X[:, 0] + X[:, 1] > 2) ^ (rng.random(n) < 0.1)


def sorted_by(rng: Rng, n: int, d: int, key: str) -> Made:
    X, y = make_classification(n, d, n_informative=3, n_redundant=1, random_state=rng.integers(2**31))
    y = X[:, 0] + X[:, 1] if key == "regression target" else y
    order = np.argsort(X[:, 0] if key == "feature" else y, kind="stable")
    return X[order], y[order]


MAKERS: dict[str, Callable[[Rng, int, int], Made]] = {
    "leak: each row twice": lambda *given: copied(*given, times=2),
    "leak: each row 6 times": lambda *given: copied(*given, times=6),
    "leak: 3 near copies, noise 0.01": lambda *given: copied(*given, jitter=0.01),
    "leak: 3 near copies, noise 0.1": lambda *given: copied(*given, jitter=0.1),
    "leak: rare class oversampled": oversampled,
    "leak: SMOTE": lambda *given: oversampled(*given, interpolate=True),
    "leak: random walks, classes": series,
    "leak: random walks, regression": lambda *given: series(*given, classes=False),
    "leak: autoregression 0.9": lambda *given: series(*given, memory=0.9),
    "none: noise": noise,
    "none: discrete, natural repeats": discrete,
    "none: sorted by class": lambda *given: sorted_by(*given, "class"),
    "none: sorted by a regression target": lambda *given: sorted_by(*given, "regression target"),
    "none: sorted by a feature": lambda *given: sorted_by(*given, "feature"),
}


def of_made_tables(name: str) -> dict[str, Any]:
    """The share that a safeguard acts on, among ten tables of each shape."""
    return {"kind": name} | {
        f"{n} x {d}": np.mean([bool(found(*MAKERS[name](np.random.default_rng(i), n, d))) for i in range(10)])
        for n, d in [(120, 5), (360, 8), (360, 100), (3000, 20)]
    }


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    real = list(of_real_tables(arguments.data)) if arguments.data else []
    return {"real": real, "made": list(map(of_made_tables, MAKERS))}
