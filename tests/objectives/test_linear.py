"""`Linear` beside converged scikit-learn and scikit-survival."""

import pickle
from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, classes, quantity, some_masks
from linear_references import FOLDS, TABLES, reference, reference_scores, scores_of_one_fit, survival
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import get_scorer, log_loss, r2_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from jaxfs import FeatureSelector, Linear, assess
from jaxfs.driver.limits import resolve_space
from jaxfs.evidence.assess import OuterFolds
from jaxfs.migrations.defaults import as_begun, of_release
from jaxfs.objectives.linear.learner import LinearModel
from jaxfs.selection.procedure import Procedure

MASKS = np.vstack([some_masks(3), np.ones(N_FEATURES, bool), np.arange(N_FEATURES) == 1])
SMOOTH = {
    "ridge": "r2",
    "several": "r2",
    "logistic": "neg_log_loss",
    "multinomial": "neg_log_loss",
    "cox": None,
}
OF_CLASSES = ["accuracy", "balanced_accuracy", "matthews_corrcoef", "neg_log_loss"]
LOSSES = ["neg_mean_absolute_error", "neg_root_mean_squared_error", "neg_mean_absolute_percentage_error"]
SCORINGS = {
    "ridge": ["r2", "neg_mean_squared_error", *LOSSES],
    "several": ["r2", *LOSSES],
    "logistic": [*OF_CLASSES, "f1", "precision", "roc_auc", "average_precision", "neg_brier_score"],
    "multinomial": [*OF_CLASSES, "f1_macro", "roc_auc_ovr"],
    "cox": [None],
}


def scores(X, y, masks=MASKS, groups=None, sample_weight=None, **options):
    evaluator = Linear(**{"penalty": 1.0, "cv": FOLDS} | options).prepare(
        X, y, groups, sample_weight=sample_weight
    )
    return evaluator.perfect_score - np.asarray(evaluator(masks).error)


def assert_as_reference(kind, X, y, masks=MASKS, **options):
    options = {"scoring": SMOOTH[kind]} | options
    expected = reference_scores(kind, X, y, masks, **options)
    np.testing.assert_allclose(scores(X, y, masks, **options), expected, rtol=1e-3, atol=1e-6)


@cache
def by_scoring(kind):
    return scores_of_one_fit(kind, *TABLES[kind](), MASKS, SCORINGS[kind])


