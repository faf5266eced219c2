"""Weka's results on ten tables. Tests that read them skip where the reference folder is absent."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
WITH_CLASSES = ["iris", "wine", "breast_cancer", "digits", "vote", "soybean", "labor", "ionosphere"]
WITH_QUANTITIES = ["diabetes_regression", "labor_regression"]


def bundled(name):
    if name == "diabetes_regression":
        return datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)


@cache
def reference(name):
    """X, y and Weka's results. Classes are numbered in their declared order."""
    if not REFERENCE.exists():
        pytest.skip(f"{REFERENCE} is absent")
    expected = json.loads((REFERENCE / "weka.json").read_text())["datasets"][name]
    if "sklearn" in expected["source"]:
        return *bundled(name), expected
    X = read_arff(REFERENCE / expected["source"]["arff"])
    y = X.pop(X.columns[expected["source"]["target_column"]])
    return X[y.notna()], (y.cat.codes if expected["classes"] else y.dropna()), expected


def held_out(n_rows, expected):
    return np.arange(n_rows) % 4 == expected["holdout"]["test_rows_mod4"]


def read_arff(path):
    lines = [line.strip() for line in path.read_text().splitlines() if line.strip() and line[0] != "%"]
    declared = [line.split(None, 2)[1:] for line in lines if line.lower().startswith("@attribute")]
    rows = [[cell.strip("' ") for cell in line.split(",")] for line in lines if line[0] != "@"]
    columns = {}
    for (name, kind), cells in zip(declared, zip(*rows, strict=True), strict=True):
        cells = pd.Series(cells).replace("?", None)
        categories = [category.strip("' ") for category in kind.strip("{}").split(",")]
        columns[name.strip("'")] = cells.astype(pd.CategoricalDtype(categories) if "{" in kind else float)
    return pd.DataFrame(columns)
