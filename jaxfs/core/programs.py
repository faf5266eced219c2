"""`jax.jit` with a bound on the programs that a process keeps.

JAX holds a function's programs for as long as the function lives, at about 7 MB each on a CPU. So every set
of shapes gets a function of its own here, and the least recently used of those are dropped.

On a CPU most of the time of compiling goes to LLVM, a few milliseconds for each kernel. So deriving a random
key takes no kernel of its own, the steps ask for XLA's quicker emitters, and a small search over bits is not
optimised at all. A test holds the steps' counts of operations.
"""

import threading
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial, update_wrapper, wraps
from typing import TypeVar

import jax
import numpy as np

from jaxfs.core.evaluator import is_traced

MAX_PROGRAMS = 96

R = TypeVar("R")
Options = Mapping[str, object]
Items = tuple[tuple[str, object], ...]

_lock = threading.Lock()  # or two threads would each make the function, and each compile it


def jit(
    function: Callable[..., R], compiler_options: Options | Callable[..., Options] | None = None
) -> Callable[..., R]:
    """Positional arguments are traced, and keyword arguments are static.

    The options may be a function of the positional arguments. Within another program they do not apply.
    """

    @wraps(function)
    def call(*arguments: object, **static: Hashable) -> R:
        options = compiler_options(*arguments) if callable(compiler_options) else compiler_options or {}
        options = {} if options and is_traced(arguments) else options
        with _lock:
            program = _program(function, signature(arguments), tuple(static.items()), tuple(options.items()))
        return program(*arguments)

    return call


def quick_to_compile(optimised: bool = True) -> dict[str, object]:
    """Options for a CPU's program of many small kernels, each of which costs LLVM milliseconds.

    XLA's older emitters take half the time, as long as JAX has them. Without optimising, it takes a fifth,
    but runs three times slower, and rounds a product and a sum apart where it would have fused them.
    The two passes would drop the barriers that keep XLA from computing an array twice, and split each sum.
    """
    if jax.default_backend() != "cpu":
        return {}
    older = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
    passes = {"xla_disable_hlo_passes": "cse_barrier_expander,tree_reduction_rewriter"}
    return {**older, **passes, **({} if optimised else {"xla_backend_optimization_level": 0})}


def signature(tree: object) -> Hashable:
    """Equal for pytrees that one program serves."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, *map(np.shape, leaves)


@lru_cache(MAX_PROGRAMS)
def _program(function: Callable[..., R], shapes: Hashable, static: Items, options: Items) -> Callable[..., R]:
    bound = update_wrapper(partial(function, **dict(static)), function)
    return jax.jit(bound, compiler_options=dict(options) or None)
