"""Scores of linear models on outer folds, after `auto` with `Linear` and after its rivals."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs
from benchmarks import common, timing
from benchmarks.accuracy import linear_rivals as rivals
from jaxfs.data.dependence import Dependence
from jaxfs.data.encoder import Encoder
from jaxfs.data.folds import Folds
from jaxfs.data.target import encode_target
from jaxfs.objectives.linear.learner import LinearModel

# Only the tuning tables shaped the recipe.
SUITES = {
    "classification": """attrition credit lending_club ann_thyroid congress divorce dlbcl gas_sensor_partial
        kr_vs_kp leukemia lsvt lymphography orh parkinson_c_by_subject promoter prostate_ge satimage spect
        waveform wpbc""",
    "regression": "hitters car_prices concrete deliveries hotel_rates chicago meats_fat itt_f",
    "survival": "pbc gbsg veteran",
    "spectra": "meats",
    "tuning": """wdbc sonar ionosphere parkinsons spectf dermatology hepatitis colon retinopathy itt_m
        diabetes""",
}
MAX_ROWS = 1000


def auto(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    objective = jaxfs.Linear(1.0, task="regression" if rivals.is_regression(y) else "auto")
    return jaxfs.FeatureSelector(objective=objective, max_features=k, random_state=0).fit(X, y).support_


def evenly_spaced(X: np.ndarray, y: np.ndarray, k: int) -> np.ndarray:
    return np.isin(np.arange(X.shape[1]), np.linspace(0, X.shape[1] - 1, k).round())


def contest(suite: str) -> tuple[list[int], dict[str, rivals.Rival]]:
    """The limits on the size, and the rivals."""
    if suite == "survival":
        return [3, 6], {"Coxnet": rivals.coxnet}
    if suite == "spectra":
        return [10], {"evenly spaced": evenly_spaced}
    return [6, 15], {"lasso": rivals.lasso, "RFE": rivals.rfe, "abess": rivals.abess}


def outer_folds(X: pd.DataFrame, y: Any) -> Iterator[tuple[str, list[np.ndarray], list[np.ndarray]]]:
    """The task, and X and y of the training and test rows. Every method sees one-hot columns as features."""
    target = encode_target(y, len(X))
    rows = common.stratified_rows(target.strata, MAX_ROWS)
    X, target = X.iloc[rows], target.take(rows)
    y = target.values if target.classes else target.y
    for fold in Folds.draw(5, target, Dependence(), 0).pairs:
        encoder = make_pipeline(Encoder("standard", for_distances=False), StandardScaler()).fit(
            X.iloc[fold[0]]
        )
        yield target.task, [encoder.transform(X.iloc[rows]) for rows in fold], [y[rows] for rows in fold]


def trials(suite: str, name: str, table: tuple[pd.DataFrame, Any]) -> Iterator[dict[str, Any]]:
    limits, others = contest(suite)
    for task, (X, X_test), (y, y_test) in outer_folds(*table):
        for k in limits:
            size = k
            for method, select in ({"auto": auto} | others).items():
                mask, seconds = timing.timed(select, X, y, size)
                size = mask.sum() if suite == "survival" else k  # Coxnet gets as many as auto took
                mask[0] |= not mask.any()
                score = LinearModel(task).fit(X[:, mask], y).score(X_test[:, mask], y_test)
                key = {"suite": suite, "at most": k, "table": name, "method": method}
                yield key | {"score": 100 * score, "features": mask.sum(), "seconds": seconds}


def summary(means: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for (suite, k), rows in means.groupby(["suite", "at most"], sort=False):
        scores = rows.pivot(index="table", columns="method", values="score")
        for method, own in rows.groupby("method", sort=False):
            gain = (scores["auto"] - scores[method]).round(1)
            counts = {"auto wins": (gain > 0).sum(), "auto loses": (gain < 0).sum()}
            yield {"suite": suite, "at most": k, "method": method, **own.iloc[:, -3:].mean(), **counts}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES)[:-1])


def run(arguments: Namespace) -> common.Tables:
    records = []
    warnings.simplefilter("ignore")
    for suite in arguments.suites:
        for name in SUITES[suite].split():
            if table := common.load(name, arguments.data):
                records += trials(suite, name, table)
                print(name, file=sys.stderr)
    means = (
        pd.DataFrame(records)
        .groupby(["suite", "at most", "table", "method"], sort=False)
        .mean()
        .reset_index()
    )
    return {"tables": means.to_dict("records"), "summary": list(summary(means))}
