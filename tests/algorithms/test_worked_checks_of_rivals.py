"""The algorithms that the papers compare with, against values worked out by hand from their equations."""

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest
from helpers import Recorder
from numpy.testing import assert_allclose, assert_array_equal
from worked_checks import KEY, at, scored

from jaxfs import algorithms, search
from jaxfs.algorithms import Scored, Transfer, operators
from jaxfs.algorithms.evolutionary import bbo, de, lshade, nsga2, sfe, tlbo
from jaxfs.algorithms.operators import Bests, Roaming, cos_turns
from jaxfs.algorithms.swarm import (
    competitive,
    continuous_ants,
    cuckoo,
    dragonfly,
    forty_thieves,
    grey_wolf,
    honey_badger,
    moth_flame,
    pso,
    selfish_herd,
)
from jaxfs.algorithms.x_shaped import with_x_shape

RANDOM = np.random.default_rng(0).uniform(size=(30, 400))


def placed(position, fitness=None):
    x = jnp.asarray(np.reshape(position, (len(position), -1)), jnp.float32)
    return Scored(x, x > 0, jnp.asarray(np.arange(len(x)) if fitness is None else fitness, jnp.float32))


def close(actual, expected, atol=1e-4):
    assert_allclose(np.squeeze(actual), expected, atol=atol)


def test_others_are_distinct_and_uniform():
    rows = np.array(jax.vmap(lambda key: operators.others(key, 4, [4, 4, 6]))(jr.split(KEY, 3000)))
    with_own = np.concatenate([rows, np.broadcast_to(np.arange(4), rows[:1].shape)])
    assert (np.diff(np.sort(with_own, axis=0), axis=0) > 0).all()
    close(np.bincount(rows[2, :, 1]) / 3000, [1 / 9, 0, 1 / 9, 1 / 9, 1 / 3, 1 / 3], atol=0.03)


def test_bbo_migration_and_elites():
    def proposal(bits):
        habitats = scored(np.repeat(np.array(bits)[:, None], 9000, axis=1), np.arange(3))
        return bbo.migrate(KEY, habitats, bbo.Params(mutation_rate=0.0), at(1))[0].position.mean(axis=1)

    close(proposal([1, 0, 0]), [1, 1 / 2, 2 / 3], atol=0.02)
    close(proposal([0, 0, 1]), [0, 0, 0])
    old, new = scored(np.ones((5, 1)), np.arange(5)), scored(np.zeros((5, 1)), np.array([9, 7, 8, 6, -1]))
    close(bbo.keep_elite(KEY, old, bbo.Params(), new).fitness, [-1, 0, 6, 7, 8])


def test_moth_spiral_and_flames_in_use():
    close(moth_flame.spiral(jnp.zeros((1, 2)), jnp.ones((1, 2)), jnp.array([[0, -0.5]]), at(1)), [2, 0.3935])
    flames = jnp.arange(1.0, 31)[:, None]
    assert [moth_flame.spiral(flames, flames, 0 * flames, at(k)).max() for k in (1, 40, 100)] == [30, 18, 1]


def test_tlbo_teaches_and_learns():
    pupils = placed([1, 2, 6])
    close(tlbo.taught(pupils, 2, 0.5)[2], 3.5)
    close(tlbo.learnt(pupils, jnp.array([1, 2, 1]), 0.5)[1:], [0, 4])


def test_lshade_memory_and_bounds():
    old, tried, gain = jnp.full(2, 0.5), jnp.array([[0.5, 1, 0.1], [0, 0, 0.7]]), jnp.array([1.0, 3, 0])
    close(lshade.remembered(old, tried, gain), [0.9286, lshade.TERMINAL])
    close(lshade.into_box(jnp.array([1.4, 0.9, -3]), jnp.full(3, 0.6), lshade.Params()), [0.8, 0.9, -0.2])
    scaling, rate = lshade.draw_controls(KEY, jnp.array([[0.5] * 6, [lshade.TERMINAL] * 6]), 9000)
    assert scaling.min() > 0 == rate.max()
    close((scaling == 1).mean(), 0.0670, atol=0.01)  # a Cauchy's tail above 1, given that it is positive


def test_lshade_never_reads_dead_rows():
    @jax.jit
    def step(position):
        state = lshade.init(KEY, placed(RANDOM), lshade.Params())
        state = state._replace(population=state.population._replace(position=position))
        proposal, _ = lshade.vary(KEY, state, lshade.Params(), at(50))
        return proposal.position[:17], proposal.active.sum()

    trials, n_live = step(RANDOM)
    assert n_live == 17
    assert_array_equal(step(np.where(np.arange(30)[:, None] < 17, RANDOM, np.nan))[0], trials)


