from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import weka
from helpers import HIDDEN, Recorder, classes, quantity
from linear_references import survival

from jaxfs import CFS, KNN, Consistency, Linear, search
from jaxfs.algorithms import ant_system, best_first
from jaxfs.algorithms.swarm.ant_system import Design, Params, Setup, _draw, edge, move, renewed, set_out
from jaxfs.driver.limits import resolve_space

SEARCHES = [best_first, ant_system, ant_system(heuristic="merit"), ant_system(pheromone="nodes")]


def setup(n_colonies, n_ants, on_edges, heuristic=None):
    return Setup(Design(n_colonies, n_ants, on_edges), Params(), heuristic, resolve_space("abcd"))


def test_a_move_follows_the_papers_first_equation():
    eta, tau = np.array([1, 0.2, 0.4, 1]), jnp.full((1, 16), 0.45).at[0, edge(1, 0, 4)].set(2.45)
    colony = setup(1, 40_000, True, jnp.tile(eta, (4, 1)))
    step = jax.jit(lambda key, ants: move(key, ants, tau, colony))
    started = step(jax.random.key(0), set_out(colony))
    first, second = started.at[0], step(jax.random.key(1), started).at[0]
    weights = np.array([0, 2.45, 0.45, 0.45]) * eta**2
    moves = np.asarray(second)[np.asarray(first) == 0]
    np.testing.assert_allclose(np.bincount(moves) / len(moves), weights / weights.sum(), atol=0.015)
    np.testing.assert_allclose(np.bincount(first), 10_000, rtol=0.05)


def test_a_draw_among_many_units_is_in_proportion_to_their_weights():
    weights = np.zeros(200)
    weights[[3, 5, 70, 199]] = 0.1, 0.2, 0.3, 0.4
    drawn = jax.jit(_draw)(jax.random.key(0), np.tile(weights, (1, 20_000, 1)))[0]
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, weights, atol=0.015)


def test_pheromone_evaporates_and_is_laid_both_ways_within_its_colony():
    paths, amounts = [[2, 0, 3], [0, 2], [1], [0, 1]], np.array([1, 2, 4, 8]) / 16
    origin, subset = np.zeros((4, 4), int), np.zeros((4, 4), bool)
    for ant, path in enumerate(paths):
        origin[ant, path], subset[ant, path] = [path[0], *path[:-1]], True
    fitness = (1 - amounts * subset.sum(axis=1)).reshape(2, 2)
    walks = {"origin": origin.reshape(2, 2, 4), "subset": subset.reshape(2, 2, 4), "fitness": fitness}

    def after_two_generations(on_edges):
        colonies, tau = setup(2, 2, on_edges), jnp.full((2, 16 if on_edges else 4), 0.5)
        ants = set_out(colonies)._replace(**walks)
        return np.asarray(
            renewed(renewed(tau, ants, colonies), ants._replace(fitness=1 + 0 * fitness), colonies)
        )

    around = after_two_generations(True)[[[0], [0], [1]], edge(np.array([[0], [2], [1]]), np.arange(4), 4)]
    laid = np.array([[0, 0, 3, 1], [3, 0, 0, 0], [8, 0, 0, 0]]) / 16
    np.testing.assert_allclose(around, 0.9 * (0.45 + laid), rtol=1e-6)
    laid = np.array([[3, 0, 3, 1], [8, 12, 0, 0]]) / 16
    np.testing.assert_allclose(after_two_generations(False), 0.9 * (0.45 + laid), rtol=1e-6)


@pytest.mark.parametrize(
    ("objective", "merit", "size"), [(CFS(locally_predictive=False), 0.809, 8.1), (Consistency(), 1, 5)]
)
def test_ants_on_wine_do_as_an_independent_trial_did(objective, merit, size):
    result = search(
        objective.prepare(*weka.bundled("wine")), ant_system(n_colonies=1), n_runs=10, random_state=0
    )
    assert np.mean([run.search_score for run in result.runs]) == pytest.approx(merit, abs=0.003)
    assert np.mean([run.mask.sum() for run in result.runs]) == pytest.approx(size, abs=0.6)


