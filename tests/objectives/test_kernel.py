"""`Kernel` beside scikit-learn's `KernelRidge` in float64."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, classes, quantity, some_masks
from linear_references import FOLDS, several
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.preprocessing import StandardScaler

from jaxfs import FeatureSelector, Kernel, Model
from jaxfs.data.safeguards import Safeguards
from jaxfs.objectives.kernel import objective
from jaxfs.objectives.kernel.learner import KernelModel

MASKS = np.vstack([some_masks(2), np.arange(N_FEATURES) == 1])
ALL = np.ones(N_FEATURES, bool)
NAMES = list(map(str, range(N_FEATURES)))
WEIGHTS = np.random.default_rng(2).uniform(0.1, 9, N_ROWS)
GAMMA, PENALTY = 0.8, 0.3
FEW = 40  # landmarks


def scores(X, y, masks=MASKS, sample_weight=None, **options):
    evaluator = Kernel(**{"gamma": GAMMA, "penalty": PENALTY} | options).prepare(X, y, None, 0, sample_weight)
    return evaluator.perfect_score - np.asarray(evaluator(masks).error)


def predictions(x, y, train, test, weights=WEIGHTS):
    mean = np.average(y[train], axis=0, weights=weights[train])
    ridge = KernelRidge(kernel="rbf", alpha=PENALTY, gamma=GAMMA / x.shape[1])
    return ridge.fit(x[train], y[train] - mean, weights[train]).predict(x[test]) + mean


def by_folds(X, y, mask, weights=WEIGHTS):
    for train, test in FOLDS.split(X):
        x = StandardScaler().fit(X[train][:, mask]).transform(X[:, mask])
        yield test, predictions(x, y, train, test, weights)


@pytest.mark.parametrize("table", [quantity, several])
def test_numbers_score_as_with_kernel_ridge(table):
    X, y = table()
    X[:, 3], X[:, 4], X[:, 6], X[0, 1] = X[:, 0], 7, 1.7e9 + X[:, 6], 1e30
    expected = [
        np.mean(
            [r2_score(y[test], found, sample_weight=WEIGHTS[test]) for test, found in by_folds(X, y, mask)]
        )
        for mask in (ALL, np.arange(N_FEATURES) == 0)
    ]
    found = scores(X, y, [ALL, np.arange(N_FEATURES) == 0], WEIGHTS, cv=FOLDS)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("scoring", "score"),
    [
        ("accuracy", lambda y, outputs: accuracy_score(y, outputs.argmax(axis=1))),
        ("roc_auc", lambda y, outputs: roc_auc_score(y, outputs[:, 1])),
        ("log_loss", lambda y, outputs: -log_loss(y, softmax(2 * np.log(np.logaddexp(0, 4 * outputs)), 1))),
    ],
)
def test_classes_are_one_hot_targets(scoring, score):
    X, y = classes()
    expected = [
        np.mean([score(y[test], found) for test, found in by_folds(X, np.eye(2)[y], mask, np.ones(N_ROWS))])
        for mask in MASKS
    ]
    np.testing.assert_allclose(scores(X, y, cv=FOLDS, scoring=scoring), expected, rtol=1e-4)


def test_the_closed_form_is_leaving_out_each_row_and_a_part_is_some_of_them():
    X, y = quantity()
    x = StandardScaler().fit_transform(X[:, MASKS[0]])
    found = np.concatenate([predictions(x, y, *fold) for fold in LeaveOneOut().split(x)])
    evaluator = Kernel(gamma=GAMMA, penalty=PENALTY).prepare(X, y, sample_weight=WEIGHTS)
    assert 1 - evaluator(MASKS[0]).error == pytest.approx(r2_score(y, found, sample_weight=WEIGHTS), rel=1e-4)
    train, part = evaluator.parts(0)[1]
    test = np.setdiff1d(np.arange(N_ROWS), train)
    expected = r2_score(y[test], found[test], sample_weight=WEIGHTS[test])
    assert 1 - evaluator.on_part(part)(MASKS[0]).error == pytest.approx(expected, rel=1e-4)


def test_landmarks_give_a_ridge_on_nystroms_features_in_any_number_of_tiles(monkeypatch):
    monkeypatch.setattr("jaxfs.objectives.kernel.layout._TILE", 50)
    X, y = quantity()
    x = StandardScaler().fit_transform(X)
    landmarks = x[KernelModel("regression", n_landmarks=FEW).landmarks(N_ROWS)]
    features = Nystroem(gamma=GAMMA / N_FEATURES, n_components=FEW).fit(landmarks).transform(x)
    found = []
    for train, test in LeaveOneOut().split(x):
        mean, ridge = np.average(y[train], weights=WEIGHTS[train]), Ridge(PENALTY, fit_intercept=False)
        found.append(
            ridge.fit(features[train], y[train] - mean, WEIGHTS[train]).predict(features[test]) + mean
        )
    expected = r2_score(y, np.concatenate(found), sample_weight=WEIGHTS)
    assert scores(X, y, ALL, WEIGHTS, n_landmarks=FEW) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("table", "scoring", "n_landmarks"), [(classes, "neg_log_loss", None), (quantity, "r2", FEW)]
)
def test_its_own_model_scores_alike_with_text_gaps_and_a_wild_cell(table, scoring, n_landmarks):
    X, y = table()
    frame = pd.DataFrame(X, columns=NAMES)
    frame["0"] = np.where(X[:, 0] > 0.5, "high", np.where(X[:, 0] < -1, None, "low"))
    frame.loc[3, "0"], frame.loc[::5, "1"] = "rare", np.nan
    kernel = Kernel(scoring, cv=FOLDS, n_landmarks=n_landmarks, ensemble=False)
    tame = float(kernel.prepare(frame, y)(ALL).error)
    frame.loc[5, "1"] = 999_999
    evaluator = kernel.prepare(frame, y)
    expected = cross_val_score(kernel.model(evaluator.task, NAMES, ALL), frame, y, cv=FOLDS, scoring=scoring)
    assert evaluator.perfect_score - evaluator(ALL).error == pytest.approx(expected.mean(), rel=1e-4)
    assert evaluator(ALL).error == pytest.approx(tame, abs=0.03)


@pytest.mark.parametrize("n_landmarks", [None, FEW])
def test_equal_rows_under_a_tiny_penalty_get_their_mean(n_landmarks):
    X, y = quantity()
    X[:, 1] = X[:, 0] > 0
    means = [y[train][X[train, 1] == X[test, 1]].mean() for train, test in LeaveOneOut().split(X)]
    found = scores(X, y, MASKS[2], penalty=1e-12, n_landmarks=n_landmarks)
    assert found == pytest.approx(r2_score(y, means), abs=0.01)


@pytest.mark.parametrize("given", ["groups", "time"])
def test_rows_see_neither_their_group_nor_the_future(given):
    subject = np.arange(N_ROWS) // 4
    X, y = (each[subject] for each in quantity())
    noise = np.arange(N_FEATURES) > 1  # which names the subject
    with pytest.warns(UserWarning, match="repeated"):
        assert Kernel().prepare(X, y, safeguards=False)(noise).error < 0.1
    assert Kernel().prepare(X, y, **{given: subject}, safeguards=False)(noise).error > 0.9


def test_a_mask_scores_the_same_in_any_batch_and_under_jit():
    evaluator, masks = Kernel().prepare(*quantity()), some_masks(14)
    masks[4] = False
    together = np.asarray(evaluator(masks).fitness)
    assert together[4] == np.inf
    np.testing.assert_array_equal([evaluator(mask).fitness for mask in masks], together)
    with jax.numpy_rank_promotion("raise"):
        program = jax.jit(jax.vmap(lambda evaluator, masks: evaluator(masks).fitness, (None, 0)))
        np.testing.assert_allclose(program(evaluator, masks.reshape(2, 7, -1)).ravel(), together, rtol=1e-6)
    lowered = program.trace(evaluator, masks.reshape(2, 7, -1)).lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in lowered
    assert all("HIGHEST" in line for line in lowered.splitlines() if "dot_general" in line)


@pytest.mark.parametrize(("cv", "n_masks"), [("auto", None), (3, 2)])
def test_a_cards_masks_and_folds_stay_under_the_budget(cv, n_masks):
    evaluator = Kernel(cv=cv, memory_budget=2**21).prepare(*quantity())
    evaluator = replace(evaluator, batch_size=n_masks)
    program = jax.jit(lambda evaluator, masks: evaluator._score_in_one_program("gpu", masks))
    compiled = program.lower(evaluator, masks := some_masks(64)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**21
    np.testing.assert_allclose(compiled(evaluator, masks)[:, 0], evaluator(masks).error, rtol=1e-4)


def test_new_data_an_outer_fold_and_a_long_tables_sample_compile_nothing(compilations, monkeypatch):
    scores(*quantity())
    compilations.clear()
    scores(*quantity(seed=1), some_masks(9), penalty=3.0, gamma=2.0, scoring="mae", alpha=0.5)
    monkeypatch.setattr(objective, "_MOST_AUTO_ROWS", N_ROWS)
    X, y = (np.concatenate(each) for each in zip(quantity(), quantity(seed=1), strict=True))
    dataset = Kernel().dataset(X, y, None, None, None, Safeguards(False))
    assert Kernel().evaluator_on(dataset, 0).validation.endswith("a sample of 120 of 240 rows")
    for table in (
        dataset,
        dataset.take(np.arange(130)),
        dataset.take(np.arange(130)).take(np.arange(99), True),
    ):
        assert 0 < float(Kernel().evaluator_on(table, 0)(ALL).error) < 1
    assert not compilations


def test_gates_finds_the_columns_and_the_model_admits_to_its_rows():
    X, y = quantity()
    selector = FeatureSelector("gates", objective=Kernel(ensemble=False), random_state=0).fit(X, y)
    assert np.flatnonzero(selector.support_).tolist() == [0, 1]
    assert Model.fit(selector, X, y).holds_rows


@pytest.mark.parametrize("option", ["gamma", "penalty", "n_landmarks"])
def test_zero_is_refused(option):
    with pytest.raises(ValueError, match=option):
        Kernel(**{option: 0}).prepare(*quantity())