def test_forty_thieves():
    close(forty_thieves.perception_and_tracking(1.0), [0.1012, 0.2707])
    band = Roaming(placed([0, 0]), Bests(placed([2, -1]), operators.fittest(placed([1]))))
    moves = [
        forty_thieves.tracked(band, jnp.array([1, 0]), jnp.array([0.5, 0.5, sign]), 1)[0] for sign in (0, 1)
    ]
    close(moves, [2.5, -0.5])


def test_honey_badger():
    x, r, params = jnp.array([[0.0], [2]]), jnp.array([0.5, 0, 0.5]), honey_badger.Params()
    close([1 + step[0] for step in honey_badger.dig_and_honey(x, 1.0, 0.5, r, params, 1.0)], [2.6907, 1.3679])
    close(honey_badger.forage(KEY, placed([0.3] * 4), params, at(1))[0].position, 0.3)


def test_dragonfly():
    now, food, enemy = scored([[1], [0], [0]], 0), scored([0], 0), scored([1], 0)
    swarm = dragonfly.Swarm(now, jnp.array([[0.0], [1], [1]]), food, enemy)
    close(dragonfly.next_step(swarm, jnp.array([0.1, 0.1, 0.1, 1, 0.1, 0.9]))[0], -0.6)
    fed = swarm._replace(food=scored([1], 0))  # from half-way, only food and inertia act
    close(dragonfly.fly(KEY, fed, dragonfly.Params(), at(50))[1].step[0], 0)


def test_grey_wolf():
    held_by = np.arange(3)[:, None] < np.arange(4)
    pack = grey_wolf.Pack(scored(np.ones((20_000, 4)), 0), scored(held_by, 0))
    chances = grey_wolf.hunt(KEY, pack, grey_wolf.Params(), at(100))[0].position.mean(axis=0)
    close(chances, [0.0067, 0.1589, 0.8411, 0.9933], atol=0.007)
    close(grey_wolf.leaders_of(placed(range(5), [2, 1, 1, 5, 3])).position, [1, 0, 4])
    close(grey_wolf.leaders_of(placed(range(3), [2, 1, 1])).position, [1, 0, 0])


def test_cuckoo():
    nests = placed(RANDOM)
    assert_array_equal(cuckoo.fly(KEY, nests, cuckoo.Params(), at(1))[0].position[0], nests.position[0])
    for rate, share in (0.25, 0.75), (1, 0):
        moved = cuckoo.discover(KEY, nests, cuckoo.Params(rate), at(1))[0].position != nests.position
        close(np.median(moved.mean(axis=1)), share, atol=0.02)


def test_pso_bounces_off_the_wall():
    params = pso.Params(low=-10, high=10)
    swarm = pso.init(KEY, placed([9.5]), params)._replace(velocity=jnp.array([[2.0]]))
    proposal, swarm = pso.fly(KEY, swarm, params, at(1))
    close([proposal.position, swarm.velocity], [10, -2])


def test_aco_r_kernels():
    params = continuous_ants.Params()
    weights, deviations = continuous_ants.kernels(placed([0, 1, 3]).position, params)
    close(weights, [0.4521, 0.3620, 0.1859])
    close(deviations, [2, 1.5, 2.5])
    close(continuous_ants.sample(KEY, placed([0.3] * 3), params, at(1))[0].position, 0.3)


def test_selfish_herd_leader_flees():
    params = selfish_herd.Params(scaled=False)
    field = selfish_herd.init(KEY, placed([0, 0.5, 1], [1, 2, 5]), params)
    close(field.survival, [1, 0.75, 0])
    steps = selfish_herd.herd_steps(field, jnp.full((2, 3, 1), 0.5), jnp.zeros(3), jnp.ones((3, 1)), params)
    close(steps[:2], [-0.3679, 0.75 * 0.5 / 1.75 - 0.5])  # the other prey makes for the herd's centre


def test_selfish_herd_kills_and_rebuilds():
    params, animals = selfish_herd.Params(), placed(0.1 * RANDOM, -np.arange(30))
    field = jax.jit(selfish_herd.hunt)(KEY, selfish_herd.init(KEY, animals, params), params, animals)
    proposal, _ = selfish_herd.restore(KEY, field, params, at(1))
    victims = np.asarray(field.victims)[proposal.active]
    assert len(set(victims)) == len(victims) == (~field.is_prey).sum()
    assert field.is_prey[victims].all()
    survivors = np.delete(animals.position[field.is_prey], victims, axis=0)
    assert (proposal.position[:, None] == survivors[None]).any(axis=1).all()


