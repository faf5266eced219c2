"""One wild cell, or a column's rounding noise, spoils no model."""

import numpy as np
import pytest
from helpers import N_FEATURES, N_ROWS, quantity
from linear_references import FOLDS
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxfs import KNN, Kernel, Linear

ALL = np.ones(N_FEATURES, bool)
RIDGE = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), Ridge())


def model_of(objective):
    return objective.model("regression", list(map(str, range(N_FEATURES))), ALL)


def with_cell(X, value):
    X = X.copy()
    X[0, 0] = value
    return X


@pytest.mark.parametrize("wild", [79, -999_999])
def test_a_linear_model_takes_a_wild_cell_as_missing(wild):
    X, y = quantity()
    spoilt, missing = with_cell(X, wild), with_cell(X, np.nan)
    expected = cross_val_score(RIDGE, missing, y, cv=FOLDS)
    assert cross_val_score(model_of(Linear(1.0)), spoilt, y, cv=FOLDS) == pytest.approx(expected, abs=1e-3)
    assert 1 - Linear(1.0, cv=FOLDS).prepare(spoilt, y)(ALL).error == pytest.approx(expected.mean(), abs=1e-3)
    as_given = model_of(Linear(1.0, impute_outliers=False)).fit(spoilt, y)
    assert as_given.predict(X) == pytest.approx(RIDGE.fit(spoilt, y).predict(X))


def test_a_linear_model_follows_a_trend_and_a_common_high_dose():
    X, y = quantity()
    X[:, 0], X[:, 1] = np.linspace(0, 1, N_ROWS), np.resize([0, 1, 100], N_ROWS)
    y, later = y + 50 * X[:, 0] + X[:, 1], X + 2.9 * (np.arange(N_FEATURES) == 0)
    assert model_of(Linear(1.0)).fit(X, y).predict(later) == pytest.approx(RIDGE.fit(X, y).predict(later))


@pytest.mark.parametrize("objective", [KNN(), KNN(scale="standard", clip_outliers=False), Linear(), Kernel()])
def test_a_column_that_is_constant_but_for_rounding_is_constant(objective):
    X, y = quantity()
    rounded = X.copy()
    X[:, 0], rounded[:, 0] = 1, np.random.default_rng(1).dirichlet([1, 1, 1], N_ROWS).sum(axis=1)
    assert np.ptp(rounded[:, 0]) > 0
    new = with_cell(X, 0.999)
    found, expected = (model_of(objective).fit(each, y).predict(new) for each in (rounded, X))
    assert found == pytest.approx(expected)
    assert objective.prepare(rounded, y)(ALL).error == objective.prepare(X, y)(ALL).error
