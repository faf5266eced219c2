import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import N_ROWS, classes, quantity, some_masks
from sklearn import metrics
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale

import jaxfs
from jaxfs import CFS, KNN, FeatureSelector, Wrapper

X, Y = classes()
WEIGHTS = np.random.default_rng(0).lognormal(size=N_ROWS)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
MASKS = some_masks(3)


def weighted_score(model, X, y, scoring, weigh_model=False):
    def score(train, test):
        model.fit(X[train], y[train], **{"sample_weight": WEIGHTS[train]} if weigh_model else {})
        return metrics.get_scorer(scoring)(model, X[test], y[test], sample_weight=WEIGHTS[test])

    return np.mean([score(*fold) for fold in FOLDS])


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "roc_auc", "r2", "neg_mean_absolute_error"])
def test_knn_scores_are_scikit_learns_weighted_ones(scoring):
    is_regression = scoring in {"r2", "neg_mean_absolute_error"}
    (X, y), model = (
        (quantity(), KNeighborsRegressor()) if is_regression else (classes(), KNeighborsClassifier())
    )
    evaluator = KNN(cv=FOLDS, scoring=scoring).prepare(X, y, sample_weight=WEIGHTS)
    expected = [weighted_score(model, minmax_scale(X)[:, mask], y, scoring) for mask in MASKS]
    np.testing.assert_allclose(evaluator.perfect_score - evaluator(MASKS).error, expected, atol=1e-5)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", ["accuracy", "recall", "average_precision", "neg_log_loss"])
def test_a_wrapper_weighs_its_model_and_its_score(scoring, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        evaluator = Wrapper(LogisticRegression(), cv=FOLDS, scoring=scoring).prepare(X, Y, None, 0, WEIGHTS)
        scores = evaluator.perfect_score - evaluator(MASKS).error
    expected = [weighted_score(LogisticRegression(), X[:, mask], Y, scoring, True) for mask in MASKS]
    np.testing.assert_allclose(scores, expected)


def test_the_model_at_the_end_of_a_pipeline_gets_the_weights():
    X, y = quantity()
    unscaled = make_pipeline(StandardScaler(with_std=False), Ridge())
    error = Wrapper(unscaled, cv=FOLDS).prepare(X, y, sample_weight=WEIGHTS)(MASKS[:1]).error
    assert 1 - error[0] == pytest.approx(weighted_score(Ridge(), X[:, MASKS[0]], y, "r2", True))


@pytest.mark.parametrize("heavy", [4, 5])
def test_auto_follows_the_heavy_rows(heavy):
    follows = np.resize([4, 5], N_ROWS)
    y, weights = X[np.arange(N_ROWS), follows] > 0, np.where(follows == heavy, 1, 0.01)
    selector = FeatureSelector(objective=KNN(), max_features=1, random_state=0)
    selector.fit(X, y, sample_weight=weights)
    assert selector.get_support(indices=True).tolist() == [heavy]


def test_assess_weighs_its_scores():
    report = jaxfs.assess(
        SelectKBest(k=2), X, Y, sample_weight=WEIGHTS, cv=FOLDS, final_estimator=LogisticRegression()
    )
    assert report.all_features_score == pytest.approx(
        weighted_score(LogisticRegression(), X, Y, "accuracy", True)
    )


def test_weights_are_routed_through_a_pipeline():
    follows = np.resize([4, 5], N_ROWS)
    y, weights = X[np.arange(N_ROWS), follows] > 0, np.where(follows == 5, 1, 0.01)
    with sklearn.config_context(enable_metadata_routing=True):
        selector = FeatureSelector("forward", Wrapper(LogisticRegression(), cv=2), max_features=1)
        steps = (each.set_fit_request(sample_weight=True) for each in (selector, LogisticRegression()))
        assert make_pipeline(*steps).fit(X, y, sample_weight=weights)[0].support_[5]


@pytest.mark.parametrize("objective", [Wrapper(LogisticRegression(), cv=2), CFS()])
def test_a_row_of_weight_zero_is_as_good_as_absent(objective):
    kept = np.arange(N_ROWS) % 4 > 0
    selector = FeatureSelector("forward", objective, max_features=2, random_state=0)
    expected = selector.fit(X[kept], Y[kept]).search_score_
    spoilt = np.where(kept[:, None], X, 1e9), np.where(kept, Y, 7)
    assert selector.fit(*spoilt, sample_weight=kept).search_score_ == expected


@pytest.mark.parametrize(
    ("objective", "weights", "message"),
    [
        (CFS(), WEIGHTS, "CFS cannot use sample_weight"),
        (lambda masks, X, y: masks.sum(axis=1), WEIGHTS, "function cannot use sample_weight"),
        (Wrapper(Ridge(), scoring=lambda model, X, y: 0), WEIGHTS, "cannot use sample_weight"),
        (None, -WEIGHTS, "negative"),
        (None, 0 * WEIGHTS, "zero"),
        (None, WEIGHTS[1:], "120 rows but sample_weight has 119"),
        (None, np.where(Y, np.nan, 1), "missing"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(objective, weights, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector("ga", objective).fit(X, Y, sample_weight=weights)


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_an_index_in_another_order_is_refused(name):
    given = {
        "y": pd.Series(Y),
        "groups": pd.Series(np.arange(N_ROWS) // 2),
        "sample_weight": pd.Series(WEIGHTS),
    }
    given[name] = given[name].iloc[::-1]
    with pytest.raises(ValueError, match=f"index of {name} holds the labels of X"):
        jaxfs.assess(SelectKBest(k=2), pd.DataFrame(X), **given, cv=2)
    with pytest.raises(ValueError, match=f"index of {name} holds the labels of X"):
        Wrapper(Ridge()).prepare(pd.DataFrame(X), **given)


@pytest.mark.parametrize("use", [CFS().prepare, jaxfs.filters.fisher_score, jaxfs.trees.C45Classifier().fit])
def test_filters_and_trees_refuse_an_index_in_another_order(use):
    with pytest.raises(ValueError, match="index of y"):
        use(pd.DataFrame(X), pd.Series(Y).iloc[::-1])


@pytest.mark.parametrize(
    "setting",
    [{"transform_output": "pandas"}, {"transform_output": "polars"}, {"enable_metadata_routing": True}],
)
def test_global_settings_change_no_assessment(setting):
    frame = pd.DataFrame(X).add_prefix("x").assign(x5=np.where(X[:, 5] > 0, "up", "down"))
    selector = FeatureSelector("forward", CFS(), max_features=2)
    expected = jaxfs.assess(selector, frame, Y, groups=np.arange(N_ROWS) // 2, cv=2).test_scores
    with sklearn.config_context(**setting):
        scores = jaxfs.assess(selector, frame, Y, groups=np.arange(N_ROWS) // 2, cv=2).test_scores
    np.testing.assert_array_equal(scores, expected)


def test_unit_weights_change_nothing():
    evaluator = Wrapper(LogisticRegression(), cv=FOLDS).prepare(X, Y, sample_weight=np.ones(N_ROWS))
    expected = cross_val_score(LogisticRegression(), X[:, MASKS[0]], Y, cv=FOLDS).mean()
    assert 1 - evaluator(MASKS[:1]).error[0] == pytest.approx(expected)
