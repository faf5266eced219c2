"""The engine: budgets, stopping, constraints and results."""

import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HIDDEN, N_FEATURES, Recorder, classes, wrong_bits
from hypothesis import given
from hypothesis import strategies as st

from jaxfs import KNN, algorithms, search
from jaxfs.algorithms.operators import keep_survivors, population_only
from jaxfs.core.algorithm import Algorithm, NoParams, Phase, Proposal
from jaxfs.core.keys import run_key
from jaxfs.core.space import Space
from jaxfs.driver.limits import resolve_space

both_loops = pytest.mark.parametrize("function", [wrong_bits, Recorder()], ids=["scan", "host"])
repair = jax.jit(Space.repair)


def run(function, algorithm="ga", **options):
    return search(function, algorithm, **{"n_features": 50, "n_runs": 4, "random_state": 0} | options)


@both_loops
@pytest.mark.parametrize("budget", [1, 29, 30, 31, 100])
def test_the_budget_is_exact(function, budget):
    result = run(function, max_evaluations=budget)
    assert [(one.n_evaluations, one.stop_reason) for one in result.runs] == [(budget, "max_evaluations")] * 4
    assert result.history_evaluations.tolist() == [*range(30, budget, 30), budget]


@pytest.mark.parametrize(("name", "budget"), [("ga", 3030), ("hbbepso", 6030)])
def test_the_default_budget_is_100_iterations(name, budget):
    result = run(Recorder(), name)
    assert (result.n_evaluations, len(result.history)) == (budget, 101)


def test_the_result_is_the_best_run_and_the_front_holds_the_best_of_each_size():
    recorder = Recorder()
    result = run(recorder, n_runs=1, max_evaluations=300)
    sizes, fitness = recorder.masks.sum(axis=1), (recorder.masks != HIDDEN).sum(axis=1)
    assert {size: subset.fitness for size, subset in result.front.items()} == {
        size: fitness[sizes == size].min() for size in set(sizes)
    }
    assert all(
        (s.mask.sum(), (s.mask != HIDDEN).sum()) == (size, s.fitness) for size, s in result.front.items()
    )
    several = run(recorder, max_evaluations=300)
    assert (
        several.fitness == min(one.fitness for one in several.runs) < max(one.fitness for one in several.runs)
    )


@both_loops
def test_patience_stops_each_run_on_its_own(function):
    result = run(function, patience=3)
    assert len({one.n_evaluations for one in result.runs}) > 1
    for one in result.runs:
        assert one.stop_reason == "patience"
        assert one.history[-5] > one.history[-4] == one.history[-1] == one.fitness


@both_loops
def test_a_callback_sees_every_iteration_and_can_stop_the_search(function):
    seen = []
    result = run(function, callback=lambda so_far: seen.append(so_far.n_evaluations) or len(seen) == 4)
    assert seen == [30, 60, 90, 120]
    assert (result.n_evaluations, result.stop_reason) == (120, "callback")


@both_loops
def test_max_time_ends_a_search_that_has_budget_left(function):
    result = run(function, max_time=0, max_evaluations=10**12)
    assert (result.n_evaluations, result.stop_reason) == (30, "max_time")


@both_loops
def test_ctrl_c_keeps_the_best_so_far(function):
    def interrupt(so_far):
        if so_far.n_evaluations == 150:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="interrupted"):
        result = run(function, callback=interrupt)
    assert result.stop_reason == "interrupted"
    np.testing.assert_array_equal(result.history, run(function, max_evaluations=150).history)


def test_an_error_in_the_function_reaches_the_caller_unchanged():
    with pytest.raises(ZeroDivisionError):
        run(lambda masks: 1 / 0)


def test_progress_goes_to_standard_error(capsys):
    run(Recorder(), max_evaluations=90, verbose=True)
    output = capsys.readouterr()
    assert "90/90" in output.err
    assert not output.out


def test_a_search_may_keep_all_features():
    assert search(
        Recorder(lambda masks: -masks.sum(axis=1)), "ga", n_features=N_FEATURES, random_state=0
    ).mask.all()


def test_repeats_are_charged_but_not_computed_and_both_loops_agree_on_knn():
    evaluator = KNN().prepare(*classes())
    on_host = search(evaluator, "ga", random_state=0)
    scanned = search(
        jax.tree_util.Partial(type(evaluator).__call__, evaluator), "ga", n_features=12, random_state=0
    )
    assert on_host.n_computed < on_host.n_evaluations / 2
    assert scanned.n_computed == scanned.n_evaluations == 3030
    np.testing.assert_array_equal(on_host.history, scanned.history)
    scores = evaluator(on_host.mask)
    assert (on_host.fitness, on_host.error) == (scores.fitness, scores.error)