@pytest.mark.parametrize(("kind", "scoring"), [(kind, each) for kind in SCORINGS for each in SCORINGS[kind]])
def test_scores_are_those_of_cross_val_score(kind, scoring):
    ours = scores(*TABLES[kind](), scoring=scoring)
    np.testing.assert_allclose(ours, by_scoring(kind)[scoring], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("penalty", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("kind", TABLES)
def test_collinear_constant_missing_and_badly_scaled_columns(kind, penalty):
    X, y = TABLES[kind]()
    X[:, 3], X[:, 4], X[:, 5], X[:, 6] = X[:, 0], X[:, 1] - X[:, 2], 7, 1.7e9 + X[:, 6]
    X[:, 7], X[:, 8] = np.arange(N_ROWS) == 5, X[:, 8] * 1e-20  # the first is constant in one fold
    X[::7, 2] = np.nan
    assert_as_reference(kind, X, y, penalty=penalty)


@pytest.mark.parametrize("penalty", [0.01, 1.0])
@pytest.mark.parametrize("kind", ["logistic", "multinomial", "cox"])
def test_a_column_that_separates_the_classes_or_orders_the_times(kind, penalty):
    X, y = TABLES[kind]()
    X[:, 1] = -np.log(y["time"]) if kind == "cox" else y + X[:, 1] / 100
    assert_as_reference(kind, X, y, MASKS[:4], penalty=penalty)


def test_a_ridge_of_tiny_penalty_on_copies_of_a_column():
    X, y = quantity()
    X[:, 1:6] = X[:, :1]
    assert_as_reference("ridge", X, y, penalty=1e-6)


@pytest.mark.parametrize("kind", ["ridge", "multinomial"])
def test_masks_wider_than_the_table_is_long(kind):
    X, y = (each[:40] for each in TABLES[kind]())
    X = np.c_[X, np.random.default_rng(1).normal(size=(40, 1500))]
    assert_as_reference(kind, X, y, np.arange(X.shape[1]) < np.array([[50], [120]]), cv=KFold(2))


def test_a_class_that_a_fold_never_trains_on():
    X, y = classes()
    y[0] = 2
    model = make_pipeline(StandardScaler(), reference("logistic"))
    losses = []
    for train, test in FOLDS.split(X):
        chance = clone(model).fit(X[train], y[train]).predict_proba(X[test])
        losses.append(log_loss(y[test], np.pad(chance, ((0, 0), (0, 3 - chance.shape[1]))), labels=[0, 1, 2]))
    assert scores(X, y, MASKS[3], scoring="log_loss") == pytest.approx(-np.mean(losses), rel=1e-4)


@pytest.mark.parametrize("kind", ["ridge", "logistic", "cox"])
def test_a_column_of_categories_is_one_feature(kind):
    X, y = TABLES[kind]()
    frame = pd.DataFrame(X).rename(columns=str)
    frame["0"] = np.where(X[:, 0] > 0.5, "high", np.where(X[:, 0] < -1, None, "low"))
    frame.loc[3, "0"], frame.loc[::5, "1"] = "rare", np.nan
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["0"]
    encoder = make_column_transformer(categories, remainder=SimpleImputer(strategy="median"))
    own, theirs = Linear(1.0).model(Linear().prepare(frame, y).task, list(frame), MASKS[3]), reference(kind)
    score = scores(frame, y, MASKS[3], scoring=SMOOTH[kind])
    for model in (make_pipeline(encoder, StandardScaler(), theirs), own):
        expected = cross_val_score(model, frame, y, cv=FOLDS, scoring=SMOOTH[kind]).mean()
        assert score == pytest.approx(expected, rel=1e-4)
    assert Linear().prepare(frame, y)(np.arange(N_FEATURES) == 0).feature_ratio == pytest.approx(
        1 / N_FEATURES
    )


@pytest.mark.parametrize("kind", ["ridge", "multinomial"])
def test_weights_reach_the_model_and_the_score(kind):
    (X, y), weights = TABLES[kind](), np.random.default_rng(2).uniform(0.1, 9, N_ROWS)
    expected = []
    for train, test in FOLDS.split(X):
        scaled = StandardScaler().fit(X[train]).transform(X)
        model = reference(kind, 30.0).fit(scaled[train], y[train], weights[train])
        expected.append(get_scorer(SMOOTH[kind])(model, scaled[test], y[test], sample_weight=weights[test]))
    score = scores(X, y, MASKS[3], sample_weight=weights, scoring=SMOOTH[kind], penalty=30.0)
    assert score == pytest.approx(np.mean(expected), rel=1e-4)


def test_a_weight_in_cox_regression_is_as_many_copies():
    (X, y), weights = survival(), np.arange(N_ROWS) % 3 + 1
    X = StandardScaler().fit_transform(X)
    ours, copies = (
        LinearModel("survival", 2.0).fit(X, y, weights),
        (X.repeat(weights, axis=0), y.repeat(weights)),
    )
    theirs = reference("cox", 2.0).fit(*copies)
    np.testing.assert_allclose(ours.coef_ / ours.scale_, theirs.coef_, atol=1e-6)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(*copies))


def test_a_ridge_of_spectra_tunes_a_small_penalty_for_the_search_and_the_model():
    X, y = quantity()
    X = X[:, -1:] + X / 1000
    tuned, fixed = (
        cross_val_score(make_pipeline(StandardScaler(), model), X, y, cv=FOLDS).mean()
        for model in (RidgeCV(np.logspace(-6, 4, 11)), reference("ridge"))
    )
    assert tuned > fixed + 0.5
    assert scores(X, y, MASKS[3], penalty="auto") == pytest.approx(tuned, abs=0.01)
    own = cross_val_score(Linear().learner("regression"), X, y, cv=FOLDS)
    assert own.mean() == pytest.approx(tuned, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "task"), [("several", "regression"), ("multinomial", "classification"), ("cox", "survival")]
)
def test_a_model_of_much_noise_tunes_a_large_penalty_in_the_unit_of_the_weights(kind, task):
    X, y = TABLES[kind]()
    X = np.c_[X, np.random.default_rng(3).normal(size=(N_ROWS, 40))]
    model = Linear().learner(task).fit(X, y)
    assert model.penalty_ >= 10
    np.testing.assert_allclose(model.coef_, LinearModel(task, model.penalty_).fit(X, y).coef_)
    assert clone(model).fit(X, y, np.full(N_ROWS, 7.0)).penalty_ == 7 * model.penalty_


