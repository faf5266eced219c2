"""Long tables: a ridge from sums of products, and a search's best subsets compared on more rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from jaxfs import KNN, FeatureSelector, Linear, Result, assess, search
from jaxfs.objectives.base import Sample
from jaxfs.objectives.knn import objective as knn
from jaxfs.objectives.linear.summed_layout import SummedLayout
from jaxfs.selection import more_rows

N_ROWS = 12_000


def weak_features(n_rows, strength, seed=0):
    """Two strong columns, three weak ones and seven of noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 12))
    return X, X[:, :2].sum(axis=1) + strength * X[:, 2:5].sum(axis=1), rng


def ridge_error(frame, y, weights, mask, folds, scoring):
    chosen, scores = frame.loc[:, mask], []
    steps = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        chosen.columns.intersection(["kind"]),
    )
    encoder = make_column_transformer(steps, remainder=SimpleImputer(strategy="median"))
    for train, test in folds:
        model = make_pipeline(encoder, StandardScaler())
        x = model.fit_transform(chosen.iloc[train])
        ridge = Ridge(300).fit(x, y[train], weights[train])
        scores.append(
            get_scorer(scoring)(
                ridge, model.transform(chosen.iloc[test]), y[test], sample_weight=weights[test]
            )
        )
    return (scoring == "r2") - np.mean(scores)


@pytest.mark.filterwarnings("ignore:The rows seem")
@pytest.mark.parametrize(
    ("cv", "scoring", "n_targets"),
    [
        (KFold(3, shuffle=True, random_state=0), "r2", 1),
        (TimeSeriesSplit(3), "neg_root_mean_squared_error", 2),
    ],
)
def test_a_summed_ridge_scores_as_scikit_learns(cv, scoring, n_targets):
    X, signal, rng = weak_features(N_ROWS, 0.3)
    y = (signal[:, None] + rng.normal(size=(N_ROWS, n_targets))).squeeze() * 50 + 1000
    frame = pd.DataFrame(X[:, :6]).add_prefix("x")
    frame["x1"] = np.where(rng.random(N_ROWS) < 0.2, np.nan, np.exp(X[:, 1]))
    frame["x3"], frame["x4"], frame["copy"] = X[:, 3] + np.linspace(1e6, 1e6 + 9, N_ROWS), 7.0, X[:, 0]
    frame["kind"] = np.where(np.arange(N_ROWS) == N_ROWS - 1, "rare", np.where(X[:, 2] > 0, "a", "b"))
    weights, masks = rng.uniform(0.5, 4, N_ROWS), np.vstack([np.ones(8, bool), rng.random((4, 8)) < 0.6])
    evaluator = Linear(300, cv=cv, scoring=scoring).prepare(frame, y, sample_weight=weights)
    assert isinstance(evaluator.layout, SummedLayout)
    expected = [ridge_error(frame, y, weights, mask, list(cv.split(X)), scoring) for mask in masks]
    np.testing.assert_allclose(evaluator(masks).error, expected, rtol=1e-4)


def test_a_long_ridge_pools_its_predictions_when_each_group_is_left_out():
    X, _, rng = weak_features(N_ROWS, 0)
    X[:, 0] = groups = np.arange(N_ROWS) % 4
    y = 3 * X[:, 0] + rng.normal(size=N_ROWS)
    predicted = cross_val_predict(
        make_pipeline(StandardScaler(), Ridge()), X, y, groups=groups, cv=LeaveOneGroupOut()
    )
    error = Linear(1.0, cv="loo").prepare(X, y, groups)(np.ones(12, bool)).error
    assert error == pytest.approx(1 - r2_score(y, predicted), rel=1e-3)


def test_a_ridge_finds_features_that_only_every_row_shows(tmp_path):
    X, signal, rng = weak_features(150_000, 0.012)
    selector = FeatureSelector(objective=Linear(alpha=1.0), max_features=5, random_state=0)
    result = selector.fit(X, signal + rng.normal(size=len(X))).result_
    assert (result.selected, result.n_rows) == (["x0", "x1", "x2", "x3", "x4"], len(X))
    result.save(tmp_path / "result.json")
    assert Result.load(tmp_path / "result.json").n_rows == len(X)


