"""What the algorithms cost beside the evaluator, and what the special searches gain."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import jaxfs
from benchmarks import common, timing
from jaxfs.core.evaluator import Evaluation, Evaluator


class TimedEvaluator(Evaluator):
    """An evaluator that adds up the time spent in it."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.n_features, self.seconds = evaluator, evaluator.n_features, 0.0

    def evaluate(self, masks: np.ndarray) -> Evaluation:
        scores, seconds = timing.timed(self.evaluator.evaluate, masks)
        self.seconds += seconds
        return scores


def overhead(name: str, evaluator: Any, n_runs: int = 30) -> dict[str, Any]:
    jaxfs.search(evaluator, name, n_runs=n_runs, max_evaluations=120, random_state=0)
    timed = TimedEvaluator(evaluator)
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
    ours = jaxfs.FeatureSelector(
        "forward", jaxfs.KNN(cv=folds, clip_outliers=False), min_features=15, max_features=15
    )
    ours.fit(X, y)
    seconds = timing.compare(
        {"ours": lambda: ours.fit(X, y), "theirs": lambda: theirs.fit(scaled, y)}, rounds=3
    )
    return {"search": "forward, against scikit-learn", "speed": seconds.ratio("theirs", "ours")}


def exhaustive(X: Any, y: Any) -> dict[str, Any]:
    evaluator, masks = jaxfs.KNN(cv=0.2).prepare(X.iloc[:, :20], y), common.half_full(4096, 20)
    jaxfs.search(evaluator, "exhaustive", max_time=0)
    general = timing.compare({"general": lambda: evaluator(masks)})["general"] / len(masks)
    result = jaxfs.search(evaluator, "exhaustive")
    return {
        "search": "exhaustive, against the evaluator",
        "speed": general * result.n_evaluations / result.seconds,
    }


def on_a_wide_table(name: str, evaluator: Any) -> dict[str, Any]:
    runs = jaxfs.search(evaluator, name, max_evaluations=6000, n_runs=5, random_state=0).runs
    fitness, size = np.mean([(run.fitness, run.mask.sum()) for run in runs], axis=0)
    return {"algorithm": name, "fitness": fitness, "features": size}


def run(arguments: Namespace) -> common.Tables:
    X, y = jaxfs.read_table("breast_cancer")
    evaluator = jaxfs.KNN(cv=0.2).prepare(X, y)
    tables = {"special": [forward(X, y), exhaustive(X, y)]}
    tables["overhead"] = [overhead(name, evaluator) for name in common.population_algorithms()]
    if wide := common.load("prostate_ge", arguments.data):
        tables["wide"] = [
            on_a_wide_table(name, jaxfs.KNN(clip_outliers=False).prepare(*wide)) for name in ("sfe", "bpso")
        ]
    return tables
