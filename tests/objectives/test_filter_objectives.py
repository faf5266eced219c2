import pickle
from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
import weka
from helpers import classes, quantity, some_masks
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import jaxfs
from jaxfs import CFS, Consistency, search
from jaxfs.objectives.filters import cfs

ALL_TABLES = weka.WITH_CLASSES + weka.WITH_QUANTITIES
BUNDLED = {  # Weka's Best First under CFS, under CFS with its last step, and under Consistency
    "iris": [([2, 3], 0.887381), ([2, 3], 0.887381), ([2, 3], 0.973333)],
    "wine": [
        ([0, 4, 5, 6, 9, 10, 11, 12], 0.809351),
        ([0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12], 0.803678),
        ([0, 2, 3, 6, 9], 1),
    ],
    "breast_cancer": [
        ([1, 6, 7, 13, 20, 22, 23, 26, 27], 0.667286),
        ([1, 6, 7, 13, 18, 20, 22, 23, 24, 26, 27], 0.661548),
        ([1, 10, 12, 20, 21, 26, 27, 28], 1),
    ],
    "diabetes_regression": [([2, 7, 8], 0.638423), ([2, 3, 7, 8], 0.567008)],
}
OBJECTIVES = {
    "cfs": CFS(standardize=False, locally_predictive=False),
    "cfs_locally_predictive": CFS(standardize=False),
    "consistency": Consistency(),
}


@pytest.fixture(params=["dense", "wide"])
def either_form(request, monkeypatch):
    if request.param == "wide":
        monkeypatch.setattr(cfs, "MOST_DENSE_FEATURES", 0)
    return request.param


def assert_best_first_finds(objective, X, y, features, merit):
    result = search(objective.prepare(X, y), "best_first")
    assert np.flatnonzero(result.mask).tolist() == features
    assert [result.search_score, 1 - result.fitness] == pytest.approx([merit] * 2, abs=2e-6)


@pytest.mark.parametrize("name", ALL_TABLES)
def test_merits_are_wekas(name, either_form):
    X, y, expected = weka.reference(name)
    subsets = pd.DataFrame(expected["subsets"])
    masks = np.array([np.isin(range(X.shape[1]), features) for features in subsets.features])
    objectives = OBJECTIVES | {"cfs_missing_separate": CFS(standardize=False, missing_separate=True)}
    for key in objectives.keys() & set(subsets):
        wanted = np.where(masks.any(axis=1), 1 - subsets[key], np.inf)
        np.testing.assert_allclose(objectives[key].prepare(X, y)(masks).error, wanted, atol=1e-6)
    evaluator = CFS().prepare(X, y)
    for mask, wanted in zip(masks, subsets.after_locally_predictive, strict=True):
        grown = evaluator.post_step(mask, lambda mask, j: mask | (np.arange(len(mask)) == j))
        assert np.flatnonzero(grown).tolist() == wanted


@pytest.mark.parametrize(
    ("name", "either_form"),
    [*product(ALL_TABLES, ["dense"]), *product(weka.GENERATED, ["wide"])],
    indirect=["either_form"],
)
def test_best_firsts_subsets_are_wekas(name, either_form):
    X, y, expected = weka.reference(name)
    cases = [(key, X, y, found) for key, found in expected["best_first"].items()]
    for key, found in expected.get("holdout", {}).get("best_first", {}).items():
        train = ~weka.held_out(len(X), expected)
        cases.append((key, X[train], y[train], found))
    for key, *table, found in cases:
        if either_form == "dense" or key != "consistency":  # which has only one form
            assert_best_first_finds(OBJECTIVES[key], *table, **found)


@pytest.mark.parametrize("name", BUNDLED)
def test_wekas_subsets_of_bundled_tables(name):
    for objective, found in zip(OBJECTIVES.values(), BUNDLED[name], strict=False):
        assert_best_first_finds(objective, *weka.bundled(name), *found)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_the_merit_for_a_quantity_is_of_pearsons_correlations_in_any_units(either_form, unit):
    (X, y), masks = quantity(), some_masks(20)
    correlation = abs(np.corrcoef(X.T, y))
    expected = [correlation[-1, :-1] @ m / np.sqrt(m @ correlation[:-1, :-1] @ m) for m in masks]
    evaluator = CFS().prepare(
        (X * 10.0 ** np.arange(-6, 6) + np.arange(12)) * np.tile([unit, 1], 6), y * unit
    )
    np.testing.assert_allclose(1 - evaluator(masks).error, expected, atol=1e-6)
    plain, scaled = (CFS(standardize=False).prepare(X * each, y)(masks).error for each in (1, unit))
    np.testing.assert_allclose(scaled, plain, atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 8]))
def test_consistency_counts_each_groups_majority(seed, n_classes):
    rng, masks = np.random.default_rng(seed), some_masks(4, seed=seed)
    X, y = (
        pd.DataFrame(rng.choice([0, 1, np.nan], (120, 12), p=[0.6, 0.3, 0.1])),
        rng.integers(n_classes, size=120),
    )
    groups = [X.fillna(2).groupby(list(np.flatnonzero(mask))).ngroup() for mask in masks]
    expected = [pd.crosstab(group, y).max(axis=1).sum() / 120 for group in groups]
    np.testing.assert_allclose(
        1 - Consistency(nominal=range(12)).prepare(X, y)(masks).error, expected, atol=1e-6
    )


