"""Random keys whose draws are a hash of a counter.

On a wide table, threefry's draws cost more than scoring the masks that they make. These keys work with
all of `jax.random` but `poisson`, and run and compile several times faster. They are not for cryptography.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.random import define_prng_impl
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray, UInt32

Words = UInt32[Array, " 2"]

# Odd and otherwise arbitrary: a multiplier, and the steps between the keys of a split and of a fold.
_MULTIPLIER, _SPLIT, _FOLD = np.uint32(0x2545F491), np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)


def run_key(seed: UInt32[Array, ""], run: Array) -> PRNGKeyArray:
    """A run's key depends on the seed and on its own number alone."""
    return jax.random.fold_in(jax.random.key(seed, impl=_COUNTER_HASH), run)


def check_key(key: object) -> Array:
    if isinstance(key, Array | np.ndarray) and (key.shape, key.dtype) == ((2,), np.uint32):
        return jax.random.wrap_key_data(jnp.asarray(key), impl="threefry2x32")
    if isinstance(key, Array) and not key.shape and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
        return key
    raise ValueError(f"Expected one key, such as jax.random.key(0), not {key!r}. jax.vmap takes many.")


def from_any(key: Array) -> PRNGKeyArray:
    """From any key of JAX's. `jax.random.key(seed)` gives the first run of that seed."""
    run, seed = jax.random.key_data(key)[:2]
    return run_key(seed, run)


def wrap(words: Words) -> PRNGKeyArray:
    return jax.random.wrap_key_data(words, impl=_COUNTER_HASH)


def below(key: PRNGKeyArray, shape: tuple[int, ...], limit: ArrayLike) -> Int[Array, "*shape"]:
    """Whole numbers from 0. `jax.random.randint` is exact for larger limits, but takes four more kernels."""
    return (jax.random.bits(key, shape, np.uint32) % jnp.maximum(limit, 1).astype(np.uint32)).astype(np.int32)


# The hash is written in `lax`, which traces and lowers several times faster than NumPy's operators do.
def _xorshift(x: Array, bits: int) -> Array:
    return lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(bits)))


def _hash(key: Words, counter: Array) -> Array:
    """Three rounds, with the constants of MurmurHash3's finaliser (Appleby, 2011)."""
    low, high = jnp.unstack(key)
    x = _xorshift(lax.mul(lax.bitwise_xor(counter, low), _SPLIT), 16)
    x = _xorshift(lax.mul(lax.add(x, high), np.uint32(0x85EBCA6B)), 13)
    return _xorshift(lax.mul(x, np.uint32(0xC2B2AE35)), 16)


def _counters(shape: tuple[int, ...]) -> Array:
    return lax.reshape(lax.iota(np.uint32, math.prod(shape)), shape)


def _derive(key: Words, step: np.uint32, counter: Array) -> UInt32[Array, "*shape 2"]:
    """Word by word, so that XLA needs no kernel for it. Each draw hashes the two words well enough."""
    shape, mixed = (*counter.shape, 2), lax.mul(_xorshift(key, 15), _MULTIPLIER)
    offsets = lax.broadcast_in_dim(lax.mul(lax.add(counter, np.uint32(1)), step), shape, range(counter.ndim))
    return lax.add(lax.broadcast(mixed, counter.shape), offsets)


def _seed(seed: Array) -> Words:
    return _hash(jnp.stack([seed.astype(jnp.uint32), _FOLD]), lax.mul(_counters((2,)), _MULTIPLIER))


def _split(key: Words, shape: tuple[int, ...]) -> UInt32[Array, "*shape 2"]:
    return _derive(key, _SPLIT, _counters(shape))


def _fold_in(key: Words, data: Array) -> Words:
    return _derive(key, _FOLD, jnp.asarray(data, jnp.uint32))


def _random_bits(key: Words, width: int, shape: tuple[int, ...]) -> Array:
    if width == 64:
        return lax.bitcast_convert_type(_hash(key, _counters((*shape, 2))), jnp.uint64)
    return _hash(key, _counters(shape)).astype(f"uint{width}")


_COUNTER_HASH = define_prng_impl(
    key_shape=(2,),
    seed=_seed,
    split=_split,
    random_bits=_random_bits,
    fold_in=_fold_in,  # type: ignore[arg-type]
    name="jaxfs_counter_hash",
    tag="jaxfs",
)
