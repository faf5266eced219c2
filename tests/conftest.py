import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from jaxfs._utils import threads

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

# Optimising takes far longer than these small programs run. With XLA_FLAGS set, they compile as users' do.
if "XLA_FLAGS" not in os.environ:
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"
    jax.config.update("jax_disable_most_optimizations", True)
    if jax.__version_info__ < (0, 11):  # later versions lack the first
        flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
        os.environ["XLA_FLAGS"] = flags

# The workers inherit these. With a worker for each core, a library's further threads would only wait.
for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.setdefault(name, "1")

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"


@pytest.fixture(scope="session", autouse=True)
def shared_programs(tmp_path_factory):
    """Compiling takes most of the time, so the workers and subprocesses of one run share a cache."""
    own = tmp_path_factory.getbasetemp()
    run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    cache = {
        "jax_compilation_cache_dir": str(run / "programs"),
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_traceback_in_locations_limit": 0,  # pytest's deep stacks slow the lowering
    }
    gc.freeze()  # or every collection would walk the imported modules
    gc.set_threshold(50_000)
    for name, value in cache.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture
def compilations():
    """A list that gains an entry each time JAX needs a new program, be it compiled or read from the cache."""
    threads._pool(os.getpid()).shutdown()  # where an earlier test may still be compiling
    threads._pool.cache_clear()
    seen = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def public_table():
    def find(name):
        return next(TABLES.glob(f"{name}.csv*"), None) or pytest.skip(f"{name} is not in {TABLES}")

    return find
