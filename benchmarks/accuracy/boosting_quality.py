"""LightGBM's loss on outer folds after `auto` with no limit on the size, beside RFECV and Boruta."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from boruta import BorutaPy
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFECV
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold

import jaxfs
from benchmarks import common, timing
from jaxfs.data.dependence import Dependence
from jaxfs.data.folds import Folds
from jaxfs.data.target import encode_target

SUITES = {
    "report": """hitters car_prices deliveries hotel_rates chicago meats_fat itt_f attrition lending_club
        spectf""",
    "tuning": "itt_m diabetes ionosphere retinopathy",
}
MAX_ROWS, N_FOLDS = 1000, 3
OPTIONS = {"verbose": -1, "n_jobs": 1, "importance_type": "gain", "random_state": 0}


def scoring(model: Any) -> str:
    return "neg_log_loss" if is_classifier(model) else "neg_root_mean_squared_error"


def auto(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    objective = jaxfs.Wrapper(model, scoring=scoring(model))
    return jaxfs.FeatureSelector(objective=objective, random_state=0).fit(X, y).support_


def rfecv(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return RFECV(model, cv=KFold(5, shuffle=True, random_state=0), scoring=scoring(model)).fit(X, y).support_


def boruta(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """With its tentative features. It takes no missing value."""
    fitted = BorutaPy(clone(model), n_estimators=100, max_iter=50, random_state=0)
    fitted.fit(np.where(np.isnan(X), np.nanmedian(X, axis=0), X), y)
    return fitted.ranking_ <= max(2, fitted.ranking_.min())


METHODS = {"auto": auto, "RFECV": rfecv, "Boruta": boruta}


def trials(name: str, frame: pd.DataFrame, y: Any) -> Iterator[dict[str, Any]]:
    """Categories are given as their codes, which every method takes."""
    target = encode_target(y, len(frame))
    rows = common.stratified_rows(target.strata, MAX_ROWS)
    X, y = common.encoded(frame)[rows], target.values[rows]
    model = (LGBMClassifier if target.classes else LGBMRegressor)(**OPTIONS)
    for train, test in Folds.draw(N_FOLDS, target.take(rows), Dependence(), 0).pairs:
        for method, select in ({"all": lambda *_: np.ones(X.shape[1], bool)} | METHODS).items():
            mask, seconds = timing.timed(select, model, X[train], y[train])
            fitted = clone(model).fit(X[train][:, mask], y[train])
            loss = -get_scorer(scoring(model))(fitted, X[test][:, mask], y[test])
            yield {
                "table": name,
                "method": method,
                "loss": loss,
                "% kept": 100 * mask.mean(),
                "seconds": seconds,
            }


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--suite", choices=SUITES, default="report")


def run(arguments: Namespace) -> common.Tables:
    records = []
    warnings.simplefilter("ignore")
    for name in SUITES[arguments.suite].split():
        if table := common.load(name, arguments.data):
            records += trials(name, *table)
            print(name, file=sys.stderr)
    means = pd.DataFrame(records).groupby(["table", "method"], sort=False).mean()
    means["loss over all columns'"] = means.loss / means.loss.xs("all", level="method")
    means = means.drop(index="all", level="method").drop(columns="loss")
    summary = means.groupby("method", sort=False).mean()
    summary["worst table"] = means.iloc[:, -1].groupby("method").max()
    tables = {"tables": means, "summary": summary}
    return {name: each.reset_index().to_dict("records") for name, each in tables.items()}
