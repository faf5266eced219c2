import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs import KNN, FeatureSelector, algorithms, assess

X, Y = classes()
FRAME = pd.DataFrame(X, columns=list("abcdefghijkl"))


def quick(algorithm="ga", **options):
    return FeatureSelector(algorithm, **{"max_evaluations": 300, "random_state": 0} | options)


NOT_AS_COPIES = {
    f"check_sample_weight_equivalence_on_{form}_data": "a copy would be its own neighbour, unlike a weight"
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [FeatureSelector("forward", KNN(3), max_evaluations=30)], expected_failed_checks=lambda _: NOT_AS_COPIES
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_finds_the_informative_columns_by_name():
    selector = quick("auto").set_output(transform="pandas").fit(FRAME, Y)
    assert {"a", "b", "c"} <= set(selector.get_feature_names_out()) == set(selector.result_.selected)
    pd.testing.assert_frame_equal(selector.transform(FRAME), FRAME.loc[:, selector.support_])


def test_text_dates_and_gaps_pass_through():
    frame = FRAME.assign(
        a=np.where(X[:, 0] > 0.6, "high", None), d=pd.date_range("2024-01-01", periods=N_ROWS)
    )
    selector = quick(keep=["a", "d"]).fit(frame, Y)
    assert selector.transform(frame).shape == (N_ROWS, selector.support_.sum())
    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").transform(frame), frame.loc[:, selector.support_]
    )


def test_constraints_by_name():
    selector = quick(keep="l", feature_groups={"pair": ["a", "k"]}, min_features=3, max_features=3).fit(
        FRAME, Y
    )
    chosen = set(selector.get_feature_names_out())
    assert "l" in chosen
    assert ("a" in chosen) == ("k" in chosen)
    assert len(chosen - {"k"}) == 3


def test_a_second_fit_equals_a_fresh_one_and_zero_is_a_seed():
    again, fresh = quick().fit(*classes(seed=1)).fit(X, Y), quick().fit(X, Y)
    np.testing.assert_array_equal(again.result_.history, fresh.result_.history)
    assert again.result_.n_computed == fresh.result_.n_computed
    assert quick(random_state=1).fit(X, Y).result_.n_computed != fresh.result_.n_computed


def test_a_drawn_seed_is_recorded():
    drawn = quick(random_state=None).fit(X, Y).result_
    np.testing.assert_array_equal(quick(random_state=drawn.seed).fit(X, Y).result_.history, drawn.history)


def test_clones_and_pickles_with_an_algorithms_settings(compilations):
    selector = quick(algorithms.becsa(beta0=1.5)).fit(X, Y)
    compilations.clear()
    np.testing.assert_array_equal(clone(selector).fit(X, Y).support_, selector.support_)
    assert not compilations
    loaded = pickle.loads(pickle.dumps(selector))
    assert loaded.algorithm.settings == selector.result_.settings
    np.testing.assert_array_equal(loaded.transform(X), X[:, selector.support_])


def test_grid_search_reaches_the_objective_in_a_pipeline():
    grid = {"featureselector__objective__alpha": [0.01, 0.99]}
    tuned = GridSearchCV(make_pipeline(quick(), LogisticRegression()), grid, cv=2).fit(X, Y)
    assert tuned.best_params_ == {"featureselector__objective__alpha": 0.99}


def test_groups_keep_a_rows_twin_from_being_its_neighbour():
    rng = np.random.default_rng(0)
    patient = np.arange(N_ROWS) // 6
    noise, labels = rng.normal(size=(20, 12))[patient], (np.arange(20) % 2)[patient]
    assert quick(min_features=11, safeguards=False).fit(noise, labels).search_score_ == pytest.approx(1)
    assert quick(min_features=11).fit(noise, labels, groups=patient).search_score_ < 0.85


def test_a_choice_is_a_rule_that_each_fit_and_each_fold_applies():
    selector = quick().fit(X, Y)
    front = selector.result_.pareto_front
    for subset, rule in (front.knee(), "knee"), (selector.result_.front[9], {"size": 9}), (4, 4):
        mask = selector.choose(subset).support_
        assert selector.choice == rule
        np.testing.assert_array_equal(clone(selector).fit(X, Y).support_, mask)
    assert assess(selector.choose({"size": 9}), X, Y, cv=2).masks.sum(axis=1).tolist() == [9, 9]
    with pytest.raises(ValueError, match="choice takes"):
        quick(choice="elbow").fit(X, Y)
