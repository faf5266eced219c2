"""The default's score on pure noise whose rows are not independent, with and without the safeguards."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common

Rng = np.random.Generator
Made = tuple[pd.DataFrame, np.ndarray]  # the target is standard normal, and its sign gives the classes

N_TABLES, N_ROWS, N_COLUMNS = 50, 240, 10  # half of the tables have classes


def _frame(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x")


def independent(rng: Rng) -> Made:
    return _frame(rng.normal(size=(N_ROWS, N_COLUMNS))), rng.normal(size=N_ROWS)


def copied_rows(rng: Rng) -> Made:
    """Drawn with replacement from a third as many."""
    (X, y), source = independent(rng), rng.integers(N_ROWS // 3, size=N_ROWS)
    return X.iloc[source].reset_index(drop=True), y[source]


def repeated_visits(rng: Rng) -> Made:
    """Three near-equal visits a subject, in any order."""
    (X, y), subject = independent(rng), rng.permutation(N_ROWS) // 3
    return _frame(X.to_numpy()[subject] + rng.normal(0, 0.1, X.shape)), y[subject]


def subject_numbers(rng: Rng) -> Made:
    """Six rows a subject, which share two thirds of the target's variance and nothing else."""
    (X, y), subject = independent(rng), rng.permutation(N_ROWS) // 6
    number = rng.choice(10_000, N_ROWS // 6, replace=False)[subject]
    return X.assign(x0=number), (np.sqrt(2) * rng.normal(size=N_ROWS)[subject] + y) / np.sqrt(3)


def row_numbers(rng: Rng) -> Made:
    """Of a table that is sorted by its target."""
    X, y = independent(rng)
    return X.assign(x3=np.arange(N_ROWS) + 1), np.sort(y)


def random_walks(rng: Rng) -> Made:
    X, y = independent(rng)
    return X.cumsum(), (y.cumsum() - np.median(y.cumsum())) / y.cumsum().std()


MAKERS: list[Callable[[Rng], Made]] = [
    independent,
    copied_rows,
    repeated_visits,
    subject_numbers,
    row_numbers,
    random_walks,
]


def above_chance(make: Callable[[Rng], Made], seed: int, classes: bool, **options: Any) -> float:
    """Chance is an accuracy of a half, or an R² of zero."""
    X, y = make(np.random.default_rng(seed))
    selector = jaxfs.FeatureSelector(random_state=seed, **options)
    return jaxfs.assess(selector, X, y > 0 if classes else y, random_state=seed).test_score - classes / 2


def of_kind(make: Callable[[Rng], Made], objective: Any) -> dict[str, Any]:
    row: dict[str, Any] = {"noise with": make.__name__.replace("_", " ")}
    for name, classes in {"accuracy above chance": True, "R²": False}.items():
        for safeguards, n_tables in (True, N_TABLES // 2), (False, 3):
            options = {"objective": objective, "safeguards": safeguards}
            scores = [
                above_chance(make, seed, classes, **options) for seed in range(classes, 2 * n_tables, 2)
            ]
            row[name + " without safeguards" * (not safeguards)] = np.mean(scores)
    print(row, file=sys.stderr)
    return row


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--knn", action="store_true", help="in place of the default objective")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    return {"noise": [of_kind(make, jaxfs.KNN() if arguments.knn else None) for make in MAKERS[1:]]}
