"""Clipping, the distance-based fitness, and the shortcut for masks that share their parts."""

import jax
import numpy as np
import pytest
from helpers import classes, quantity, some_masks
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

from jaxfs import KNN, algorithms, search
from jaxfs.objectives.knn.shortcuts import Shortcuts

CLIPPED = {"cv": KFold(3), "winsorize": (0.1, 0.8)}


@pytest.mark.parametrize("per_fold", [False, True])
def test_clipping_against_numpy(per_fold):
    (X, y), masks = classes(), some_masks(8)

    def accuracy(mask, train, test):
        low, high = np.quantile(X[train] if per_fold else X, (0.1, 0.8), axis=0)
        Z = (np.clip(X, low, high) / (high - low))[:, mask]
        return KNeighborsClassifier().fit(Z[train], y[train]).score(Z[test], y[test])

    expected = [np.mean([accuracy(mask, *fold) for fold in KFold(3).split(X)]) for mask in masks]
    np.testing.assert_allclose(
        1 - KNN(scale_per_fold=per_fold, **CLIPPED).prepare(X, y)(masks).error, expected, 1e-6
    )


def test_the_model_for_unseen_rows_clips_too():
    X, y = classes()
    model = KNN(**CLIPPED).model("classification", tuple("abcdefghijkl"), np.ones(12, bool)).fit(X, y)
    np.testing.assert_allclose(
        model[0].transform(X), minmax_scale(X.clip(*np.quantile(X, (0.1, 0.8), axis=0))), atol=1e-12
    )


@pytest.mark.parametrize(("cv", "grouped"), [("loo", False), (0.3, False), (3, True)])
def test_the_distance_fitness_against_numpy(cv, grouped):
    (X, y), masks, unit = classes(), some_masks(8), np.arange(120) // (3 if grouped else 1)
    groups = unit if grouped else None
    evaluator = KNN(cv=cv, distance_weights=(0.5, 0.3, 0.2)).prepare(X, y, groups)
    scores = evaluator(masks)
    np.testing.assert_array_equal(scores.error, KNN(cv=cv).prepare(X, y, groups)(masks).error)
    for mask, error, fitness in zip(masks, scores.error.tolist(), scores.fitness.tolist(), strict=True):
        distances = np.where(unit[:, None] == unit, np.inf, pairwise_distances(minmax_scale(X)[:, mask]))
        nearest, agree = (
            np.sort(distances)[:, :5] / np.sqrt(mask.sum()),
            y[distances.argsort()[:, :5]] == y[:, None],
        )
        assert fitness == pytest.approx(
            0.5 * error + 0.3 * (1 - nearest[~agree].mean()) + 0.2 * nearest[agree].mean(), abs=1e-4
        )
    assert evaluator(np.zeros(12, bool)).fitness == np.inf


def test_any_algorithm_takes_the_distance_fitness_and_so_does_jit():
    X, y = classes()
    X[:, 0] = y  # no neighbour is of another class, or at any distance: the best there is
    evaluator = KNN(cv="loo", distance_weights=(0.5, 0.3, 0.2)).prepare(X, y, safeguards=False)
    for name in ("ga", "forward"):
        result = search(evaluator, name, random_state=0)
        assert (result.selected, result.fitness) == (["x0"], 0)
    compiled = jax.jit(lambda evaluator, masks: evaluator(masks).fitness)(evaluator, some_masks(8))
    np.testing.assert_allclose(compiled, evaluator(some_masks(8)).fitness, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "table", "cause"),
    [
        ({"winsorize": (0.9, 0.1)}, classes, "two rising quantiles"),
        ({"winsorize": 0.05}, classes, "two rising quantiles"),
        ({"distance_weights": (0.5, 0.5)}, classes, "three weights"),
        ({"distance_weights": (0.5, 0.5, 0.5)}, classes, "sum to 1"),
        ({"distance_weights": (0.5, 0.3, 0.2)}, quantity, "is numeric"),
    ],
)
def test_bad_options(options, table, cause):
    with pytest.raises(ValueError, match=cause):
        KNN(**options).prepare(*table())


@pytest.fixture(scope="module")
def wide():
    return KNN(3, scale_per_fold=True, **CLIPPED).prepare(*classes(n_features=400))


def test_masks_from_shared_parts_score_as_they_do_alone(wide):
    rng = np.random.default_rng(0)
    groups = rng.choice([-1, 0, 0, 0, 1, 2], 400)
    parts = rng.integers([70, 5, 1], size=(100, 3))  # a group of more parts than a block holds
    masks = some_masks(70, 400)[parts[:, groups], np.arange(400)] & (groups >= 0)
    masks[7] = False
    scores = wide(masks)
    np.testing.assert_allclose(
        wide.shortcuts.in_groups(masks, groups).T, [scores.error, scores.fitness], atol=1e-6
    )


def test_a_search_takes_the_shortcut_and_reports_the_evaluators_own_score(wide, monkeypatch):
    method = algorithms.ccfsrfg1(max_generations=3, n_subcomponents=3)
    fast = search(wide, method, n_runs=2, random_state=0)
    monkeypatch.setattr(Shortcuts, "pays_in_groups", lambda *arguments: False)
    plain = search(wide, method, n_runs=2, random_state=0)
    assert (fast.n_extra_evaluations > 0, plain.n_extra_evaluations) == (True, 0)
    for ours, theirs in zip(fast.runs, plain.runs, strict=True):
        np.testing.assert_array_equal(ours.mask, theirs.mask)
        assert ours.fitness == theirs.fitness