def test_the_search_takes_no_penalty_above_one():
    X, y = quantity()
    y = np.random.default_rng(3).permutation(y)
    assert Linear().learner("regression").fit(X, y).penalty_ > 1
    np.testing.assert_array_equal(scores(X, y, penalty="auto"), scores(X, y))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tuning_does_not_reward_a_model_for_knowing_the_groups(form):
    rng, groups = np.random.default_rng(0), np.arange(120) // 4
    X, y = form(rng.normal(size=(30, 150))[groups]), rng.normal(size=30)[groups]
    model = Linear().learner("regression")
    assert model.fit(X, y).penalty_ <= 1
    assert model.fit(X, y, groups=groups).penalty_ >= 100


def test_what_a_release_began_keeps_the_penalty_of_one():
    assert [as_begun(each, of_release("0.2")).penalty for each in (Linear(), Linear(3.0))] == [1, 3]


def test_groups_times_and_leave_one_out():
    X, y = quantity()
    assert_as_reference("ridge", X, y, cv=TimeSeriesSplit(3))
    groups = np.arange(N_ROWS) // 4
    expected = reference_scores("ridge", X, y, MASKS, list(GroupKFold(5).split(X, y, groups)))
    np.testing.assert_allclose(scores(X, y, groups=groups, cv=GroupKFold(5)), expected, rtol=1e-4)
    pooled = cross_val_predict(make_pipeline(StandardScaler(), reference("ridge")), X, y, cv=LeaveOneOut())
    assert scores(X, y, MASKS[3], cv="loo") == pytest.approx(r2_score(y, pooled), rel=1e-4)


@pytest.mark.parametrize("kind", ["ridge", "logistic", "cox"])
def test_a_mask_scores_the_same_in_any_batch_and_under_jit(kind):
    evaluator, masks = Linear(scoring=SMOOTH[kind]).prepare(*TABLES[kind]()), some_masks(70)
    masks[4] = False
    together = np.asarray(evaluator(masks).fitness)
    assert together[4] == np.inf
    np.testing.assert_array_equal([evaluator(mask).fitness for mask in masks[:9]], together[:9])
    with jax.numpy_rank_promotion("raise"):
        program = jax.jit(jax.vmap(lambda evaluator, masks: evaluator(masks).fitness, (None, 0)))
        np.testing.assert_allclose(program(evaluator, masks.reshape(2, 35, -1)).ravel(), together, rtol=1e-6)
    lowered = program.trace(evaluator, masks.reshape(2, 35, -1)).lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in lowered
    assert all("HIGHEST" in line for line in lowered.splitlines() if "dot_general" in line)


