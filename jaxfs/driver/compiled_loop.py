"""The loop as `lax.scan`, in chunks. Nothing crosses to the host inside a chunk."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Int

from jaxfs.core import steps
from jaxfs.driver.evaluators import Evaluator
from jaxfs.driver.record import Entries, Ledger

_CHUNK_SECONDS = 0.25  # how long Ctrl-C, max_time and the progress bar may have to wait
_CHUNK_BYTES = 2**26
_MAX_CHUNK = 64


def iterate_compiled(
    evaluator: Evaluator, plan: steps.Plan, runs: steps.Runs, batch: steps.Batch, ledger: Ledger
) -> Iterator[None]:
    """Record the first population, then each iteration, pausing after each."""
    runs, entries = settle(evaluator, plan, runs, batch, phase=None)
    ledger.record(jax.device_get(entries))
    yield
    size = len(plan.algorithm.phases) * sum(field.nbytes for field in jax.tree.leaves(entries))
    length, count, done = int(np.clip(_CHUNK_BYTES // size, 1, _MAX_CHUNK)), 1, 0
    while True:
        started = perf_counter()
        runs, chunk = scan_chunk(evaluator, plan, runs, count, length=length)
        chunk = jax.device_get(chunk)
        seconds_each = (perf_counter() - started) / count
        for iteration in range(count):
            ledger.record(jax.tree.map(itemgetter(iteration), chunk))
            yield
        done += count
        left = np.clip(np.asarray(plan.n_iterations) - done, 1, length)
        count = int(np.clip(_CHUNK_SECONDS / seconds_each, 1, left))


@partial(jax.jit, static_argnames="length")
def scan_chunk(
    evaluator: Evaluator, plan: steps.Plan, runs: steps.Runs, count: Int[ArrayLike, ""], *, length: int
) -> tuple[steps.Runs, Entries]:
    """`count` iterations, of the `length` that there is room for. A new count compiles nothing."""

    @jax.jit
    def iterate(runs: steps.Runs) -> tuple[steps.Runs, Entries]:
        batches = []
        for phase in range(len(plan.algorithm.phases)):
            runs, entries = settle(evaluator, plan, *steps.propose(plan, runs, phase=phase), phase=phase)
            batches.append(entries)
        return runs, jax.tree.map(lambda *fields: jnp.concatenate(fields, axis=1), *batches)

    blank = jax.tree.map(jnp.zeros_like, iterate.eval_shape(runs)[1])

    def step(runs: steps.Runs, iteration: Array) -> tuple[steps.Runs, Entries]:
        return lax.cond(iteration < count, iterate, lambda runs: (runs, blank), runs)

    return lax.scan(step, runs, jnp.arange(length))


@partial(jax.jit, static_argnames="phase")
def settle(
    evaluator: Evaluator, plan: steps.Plan, runs: steps.Runs, batch: steps.Batch, *, phase: int | None
) -> tuple[steps.Runs, Entries]:
    """Score the masks of all runs as one batch, and hand the scores back."""
    scores = evaluator(batch.columns.reshape(-1, batch.columns.shape[-1]))
    fields = scores.error, scores.fitness, getattr(scores, "steering", None)
    error, fitness, steering = jax.tree.map(lambda field: field.reshape(batch.charged.shape), fields)
    bits = jnp.packbits(batch.columns, axis=-1)
    entries = Entries(bits, error, fitness, batch.charged, batch.charged, steering)  # type: ignore[arg-type]
    return steps.accept(plan, runs, batch, entries.told, error, phase=phase), entries
