"""The cycle, watched through the masks that it asks to have scored."""

from itertools import pairwise
from math import comb

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import HIDDEN, Recorder, classes, quantity, some_masks, wrong_bits
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from jaxfs import KNN, FeatureSelector, Result, Wrapper, algorithms, search
from jaxfs.algorithms import cceafs, ccfsrfg1, ccfsrfg2
from jaxfs.algorithms.coevolution.subpopulations import tournament
from jaxfs.data.evaluators import TableFunction
from jaxfs.pyccea.method import NAMES

GROUPS, SIZES = np.split(np.arange(50), [25, 45]), [8, 12, 6]
MEMBERS = np.split(np.arange(26), np.cumsum(SIZES)[:-1])
UNEVEN = {"subcomponent_sizes": [25, 20, 5], "subpopulation_sizes": SIZES}
WEIGHTS = 1 + np.random.default_rng(0).random(50)  # so that no two masks tie


def cost(masks):
    return (masks != HIDDEN) @ WEIGHTS


def watch(algorithm, generations=6, **options):
    recorder = Recorder(cost)
    method = algorithm(max_generations=generations, **UNEVEN)
    return search(recorder, method, n_features=50, random_state=0, **options), recorder.batches


def by_rank(batch, group):
    own = batch[MEMBERS[group]]
    return own[np.argsort(cost(own), kind="stable")][:, GROUPS[group]]


def among(parts, pool):
    return (parts[:, None] == pool[None]).all(axis=-1)


@pytest.mark.parametrize(("partner", "pool"), [("best", 1), ("elite", 3), ("random", 12)])
def test_partners_come_from_the_generation_before(partner, pool):
    result, batches = watch(cceafs(partner=partner, mutation_rate=0.3))
    assert (result.n_evaluations, len(result.history)) == (26 * 7, 7)
    used = set()
    for before, batch in pairwise(batches):
        for group in range(3):
            matches = among(
                np.delete(batch, MEMBERS[group], axis=0)[:, GROUPS[group]], by_rank(before, group)
            )
            assert matches[:, :pool].any(axis=1).all()
            used |= set(matches.argmax(axis=1))
    assert used == set(range(pool))


def test_the_first_partners_are_members_of_the_other_groups():
    [first] = watch(cceafs, generations=0)[1]
    for group in range(3):
        assert among(first[:, GROUPS[group]], by_rank(first, group)).any(axis=1).all()


@pytest.mark.parametrize(
    ("settings", "n_children"), [({"elite_size": 3}, 9), ({"optimizer": "steady_state"}, 2)]
)
def test_the_fittest_survive_and_the_rest_are_children_of_one_cut(settings, n_children):
    _, (before, after) = watch(cceafs(mutation_rate=0, **settings), generations=1)
    parents, now = by_rank(before, 1), after[MEMBERS[1]][:, GROUPS[1]]
    np.testing.assert_array_equal(now[:-n_children], parents[:-n_children])
    children = np.array([[*a[:cut], *b[cut:]] for a in parents for b in parents for cut in range(1, 20)])
    assert among(now[-n_children:], children).any(axis=1).all()
    assert not among(now[-n_children:], parents).any(axis=1).all()


def test_a_child_without_crossover_is_a_mutated_tournament_winner():
    _, (before, after) = watch(cceafs(mutation_rate=1, crossover_rate=0, tournament_size=6), generations=1)
    assert (after[MEMBERS[2][1:]][:, GROUPS[2]] == ~by_rank(before, 2)[0]).all()


def test_a_tournament_is_among_distinct_individuals():
    winners = np.asarray(tournament(jax.random.key(0), (20_000,), np.array([7, 4]), 3, 7))
    for size, ranks in zip((7, 4), winners.T, strict=True):
        chances = [comb(max(size - rank - 1, 0), 2) / comb(size, 3) for rank in range(7)]
        np.testing.assert_allclose(np.bincount(ranks, minlength=7) / len(ranks), chances, atol=0.015)


