"""The engine's side of a phase, for all runs at once. Both loops are built from these pure functions."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jaxfs.core.algorithm import Algorithm, Key, Phase, Progress, Proposal, Scored
from jaxfs.core.constraints import Constraints
from jaxfs.core.keys import run_key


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
    swept: dict[str, Shaped[Array, "*runs"]]  # settings that differ between runs


class Batch(NamedTuple):
    """A proposal, ready to be scored."""

    position: Shaped[Array, "*runs n u"]
    mask: Bool[Array, "*runs n u"]
    columns: Bool[Array, "*runs n d"]
    charged: Bool[Array, "*runs n"]  # active, and within the budget
    groups: Int[Array, "*runs u"] | None


@partial(jax.jit, static_argnames="size")
def begin(
    plan: Plan,
    seed: UInt32[ArrayLike, ""],
    numbers: Int[ArrayLike, " runs"],
    first: Bool[ArrayLike, "runs n u"] | None,
    swept: dict[str, Shaped[ArrayLike, " runs"]],
    *,
    size: int,
) -> tuple[Runs, Batch]:
    """The first population: uniform in the box, fair bits, or for a binary algorithm the `first` masks."""

    def begin_run(number: Array, first: Any, swept: Any) -> tuple[Runs, Batch]:
        key, bits_key, position_key = jr.split(run_key(jnp.asarray(seed), number), 3)
        algorithm, shape = plan.algorithm, (size, plan.constraints.n_units)
        if first is None:
            first = (
                algorithm.first(bits_key, shape) if algorithm.first else jr.bernoulli(bits_key, shape=shape)
            )
        zero = jnp.int32(0)
        run, position = (
            Runs(key, None, jnp.zeros_like(first[0]), jnp.float32(jnp.inf), zero, zero, swept),
            first,
        )
        if isinstance(algorithm.init, Phase):
            proposal, state = algorithm.init.propose(bits_key, None, _params(plan, run), None)
            return _decode(plan, run._replace(state=state), proposal)
        if algorithm.real_valued:
            params = _params(plan, run)
            shape = (size, 4) if params.transfer.name == "angle" else shape
            position = jr.uniform(position_key, shape, minval=params.low, maxval=params.high)
        return _decode(plan, run, Proposal(position, Scored(first, first, jnp.full(size, jnp.inf))))

    return jax.vmap(begin_run)(jnp.asarray(numbers), first, swept)


@partial(jax.jit, static_argnames="phase")
def propose(plan: Plan, runs: Runs, *, phase: int) -> tuple[Runs, Batch]:
    def propose_run(run: Runs) -> tuple[Runs, Batch]:
        key, phase_key = jr.split(run.key)
        iteration = jnp.minimum(run.iteration + (phase == 0), plan.n_iterations)
        k, n_iterations, spent, budget = map(
            jnp.float32, (iteration, plan.n_iterations, run.spent, plan.budget)
        )
        proposal, state = plan.algorithm.phases[phase].propose(
            phase_key, run.state, _params(plan, run), Progress(k, n_iterations, spent / budget)
        )
        return _decode(plan, run._replace(key=key, state=state, iteration=iteration), proposal)

    return jax.vmap(propose_run)(runs)


@partial(jax.jit, static_argnames="phase")
def accept(
    plan: Plan,
    runs: Runs,
    batch: Batch,
    fitness: Float[ArrayLike, "runs n"],
    error: Float[ArrayLike, "runs n"] | None,
    *,
    phase: int | None,
) -> Runs:
    """Hand the scores to a phase, or with `phase=None` to the algorithm's `init`."""

    def accept_run(run: Runs, batch: Batch, fitness: Array, error: Array | None) -> Runs:
        key, phase_key = jr.split(run.key)
        fitness = jnp.where(batch.charged & ~jnp.isnan(fitness), fitness, jnp.inf)
        error = None if error is None else jnp.where(fitness < jnp.inf, error, jnp.inf)
        scored, params = Scored(batch.position, batch.mask, fitness, error), _params(plan, run)
        step = plan.algorithm.init if phase is None else plan.algorithm.phases[phase]
        if isinstance(step, Phase):
            state = step.accept(phase_key, run.state, params, scored)
        else:
            state = step(phase_key, scored, params)
        best = jnp.argmin(fitness)
        return run._replace(
            key=key,
            state=state,
            best_mask=jnp.where(fitness[best] < run.best_fitness, batch.mask[best], run.best_mask),
            best_fitness=jnp.minimum(fitness[best], run.best_fitness),
        )

    errors = jnp.asarray(error, jnp.float32) if plan.algorithm.sees_error else None
    return jax.vmap(accept_run)(runs, batch, jnp.asarray(fitness, jnp.float32), errors)


def _params(plan: Plan, run: Runs) -> Any:
    return plan.algorithm.params._replace(**run.swept)


def _decode(plan: Plan, run: Runs, proposal: Proposal) -> tuple[Runs, Batch]:
    """Bound, binarise, repair and charge one run's proposal."""
    key, transfer_key, repair_key = jr.split(run.key, 3)
    params, position = _params(plan, run), proposal.position
    writes_back = plan.algorithm.real_valued and params.transfer.name == "write_back"
    if plan.algorithm.real_valued:
        position = position if writes_back else jnp.clip(position, params.low, params.high)
        previous = run.best_mask[None] if proposal.previous is None else proposal.previous.mask
        bits = params.transfer(transfer_key, position, previous, (params.low + params.high) / 2)
    else:
        bits = position.astype(bool)
    mask = plan.constraints.repair(
        repair_key, bits if proposal.mask is None else proposal.mask, run.best_mask
    )
    position = mask.astype(position.dtype) if writes_back else position
    if proposal.active is None:
        charged = jnp.arange(len(mask)) < plan.budget - run.spent
    else:
        charged = proposal.active & (jnp.cumsum(proposal.active) <= plan.budget - run.spent)
    position = position if plan.algorithm.real_valued else mask
    batch = Batch(position, mask, plan.constraints.columns(mask), charged, proposal.groups)
    return run._replace(key=key, spent=run.spent + charged.sum(dtype=jnp.int32)), batch
