"""The k smallest entries in every column of a distance matrix, ties going to the earlier row.

Non-negative floats order as their bit patterns do. With the sign shifted out and a row's number in the lowest
10 bits, a plain integer minimum finds a distance and its row at once, for all columns in vector lanes. That
costs 6e-5 of a distance, within the evaluator's margin of 1e-4.
"""

from collections.abc import Sequence
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Shaped, UInt32

from jaxfs._utils.sizes import ceil_div, round_up

MAX_ROWS = 2**10
GROUP = 8
_ROW_BITS, _LAST = np.uint32(MAX_ROWS - 1), ~np.uint32(0)
_MOST_IN_A_PASS = 5  # keys: with more, a group of rows would be too much to unroll
# A CPU's compiler vectorises a reduction across its lanes only if it can unroll it whole. It does that for up
# to about 100 minima and maxima, and beyond them the reduction takes ten times as long.
_MOST_UNROLLED = 80
# From 32 on, a GPU's threads would share a reduction, and XLA would first write all its inputs to memory.
_MOST_IN_A_THREAD = 31

Keys = UInt32[Array, "rows queries width"]
Nearest = tuple[UInt32[Array, "k queries width"], UInt32[Array, "k queries width"]]
Sorted = Sequence[Array]  # the least, the second least, and so on


def row_tags(allowed: Bool[Array, "queries rows"]) -> UInt32[Array, "queries rows"]:
    """For `nearest`: each row's number, and bits that put it last where it is not allowed."""
    rows = lax.broadcasted_iota(np.uint32, allowed.shape, 1) & _ROW_BITS
    return lax.optimization_barrier(lax.select(allowed, rows, rows | ~_ROW_BITS))


def nearest(distances: Keys, tags: UInt32[Array, "#queries rows"], k: int, on_cpu: bool) -> Nearest:
    """The k smallest distances (float32 bit patterns) and their rows, nearest first."""
    tags = tags.T[:, :, None]
    if 2 * k > MAX_ROWS:  # so two tiles' neighbours could not be numbered
        inverted, rows = lax.top_k(~(distances | (tags & ~_ROW_BITS)), k, axis=0)
        return ~inverted, rows.astype(np.uint32)
    assert len(distances) <= MAX_ROWS
    # At least two, since XLA would join the steps of a plain minimum into one that it cannot unroll.
    size = max(2, even_part(k, _MOST_IN_A_PASS))

    def keys() -> Keys:
        return ((distances << 1) & ~_ROW_BITS) | tags

    def next_pass(floor: Keys, _: None) -> tuple[Keys, Keys]:
        # Keys already taken are below the floor, so the subtraction wraps them round to the top.
        least = _least(keys() - floor, size, on_cpu) + floor
        return least[-1:] + 1, least

    if size >= k:
        least = _least(keys(), size, on_cpu)[:k]
    else:
        least = lax.scan(next_pass, jnp.zeros_like(distances[:1]), length=ceil_div(k, size))[1]
        least = least.reshape(-1, *distances.shape[1:])[:k]
    return (least & ~_ROW_BITS) >> 1, least & _ROW_BITS


def pick(
    values: Shaped[Array, "rows queries width"], rows: UInt32[Array, "picked queries width"]
) -> Shaped[Array, "picked queries width"]:
    """`take_along_axis`, as the flat gather that XLA compiles best."""
    lanes = jnp.arange(values[0].size, dtype=np.uint32).reshape(1, *values.shape[1:])
    return values.ravel().at[rows * lanes.size + lanes].get(mode="promise_in_bounds")


def even_part(total: int, limit: int, multiple: int = 1) -> int:
    """The size of equal parts, each about `limit` or less, that cover `total`."""
    return round_up(ceil_div(total, ceil_div(total, limit)), multiple)


def _least(keys: Keys, k: int, on_cpu: bool) -> Keys:
    """A reduction whose state is the k least keys so far, which reads each key once."""
    lists: Sorted = [keys]
    merge, n_operations = _insert, 2 * k - 1
    while (n_lists := len(lists[0])) > 1:
        most = min(GROUP, _MOST_UNROLLED // n_operations) if on_cpu else _MOST_IN_A_THREAD
        together = even_part(n_lists, most)
        padding = (0, -n_lists % together, 0), (0, 0, 0), (0, 0, 0)
        lists = [lax.pad(each, _LAST, padding).reshape(-1, together, *keys.shape[1:]) for each in lists]
        lists += [lax.full_like(lists[0], _LAST)] * (k - len(lists))
        lists = lax.reduce(lists, [_LAST] * k, merge, (1,))
        merge, n_operations = _merge, k + 2 * len(_bitonic_pairs(k))
    return lax.concatenate(lists, 0)


def _insert(first: Sorted, second: Sorted) -> Sorted:
    """`_merge` in a form that shrinks to 2k - 1 operations if the compiler sees that a list has one key."""
    return [
        reduce(lax.min, [first[i], second[i], *map(lax.max, first[:i], reversed(second[:i]))])
        for i in range(len(first))
    ]


def _merge(first: Sorted, second: Sorted) -> Sorted:
    """The lesser half of two lists is a rise and a fall, which Batcher's bitonic network sorts."""
    least = list(map(lax.min, first, reversed(second)))
    for i, j in _bitonic_pairs(len(least)):
        least[i], least[j] = lax.min(least[i], least[j]), lax.max(least[i], least[j])
    return least


def _bitonic_pairs(k: int) -> list[tuple[int, int]]:
    """The network for a power of two, less the places before the list, which would never move."""
    gaps = [2**power for power in reversed(range((k - 1).bit_length()))]
    return [(j - gap, j) for gap in gaps for j in range(gap, k) if not (k - 1 - j) & gap]
