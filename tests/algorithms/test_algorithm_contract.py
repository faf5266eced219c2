"""One pass over the algorithms: `check_algorithm`, and that every way of driving the step functions agrees.

The sequential searches have neither, and have test files of their own.
"""

import re
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import N_FEATURES, Recorder, ask_and_tell, classes, outcome

from jaxfs import KNN, Optimizer, algorithms, check_algorithm, search
from jaxfs.algorithms import Algorithm, Phase, Progress, Proposal, Scored
from jaxfs.cli import main
from jaxfs.core.steps import make_plan
from jaxfs.driver.limits import resolve_space
from jaxfs.driver.runs import Runs, begin, tell_and_ask

SEQUENTIAL = {"forward", "backward", "floating", "best_first", "exhaustive"}
NAMES = [name for name in algorithms.names() if name not in SEQUENTIAL]
POPULATIONS = [name for name in algorithms.names() if isinstance(algorithms.get(name), Algorithm)]
READ_A_TABLE = {"auto", "gates", "ant_system", "ccsufg", "ccfc", "ccilfg", "ccpstfg", "sparse_ea"}
# The core keeps the limits and the budget, and `run` and `step` only loop over `ask` and `tell`. So these are
# compiled for each way that an iteration ends, and only traced for the other algorithms.
KINDS_OF_ITERATION = ["ga", "memetic", "tlbo", "lshade", "sho", "auto", "gates", "ant_system", "ccfsrfg1"]
KINDS_OF_ITERATION += ["hho", "sparse_ea"]
STEPPED = {"tlbo", "auto", "ant_system"}  # in phases, from a set-up, and over many batches
LIMITS = {"min_features": 2, "max_features": 5, "keep": [11], "feature_groups": [[3, 7]]}
KEYS = jax.random.split(jax.random.key(0), 3)
DOCS = Path(__file__).parents[2] / "docs"


def weighted_bits(masks):
    return jnp.where(masks, jnp.arange(-6, N_FEATURES - 6)[None], 0).sum(axis=1)


def limited(name):
    """The optimizer, its evaluator, and a recorder of the same fitness."""
    if name in READ_A_TABLE:
        evaluator = KNN().prepare(*classes())
        recorder = Recorder(lambda masks: np.asarray(evaluator(masks).fitness))
    else:
        evaluator = jax.tree_util.Partial(weighted_bits)
        recorder = Recorder(lambda masks: masks @ np.arange(-6, N_FEATURES - 6))
    optimizer = Optimizer(name, evaluator, n_features=N_FEATURES, max_evaluations=401, **LIMITS)
    return optimizer, evaluator, recorder


@pytest.mark.parametrize("name", KINDS_OF_ITERATION)
def test_the_step_functions_agree(name):
    optimizer, evaluator, recorder = limited(name)
    told = ask_and_tell(optimizer, KEYS[-1], recorder)
    masks = recorder.masks
    # Two of them avoid repeats, and so finish after the 385 allowed subsets.
    spent = {"gates": 4, "auto": 385, "memetic": 385}.get(name, 401)
    assert len(masks) == told.n_evaluations == spent
    assert masks[:, 11].all()
    assert (masks[:, 3] == masks[:, 7]).all()
    assert set(masks.sum(axis=1) - masks[:, 3]) <= {2, 3, 4, 5}
    assert told.best_fitness == recorder(np.asarray(told.best_mask)[None])

    program = jax.jit(jax.vmap(optimizer.run, (0, None))).lower(KEYS, evaluator)
    assert "callback" not in program.as_text()
    states = jax.device_get(program.compile()(KEYS, evaluator))
    assert states.done.all()
    assert states.n_evaluations.tolist() == [spent] * 3
    np.testing.assert_array_equal(states.best_fitness, recorder(states.best_mask))
    last = tuple(each[-1] for each in outcome(states))
    assert name == "auto" or outcome(told) == last  # auto is guided by the Brier score, if it can have it

    if name in STEPPED:
        state = optimizer.init(KEYS[-1])
        while not state.done:
            state = optimizer.step(state, evaluator)
        assert outcome(state) == last
        assert outcome(optimizer.step(state, evaluator)) == last


def test_48_have_step_functions_and_37_of_those_have_no_set_up():
    assert (len(NAMES), len(POPULATIONS)) == (48, 37)
    assert set(POPULATIONS) < set(NAMES)


@pytest.mark.parametrize("name", POPULATIONS)
def test_contract(name):
    check_algorithm(name, beats_random=name != "random")


@pytest.mark.parametrize("name", [name for name in NAMES if name not in KINDS_OF_ITERATION])
def test_a_run_under_limits_is_pure(name):
    optimizer, evaluator, _ = limited(name)
    assert "callback" not in str(jax.make_jaxpr(optimizer.run)(KEYS[0], evaluator))


@pytest.mark.parametrize(("name", "transfer"), [("sho", "x"), ("mfo", "v2"), ("de", "angle")])
def test_other_transfers_keep_the_contract(name, transfer):
    check_algorithm(algorithms.get(name)(transfer=transfer), beats_random=transfer == "x")