@pytest.mark.parametrize("optimizer", ["de", "de_angle"])
def test_a_trial_must_match_its_target_with_the_same_partners(optimizer):
    result, batches = watch(cceafs(optimizer=optimizer, partner="random"))
    assert result.n_evaluations == 26 * 13
    for batch, following in pairwise(batches[1:]):
        targets, trials = np.split(batch, 2)
        winners = np.where((cost(trials) <= cost(targets))[:, None], trials, targets)
        # An empty mask is given a feature of any group.
        changed = (trials != targets) & (np.minimum(trials.sum(axis=1), targets.sum(axis=1)) > 1)[:, None]
        assert changed.any()
        for group, members in enumerate(MEMBERS):
            assert not np.delete(changed, GROUPS[group], axis=1)[members].any()
            unrepaired = following[members].sum(axis=1) > 1
            np.testing.assert_array_equal(
                following[members][unrepaired][:, GROUPS[group]], by_rank(winners, group)[unrepaired]
            )


def test_bits_follow_their_features_when_groups_are_redrawn():
    result, batches = watch(ccfsrfg2(mutation_rate=0, crossover_rate=0, tournament_size=6), generations=60)
    assert [len(batch) for batch in batches[:3]] == [26, 23, 23]  # the elites are not scored again
    assert (batches[-1] == batches[-1][0]).mean() > 0.95
    assert result.n_evaluations == 26 + 60 * 23


def test_each_run_draws_its_own_groups():
    recorder = Recorder(cost)
    search(recorder, ccfsrfg1(max_generations=1, **UNEVEN), n_features=50, n_runs=2, random_state=0)
    varying = [run[MEMBERS[0]].std(axis=0) > 0 for run in np.split(recorder.batches[1], 2)]
    assert all(20 <= columns.sum() <= 25 and columns[25:].any() for columns in varying)
    assert (varying[0] != varying[1]).sum() > 10


@pytest.mark.parametrize(
    "algorithm",
    [ccfsrfg1, ccfsrfg2, cceafs(optimizer="de"), ccfsrfg2(optimizer="de"), ccfsrfg2(optimizer="de_angle")],
    ids=lambda method: f"{method.name}-{method.params.optimizer}",
)
def test_it_beats_a_random_search_within_an_exact_budget(algorithm):
    recorder = Recorder(cost)
    result = search(recorder, algorithm(**UNEVEN), n_features=50, max_evaluations=3001, random_state=0)
    assert result.n_evaluations == len(recorder.masks) == 3001
    assert result.fitness < cost(some_masks(3001, 50)).min()


def test_the_compiled_loop_agrees_and_new_settings_compile_nothing(compilations):
    options = {"n_features": 50, "max_evaluations": 500, "random_state": 0}
    compiled, hosted = (
        search(function, ccfsrfg1(**UNEVEN), **options) for function in (wrong_bits, Recorder())
    )
    np.testing.assert_array_equal(compiled.history, hosted.history)
    compilations.clear()
    other = ccfsrfg1(optimizer="steady_state", partner="elite", tournament_size=2, **UNEVEN)
    assert search(wrong_bits, other, **options).history.tolist() != compiled.history.tolist()
    assert not compilations


def test_it_stops_on_stagnation():
    result = search(lambda masks: np.ones(len(masks)), cceafs(**UNEVEN), n_features=50, patience=5)
    assert (result.stop_reason, result.n_evaluations) == ("patience", 26 * 6)


@pytest.mark.parametrize("name", NAMES)
def test_every_algorithm_selects_and_keeps_the_constraints(name, tmp_path):
    X, y = classes()
    X = pd.DataFrame(X).assign(constant=0.0, colour=np.array(["red", "blue", "tan"])[np.arange(120) % 3])
    X = X.rename(columns=lambda column: f"x{column}")
    recorder = Recorder(evaluator := KNN().prepare(X, y))
    recording = TableFunction.of(lambda masks: recorder(masks), 14, evaluator.source)
    limits = {"keep": "xconstant", "feature_groups": [[1, 7, 13]], "max_features": 5}
    result = search(recording, name, max_evaluations=600, random_state=0, **limits)
    masks = recorder.masks[result.n_extra_evaluations :]
    assert len(masks) == 600
    assert masks[:, 12].all()
    assert (masks[:, [7, 13]] == masks[:, [1]]).all()
    n_units = np.delete(masks, [7, 13], axis=1).any(axis=0).sum()  # ccpstfg drops some
    assert (masks.sum(axis=1) - 2 * masks[:, 1]).max() == min(5, n_units)
    assert result.mask[:3].sum() >= 2
    assert result.fitness == evaluator(result.mask).fitness
    for group in result.settings["subcomponents"] or []:
        assert len({1, 7, 13} & set(group)) in {0, 3}
    result.save(tmp_path / "result.json")
    assert Result.load(tmp_path / "result.json").settings == result.settings


