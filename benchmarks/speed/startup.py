"""What starting costs: the command in units of its imports, and the k-NN's first fits and new shapes."""

import statistics
from argparse import ArgumentParser, Namespace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import jax
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import jaxfs
from benchmarks import common, timing

SELECT = ["-m", "jaxfs", "select", "breast_cancer"]
COMMANDS = {  # in this order, so that the second select finds the first one's programs
    "unit": ["-c", "import jax, pandas, sklearn.feature_selection"],
    "select with knn, empty caches": [*SELECT, "--objective", "knn"],
    "select with knn, again": [*SELECT, "--objective", "knn"],
    "select, empty caches": SELECT,
    "select, again": SELECT,
    "--help": ["-m", "jaxfs", "--help"],
}
SHAPES = (None, (100_000, 50), (100, 20_000))  # of the first fits: None is wdbc
N_FIRST_FITS = 3
Rows = list[dict[str, Any]]


def selector() -> jaxfs.FeatureSelector:
    return jaxfs.FeatureSelector(objective=jaxfs.KNN(), random_state=0)


def one_round() -> list[float]:
    """Seconds for each command."""
    with TemporaryDirectory() as of_knn, TemporaryDirectory() as other:
        return [
            timing.python(*each, home=of_knn if "knn" in each else other)[1] for each in COMMANDS.values()
        ]


def command(n_rounds: int) -> Rows:
    one_round()
    medians = list(map(statistics.median, zip(*(one_round() for _ in range(n_rounds)), strict=True)))
    return [
        {"command": name, "seconds": seconds, "units": seconds / medians[0]}
        for name, seconds in zip(COMMANDS, medians, strict=True)
    ]


def warm_fit(n_rounds: int) -> Rows:
    X, y = jaxfs.read_table("breast_cancer")
    models = {"k-NN": selector(), "forest": RandomForestClassifier(200)}
    fits = {name: partial(model.fit(X, y).fit, X, y) for name, model in models.items()}
    times = timing.compare(fits, n_rounds)
    return [
        {"fit": name, "seconds": each, "forests": times.ratio(name, "forest")} for name, each in times.items()
    ]


def forest_ranking() -> float:
    """Seconds to fit 200 trees on wdbc, and to cut their ranking by five folds of 5-NN."""
    X, y = jaxfs.read_table("breast_cancer")
    X = minmax_scale(X)

    def rank_and_cut() -> list[float]:
        order = np.argsort(-RandomForestClassifier(200, random_state=0).fit(X, y).feature_importances_)
        return [
            cross_val_score(KNeighborsClassifier(), X[:, order[:size]], y).mean() for size in range(1, 31)
        ]

    return timing.seconds(rank_and_cut)


def first_fit(shape: tuple[int, int] | None) -> tuple[float, int]:
    if shape is None:
        X, y = jaxfs.read_table("breast_cancer")
    else:
        X = np.random.default_rng(0).normal(size=shape)
        y = X[:, :3].sum(axis=1) > 0
    return timing.seconds(lambda: selector().fit(X, y)), timing.peak_memory()


def first_fits(shape: tuple[int, int] | None) -> dict[str, Any]:
    """Compiling included, in units of a tuned forest ranking."""
    rounds = [
        (timing.in_new_process(forest_ranking), *timing.in_new_process(first_fit, shape))
        for _ in range(N_FIRST_FITS)
    ]
    one_unit, seconds, peak = map(statistics.median, zip(*rounds, strict=True))
    table = "wdbc" if shape is None else f"{shape[0]} x {shape[1]}"
    return {"table": table, "seconds": seconds, "units": seconds / one_unit, "peak GB": peak / 1e9}


def fit(n_rows: int, n_features: int) -> None:
    X = np.random.default_rng([n_rows, n_features]).normal(size=(n_rows, n_features))
    signal = X[:, :3].sum(axis=1)
    selector().fit(X, signal > np.median(signal))


def fits_after_the_first(shapes: list[tuple[int, int]]) -> Rows:
    def listen(event: str, duration: float, **details: Any) -> None:
        events.append(event)

    fit(*shapes[0])
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(listen)
    before = timing.resident_memory()
    seconds = timing.seconds(lambda: [fit(*shape) for shape in shapes[1:]])
    return [
        {
            "further fits": len(shapes) - 1,
            "seconds": seconds,
            "programs compiled": events.count("/jax/core/compile/backend_compile_duration"),
            "resident MB added": (timing.resident_memory() - before) / 1e6,
            "final resident GB": timing.resident_memory() / 1e9,
        }
    ]


def spread_shapes(count: int) -> list[tuple[int, int]]:
    """All different, of 40 to 600 rows and 5 to 300 columns."""
    rows, columns = np.divmod(np.random.default_rng(0).choice(561 * 296, count, replace=False), 296)
    return list(zip((40 + rows).tolist(), (5 + columns).tolist(), strict=True))


SIMILAR = [(200, 30), *((201 + i, 29 + i % 3) for i in range(20))]
PARTS = {
    "command": lambda given: command(given.rounds),
    "warm_fit": lambda given: warm_fit(given.rounds),
    "similar_shapes": lambda given: timing.in_new_process(fits_after_the_first, SIMILAR),
    "many_shapes": lambda given: timing.in_new_process(fits_after_the_first, spread_shapes(given.shapes)),
    "first_fits": lambda given: list(map(first_fits, SHAPES)),
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--rounds", type=int, default=5, help="of command and warm_fit")
    parser.add_argument("--shapes", type=int, default=300, help="of many_shapes")


def run(arguments: Namespace) -> common.Tables:
    return {name: PARTS[name](arguments) for name in arguments.only}
