"""`feature_costs` and `max_cost`, and the Pareto front, against every subset worked out in NumPy."""

import json
import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_FEW_ROWS, Recorder, classes
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from jaxfs import (
    CFS,
    KNN,
    ConsensusSelector,
    FeatureSelector,
    Linear,
    Optimizer,
    Result,
    Wrapper,
    search,
    studies,
)
from jaxfs.cli import main
from jaxfs.driver.job import SearchOptions, space_of
from jaxfs.io.costs import read_costs

X, Y = classes()
NAMES = [f"x{j}" for j in range(N_FEATURES)]
FRAME = pd.DataFrame(X, columns=NAMES)
COSTS = np.array([40, 25, 20, 1, 2, 3, 4, 5, 6, 7, 8, 0.0])
EVERY = (np.arange(1, 2**N_FEATURES)[:, None] >> np.arange(N_FEATURES) & 1).astype(bool)
repair = jax.jit(lambda space, masks: space.repair(jax.random.key(0), masks, masks[0]))


@pytest.fixture(scope="module")
def evaluator():
    return KNN(alpha=0.9).prepare(*classes(n_rows=N_FEW_ROWS))


@pytest.fixture(scope="module")
def errors(evaluator):
    return np.asarray(evaluator(EVERY).error)


@pytest.fixture(scope="module")
def everything(evaluator):
    return search(evaluator, "exhaustive", feature_costs=COSTS)


@given(
    tenths=st.lists(st.integers(0, 30), min_size=N_FEATURES, max_size=N_FEATURES),
    most=st.integers(0, 90),
    fewest=st.integers(1, 4),
    keep=st.sampled_from([[], [5]]),
)
def test_repair_counting_and_prefixes_agree_with_whole_numbers(tenths, most, fewest, keep):
    tenths, sizes = np.add(tenths, np.eye(N_FEATURES, dtype=int)[0] * 91), EVERY.sum(axis=1)
    allowed = (EVERY @ tenths <= most) & (fewest <= sizes) & (sizes <= 6) & EVERY[:, keep].all(axis=1)
    options = SearchOptions(
        feature_costs=tenths / 10, max_cost=most / 10, min_features=fewest, max_features=6, keep=keep
    )
    if not allowed.any():
        with pytest.raises(ValueError, match="but the cheapest subset"):
            space_of(options, NAMES)
        return
    space = space_of(options, NAMES)
    assert space.count(10**6) == allowed.sum()
    repaired = np.asarray(repair(space, EVERY))
    np.testing.assert_array_equal(repaired[allowed], EVERY[allowed])
    for masks in repaired, space.prefixes(np.sin(np.arange(N_FEATURES) * most), range(8)):
        assert allowed[masks @ 2 ** np.arange(N_FEATURES) - 1].all()


@pytest.mark.parametrize("name", ["exhaustive", "memetic", "auto", "forward"])
def test_a_shared_cost_is_paid_once(evaluator, errors, name, tmp_path):
    costs = {("x0", "x1", "x5"): 30, ("x2", "x3"): 25, "x1": 2} | dict.fromkeys(NAMES[4:], 6)
    spent = 30 * EVERY[:, [0, 1, 5]].any(axis=1) + 25 * EVERY[:, 2:4].any(axis=1) + 2 * EVERY[:, 1]
    spent += 6 * EVERY[:, 4:].sum(axis=1)
    space = space_of(SearchOptions(feature_costs=costs, max_cost=50), NAMES)
    repaired = np.asarray(repair(space, EVERY)) @ 2 ** np.arange(N_FEATURES) - 1
    assert (space.count(10**6), spent[repaired].max()) == (np.sum(spent <= 50), 50)
    search(evaluator, name, feature_costs=costs, max_cost=50, random_state=0).save(tmp_path / "result.json")
    result, fitness = Result.load(tmp_path / "result.json"), 0.9 * errors + 0.1 * spent / spent.max()
    own = result.mask @ 2 ** np.arange(N_FEATURES) - 1
    assert (result.cost, result.fitness) == (spent[own], pytest.approx(fitness[own]))
    assert result.cost <= 50
    assert name != "exhaustive" or own == np.where(spent <= 50, fitness, np.inf).argmin()


