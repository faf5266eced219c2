"""What a first `FeatureSelector().fit` costs, compiling included, in units of a tuned forest ranking."""

import statistics
import sys
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import jaxfs
from benchmarks import common

SHAPES = (None, (100_000, 50), (100, 20_000))  # None is wdbc
N_ROUNDS = 3


def unit() -> float:
    """Seconds to fit 200 trees on wdbc, and to cut their ranking by five folds of 5-NN."""
    X, y = jaxfs.read_table("breast_cancer")
    X = minmax_scale(X)

    def rank_and_cut() -> list[float]:
        order = np.argsort(-RandomForestClassifier(200, random_state=0).fit(X, y).feature_importances_)
        return [
            cross_val_score(KNeighborsClassifier(), X[:, order[:size]], y).mean() for size in range(1, 31)
        ]

    return common.seconds(rank_and_cut)


def first_fit(shape: tuple[int, int] | None) -> tuple[float, int]:
    if shape is None:
        X, y = jaxfs.read_table("breast_cancer")
    else:
        X = np.random.default_rng(0).normal(size=shape)
        y = X[:, :3].sum(axis=1) > 0
    return common.seconds(lambda: jaxfs.FeatureSelector(random_state=0).fit(X, y)), common.peak_memory()


def measure(shape: tuple[int, int] | None) -> dict[str, Any]:
    rounds = [
        (common.in_new_process(unit), *common.in_new_process(first_fit, shape)) for _ in range(N_ROUNDS)
    ]
    one_unit, seconds, peak = map(statistics.median, zip(*rounds, strict=True))
    table = "wdbc" if shape is None else f"{shape[0]} x {shape[1]}"
    return {"table": table, "seconds": seconds, "units": seconds / one_unit, "peak GB": peak / 1e9}


if __name__ == "__main__":
    common.report(common.parser(__doc__).parse_args().json, fits=[measure(shape) for shape in SHAPES])
