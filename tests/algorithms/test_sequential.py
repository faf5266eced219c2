from itertools import combinations, product

import numpy as np
import pytest
from helpers import N_FEW_ROWS, Recorder, classes, quantity
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import minmax_scale

from jaxfs import KNN, search
from jaxfs.algorithms.sequential import exhaustive

STEPWISE = ["forward", "backward", "floating"]
EVERY_MASK = np.array(list(product([False, True], repeat=12)))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_picks_what_scikit_learn_picks(direction):
    X, y = quantity()
    theirs = SequentialFeatureSelector(
        KNeighborsRegressor(), n_features_to_select=6, direction=direction, cv=KFold(3)
    )
    ours = search(KNN(cv=KFold(3)).prepare(X, y), direction, min_features=6, max_features=6)
    np.testing.assert_array_equal(ours.mask, theirs.fit(minmax_scale(X), y).support_)
    assert (ours.n_evaluations, ours.stop_reason) == (sum(range(7, 13)), "finished")
    assert np.isfinite(ours.history).all()


@pytest.mark.parametrize("n_features", [12, 70])
def test_flips_score_as_the_evaluator_does_even_if_one_column_dwarfs_the_rest(n_features):
    X, y = classes(n_features=n_features)
    X[:, 4] *= 1e6
    evaluator = KNN(scale=None, scoring="brier").prepare(X, y)
    for mask in np.arange(n_features) % 2 == 0, np.arange(n_features) == 3:
        scores = evaluator(mask ^ np.eye(n_features, dtype=bool))
        np.testing.assert_allclose(
            evaluator.shortcuts.flips(mask).T, [scores.error, scores.fitness], atol=2e-3
        )


def test_forward_on_a_wide_table_takes_the_steps_that_the_evaluator_would():
    evaluator, mask = KNN(cv=KFold(3)).prepare(*quantity(n_features=120)), np.zeros(120, dtype=bool)
    for _ in range(3):
        mask[np.where(mask, np.inf, evaluator(mask | np.eye(120, dtype=bool)).fitness).argmin()] = True
    np.testing.assert_array_equal(search(evaluator, "forward", min_features=3, max_features=3).mask, mask)


def test_floating_drops_a_first_choice_that_a_pair_makes_needless():
    def fitness(masks):
        return np.where(masks[:, 1] & masks[:, 2], 0, 3 - masks[:, 0] - 0.2 * masks[:, 1]) + 0.1 * masks.sum(
            1
        )

    found = [search(Recorder(fitness), name, n_features=5).selected for name in ("forward", "floating")]
    assert found == [["x0", "x1", "x2"], ["x1", "x2"]]


def test_forward_stops_once_further_features_bring_nothing():
    result = search(Recorder(), "forward", n_features=50)
    assert (result.fitness, max(result.front)) == (0, 15 + 10)


@pytest.mark.parametrize("name", STEPWISE)
@pytest.mark.parametrize("budget", [None, 1, 25])
def test_the_result_is_allowed_and_truly_scored_however_early_it_stops(name, budget):
    evaluator, seen = KNN().prepare(*classes()), []
    options = {"keep": [11], "feature_groups": [[0, 10]], "min_features": 5, "max_features": 6, "n_runs": 2}
    result = search(evaluator, name, max_evaluations=budget, callback=seen.append, **options)
    assert result.n_evaluations == (budget or result.runs[1].n_evaluations)
    for each in result, seen[0]:
        assert each.mask[11]
        assert each.mask[0] == each.mask[10]
        assert 5 <= each.mask.sum() - each.mask[0] <= 6
        assert each.fitness == evaluator(each.mask).fitness


@pytest.mark.parametrize(
    ("options", "allowed", "full_of_ties"),
    [
        ({}, lambda m: m.any(1), False),
        ({}, lambda m: m.any(1), True),
        ({"max_features": 3}, lambda m: m.any(1) & (m.sum(1) <= 3), True),
        (
            {"keep": [5], "feature_groups": [[0, 9]], "min_features": 3},
            lambda m: m[:, 5] & (m[:, 0] == m[:, 9]) & (m.sum(1) - m[:, 0] >= 3),
            False,
        ),
    ],
)
def test_exhaustive_agrees_with_plain_enumeration(options, allowed, full_of_ties, monkeypatch):
    monkeypatch.setattr(exhaustive, "_SHORTCUT_UNITS", 10)
    X, y = classes(n_rows=N_FEW_ROWS)
    evaluator, masks = (
        KNN().prepare(X.round().clip(-1, 2) if full_of_ties else X, y),
        EVERY_MASK[allowed(EVERY_MASK)],
    )
    result, fitness = search(evaluator, "exhaustive", **options), np.asarray(evaluator(masks).fitness)
    assert (result.n_evaluations, result.fitness, result.stop_reason) == (
        len(masks),
        fitness.min(),
        "finished",
    )
    assert bool(result.n_extra_evaluations) == (not full_of_ties and "max_features" not in options)
    best = {size: fitness[masks.sum(axis=1) == size].min() for size in set(masks.sum(axis=1))}
    assert {size: subset.fitness for size, subset in result.front.items()} == best


def test_the_best_2_of_200_sees_each_pair_once():
    recorder = Recorder(lambda masks: 1.0 - (masks[:, 17] & masks[:, 180]))
    result = search(recorder, "exhaustive", n_features=200, min_features=2, max_features=2)
    assert result.selected == ["x17", "x180"]
    assert np.nonzero(recorder.masks)[1].reshape(-1, 2).tolist() == list(
        map(list, combinations(range(200), 2))
    )


@pytest.mark.parametrize(
    ("n_features", "message"),
    [(30, "1,073,741,823 subsets.*max_evaluations=1073741823"), (20_000, r"4.0e\+6020")],
)
def test_too_many_subsets_are_refused_with_their_number(n_features, message):
    with pytest.raises(ValueError, match=message):
        search(Recorder(), "exhaustive", n_features=n_features)


def test_a_jax_function_stopped_short_of_the_allowed_sizes():
    def size(masks):
        return masks.at[:, 0].set(True).sum(axis=1)

    result = search(size, "backward", n_features=12, max_features=3, max_evaluations=20)
    assert (result.stop_reason, result.n_extra_evaluations) == ("max_evaluations", 1)
    assert result.history.tolist() == [result.fitness] == [result.mask[1:].sum() + 1]


def test_a_first_subset_whose_fitness_is_undefined_is_easily_beaten():
    def score(masks):
        sizes = np.asarray(masks).sum(axis=1)
        return np.where((sizes == 1) | (sizes == 20), np.nan, abs(sizes - 3) + masks @ np.arange(20) / 100)

    assert search(score, "best_first", n_features=20, keep=[0]).selected == ["x0", "x1", "x2"]
