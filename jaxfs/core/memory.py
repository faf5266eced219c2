"""The masks that a run has proposed, and the move of a repeated proposal to a near one that is new.

The memory is a hash table of fixed size. A mask's two hashes are sums of random words, one pair for each unit
that it holds (Zobrist, 1970), so those of its neighbours cost an addition. One picks a bucket, and the other
is stored there. A new mask is mistaken for an old one with a chance of about 2e-9.
"""

from typing import NamedTuple

import jax.numpy as jnp
import jax.random as jr
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from jaxfs.core import keys
from jaxfs.core.algorithm import Key
from jaxfs.core.space import Space

MOST_MASKS = 2**18  # that the memory is sized for; a full bucket forgets its oldest
_FEWEST_MASKS = 2**13  # so that all the usual budgets share a program
_SLOTS, _LOAD = 16, 4  # of a bucket: its room, and the masks that it gets on average
_N_NEIGHBOURS = 32  # looked up in one move
_FEWEST_MOVES = 256

Hashes = UInt32[Array, "*masks 2"]
Bits = Bool[Array, "n u"]


class Memory(NamedTuple):
    hashes: UInt32[Array, "buckets slots"]  # 0 in an empty slot
    counts: Int[Array, " buckets"]

    @classmethod
    def empty(cls, capacity: int) -> "Memory":
        n_buckets = capacity // _LOAD
        return cls(jnp.zeros((n_buckets, _SLOTS), jnp.uint32), jnp.zeros(n_buckets, jnp.int32))

    def holds(self, hashes: Hashes) -> Bool[Array, "*masks"]:
        return (self.hashes[self._bucket(hashes)] == hashes[..., 1:] | 1).any(axis=-1)

    def added(self, hashes: UInt32[Array, "n 2"], wanted: Bool[Array, " n"]) -> "Memory":
        bucket = jnp.where(wanted, self._bucket(hashes), len(self.counts))
        n_earlier = jnp.tril(bucket[:, None] == bucket[None], -1).sum(axis=1, dtype=jnp.int32)
        slot = (self.counts[bucket] + n_earlier) % _SLOTS
        stored = self.hashes.at[bucket, slot].set(hashes[:, 1] | 1, mode="drop")
        return Memory(stored, self.counts.at[bucket].add(1, mode="drop"))

    def _bucket(self, hashes: Hashes) -> Int[Array, "*masks"]:
        return (hashes[..., 0] % len(self.counts)).astype(jnp.int32)


def capacity_for(budget: int) -> int:
    return min(max(_FEWEST_MASKS, 1 << (budget - 1).bit_length()), MOST_MASKS)


def without_repeats(
    key: Key,
    memory: Memory,
    masks: Bits,
    active: Bool[Array, " n"],
    space: Space,
    n_allowed: Int[Array, ""],
) -> tuple[Memory, Bits, Bool[Array, " n"]]:
    """Move each active mask that is known, or that an earlier row holds, until it is new.

    A move flips one bit: to a new and allowed neighbour if it finds one, and else at random, with repair.
    Rows for which no allowed mask is left become inactive.
    """
    (n_rows, n_units), n_seen = masks.shape, memory.counts.sum(dtype=jnp.int32)
    words = jr.bits(keys.wrap(jnp.zeros(2, jnp.uint32)), (n_units, 2), jnp.uint32)
    active &= jnp.cumsum(active) <= n_allowed - n_seen

    def checked(masks: Bits) -> tuple[Bits, Hashes, Bool[Array, " n"]]:
        hashes = jnp.stack(
            [jnp.where(masks, word[None], 0).sum(axis=1, dtype=jnp.uint32) for word in words.T], 1
        )
        is_copy = jnp.tril((hashes[:, None] == hashes[None]).all(axis=2) & active[None], -1).any(axis=1)
        return masks, hashes, active & (is_copy | memory.holds(hashes))

    def move(walk: tuple[Array, Bits, Hashes, Array]) -> tuple[Array, Bits, Hashes, Array]:
        n_moves, masks, hashes, repeated = walk
        unit_key, repair_key = jr.split(jr.fold_in(key, n_moves))
        first = jr.bits(unit_key, (n_rows, 1), jnp.uint32) >> 2
        units = (first.astype(jnp.int32) + jnp.arange(min(n_units, _N_NEIGHBOURS))[None]) % space.n_real
        held = jnp.take_along_axis(masks, units, axis=1)[..., None]
        near = hashes[:, None] + jnp.where(held, -words[units], words[units])
        # A neighbour that another row holds would draw the walk back again and again.
        is_taken = ((near[..., 1:] == hashes[None, None, :, 1]) & active[None, None]).any(axis=2)
        is_new = ~memory.holds(near) & ~is_taken
        choice = (is_new & space.allows_flips(masks, units)).argmax(axis=1, keepdims=True)
        flip = repeated[:, None] & (jnp.arange(n_units)[None] == jnp.take_along_axis(units, choice, axis=1))
        return n_moves + 1, *checked(space.repair(repair_key, masks ^ flip, jnp.zeros(n_units, bool)))

    # A random walk needs about as many moves as there are masks to find the last one. A row that has not
    # arrived after several times as many is scored as a repeat, so that the budget bounds the search. With
    # too many masks to count, a row is dropped after a short walk, and an iteration with none ends the run.
    is_counted = n_allowed <= MOST_MASKS
    most_moves = _FEWEST_MOVES + 8 * n_seen * is_counted
    start = jnp.int32(0), *checked(masks)
    _, masks, hashes, repeated = lax.while_loop(
        lambda walk: walk[3].any() & (walk[0] < most_moves), move, start
    )
    return memory.added(hashes, active & ~repeated), masks, active & (is_counted | ~repeated)
