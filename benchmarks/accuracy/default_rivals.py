"""What people use in place of jaxfs's default: LightGBM on all columns, or on another selector's."""

from typing import Any

import numpy as np
import pandas as pd
from boruta import BorutaPy
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.model_selection import check_cv, cross_val_score

from benchmarks import common

OPTIONS = {"verbose": -1, "n_jobs": 1, "importance_type": "gain", "random_state": 0}
FOR_SMALL_TABLES = {
    "num_leaves": 8,
    "learning_rate": 0.05,
    "n_estimators": 200,
    "min_child_samples": 5,
    "colsample_bytree": 0.7,
    "subsample": 0.8,
    "subsample_freq": 1,
}


def scoring(model: Any) -> str:
    return "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"


def validated(model: Any, X: Any, y: np.ndarray) -> float:
    """On three inner folds. The rows come shuffled."""
    return cross_val_score(
        model, X, y, cv=check_cv(3, y, classifier=is_classifier(model)), scoring=scoring(model)
    ).mean()


def lightgbm(X: pd.DataFrame, y: np.ndarray, classes: bool) -> Any:
    """With its defaults or the setting for small tables, whichever does better on inner folds."""
    kind = LGBMClassifier if classes else LGBMRegressor
    return max(
        [kind(**OPTIONS), kind(**OPTIONS, **FOR_SMALL_TABLES)], key=lambda model: validated(model, X, y)
    )


def filled(X: pd.DataFrame) -> np.ndarray:
    codes = common.encoded(X)
    return np.where(np.isnan(codes), np.nan_to_num(np.nanmedian(codes, axis=0)), codes)


def all_columns(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    return np.ones(X.shape[1], bool)


def forest(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """A random forest's importances, cut at the best of eight sizes."""
    kind = RandomForestClassifier if is_classifier(model) else RandomForestRegressor
    trees = kind(max_features="sqrt" if is_classifier(model) else 1 / 3, random_state=0).fit(filled(X), y)
    rank, sizes = (
        np.argsort(np.argsort(-trees.feature_importances_)),
        np.unique(np.geomspace(2, X.shape[1], 8).round()),
    )
    return max((rank < size for size in sizes), key=lambda mask: validated(model, X.loc[:, mask], y))


def rfecv(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """It drops a tenth of the columns at a time."""
    return RFECV(model, step=0.1, cv=3, scoring=scoring(model)).fit(common.encoded(X), y).support_


def boruta(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """On LightGBM's gains, and with its tentative features."""
    fitted = BorutaPy(clone(model), n_estimators=100, max_iter=25, random_state=0).fit(filled(X), y)
    return fitted.ranking_ <= max(2, fitted.ranking_.min())


SELECTORS = {"LightGBM": all_columns, "forest": forest, "RFECV": rfecv, "Boruta": boruta}