@pytest.mark.parametrize("kind", ["ridge", "logistic", "multinomial", "cox"])
def test_a_gpu_maps_the_folds_and_tests_convergence_once_a_chunk(kind):
    X, y = TABLES[kind]()
    X[:, 3], X[:, 7], X[::7, 2] = X[:, 0], np.arange(N_ROWS) == 5, np.nan
    if kind != "ridge":  # which takes over one chunk of steps, and shortens some
        X[:, 1] = -np.log(y["time"]) if kind == "cox" else y + X[:, 1] / 100
    penalty = 1e-4 if kind == "ridge" else 0.01
    evaluator = Linear(penalty, cv=FOLDS, scoring=SMOOTH[kind]).prepare(X, y)
    # Too little memory for all folds makes the ridge's last block of them a padded one.
    evaluator = replace(evaluator, batch_size=4, memory_budget=170_000 if kind == "ridge" else None)
    assert evaluator._n_mapped(16) == (3 if kind == "ridge" else 5)
    program = jax.jit(lambda evaluator, masks: evaluator._score_in_one_program("gpu", masks)[:, 0])
    errors = program(evaluator, MASKS)
    expected = reference_scores(kind, X, y, MASKS, scoring=SMOOTH[kind], penalty=penalty)
    np.testing.assert_allclose(evaluator.perfect_score - errors, expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(program(evaluator, MASKS[::-1]), errors[::-1])
    traced = program.trace(evaluator, MASKS)
    assert str(traced.jaxpr).count("while[") == 1
    assert "potrf" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_forward_steps_take_the_best_fit_of_the_score_tests_shortlist():
    X, y = load_breast_cancer(return_X_y=True)
    evaluator, rows = Linear(1.0, impute_outliers=False).prepare(X, y), np.arange(len(y))
    x, space, chosen = StandardScaler().fit_transform(X), resolve_space(evaluator.names), []

    def objective(column):
        model = reference("logistic").fit(own := x[:, [*chosen, column]], y)
        return log_loss(y, model.predict_proba(own), normalize=False) + (model.coef_**2).sum() / 2

    for size in 1, 2:
        chosen.append(min(set(range(30)) - set(chosen), key=objective))
        sizes = np.array([size])
        whole = evaluator.paths("forward", [rows], space, sizes, None)[0]
        cut_short = evaluator.reordered(space, sizes)(rows[None]).paths("forward", rows, [0])
        for merits in whole, cut_short:
            assert set(np.flatnonzero(merits[0, 0] >= np.sort(merits[0, 0])[-size])) == set(chosen)


@pytest.mark.filterwarnings("ignore:Rare classes")
@pytest.mark.parametrize("kind", TABLES)
def test_reordered_rows_have_the_held_out_errors_of_their_own_evaluator(kind):
    (X, y), weights = TABLES[kind](), np.arange(N_ROWS) % 3 + 1.0
    X[::7, 2], orders = np.nan, np.stack([np.arange(N_ROWS), np.random.default_rng(0).permutation(N_ROWS)])
    if kind == "multinomial":  # the first fold never trains on the third class
        y[next(FOLDS.split(X))[0]] %= 2
    evaluators = [Linear(cv=FOLDS).prepare(X[order], y, sample_weight=weights) for order in orders]
    table = evaluators[0].reordered(resolve_space(evaluators[0].names), np.array([N_FEATURES]))(orders)
    for rows, part in evaluators[0].parts(0)[:2]:
        expected = [each.on_part(part)(MASKS).error for each in evaluators]
        np.testing.assert_allclose(table.errors(rows, part, np.stack([MASKS, MASKS])), expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Column 'id'")
@pytest.mark.parametrize("kind", ["ridge", "logistic"])
def test_a_batch_of_permutations_scores_as_whole_assessments_of_the_shuffled_rows(kind):
    (X, y), weights = TABLES[kind](), np.arange(N_ROWS) % 3 + 1.0 if kind == "logistic" else None
    X, options = pd.DataFrame(X).rename(columns=str), {"max_features": 4}
    X.loc[::9, "1"], X["4"] = np.nan, pd.cut(X["4"], [-9, -0.5, 0.5, 9]).astype(str)
    if kind == "logistic":
        X, options = X.rename(columns={"5": "id"}).assign(id=np.arange(N_ROWS)), {"keep": "7"}
    selector = FeatureSelector(
        objective=Linear("auto" if kind == "ridge" else 2.0), random_state=0, **options
    )
    folds = OuterFolds(Procedure.of(selector, X, y, sample_weight=weights), 3, n_permutations=3)
    test = replace(folds._permutations, seeds=(0, 0, 0))
    orders = [test.shuffle(np.random.default_rng([0, number])) for number in range(3)]
    assert all(set(order[rows]) == set(rows) for order in orders for _, rows in folds.folds.pairs)
    alone = [
        assess(selector, X.iloc[order].reset_index(drop=True), y, sample_weight=weights, cv=3)
        for order in orders[1:]
    ]
    together = folds.with_permutations(folds.assess()[0], verbose=False).permutation_scores
    assert test._seeds_of_a_batch(folds._choices) == test.seeds
    np.testing.assert_allclose(together[1:], [each.test_score for each in alone], rtol=1e-6)
    assert pickle.loads(pickle.dumps(test))(range(2, 3)) == [together[2]]


def test_new_data_and_settings_compile_nothing(compilations):
    scores(*classes())
    compilations.clear()
    scores(*classes(seed=1), some_masks(100), penalty=3.0, scoring="roc_auc", alpha=0.5, cv=5)
    assert not compilations


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"penalty": 0}, classes()[1], "above 0"),
        ({"penalty": "best"}, classes()[1], "auto"),
        ({"scoring": "concordance"}, classes()[1], "an event and a time"),
        ({"scoring": "r2"}, survival()[1], "survival target"),
        ({"cv": [(np.arange(9), np.arange(9, 99))]}, np.arange(N_ROWS) > 60, "all of class False"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        Linear(**options).prepare(classes()[0], y)
