"""The last stage of `auto`: `memetic`, close to an initial subset. It minimises

    fitness + price √(share of the features or of their cost) + toll (changes from the initial subset)

The toll is about two standard errors of what one feature changes: a smaller gain is likely to be luck. The
first population also holds subsets of other sizes, which fill the front.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs.algorithms.evolutionary import memetic
from jaxfs.algorithms.problem import Problem
from jaxfs.core.algorithm import Algorithm, AnyArray, Key, Phase, Progress, Proposal, Scored, Status
from jaxfs.core.state import MAX_BUDGET

N_GENERATIONS = 20
_PATIENCE, _PATIENCE_WITH_COSTS = 3, 10
_TOLL_WITH_COSTS = 0.25  # of the usual one, since the initial subset was ranked without regard to them
_NEARBY = memetic.Params(first_spread=0.1, last_spread=0.1, front_share=0.0, flips=0.5, shrink_share=0.0)


class Settings(NamedTuple):
    share: Float[ArrayLike, " u"]  # of each unit
    price: Float[ArrayLike, ""]
    toll: Float[ArrayLike, ""]
    patience: Int[ArrayLike, ""]  # generations without gain
    has_limit: Bool[ArrayLike, ""]  # on the size. Room within a limit on the cost is no reason to take more.

    @classmethod
    def of(cls, problem: Problem, width: int, price: float, toll: float) -> "Settings":
        costs = np.ones(len(problem.names)) if problem.costs is None else problem.costs
        unit_of_column = problem.constraints.columns(np.arange(problem.constraints.n_units))
        share = np.bincount(unit_of_column, costs / costs.sum(), width).astype(np.float32)
        patience, factor = (
            (_PATIENCE, 1) if problem.costs is None else (_PATIENCE_WITH_COSTS, _TOLL_WITH_COSTS)
        )
        patience = MAX_BUDGET if problem.max_evaluations else patience
        limits = problem.constraints
        has_limit = np.bool_(limits.most < limits.n_real and limits.cost_limit is None)
        return cls(share, np.float32(price), np.float32(factor * toll), np.int32(patience), has_limit)


class Start(NamedTuple):
    first: Bool[AnyArray, "n u"]  # beginning with the initial subset; an empty row is not scored
    merit: Float[AnyArray, " u"]
    settings: Settings


class State(NamedTuple):
    archive: memetic.Archive
    n_stale: Int[Array, ""]  # generations since the best improved


class FromRanking(Algorithm):
    def _merit(self) -> Float[AnyArray, " u"]:
        return self.params.merit


class InitialSubset(FromRanking):
    """No search: the other subsets of the first population only fill the front."""

    def _penalty(self, masks: Bool[Array, "n u"]) -> Float[Array, " n"]:
        return jnp.where((masks == self.params.first[:1]).all(axis=1), jnp.float32(0), jnp.inf)

    def _size_penalty(self, masks: Bool[np.ndarray, "n u"]) -> Float[np.ndarray, " n"]:
        """The chosen size stands, unless the user's own limit leaves room for more."""
        excess = masks.sum(axis=1) - np.sum(self.params.first[0])
        return np.where((excess == 0) | (self.params.settings.has_limit & (excess > 0)), 0, np.inf)

    def _status(self, state: State) -> Status:
        return Status(finished=True)


class Refinement(FromRanking):
    _avoids_repeats = True

    def _penalty(self, masks: Bool[Array, "n u"]) -> Float[Array, " n"]:
        first, _, (share, price, toll, *_) = self.params
        n_changes = (masks != first[:1]).sum(axis=1, dtype=jnp.float32)
        return price * jnp.sqrt(jnp.where(masks, share[None], 0).sum(axis=1)) + toll * n_changes

    def _size_penalty(self, masks: Bool[np.ndarray, "n u"]) -> Float[np.ndarray, " n"]:
        share, price, *_ = map(np.asarray, self.params.settings)
        return price * np.sqrt(masks @ share[: masks.shape[1]])

    def _status(self, state: State) -> Status:
        return Status(finished=state.n_stale >= self.params.settings.patience)


def propose_first(key: Key, nothing: None, start: Start, progress: object) -> tuple[Proposal, None]:
    return Proposal(jnp.asarray(start.first), active=jnp.any(start.first, axis=1)), None


def accept_first(key: Key, nothing: None, start: Start, scored: Scored) -> State:
    return State(memetic.init(key, scored, _NEARBY), jnp.int32(0))


def propose(key: Key, state: State, start: Start, progress: Progress) -> tuple[Proposal, State]:
    return memetic.breed(key, state.archive, _NEARBY, progress)[0], state


def accept(key: Key, state: State, start: Start, scored: Scored) -> State:
    improved = scored.fitness.min() < state.archive.members.fitness[0]
    return State(
        memetic.accept(key, state.archive, _NEARBY, scored), jnp.where(improved, 0, state.n_stale + 1)
    )


def ignore(key: Key, nothing: None, start: Start, scored: Scored) -> None:
    return None


def refinement(start: Start) -> Algorithm:
    phases = (Phase(propose, accept),)
    return Refinement(start, "auto", init=Phase(propose_first, accept_first), phases=phases, sees_error=True)


def initial_subset(start: Start) -> Algorithm:
    return InitialSubset(start, "auto", init=(phase := Phase(propose_first, ignore)), phases=(phase,))
