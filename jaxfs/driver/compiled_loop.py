"""The loop as one program, in chunks of batches.

A GPU waits for the host at each turn of a loop whose length is not fixed. So a chunk is a few strides, each
of a fixed number of batches, and the end of the search is tested for between strides.
"""

from itertools import product
from operator import itemgetter
from time import perf_counter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxfs.core.algorithm import Tree
from jaxfs.core.evaluator import Evaluator
from jaxfs.core.programs import jit
from jaxfs.core.state import State
from jaxfs.data.evaluators import ValidatedEvaluator
from jaxfs.driver.record import Entries, SearchRecord
from jaxfs.driver.runs import Runs, begin, tell_and_ask

_CHUNK_SECONDS = 0.25  # how long Ctrl-C, max_time and the progress bar may have to wait
_CHUNK_BYTES = 2**26
_MAX_CHUNK = 64
_STRIDE = 8
_QUICK_CELLS = 2**27  # masks times an evaluator's cells: beyond, a wait is nothing beside a batch


class Log(NamedTuple):
    entries: Entries
    ended: Bool[np.ndarray, " runs"]
    done: Bool[np.ndarray, " runs"]
    finalists: Bool[np.ndarray, "runs finalists d"]


def run_compiled(evaluators: list[Evaluator], runs: Runs, records: list[SearchRecord]) -> None:
    """Each evaluator and its record serve an equal share of the runs."""
    state, count, each = begin(runs), 1, len(records[0].live)
    evaluator = evaluators[0] if len(records) == 1 else stacked(evaluators)
    size = state.batch.columns.size // 8 + 20 * state.batch.active.size + state.finalists.size
    length = int(np.clip(_CHUNK_BYTES // size, 1, _MAX_CHUNK))
    n_cells = sum(map(np.size, jax.tree.leaves(evaluators[0]))) * state.batch.active.size
    stride = min(length, _STRIDE) if jax.default_backend() != "cpu" and n_cells <= _QUICK_CELLS else 1
    shape = {"length": length - length % stride, "stride": stride, "n_evaluators": len(records)}
    while any(record.live.any() for record in records):
        started = perf_counter()
        state, *chunk = run_chunk(evaluator, runs, state, count, **shape)
        n_batches, log = jax.device_get(chunk)
        count = int(np.clip(_CHUNK_SECONDS * n_batches / (perf_counter() - started), 1, shape["length"]))
        for batch, (number, record) in product(range(n_batches), enumerate(records)):
            if record.live.any():
                own = itemgetter((batch, slice(number * each, (number + 1) * each)))
                entries, *status = jax.tree.map(own, log)
                record.add(entries)
                record.end_batch(*status)


@jit
def stacked(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


def scores_of(evaluator: Evaluator, masks: Bool[Array, "evaluators p d"]) -> Float[Array, "... p 3"]:
    """Several evaluators are `stacked`."""

    def score(evaluator: Evaluator, masks: Bool[Array, "p d"]) -> Float[Array, "p 3"]:
        error, _, fitness, surrogate = evaluator.evaluate(masks)
        return jnp.stack([error, fitness, surrogate], axis=-1)

    return score(evaluator, masks[0]) if len(masks) == 1 else jax.vmap(score)(evaluator, masks)


@jit
def run_chunk(
    evaluator: Evaluator,
    runs: Runs,
    state: State,
    count: Array,
    *,
    length: int,
    stride: int,
    n_evaluators: int,
) -> tuple[State, Int[Array, ""], Log]:
    """`count` batches, in whole strides, of the `length` that fit. A new count compiles nothing."""

    def log_of(before: State, scores: Float[Array, "runs n 3"], after: State) -> Log:
        batch = before.batch
        bits = jnp.packbits(batch.columns[..., :width], axis=-1)
        entries = Entries._make([bits, scores, batch.penalty, batch.active, batch.active])
        return Log._make([entries, after.iteration_ended, after.done, after.finalists])

    def one_batch(carry: tuple[State, Array, Log]) -> tuple[State, Array, Log]:
        before, number, log = carry
        masks = before.batch.columns[..., :width].reshape(n_evaluators, -1, width)
        if isinstance(evaluator, ValidatedEvaluator):  # which may pass over an empty mask
            masks &= before.batch.active.reshape(n_evaluators, -1, 1)
        after = tell_and_ask(runs, before, scores := scores_of(evaluator, masks).reshape(shape))
        row = log_of(before, scores, after)
        return after, number + 1, jax.tree.map(lambda rows, new: rows.at[number].set(new), log, row)

    def one_stride(carry: tuple[State, Array, Log]) -> tuple[State, Array, Log]:
        return (
            one_batch(carry)
            if stride == 1
            else lax.fori_loop(0, stride, lambda _, each: one_batch(each), carry)
        )

    shape, width = (*state.active.shape, 3), evaluator.n_features
    first = log_of(state, jnp.zeros(shape), state)
    start = state, jnp.int32(0), jax.tree.map(lambda row: jnp.zeros((length, *row.shape), row.dtype), first)
    return lax.while_loop(lambda carry: (carry[1] < count) & ~carry[0].done.all(), one_stride, start)
