"""The X-shaped transfer (Ghosh et al., 2020), which turns each phase of a real-valued algorithm into two.

A position z gives two masks, set with the chances S2(z) and S2(-z), and the fitter is taken. If that does not
beat the agent's previous mask, the two are crossed, and the fitter child is taken. So a position costs two
evaluations or four. The paper was not at hand, and that the crossover is uniform is our choice.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, Bool

from jaxfs.algorithms.operators import Positions, better_of, fittest, take, uniform_crossover, where
from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored


class Contest(NamedTuple):
    proposal: Proposal  # the algorithm's own, with `previous` and `active` filled in
    winners: Scored | None = None
    crossed: Bool[Array, " n"] | None = None


class State(NamedTuple):
    inner: Any
    best: Scored
    contest: Any = None  # a Contest, from a proposal until its scores are handed back


def with_x_shape(algorithm: Algorithm) -> Algorithm:
    """The algorithm as the core must run it. One with another transfer stays as it is."""
    if not algorithm.real_valued or algorithm.params.transfer.name != "x":
        return algorithm
    init, phases = _doubled(algorithm.init, algorithm.phases)
    return replace(algorithm, init=init, phases=phases)


@cache  # new functions would compile anew
def _doubled(init: Any, phases: tuple[Phase, ...]) -> tuple[Any, tuple[Phase, ...]]:
    halves: list[Phase] = []
    for phase in phases:
        halves.append(Phase(partial(_draw_both, phase), _take_fitter, phase.share))
        halves.append(Phase(_cross, partial(_hand_back, phase), 0.8 * phase.share))
    return partial(_init, init), tuple(halves)


def _init(init: Any, key: Key, scored: Scored, params: object) -> State:
    return State(init(key, scored, params), fittest(scored))


def _draw_both(
    phase: Phase, key: Key, state: State, params: Any, progress: Progress
) -> tuple[Proposal, State]:
    inner_key, bit_key = jr.split(key)
    proposal, inner = phase.propose(inner_key, state.inner, params, progress)
    z, n = jnp.clip(proposal.position, params.low, params.high), len(proposal.position)
    best = jax.tree.map(lambda field: jnp.repeat(field[None], n, axis=0), state.best)
    active = jnp.ones(n, bool) if proposal.active is None else proposal.active
    masks = jr.bernoulli(bit_key, jax.nn.sigmoid(jnp.concatenate([z, -z])))
    contest = Contest(Proposal(z, proposal.previous or best, active))
    return _twice(z, masks, active), State(inner, state.best, contest)


def _take_fitter(key: Key, state: State, params: object, scored: Scored) -> State:
    winners, proposal = _fitter_half(scored), state.contest.proposal
    crossed = proposal.active & (winners.fitness >= proposal.previous.fitness)
    return state._replace(contest=Contest(proposal, winners, crossed))


def _cross(key: Key, state: State, params: object, progress: Progress) -> tuple[Proposal, State]:
    proposal, winners, crossed = state.contest
    children = jnp.concatenate(uniform_crossover(key, winners.mask, proposal.previous.mask))
    return _twice(proposal.position, children, crossed), state


def _hand_back(phase: Phase, key: Key, state: State, params: object, scored: Scored) -> State:
    chosen = where(state.contest.crossed, _fitter_half(scored), state.contest.winners)
    return State(phase.accept(key, state.inner, params, chosen), better_of(state.best, fittest(chosen)))


def _twice(z: Positions, masks: Bool[Array, "2*n d"], active: Bool[Array, " n"]) -> Proposal:
    return Proposal(jnp.tile(z, (2, 1)), active=jnp.tile(active, 2), mask=masks)


def _fitter_half(scored: Scored) -> Scored:
    n = len(scored.fitness) // 2
    return better_of(take(scored, slice(n)), take(scored, slice(n, None)))
