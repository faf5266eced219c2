"""What the algorithms cost beside the evaluator, and what the special searches gain."""

import sys
from pathlib import Path
from time import perf_counter
from typing import Any

sys.path[0] = str(Path(__file__).parents[1])

import jax
import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import jaxfs
from benchmarks import common
from jaxfs.core.evaluator import Evaluation, Evaluator


class Stopwatch(Evaluator):
    """An evaluator that adds up the time spent in it."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.n_features, self.seconds = evaluator, evaluator.n_features, 0.0

    def evaluate(self, masks: np.ndarray) -> Evaluation:
        started, scores = perf_counter(), jax.block_until_ready(self.evaluator.evaluate(masks))
        self.seconds += perf_counter() - started
        return scores


def overhead(name: str, evaluator: Any, n_runs: int = 30) -> dict[str, Any]:
    jaxfs.search(evaluator, name, n_runs=n_runs, max_evaluations=120, random_state=0)
    timed = Stopwatch(evaluator)
    result = jaxfs.search(timed, name, n_runs=n_runs, max_evaluations=3030, random_state=1)
    return {
        "algorithm": name,
        "seconds": result.seconds,
        "% computed": 100 * np.mean([run.n_computed / run.n_evaluations for run in result.runs]),
        "% outside the evaluator": 100 * (1 - timed.seconds / result.seconds),
    }


def forward(X: Any, y: Any) -> dict[str, Any]:
    folds, scaled = StratifiedKFold(5), minmax_scale(X)
    theirs = SequentialFeatureSelector(
        KNeighborsClassifier(algorithm="brute"), n_features_to_select=15, cv=folds
    )
    ours = jaxfs.FeatureSelector("forward", jaxfs.KNN(cv=folds), min_features=15, max_features=15)
    ours.fit(X, y)
    seconds = common.race({"ours": lambda: ours.fit(X, y), "theirs": lambda: theirs.fit(scaled, y)}, rounds=3)
    return {"search": "forward, against scikit-learn", "speed": seconds["theirs"] / seconds["ours"]}


def exhaustive(X: Any, y: Any) -> dict[str, Any]:
    evaluator, masks = jaxfs.KNN(cv=0.2).prepare(X.iloc[:, :20], y), common.half_full(4096, 20)
    jaxfs.search(evaluator, "exhaustive", max_time=0)
    general = common.race({"general": lambda: evaluator(masks)})["general"] / len(masks)
    result = jaxfs.search(evaluator, "exhaustive")
    return {
        "search": "exhaustive, against the evaluator",
        "speed": general * result.n_evaluations / result.seconds,
    }


def on_a_wide_table(name: str, evaluator: Any) -> dict[str, Any]:
    runs = jaxfs.search(evaluator, name, max_evaluations=6000, n_runs=5, random_state=0).runs
    fitness, size = np.mean([(run.fitness, run.mask.sum()) for run in runs], axis=0)
    return {"algorithm": name, "fitness": fitness, "features": size}


def main() -> None:
    arguments, (X, y) = common.parser(__doc__).parse_args(), jaxfs.read_table("breast_cancer")
    evaluator = jaxfs.KNN(cv=0.2).prepare(X, y)
    tables = {"special": [forward(X, y), exhaustive(X, y)]}
    tables["overhead"] = [overhead(name, evaluator) for name in common.population_algorithms()]
    if wide := common.load("prostate_ge", arguments.data):
        tables["wide"] = [on_a_wide_table(name, jaxfs.KNN().prepare(*wide)) for name in ("sfe", "bpso")]
    common.report(arguments.json, **tables)


if __name__ == "__main__":
    main()
