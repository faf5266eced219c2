"""Whether `assess`'s intervals hold with few subjects, and with a long-tailed target."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import GaussianNB

import jaxfs
from benchmarks import common

Made = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # X, y and the groups
N_COLUMNS, N_FRESH, MSE = 8, 100_000, "neg_mean_squared_error"


def subjects(rng: np.random.Generator, is_fresh: bool, shift: float, is_own_class: bool = True) -> Made:
    """Of 20 rows each. The class is the subject's, or else each row's."""
    subject = np.arange(N_FRESH) if is_fresh else np.arange(320) // 20
    X = rng.normal(size=(len(subject), N_COLUMNS))[subject] + rng.normal(0, 0.3, (len(subject), N_COLUMNS))
    y = subject % 2 if is_own_class else rng.integers(2, size=len(X))
    return X + shift * np.outer(y, np.arange(N_COLUMNS) < 2), y, subject


def regression(rng: np.random.Generator, is_fresh: bool, noise: str) -> Made:
    X = rng.normal(size=(N_FRESH if is_fresh else 100, N_COLUMNS))
    return X, 2 * (X[:, 0] + X[:, 1]) + getattr(rng, noise)(size=len(X)), None


LONG_TAIL, NORMAL = partial(regression, noise="lognormal"), partial(regression, noise="normal")
CASES: dict[str, tuple[Callable[..., Made], str, float]] = {
    "16 subjects, classes that overlap": (partial(subjects, shift=1.5), "accuracy", 5),
    "16 subjects, classes well apart": (partial(subjects, shift=2.3), "accuracy", 5),
    "16 subjects, classes that overlap, hold-out": (partial(subjects, shift=1.5), "accuracy", 0.25),
    "16 subjects, a class for each row": (partial(subjects, shift=2, is_own_class=False), "accuracy", 5),
    **{
        f"{name} noise, {scoring}, {splits}": (make, scoring, cv)
        for name, make in (("lognormal", LONG_TAIL), ("normal", NORMAL))
        for scoring in (MSE, "r2")
        for splits, cv in (("5 folds", 5), ("hold-out", 0.2))
    },
}


OF_THE_DEFAULT = "16 subjects, classes that overlap", f"lognormal noise, {MSE}, 5 folds"


def coverage(
    make: Callable[..., Made], scoring: str, cv: float, n_tables: int, default: bool
) -> dict[str, Any]:
    """The truth is the score, on fresh rows, of the same steps fitted on the whole table."""
    rows, (fresh, fresh_y, _) = [], make(np.random.default_rng(n_tables), True)
    selector, model = (
        SelectKBest(f_regression, k=2),
        GaussianNB() if scoring == "accuracy" else LinearRegression(),
    )
    if default:
        selector, model = jaxfs.FeatureSelector(random_state=0), None
        fresh, fresh_y = fresh[: N_FRESH // 5], fresh_y[: N_FRESH // 5]  # since its model is slower
    for seed in range(n_tables):
        X, y, groups = make(np.random.default_rng(seed), False)
        options = {"groups": groups, "cv": cv, "scoring": scoring, "random_state": seed}
        report = jaxfs.assess(selector, X, y, final_estimator=model, **options)
        selector.fit(X, y, **({"groups": groups} if default else {}))
        fitted = jaxfs.Model.fit(selector, X, y, groups=groups, final_estimator=model).estimator
        truth = get_scorer(scoring)(fitted, selector.transform(fresh), fresh_y)
        rows.append([truth, report.test_score, *report.interval])
    truth, estimate, low, high = np.transpose(rows)
    return {
        "true_score": truth.mean(),
        "covers_procedure": np.mean((low <= truth.mean()) & (truth.mean() <= high)),
        "covers_own_model": np.mean((low <= truth) & (truth <= high)),
        "median_width": np.median(high - low),
        "over_true_error": np.median(high - low) / np.ptp(np.quantile(estimate - truth, [0.025, 0.975])),
    }


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--default", action="store_true", help="two cases, with jaxfs's selector and model")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    rows = []
    for case in OF_THE_DEFAULT if arguments.default else CASES:
        rows.append({"case": case, **coverage(*CASES[case], arguments.tables, arguments.default)})
        print(rows[-1], file=sys.stderr)
    return {"intervals": rows}
