"""The step functions. That every way of driving them agrees is in test_algorithm_contract."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HIDDEN, Recorder, ask_and_tell, classes, outcome, wrong_bits
from sklearn.naive_bayes import GaussianNB

from jaxfs import CFS, KNN, Consistency, Optimizer, Wrapper, search

KEY, KEYS = jax.random.key(0), jax.random.split(jax.random.key(0), 3)


def test_a_key_gives_the_run_that_search_gives_for_its_seed():
    state = Optimizer("tlbo", n_features=50).run(jax.random.key(7), wrong_bits)
    for seed in (7, jax.random.key(7), jax.random.PRNGKey(7)):
        result = search(Recorder(), "tlbo", n_features=50, random_state=seed)
        assert (result.seed, result.fitness, result.n_evaluations) == (7, *outcome(state)[1:])
    assert len({search(Recorder(), "ga", n_features=50, random_state=key).seed for key in KEYS}) == 3


def test_steps_fit_a_scan_and_ask_and_tell_fit_jit_and_vmap():
    optimizer = Optimizer("ga", n_features=50, max_evaluations=100)

    def step(state, _):
        state = optimizer.step(state, wrong_bits)
        return state, state.n_evaluations

    scanned, counts = jax.lax.scan(step, optimizer.init(KEYS[0]), length=5)
    assert counts.tolist() == [30, 60, 90, 100, 100]

    states, ask, tell = jax.vmap(optimizer.init)(KEYS), *map(jax.vmap, (optimizer.ask, optimizer.tell))
    for n_active in (30, 30, 30, 10):
        masks, states = jax.jit(ask)(states)
        assert (masks.shape, states.active.sum(axis=1).tolist()) == ((3, 30, 50), [n_active] * 3)
        states = jax.jit(tell)(states, (np.asarray(masks) != HIDDEN).sum(axis=2))
    assert tuple(each[0] for each in outcome(states)) == outcome(scanned)


def test_a_state_can_be_stored_while_its_masks_are_scored_elsewhere():
    optimizer = Optimizer("ga", n_features=50, max_evaluations=100)
    masks, state = optimizer.ask(optimizer.init(KEY))
    fitness = (np.asarray(masks) != HIDDEN).sum(axis=1)
    told = optimizer.tell(pickle.loads(pickle.dumps(state)), fitness.tolist())
    assert outcome(told) == (masks[fitness.argmin()].tolist(), fitness.min(), 30)


def test_the_best_mask_is_never_empty_though_every_fitness_is_undefined():
    optimizer = Optimizer("ga", n_features=50, max_evaluations=100)
    state = ask_and_tell(optimizer, KEY, lambda masks: np.full(len(masks), np.nan))
    assert state.best_mask.any()
    assert state.best_fitness == np.inf


def test_a_function_may_read_values_of_the_callers_vmap():
    optimizer = Optimizer("ga", n_features=50, max_evaluations=100)
    best = jax.vmap(lambda sign: optimizer.run(KEY, lambda masks: sign * masks.sum(axis=1)).best_mask.sum())
    small, large = best(jnp.array([1, -1]))
    assert small < 25 < large


def test_a_large_constant_in_the_fitness_changes_no_run():
    def plain(masks):
        return (masks != HIDDEN).sum(axis=1)

    def shifted(masks):
        return 1e9 + plain(masks)

    def with_penalty(masks):  # which every first mask pays, and whose small values then need their digits too
        return np.where(plain(masks) > 13, shifted(masks), plain(masks))

    optimizer = Optimizer("de", n_features=50, max_evaluations=900)  # which only compares
    best = ask_and_tell(optimizer, KEY, plain).best_mask
    assert plain(best[None]) < 13
    for function in shifted, with_penalty:
        np.testing.assert_array_equal(ask_and_tell(optimizer, KEY, function).best_mask, best)
        result = search(function, "de", n_features=50, max_evaluations=900, random_state=0)
        assert result.fitness == function(np.asarray(best)[None])


def test_misuse_is_named():
    optimizer = Optimizer("ga", n_features=50, max_evaluations=100)
    fresh = optimizer.init(KEY)
    masks, asked = optimizer.ask(fresh)
    mistakes = {
        "Call tell before ask": lambda: optimizer.ask(asked),
        "Call tell before step": lambda: optimizer.step(asked, wrong_bits),
        "state that ask returned": lambda: optimizer.tell(fresh, np.zeros(30)),
        r"30 masks that ask gave, but its shape is \(29,\)": lambda: optimizer.tell(asked, np.zeros(29)),
        r"its shape is \(30, 1\)": lambda: jax.jit(optimizer.tell)(asked, np.zeros((30, 1))),
        "of another Optimizer": lambda: Optimizer("ga", n_features=5).ask(fresh),
        "50 features and 30 masks": lambda: Optimizer("ga", n_features=50, population_size=8).tell(asked, []),
        "takes a state": lambda: optimizer.ask((masks, asked)),
        "one key": lambda: optimizer.init(0),
        "jax.vmap takes many": lambda: optimizer.init(KEYS),
        "one run's state": lambda: optimizer.step(jax.vmap(optimizer.init)(KEYS), wrong_bits),
        "the evaluator has 12": lambda: optimizer.run(KEY, KNN().prepare(*classes())),
        "use ask and tell": lambda: optimizer.run(KEY, Recorder()),
        "an evaluator, or n_features": lambda: Optimizer("ga"),
        "no step functions": lambda: Optimizer("forward", n_features=5),
        "learns from a table": lambda: Optimizer("gates", n_features=5),
        "scores masks in its set-up": lambda: Optimizer("ant_system", n_features=5),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()


def test_auto_names_what_it_falls_back_to_and_takes_any_models_scores():
    assert (
        Optimizer("auto", n_features=5).fallback
        == Optimizer("auto", CFS().prepare(*classes())).fallback
        == "memetic"
    )
    evaluator = Wrapper(GaussianNB(), cv=2).prepare(*classes())
    optimizer = Optimizer("auto", evaluator, max_evaluations=40)
    assert optimizer.fallback is None
    assert ask_and_tell(optimizer, KEY, evaluator).best_mask[:3].any()


@pytest.mark.parametrize("objective", [KNN(), CFS(), Consistency()])
def test_an_evaluator_keeps_its_table_through_device_put(objective):
    evaluator = objective.prepare(*classes())
    expected = search(evaluator, random_state=0)
    moved = jax.device_put(evaluator, jax.devices()[0])
    del evaluator
    result = search(moved, random_state=0)
    assert (result.selected, result.fitness) == (expected.selected, expected.fitness)
    assert (result.scoring, result.fallback) == (expected.scoring, expected.fallback)


def test_an_evaluator_that_jit_returns_never_has_another_tables_names():
    same = jax.jit(lambda evaluator: evaluator)
    first, second = (KNN(cv=cv).prepare(*classes()) for cv in ("auto", "loo"))
    assert (same(first).table, same(second).names) == (None, None)
    assert search(same(second), max_evaluations=30).fallback == "memetic"
