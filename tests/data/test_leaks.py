import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import jaxfs
from benchmarks.evidence.data_warnings import MAKERS, copied, found, series
from jaxfs import KNN, Wrapper


def said(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("shape", [(120, 5), (360, 100)])
def test_leaks_are_told_from_tables_that_have_none(kind, shape):
    assert bool(found(*MAKERS[kind](np.random.default_rng(20), *shape))) == kind.startswith("leak")


@pytest.mark.parametrize("objective", [KNN(), KNN(cv=0.3), Wrapper(GaussianNB())])
def test_groups_that_keep_copies_together_end_the_warning(objective):
    X, y = copied(np.random.default_rng(0), N_ROWS, 12)
    assert "groups" in said(objective.prepare, X, y)
    assert not said(objective.prepare, X, y, np.unique(X, axis=0, return_inverse=True)[1])


def test_copies_are_found_beside_an_id_and_text():
    X, y = copied(np.random.default_rng(0), N_ROWS, 12)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(N_ROWS), sign=np.where(X[:, 0] > 0, "+", "-"))
    assert found(frame, y) == "repeated"


def test_an_assessment_keeps_its_warning_until_the_splits_follow_time():
    X, y = series(np.random.default_rng(0), 240, 6, classes=False)
    selector = SelectKBest(lambda X, y: X.var(axis=0), k=4)
    with pytest.warns(UserWarning, match="TimeSeriesSplit"):
        shuffled = jaxfs.assess(selector, X, y)
    assert shuffled.test_score > 0.7
    assert "time order" in repr(shuffled)
    with warnings.catch_warnings(action="error"):
        by_time = jaxfs.assess(selector, X, y, cv=TimeSeriesSplit(5))
    assert by_time.test_score < 0
    assert by_time.warnings == ()


@pytest.mark.parametrize("wild", [[999_999], [-9999] * 10, [1e200, -1e200]])
def test_wild_cells_do_not_hide_the_useful_column(wild):
    X, _ = classes()
    y = X[:, 7] > 0
    X[: len(wild), 7] = wild
    selector = jaxfs.FeatureSelector(random_state=0).fit(X, y)
    assert selector.support_[7]
    assert selector.search_score_ > 0.98 - len(wild) / N_ROWS


@pytest.mark.parametrize("options", [{"clip_outliers": False}, {"winsorize": (0, 1)}])
def test_a_knn_stays_min_max_on_request(options):
    X, y = classes()
    X[0, 1] = 999_999
    table = KNN(**options).prepare(X, y).table
    np.testing.assert_allclose(
        table.values - table.values.min(0), (X - X.min(0)) / np.ptp(X, axis=0), atol=1e-6
    )


def test_long_tails_and_mostly_zero_columns_are_not_clipped():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=N_ROWS), np.arange(N_ROWS) < 3, rng.poisson(0.1, N_ROWS)])
    plain, clipped = (KNN(clip_outliers=on).prepare(X, classes()[1]).table.values for on in (False, True))
    np.testing.assert_array_equal(plain, clipped)