@pytest.mark.parametrize("name", ["ccsufg", "ccfc", "ccilfg", "ccpstfg"])
def test_a_decomposition_takes_a_quantity_one_feature_and_a_constant_table(name):
    X, y = quantity()
    for table, needed in ((X, 0), (X[:, :1], 0), (X[:, [0] * 12], None), (0 * X, None)):
        selector = clone(FeatureSelector(name, max_evaluations=600, random_state=0, safeguards=False)).fit(
            table, y
        )
        assert selector.support_.any() if needed is None else selector.support_[needed]


@pytest.mark.parametrize("grouping", ["k_means", "elitist", "distributed"])
def test_ccpstfg_groups_in_other_ways_and_with_any_model(grouping):
    X, y = classes()
    method = algorithms.ccpstfg(grouping=grouping, n_subcomponents=3, drop=False, max_components=4)
    selector = FeatureSelector(method, Wrapper(GaussianNB(), cv=0.3), max_evaluations=20, random_state=0)
    groups = selector.fit(X, y).result_.settings["subcomponents"]
    assert sorted(np.concatenate(groups)) == list(range(12))
    informative = sorted(len({0, 1, 2} & set(group)) for group in groups)
    assert informative == ([1, 1, 1] if grouping == "distributed" else [0, 0, 3])


def test_ccfc_groups_similar_columns():
    X, y = classes()
    X = np.repeat(X[:, :3], 4, axis=1) + 0.01 * X
    result = search(
        KNN().prepare(X, y), algorithms.ccfc(n_subcomponents=3, max_generations=0), random_state=0
    )
    assert sorted(result.settings["subcomponents"]) == np.arange(12).reshape(3, 4).tolist()


def test_own_subcomponents_are_never_redrawn():
    def masks_of(method):
        recorder = Recorder(lambda masks: masks.sum(axis=1))
        own = method(subcomponents=iter([{0, 1, 2}, {3}]), partner="random")
        search(recorder, own, n_features=4, max_evaluations=600, random_state=0)
        return recorder.masks

    np.testing.assert_array_equal(masks_of(algorithms.ccfsrfg2), masks_of(cceafs))


def test_own_subcomponents_and_a_column_in_none():
    recorder, method = Recorder(lambda masks: masks.sum(axis=1)), cceafs(subcomponents=[["x3", 0], [2]])
    with pytest.warns(UserWarning, match="1 columns, such as 'x1', are in no subcomponent"):
        result = search(recorder, method, n_features=4, max_evaluations=600)
    assert result.settings["subcomponents"] == [[3, 0], [2]]
    assert recorder.masks.any(axis=1).all()
    assert recorder.masks.any(axis=0).tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("cceafs", {"subcomponent_sizes": [20, 20]}, "add up to 40, but 50"),
        ("cceafs", {"subpopulation_sizes": [5, 5]}, "2 entries, but there are 4"),
        ("cceafs", {"subpopulation_sizes": 5}, "list of whole numbers"),
        ("cceafs", {"subpopulation_sizes": [3], "optimizer": "de"}, "at least 4"),
        ("cceafs", {"tournament_size": 31}, "at least 31"),
        ("cceafs", {"subcomponents": [[0, 1], [1, 2]]}, "'x1'.*two subcomponents"),
        ("cceafs", {"subcomponents": [0, 1]}, "lists of columns"),
        ("cceafs", {"partner": "elit"}, "Did you mean 'elite'"),
        ("cceafs", {"max_generations": 1.5}, "whole number"),
        ("ccsufg", {}, "looking at a table"),
    ],
)
def test_bad_settings_name_their_cause(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        search(Recorder(), algorithms.get(name)(**settings), n_features=50)