@pytest.mark.parametrize(("name", "max_cost"), [("exhaustive", None), ("exhaustive", 45), ("memetic", 45)])
def test_the_share_of_the_cost_replaces_the_feature_ratio(evaluator, errors, name, max_cost):
    result = search(evaluator, name, feature_costs=COSTS, max_cost=max_cost, random_state=0)
    fitness = 0.9 * errors + 0.1 * EVERY @ COSTS / COSTS.sum()
    assert result.fitness == pytest.approx(fitness[(max_cost or 999) >= EVERY @ COSTS].min(), abs=1e-6)
    assert result.cost == COSTS[result.mask].sum()


@pytest.mark.parametrize(
    "name", ["auto", "gates", "forward", "backward", "floating", "best_first", "ant_system"]
)
def test_every_kind_of_search_keeps_within_max_cost(evaluator, name):
    result = search(evaluator, name, feature_costs=COSTS, max_cost=45, min_features=3, random_state=0)
    assert result.mask[:3].any()
    for subset in [result, *result.front.values(), *result.pareto_front]:
        assert COSTS[subset.mask].sum() <= 45
        assert subset.mask.sum() >= 3
        assert subset.fitness == pytest.approx(
            0.9 * subset.error + 0.1 * COSTS[subset.mask].sum() / 121, abs=1e-6
        )


@pytest.mark.parametrize("objective", [KNN(), Linear(), Wrapper(GaussianNB(), cv=0.5)])
def test_auto_takes_a_cheap_copy_and_two_columns_over_one_that_blocks_them(objective):
    copied = FRAME.assign(x11=FRAME.x0 + 0.01 * FRAME.x11)
    for dear, cheap in [("x0", "x11"), ("x11", "x0")]:
        costs = dict.fromkeys(NAMES, 1) | {dear: 400}
        selected = (
            FeatureSelector(objective=objective, feature_costs=costs, random_state=0)
            .fit(copied, Y)
            .result_.selected
        )
        assert (cheap in selected, dear in selected) == (True, False)
    blocked = FRAME.assign(x0=FRAME.x0 + 0.8 * Y, x2=2.4 * Y - FRAME.x1 + FRAME.x11 / 2, x11=0)
    selector = FeatureSelector(objective=objective, feature_costs=COSTS, max_cost=45, random_state=0)
    assert selector.fit(blocked, Y).support_[:3].tolist() == [False, True, True]


def test_a_post_step_and_a_consensus_keep_within_max_cost():
    selector = FeatureSelector(objective=CFS(), feature_costs=COSTS, max_cost=30, random_state=0)
    for each in selector, ConsensusSelector(selector, threshold=0, n_resamples=2):
        assert 20 <= COSTS[each.fit(X, Y).support_].sum() <= 30
    around_a_pipeline = ConsensusSelector(make_pipeline(selector), threshold=0, n_resamples=2).fit(X, Y)
    assert 0 < COSTS[around_a_pipeline.support_].sum() <= 30


def test_a_feature_group_is_paid_for_once():
    by_columns = dict.fromkeys(NAMES, 10) | {"x0": 400, "x1": 400}
    by_group = dict.fromkeys(NAMES[2:], 10) | {"mri": 400}
    for costs in by_columns, by_group, pd.Series(by_group):
        options = {"feature_groups": {"mri": ["x0", "x1"]}, "feature_costs": costs, "max_cost": 410}
        result = search(Recorder(lambda masks: -(masks @ COSTS)), "exhaustive", n_features=12, **options)
        assert (result.selected, result.cost) == (["x0", "x1", "x2"], 410)