def test_consistency_refuses_a_quantity_and_says_why():
    with pytest.raises(
        ValueError, match=r"counts the rows of each class, so it needs classes.*regression target"
    ):
        Consistency().prepare(*quantity())
    assert (
        Consistency(task="classification").prepare(classes()[0], np.arange(120) % 40).task == "classification"
    )


@pytest.mark.parametrize("objective", [CFS(alpha=0.9), Consistency(alpha=0.9)])
def test_an_evaluator_is_a_pytree_that_other_data_does_not_recompile(objective, compilations):
    masks, score = some_masks(24), jax.jit(lambda evaluator, masks: jax.vmap(evaluator)(masks).fitness)
    for seed in range(2):
        compilations.clear()
        evaluator = objective.prepare(*classes(seed=seed))
        scores = evaluator(masks[: 24 - seed])
        np.testing.assert_allclose(
            scores.fitness, 0.9 * scores.error + 0.1 * masks.mean(axis=1)[: 24 - seed], 1e-6
        )
        np.testing.assert_allclose(np.asarray(score(evaluator, masks))[: 24 - seed], scores.fitness, 1e-6)
    assert not compilations
    many = np.tile(masks, (1400, 1))
    np.testing.assert_allclose(evaluator(many).fitness[-24:-1], scores.fitness, 1e-6)


@pytest.mark.parametrize("objective", [CFS(alpha=0.9), Consistency(alpha=0.9)])
def test_flips_score_as_the_masks_themselves(objective, monkeypatch):
    monkeypatch.setattr(cfs, "MOST_DENSE_FEATURES", 0)
    evaluator = objective.prepare(*classes(3))
    for mask in (np.arange(12) == 1, *some_masks(2)):
        scores = evaluator(mask ^ np.eye(12, dtype=bool))
        np.testing.assert_allclose(evaluator.shortcuts.flips(mask).T, [scores.error, scores.fitness], 1e-6)


@pytest.mark.parametrize("table", [classes, quantity])
def test_on_a_wide_table_cfs_computes_few_correlations(table, monkeypatch):
    X, y = table(n_features=3000)
    evaluator = CFS().prepare(X, y)
    result = search(evaluator, "best_first")
    assert result.mask[0]
    assert len(evaluator.redundancy.known) < result.mask.sum() + 20
    monkeypatch.setattr(cfs, "_CACHE_CELLS", 6000)
    narrow = CFS().prepare(X[:, :100], y)(np.ones((1, 100))).error
    np.testing.assert_allclose(evaluator(np.arange(3000)[None] < 100).error, narrow, 1e-5)
    with pytest.raises(ValueError, match="runs on the host"):
        jax.jit(evaluator)(result.mask)


def test_a_column_of_ids_is_refused_by_name():
    X = pd.DataFrame({"x": np.arange(9000.0), "patient": np.arange(9000).astype(str)})
    with pytest.raises(ValueError, match="'patient' has about 9000 categories"):
        CFS().prepare(X, X.x % 2, safeguards=False)


@pytest.mark.parametrize(
    ("name", "objective"),
    [
        *product(["ga", "floating", "exhaustive"], [CFS(), Consistency()]),
        ("gates", CFS()),
        ("ccsufg", Consistency()),
    ],
)
def test_other_algorithms_search_filters(name, objective):
    evaluator = objective.prepare(*classes(3))
    result = search(evaluator, name, max_features=3, random_state=0)
    assert np.flatnonzero(result.mask).tolist() == [0, 1, 2]
    assert result.fitness == pytest.approx(evaluator(result.mask).fitness)


def test_equal_consistency_steers_to_the_smaller_subset():
    X = np.random.default_rng(0).integers(2, size=(120, 12))
    evaluator = Consistency(nominal=range(12)).prepare(X, X[:, 3] ^ X[:, 7])
    compiled, hosted = (search(evaluator, "ga", random_state=0, devices=devices) for devices in (None, 1))
    assert compiled.selected == hosted.selected == ["x3", "x7"]
    assert compiled.fitness == 0
    np.testing.assert_allclose(compiled.history, hosted.history)


def test_the_locally_predictive_step_obeys_the_constraints():
    evaluator = CFS().prepare(*weka.bundled("wine"))
    assert search(evaluator, "best_first", max_features=9).mask.sum() == 9
    grouped = search(evaluator, "best_first", feature_groups=[[1, 7]], max_features=9).mask
    assert grouped[1] == grouped[7]
    assert grouped.sum() - grouped[7] == 9


def test_a_selector_with_a_filter_is_assessed_by_neighbours(tmp_path):
    X, y = weka.bundled("wine")
    selector = clone(jaxfs.FeatureSelector(objective=CFS(), n_runs=2)).fit(X, y)
    assert np.flatnonzero(pickle.loads(pickle.dumps(selector)).support_).tolist() == BUNDLED["wine"][1][0]
    selector.result_.save(tmp_path / "result.json")
    assert jaxfs.Result.load(tmp_path / "result.json").selected == selector.result_.selected
    report = jaxfs.assess(selector, X, y)
    assert (report.scoring, report.search_scoring) == ("accuracy", "merit")
    assert report.test_score > 0.93
