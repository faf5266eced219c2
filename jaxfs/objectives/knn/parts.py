"""Masks that are put together from few parts, as in co-evolution.

The columns fall into groups, and a part is a mask's bits within one group. Each distinct part's distances
come from a product over its own group's columns, and a mask's are the sum of its parts'. So s groups of P
individuals cost as much as P whole masks, where the general product would take s P.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxfs._utils.sizes import ceil_div, padded, power_of_two_from
from jaxfs.core.evaluator import Masks
from jaxfs.objectives.knn.distances import BlockDistances, Geometry, Pairs, look_up, product, squares_of
from jaxfs.objectives.knn.tiles import Tiles

STEP = 128  # columns in one product


class Parts(NamedTuple):
    """A slot holds the distances of `width` parts of one group. Each step adds some columns to a slot."""

    choice: Int[ArrayLike, "blocks groups width"]  # each mask's parts, counted through all slots
    columns: Int[ArrayLike, "steps STEP"]
    bits: Bool[ArrayLike, "steps width STEP"]
    ends: Int[ArrayLike, " slots"]  # the step before which each slot is complete

    def measure(self, geometry: Geometry, pairs: Pairs) -> BlockDistances:
        choice, columns, bits, ends = map(jnp.asarray, self)

        def add_step(step: Array, total: Array) -> Array:
            squares = squares_of(
                geometry.metric, *(field[0] for field in look_up(geometry, pairs, columns[step][None]))
            )
            return total + product(squares.reshape(len(total), -1), bits[step])

        def fill_slot(first: Array, end: Array) -> tuple[Array, Array]:
            nothing = jnp.zeros((pairs.allowed.size, bits.shape[1]), jnp.float32)
            return end, lax.fori_loop(first, end, add_step, nothing).T

        of_parts = lax.scan(fill_slot, jnp.int32(0), ends)[1].reshape(-1, *pairs.shape)

        def distances(block: Array) -> Array:
            # A loop, because XLA does not vectorise a sum over gathered rows.
            def add_group(total: Array, chosen: Array) -> tuple[Array, None]:
                of_group = of_parts.at[chosen].get(mode="promise_in_bounds")
                return total + lax.optimization_barrier(of_group), None

            start = jnp.zeros((choice.shape[-1], *pairs.shape), jnp.float32)
            total, _ = lax.scan(add_group, start, choice[block])
            return lax.optimization_barrier(jnp.moveaxis(total, 0, -1))

        return distances


def split_into_parts(masks: Masks, group_of_column: Int[np.ndarray, " d"], tiles: Tiles) -> Parts:
    """Columns of a negative group are in no mask."""
    width, choices, columns = tiles.width, [], []
    bits: list[Bool[np.ndarray, "steps width STEP"]] = []
    for group in range(group_of_column.max() + 1):
        own = np.flatnonzero(group_of_column == group)
        held = masks.take(own, axis=1)
        part_of_mask = pd.factorize(np.array([row.tobytes() for row in np.packbits(held, axis=1)], object))[0]
        parts = held[np.unique(part_of_mask, return_index=True)[1]]
        choices.append(width * len(bits) + part_of_mask)
        n_steps = ceil_div(len(own), STEP)
        for start in range(0, len(parts), width):
            columns.append(np.resize(own, (n_steps, STEP)))
            slot = padded(parts[start : start + width], width, n_steps * STEP)
            bits.append(slot.reshape(width, n_steps, STEP).swapaxes(0, 1))
    ends = np.cumsum([len(steps) for steps in bits])
    # Room to spare, so that the next batch compiles nothing.
    n_steps, n_slots = (power_of_two_from(int(count)) for count in (ends[-1], len(ends)))
    choice = padded(np.transpose(choices), tiles.blocks * width, len(choices))
    return Parts(
        choice.reshape(tiles.blocks, width, -1).swapaxes(1, 2).astype(np.int32),
        padded(np.concatenate(columns), n_steps, STEP).astype(np.int32),
        padded(np.concatenate(bits), n_steps, width, STEP),
        np.pad(ends, (0, n_slots - len(ends)), mode="edge").astype(np.int32),
    )
