"""Ant System on the graph of features (Tallón-Ballesteros and Riquelme, 2014).

An ant starts at a random feature, and moves from i to an unvisited j with a chance in proportion to

    τ_ij^alpha η_ij^beta,    η_ij = merit({i, j})  or  IG_i + IG_j

It stops after `lookahead` moves that gain no more than `tolerance`, and its subset S is its best prefix.
After a generation τ evaporates, and each ant lays merit(S) / |S| on the edges of S. A run is `n_colonies`
separate colonies, and gives the commonest of their best subsets; then the fittest, smallest and first.

The paper has no rule for stopping, evaporating or laying, so those are ours; η follows Jensen's AntSearch.
With pheromone on nodes, for wide tables, τ and η belong to j alone. Walks have no fixed length, so each batch
is one move of all the ants still walking, in all colonies. Above 1,024 features, some edges share their τ.

The settings, with their defaults:

- `heuristic`: `"information_gain"`. The paper's h2; a regression target is put in five bins for it. For
  survival or several targets, a column's gain is at least what its correlation implies. `"merit"` is its h1,
  and the only one for a function with no table. h1 first scores all pairs of features, outside the budget and
  `max_time`.
- `pheromone`: `"auto"`. On `"edges"`, or above 256 features on `"nodes"`, which is another algorithm. On wide
  tables, ants on edges are mostly drawn to useless features, and stop after a few; above 1,024 features some
  edges also share their pheromone. `result.settings` says which ran.
- `n_ants`, `n_colonies`: 10, 10. Fewer ants set out if `max_evaluations` would not pay for their walks.
- `n_generations`: None. 10, or as many as a given `max_evaluations` pays for.
- `alpha`, `beta`: 1, 2. The powers of the pheromone and the heuristic.
- `first_pheromone`, `evaporation`: 0.5, 0.1.
- `lookahead`, `tolerance`: 1, 1e-5. An ant stops after this many moves that gain no more than that.

Ants weigh subsets by 1 - fitness, squeezed into 0 to 1 where an objective leaves that range.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.algorithms.operators import where
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem
from jaxfs.algorithms.swarm.ant_heuristics import heuristic_of, log_heuristic, merits
from jaxfs.core.algorithm import (
    Algorithm,
    Key,
    Method,
    NonNegative,
    Phase,
    Probability,
    Progress,
    Proposal,
    Scored,
    Status,
    any_run,
)
from jaxfs.core.space import Space
from jaxfs.core.state import MAX_BUDGET

_MOST_FOR_EDGES = 256  # on wider tables, edges to the many useless features outweigh the good ones
_MOST_EDGES = 2**20  # of a colony
_N_GENERATIONS, _EXPECTED_MOVES = 10, 8
_TINY, _BLOCK = 1e-30, 64


class Params(NamedTuple):
    heuristic: Literal["information_gain", "merit"] = "information_gain"  # the paper's h2 and h1
    pheromone: Literal["auto", "edges", "nodes"] = "auto"
    n_ants: Annotated[int, 1] = 10
    n_colonies: Annotated[int, 1] = 10
    n_generations: Annotated[int | None, 1] = None  # 10, or as many as `max_evaluations` pays for
    alpha: NonNegative = 1.0
    beta: NonNegative = 2.0
    first_pheromone: NonNegative = 0.5
    evaporation: Probability = 0.1
    lookahead: Annotated[int, 1] = 1
    tolerance: NonNegative = 1e-5


@jax.tree_util.register_static
@dataclass(frozen=True)
class Design:
    """The choices that shape the compiled program."""

    n_colonies: int
    n_ants: int
    on_edges: bool


class Setup(NamedTuple):
    design: Design
    params: Params  # its numbers alone
    heuristic: Float[Array, "*units u"]  # of each unit, or of each pair
    space: Space
    n_walking: int = MAX_BUDGET  # of all the colonies' ants, the most that set out


class Ants(NamedTuple):
    """One generation's walks."""

    at: Int[Array, "c a"]
    origin: Int[Array, "c a u"]  # the unit from which the ant came to each; the unit itself at its start
    visited: Bool[Array, "c a u"]
    subset: Bool[Array, "c a u"]  # the best prefix so far
    fitness: Float[Array, "c a"]
    n_stale: Int[Array, "c a"]
    walking: Bool[Array, "c a"]
    n_moves: Int[Array, ""]
    scored: Bool[Array, ""]  # whether any batch of this generation has been