def test_the_step_functions_price_an_evaluators_scores(evaluator):
    optimizer, key = (
        Optimizer("ga", evaluator, max_evaluations=75, feature_costs=COSTS, max_cost=45),
        jax.random.key(0),
    )
    state = optimizer.init(key)
    while not state.done:
        masks, state = optimizer.ask(state)
        assert (np.asarray(masks) @ COSTS).max() <= 45
        state = optimizer.tell(state, evaluator(masks))
    expected = 0.9 * float(evaluator(state.best_mask).error) + 0.1 * COSTS[state.best_mask].sum() / 121
    assert [state.best_fitness, optimizer.run(key, evaluator).best_fitness] == pytest.approx(
        [expected] * 2, abs=1e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_costs": {"x0": 1}}, "no cost for 'x1', .* and 6 more"),
        ({"feature_costs": dict.fromkeys([*NAMES, "x12"], 1)}, "Unknown column in feature_costs: 'x12'"),
        ({"feature_costs": COSTS - 1}, "cost of 'x11' must be a number from 0"),
        ({"feature_costs": [np.nan] * 12}, "cost of 'x0' must be a number"),
        ({"feature_costs": dict.fromkeys(NAMES, "4 €")}, "cost of 'x0' must be a number"),
        ({"feature_costs": [np.inf] * 12}, "add up to inf"),
        ({"feature_costs": [0] * 12}, "add up to 0"),
        ({"feature_costs": [1, 2]}, "a list of 12 costs"),
        ({"feature_costs": [[1, 2], *COSTS[1:]]}, "cost of 'x0' must be a number"),
        ({"feature_costs": pd.Series(1, [*NAMES, "x0"])}, "'x0' more than once"),
        ({"max_cost": 5}, "needs feature_costs"),
        ({"feature_costs": COSTS, "max_cost": -1}, "max_cost must be a number from 0"),
        ({"feature_costs": COSTS + 1, "max_cost": 0.5}, "cheapest subset costs 1"),
        (
            {"feature_costs": COSTS, "max_cost": 40, "keep": [0], "min_features": 3},
            "under keep and min_features costs 41",
        ),
    ],
)
def test_bad_costs_are_named(evaluator, options, message):
    with pytest.raises(ValueError, match=message):
        search(evaluator, **options)


def test_the_limit_is_exact_for_decimals_and_never_exceeded():
    def n_taken(costs, max_cost):
        most = Recorder(lambda masks: -masks.sum(axis=1))
        return search(most, "forward", n_features=4, feature_costs=costs, max_cost=max_cost).mask.sum()

    assert n_taken(np.full(4, 0.1, np.float32), 0.3) == n_taken([0.1] * 4, 0.3) == 3
    assert n_taken([np.pi] * 4, np.pi) == n_taken([5e8 + 1] * 4, 1e9 + 1) == 1
    with pytest.raises(ValueError, match="costs 1000000005"):
        n_taken([1e9 + 5] * 4, 1e9 + 1)


def test_backward_starts_without_what_can_never_be_paid_for():
    recorder = Recorder(lambda masks: -(masks @ COSTS))
    assert search(recorder, "backward", n_features=12, feature_costs=COSTS, max_cost=15).cost == 15


def test_a_checkpoint_knows_its_costs(evaluator, tmp_path):
    options = {"feature_costs": COSTS, "max_cost": 45, "random_state": 0, "checkpoint": tmp_path / "scores"}
    assert search(evaluator, "forward", **options).fitness == search(evaluator, "forward", **options).fitness
    with pytest.raises(ValueError, match="feature_costs or max_cost"):
        search(evaluator, "forward", **options | {"max_cost": 44})


@pytest.mark.parametrize("costs", [None, COSTS])
def test_the_pareto_front_its_knee_and_its_hypervolume(evaluator, errors, costs):
    front = search(evaluator, "exhaustive", feature_costs=costs).pareto_front
    spent = EVERY @ (np.ones(N_FEATURES) if costs is None else costs)
    levels = np.unique(spent)
    lowest = np.array([errors[spent <= level].min() for level in levels])
    gains = np.diff(lowest, prepend=np.inf) < 0
    np.testing.assert_array_equal([front.costs, front.errors], [levels[gains], lowest[gains]])
    assert front.hypervolume() == pytest.approx(np.diff(levels) @ (1 - lowest[:-1]) / levels[-1])
    x, y = ((each - each.min()) / np.ptp(each) for each in (front.costs, front.errors))
    assert front.knee().selected == front[np.argmin(x + y)].selected
    assert front.within(levels[5]).error == lowest[5]
    assert front.to_frame().error.tolist() == [subset.error for subset in front]
    with pytest.raises(ValueError, match="above worst_error"):
        front.hypervolume(0.01)


