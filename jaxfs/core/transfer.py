"""Transfer functions, which turn real positions or velocities into bits.

S1 to S4 and V1 to V4 are numbered as by Mirjalili and Lewis (2013); U is from Mirjalili et al. (2020).
An S function gives the chance that a bit is set. A V or U function gives the chance that it flips.

Three more are for real-valued algorithms alone. "write_back" is S2, after which the bits replace the
position (Braik et al., 2023). "x" is the X-shaped procedure of `algorithms.x_shaped`. Under "angle" a
position has four coordinates, whatever the table's width (Pampará, Engelbrecht and Franken, 2006).

A new transfer brings its box, unless you give `low` or `high`: ±6 for the S functions and `x`, 0 to 1 for
`write_back`, and otherwise ±1. The transfer alone can decide a comparison, so give all rivals the same one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import jax.random as jr
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jaxfs.core.checks import check_name

CURVES: dict[str, Callable[[Array], Array]] = {
    "s1": lambda z: jax.nn.sigmoid(2 * z),
    "s2": jax.nn.sigmoid,
    "s3": lambda z: jax.nn.sigmoid(z / 2),
    "s4": lambda z: jax.nn.sigmoid(z / 3),
    "v1": lambda z: jnp.abs(jax.lax.erf(z * math.sqrt(math.pi) / 2)),
    "v2": lambda z: jnp.abs(jnp.tanh(z)),
    "v3": lambda z: jnp.abs(z) / jnp.hypot(1, z),
    "v4": lambda z: jnp.abs(2 / math.pi * jnp.arctan(math.pi * z / 2)),
    "u": lambda z: jnp.minimum(1, 2 * jnp.abs(z) ** 1.5),
}
FOR_POSITIONS = ("write_back", "x", "angle")


def angle_modulation(genes: Float[Array, "n #d 4"], points: Float[Array, " d"]) -> Bool[Array, "n d"]:
    a, b, c, d = jnp.moveaxis(genes, -1, 0)
    angle = 2 * math.pi * (points[None] - a)
    return jnp.sin(angle * b * jnp.cos(angle * c)) + d > 0


@jax.tree_util.register_static
@dataclass(frozen=True)
class Transfer:
    """A transfer function, which turns real positions or velocities into bits.

    Parameters
    ----------
    name : str
        "s1" to "s4", "v1" to "v4", "u" or "threshold"; or for a real-valued algorithm, "write_back", "x"
        or "angle".

    Examples
    --------
    >>> from jaxfs.algorithms import Transfer
    >>> Transfer("s2").box
    (-6.0, 6.0)
    """

    name: str

    def __post_init__(self) -> None:
        check_name("transfer", self.name, [*CURVES, "threshold", *FOR_POSITIONS])

    @property
    def box(self) -> tuple[float, float]:
        """Wide enough for a chance to come near 0 and 1."""
        if self.name == "write_back":
            return 0.0, 1.0
        return (-6.0, 6.0) if self.name[0] in "sx" else (-1.0, 1.0)

    def __call__(
        self,
        key: PRNGKeyArray,
        z: Float[Array, "n d"],
        previous: Bool[Array, "#n d"],
        midpoint: ArrayLike = 0.0,
    ) -> Bool[Array, "n d"]:
        if self.name == "threshold":
            return z > midpoint
        if self.name == "angle":
            return angle_modulation(z[:, None], jnp.linspace(-2, 2, previous.shape[-1]))
        curve = "s2" if self.name in FOR_POSITIONS else self.name
        hit = jr.uniform(key, z.shape) < CURVES[curve](z)
        return hit if curve.startswith("s") else previous ^ hit
