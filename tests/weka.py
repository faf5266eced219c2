"""Weka's results on ten tables. Tests that read them skip where the reference folder is absent."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets

from jaxfs.io.formats.attributes import read_arff
from jaxfs.io.formats.source import Source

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
    X = read_arff(Source(REFERENCE / expected["source"]["arff"])).frame
    y = X.pop(X.columns[expected["source"]["target_column"]])
    return X[y.notna()], (y.cat.codes if expected["classes"] else y.dropna()), expected


def held_out(n_rows, expected):
    return np.arange(n_rows) % 4 == expected["holdout"]["test_rows_mod4"]
