"""`NaiveBayes` beside a scikit-learn loop, and what each option of `KNN` costs, for 256 masks."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

import jaxfs
from benchmarks import common, timing

N_MASKS, N_LOOPED = 256, 16
KNNS = {
    "Euclidean": jaxfs.KNN(7, cv=0.2),
    "Manhattan": jaxfs.KNN(7, cv=0.2, metric="manhattan"),
    "distance weights": jaxfs.KNN(7, cv=0.2, weights="distance"),
    "four values of k": jaxfs.KNN([1, 3, 5, 7], cv=0.2),
}


def measure(name: str) -> dict[str, Any]:
    X, y = jaxfs.read_table(common.BUNDLED[name])
    X, y = scale(X.loc[:, X.nunique() > 1]), np.asarray(y)
    masks, folds = common.half_full(N_MASKS, X.shape[1]), list(StratifiedKFold().split(X, y))

    def loop() -> list[float]:
        return [
            GaussianNB().fit(X[a][:, m], y[a]).score(X[b][:, m], y[b])
            for m in masks[:N_LOOPED]
            for a, b in folds
        ]

    objectives = KNNS | {"bayes": jaxfs.NaiveBayes(folds)}
    calls = {key: lambda e=each.prepare(X, y): e(masks) for key, each in objectives.items()}  # noqa: B008
    for call in calls.values():
        call()
    times = timing.compare(calls | {"loop": loop}, 3)
    row = {"table": name, "naive Bayes, x the loop": times.ratio("loop", "bayes") * N_MASKS / N_LOOPED}
    return row | {f"time of {key}": times.ratio(key, "Euclidean") for key in list(KNNS)[1:]}


def run(arguments: Namespace) -> common.Tables:
    return {"classifiers": [measure("wdbc"), measure("digits")]}
