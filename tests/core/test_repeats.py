"""`avoid_repeats`, and `memetic`, which has it by default."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HIDDEN, Recorder, wrong_bits

from jaxfs import Optimizer, algorithms, search
from jaxfs.core import steps
from jaxfs.core.memory import Memory, without_repeats
from jaxfs.driver.limits import resolve_space


def proposals(algorithm, function=None, n_features=50, **options):
    recorder = Recorder() if function is None else Recorder(function)
    return search(recorder, algorithm, n_features=n_features, random_state=0, **options), recorder.masks


def n_distinct(masks):
    return len(np.unique(masks, axis=0))


@pytest.mark.parametrize("algorithm", ["ga", "tlbo", algorithms.cceafs(n_subcomponents=2), "ant_system"])
def test_no_mask_is_scored_twice(algorithm):
    result, masks = proposals(algorithm, max_evaluations=3000, avoid_repeats=True)
    assert n_distinct(masks) >= result.n_evaluations == 3000  # with any that the set-up scored
    assert result.fitness == (result.mask != HIDDEN).sum() == result.history[-1]


def test_only_memetic_avoids_them_unasked():
    assert n_distinct(proposals("ga")[1]) < 2500
    assert n_distinct(proposals("memetic")[1]) == 3030
    assert n_distinct(proposals("memetic", avoid_repeats=False)[1]) < 3030
    with pytest.raises(ValueError, match="avoid_repeats: 'yes'"):
        proposals("ga", avoid_repeats="yes")


def test_a_repeat_moves_by_one_feature_and_a_new_mask_stays():
    masks = jnp.asarray([HIDDEN] * 10 + [~HIDDEN])
    space = resolve_space(list(map(str, range(50))))
    move = jax.jit(without_repeats)
    memory, moved, _ = move(jax.random.key(0), Memory.empty(64), masks, jnp.ones(11, bool), space, 999)
    distances = (np.asarray(moved) != masks).sum(axis=1)
    assert (distances[0], distances[-1], np.median(distances), n_distinct(moved)) == (0, 0, 1, 11)
    _, again, _ = move(jax.random.key(0), memory, moved, jnp.ones(11, bool), space, 999)
    assert n_distinct(np.vstack([moved, again])) == 22


@pytest.mark.parametrize(
    ("options", "n_allowed"),
    [
        ({}, 1023),
        ({"feature_costs": [1, 1, 1, 1, 2, 2, 3, 4, 5, 6], "max_cost": 10, "min_features": 4}, 170),
        ({"min_features": 4, "max_features": 4, "keep": [2]}, 84),
        ({"max_features": 1}, 10),
        ({"feature_costs": range(10), "max_cost": 9, "min_features": 2}, 2 * 32 - 9),
    ],
)
def test_a_search_that_has_seen_every_allowed_mask_finishes(options, n_allowed):
    values = np.random.default_rng(0).random(1024)
    function = lambda masks: values[masks @ 2 ** np.arange(10)]  # noqa: E731
    result, masks = proposals("memetic", function, 10, **options)
    optimum, every = proposals("exhaustive", function, 10, **options)
    assert (result.stop_reason, result.n_evaluations, len(every)) == ("finished", n_allowed, n_allowed)
    np.testing.assert_array_equal(np.unique(masks, axis=0), np.unique(every, axis=0))
    assert result.selected == optimum.selected


def test_a_search_with_too_many_masks_to_count_finishes_too(monkeypatch):
    monkeypatch.setattr(steps, "MOST_MASKS", 100)
    result, masks = proposals("memetic", lambda masks: masks.sum(axis=1), 10)
    assert result.stop_reason == "finished"
    assert 1015 <= len(masks) == n_distinct(masks) <= 1023


def test_the_memory_works_under_jit_and_vmap_and_is_each_runs_own():
    optimizer, keys = Optimizer("memetic", n_features=50), jax.random.split(jax.random.key(0), 2)
    states = jax.jit(jax.vmap(lambda key: optimizer.run(key, wrong_bits)))(keys)
    assert states.memory.counts.sum(axis=1).tolist() == [3030, 3030]
    np.testing.assert_array_equal(states.best_mask, [HIDDEN, HIDDEN])


def test_memetic_finds_a_few_features_among_thousands():
    wanted = np.isin(np.arange(2000), [3, 700, 1999])
    result, _ = proposals("memetic", lambda masks: masks @ (0.001 - wanted), 2000)
    np.testing.assert_array_equal(result.mask, wanted)
