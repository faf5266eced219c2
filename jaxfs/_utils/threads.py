"""One thread for each core. XLA runs a cache-sized program on a single core, and frees the GIL meanwhile."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TypeVar

import jax
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

R = TypeVar("R")
POOL_NAME = "jaxfs"
_CELLS_FOR_THREADS = 1_000_000

n_cores = cache(cpu_count)
_libraries = cache(ThreadpoolController)
_blas_lock = threading.RLock()  # or one thread would put back the limit that another had set


def submit(function: Callable[..., R], *arguments: object) -> Future[R]:
    """Run the function to its end on another thread, with the caller's default device."""
    device = jax.default_device.value

    def run() -> R:
        with jax.default_device(device):
            return jax.block_until_ready(function(*arguments))

    return _pool(os.getpid()).submit(run)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that is already shared among the cores, where BLAS's own threads would wait for each other."""
    with _blas_lock, _libraries().limit(limits=1, user_api="blas"):
        yield


def openmp_threads_for(n_cells: int) -> AbstractContextManager[object]:
    """scikit-learn's threads gain nothing on a small table, and crawl if the cores are busy."""
    return _libraries().limit(limits=1 if n_cells < _CELLS_FOR_THREADS else None, user_api="openmp")


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits a pool but not its threads. The spare one compiles."""
    return ThreadPoolExecutor(n_cores() + 1, thread_name_prefix=POOL_NAME)
