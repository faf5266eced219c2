"""Each query row's k neighbours under every mask.

Squared distance is linear in the mask, so for a tile of row pairs the distances under a block of masks
are one product: [pairs, columns] squared differences times [columns, masks]. No term is negative, so
nothing cancels, unlike in the usual expansion through a Gram matrix.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxfs._sizes import ceil_div
from jaxfs.objectives.knn.nearest import Nearest, nearest, pick
from jaxfs.objectives.knn.tiles import Tiles


class Geometry(NamedTuple):
    """The rows to measure between. The last column is spare: it carries the bar on a pair of rows."""

    references: Float[Array, "n d"]  # every row that some fold trains on, shuffled
    reference_unit: Int[Array, " n"]  # rows of one unit are never each other's neighbours
    trains: Bool[Array, "folds n"]
    values: Float[Array, "rows d"]  # every row that some fold tests on
    query_row: Int[Array, " q"]  # a row of `values`, once for each fold that tests on it
    query_unit: Int[Array, " q"]
    query_fold: Int[Array, " q"]
    weight: Float[Array, "folds d"]  # of squared differences; 1 unless each fold has its own scaling
    cap: Float[Array, " d"]  # 1 for a nominal column, whose codes are whole numbers, else infinity
    n_queries: Int[Array, ""]  # before padding


@partial(jax.jit, static_argnames=("n_parts", "k", "tiles"))
def find_neighbours(
    geometry: Geometry,
    masks: Bool[Array, "blocks width d"],
    n_blocks: int | None,
    part: int,
    *,
    n_parts: int,
    k: int,
    tiles: Tiles,
) -> UInt32[Array, "tiles blocks k queries width"]:
    """Neighbours for every `n_parts`-th tile of queries, under the first `n_blocks` blocks of masks.

    With `n_blocks=None`, padding is searched too: a GPU runs loops of a known length without the host.
    """
    columns = masks.at[:, :, -1].set(True).astype(jnp.float32)
    n_references = len(geometry.references)
    shape = (len(masks), k, tiles.queries * tiles.width)
    nothing_yet = jnp.full(shape, ~np.uint32(0)), jnp.zeros(shape, jnp.uint32)

    def search_tile(tile: Array) -> Array:
        queries = jnp.minimum(tile * tiles.queries + jnp.arange(tiles.queries), len(geometry.query_row) - 1)

        def visit_references(step: Array, found: Nearest) -> Nearest:
            start = step * tiles.references
            differences = _squared_differences(geometry, queries, start, tiles.references)

            def visit_block(block: Array, found: Nearest) -> Nearest:
                # A GPU's default for float32 is TF32, whose 10 bits would pick other neighbours.
                product = jnp.inner(differences, columns[block], precision=lax.Precision.HIGHEST)
                distances = lax.bitcast_convert_type(product, jnp.uint32).reshape(tiles.references, -1)
                closest, rows = nearest(distances, k)
                if tiles.references < n_references:
                    candidates = jnp.concatenate([found[1][block], rows + jnp.uint32(start)])
                    closest, slots = nearest(jnp.concatenate([found[0][block], closest]), k)
                    rows = pick(candidates, slots)
                return found[0].at[block].set(closest), found[1].at[block].set(rows)

            return lax.fori_loop(0, len(masks) if n_blocks is None else n_blocks, visit_block, found)

        _, rows = lax.fori_loop(0, ceil_div(n_references, tiles.references), visit_references, nothing_yet)
        return rows.reshape(len(masks), k, tiles.queries, tiles.width)

    def add_tile(turn: Array, found: Array) -> Array:
        return found.at[turn].set(search_tile(part + turn * n_parts))

    n_turns = ceil_div(len(geometry.query_row), tiles.queries * n_parts)
    n_real = ceil_div(geometry.n_queries - part * tiles.queries, tiles.queries * n_parts)
    blank = jnp.zeros((n_turns, len(masks), k, tiles.queries, tiles.width), jnp.uint32)
    return lax.fori_loop(0, n_turns if n_blocks is None else n_real, add_tile, blank)


def _squared_differences(
    geometry: Geometry, queries: Int[Array, " queries"], start: Array, size: int
) -> Float[Array, "pairs d"]:
    """For the references from `start` on; infinite in the last column where a pair is barred."""
    n_references, n_columns = geometry.references.shape
    wanted = start + jnp.arange(size)
    rows = jnp.minimum(wanted, n_references - 1)
    fold = geometry.query_fold[queries]
    allowed = (
        (wanted < n_references)[:, None]
        & geometry.trains[fold[None, :], rows[:, None]]
        & (geometry.reference_unit[rows][:, None] != geometry.query_unit[queries][None, :])
    )
    references = geometry.references if size == n_references else geometry.references[rows]
    # Without the barrier XLA repeats these look-ups for every pair, and stops vectorising.
    references, points, weight, bar = lax.optimization_barrier(
        (
            references,
            geometry.values[geometry.query_row[queries]],
            geometry.weight[fold],
            jnp.where(allowed, jnp.float32(0), jnp.float32(jnp.inf)),
        )
    )
    squares = jnp.minimum((references[:, None] - points[None]) ** 2 * weight[None], geometry.cap[None, None])
    is_spare = jnp.arange(n_columns)[None, None] == n_columns - 1
    return jnp.where(is_spare, bar[:, :, None], squares).reshape(-1, n_columns)
