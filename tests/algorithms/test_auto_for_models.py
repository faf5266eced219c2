"""`auto` with `Linear` and with wrapped models, and the ranking that every search gives."""

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, classes, quantity
from lightgbm import LGBMClassifier, LGBMRegressor
from linear_references import TABLES, survival
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from xgboost import XGBClassifier, XGBRegressor

from jaxfs import KNN, FeatureSelector, Linear, Optimizer, Result, Wrapper, search
from jaxfs.algorithms.learned.size_choice import choose
from jaxfs.data.target import encode_target
from jaxfs.driver.limits import resolve_space
from jaxfs.objectives.wrapper.boosting import boosting_model
from jaxfs.objectives.wrapper.elimination import own_importances, permutation_importances

TREES = {"n_estimators": 10, "learning_rate": 0.3, "n_jobs": 1}


def chosen(objective, X, y, **options):
    return (
        FeatureSelector(objective=objective, random_state=0, **options).fit(X, y).get_support(True).tolist()
    )


@pytest.mark.parametrize(
    ("kind", "useful"),
    [
        ("ridge", [0]),
        ("several", [0, 2]),
        ("logistic", [0, 1, 2]),
        ("multinomial", [0, 1]),
        ("cox", [0, 1, 2]),
    ],
)
def test_linear_finds_the_useful_columns_and_little_else(kind, useful):
    X, y = TABLES[kind]()
    assert chosen(Linear(), X, y, max_features=len(useful)) == useful
    unlimited = chosen(Linear(), X, y)
    assert set(useful) <= set(unlimited)
    assert len(unlimited) <= 5


def test_all_columns_stay_if_all_are_needed():
    X, y = quantity()
    assert len(chosen(Linear(), X, X.sum(axis=1) + y / 100)) == N_FEATURES
    assert len(chosen(Wrapper(LinearRegression()), X, X.sum(axis=1) + y / 100)) == N_FEATURES


@pytest.mark.parametrize("objective", [Linear(), Wrapper(Ridge())])
def test_limits_hold_and_a_budget_is_spent(objective):
    limits = {"min_features": 3, "max_features": 4, "keep": [11], "feature_groups": [[0, 7]]}
    result = search(objective.prepare(*quantity()), max_evaluations=40, random_state=0, **limits)
    assert result.n_evaluations == 40
    for subset in result.front.values():
        assert subset.mask[[0, 7, 11]].all() or not subset.mask[[0, 7]].any()
        assert 3 <= subset.mask.sum() - subset.mask[7] <= 4
    assert result.mask[[0, 7, 11]].all()


def test_the_swaps_are_pure_and_end_as_search_does():
    evaluator = Linear().prepare(*quantity())
    optimizer = Optimizer("auto", evaluator, max_features=3)
    state = jax.jit(optimizer.run)(jax.random.key(0), evaluator)
    np.testing.assert_array_equal(state.best_mask, search(evaluator, max_features=3, random_state=0).mask)


def test_one_feature_changes_of_a_ridge_score_as_the_masks_do():
    X, y = TABLES["several"]()
    X[::9, 4], X[:, 5], X[:, 6] = np.nan, 3, np.arange(N_ROWS) % 3
    evaluator = Linear(2.0, nominal=[6]).prepare(X, y, sample_weight=1 + np.arange(N_ROWS) % 4)
    for columns in [0, 4, 5, 6], [1]:
        mask = np.isin(np.arange(N_FEATURES), columns)
        error, _, fitness = evaluator(mask ^ np.eye(N_FEATURES, dtype=bool))
        np.testing.assert_allclose(evaluator.shortcuts.flips(mask), np.c_[error, fitness], rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "table", "useful"),
    [
        (LGBMRegressor(**TREES, verbose=-1, min_child_samples=5), quantity, [0, 1]),
        (XGBRegressor(**TREES), quantity, [0, 1]),
        (LGBMClassifier(**TREES, verbose=-1), classes, [0, 1, 2]),
        (XGBClassifier(**TREES, max_depth=2), classes, [0, 1, 2]),
        (GaussianNB(), classes, [0, 1, 2]),
        (CoxPHSurvivalAnalysis(1.0), survival, [0, 1, 2]),
        (IPCRidge(), survival, [0, 1, 2]),
        (KNeighborsClassifier(70), classes, [0, 1, 2]),  # too many for a fifth fewer rows
        (RandomSurvivalForest(5, max_features=None, min_samples_leaf=10), survival, [0, 1, 2]),
    ],
    ids=lambda each: type(each).__name__ if hasattr(each, "fit") else "",
)
def test_a_wrapped_model_ranks_by_what_it_has(model, table, useful):
    X, y = table()
    found = chosen(Wrapper(model, cv=3), pd.DataFrame(X).add_prefix("c"), y, max_features=2)
    assert set(found) <= set(useful)


