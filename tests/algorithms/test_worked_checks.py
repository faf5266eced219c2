"""Each algorithm against values worked out by hand from its equations."""

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from worked_checks import KEY, at, scored

from jaxfs import algorithms
from jaxfs.algorithms.evolutionary import ga
from jaxfs.algorithms.operators import roulette, survivors
from jaxfs.algorithms.swarm import adaptive_capuchin, bat, binary_pso, capuchin
from jaxfs.core.algorithm import Scored
from jaxfs.core.transfer import CURVES, Transfer

MANY = (200, 500)
ONES, ZEROS = np.ones(MANY, bool), np.zeros(MANY, bool)
BITS = np.random.default_rng(0).random((2, 6, 40)) < 0.5


@pytest.mark.parametrize(
    ("name", "at_one", "at_minus_one"),
    [
        ("s1", 0.8808, 0.1192),
        ("s2", 0.7311, 0.2689),
        ("s3", 0.6225, 0.3775),
        ("s4", 0.5826, 0.4174),
        ("v1", 0.7899, 0.7899),
        ("v2", 0.7616, 0.7616),
        ("v3", 0.7071, 0.7071),
        ("v4", 0.6391, 0.6391),
        ("u", 1, 1),
    ],
)
def test_transfer_functions(name, at_one, at_minus_one):
    assert_allclose(CURVES[name](jnp.array([1.0, -1.0])), [at_one, at_minus_one], atol=1e-4)
    at_zero = Transfer(name)(KEY, jnp.zeros(MANY), ONES).mean()
    far_below = Transfer(name)(KEY, jnp.full(MANY, -1e3), ZEROS).mean()
    assert_allclose([at_zero, far_below], [0.5, 0] if name.startswith("s") else [1, 1], atol=0.01)


def test_u_and_threshold():
    assert CURVES["u"](jnp.float32(0.5)) == pytest.approx(0.7071, abs=1e-4)
    assert_array_equal(
        Transfer("threshold")(KEY, jnp.array([0.4, 0.5, 0.6]), None, 0.5), [False, False, True]
    )


def test_capuchin_leader_moves():
    tau = 2 * np.exp(-21 * 0.1**2)
    moves = capuchin.leader_moves(3.0, 1.0, 2.0, 0.5, 0.75, tau, 4.0, capuchin.Params())
    assert_allclose(list(moves.values()), [4 * tau, 1.3050, 3.7454, 5, 2.2128, 2.8238], atol=1e-4)


def test_capuchin_followers_read_new_positions():
    assert_allclose(capuchin.follow(jnp.array([8.0]), jnp.array([[0.0], [0.0], [4.0]])), [[4], [2], [3]])


def test_capuchin_leaders_choose_moves_at_the_stated_rates():
    """At the last iteration tau is 0, so with g = 1, x = -1 and v = 2 the moves land apart."""
    n, params = 2001, capuchin.Params()
    troop = capuchin.init(KEY, Scored(jnp.ones((n, 1)), jnp.ones((n, 1), bool), jnp.zeros(n)), params)
    troop = troop._replace(
        now=troop.now._replace(position=-troop.now.position), velocity=jnp.full((n, 1), 0.5)
    )
    leaders = np.asarray(capuchin.forage(KEY, troop, params, at(100), 1.0, jnp.zeros(2))[0][:1000, 0])
    relocated, walked, stayed = (np.isclose(leaders, place, atol=1e-6).mean() for place in (0, -0.5, 1))
    assert_allclose([relocated, walked, stayed, (leaders > 1 + 1e-6).mean()], [0.1, 0.2, 0.3, 0.4], atol=0.04)


def test_adaptive_inertia():
    agents = jnp.array([[0.0], [1.0], [3.0]])
    assert_allclose(
        [adaptive_capuchin.inertia(agents, b) for b in range(3)], [0.7098, 0.4, 0.8998], atol=1e-4
    )
    assert adaptive_capuchin.inertia(jnp.ones((3, 4)), 0) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("becsa", [(2, 0), (1.2642, 0.7358), (0.0784, 1.9216), (0.0199, 1.9801)]),
        ("bpcsa", [(3.1698, 0.0032), (2.5179, 0.0252), (2.1435, 0.1072), (2, 0.2)]),
        ("bscsa", [(2, 0), (1.9990, 0.0009), (1.1880, 0.5413), (0.5285, 0.7358)]),
    ],
)
def test_adaptive_pulls(name, expected):
    algorithm = algorithms.get(name)
    troop = algorithm.init(KEY, Scored(jnp.zeros((3, 1)), jnp.ones((3, 1), bool), jnp.zeros(3)), None)

    def step(troop, k):
        _, troop = algorithm.phases[0].propose(KEY, troop, algorithm.params, at(k))
        return troop, troop.pulls

    _, pulls = jax.lax.scan(step, troop, jnp.arange(1, 101))
    assert_allclose(pulls[np.array([0, 9, 49, 99])], expected, atol=1e-4)
    assert (np.diff(pulls, axis=0) * [1, -1] <= 1e-6).all()