def test_a_stored_result_keeps_its_costs_and_its_front(everything, tmp_path):
    everything.save(tmp_path / "result.json")
    for opened in Result.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(everything)):
        assert opened.cost == everything.cost
        pd.testing.assert_frame_equal(opened.pareto_front.to_frame(), everything.pareto_front.to_frame())
    assert everything.plot_front().get_xlabel() == "cost"


def test_another_subset_is_taken_without_a_search(everything, tmp_path):
    selector = FeatureSelector("forward", n_runs=2, random_state=0).fit(FRAME, Y)
    knee = selector.result_.pareto_front.knee()
    assert selector.choose(knee).get_feature_names_out().tolist() == knee.selected
    assert selector.choose(knee._replace(error=0)).search_score_ == pytest.approx(1 - knee.error)
    assert selector.choose(1).transform(FRAME).shape[1] == 1
    selector.result_.save(tmp_path / "result.json")
    assert Result.load(tmp_path / "result.json").selected == selector.result_.selected
    assert clone(selector).fit(FRAME, Y).support_.sum() == 1
    with pytest.raises(ValueError, match="not of this result's front"):
        selector.choose(everything.pareto_front[0])


@pytest.mark.parametrize(
    "text",
    ["feature,cost\na,1.5\nb c,400\n", "a,1.5\nb c,400", "\ufeffname;price\r\na;1,5\r\n b c ;400\r\n\r\n"],
)
def test_a_file_of_costs(text, tmp_path):
    (path := tmp_path / "costs.csv").write_text(text, encoding="utf-8")
    assert read_costs(path) == {"a": 1.5, "b c": 400}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1\na,2", "'a' more than once"),
        ("a,1\nb,free\nc,", "'b', 'c' is not a number"),
        ("a,1,2", "two columns"),
        ("name,cost,currency\na,1,EUR\nb,1,EUR", "needs one of the headings"),
        ("name,cost,sensor\na,1,s\nb,2,s", "'s' share a cost"),
        ("feature,cost\n", "no rows"),
        ("a,1\n,2", "no feature's name"),
        ("a,1\nb,$2\nc,3", r"costs.csv: .*\$2"),
    ],
)
def test_a_bad_file_of_costs(text, message, tmp_path):
    (path := tmp_path / "costs.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_costs(path)


def test_the_command_takes_costs(tmp_path, capsys):
    FRAME.assign(target=Y).to_csv(tmp_path / "table.csv", index=False)
    pd.Series(COSTS, NAMES).to_csv(tmp_path / "costs.csv", header=["cost"], index_label="feature")
    flags = [
        "--objective",
        "knn",
        "--feature-costs",
        tmp_path / "costs.csv",
        "--max-cost",
        30,
        "--drop",
        "x9",
        "--out",
        tmp_path / "out",
    ]
    assert main(["select", *map(str, [tmp_path / "table.csv", *flags]), "--json", "--quiet"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert 20 <= summary["cost"] == pd.Series(COSTS, NAMES)[summary["selected"]].sum() <= 30
    assert pd.read_csv(tmp_path / "out" / "front.csv").cost.max() <= 30


def test_a_study_takes_costs_and_compares_by_hypervolume(tmp_path):
    table = {"name": "t", "X": FRAME, "y": Y, "feature_costs": COSTS.tolist(), "max_cost": 30}
    study = {
        "tables": [table],
        "algorithms": ["forward"],
        "outer_cv": 0.2,
        "n_runs": 1,
        "max_evaluations": 60,
    }
    results = studies.run(study, tmp_path, report=False)
    costs = results.table("cost").loc["t"]
    assert (costs["all features"], costs.drop("all features").max() <= 30) == (121, True)
    assert sorted(results.compare("hypervolume").ranks.index) == ["forward", "random"]
    for change in {"avoid_repeats": True}, {"tables": [{"name": "t", "X": FRAME, "y": Y}]}:
        with pytest.raises(ValueError, match="cells of another study"):
            studies.run(study | change, tmp_path, report=False)