@pytest.mark.parametrize(
    "model", [LGBMRegressor(**TREES, verbose=-1), XGBRegressor(**TREES, enable_categorical=True)]
)
def test_boosted_trees_get_their_categories_and_missing_values(model):
    X, y = quantity()
    frame = pd.DataFrame(X).add_prefix("c").assign(kind=pd.Categorical(np.array(["a", "b", "c"]).repeat(40)))
    frame.loc[::10, "c0"] = np.nan
    assert {0, 12} <= set(chosen(Wrapper(model, cv=3), frame, y + 30 * (frame.kind == "b")))


def test_coefficients_count_by_their_columns_spread_and_origin():
    X, _ = quantity()
    frame = pd.DataFrame({"a": X[:, 0] * 1000, "b_c": np.where(X[:, 1] > 0, "x_1", "y"), "c": X[:, 2]})
    y = 3 * X[:, 0] + 4 * (X[:, 1] > 0) + X[:, 2] / 10
    encoder = make_column_transformer(
        (OneHotEncoder(), ["b_c"]), (StandardScaler(), ["c"]), remainder="passthrough"
    )
    importances = own_importances(make_pipeline(encoder, Ridge(1e-6)).fit(frame, y), frame)
    np.testing.assert_allclose(
        importances, [9 * X[:, 0].var(), 8 * (X[:, 1] > 0).var(), X[:, 2].var() / 100], 1e-3
    )


def test_a_path_of_coefficients_counts_by_its_end():
    X, y = survival()
    assert set(own_importances(CoxnetSurvivalAnalysis().fit(X, y), X).argsort()[-3:]) == {0, 1, 2}


def test_a_category_is_not_mistaken_for_a_column():
    X, y = quantity()
    frame = pd.DataFrame({"loan": np.where(X[:, 0] > 0, "type", "other"), "loan_type": X[:, 5]})
    encoder = make_column_transformer((OneHotEncoder(drop="first"), ["loan"]), remainder="passthrough")
    assert own_importances(make_pipeline(encoder, Ridge()).fit(frame, y), frame) is None


def test_permutation_importance_keeps_groups_whole():
    (X, _), groups = quantity(), np.arange(N_ROWS) // 5
    X, y = np.c_[X[groups, :3], X[:, 3] / 3], 2 * X[:, 3] + 2 * X[groups, 4]
    evaluator = Wrapper(KNeighborsRegressor(3)).prepare(X, y, groups)
    for train, test in evaluator._inner_folds(np.arange(20, N_ROWS)):
        assert not set(groups[train]) & set(groups[test])
        assert min(*train, *test) == 20


