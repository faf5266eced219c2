"""What the checks against worked values give to an algorithm's functions."""

import jax.numpy as jnp
import numpy as np

from jaxfs.core.algorithm import Progress, Scored
from jaxfs.core.keys import run_key

KEY = run_key(np.uint32(0), 0)


def at(iteration, of=100):
    return Progress(*map(jnp.float32, (iteration, of, iteration / of)))


def scored(masks, fitness):
    masks = jnp.asarray(masks, bool)
    return Scored(masks, masks, jnp.broadcast_to(jnp.float32(fitness), masks.shape[:1]))
