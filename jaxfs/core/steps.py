"""The one loop body, for one run: `ask` proposes, bounds, binarises, repairs and counts; `tell` hands back.

The phase is a number in the state, so one program serves the first population and every phase.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.core import keys, phase
from jaxfs.core.algorithm import Algorithm, Key, Progress, Status, Tree, any_run, commonest
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Evaluation, Evaluator
from jaxfs.core.fitness import Fitness
from jaxfs.core.memory import MOST_MASKS, Memory, capacity_for, without_repeats
from jaxfs.core.space import Space
from jaxfs.core.state import MAX_BUDGET, Batch, Best, Plan, State

DEFAULT_ITERATIONS = 100
_LARGEST_AVOIDING_REPEATS = 5000  # population, since each member is compared with every other


def make_plan(
    algorithm: Algorithm,
    space: Space,
    size: int,
    budget: int | None,
    avoid_repeats: bool | None = None,
    fitness: Fitness | None = None,
) -> Plan:
    """By default the budget is the first population and 100 iterations, of at least `size` masks each."""
    if size < algorithm.min_population:
        raise ValueError(
            f"{algorithm.name} needs a population_size of at least {algorithm.min_population}, not {size}."
        )
    if algorithm.real_valued and not algorithm.params.low < algorithm.params.high:
        raise ValueError(f"The box of {algorithm.name} is empty: low must be less than high.")
    # Python's floats are weakly typed in JAX, and a state that starts from one would compile twice.
    algorithm = jax.tree.map(lambda leaf: np.float32(leaf) if isinstance(leaf, float) else leaf, algorithm)
    shapes = phase.shapes_of(algorithm, space.n_units, size)
    cost = sum(each.share * rows for each, rows in zip(algorithm.phases, shapes.n_rows[1:], strict=True))
    budget = min(budget or size + round(DEFAULT_ITERATIONS * max(cost, size)), MAX_BUDGET)
    n_iterations = min(max(1, math.ceil((budget - size) / cost)), MAX_BUDGET)
    n_allowed = MAX_BUDGET
    if algorithm.avoids_repeats if avoid_repeats is None else avoid_repeats:
        check_count("population_size, without avoid_repeats=False,", size, limit=_LARGEST_AVOIDING_REPEATS)
        shapes, most = replace(shapes, capacity=capacity_for(budget)), min(budget, MOST_MASKS)
        n_allowed = count if (count := space.count(most + 1)) <= most else MAX_BUDGET
    counts = np.int32(budget), np.int32(n_iterations), np.int32(n_allowed)
    return Plan(algorithm, space, fitness or Fitness(), *counts, shapes)


def init(plan: Plan, key: Key) -> State:
    """Nothing is drawn yet: the first `ask` proposes the first population."""
    shapes, zero, no = plan.shapes, jnp.int32(0), jnp.bool_(False)
    n_rows, worst = max(shapes.n_rows), jnp.float32(jnp.inf)
    mask = jnp.zeros((n_rows, plan.space.n_units), bool)
    columns, penalty = plan.space.columns(mask), jnp.zeros(n_rows, jnp.float32)
    position = jnp.zeros((n_rows, shapes.n_coordinates), float) if plan.algorithm.real_valued else None
    batch = Batch(position, mask, columns, mask[:, 0], penalty, jnp.zeros_like(mask[0], jnp.int32))
    inner = tuple(tree.unflatten(map(jnp.zeros_like, leaves)) for tree, leaves in shapes.structures)
    best, finalists = Best(mask[0], columns[0], worst, worst), jnp.tile(columns[:1], (shapes.n_finalists, 1))
    memory = Memory.empty(shapes.capacity) if shapes.capacity else None
    counts = zero, zero, jnp.float32(1), zero, zero
    return State(jr.key_data(key), *counts, no, no, best, finalists, batch, inner, memory)


def ask(plan: Plan, state: State, started: bool | None = None) -> State:
    """Put the next masks in `state.batch`. Knowing whether the run has `started` makes a smaller program."""
    algorithm, space, shapes = plan.algorithm, plan.space, plan.shapes
    iteration = state.iteration + (state.phase == 1)
    n_iterations = jnp.where(state.phase == 1, _expected_iterations(plan, state), state.n_iterations)
    spent = jnp.float32(state.n_evaluations) / jnp.float32(plan.budget)
    progress = Progress(jnp.float32(iteration), n_iterations, spent, jnp.int32(space.n_real))
    given, size = (keys.wrap(state.key), state.best.mask, progress), shapes.population_size

    def propose(number: int) -> tuple[tuple[Key, Key], phase.Decoded, Array, tuple[Any, ...]]:
        before = state.inner[shapes.accepted[number - 1]] if number else None
        both, decoded, groups, inner = phase.propose(algorithm, before, *given, phase=number, size=size)
        decoded = jax.tree.map(partial(_padded, max(shapes.n_rows)), decoded)
        return both, decoded, groups, _stored(state.inner, shapes.proposed[number], inner)

    phases = range(bool(started), 1 if started is False else len(shapes.n_rows))
    (key, repair_key), proposal, groups, inner = _switch(state.phase, phases, propose)
    mask = space.repair(repair_key, proposal.mask, state.best.mask)
    left = jnp.where(state.done, 0, plan.budget - state.n_evaluations)
    active = proposal.active & (jnp.cumsum(proposal.active) <= left)
    if state.memory is not None:
        moving = jr.fold_in(repair_key, 1), state.memory, mask, active
        memory, mask, active = without_repeats(*moving, space, jnp.asarray(plan.n_allowed))
        state = replace(state, memory=memory)
    writes_back = algorithm.real_valued and algorithm.params.transfer.name == "write_back"
    position = mask.astype(float) if writes_back else proposal.position
    batch = Batch(position, mask, space.columns(mask), active, plan.fitness.penalty(mask), groups)
    state = replace(
        state,
        iteration=iteration,
        n_iterations=n_iterations,
        n_evaluations=state.n_evaluations + active.sum(dtype=jnp.int32),
    )
    return replace(state, key=jr.key_data(key), batch=batch, inner=inner)


def _expected_iterations(plan: Plan, state: State) -> Float[Array, ""]:
    """Before an iteration, by the mean cost of those so far. So schedules end with the budget."""
    done, left = jnp.float32(state.iteration), jnp.float32(plan.budget - state.n_evaluations)
    cost = jnp.maximum(jnp.float32(state.n_evaluations - plan.shapes.n_rows[0]) / jnp.maximum(done, 1), 1)
    return jnp.where(
        done > 0, done + jnp.maximum(jnp.ceil(left / cost - 1e-3), 1), jnp.float32(plan.n_iterations)
    )


def tell(plan: Plan, state: State, evaluation: Evaluation) -> State:
    """Hand the algorithm the scores of `state.batch`. NaN, and a row that is not active, rank last."""
    algorithm, batch, shapes = plan.algorithm, state.batch, plan.shapes
    error, _, fitness, score = (jnp.asarray(field, jnp.float32) for field in evaluation)
    score = jnp.where(batch.active & ~jnp.isnan(score), score + batch.penalty, jnp.inf)
    error, fitness = (jnp.where(score < jnp.inf, field, jnp.inf) for field in (error, fitness))
    scored = phase.as_scored(algorithm, batch, score, error)

    def accept(number: int) -> tuple[Key, Status, tuple[Any, ...]]:
        own = jax.tree.map(lambda field: field[: shapes.n_rows[number]], scored)
        before = state.inner[shapes.proposed[number]]
        key, status, inner = phase.accept(algorithm, before, keys.wrap(state.key), own, phase=number)
        return key, status, _stored(state.inner, shapes.accepted[number], inner)

    key, status, inner = _switch(state.phase, range(len(shapes.n_rows)), accept)
    row = jnp.argmin(jnp.where(batch.active, jnp.minimum(score, jnp.finfo(jnp.float32).max), jnp.inf))
    improved = (score[row] < state.best.score) | ~state.best.mask.any()
    best = _where(improved, Best(batch.mask[row], batch.columns[row], fitness[row], score[row]), state.best)
    finalists = state.finalists
    if status.finalists is not None:
        masks, values = status.finalists
        finalists, won = plan.space.columns(masks), commonest(masks, values)
        best = _where(masks.any(), Best(masks[won], finalists[won], values[won], values[won]), best)
    is_idle = status.ends_iteration & (state.n_evaluations == state.n_before_iteration)
    done = state.done | status.finished | is_idle | (state.n_evaluations >= plan.budget)
    if state.memory is not None:
        done |= state.memory.counts.sum() >= plan.n_allowed
    return replace(
        state,
        key=jr.key_data(key),
        phase=state.phase % len(algorithm.phases) + 1,
        n_before_iteration=jnp.where(status.ends_iteration, state.n_evaluations, state.n_before_iteration),
        iteration_ended=done | status.ends_iteration,
        done=done,
        best=best,
        finalists=finalists,
        inner=inner,
    )


def step(plan: Plan, state: State, evaluator: Evaluator) -> State:
    """One iteration. The first is the first population, and one after the last changes nothing."""
    state = replace(state, iteration_ended=state.done)
    return lax.while_loop(lambda state: ~state.iteration_ended, partial(_advance, plan, evaluator), state)


def run(plan: Plan, key: Key, evaluator: Evaluator) -> State:
    """Under vmap, finished runs idle until all are done, so that all are always in the same phase."""
    advance = partial(_advance, plan, evaluator)
    return lax.while_loop(lambda state: any_run(~state.done), advance, init(plan, key))


def _advance(plan: Plan, evaluator: Evaluator, state: State) -> State:
    state = ask(plan, state)
    return tell(plan, state, evaluator.evaluate(state.batch.columns[:, : evaluator.n_features]))


def _switch(number: Int[Array, ""], phases: range, branch: Callable[[int], Tree]) -> Tree:
    return lax.switch(number - phases.start, [partial(branch, each) for each in phases])


def _stored(places: tuple[Any, ...], place: int, inner: Any) -> tuple[Any, ...]:
    inner = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), inner, places[place])
    return *places[:place], inner, *places[place + 1 :]


def _padded(n_rows: int, rows: Array) -> Array:
    return jnp.pad(rows, [(0, n_rows - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def _where(condition: Bool[Array, ""], new: Best, old: Best) -> Best:
    return jax.tree.map(partial(jnp.where, condition), new, old)
