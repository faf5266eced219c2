"""`Kernel` beside five folds of a float64 `KernelRidge` loop: its speed, and how far the scores differ."""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from benchmarks import common, timing

FOLDS = KFold(5, shuffle=True, random_state=0)
GAMMA, PENALTY = 0.5, 0.1  # the defaults
N_MASKS, N_LOOPED = 32, 4  # the loop takes the first few
REAL = {500: "wdbc credit concrete chicago", 3000: "satimage waveform credit chicago deliveries"}


def loop(X: np.ndarray, y: np.ndarray, masks: np.ndarray, task: str) -> np.ndarray:
    truth = y if task == "regression" else pd.get_dummies(y).to_numpy(float)

    def score(x: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
        ridge = KernelRidge(kernel="rbf", alpha=PENALTY, gamma=GAMMA / x.shape[1])
        mean = truth[train].mean(axis=0)
        found = (
            make_pipeline(StandardScaler(), ridge).fit(x[train], truth[train] - mean).predict(x[test]) + mean
        )
        if task == "regression":
            return r2_score(y[test], found)
        return np.mean(found.argmax(axis=1) == truth[test].argmax(axis=1))

    return np.array([np.mean([score(X[:, mask], *fold) for fold in FOLDS.split(X)]) for mask in masks])


def masks_of(X: np.ndarray) -> np.ndarray:
    masks = np.random.default_rng(0).random((N_MASKS, X.shape[1])) < 0.4
    masks[:, 0] |= ~masks.any(axis=1)
    return masks


def random_table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_friedman1(n_rows, 20, noise=1, random_state=0)


def speed(n_rows: int) -> dict[str, Any]:
    X, y = random_table(n_rows)
    evaluator, masks = jaxfs.Kernel(gamma=GAMMA, penalty=PENALTY).prepare(X, y), masks_of(X)
    first = timing.seconds(lambda: evaluator(masks))
    times = timing.compare(
        {0: lambda: evaluator(masks), 1: lambda: loop(X, y, masks[:N_LOOPED], "regression")}, 3
    )
    return {
        "rows": n_rows,
        "milliseconds a mask": 1000 * times[0] / N_MASKS,
        "x the loop": times.ratio(1, 0) * N_MASKS / N_LOOPED,
        "compiling": first - times[0],
    }


def agreement(name: str, X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The largest difference in score: on the loop's folds, and under the default validation."""
    masks = masks_of(X)[:N_LOOPED]
    evaluators = [
        jaxfs.Kernel(gamma=GAMMA, penalty=PENALTY, cv=cv).prepare(X, y, safeguards=False)
        for cv in (FOLDS, "auto")
    ]
    theirs = loop(X, y, masks, evaluators[0].task)
    same, default = (abs(1 - np.asarray(each(masks).error) - theirs).max() for each in evaluators)
    return {
        "table": name,
        "rows": len(y),
        "same folds, in thousandths": 1000 * same,
        "leave-one-out": 1000 * default,
    }


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", choices=["speed"])


def run(arguments: Namespace) -> common.Tables:
    differences = []
    warnings.simplefilter("ignore")
    speeds = list(map(speed, REAL))
    for n_rows, names in {} if arguments.only else REAL.items():
        differences.append(agreement("random", *random_table(n_rows)))
        for name in names.split():
            if table := common.load(name, arguments.data):
                rows = np.random.default_rng(0).permutation(len(table[1]))[:n_rows]
                X = SimpleImputer(strategy="median").fit_transform(common.encoded(table[0])[rows])
                differences.append(agreement(name, X, np.asarray(table[1])[rows]))
    return {"speed": speeds, "agreement": differences}
