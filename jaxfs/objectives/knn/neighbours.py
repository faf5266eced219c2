"""Each query row's k neighbours under every mask, tile by tile."""

from functools import partial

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

# The first two keep XLA from splitting a reduction, and from sharing a kernel among busy cores. The last lets
# it use AVX-512, where there is that. None of them changes a result.
_ON_CPU = {
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}

_get = partial(lax.dynamic_slice, allow_negative_indices=False)
_put = partial(lax.dynamic_update_slice, allow_negative_indices=False)


def find_neighbours(
    geometry: Geometry, masks: MaskBlocks, n_blocks: int | None, part: int, *, n_parts: int, tiles: Tiles
) -> Neighbours:
    """Neighbours for every `n_parts`-th tile of queries, under the first `n_blocks` blocks of masks.

    With `n_blocks=None`, padding is searched too: a GPU runs loops of a known length without the host.
    """
    n_references, room, k = len(geometry.references), len(jax.tree.leaves(masks)[0]), tiles.k
    count = np.int32(room) if n_blocks is None else n_blocks
    blocks = (
        masks
        if isinstance(masks, tuple)
        else Dense(jnp.asarray(masks), count, tiles.columns, tiles.tensor_cores)
    )
    shape, is_divided, zero = (k, tiles.queries, tiles.width), tiles.references < n_references, np.int32(0)

    def visit_queries(turn: Array, found: Neighbours) -> Neighbours:
        queries = (part + turn * n_parts) * tiles.queries + jnp.arange(tiles.queries, dtype=np.int32)
        queries, top = jnp.minimum(queries, len(geometry.query_row) - 1), turn * tiles.queries

        def visit_references(step: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
            pairs = pair_up(geometry, queries, step * tiles.references, tiles.references)
            distances, tags = (
                blocks.measure(geometry, pairs),
                lax.optimization_barrier(row_tags(pairs.allowed)),
            )

            def visit_block(block: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
                closest, rows = nearest(distances(block).view(np.uint32), tags, k, tiles.on_cpu)
                labels = take(geometry.label, rows + pairs.start.astype(np.uint32))
                corners = (zero, top, block * tiles.width), (zero, zero, block * tiles.width)
                if is_divided:
                    earlier = [
                        _get(each, corner, shape) for each, corner in zip(so_far, corners, strict=True)
                    ]
                    both = row_tags(jnp.ones((1, 2 * k), bool))
                    closest, slots = nearest(jnp.concatenate([earlier[1], closest]), both, k, tiles.on_cpu)
                    labels = pick(jnp.concatenate([earlier[0], labels]), slots)
                return _put(so_far[0], labels, corners[0]), _put(so_far[1], closest, corners[1])

            return lax.fori_loop(zero, count, visit_block, so_far)

        n_steps = ceil_div(
            np.int32(n_references) if n_blocks is None else geometry.n_references, tiles.references
        )
        start = found.labels, jnp.full((k, tiles.queries, room * tiles.width), ~np.uint32(0))
        labels, closest = (
            lax.fori_loop(zero, n_steps, visit_references, start)
            if is_divided
            else visit_references(zero, start)
        )
        return Neighbours(
            labels, _put(found.distances, closest, (zero, top, zero)) if tiles.with_distances else None
        )

    n_turns = ceil_div(len(geometry.query_row), tiles.queries * n_parts)
    n_real = ceil_div(geometry.n_queries - part * tiles.queries, tiles.queries * n_parts)
    blank = partial(jnp.zeros, (k, n_turns * tiles.queries, room * tiles.width))
    nothing = Neighbours(blank(geometry.label.dtype), blank(np.uint32) if tiles.with_distances else None)
    return lax.fori_loop(zero, np.int32(n_turns) if n_blocks is None else n_real, visit_queries, nothing)


find_from_host = jit(find_neighbours, _ON_CPU)  # which cannot be called under jit


@jit
def find_on_devices(*arguments: object, mesh: Mesh, tiles: Tiles) -> Neighbours:
    """`find_neighbours` with a part for each device, along a first axis."""

    def find(*arguments: object) -> Neighbours:
        found = find_neighbours(*arguments, lax.axis_index(AXIS), n_parts=mesh.size, tiles=tiles)
        return lax.all_gather(found, AXIS)

    whole = PartitionSpec()
    return jax.shard_map(find, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)(*arguments)
