"""The speed of C4.5 against scikit-learn's tree, and of tuning against growing its trees one by one."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks import common, timing
from jaxfs import TunedC45Classifier
from jaxfs.trees import C45Classifier

BUDGET = 3000


class Recording(TunedC45Classifier):
    """Keeps the weights that its search tries, and their scores."""

    def _objective(self, *arguments: Any) -> Any:
        objective, self.tried, self.scores = super()._objective(*arguments), [], []

        def record(weights: Any) -> np.ndarray:
            self.scores += list(values := objective(weights))
            self.tried += list(weights)
            return values

        return record


def one_fit(table: str, X: Any, y: Any) -> dict[str, Any]:
    """scikit-learn is handed category codes, while C4.5's time includes reading the text columns."""
    ours, theirs = C45Classifier(), DecisionTreeClassifier(random_state=0)
    codes, labels = common.encoded(X).astype(np.float32), np.unique(y, return_inverse=True)[1]
    times = timing.compare(
        {"jaxfs": lambda: ours.fit(X, y), "scikit-learn": lambda: theirs.fit(codes, labels)}
    )
    return {"table": table, "rows": len(X), **times, "ratio": times.ratio("jaxfs", "scikit-learn")}


def tuning(table: str, X: Any, y: Any) -> dict[str, Any]:
    """The whole fit, search included, against only the scoring of the same weights, each from a bare root."""
    tuned = Recording(max_evaluations=BUDGET, random_state=0)
    first = timing.seconds(lambda: tuned.fit(X, y))  # compiles the search
    objective = TunedC45Classifier._objective(tuned, tuned._read(X, y), None, 0)
    scores, alone, shared = [], 0.0, []

    def one_by_one(part: np.ndarray) -> None:
        for weights in part:
            for fold in objective.folds:
                fold.grower.cache.clear()
            scores.extend(objective(weights[None]))

    for part in np.array_split(np.array(tuned.tried), 5):  # in turns, so that a busy moment slows both
        shared.append(timing.seconds(lambda: tuned.fit(X, y)))
        alone += timing.seconds(one_by_one, part)
    assert scores == tuned.scores
    return {
        "table": table,
        "evaluations": len(scores),
        "one by one": alone,
        "tuning": np.median(shared),
        "first tuning": first,
        "speed-up": alone / np.median(shared),
        "first speed-up": alone / first,
    }


def run(arguments: Namespace) -> common.Tables:

    def rows(measure: Any, *names: str) -> list[dict[str, Any]]:
        return [measure(name, *table) for name in names if (table := common.load(name, arguments.data))]

    fits = rows(one_fit, "chess_krk", "abalone", "digits")
    return {"fit_seconds": fits, "tuning_seconds": rows(tuning, "wine", "car")}
