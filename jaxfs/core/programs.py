"""`jax.jit` with a bound on the programs that a process keeps.

JAX holds a function's programs for as long as the function lives, at about 7 MB each on a CPU. So every set
of shapes gets a function of its own here, and the least recently used of those are dropped.
"""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, update_wrapper, wraps
from typing import TypeVar

import jax
import numpy as np

MAX_PROGRAMS = 96

R = TypeVar("R")

_lock = threading.Lock()  # or two threads would each make the function, and each compile it


def jit(function: Callable[..., R]) -> Callable[..., R]:
    """Positional arguments are traced, and keyword arguments are static."""

    @wraps(function)
    def call(*arguments: object, **static: Hashable) -> R:
        with _lock:
            program = _program(function, signature(arguments), tuple(static.items()))
        return program(*arguments)

    return call


def signature(tree: object) -> Hashable:
    """Equal for pytrees that one program serves."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, *map(np.shape, leaves)


@lru_cache(MAX_PROGRAMS)
def _program(
    function: Callable[..., R], shapes: Hashable, static: tuple[tuple[str, object], ...]
) -> Callable[..., R]:
    return jax.jit(update_wrapper(partial(function, **dict(static)), function))
