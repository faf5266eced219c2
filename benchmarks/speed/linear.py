"""`Linear` beside loops of `cross_val_score`: the speed of 256 masks, and how far the scores differ."""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import jaxfs
from benchmarks import common, timing

FOLDS = KFold(5, shuffle=True, random_state=0)
N_MASKS, N_LOOPED = 256, 16  # the loops are timed on the first few
CONVERGED = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=10_000)
# Each model as it is timed, at its defaults; as it is compared, converged; and its score.
MODELS = {
    "ridge": (Ridge(), Ridge(solver="svd"), "r2"),
    "logistic": (LogisticRegression(), CONVERGED, "neg_log_loss"),
    "multinomial": (LogisticRegression(), CONVERGED, "neg_log_loss"),
    "Cox": (CoxPHSurvivalAnalysis(1.0), CoxPHSurvivalAnalysis(1.0), None),
}
REAL = {
    "ridge": "hitters meats_fat meats chicago",
    "logistic": "wdbc sonar credit colon",
    "multinomial": "dermatology wine satimage",
    "Cox": "pbc gbsg veteran",
}


def random_table(kind: str) -> tuple[np.ndarray, np.ndarray]:
    if kind in {"logistic", "multinomial"}:
        n_classes = 2 if kind == "logistic" else 4
        return make_classification(400, 30, n_informative=10, n_classes=n_classes, random_state=0)
    X, y = make_regression(400, 30, noise=50, random_state=0)
    if kind == "ridge":
        return X, y
    rng = np.random.default_rng(0)
    return X, Surv.from_arrays(rng.random(400) < 0.7, np.ceil(100 * rng.exponential(np.exp(-y / y.std()))))


def loop(
    steps: list[Any], X: np.ndarray, y: np.ndarray, masks: np.ndarray, scoring: str | None
) -> np.ndarray:
    model = make_pipeline(*steps)
    return np.array(
        [cross_val_score(model, X[:, mask], y, cv=FOLDS, scoring=scoring).mean() for mask in masks]
    )


def masks_of(X: np.ndarray) -> np.ndarray:
    masks = np.random.default_rng(0).random((N_MASKS, X.shape[1])) < 0.4
    masks[:, 0] |= ~masks.any(axis=1)
    return masks


def speed(kind: str) -> dict[str, Any]:
    (X, y), model = random_table(kind), MODELS[kind][0]
    evaluator, masks = jaxfs.Linear(1.0, cv=FOLDS).prepare(X, y), masks_of(X)
    first = timing.seconds(lambda: evaluator(masks))
    steps = [StandardScaler(), model]
    times = timing.compare(
        {0: lambda: evaluator(masks), 1: lambda: loop(steps, X, y, masks[:N_LOOPED], None)}, 5
    )
    ratio = times.ratio(1, 0) * N_MASKS / N_LOOPED
    return {
        "model": kind,
        "milliseconds": 1000 * times[0],
        "x the loop": ratio,
        "compiling": first - times[0],
    }


def agreement(kind: str, name: str, X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    (_, model, scoring), masks = MODELS[kind], masks_of(X)[:6]
    evaluator = jaxfs.Linear(1.0, cv=FOLDS, scoring=scoring).prepare(X, y)
    theirs = loop([SimpleImputer(strategy="median"), StandardScaler(), model], X, y, masks, scoring)
    ours = evaluator.perfect_score - np.asarray(evaluator(masks).error)
    return {
        "model": kind,
        "table": name,
        "largest difference, in millionths": 1e6 * abs(ours / theirs - 1).max(),
    }


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", choices=["speed"])


def run(arguments: Namespace) -> common.Tables:
    differences = []
    warnings.simplefilter("ignore")
    speeds = list(map(speed, MODELS))
    for kind, names in {} if arguments.only else REAL.items():
        differences.append(agreement(kind, "random", *random_table(kind)))
        for name in names.split():
            if table := common.load(name, arguments.data):
                differences.append(agreement(kind, name, common.encoded(table[0]), np.asarray(table[1])))
    return {"speed": speeds, "agreement": differences}