class State(NamedTuple):
    ants: Ants
    pheromone: Float[Array, "c places"]
    best: Bool[Array, "c u"]
    best_fitness: Float[Array, " c"]
    generation: Int[Array, ""]


class Colonies(Algorithm):
    def status(self, state: State) -> Status:
        finished = state.generation >= self.params.params.n_generations
        return Status(~state.ants.scored, finished, (state.best, state.best_fitness))


def set_out(setup: Setup) -> Ants:
    shape = setup.design.n_colonies, setup.design.n_ants
    zeros, kept = jnp.zeros(shape, jnp.int32), jnp.tile(setup.space.kept, (*shape, 1))
    fitness, origin = jnp.full(shape, jnp.inf, jnp.float32), jnp.zeros_like(kept, jnp.int32)
    walking = jnp.arange(zeros.size).reshape(shape) < setup.n_walking
    return Ants(zeros, origin, kept, kept, fitness, zeros, walking, jnp.int32(0), jnp.bool_(False))


def edge(one: Int[Array, "*#units"], other: Int[Array, "*#units"], n_units: int) -> Int[Array, "*units"]:
    """Its place in a colony's pheromone, the same both ways."""
    return (jnp.minimum(one, other) * n_units + jnp.maximum(one, other)) & (_MOST_EDGES - 1)


def move(key: Key, ants: Ants, pheromone: Float[Array, "c places"], setup: Setup) -> Ants:
    params, units = setup.params, jnp.arange(setup.space.n_units, dtype=jnp.int32)[None, None]
    if setup.design.on_edges:
        amount = jax.vmap(jnp.take)(pheromone, edge(ants.at[..., None], units, units.size))
    else:
        amount = pheromone[:, None]
    appeal = params.alpha * jnp.log(jnp.maximum(amount, _TINY))
    appeal += params.beta * log_heuristic(setup.heuristic, ants.at if setup.design.on_edges else None)
    weight = jnp.maximum(jnp.exp(appeal - appeal.max(axis=2, keepdims=True)), _TINY)
    to = _draw(key, jnp.where(ants.visited, 0, jnp.where(ants.n_moves > 0, weight, 1)))
    arrives = ants.walking[..., None] & (units == to[..., None])
    origin = jnp.where(arrives, jnp.where(ants.n_moves > 0, ants.at, to)[..., None], ants.origin)
    return ants._replace(at=to, origin=origin, visited=ants.visited | arrives, n_moves=ants.n_moves + 1)


def _draw(key: Key, weight: Float[Array, "c a u"]) -> Int[Array, "c a"]:
    """A block of units, and then a unit of it, which takes far fewer random numbers on a wide table."""
    block_key, unit_key = jr.split(key)
    size = min(_BLOCK, weight.shape[2])
    padding = (0, 0), (0, 0), (0, -weight.shape[2] % size)
    blocks = jnp.pad(weight, padding).reshape(*weight.shape[:2], -1, size)
    block = jr.categorical(block_key, jnp.log(blocks.sum(axis=3)))
    within = jnp.take_along_axis(blocks, block[..., None, None], axis=2)[:, :, 0]
    return (block * size + jr.categorical(unit_key, jnp.log(within))).astype(jnp.int32)


def renewed(pheromone: Float[Array, "c places"], ants: Ants, setup: Setup) -> Float[Array, "c places"]:
    amount = merits(ants.fitness) / jnp.maximum(ants.subset.sum(axis=2, dtype=jnp.float32), 1)
    laid = jnp.where(ants.subset & ~setup.space.kept[None, None], amount[..., None], 0)
    left, units = pheromone * (1 - setup.params.evaporation), jnp.arange(laid.shape[2])[None, None]
    if not setup.design.on_edges:
        return left + laid.sum(axis=1)
    colony, edges = jnp.arange(len(left))[:, None], edge(ants.origin, units, units.size)
    laid *= ants.origin != units
    # A GPU adds to one place in any order. One ant's amounts are all equal, so ants take turns.
    return lax.fori_loop(0, laid.shape[1], lambda i, sums: sums.at[colony, edges[:, i]].add(laid[:, i]), left)


