"""Whether `assess` can be believed: its intervals' coverage, its p-values under a null, and `stand_ins`."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, r2_score

import jaxfs
from benchmarks import common
from benchmarks.evidence import planted

N_ROWS, N_COLUMNS, N_FRESH = 120, 20, 4000
COEFFICIENTS = np.pad([1.0, 0, 0, -1, 0, 0, 0.7, 0, 0, 0.4], (0, N_COLUMNS - 10))
CASES = {  # the objective, whether the target is classes, and the outer splits
    "KNN, classes, 5 folds": (jaxfs.KNN(), True, 5),
    "Linear, regression, 5 folds": (jaxfs.Linear(), False, 5),
    "KNN, classes, hold-out": (jaxfs.KNN(), True, 0.3),
}


def table(rng: np.random.Generator, n_rows: int, classes: bool) -> tuple[np.ndarray, np.ndarray]:
    X = planted.correlated(rng, n_rows, N_COLUMNS)
    y = X @ COEFFICIENTS + rng.normal(size=n_rows)
    return X, y > 0 if classes else y


def coverage(n_tables: int) -> Iterator[dict[str, Any]]:
    """The procedure's true score is the mean, over the tables, of its final model's on fresh rows."""
    for case, (objective, classes, cv) in CASES.items():
        rows, metric = [], accuracy_score if classes else r2_score
        for seed in range(n_tables):
            rng, selector = np.random.default_rng(seed), jaxfs.FeatureSelector(objective=objective)
            (X, y), (fresh, truth) = table(rng, N_ROWS, classes), table(rng, N_FRESH, classes)
            report = jaxfs.assess(selector.set_params(random_state=seed), X, y, cv=cv, random_state=seed)
            own = metric(truth, jaxfs.Model.fit(selector.fit(X, y), X, y).predict(fresh).prediction)
            task, names = selector.result_.task, report.feature_names
            whole = selector.objective_.model(task, names, np.ones(N_COLUMNS, bool))
            of_all = whole.fit(X, y).score(fresh, truth)
            rows.append([own, *report.interval, own - of_all, *report.gain_interval])
        score, low, high, gain, gain_low, gain_high = np.transpose(rows)
        yield {
            "case": case,
            "true_score": score.mean(),
            "covers_procedure": np.mean((low <= score.mean()) & (score.mean() <= high)),
            "covers_own_model": np.mean((low <= score) & (score <= high)),
            "covers_gain": np.mean((gain_low <= gain.mean()) & (gain.mean() <= gain_high)),
            "mean_width": np.mean(high - low),
        }


def null(n_tables: int) -> Iterator[dict[str, Any]]:
    """With 20 permutations, an exact test is below 0.05 in 1 of 21 tables."""
    groups, p_values = np.arange(N_ROWS) // 4, {"Linear": [], "groups": [], "groups, not passed": []}
    for seed in range(n_tables):
        rng, options = np.random.default_rng(seed), {"cv": 3, "n_permutations": 20, "verbose": False}
        X, y = planted.correlated(rng, N_ROWS, N_COLUMNS), rng.normal(size=N_ROWS)
        selector = jaxfs.FeatureSelector(objective=jaxfs.Linear(cv=3), max_features=2, random_state=seed)
        p_values["Linear"].append(jaxfs.assess(selector, X, y, random_state=seed, **options).p_value)
        X, y = X[groups] + 0.3 * rng.normal(size=X.shape), rng.permutation(30)[groups] % 2
        for case, given in ("groups", groups), ("groups, not passed", None):
            if given is not None or seed < 20:
                report = jaxfs.assess(
                    SelectKBest(k=3), X, y, groups=given, random_state=seed, safeguards=False, **options
                )
                p_values[case].append(report.p_value)
    for case, each in p_values.items():
        yield {"case": case, "tables": len(each), "below_0.05": np.mean(np.array(each) < 0.05)}


def drift(n_tables: int) -> Iterator[dict[str, Any]]:
    """Six columns and a target of one kind of series, tested forward in time. Only the last has an effect."""
    time = np.arange(N_ROWS)
    cases = {
        "falling variance": (lambda noise: noise * np.linspace(3, 0.3, N_ROWS), 0),
        "random walks": (lambda noise: noise.cumsum(axis=1), 0),
        "stationary, with an effect": (lambda noise: lfilter([1], [1, -0.5], noise), 0.6),
    }
    options = {"cv": 3, "scoring": "mse", "final_estimator": LinearRegression(), "verbose": False}
    for case, (series, effect) in cases.items():
        p_values = []
        for seed in range(n_tables // (4 if effect else 1)):
            y, *columns = series(np.random.default_rng(seed).normal(size=(7, N_ROWS)))
            given = SelectKBest(f_regression, k=2), np.transpose(columns), y + effect * columns[0]
            p_values.append(
                jaxfs.assess(*given, time=time, n_permutations=20, random_state=seed, **options).p_value
            )
        yield {"case": case, "tables": len(p_values), "below_0.05": np.mean(np.array(p_values) < 0.05)}


def stand_ins(n_tables: int) -> Iterator[dict[str, Any]]:
    """How often a copy of column 0, correlated by 0.995, is reported, and how often one of eight of noise."""
    for case, (objective, classes, _) in list(CASES.items())[:2]:
        rows = []
        for seed in range(n_tables):
            rng = np.random.default_rng(seed)
            X, y = table(rng, 300, classes)
            X[:, 11], X[:, 12:] = X[:, 0] + 0.1 * rng.normal(size=300), rng.normal(size=(300, 8))
            selector = jaxfs.FeatureSelector(objective=objective, random_state=seed).fit(X, y)
            found = jaxfs.stand_ins(selector, X, y)
            has_copy = (found.feature.isin(["x0", "x11"]) & found.stand_in.isin(["x0", "x11"])).any()
            rows.append(
                {"copy": has_copy, "noise": found.stand_in.isin([f"x{j}" for j in range(12, 20)]).any()}
            )
        yield {"case": case.rpartition(",")[0], "tables": n_tables, **pd.DataFrame(rows).mean()}


PARTS = {part.__name__: part for part in (coverage, null, drift, stand_ins)}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=PARTS, default=["coverage", "null"])
    parser.add_argument("--tables", type=int, help="default: 200, and 50 for stand_ins")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    tables = {}
    for name in arguments.only:
        tables[name] = list(PARTS[name](arguments.tables or (50 if name == "stand_ins" else 200)))
        print(tables[name], file=sys.stderr)
    return tables