@both_loops
def test_inactive_rows_are_free_and_schedules_read_the_iteration(function):
    def propose(key, population, params, progress):
        masks = jnp.broadcast_to(jnp.asarray(HIDDEN), population.mask.shape)
        active = jnp.arange(len(masks)) % 3 == 0
        wrong = jnp.arange(50) < progress.n_iterations - progress.iteration + 1
        return Proposal(masks ^ (active[:, None] & wrong[None]), active=active), population

    countdown = Algorithm(
        NoParams(), init=population_only, phases=(Phase(propose, keep_survivors, share=1 / 3),)
    )
    result = run(function, countdown, max_evaluations=75)
    assert result.history_evaluations.tolist() == [30, 40, 50, 60, 70, 75]
    assert result.history[1:].tolist() == [5, 4, 3, 2, 1]


@pytest.mark.parametrize(("transfer", "position"), [("threshold", 9.0), ("s1", 99.0), ("v2", 0.0)])
def test_real_positions_are_clipped_to_the_box_and_binarised(transfer, position):
    def propose(key, population, params, progress):
        signs = jnp.broadcast_to(jnp.where(HIDDEN, 1.0, -1.0), population.mask.shape)
        return Proposal(position * signs, previous=population._replace(mask=signs > 0)), population

    def accept(key, population, params, scored):
        jax.debug.callback(lambda extent: extents.append(extent), jnp.abs(scored.position).max())
        return scored

    extents, recorder, box = [], Recorder(), algorithms.bcsa(transfer=transfer, low=-8, high=8).params
    steady = Algorithm(box, init=population_only, phases=(Phase(propose, accept),), real_valued=True)
    run(recorder, steady, n_runs=1, max_evaluations=60)
    jax.effects_barrier()
    assert (recorder.batches[1] == HIDDEN).all()
    assert extents == [min(position, 8)]


class Limits(NamedTuple):
    kept: set
    fewest: int
    most: int


@given(
    limits=st.builds(
        Limits, st.sets(st.integers(0, 39), max_size=4), st.integers(1, 40), st.integers(4, 40)
    ).filter(lambda limits: limits.fewest <= limits.most),
    seed=st.integers(0, 99),
)
def test_repair_changes_as_few_bits_as_possible(limits, seed):
    rng = np.random.default_rng(seed)
    masks = rng.random((32, 40)) < np.linspace(0, 1, 32)[:, None]
    space = resolve_space([str(j) for j in range(40)], limits.fewest, limits.most, limits.kept)
    repaired = np.asarray(repair(space, run_key(np.uint32(seed), 0), masks, masks[9]))
    with_kept = masks | space.kept
    assert repaired[:, list(limits.kept)].all()
    np.testing.assert_array_equal(
        repaired.sum(axis=1), with_kept.sum(axis=1).clip(limits.fewest, limits.most)
    )
    np.testing.assert_array_equal(
        (repaired != with_kept).sum(axis=1), abs(repaired.sum(axis=1) - with_kept.sum(axis=1))
    )


def test_repair_favours_no_column():
    space = resolve_space([str(j) for j in range(40)], max_features=4)
    repaired = repair(space, run_key(np.uint32(0), 0), np.ones((5000, 40), bool), np.zeros(40, bool))
    np.testing.assert_allclose(repaired.mean(axis=0), 0.1, atol=0.02)


def test_works_with_64_bit_types_and_strict_rank_promotion():
    with jax.enable_x64(), jax.numpy_rank_promotion("raise"):
        result = search(
            KNN().prepare(*classes()), "becsa", max_evaluations=300, max_features=5, random_state=0
        )
    assert result.fitness == KNN().prepare(*classes())(result.mask).fitness


def test_importing_changes_no_setting_of_jax():
    code = (
        "import os, jax; before = dict(jax.config.values), dict(os.environ); import jaxfs;"
        "assert before[0] == {name: jax.config.values[name] for name in before[0]};"
        "assert not [name for name in os.environ.keys() - before[1] if name.startswith(('JAX', 'XLA'))];"
        "jax.config.update('jax_num_cpu_devices', 2)"  # which fails once a backend has started
    )
    assert subprocess.run([sys.executable, "-W", "error", "-c", code]).returncode == 0


@pytest.mark.parametrize("convert", [np.asarray, jax.numpy.asarray, lambda weights: float(weights[0])])
def test_a_second_search_sees_what_the_function_now_reads(convert):
    def weighted(masks):
        return (masks * weights).sum(axis=1)

    for sign in (1, -1):
        weights = convert(sign * np.ones(50))
        result = search(weighted, "random", n_features=50, max_evaluations=30, random_state=0)
        assert result.fitness == sign * result.mask.sum()


def test_noise_from_numpy_is_drawn_anew_for_each_batch():
    rng = np.random.default_rng(0)
    result = search(lambda m: 0 * m.sum(1) + rng.random(len(m)), "random", n_features=50, random_state=0)
    assert result.history[-1] < result.history[0]


def test_only_true_stops_a_search():
    result = search(Recorder(), "ga", n_features=50, max_evaluations=90, callback=lambda result: "printed")
    assert result.stop_reason == "max_evaluations"