def test_a_logistic_regression_is_compared_on_up_to_every_row():
    X, signal, rng = weak_features(80_000, 0.04, seed=1)
    y = signal + rng.logistic(size=len(X)) > 0
    selector = FeatureSelector(
        objective=Linear(1.0, cv=0.5, scoring="log_loss"), max_features=5, random_state=0
    )
    result = selector.set_params(objective__alpha=1.0).fit(X, y).result_
    assert (result.selected, result.n_rows) == (["x0", "x1", "x2", "x3", "x4"], len(X))
    assert not result.front.best().mask[:5].all()  # which the sample could not show
    model = LogisticRegression().fit(X[:, :5], y)
    assert result.search_score == pytest.approx(get_scorer("neg_log_loss")(model, X[:, :5], y), abs=0.005)


@pytest.fixture(scope="module")
def parity():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 7))
    return X, (X[:, 0] > 0) ^ (X[:, 1] > 0)


def test_a_knns_best_subsets_are_scored_on_more_rows_within_the_limits(parity, tmp_path):
    X, y = parity
    options = {"keep": [5], "feature_groups": [[0, 6]], "max_features": 3, "n_runs": 2, "max_evaluations": 30}
    result = FeatureSelector("random", KNN(), random_state=0, **options).fit(X, y).result_
    assert (result.selected, result.n_rows) == (["x0", "x1", "x5", "x6"], len(X))
    assert "sample of 1500 of 2500 rows, then leave-one-out on 2500 rows" in result.validation
    chosen = (X / np.ptp(X, axis=0))[:, result.mask]
    neighbours = KNeighborsClassifier().fit(chosen, y).kneighbors(return_distance=False)
    assert result.error == pytest.approx(np.mean((y[neighbours].mean(axis=1) > 0.5) != y), abs=1e-3)
    assert result.fitness == pytest.approx(0.99 * result.error + 0.01 * 4 / 7, abs=1e-6)
    result.save(tmp_path / "result.json")
    other = Result.load(tmp_path / "result.json").with_subset(3)
    assert (other.n_rows, other.validation) == (1500, "leave-one-out on a sample of 1500 of 2500 rows")


def test_a_sample_that_does_not_suit_the_score_ends_the_comparison(parity, monkeypatch):
    monkeypatch.setattr(knn, "_SAMPLES", {2000: Sample(6000, 1 / 3)})
    selector = FeatureSelector("random", KNN(scoring="roc_auc"), max_evaluations=30, n_runs=2, random_state=0)
    with pytest.warns(UserWarning, match="could not be scored on more rows.*AUROC"):
        assert selector.fit(parity[0], np.arange(2500) == 9).result_.n_rows == 1500


def test_only_a_selector_that_was_not_cut_short_compares_on_more_rows(parity):
    options = {"max_evaluations": 30, "n_runs": 2, "random_state": 0}
    assert search(KNN().prepare(*parity), "random", **options).n_rows == 1500
    assert FeatureSelector("random", max_time=0, **options).fit(*parity).result_.n_rows == 1500


def test_ctrl_c_on_more_rows_keeps_the_searchs_choice(parity, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(more_rows, "_stage", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        selector = FeatureSelector("random", max_evaluations=30, n_runs=2, random_state=0).fit(*parity)
    assert (selector.result_.stop_reason, selector.result_.n_rows) == ("interrupted", 1500)


def test_assess_tests_on_every_held_out_row(parity):
    tested = []
    selector = FeatureSelector("random", max_evaluations=30, n_runs=2, random_state=0)
    assess(selector, *parity, cv=0.7, scoring=lambda model, X, y: tested.append(len(y)) or 0.0)
    assert (max(tested), tested.count(1750)) == (1750, 2)  # the other calls are the jackknife's


def test_repeated_rows_are_noticed_in_a_long_table():
    X, signal, rng = weak_features(15_000, 0)
    with pytest.warns(UserWarning, match="copies of others"):
        Linear().prepare(np.tile(X, (2, 1)), np.tile(signal + rng.normal(size=len(X)), 2))
