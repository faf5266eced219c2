"""Each query row's k neighbours under every mask, tile by tile."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool

from jaxfs._utils.devices import AXIS
from jaxfs._utils.sizes import ceil_div
from jaxfs.core.programs import jit
from jaxfs.objectives.knn.distances import Dense, Flips, Geometry, Listed, Unions, pair_up, take
from jaxfs.objectives.knn.folds import Neighbours
from jaxfs.objectives.knn.nearest import nearest, pick, row_tags
from jaxfs.objectives.knn.parts import Parts
from jaxfs.objectives.knn.tiles import Tiles

MaskBlocks = Bool[Array | np.ndarray, "blocks width d"] | Listed | Flips | Unions | Parts
Found = tuple[Array, ...]  # the neighbours' labels, and their distances

# The first two keep XLA from splitting a reduction, and from sharing a kernel among busy cores. The last lets
# it use AVX-512, where there is that. None of them changes a result.
_ON_CPU = {
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": "512",
}

_get = partial(lax.dynamic_slice, allow_negative_indices=False)
_put = partial(lax.dynamic_update_slice, allow_negative_indices=False)


def find_neighbours(
    geometry: Geometry,
    masks: MaskBlocks,
    n_blocks: int | None,
    part: Array | int,
    *,
    n_parts: int,
    tiles: Tiles,
) -> Neighbours:
    """Neighbours for every `n_parts`-th tile of queries, under the first `n_blocks` blocks of masks.

    With `n_blocks=None`, padding is searched too: a GPU runs loops of a known length without the host.
    """
    room, is_fixed = len(jax.tree.leaves(masks)[0]), n_blocks is None
    count = room if n_blocks is None else n_blocks
    blocks = (
        masks
        if isinstance(masks, tuple)
        else Dense(jnp.asarray(masks), count, tiles.columns, tiles.tensor_cores)
    )
    n_references = len(geometry.references)
    is_divided = tiles.references < n_references

    def visit_queries(turn: Array, found: Neighbours) -> Neighbours:
        queries = (part + turn * n_parts) * tiles.queries + jnp.arange(tiles.queries, dtype=np.int32)
        queries, top = jnp.minimum(queries, len(geometry.query_row) - 1), turn * tiles.queries

        def visit_references(step: Array | int, so_far: Found) -> Found:
            pairs = pair_up(geometry, queries, step * tiles.references, tiles.references)
            distances, tags = blocks.measure(geometry, pairs), row_tags(pairs.allowed)

            def visit_block(block: Array, so_far: Found) -> Found:
                closest, rows = nearest(distances(block).view(np.uint32), tags, tiles.k, tiles.on_cpu)
                new: Found = take(geometry.label, rows + pairs.start.astype(np.uint32)), closest
                corners = _corner(top, block * tiles.width), _corner(0, block * tiles.width)
                if is_divided:
                    new = _merged(tuple(map(_get, so_far, corners, [closest.shape] * 2)), new, tiles)
                return tuple(map(_put, so_far, new, corners))

            return lax.fori_loop(0, count, visit_block, so_far)

        start = (
            jnp.asarray(found.labels),
            jnp.full((tiles.k, tiles.queries, room * tiles.width), ~np.uint32(0)),
        )
        if is_divided:
            n_steps = ceil_div(n_references if is_fixed else geometry.n_references, tiles.references)
            labels, closest = lax.fori_loop(0, n_steps, visit_references, start)
        else:
            labels, closest = visit_references(0, start)
        return Neighbours(
            labels, None if found.distances is None else _put(found.distances, closest, _corner(top, 0))
        )

    n_turns = ceil_div(len(geometry.query_row), tiles.queries * n_parts)
    n_real = ceil_div(geometry.n_queries - part * tiles.queries, tiles.queries * n_parts)
    blank = partial(jnp.zeros, (tiles.k, n_turns * tiles.queries, room * tiles.width))
    nothing = Neighbours(blank(geometry.label.dtype), blank(np.uint32) if tiles.with_distances else None)
    return lax.fori_loop(0, n_turns if is_fixed else n_real, visit_queries, nothing)


def _corner(query: Array | int, mask: Array | int) -> list[Array]:
    return [jnp.asarray(start, np.int32) for start in (0, query, mask)]


def _merged(earlier: Found, later: Found, tiles: Tiles) -> Found:
    labels, distances = map(jnp.concatenate, zip(earlier, later, strict=True))
    closest, slots = nearest(distances, row_tags(jnp.ones((1, len(labels)), bool)), tiles.k, tiles.on_cpu)
    return pick(labels, slots), closest


find_from_host = jit(find_neighbours, _ON_CPU)  # which cannot be called under jit


@jit
def find_on_devices(*arguments: Any, mesh: Mesh, tiles: Tiles) -> Neighbours:
    """`find_neighbours` with a part for each device, along a first axis."""

    def find(geometry: Geometry, masks: MaskBlocks, n_blocks: int) -> Neighbours:
        found = find_neighbours(
            geometry, masks, n_blocks, lax.axis_index(AXIS), n_parts=mesh.size, tiles=tiles
        )
        return lax.all_gather(found, AXIS)

    whole = PartitionSpec()
    return jax.shard_map(find, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)(*arguments)