def test_the_check_finds_a_nan_that_passes_for_a_cleared_bit():
    def normalised(key, pupils, params, progress):
        proposal, pupils = teaching.propose(key, pupils, params, progress)
        extent = jnp.ptp(pupils.fitness)
        return Proposal(proposal.position * extent / extent), pupils

    teaching = algorithms.tlbo.phases[0]
    with pytest.raises(AssertionError, match="collapsed population"):
        check_algorithm(replace(algorithms.tlbo, phases=(Phase(normalised, teaching.accept),)))


def test_the_check_finds_a_search_that_is_no_better_than_chance():
    with pytest.raises(AssertionError, match="beat a random search"):
        check_algorithm("random")


def test_the_manual_and_the_command_list_every_algorithm(capsys):
    assert main(["algorithms"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == algorithms.names()
    first_cells = re.findall(r"^\| (.*?) \|", (DOCS / "algorithms.md").read_text(), re.MULTILINE)
    assert set(algorithms.names()) <= set(re.findall(r"`(\w+)`", " ".join(first_cells)))


@pytest.mark.parametrize("name", [name for name in POPULATIONS if algorithms.get(name).min_population > 1])
def test_too_small_a_population_is_refused_with_the_minimum(name):
    fewest = algorithms.get(name).min_population
    with pytest.raises(ValueError, match=f"at least {fewest}"):
        search(Recorder(), name, n_features=50, population_size=fewest - 1)


def test_tables_share_the_steps_of_our_algorithms_but_a_users_sees_the_true_width(compilations):
    def propose(key, population, params, progress):
        widths.add(population.mask.shape[1])
        return Proposal(~population.mask), population

    def best(algorithm, width):
        return search(
            Recorder(lambda masks: masks.sum(axis=1)), algorithm, n_features=width, max_evaluations=60
        )

    widths = set()
    best(replace(algorithms.ga, phases=(algorithms.ga.phases[0]._replace(propose=propose),)), 9)
    assert widths == {9}
    best("ga", 9)
    compilations.clear()
    assert len(best("ga", 16).mask) == 16
    assert not compilations


def test_padding_takes_no_share_of_the_mutations():
    """One of three bits changes in a child of identical parents, and not one of 16."""
    parents = Scored(*[jnp.zeros((9000, 16), bool)] * 2, jnp.zeros(9000))
    clock = Progress(1, 1, 0, n_real=3)
    children = (
        algorithms.nsga2.phases[0].propose(KEYS[0], parents, algorithms.nsga2.params, clock)[0].position
    )
    assert children[:, :3].sum(axis=1).mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("name", "most"), [("ga", 900), ("becsa", 1500), ("memetic", 2000)])
def test_a_step_stays_small(name, most):
    """Compiling takes time in proportion to the operations."""
    plan = make_plan(algorithms.get(name), resolve_space(list("abcdefghijklmnop")), 30, None)
    runs = Runs.of([plan], [0], 2)
    program = jax.jit(tell_and_ask).lower(runs, jax.eval_shape(begin, runs), np.zeros((2, 30, 3), np.float32))
    assert program.as_text().count(" = stablehlo.") <= most


@pytest.mark.parametrize("name", ["hho", "lshade"])
def test_a_schedule_ends_with_the_budget(name):
    def propose(key, state, params, progress):
        jax.debug.callback(lambda *both: seen.append(both), progress.elapsed, progress.spent)
        return first.propose(key, state, params, progress)

    seen, (first, *others) = [], algorithms.get(name).phases
    algorithm = replace(algorithms.get(name), phases=(first._replace(propose=propose), *others))
    search(Recorder(), algorithm, n_features=50, max_evaluations=3000, random_state=0)
    elapsed, spent = np.array(seen).T
    assert elapsed.max() > 0.97
    assert spent[elapsed > 0.97].min() > 0.9


def test_a_run_does_not_depend_on_the_others():
    one, four = (search(Recorder(), "lshade", n_features=50, n_runs=n, random_state=0) for n in (1, 4))
    np.testing.assert_array_equal(one.history, four.runs[0].history)
    assert len(one.history) == 1 + 234  # L-SHADE's generations in 3,030 evaluations


@pytest.mark.parametrize("algorithm", ["becsa", "sfe", "nsga2", algorithms.mfo(transfer="x")])
def test_every_scored_mask_obeys_a_cap_of_10_on_5000_columns(algorithm):
    recorder = Recorder(lambda masks: -masks[:, :2500].sum(axis=1))
    space = {"min_features": 3, "max_features": 10, "keep": [4999], "feature_groups": [[7, 4000, 4001]]}
    result = search(recorder, algorithm, n_features=5000, max_evaluations=600, random_state=0, **space)
    masks = recorder.masks
    sizes = masks.sum(axis=1) - 2 * masks[:, 7]
    assert len(masks) == 600
    assert 3 <= sizes.min() <= sizes.max() <= 10
    assert masks[:, 4999].all()
    assert (masks[:, [4000, 4001]] == masks[:, [7]]).all()
    assert result.fitness <= -8
