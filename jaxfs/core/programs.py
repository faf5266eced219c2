"""`jax.jit` with a bound on the programs that a process keeps.

JAX holds a function's programs for as long as the function lives, at about 7 MB each on a CPU. So every set
of shapes gets a function of its own here, and the least recently used of those are dropped.
"""

import threading
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial, update_wrapper, wraps
from typing import TypeVar

import jax
import numpy as np

MAX_PROGRAMS = 96

R = TypeVar("R")
Items = tuple[tuple[str, object], ...]

_lock = threading.Lock()  # or two threads would each make the function, and each compile it


def jit(function: Callable[..., R], compiler_options: Mapping[str, str] | None = None) -> Callable[..., R]:
    """Positional arguments are traced, and keyword arguments are static."""
    options = tuple((compiler_options or {}).items())

    @wraps(function)
    def call(*arguments: object, **static: Hashable) -> R:
        with _lock:
            program = _program(function, signature(arguments), tuple(static.items()), options)
        return program(*arguments)

    return call


def signature(tree: object) -> Hashable:
    """Equal for pytrees that one program serves."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, *map(np.shape, leaves)


@lru_cache(MAX_PROGRAMS)
def _program(function: Callable[..., R], shapes: Hashable, static: Items, options: Items) -> Callable[..., R]:
    bound = update_wrapper(partial(function, **dict(static)), function)
    return jax.jit(bound, compiler_options=dict(options) or None)