def test_the_result_is_the_commonest_subset_and_then_the_fittest():
    def score(masks):  # an ant that starts at the first stays there, and any other takes all three
        sizes = np.asarray(masks).sum(axis=1)
        return np.where(masks[:, 0] & (sizes == 1), 0, 1 / sizes)

    blind = ant_system(n_ants=1, n_generations=1, n_colonies=100)
    result = search(score, blind, n_features=3, random_state=0)
    assert (result.selected, result.front.best().selected) == (["x0", "x1", "x2"], ["x0"])
    pairs = search(score, blind(n_colonies=2), n_features=3, n_runs=20, random_state=0)
    assert all(run.fitness == run.front.best().fitness for run in pairs.runs)


@pytest.mark.parametrize(
    ("algorithm", "table"), [*product(SEARCHES[:2], [classes(3), quantity()]), (SEARCHES[2], classes(3))]
)
def test_knn_is_searched_too(algorithm, table):
    evaluator = KNN().prepare(*table)
    result = search(evaluator, algorithm, random_state=0)
    assert result.mask[:2].all()
    assert result.mask.sum() < 8
    assert result.fitness == evaluator(result.mask).fitness


@pytest.mark.parametrize("seed", range(3))
def test_ants_find_the_columns_of_a_survival_target_on_a_small_budget(seed):
    evaluator = Linear().prepare(*survival(seed))
    assert search(evaluator, ant_system, max_evaluations=100, random_state=0).mask[:3].all()


@pytest.mark.parametrize("algorithm", SEARCHES)
@pytest.mark.parametrize("budget", [1, 7, 333])
def test_budgets_and_constraints_hold(algorithm, budget):
    lost = np.nan if budget > 1 else 0.0
    recorder = Recorder(lambda masks: np.where(masks[:, 1], lost, (masks != HIDDEN).sum(axis=1) - 30.0))
    limits = {"min_features": 5, "max_features": 12, "keep": [49], "feature_groups": [[7, 8]]}
    result = search(recorder, algorithm, n_features=50, max_evaluations=budget, random_state=0, **limits)
    assert (result.n_evaluations, result.stop_reason) == (budget, "max_evaluations")
    assert len(recorder.masks) == budget + result.n_extra_evaluations
    assert 5 <= result.mask.sum() - result.mask[7] <= 12
    assert result.mask[49]
    assert result.mask[7] == result.mask[8]
    assert (np.diff(result.history) <= 0).all()


@pytest.mark.parametrize("algorithm", SEARCHES)
@pytest.mark.parametrize("limits", [{"n_features": 1}, {"n_features": 3, "keep": [0, 1], "max_features": 2}])
def test_a_search_with_no_choice_ends(algorithm, limits):
    result = search(Recorder(lambda masks: masks.sum(axis=1)), algorithm, **limits)
    assert result.mask.tolist() in ([True], [True, True, False])


def test_a_run_of_ants_does_not_depend_on_the_others():
    evaluator = CFS().prepare(*weka.bundled("breast_cancer"))
    one, three = (search(evaluator, "ant_system", n_runs=n, patience=2, random_state=0) for n in (1, 3))
    assert one.selected == three.runs[0].selected
    np.testing.assert_array_equal(one.history_evaluations, three.runs[0].history_evaluations)
    assert one.n_evaluations != three.runs[1].n_evaluations


def test_max_time_cuts_a_generation_short():
    result = search(Recorder(), "ant_system", n_features=50, max_time=0)
    assert (result.n_evaluations, result.stop_reason) == (100, "max_time")


def test_the_result_records_which_ants_ran():
    few = ant_system(n_generations=1, n_colonies=1)
    settings = [search(CFS().prepare(*classes(n_features=d)), few).settings for d in (12, 257)]
    assert [each["pheromone"] for each in settings] == ["edges", "nodes"]
    assert search(Recorder(), ant_system(n_generations=1), n_features=50).settings["heuristic"] == "merit"


def test_best_first_backs_out_of_a_dead_end_that_holds_forward_selection():
    def score(masks):
        return np.where(
            masks[:, 0], 0.5, np.where(masks[:, 1] & masks[:, 2], 0, 0.5 + 0.1 / masks.sum(axis=1))
        )

    limits = {"n_features": 3, "max_features": 2}
    assert search(Recorder(score), "best_first", **limits).selected == ["x1", "x2"]
    assert search(Recorder(score), "forward", **limits).selected == ["x0"]
