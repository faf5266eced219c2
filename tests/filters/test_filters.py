import numpy as np
import pandas as pd
import pytest
import weka
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs import filters
from jaxfs.filters.information import Indicators, entropies

SCORES = {
    "info_gain": filters.information_gain,
    "gain_ratio": filters.gain_ratio,
    "symmetric_uncertainty": filters.symmetric_uncertainty,
}
IRIS_CUTS = [[5.55, 6.15, 7.05], [2.95, 3.35], [2.45, 4.75, 5.15], [0.8, 1.75]]
IRIS_SCORES = {
    "info_gain": [0.6982615, 0.3855963, 1.418003, 1.3784027],
    "gain_ratio": [0.381174, 0.2472972, 0.733996, 0.8713692],
    "symmetric_uncertainty": [0.4087185, 0.2452743, 0.8064035, 0.8705214],
}


def assert_same_cuts(found, expected):
    assert [cuts is None for cuts in found] == [cuts is None for cuts in expected]
    for cuts, wanted in zip(found, expected, strict=True):
        if wanted is not None:
            assert list(cuts) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("name", weka.WITH_CLASSES)
def test_cuts_and_scores_are_wekas(name):
    X, y, expected = weka.reference(name)
    assert_same_cuts(filters.MDLDiscretizer(classic=True).fit(X, y).cuts_, expected["mdl_cuts_classic"])
    separate = filters.information_gain(X, y, missing_separate=True)
    np.testing.assert_allclose(separate, expected["info_gain_missing_separate"], atol=1e-6)
    train = ~weka.held_out(len(X), expected)
    for table, wanted in [((X, y), expected), ((X[train], y[train]), expected["holdout"])]:
        assert_same_cuts(filters.MDLDiscretizer().fit(*table).cuts_, wanted["mdl_cuts"])
        for key in SCORES.keys() & wanted.keys():
            np.testing.assert_allclose(SCORES[key](*table), wanted[key], atol=1e-6)


def test_wekas_values_on_iris():
    X, y = weka.bundled("iris")
    assert_same_cuts(filters.MDLDiscretizer().fit(X, y).cuts_, IRIS_CUTS)
    for key, values in IRIS_SCORES.items():
        np.testing.assert_allclose(SCORES[key](X, y), values, atol=1e-6)


@parametrize_with_checks([filters.MDLDiscretizer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_value_on_a_cut_goes_down_and_the_unknown_stays_unknown():
    X = pd.DataFrame({"size": np.repeat([1.0, 3.0], 10), "colour": np.repeat(["red", "blue"], 10)})
    fitted = filters.MDLDiscretizer().fit(X, X.colour)
    new = pd.DataFrame({"size": [2, 2.001, np.nan], "colour": ["blue", "red", "green"]})
    np.testing.assert_array_equal(fitted.transform(new), [[0, 0], [1, 1], [np.nan, np.nan]])


@pytest.mark.parametrize("values", [(1 + 2**-52, 1 + 2**-51), (1e308, 1.7e308)])
def test_a_cut_parts_neighbouring_and_huge_floats(values):
    y = np.repeat([0, 1], 10)
    X = np.take(values, y)[:, None]
    np.testing.assert_array_equal(filters.MDLDiscretizer().fit_transform(X, y).ravel(), y)


def spread_by_hand(a, b):
    counts = np.zeros((4, 4))
    np.add.at(counts, (a, b), 1)
    known, u, v, z = counts[:3, :3], counts[3, :3], counts[:3, 3], counts[3, 3]
    p_a, p_b = counts[:3].sum(axis=1) / (a >= 0).sum(), counts[:, :3].sum(axis=0) / (b >= 0).sum()
    table = np.pad(known * (1 + z / max(known.sum(), 1)) + np.outer(p_a, u) + np.outer(v, p_b), (0, 1))
    table[3, 3] = 0 if known.any() else z
    return [stats.entropy(each, base=2) for each in (table.sum(axis=1), table.sum(axis=0), table.ravel())]


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 0.8]), st.sampled_from([0, 0.3, 0.8]))
def test_missing_values_are_spread_as_by_hand(seed, missing_a, missing_b):
    rng = np.random.default_rng(seed)
    a, b = (
        np.where(rng.random((12, 3)) < missing, -1, rng.integers(3, size=(12, 3)))
        for missing in (missing_a, missing_b)
    )
    found = np.array(entropies(Indicators(a), Indicators(b), missing_separate=False))
    for i, j in np.ndindex(3, 3):
        constant = not np.ptp(a[:, i]) or not np.ptp(b[:, j])
        np.testing.assert_allclose(
            found[:, i, j], 0 if constant else spread_by_hand(a[:, i], b[:, j]), atol=1e-9
        )


def test_the_gain_of_codes_is_their_mutual_information():
    rng = np.random.default_rng(0)
    X, y = rng.integers(200, size=(500, 3)), rng.integers(3, size=500)
    expected = [mutual_info_score(column, y) / np.log(2) for column in X.T]
    np.testing.assert_allclose(filters.information_gain(X, y, nominal=range(3)), expected)


def test_the_fisher_score_is_the_f_statistic_without_its_degrees_of_freedom():
    X, y = weka.bundled("wine")
    np.testing.assert_allclose(filters.fisher_score(X * 1e-9, y), f_classif(X, y)[0] * 2 / (len(y) - 3))
    assert filters.fisher_score([[0], [2], [4], [6], [None]], list("aabbb")) == pytest.approx([4])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("score", [*SCORES.values(), filters.fisher_score])
def test_scores_are_the_same_in_units_of_any_size(score):
    X, y = weka.bundled("iris")
    X = X.mask(np.eye(150, 4, dtype=bool)) - X.mean()
    np.testing.assert_allclose(score(X * [1e200, 1e-200, 5e307, 1e-300], y), score(X, y))


def test_the_fisher_score_of_odd_columns():
    y = np.repeat([0, 1], 6)
    flag = np.array([0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1])
    X = pd.DataFrame({"flag": flag, "text": flag.astype(str), "constant": 0.1, "empty": np.nan, "leak": y})
    flag, text, constant, empty, leak = filters.fisher_score(X, y)
    assert text == pytest.approx(flag)
    assert (constant, empty) == (0, 0)
    assert 1e6 < leak < np.inf


@pytest.mark.parametrize("score", [*SCORES.values(), filters.fisher_score])
def test_select_k_best_takes_each_score(score):
    X, y = weka.bundled("iris")
    assert SelectKBest(score, k=2).fit(sparse.csr_matrix(X), y).get_support().tolist() == [0, 0, 1, 1]
    assert score(X, np.arange(150) // 3).shape == (4,)
    with pytest.raises(ValueError, match=f"{score.__name__} needs classes"):
        score(X, X.iloc[:, 0])
