"""The neighbours of one query at a time, which suits a CPU from about 500 to 2,000 references.

One query then fills the cache. The references lie along the fast axis in place of the masks, so that every
loop is long, and a query takes half the kernels.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from jaxfs.objectives.knn.distances import Dense, Geometry, squared_differences
from jaxfs.objectives.knn.nearest import BlockNearest, Nearest, interleaved, nearest_of_interleaved

# The first would split each minimum into three kernels, and the second share a kernel among busy cores.
# They only affect speed, and XLA ignores a name that it does not know.
COMPILER_OPTIONS = {"xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner"}


def one_query_search(geometry: Geometry, masks: Dense, k: int) -> Callable[[Array], BlockNearest]:
    columns = lax.optimization_barrier(interleaved(geometry.references).T)
    units, trains = interleaved(geometry.reference_unit), interleaved(geometry.trains.T).T
    is_spare = jnp.arange(len(columns))[:, None] == len(columns) - 1

    def search(query: Int[Array, ""]) -> BlockNearest:
        fold, row, unit = geometry.query_fold[query], geometry.query_row[query], geometry.query_unit[query]
        bar = jnp.where(trains[fold] & (units != unit), jnp.float32(0), jnp.float32(jnp.inf))
        point = [geometry.values[row], *(field[fold] for field in (geometry.weight, *geometry.limits))]
        bar, *point = lax.optimization_barrier((bar, *point))
        squares = squared_differences(geometry.cap[:, None], columns, *(each[:, None] for each in point))
        squares = jnp.where(is_spare, bar[None], squares)

        def of_block(block: Array) -> Nearest:
            distances = jnp.dot(masks.factors[block], squares, precision="highest")
            return nearest_of_interleaved(lax.bitcast_convert_type(distances, jnp.uint32), k)

        return of_block

    return search
