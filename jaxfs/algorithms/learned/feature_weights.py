"""Feature weights trained by gradient: neighbourhood component feature selection (Yang, Wang and Zuo, 2012).

With one weight for each standardised feature, row i takes row j as its neighbour with chance

    p_ij = softmax_j(-Σ_f w_f² (x_if - x_jf)²),   j not of i's group.

Adam minimises -mean_i log(Σ_j p_ij s_ij + 0.05) + penalty Σ w² / n, where s_ij is 1 within a class and 0
between classes. In regression s_ij is a Gaussian of the difference between the two targets' ranks.

Departs from the paper: squared distances, so that a step is two matrix products; the logarithm, which
attends to rows that are still misjudged; mini-batches; and dropout of features, so that a feature earns
its weight without leaning on its copies.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int
from scipy.stats import rankdata

from jaxfs._utils import threads
from jaxfs._utils.sizes import padded_size, round_up
from jaxfs.core.algorithm import NonNegative
from jaxfs.data.splits import RARE_CLASS_ROWS, Rows
from jaxfs.data.table import Table

_FIRST_WEIGHT = 1.5  # over √D
_FLOOR = 0.05  # bounds the loss of a mislabelled row
_RANK_WIDTH = 0.12  # of the Gaussian, with ranks from 0 to 1; class codes are too far apart to overlap
_MAX_CATEGORIES = 32


class Params(NamedTuple):
    n_steps: Annotated[int, 1] = 40
    learning_rate: NonNegative = 0.6  # over √D
    penalty: NonNegative = 3.0
    dropout: Annotated[float, 0, 0.9] = 0.3
    batch_size: Annotated[int, 2] = 512


class Points(NamedTuple):
    """Rows in a space where the squared distance is the k-NN's, but for the standardising."""

    coordinates: Float[ArrayLike, "n e"]
    target: Float[ArrayLike, " n"]
    unit: Int[ArrayLike, " n"]  # a row's group, or else its number; -1 for padding


class Training(NamedTuple):
    weights: Float[ArrayLike, " d"]
    adam: Any
    merit: Float[ArrayLike, " d"]  # a running mean of w², which smooths the noise of the last steps


def learn_merits(
    table: Table, row_sets: Sequence[Rows], params: Params, seed: Sequence[int]
) -> Float[np.ndarray, "sets d"]:
    """Every feature's merit, as learnt from each set of rows."""
    points, owner = _embed(table)
    n_features = len(table.names)
    n_padded = padded_size(min(params.batch_size, max(map(len, row_sets))))
    rate = params.learning_rate / n_features**0.5
    start = _start(np.full(n_features, _FIRST_WEIGHT / n_features**0.5, np.float32))

    def learn(number: int, rows: Rows) -> Float[np.ndarray, " d"]:
        rng, training = np.random.default_rng([*seed, number]), start
        chances = _chances(table.target.strata[rows], params.batch_size)
        batch = _batch(points, rows, n_padded) if len(rows) <= params.batch_size else None
        for _ in range(params.n_steps):
            some = batch or _batch(points, rng.choice(rows, params.batch_size, False, chances), n_padded)
            kept = np.float32((rng.random(n_features) >= params.dropout) / (1 - params.dropout))
            training = jax.block_until_ready(_step(training, some, owner, kept, rate, params.penalty))
        return np.asarray(training.merit)

    merits = [threads.submit(learn, *each) for each in enumerate(row_sets)]
    return np.stack([merit.result() for merit in merits]) * (np.ptp(table.values, axis=0) > 0)


def soft_neighbour_loss(scale: Float[Array, " e"], points: Points) -> Float[Array, ""]:
    """`scale` multiplies each coordinate's squared differences."""
    x, target, unit = map(jnp.asarray, points)
    # A row's own norm is left out, as a softmax ignores it.
    products = jnp.inner(x * scale[None], x, precision="highest")
    closeness = 2 * products - (x**2 * scale[None]).sum(axis=1)[None]
    allowed: Bool[Array, "n n"] = (unit[:, None] != unit[None]) & (unit[None] >= 0)
    chance = jax.nn.softmax(jnp.where(allowed, closeness, -1e30), axis=1)
    similarity = jnp.exp(-0.5 * ((target[:, None] - target[None]) / _RANK_WIDTH) ** 2)
    return -jnp.log((chance * similarity).sum(axis=1) + _FLOOR).mean(where=unit >= 0)


@jax.jit
def _start(weights: Float[Array, " d"]) -> Training:
    return Training(weights, _adam().init(weights), 0 * weights)


@jax.jit
def _step(
    training: Training,
    batch: Points,
    owner: Int[Array, " e"],
    kept: Float[Array, " d"],
    rate: float,
    penalty: float,
) -> Training:
    def loss(weights: Array) -> Array:
        n_rows = (jnp.asarray(batch.unit) >= 0).sum(dtype=jnp.float32)
        return soft_neighbour_loss((weights**2 * kept)[owner], batch) + penalty * (weights**2).sum() / n_rows

    direction, adam = _adam().update(jax.grad(loss)(training.weights), training.adam)
    weights = training.weights - rate * direction
    return Training(weights, adam, 0.9 * training.merit + 0.1 * weights**2)


def _adam() -> Any:
    import optax  # only now, as other searches need not wait for it

    return optax.scale_by_adam()


def _embed(table: Table) -> tuple[Points, Int[np.ndarray, " e"]]:
    """The table as points, and the feature that owns each coordinate."""
    numbers = table.values[:, ~table.nominal]
    numbers -= numbers.mean(axis=0, dtype=np.float64)
    deviation = numbers.std(axis=0, dtype=np.float64)
    numbers /= np.where(deviation > 0, deviation, 1)
    blocks, owners = [numbers], [np.flatnonzero(~table.nominal)]
    for j in np.flatnonzero(table.nominal):
        codes = table.values[:, j].astype(int)
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CATEGORIES]
        blocks.append((codes[:, None] == commonest) * np.float32(0.5**0.5))
        owners.append(np.full(len(commonest), j))
    n_rows, width = len(numbers), sum(map(len, owners))
    n_spare = round_up(width, 8) - width
    coordinates = np.hstack([*blocks, np.zeros((n_rows, n_spare), np.float32)])
    target = table.target.values if table.target.classes else rankdata(table.target.values) / n_rows
    unit = np.arange(n_rows) if table.groups is None else table.groups
    owner = np.concatenate([*owners, np.zeros(n_spare)]).astype(np.int32)
    return Points(coordinates, target.astype(np.float32), unit.astype(np.int32)), owner


def _chances(strata: Rows, batch_size: int) -> Float[np.ndarray, " n"]:
    """Even, except that a batch must hold enough of a rare class for its rows to meet."""
    weight = np.maximum(1 / len(strata), RARE_CLASS_ROWS / batch_size / np.bincount(strata)[strata])
    return weight / weight.sum()


def _batch(points: Points, rows: Rows, size: int) -> Points:
    coordinates, target, unit = (np.asarray(field)[np.resize(rows, size)] for field in points)
    unit[len(rows) :] = -1
    return jax.device_put(Points(coordinates, target, unit))
