"""The default's model on outer folds: beside LightGBM and other selectors, and without each of its stages."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

import jaxfs
from benchmarks import common
from benchmarks.accuracy import default_rivals as rivals
from jaxfs.objectives.kernel import gains, pairs

# No setting of the default was tuned on these.
OF_CLASSES = """breast_wisconsin cleveland congress dermatology hepatitis ilpd parkinsons pima_diabetes
    retinopathy sonar spectf wdbc satimage credit lending_club""".split()
OF_NUMBERS = "hitters car_prices concrete meats_fat itt_f itt_m deliveries hotel_rates chicago".split()
MOST_ROWS = {"satimage": 3000, "deliveries": 4000, "hotel_rates": 4000, "chicago": 3000}
SEEDS, N_FOLDS, DEFAULT = (0, 1), 3, "jaxfs"
WITHOUT = {
    "without boosting's gains": patch.object(gains, "completed", lambda chosen, *_: chosen),
    "without the screen of pairs": patch.object(pairs, "interacting", lambda *_: np.zeros(0, int)),
}
SHARES = {
    "kernel alone": [1, 0, 0],
    "boosting alone": [0, 1, 0],
    "linear alone": [0, 0, 1],
    "equal weights": [1 / 3] * 3,
}
Outcome = dict[str, tuple[np.ndarray, float]]  # by method: the outputs, and the share of columns kept


@cache
def table(name: str, data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = common.load(name, data)
    rows = np.random.default_rng(0).permutation(len(y))[: MOST_ROWS.get(name)]
    X = X.iloc[rows].astype({column: "category" for column in X if X[column].dtype.kind not in "iuf"})
    y = pd.factorize(y, sort=True)[0] if name in OF_CLASSES else y.to_numpy(float)
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1), y[rows]


def folds(name: str, data: Path, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    splitter = StratifiedKFold if name in OF_CLASSES else KFold
    return list(splitter(N_FOLDS, shuffle=True, random_state=seed).split(*table(name, data)))


def outputs(model: Any, X: pd.DataFrame, classes: bool) -> np.ndarray:
    return model.predict_proba(X) if classes else model.predict(X)


def of_rivals(name: str, data: Path, seed: int, fold: int) -> Outcome:
    (X, y), (train, test), classes = table(name, data), folds(name, data, seed)[fold], name in OF_CLASSES
    model, outcome = rivals.lightgbm(X.iloc[train], y[train], classes), {}
    for method, select in rivals.SELECTORS.items():
        mask = select(model, X.iloc[train], y[train])
        fitted = clone(model).fit(X.iloc[train, mask], y[train])
        outcome[method] = outputs(fitted, X.iloc[test, mask], classes), mask.mean()
    return outcome


def of_default(name: str, data: Path, seed: int, fold: int) -> Outcome:
    """Its stages are taken away in turn under the first seed."""
    (X, y), (train, test), classes = table(name, data), folds(name, data, seed)[fold], name in OF_CLASSES
    objective, outcome = jaxfs.Kernel(task="classification" if classes else "regression"), {}
    variants = {DEFAULT: {}}
    if seed == SEEDS[0]:
        variants |= {
            **{method: {} for method in WITHOUT},
            "with a search": {"max_evaluations": 150},
            "on all columns": {"min_features": X.shape[1]},
        }
    models = {}
    for method, options in variants.items():
        with WITHOUT.get(method, nullcontext()):
            selector = jaxfs.FeatureSelector(objective=objective, random_state=seed, **options).fit(
                X.iloc[train], y[train]
            )
        if (key := selector.support_.tobytes()) not in models:
            models[key] = jaxfs.Model.fit(selector, X.iloc[train], y[train]).estimator
        outcome[method] = (
            outputs(models[key], X.iloc[test, selector.support_], classes),
            selector.support_.mean(),
        )
        if method == DEFAULT and seed == SEEDS[0]:
            for label, shares in SHARES.items():
                with patch.multiple(models[key][-1], shares_=np.array(shares), sharpness_=1.0):
                    outcome[label] = (
                        outputs(models[key], X.iloc[test, selector.support_], classes),
                        selector.support_.mean(),
                    )
    return outcome


def row_scores(name: str, data: Path, memory: joblib.Memory) -> Iterator[pd.DataFrame]:
    """Each test row's part in the accuracy or R², and in the log loss."""
    X, y = table(name, data)
    for seed in SEEDS:
        for fold, (_, test) in enumerate(folds(name, data, seed)):
            case = name, data, seed, fold
            for method, (output, kept) in (
                memory.cache(of_default)(*case) | memory.cache(of_rivals)(*case)
            ).items():
                if name in OF_CLASSES:
                    loss = -np.log(output[np.arange(len(test)), y[test]].clip(1e-15))
                    scores = {"accuracy": 1.0 * (output.argmax(axis=1) == y[test]), "log loss": loss}
                else:
                    scores = {"R²": 1 - (output - y[test]) ** 2 / y.var()}
                kept = 100 * kept if 20 <= X.shape[1] <= 200 else np.nan
                yield pd.DataFrame(
                    {"table": name, "method": method, "seed": seed, "row": test, "% kept": kept} | scores
                )


def summary(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Means over the tables, and the default's wins and losses in accuracy or R²."""
    tables = rows.groupby(["method", "table"], sort=False)[
        ["accuracy", "log loss", "R²", "% kept", "score"]
    ].mean()
    records = []
    for method, own in tables.groupby("method", sort=False):
        lead = tables.score[DEFAULT].to_numpy() - own.score.to_numpy()
        means = own[["accuracy", "log loss", "R²"]].mean().to_dict() | {
            "median % kept": own["% kept"].median()
        }
        test = {
            "wins": (lead > 1e-9).sum(),
            "losses": (lead < -1e-9).sum(),
            "p": wilcoxon(lead).pvalue if lead.any() else np.nan,
        }
        records.append({"method": method} | means | test)
    return records


def by_table(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The lead over LightGBM on all columns, with its standard error over the rows."""
    of_rows = rows.groupby(["table", "row", "method"], sort=False).score.mean().unstack()
    lead = (of_rows[DEFAULT] - of_rows["LightGBM"]).groupby("table", sort=False)
    means = of_rows[[DEFAULT, *rivals.SELECTORS]].groupby("table", sort=False).mean()
    return means.assign(lead=lead.mean(), error=lead.sem()).reset_index().to_dict("records")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--cache", type=Path, help="a folder for finished folds, to resume from")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    memory, parts = joblib.Memory(arguments.cache, verbose=0), []
    for name in OF_CLASSES + OF_NUMBERS:
        parts += row_scores(name, arguments.data, memory)
        print(name, file=sys.stderr)
    rows = pd.concat(parts)
    rows["score"] = rows.accuracy.fillna(rows["R²"])
    compared = rows[rows.method.isin([DEFAULT, *rivals.SELECTORS])]
    ablated = rows[~rows.method.isin(list(rivals.SELECTORS)) & (rows.seed == SEEDS[0])]
    return {"methods": summary(compared), "tables": by_table(compared), "ablation": summary(ablated)}