def test_de_takes_one_cyclic_run_and_angles_give_bits():
    run = np.asarray(de.exponential_run(KEY, (9000, 6), 6, 0.5))
    assert (run != np.roll(run, 1, axis=1)).sum(axis=1).max() == 2
    close([(run.sum(axis=1) > length).mean() for length in range(4)], [1, 0.5, 0.25, 0.125], atol=0.02)
    bits = Transfer("angle")(KEY, jnp.array([[0.1, 0.7, 0.3, 0.2]]), jnp.zeros((1, 12), bool))
    close(bits, [1, 1, 0, 1, 0, 0, 1, 1, 1, 1, 0, 0])


def test_the_cosine_of_turns():
    turns = np.linspace(-3, 2, 2001, dtype=np.float32)
    close(cos_turns(turns), np.cos(2 * np.pi * turns.astype(float)), atol=5e-7)


def test_sfe_draws_with_replacement_and_adds_only_when_nothing_is_left():
    mask = jnp.arange(40) % 4 == 1
    thinned = jax.jit(jax.vmap(sfe.thinned, (0, None, None, None)))
    close(thinned(jr.split(KEY, 9000), mask, 40, 5).mean(axis=0), mask * 0.9**5, atol=0.02)
    single = jnp.arange(40) == 7
    close(thinned(jr.split(KEY, 9000), single, 40, 1).mean(axis=0), np.where(single, 1, 1 / 39), atol=0.01)


def test_cso_moves_the_loser_towards_the_winner():
    params = competitive.Params(phi=0)
    swarm = competitive.init(KEY, placed([np.zeros(900), np.ones(900)], [2, 1]), params)
    proposal, swarm = competitive.compete(KEY, swarm, params, at(1))
    assert swarm.losers.tolist() == [0]
    close(proposal.position.mean(), 0.5, atol=0.04)


def test_nsga2_orders_by_front_and_crowding_with_repeats_last():
    costs = jnp.array([[4.0, 3, 1, 0, 3, 5], [1, 2, 4, 9, 5, 6]])
    close(front := nsga2.fronts(costs), [0, 0, 0, 0, 1, 2])
    close(nsga2.crowding(costs, front), [np.inf, 3 / 4 + 3 / 8, 3 / 4 + 7 / 8, np.inf, np.inf, np.inf])
    masks = np.arange(9) < np.array([1, 1, 2, 4, 9, 5])[:, None]
    members = scored(masks, np.arange(6))._replace(error=jnp.array([4.0, 4, 3, 1, 0, 3]))
    close(nsga2.in_order(KEY, members, None).fitness, [0, 4, 3, 2, 5, 1])


def test_the_x_shape_proposes_opposites_and_crosses_only_those_that_fail():
    algorithm = with_x_shape(algorithms.hba(transfer="x", low=-20, high=20))
    state = algorithm.init(KEY, placed(np.full((2, 50), 20), [1, 1]), algorithm.params)
    proposal, state = algorithm.phases[0].propose(KEY, state, algorithm.params, at(1))
    close(proposal.mask.mean(axis=1), [1, 1, 0, 0])
    outcome = Scored(proposal.position, proposal.mask, jnp.array([0.0, 3, 5, 2]))
    state = algorithm.phases[0].accept(KEY, state, algorithm.params, outcome)
    children, _ = algorithm.phases[1].propose(KEY, state, algorithm.params, at(1))
    close(children.active, [0, 1, 0, 1])
    assert (children.mask[1] != children.mask[3]).all()


def test_write_back_leaves_every_bit_a_chance_of_half_to_three_quarters():
    recorder = Recorder(lambda masks: masks.sum(axis=1))
    search(recorder, algorithms.tlbo(transfer="write_back"), n_features=50, random_state=0)
    assert 0.5 < recorder.masks[-300:].mean() < 0.73


def test_a_transfer_brings_its_box_and_some_need_real_positions():
    assert (algorithms.mfo(transfer="s2").params.high, algorithms.mfo(transfer="s2", high=2).params.high) == (
        6,
        2,
    )
    with pytest.raises(ValueError, match="real-valued"):
        algorithms.bpso(transfer="x")
