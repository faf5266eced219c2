from pathlib import Path

import jax
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"


@pytest.fixture
def compilations():
    """A list that gains an entry each time XLA compiles."""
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
