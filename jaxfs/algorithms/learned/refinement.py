"""The last stage of `auto`: `memetic`, kept close to an initial subset by the penalties of `Fitness`.

The change penalty is about two standard errors of what one feature changes: a smaller gain is likely to be
luck. The first population also holds subsets of other sizes, which fill the front.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxfs.algorithms.evolutionary import memetic
from jaxfs.algorithms.learned.gates import OneBatch
from jaxfs.algorithms.problem import Problem
from jaxfs.core.algorithm import Algorithm, AnyArray, Key, Phase, Progress, Proposal, Scored, Status
from jaxfs.core.state import MAX_BUDGET

N_GENERATIONS = 20
_PATIENCE, _PATIENCE_WITH_COSTS = 3, 10
_NEARBY = memetic.Params(first_spread=0.1, last_spread=0.1, front_share=0.0, flips=0.5, shrink_share=0.0)


class Params(NamedTuple):
    first: Bool[AnyArray, "n u"]  # beginning with the initial subset; an empty row is not scored
    patience: Int[ArrayLike, ""]  # generations without gain

    @classmethod
    def blank(cls, problem: Problem, width: int) -> "Params":
        """With an empty first population. A budget that the user gives is spent."""
        patience = _PATIENCE if problem.space.costs is None else _PATIENCE_WITH_COSTS
        first = np.zeros((problem.population_size, width), bool)
        return cls(first, np.int32(MAX_BUDGET if problem.max_evaluations else patience))


class State(NamedTuple):
    archive: memetic.Archive
    n_stale: Int[Array, ""]  # generations since the best improved


class Refinement(Algorithm):
    avoids_repeats = True

    def status(self, state: State) -> Status:
        return Status(finished=state.n_stale >= self.params.patience)


def propose_first(key: Key, nothing: None, params: Params, progress: object) -> tuple[Proposal, None]:
    return Proposal(jnp.asarray(params.first), active=jnp.any(params.first, axis=1)), None


def accept_first(key: Key, nothing: None, params: Params, scored: Scored) -> State:
    return State(memetic.init(key, scored, _NEARBY), jnp.int32(0))


def propose(key: Key, state: State, params: Params, progress: Progress) -> tuple[Proposal, State]:
    return memetic.breed(key, state.archive, _NEARBY, progress)[0], state


def accept(key: Key, state: State, params: Params, scored: Scored) -> State:
    improved = scored.fitness.min() < state.archive.members.fitness[0]
    return State(
        memetic.accept(key, state.archive, _NEARBY, scored), jnp.where(improved, 0, state.n_stale + 1)
    )


def ignore(key: Key, nothing: None, params: Params, scored: Scored) -> None:
    return None


def refinement(params: Params) -> Algorithm:
    phases = (Phase(propose, accept),)
    return Refinement(params, "auto", init=Phase(propose_first, accept_first), phases=phases, sees_error=True)


def initial_subset(params: Params) -> Algorithm:
    """No search: the other subsets of the first population only fill the front."""
    return OneBatch(params, "auto", init=(phase := Phase(propose_first, ignore)), phases=(phase,))
