"""A loop that NumPy and JAX share, so that one solver serves the evaluator and the host."""

from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
from jax import lax
from jaxtyping import Array

State = TypeVar("State")


def while_loop(
    goes_on: Callable[[State], np.bool_ | Array], step: Callable[[State], State], state: State
) -> State:
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state)):
        return lax.while_loop(goes_on, step, state)
    while goes_on(state):
        state = step(state)
    return state
