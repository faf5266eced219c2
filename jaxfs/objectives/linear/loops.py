"""Loops that NumPy and JAX share, so that one solver serves the evaluator and the host.

At each turn of a `while_loop`, a GPU waits for the host to read the condition. In a `fori_loop` it does not.
"""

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
    if _is_in_jax(state):
        return lax.while_loop(goes_on, step, state)
    while goes_on(state):
        state = step(state)
    return state


def fori_loop(count: int, step: Callable[[int, State], State], state: State) -> State:
    if _is_in_jax(state):
        return lax.fori_loop(0, count, step, state)
    for turn in range(count):
        state = step(turn, state)
    return state


def _is_in_jax(state: object) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state))