def test_a_slow_model_is_fitted_near_the_chosen_size_and_never_twice(monkeypatch):
    X, y = quantity()
    fits, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda model, X, y: fits.append(X) or fit(model, X, y))
    assert chosen(Wrapper(Ridge(), cv=2), X, X[:, :4].sum(axis=1) + y / 100) == [0, 1, 2, 3]
    assert len({each.tobytes() for each in fits}) == len(fits) - 1  # one is timed, for the estimate
    sizes = {each.shape[1] for each in fits if len(each) < N_ROWS}
    assert {3, 4, 5, N_FEATURES} <= sizes
    assert len(sizes) <= 8  # of the 11 that may be chosen


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X).astype({2: "float32"})])
def test_permutation_importance_is_the_loss_from_shuffling_each_column(form):
    (X, y), train, test = quantity(), np.arange(80), np.arange(80, N_ROWS)
    scorer = Wrapper(KNeighborsRegressor()).prepare(form(X[:, :3]), y).scorers[0]
    found = permutation_importances(scorer, [(train, test)], np.ones(3, bool))
    rng, model = np.random.default_rng(0), KNeighborsRegressor().fit(X[train, :3], y[train])
    held = np.tile(rng.permutation(test), 4)
    order, x = rng.permutation(len(held)), X[held, :3]
    shuffled = [model.score(np.where(each, x[order], x), y[held]) for each in np.eye(3, dtype=bool)]
    np.testing.assert_allclose(found, model.score(x, y[held]) - np.array(shuffled))


def test_boosting_ranks_with_a_draft_but_scores_the_result_with_its_own_model():
    X, y = classes()
    model, folds = boosting_model(encode_target(y, len(y))), KFold(2, shuffle=True, random_state=0)
    result = search(Wrapper(model, cv=folds).prepare(X, y), max_features=2, random_state=0)
    assert not result.mask[3:].any()
    assert result.search_score == pytest.approx(cross_val_score(model, X[:, result.mask], y, cv=folds).mean())


def test_a_checkpoint_spares_a_slow_model_its_fits(tmp_path, monkeypatch):
    evaluator, options = (
        Wrapper(Ridge()).prepare(*quantity()),
        {"checkpoint": tmp_path / "c", "random_state": 0},
    )
    fits, fit = [], Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    first, n_first = search(evaluator, **options), len(fits)
    fits.clear()
    assert search(evaluator, **options).ranking.tolist() == first.ranking.tolist()
    assert 0 < len(fits) < n_first / 2  # which check that the objective is the same


@pytest.mark.parametrize(
    ("algorithm", "objective"), [("auto", KNN()), ("auto", Linear()), ("forward", KNN())]
)
def test_the_ranking_orders_every_other_feature_and_is_saved(algorithm, objective, tmp_path):
    X, y = classes()
    result = search(objective.prepare(X[:, ::-1], y), algorithm, max_features=1, random_state=0)
    assert sorted(result.ranking) == list(range(1, N_FEATURES + 1))
    assert set(result.ranking[-3:]) == {1, 2, 3}
    result.save(tmp_path / "result.json")
    assert Result.load(tmp_path / "result.json").ranking.tolist() == result.ranking.tolist()


@pytest.mark.parametrize(
    ("means", "wobble", "has_limit", "expected"),
    [
        ([2, 1.01, 1, 1.02], 0.03, False, 1),  # as good as the best
        ([2, 1.01, 1, 1.02], 0.001, False, 2),  # measurably worse
        ([2, 1.01, 1, 1.02], 0.3, False, 2),  # too unsteady to be trusted beside all columns
        ([2, 1, 1.01, 1.5], 0.03, True, 2),  # a limit is used while it does no measurable harm
        ([np.inf, np.nan, 3, 2], 0, False, 3),
    ],
)
def test_the_choice_of_size(means, wobble, has_limit, expected):
    errors = np.tile(np.array(means, float), (4, 1))
    errors[:, 1] += wobble * np.array([1, -1, 1, -1])
    assert choose(np.stack([errors + 1, errors], axis=1), has_limit) == (1, expected)


def test_a_subset_has_one_error_on_a_part_whether_a_path_or_a_ranking_gives_it():
    evaluator = Wrapper(GaussianNB(), cv=2).prepare(*classes())
    (rows, part), everything = evaluator.parts(0)[0], np.ones((1, evaluator.n_features), bool)
    space, sizes = resolve_space(evaluator.names), np.array([evaluator.n_features])
    on_path = evaluator.paths("elimination", [rows], space, sizes, everything * 1.0)[1]
    assert evaluator.on_part(part)(everything).error == pytest.approx(on_path[0])
