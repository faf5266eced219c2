"""Numbers of any size, brought to where their squares neither overflow nor vanish."""

import numpy as np
from jaxtyping import Float


def units_of(values: Float[np.ndarray, "n *d"]) -> Float[np.ndarray, " *d"]:
    """For each column, a power of two near its largest size. Dividing by that loses no digit."""
    return np.ldexp(1.0, np.frexp(np.fmax.reduce(np.abs(values), initial=0))[1] - 1)
