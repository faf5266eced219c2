"""One thread for each core. XLA runs a cache-sized program on a single core, and frees the GIL meanwhile."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import jax
from joblib import cpu_count

R = TypeVar("R")
POOL_NAME = "jaxfs"

n_cores = cache(cpu_count)


def submit(function: Callable[..., R], *arguments: object) -> Future[R]:
    """Run the function to its end on another thread, with the caller's default device."""
    device = jax.default_device.value

    def run() -> R:
        with jax.default_device(device):
            return jax.block_until_ready(function(*arguments))

    return _pool(os.getpid()).submit(run)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits a pool but not its threads. The spare one compiles."""
    return ThreadPoolExecutor(n_cores() + 1, thread_name_prefix=POOL_NAME)