def propose_first(key: Key, nothing: None, setup: Setup, progress: Progress) -> tuple[Proposal, State]:
    ants, n_units = set_out(setup), setup.space.n_units
    shape = len(ants.at), min(n_units**2, _MOST_EDGES) if setup.design.on_edges else n_units
    pheromone, no_subsets = jnp.full(shape, setup.params.first_pheromone), jnp.zeros_like(ants.subset[:, 0])
    return propose(key, State(ants, pheromone, no_subsets, ants.fitness[:, 0], jnp.int32(0)), setup, progress)


def propose(key: Key, state: State, setup: Setup, progress: Progress) -> tuple[Proposal, State]:
    """A walk goes from the kept units to the smallest allowed size with nothing to score on the way."""

    def one_move(number: Array, ants: Ants) -> Ants:
        return move(jr.fold_in(key, number), ants, state.pheromone, setup)

    n_moves = jnp.where(state.ants.scored, 1, setup.space.fewest - setup.space.kept.sum())
    ants = lax.fori_loop(0, n_moves, one_move, state.ants)
    return Proposal(jnp.concatenate(ants.visited), active=ants.walking.ravel()), state._replace(ants=ants)


def accept(key: Key, state: State, setup: Setup, scored: Scored) -> State:
    ants, params, space = state.ants, setup.params, setup.space
    fitness, size = scored.fitness.reshape(ants.at.shape), space.kept.sum() + ants.n_moves
    masks = scored.mask.reshape(ants.visited.shape)  # the visited units, unless they had to be changed
    gained = fitness < ants.fitness - params.tolerance
    n_stale = jnp.where(gained | (ants.n_moves == 1), 0, ants.n_stale + 1)
    ants = ants._replace(
        subset=jnp.where(gained[..., None], masks, ants.subset),
        fitness=jnp.where(gained, fitness, ants.fitness),
        n_stale=n_stale,
        walking=ants.walking & (size < space.most) & (n_stale < params.lookahead),
        scored=jnp.bool_(True),
    )
    gains = jnp.where(gained, fitness, jnp.inf)
    leader, lowest = masks[jnp.arange(len(gains)), gains.argmin(axis=1)], gains.min(axis=1)
    wins_tie = (lowest == state.best_fitness) & (size < state.best.sum(axis=1))
    best = where((lowest < state.best_fitness) | wins_tie, leader, state.best)
    state = state._replace(ants=ants, best=best, best_fitness=jnp.minimum(lowest, state.best_fitness))

    def next_generation(state: State) -> State:
        pheromone = renewed(state.pheromone, state.ants, setup)
        new = state._replace(ants=set_out(setup), pheromone=pheromone, generation=state.generation + 1)
        return where(ended, new, state)

    ended = ~ants.walking.any()
    return lax.cond(any_run(ended), next_generation, lambda state: state, state)


def set_up(method: Method, problem: Problem) -> Prepared:
    """Every choice is made here, so that the result records it."""
    params, space = method.params, problem.space
    if params.pheromone == "auto":
        params = params._replace(pheromone="nodes" if space.n_units > _MOST_FOR_EDGES else "edges")
    if params.n_generations is None and problem.max_evaluations is None:
        params = params._replace(n_generations=_N_GENERATIONS)
    if problem.evaluator.task is None:
        params = params._replace(heuristic="merit")
    design = Design(params.n_colonies, params.n_ants, params.pheromone == "edges")
    heuristic, n_scored = heuristic_of(problem, params.heuristic, design.on_edges)
    n_generations = params.n_generations or MAX_BUDGET
    numbers = params._replace(heuristic=None, pheromone=None, n_generations=n_generations)
    budget = problem.max_evaluations or MAX_BUDGET
    # All ants move at once, so they would spend a small budget on their first features alone.
    setup = Setup(design, numbers, jax.device_put(heuristic), space, max(1, budget // _EXPECTED_MOVES))
    return Prepared(
        Colonies(setup, method.name, init=Phase(propose_first, accept), phases=(Phase(propose, accept),)),
        replace(problem, max_evaluations=budget),
        method.with_params(params),
        n_scored=n_scored,
        n_expected=params.n_colonies * params.n_ants * n_generations * _EXPECTED_MOVES,
    )


ant_system = AlgorithmWithSetUp(Params(), name="ant_system", set_up=set_up)
