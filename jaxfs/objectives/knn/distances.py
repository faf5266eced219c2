"""The squared distances within a tile of row pairs, under blocks of masks.

Squared distance is linear in the mask, so the distances under a block of masks are one product:
[pairs, columns] squared differences times [columns, masks]. No term is negative, so nothing cancels, unlike
in the usual expansion through a Gram matrix. Masks that hold few of a wide table's columns are listed
instead, and each sums its own columns alone. Either way, other masks have no part in a mask's rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Integer

CHUNK = 8  # listed columns that are added in one pass

ByQuery = Float[Array, "q c"]
BlockDistances = Callable[[Array], Float[Array, "references queries width"]]


@jax.tree_util.register_static
@dataclass(frozen=True)
class Metric:
    """A Manhattan distance is linear in the mask too, with absolute differences in place of the squares."""

    power: int = 2


class Geometry(NamedTuple):
    """The rows to measure between. A wide table's last column is zeros, with which lists are padded."""

    references: Float[Array, "n d"]  # every row that some fold trains on, shuffled
    label: Integer[Array, " n"]  # what is reported of a neighbour: its class, or in regression its number
    reference_unit: Int[Array, " n"]  # rows of one unit are never each other's neighbours
    trains: Bool[Array, "folds n"]
    values: Float[Array, "rows d"]  # every row that some fold tests on
    query_row: Int[Array, " q"]  # a row of `values`, once for each fold that tests on it
    query_unit: Int[Array, " q"]
    query_fold: Int[Array, " q"]
    weight: Float[Array, "folds d"]  # of squared differences; 1 unless each fold has its own scaling
    limits: tuple[Float[Array, "folds d"], ...]  # low and high, if each fold has its own clipping
    cap: Float[Array, " d"]  # 1 for a nominal column, whose codes are whole numbers, else infinity
    n_queries: Int[Array, ""]  # these two are before padding
    n_references: Int[Array, ""]
    metric: Metric


class Pairs(NamedTuple):
    """A tile."""

    start: Int[Array, ""]  # the first of the references
    rows: Int[Array, " queries"]  # of `Geometry.values`
    folds: Int[Array, " queries"]
    allowed: Bool[Array, "queries references"]  # whether a reference may be a query's neighbour

    @property
    def shape(self) -> tuple[int, ...]:
        return self.allowed.shape[::-1]


