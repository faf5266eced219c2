"""Each query row's k neighbours under every mask, tile by tile."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool, UInt32

from jaxfs._utils.devices import AXIS
from jaxfs._utils.sizes import ceil_div
from jaxfs.core.programs import jit
from jaxfs.objectives.knn.distances import Dense, Flips, Geometry, Listed, Unions, as_factors, pair_up
from jaxfs.objectives.knn.nearest import BlockNearest, Nearest, nearest, pick
from jaxfs.objectives.knn.one_query import COMPILER_OPTIONS, one_query_search
from jaxfs.objectives.knn.parts import Parts
from jaxfs.objectives.knn.tiles import Tiles

MaskBlocks = Bool[Array | np.ndarray, "blocks width d"] | Listed | Flips | Unions | Parts
Neighbours = UInt32[Array, "tiles blocks k queries width"]

_put = partial(lax.dynamic_update_index_in_dim, axis=0)  # `.at[].set` would check the bounds


def _find_neighbours(
    geometry: Geometry, masks: MaskBlocks, n_blocks: int | None, part: int, *, n_parts: int, tiles: Tiles
) -> Neighbours:
    """Neighbours for every `n_parts`-th tile of queries, under the first `n_blocks` blocks of masks.

    With `n_blocks=None`, padding is searched too: a GPU runs loops of a known length without the host.
    """
    blocks = masks if isinstance(masks, tuple) else Dense(as_factors(jnp.asarray(masks), tiles.tensor_cores))
    n_references, room, k = len(geometry.references), np.shape(blocks[0])[0], tiles.k
    if isinstance(blocks, Dense) and tiles.longest_list:
        blocks = blocks.unstacked()
    shape = (room, k, tiles.queries * tiles.width)
    nothing_yet = jnp.full(shape, ~np.uint32(0)), jnp.zeros(shape, jnp.uint32)
    search = _tile_search(geometry, blocks, tiles)

    def search_tile(tile: Array) -> Array:
        queries = jnp.minimum(tile * tiles.queries + jnp.arange(tiles.queries), len(geometry.query_row) - 1)

        def visit_references(step: Array, found: Nearest) -> Nearest:
            start = step * tiles.references
            of_block = search(queries, start)

            def visit_block(block: Array, found: Nearest) -> Nearest:
                closest, rows = of_block(block)
                if tiles.references < n_references:
                    candidates = jnp.concatenate([found[1][block], rows + jnp.uint32(start)])
                    closest, slots = nearest(jnp.concatenate([found[0][block], closest]), k)
                    rows = pick(candidates, slots)
                return _put(found[0], closest, block), _put(found[1], rows, block)

            return lax.fori_loop(0, room if n_blocks is None else n_blocks, visit_block, found)

        is_fixed = n_blocks is None or n_references <= tiles.references
        n_steps = ceil_div(n_references if is_fixed else geometry.n_references, tiles.references)
        closest, rows = lax.fori_loop(0, n_steps, visit_references, nothing_yet)
        found = jnp.concatenate([rows, closest], axis=1) if tiles.with_distances else rows
        return found.reshape(room, -1, tiles.queries, tiles.width)

    def add_tile(turn: Array, found: Array) -> Array:
        return _put(found, search_tile(part + turn * n_parts), turn)

    n_turns = ceil_div(len(geometry.query_row), tiles.queries * n_parts)
    n_real = ceil_div(geometry.n_queries - part * tiles.queries, tiles.queries * n_parts)
    blank = jnp.zeros((n_turns, room, k * (1 + tiles.with_distances), tiles.queries, tiles.width), jnp.uint32)
    return lax.fori_loop(0, n_turns if n_blocks is None else n_real, add_tile, blank)


find_neighbours = jit(_find_neighbours)
find_one_query_at_a_time = jit(_find_neighbours, COMPILER_OPTIONS)  # which cannot be called under jit


def _tile_search(
    geometry: Geometry, blocks: Dense | Listed | Flips | Unions | Parts, tiles: Tiles
) -> Callable[[Array, Array], BlockNearest]:
    """From a tile's queries and its first reference."""
    if tiles.one_query and isinstance(blocks, Dense):
        of_query = one_query_search(geometry, blocks, tiles.k)
        return lambda queries, _: of_query(queries[0])

    def search(queries: Array, start: Array) -> BlockNearest:
        distances = blocks.measure(geometry, pair_up(geometry, queries, start + jnp.arange(tiles.references)))
        return lambda block: nearest(
            lax.bitcast_convert_type(distances(block), jnp.uint32).reshape(tiles.references, -1), tiles.k
        )

    return search


@jit
def find_on_devices(*arguments: object, mesh: Mesh, tiles: Tiles) -> UInt32[Neighbours, " parts"]:
    """`find_neighbours` with a part for each device."""

    def find(*arguments: object) -> Array:
        found = find_neighbours(*arguments, lax.axis_index(AXIS), n_parts=mesh.size, tiles=tiles)
        return lax.all_gather(found, AXIS)

    whole = PartitionSpec()
    return jax.shard_map(find, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)(*arguments)