def test_adaptive_pulls_change_by_at_most_the_limit():
    params = algorithms.becsa(max_change=0.1).params
    pulls = adaptive_capuchin.next_pulls(adaptive_capuchin.exponential, jnp.array([2.0, 0.0]), params, at(50))
    assert_allclose(pulls, [1.9, 0.1])


def test_bat_flips_by_v4_and_copies_the_best_without_a_pulse():
    params = bat.Params(min_frequency=1.0, max_frequency=1.0, pulse_rate=1.0)
    masks, velocity = bat.echolocate(KEY, ONES, ZEROS[0], jnp.zeros(MANY), params, params.transfer)
    assert_allclose([1 - masks.mean(), velocity.mean()], [0.6391, 1], atol=0.005)
    silent, _ = bat.echolocate(KEY, BITS[0], BITS[1, 0], 0.0, bat.Params(pulse_rate=0.0), params.transfer)
    assert (silent == BITS[1, :1]).all()


@pytest.mark.parametrize(("loudness", "kept"), [(0.0, 0), (1.0, 1)])
def test_a_bat_without_loudness_stays_while_the_best_improves(loudness, kept):
    params = bat.Params(loudness=loudness)
    colony = bat.land(KEY, bat.init(KEY, scored(BITS[0], 1), params), params, scored(BITS[1], 0))
    assert_array_equal(colony.now.mask, BITS[kept])
    assert_array_equal(colony.best.mask, BITS[1, 0])


def test_pso_velocity():
    swarm = binary_pso.init(KEY, scored([[True]], 0), None)._replace(velocity=jnp.ones((1, 1)))
    r, behind = jnp.full((2, 1, 1), 0.5), swarm._replace(now=scored([[False]], 1))
    velocity = binary_pso.next_velocity(r, behind, algorithms.epso.params, at(0))
    assert_allclose([velocity.item(), CURVES["s2"](velocity).item()], [2.9, 0.9478], atol=1e-4)
    assert binary_pso.next_velocity(r, swarm, algorithms.bpso.params, at(50)) == 1
    assert binary_pso.next_velocity(r, swarm, algorithms.epso.params, at(50)) == pytest.approx(0.65)
    assert binary_pso.next_velocity(100 * r, behind, algorithms.bpso.params, at(50)) == 6


def iterate(algorithm, fitness_by_phase):
    params = algorithm.params
    state = algorithm.init(KEY, scored(BITS[0], np.arange(6) + 10), params)
    for phase, fitness, key in zip(algorithm.phases, fitness_by_phase, jr.split(KEY), strict=True):
        proposal, state = phase.propose(key, state, params, at(1))
        state = phase.accept(key, state, params, scored(proposal.position, fitness))
    return state


@pytest.mark.parametrize("hybrid", [algorithms.hbbepso, algorithms.hbepsob])
def test_hybrids_keep_two_velocities(hybrid):
    state = iterate(hybrid(c1=0, c2=0), [5, 5])
    assert not state.swarm.velocity.any()
    assert state.bat_velocity.any()


def test_hybrids_refresh_their_bests_only_after_the_second_move():
    assert iterate(algorithms.hbbepso(loudness=1), [0, 50]).swarm.bests.overall.fitness == 10
    assert iterate(algorithms.hbbepso(loudness=1), [50, 0]).swarm.bests.overall.fitness == 0
    assert iterate(algorithms.hbepsob(loudness=0), [50, 0]).swarm.bests.overall.fitness == 10
    assert iterate(algorithms.hbepsob(loudness=1), [50, 0]).swarm.bests.overall.fitness == 0


def test_ga_crossover():
    children = ga.exchange_tails(jnp.array([[[1, 1, 1, 1]], [[0, 0, 0, 0]]], bool), jnp.array([[1]]))
    assert_array_equal(children, [[1, 0, 0, 0], [0, 1, 1, 1]])
    crossed = ga.exchange_tails(jnp.asarray(BITS), 5 * jnp.arange(1, 7)[:, None]).reshape(BITS.shape)
    assert_array_equal(crossed.sum(axis=0), BITS.sum(axis=0))


def test_ga_keeps_the_best_of_parents_and_children():
    kept = survivors(scored(BITS[0, :3], [3, 1, 5]), scored(BITS[1, :3], [1, 9, 2]))
    assert_array_equal(kept.fitness, [1, 1, 2])
    assert_array_equal(kept.mask, [BITS[0, 1], BITS[1, 0], BITS[1, 2]])


@pytest.mark.parametrize(
    ("fitness", "chances"),
    [([0, 1, 3], [4, 2, 1]), ([-5, -4, np.inf], [2, 1, 0]), ([np.inf] * 3, [1, 1, 1])],
)
def test_roulette(fitness, chances):
    drawn = np.bincount(roulette(KEY, jnp.float32(fitness), (20_000,)), minlength=3)
    assert_allclose(drawn / 20_000, np.divide(chances, sum(chances)), atol=0.012)