class Dense(NamedTuple):
    """Blocks of any masks."""

    masks: Bool[Array, "blocks width d"]
    n_blocks: Int[ArrayLike, ""]
    step: int  # columns in one product
    in_bfloat16: bool

    def measure(self, geometry: Geometry, pairs: Pairs) -> BlockDistances:
        """All blocks share the tile's squared differences. A wide table's come a cacheful at a time."""
        n_blocks, width, n_columns = self.masks.shape

        def over_columns(first: Int[ArrayLike, ""]) -> BlockDistances:
            squares = _squares(geometry, pairs, first, self.step).reshape(-1, self.step)
            terms = bfloat16_terms(squares) if self.in_bfloat16 else squares

            def distances(block: Array) -> Array:
                factors = at(at(self.masks, block, 1)[0], first, self.step, axis=1)
                factors = jnp.tile(factors, 3) if self.in_bfloat16 else factors
                return product(terms, factors).reshape(*pairs.shape, width)

            return distances

        if self.step == n_columns:
            return over_columns(0)

        def add_columns(i: Array, totals: Array) -> Array:
            distances = over_columns(i * self.step)

            def add_block(block: Array, totals: Array) -> Array:
                # The barrier lets XLA add in place, where it would copy the totals to the product and back.
                total = at(totals, block, 1) + lax.optimization_barrier(distances(block)).reshape(1, -1)
                return lax.dynamic_update_slice_in_dim(totals, total, block, 0, allow_negative_indices=False)

            return lax.fori_loop(0, self.n_blocks, add_block, totals)

        nothing = jnp.zeros((n_blocks, pairs.allowed.size * width), jnp.float32)
        totals = lax.fori_loop(0, n_columns // self.step, add_columns, nothing)
        return lambda block: at(totals, block, 1).reshape(*pairs.shape, width)


class Listed(NamedTuple):
    """Blocks of masks as the numbers of their columns, padded with the spare one."""

    columns: Int[ArrayLike, "blocks chunks CHUNK width"]
    n_chunks: Int[ArrayLike, " blocks"]

    def measure(self, geometry: Geometry, pairs: Pairs) -> BlockDistances:
        columns, n_chunks = map(jnp.asarray, self)

        def distances(block: Array) -> Array:
            def add_chunk(chunk: Array, total: Array) -> Array:
                for column in zip(*look_up(geometry, pairs, columns[block, chunk]), strict=True):
                    total += squares_of(geometry.metric, *column)
                return total

            start = jnp.zeros((*pairs.shape, columns.shape[-1]), jnp.float32)
            return lax.fori_loop(0, n_chunks[block], add_chunk, start)

        return distances


class Flips(NamedTuple):
    """One mask, with each bit in turn flipped. A block flips a run of consecutive columns."""

    columns: Int[ArrayLike, "blocks width"]
    mask: Bool[ArrayLike, " d"]

    def measure(self, geometry: Geometry, pairs: Pairs) -> BlockDistances:
        """Subtracting a column cancels digits only if it is most of the total. That rest is summed apart."""
        mask, width = jnp.asarray(self.mask), np.shape(self.columns)[1]
        squares = _squares(geometry, pairs, 0, len(mask))
        total = product(squares, mask)[..., None]
        minor = jnp.where(2 * squares > total, 0, squares)
        rest = product(minor, mask)[..., None]
        flipped = jnp.where(
            mask[None, None], jnp.where(2 * squares > total, rest, total - squares), total + squares
        )
        # Wider than a block, or XLA would drop the slice, and work all this out while it ranks.
        flipped = jnp.pad(flipped, ((0, 0), (0, 0), (0, max(0, width + CHUNK - len(mask)))))
        return lambda block: at(flipped, jnp.asarray(self.columns)[block, 0], width, axis=-1)


class Unions(NamedTuple):
    """A block is one context, joined with each of the parts."""

    contexts: Bool[ArrayLike, "blocks d"]
    parts: Bool[ArrayLike, "width d"]

    def measure(self, geometry: Geometry, pairs: Pairs) -> BlockDistances:
        squares = _squares(geometry, pairs, 0, len(geometry.cap))
        of_contexts = product(squares, jnp.resize(self.contexts, np.shape(self.parts)))
        of_parts = product(squares, jnp.asarray(self.parts))
        return lambda block: lax.dynamic_index_in_dim(of_contexts, block, axis=-1) + of_parts


def at(values: Array, start: Int[ArrayLike, ""], size: int, axis: int = 0) -> Array:
    """A slice. JAX's own would check the start, which is more to compile."""
    return lax.dynamic_slice_in_dim(values, start, size, axis % values.ndim, allow_negative_indices=False)


def take(values: Array, rows: Integer[Array, "..."]) -> Array:
    return values.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def pair_up(
    geometry: Geometry, queries: Int[Array, " queries"], first: Int[ArrayLike, ""], size: int
) -> Pairs:
    """With up to `size` references from the `first` on. The last tile may reach back, for its size."""
    start = jnp.minimum(first, len(geometry.references) - size)
    folds = take(geometry.query_fold, queries)
    allowed = (
        (start + jnp.arange(size, dtype=np.int32) >= first)[None]
        & take(at(geometry.trains, start, size, axis=1), folds)
        & (at(geometry.reference_unit, start, size)[None] != take(geometry.query_unit, queries)[:, None])
    )
    return Pairs(start, take(geometry.query_row, queries), folds, allowed)


def product(squares: Float[Array, "*pairs d"], masks: Bool[Array, "*p d"]) -> Float[Array, "..."]:
    """A GPU's default for float32 is TF32, whose 10 bits would pick other neighbours."""
    return jnp.inner(
        squares, masks.astype(squares.dtype), precision="highest", preferred_element_type=jnp.float32
    )


def bfloat16_terms(values: Float[Array, "*pairs d"]) -> Float[Array, "*pairs 3*d"]:
    """Three terms of 8 bits that add up to each float32 exactly, for tensor cores. Masks need only one."""
    terms = []
    for _ in range(3):
        leading = lax.bitcast_convert_type(values, jnp.uint32) & np.uint32(0xFFFF0000)
        terms.append(lax.bitcast_convert_type(leading, jnp.float32))
        values = jnp.where(values == terms[-1], 0, values - terms[-1])  # which spares infinity
    return jnp.concatenate(terms, axis=-1).astype(jnp.bfloat16)


def _squares(
    geometry: Geometry, pairs: Pairs, first: Int[ArrayLike, ""], size: int
) -> Float[Array, "references queries size"]:
    """In `size` columns from the `first` on."""
    own = partial(at, start=first, size=size, axis=-1)
    scaling = [take(own(field), pairs.folds) for field in (geometry.weight, *geometry.limits)]
    # Unless they are stacked, XLA repeats these look-ups for every pair, and stops vectorising.
    by_query = lax.optimization_barrier(jnp.stack([take(own(geometry.values), pairs.rows), *scaling]))
    references = own(at(geometry.references, pairs.start, pairs.shape[0]))
    return squares_of(geometry.metric, own(geometry.cap), references, *by_query)


def look_up(geometry: Geometry, pairs: Pairs, columns: Int[Array, "c width"]) -> tuple[Array, ...]:
    """The arrays for `squares_of`, for each row of `columns`."""
    rows = pairs.start + jnp.arange(pairs.shape[0], dtype=np.int32)
    cap, references = geometry.cap[columns], _cells(geometry.references, rows, columns)
    points = _cells(geometry.values, pairs.rows, columns)
    scaling = [_cells(field, pairs.folds, columns) for field in (geometry.weight, *geometry.limits)]
    return lax.optimization_barrier((cap, references, points, *scaling))


def squares_of(
    metric: Metric,
    cap: Float[Array, " c"],
    rows: Float[Array, "n c"],
    points: ByQuery,
    weight: ByQuery,
    *limits: ByQuery,
) -> Float[Array, "n q c"]:
    ends = rows[:, None], points[None]
    first, second = (jnp.clip(end, *(each[None] for each in limits)) if limits else end for end in ends)
    squares = ((first - second) ** 2 if metric.power == 2 else abs(first - second)) * weight[None]
    return jnp.where(
        squares < cap[None, None], squares, cap[None, None]
    )  # `minimum` would also check for NaN


def _cells(table: Array, rows: Int[Array, " n"], columns: Int[Array, "c width"]) -> Float[Array, "c n width"]:
    """As the flat gather that XLA compiles best."""
    positions = rows[None, :, None] * table.shape[1] + columns[:, None]
    return table.ravel().at[positions.astype(jnp.uint32)].get(mode="promise_in_bounds")
