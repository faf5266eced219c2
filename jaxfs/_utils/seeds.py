"""Every form of `random_state` to one whole number."""

import jax
import numpy as np
from sklearn.utils import check_random_state

from jaxfs.core.checks import check_count
from jaxfs.core.keys import check_key

Seed = int | np.random.RandomState | np.random.Generator | jax.Array | None


def resolve_seed(random_state: Seed) -> int:
    """A whole number is the seed itself; None or a NumPy generator draws one, and a JAX key gives one."""
    if isinstance(random_state, jax.Array):
        high, low = jax.random.key_data(check_key(random_state)).tolist()[:2]
        return int(low ^ high * 0x9E3779B9 % 2**32)  # so that jax.random.key(n) is the seed n
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))
    if check_count("random_state", random_state, minimum=0) >= 2**32:
        raise ValueError(f"random_state must be below 2**32, not {random_state}.")
    return int(random_state)
