"""L-SHADE (Tanabe and Fukunaga, 2014): differential evolution that learns F and CR, and shrinks.

    v = x + F (x_pbest - x + x_r1 - z_r2),   z from the population or an archive of beaten parents

Each trial draws F and CR around a cell of a memory, which takes the gain-weighted Lehmer means of the values
that succeeded. The population shrinks linearly to 4 as the budget is spent, so an iteration costs from N
evaluations down to 4. Rows stay sorted, and those past the live count are never read.

Departs from the paper: it starts with N members, not 18 D; a tied trial replaces its parent, as ties are
common among masks; and the archive may hold a row twice.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Float, Int

from jaxfs.algorithms.operators import Positions, linear, no_worse_of, others, ranked, round_half_up, width
from jaxfs.core.algorithm import Algorithm, Key, Phase, Probability, Progress, Proposal, Scored
from jaxfs.core.keys import below
from jaxfs.core.transfer import Transfer

MEMORY_CELLS, ARCHIVE_RATE, FEWEST = 6, 2.6, 4
TERMINAL = -1.0  # a cell of CR that gives 0 from then on


class Params(NamedTuple):
    best_share: Probability = 0.11  # p
    low: float = -1.0
    high: float = 1.0
    transfer: Transfer = Transfer("threshold")


class State(NamedTuple):
    population: Scored
    archive: Positions  # in random order, so that its head is a random sample
    n_archived: Int[Array, ""]
    memory: Float[Array, "2 cells"]  # F and CR
    cell: Int[Array, ""]
    tried: Float[Array, "2 n"]  # the trials' F and CR
    n_live: Int[Array, ""]


def init(key: Key, scored: Scored, params: Params) -> State:
    n, d = scored.position.shape
    archive, memory = jnp.zeros((int(ARCHIVE_RATE * n + 0.5), d)), jnp.full((2, MEMORY_CELLS), 0.5, float)
    return State(ranked(scored), archive, jnp.int32(0), memory, jnp.int32(0), jnp.zeros((2, n)), jnp.int32(n))


def draw_controls(key: Key, memory: Float[Array, "2 cells"], n: int) -> Float[Array, "2 n"]:
    """F is Cauchy, drawn from the positive part of its distribution so that no draw is rejected."""
    cell_key, scaling_key, rate_key = jr.split(key, 3)
    scaling, rate = memory[:, below(cell_key, (n,), MEMORY_CELLS)]
    angle = jr.uniform(scaling_key, (n,), minval=-jnp.arctan(10 * scaling), maxval=1.5707)
    drawn_rate = jnp.where(rate == TERMINAL, 0, rate + 0.1 * jr.normal(rate_key, (n,)))
    return jnp.clip(jnp.stack([scaling + 0.1 * jnp.tan(angle), drawn_rate]), 0, 1)


def into_box(v: Positions, x: Positions, params: Params) -> Positions:
    """Half-way from the parent to the bound that was crossed."""
    bounded = jnp.clip(v, params.low, params.high)
    return jnp.where(bounded == v, v, (x + bounded) / 2)


def remembered(old: Float[Array, " 2"], tried: Float[Array, "2 n"], gain: Float[Array, " n"]) -> Array:
    weighted = tried * (gain / gain.max())[None]
    scaling, rate = (weighted * tried).sum(axis=1) / weighted.sum(axis=1)
    return jnp.stack([scaling, jnp.where((old[1] == TERMINAL) | (weighted[1].max() == 0), TERMINAL, rate)])


def vary(key: Key, state: State, params: Params, progress: Progress) -> tuple[Proposal, State]:
    control_key, best_key, donor_key, cross_key, forced_key = jr.split(key, 5)
    x = state.population.position
    n, d = x.shape
    n_live = round_half_up(linear(n, FEWEST, progress.spent))
    n_archived = jnp.minimum(state.n_archived, round_half_up(ARCHIVE_RATE * n_live))
    scaling, rate = tried = draw_controls(control_key, state.memory, n)
    best = below(best_key, (n,), jnp.maximum(2, round_half_up(params.best_share * n_live)))
    r1, r2 = others(donor_key, n, [n_live, n_live + n_archived])
    z = jnp.where((r2 < n_live)[:, None], x[r2], state.archive[r2 - n_live])
    v = into_box(x + scaling[:, None] * (x[best] - x + x[r1] - z), x, params)
    forced = jnp.arange(d)[None] == below(forced_key, (n, 1), width(x, progress))
    trials = jnp.where(forced | (jr.uniform(cross_key, (n, d)) < rate[:, None]), v, x)
    state = state._replace(tried=tried, n_live=n_live, n_archived=n_archived)
    return Proposal(trials, state.population, active=jnp.arange(n) < n_live), state


def select(key: Key, state: State, params: Params, scored: Scored) -> State:
    live, room = jnp.arange(len(scored.fitness)) < state.n_live, len(state.archive)
    parents = state.population._replace(fitness=jnp.where(live, state.population.fitness, jnp.inf))
    won = scored.fitness < parents.fitness
    gain = jnp.where(won, jnp.nan_to_num(parents.fitness - scored.fitness, posinf=1), 0)
    cell = remembered(state.memory[:, state.cell], state.tried, gain)
    valid = jnp.concatenate([jnp.arange(room) < state.n_archived, won])
    kept = jnp.argsort(jnp.where(valid, jr.uniform(key, valid.shape), jnp.inf))[:room]
    return state._replace(
        population=ranked(no_worse_of(parents, scored)),
        archive=jnp.concatenate([state.archive, parents.position])[kept],
        n_archived=jnp.minimum(valid.sum(dtype=jnp.int32), room),
        memory=jnp.where(won.any(), state.memory.at[:, state.cell].set(cell), state.memory),
        cell=(state.cell + won.any()) % MEMORY_CELLS,
    )


PHASES = (Phase(vary, select, share=0.4),)
lshade = Algorithm(Params(), name="lshade", init=init, phases=PHASES, real_valued=True, min_population=FEWEST)
