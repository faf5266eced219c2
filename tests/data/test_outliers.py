import numpy as np
import pytest
from helpers import N_ROWS, classes

import jaxfs
from jaxfs import KNN


@pytest.mark.parametrize("wild", [[999_999], [-9999] * 10, [1e200, -1e200]])
def test_wild_cells_do_not_hide_the_useful_column(wild):
    X, _ = classes()
    y = X[:, 7] > 0
    X[: len(wild), 7] = wild
    selector = jaxfs.FeatureSelector(objective=KNN(), random_state=0).fit(X, y)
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
