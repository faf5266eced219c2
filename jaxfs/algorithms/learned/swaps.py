"""A search by swaps of one feature for another, which keeps the size of the initial subset.

It minimises fitness + toll * (features changed from the initial subset). The first population also holds
subsets of other sizes, which fill the front but cannot win. Each later one swaps a random feature of the
best subset for another, more likely a well-ranked one.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.core.algorithm import Algorithm, AnyArray, Key, Phase, Progress, Proposal, Scored, Status


class Start(NamedTuple):
    first: Bool[AnyArray, "n u"]  # beginning with the initial subset; an empty row is not scored
    merit: Float[AnyArray, " u"]
    appeal: Float[AnyArray, " u"]  # the logarithm of the odds of entering; -inf for what cannot move
    toll: Float[ArrayLike, ""]
    patience: Int[ArrayLike, ""]


class State(NamedTuple):
    mask: Bool[Array, " u"]
    fitness: Float[Array, ""]
    n_stale: Int[Array, ""]  # iterations since it improved


class Swaps(Algorithm):
    def _penalty(self, masks: Bool[Array, "n u"]) -> Float[Array, " n"]:
        initial = self.params.first[:1]
        n_changes = (masks != initial).sum(axis=1, dtype=jnp.float32)
        return jnp.where(masks.sum(axis=1) == initial.sum(), self.params.toll * n_changes, jnp.inf)

    def _status(self, state: State) -> Status:
        return Status(finished=state.n_stale >= self.params.patience)

    def _merit(self) -> Float[AnyArray, " u"]:
        return self.params.merit


def propose_first(key: Key, nothing: None, start: Start, progress: None) -> tuple[Proposal, None]:
    return Proposal(jnp.asarray(start.first), active=jnp.any(start.first, axis=1)), None


def accept_first(key: Key, nothing: None, start: Start, scored: Scored) -> State:
    return State(scored.mask[0], scored.fitness[0], jnp.int32(0))


def propose(key: Key, state: State, start: Start, progress: Progress) -> tuple[Proposal, State]:
    mask, appeal, unit = state.mask[None], start.appeal[None], jnp.arange(len(state.mask))[None]
    noise, can_move = jr.gumbel(key, start.first.shape, jnp.float32), jnp.isfinite(appeal)
    leaving = jnp.where(mask & can_move, noise, -jnp.inf).argmax(axis=1, keepdims=True)
    entering = jnp.where(mask, -jnp.inf, appeal + noise).argmax(axis=1, keepdims=True)
    can_swap = (mask & can_move).any() & (~mask & can_move).any()
    return Proposal(mask ^ (((unit == leaving) | (unit == entering)) & can_swap)), state


def accept(key: Key, state: State, start: Start, scored: Scored) -> State:
    best = scored.fitness.argmin()
    improved = scored.fitness[best] < state.fitness
    return State(
        jnp.where(improved, scored.mask[best], state.mask),
        jnp.where(improved, scored.fitness[best], state.fitness),
        jnp.where(improved, 0, state.n_stale + 1),
    )


def swaps(start: Start) -> Swaps:
    return Swaps(start, "auto", init=Phase(propose_first, accept_first), phases=(Phase(propose, accept),))
