"""The engine's side of a phase, for all runs at once. Both loops are built from these pure functions."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jaxfs.engine.constraints import Constraints
from jaxfs.engine.keys import run_key
from jaxfs.engine.protocol import Algorithm, Key, Progress, Proposal, Scored


class Plan(NamedTuple):
    """What all runs share."""

    algorithm: Algorithm
    constraints: Constraints
    budget: Int[ArrayLike, ""]
    n_iterations: Int[ArrayLike, ""]


class Runs(NamedTuple):
    """What each run carries from phase to phase."""

    key: Key
    state: Any
    best_mask: Bool[Array, "*runs u"]
    best_fitness: Float[Array, "*runs"]
    spent: Int[Array, "*runs"]
    iteration: Int[Array, "*runs"]


class Batch(NamedTuple):
    """A proposal, ready to be scored."""

    position: Shaped[Array, "*runs n u"]
    mask: Bool[Array, "*runs n u"]
    columns: Bool[Array, "*runs n d"]
    charged: Bool[Array, "*runs n"]  # active, and within the budget


@partial(jax.jit, static_argnames="size")
def begin(
    plan: Plan,
    seed: UInt32[ArrayLike, ""],
    numbers: Int[ArrayLike, " runs"],
    first: Bool[ArrayLike, "runs n u"] | None,
    *,
    size: int,
) -> tuple[Runs, Batch]:
    """The first population: uniform in the box, fair bits, or for a binary algorithm the `first` masks."""

    def begin_run(number: Array, first: Any) -> tuple[Runs, Batch]:
        key, bits_key, position_key = jr.split(run_key(jnp.asarray(seed), number), 3)
        params, shape = plan.algorithm.params, (size, plan.constraints.n_units)
        position = bits = jr.bernoulli(bits_key, shape=shape) if first is None else first
        if plan.algorithm.real_valued:
            position = jr.uniform(position_key, shape, minval=params.low, maxval=params.high)
        run = Runs(key, None, jnp.zeros_like(bits[0]), jnp.float32(jnp.inf), jnp.int32(0), jnp.int32(0))
        return _decode(plan, run, Proposal(position, bits))

    return jax.vmap(begin_run)(jnp.asarray(numbers), first)


@partial(jax.jit, static_argnames="phase")
def propose(plan: Plan, runs: Runs, *, phase: int) -> tuple[Runs, Batch]:
    def propose_run(run: Runs) -> tuple[Runs, Batch]:
        key, phase_key = jr.split(run.key)
        iteration = jnp.minimum(run.iteration + (phase == 0), plan.n_iterations)
        k, n_iterations, spent, budget = map(
            jnp.float32, (iteration, plan.n_iterations, run.spent, plan.budget)
        )
        proposal, state = plan.algorithm.phases[phase].propose(
            phase_key, run.state, plan.algorithm.params, Progress(k, n_iterations, spent / budget)
        )
        return _decode(plan, run._replace(key=key, state=state, iteration=iteration), proposal)

    return jax.vmap(propose_run)(runs)


@partial(jax.jit, static_argnames="phase")
def accept(
    plan: Plan, runs: Runs, batch: Batch, fitness: Float[ArrayLike, "runs n"], *, phase: int | None
) -> Runs:
    """Hand the scores to a phase, or with `phase=None` to the algorithm's `init`."""

    def accept_run(run: Runs, batch: Batch, fitness: Array) -> Runs:
        key, phase_key = jr.split(run.key)
        fitness = jnp.where(batch.charged & ~jnp.isnan(fitness), fitness, jnp.inf)
        scored, params = Scored(batch.position, batch.mask, fitness), plan.algorithm.params
        if phase is None:
            state = plan.algorithm.init(phase_key, scored, params)
        else:
            state = plan.algorithm.phases[phase].accept(phase_key, run.state, params, scored)
        best = jnp.argmin(fitness)
        return run._replace(
            key=key,
            state=state,
            best_mask=jnp.where(fitness[best] < run.best_fitness, batch.mask[best], run.best_mask),
            best_fitness=jnp.minimum(fitness[best], run.best_fitness),
        )

    return jax.vmap(accept_run)(runs, batch, jnp.asarray(fitness, jnp.float32))


def _decode(plan: Plan, run: Runs, proposal: Proposal) -> tuple[Runs, Batch]:
    """Bound, binarise, repair and charge one run's proposal."""
    key, transfer_key, repair_key = jr.split(run.key, 3)
    params, position = plan.algorithm.params, proposal.position
    if plan.algorithm.real_valued:
        position = jnp.clip(position, params.low, params.high)
        previous = run.best_mask[None] if proposal.previous is None else proposal.previous
        bits = params.transfer(transfer_key, position, previous, (params.low + params.high) / 2)
    else:
        bits = position.astype(bool)
    mask = plan.constraints.repair(repair_key, bits, run.best_mask)
    if proposal.active is None:
        charged = jnp.arange(len(mask)) < plan.budget - run.spent
    else:
        charged = proposal.active & (jnp.cumsum(proposal.active) <= plan.budget - run.spent)
    batch = Batch(
        position if plan.algorithm.real_valued else mask, mask, plan.constraints.columns(mask), charged
    )
    return run._replace(key=key, spent=run.spent + charged.sum(dtype=jnp.int32)), batch
