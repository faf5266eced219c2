"""The cycle of cooperative co-evolution (Potter and De Jong, 1994), as PyCCEA runs it.

Each group of features has a subpopulation. All groups make one generation at once. Each of the N individuals
is then scored in a mask that it shares with one partner from every other group, taken from the generation
before. The first partners are drawn uniformly.

Departs from PyCCEA:
- A tournament's winner is itself the parent, not the first individual of equal fitness.
- A DE trial replaces its target only if it is as fit with the same partners, so a cycle costs 2N.
- When groups are redrawn, bits follow their features. The GA's elites are then the fittest whole masks so
  far, whose fitness holds under any grouping, so they are not scored again.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool, Float, Int

from jaxfs.algorithms.coevolution.subpopulations import Grouping, Setup, breed, express, first_genes, vary
from jaxfs.algorithms.operators import Bits, ranked, survivors, take
from jaxfs.core.algorithm import Key, Phase, Progress, Proposal, Scored


class State(NamedTuple):
    grouping: Grouping
    bits: Bits
    points: Float[Array, " u"]  # where angle modulation reads each feature's bit
    genes: Float[Array, "p u genes"] | None
    trials: Float[Array, "p u genes"] | None
    leaders: Scored | None = None  # the fittest whole masks, if groups are redrawn


def _shuffled(key: Key, grouping: Grouping) -> Grouping:
    return take(grouping, jr.permutation(key, len(grouping.group)))


def join(key: Key, own: Bits, state: State, setup: Setup, pool: Int[Array, " s"]) -> Bool[Array, "n u"]:
    """A mask for each individual of `own`, with partners from the first `pool` ranks of the state's."""
    partners = (jr.uniform(key, (len(setup.rank_of), len(pool))) * pool[None]).astype(int)
    is_own = state.grouping.group[None] == setup.group_of[:, None]
    return jnp.where(is_own, own[setup.rank_of], state.grouping.pick(state.bits, partners))


def _sorted(state: State, scored: Scored, setup: Setup) -> State:
    """Each individual keeps its part of its mask, as the core repaired it."""
    rank, size = jnp.arange(len(state.bits))[:, None], setup.size[None]
    first = (jnp.cumsum(setup.size) - setup.size)[None]
    by_fitness = jnp.lexsort((scored.fitness, setup.group_of))
    individuals = by_fitness[first + rank % size]
    genes = None if state.genes is None else state.grouping.pick(state.genes, individuals - first)
    return state._replace(bits=state.grouping.pick(scored.mask, individuals), genes=genes)


def propose_first(key: Key, nothing: None, setup: Setup, progress: None) -> tuple[Proposal, State]:
    grouping_key, draw_key, partner_key = jr.split(key, 3)
    grouping = _shuffled(grouping_key, setup.grouping) if setup.design.shuffles else setup.grouping
    points = 4 * grouping.offset / jnp.maximum(setup.length - 1, 1)[grouping.group] - 2
    if setup.design.n_genes:
        genes = first_genes(draw_key, grouping, setup)
        state = State(grouping, express(genes, points), points, genes, genes)
    else:
        bits = jr.bernoulli(draw_key, shape=(setup.design.n_rows, len(points)))
        state = State(grouping, bits, points, None, None)
    return Proposal(join(partner_key, state.bits, state, setup, setup.size), groups=grouping.group), state


def accept_first(key: Key, state: State, setup: Setup, scored: Scored) -> State:
    if setup.design.regroups and not setup.design.n_genes:
        state = state._replace(leaders=take(ranked(scored), slice(setup.design.n_rows)))
    return _sorted(state, scored, setup)


def propose(key: Key, state: State, setup: Setup, progress: Progress) -> tuple[Proposal, State]:
    breed_key, grouping_key, partner_key = jr.split(key, 3)
    if state.genes is None:
        generations = [breed(breed_key, state.bits, state.grouping, setup)]
    else:
        trials = vary(breed_key, state.genes, state.grouping, setup)
        generations, state = [state.bits, express(trials, state.points)], state._replace(trials=trials)
    if setup.design.regroups:
        state = state._replace(grouping=_shuffled(grouping_key, state.grouping))
    masks = jnp.concatenate([join(partner_key, own, state, setup, setup.partner_pool) for own in generations])
    if state.leaders is None:
        return Proposal(masks, groups=state.grouping.group), state
    is_new = setup.rank_of >= setup.n_inherited
    masks = jnp.where(is_new[:, None], masks, state.leaders.mask[setup.rank_of])
    return Proposal(masks, active=is_new, groups=state.grouping.group), state


def accept(key: Key, state: State, setup: Setup, scored: Scored) -> State:
    if state.genes is not None:
        state, scored = _winners(state, scored, setup)
    if state.leaders is not None:
        is_new, inherited = setup.rank_of >= setup.n_inherited, state.leaders.fitness[setup.rank_of]
        state = state._replace(leaders=survivors(state.leaders, scored))
        scored = scored._replace(fitness=jnp.where(is_new, scored.fitness, inherited))
    return _sorted(state, scored, setup)


def _winners(state: State, scored: Scored, setup: Setup) -> tuple[State, Scored]:
    """Of each DE target, in the first half of `scored`, and its trial."""
    assert state.genes is not None and state.trials is not None  # noqa: PT018
    n, n_rows = len(setup.rank_of), len(state.bits)
    trial_wins = scored.fitness[n:] <= scored.fitness[:n]
    rows = jnp.zeros((n_rows, len(setup.size)), int)
    rows = rows.at[setup.rank_of, setup.group_of].set(setup.rank_of + n_rows * trial_wins)
    genes = state.grouping.pick(jnp.concatenate([state.genes, state.trials]), rows)
    return state._replace(genes=genes), take(scored, jnp.arange(n) + n * trial_wins)


FIRST, CYCLE = Phase(propose_first, accept_first), Phase(propose, accept)
