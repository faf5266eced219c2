"""Feature weights trained by gradient: neighbourhood component feature selection (Yang, Wang and Zuo, 2012).

With one weight for each standardised feature, row i takes row j as its neighbour with chance

    p_ij = softmax_j(-Σ_f w_f² (x_if - x_jf)²),   j not of i's group.

Adam minimises -mean_i log(Σ_j p_ij s_ij + 0.05) + penalty Σ w² / n, where s_ij is 1 within a class and 0
between classes. In regression s_ij is a Gaussian of the difference between the two rows' ranks, and
the losses of several targets are averaged.

Departs from the paper: squared distances, so that a step is two matrix products; the logarithm, which
attends to rows that are still misjudged; mini-batches; and dropout of features, so that a feature earns
its weight without leaning on its copies.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int
from scipy.stats import rankdata

from jaxfs._utils.sizes import padded, padded_size, padded_width
from jaxfs.core.algorithm import NonNegative
from jaxfs.core.programs import jit, quick_to_compile
from jaxfs.core.space import Space
from jaxfs.data.evaluators import TableEvaluator
from jaxfs.data.folds import RARE_CLASS_ROWS, Rows
from jaxfs.data.outliers import Numbers, inlier_range
from jaxfs.data.table import column_blocks, target_columns

_FIRST_WEIGHT = 1.5  # over √D
_FLOOR = 0.05  # bounds the loss of a mislabelled row
_RANK_WIDTH = 0.12  # of the Gaussian, with ranks from 0 to 1; class codes are too far apart to overlap
_MAX_CATEGORIES = 32
_MOST_TARGETS = 8  # in one step; more take turns


class Params(NamedTuple):
    n_steps: Annotated[int, 1] = 40
    learning_rate: NonNegative = 0.6  # over √D
    penalty: NonNegative = 3.0
    dropout: Annotated[float, 0, 0.9] = 0.3
    batch_size: Annotated[int, 2] = 512


_DEFAULTS = Params()


class Points(NamedTuple):
    """Rows in a space where the squared distance is the k-NN's, but for the standardising."""

    coordinates: Float[ArrayLike, "n e"]
    target: Float[ArrayLike, "n targets"]
    unit: Int[ArrayLike, " n"]  # a row's group, or else its number; -1 for padding
    weight: Float[ArrayLike, " n"] | None = None  # with a mean of 1


class Training(NamedTuple):
    """What all trainings on one table share. Rows, coordinates and features are padded."""

    points: Points
    feature: Int[ArrayLike, " e"]  # of each coordinate
    coordinates: Int[ArrayLike, "d most"]  # of each feature, padded with the last, which is all zeros
    varies: Bool[ArrayLike, " d"]
    n_features: Float[ArrayLike, ""]
    params: Params
    space: Space


class Draws(NamedTuple):
    """The random numbers of one training."""

    batches: Int[ArrayLike, "#steps batch"]  # of rows, or -1; one serves all steps if it holds them all
    dropout: Float[ArrayLike, "steps d"]  # uniform


def prepare_training(
    evaluator: TableEvaluator,
    space: Space,
    row_sets: Sequence[Rows],
    seed: int,
    params: Params = _DEFAULTS,
) -> tuple[Training, list[Draws]]:
    """For one training on each set of rows."""
    assert evaluator.source is not None
    table, padded_rows = evaluator.source.table, evaluator.source.padded_rows
    values, feature = table.one_hot(_MAX_CATEGORIES)
    (n_rows, n_features), nominal = table.values.shape, table.nominal[feature]
    values = np.hstack([_clipped(values[:, block]) for block in column_blocks(*values.shape)])
    deviation = np.where(nominal, 2**0.5, values.std(axis=0, dtype=np.float64))
    values = values - np.where(nominal, 0, values.mean(axis=0, dtype=np.float64)).astype(np.float32)
    values /= np.where(deviation > 0, deviation, 1)
    target = target_columns(table.target)
    target = target if table.target.classes else rankdata(target, axis=0) / n_rows
    unit = np.arange(n_rows) if table.groups is None else table.groups
    length, width = padded_rows(n_rows), padded_width(n_features)
    points = Points(
        padded(values, length, padded_size(len(feature) + 1)),
        padded(target.astype(np.float32), length, target.shape[1]),
        padded(unit.astype(np.int32), length),
        None if table.weights is None else padded(table.weights.astype(np.float32), length),
    )
    training = Training(
        jax.device_put(points),
        padded(feature.astype(np.int32), np.shape(points.coordinates)[1]),
        _coordinates_of(feature, width, np.shape(points.coordinates)[1] - 1),
        padded(np.ptp(table.values, axis=0) > 0, width),
        np.float32(n_features),
        params,
        space.padded(width),
    )
    longest = max(map(len, row_sets))
    size = min(padded_size(params.batch_size), padded_rows(longest))

    def draw(number: int, rows: Rows) -> Draws:
        rng, chances = np.random.default_rng([seed, 0, number]), _chances(table.target.strata[rows], params)
        batches, dropout = [], []
        for _ in range(params.n_steps):
            fits = len(rows) <= params.batch_size
            batches.append(rows if fits else rng.choice(rows, params.batch_size, False, chances))
            dropout.append(rng.random(n_features))
        n_batches = 1 if longest <= params.batch_size else params.n_steps
        return Draws(
            padded(np.array(batches[:n_batches], np.int32), n_batches, size, fill=-1),
            padded(np.array(dropout, np.float32), params.n_steps, width),
        )

    return training, [draw(*each) for each in enumerate(row_sets)]


@partial(jit, compiler_options=lambda *_: quick_to_compile())
def train(training: Training, draws: Draws) -> Float[Array, " u"]:
    """Each unit's merit: a running mean of w², which smooths the noise of the last steps."""
    import optax  # only now, as other searches need not wait for it

    params, adam, batches = training.params, optax.scale_by_adam(), jnp.asarray(draws.batches)

    def batch_of(step: ArrayLike) -> Points:
        batch = jax.tree.map(lambda field: field[batches[step]], training.points)
        return batch._replace(unit=jnp.where(batches[step] >= 0, batch.unit, -1))

    def descend(carry: tuple[Array, optax.OptState, Array], step: Array) -> tuple[tuple, None]:
        weights, moments, merit = carry
        batch = whole or batch_of(step)
        if (n_targets := np.shape(batch.target)[1]) > _MOST_TARGETS:
            turn = (step * _MOST_TARGETS + jnp.arange(_MOST_TARGETS)) % n_targets
            batch = batch._replace(target=jnp.take(batch.target, turn, axis=1))
        kept = (jnp.asarray(draws.dropout)[step] >= params.dropout) / jnp.float32(1 - params.dropout)
        n_rows = (jnp.asarray(batch.unit) >= 0).sum(dtype=jnp.float32)
        # Differentiating the look-up would give a scatter-add, which a GPU sums in any order.
        by_coordinate = jax.grad(soft_neighbour_loss)((weights**2 * kept)[training.feature], batch)
        by_square = kept * by_coordinate[training.coordinates].sum(axis=1) + params.penalty / n_rows
        direction, moments = adam.update(2 * weights * by_square, moments)
        weights -= params.learning_rate / root * direction
        return (weights, moments, 0.9 * merit + 0.1 * weights**2), None

    whole, root = batch_of(0) if len(batches) == 1 else None, jnp.sqrt(training.n_features)
    first = jnp.full(np.shape(training.varies), _FIRST_WEIGHT / root)
    steps = jnp.arange(np.shape(draws.dropout)[0])
    (_, _, merit), _ = lax.scan(descend, (first, adam.init(first), 0 * first), steps)
    return jnp.asarray(training.space.per_unit(merit * training.varies))


def soft_neighbour_loss(scale: Float[Array, " e"], points: Points) -> Float[Array, ""]:
    """`scale` multiplies each coordinate's squared differences."""
    x, target, unit = map(jnp.asarray, points[:3])
    # A row's own norm is left out, as a softmax ignores it.
    products = jnp.inner(x * scale[None], x, precision="highest")
    closeness = 2 * products - (x**2 * scale[None]).sum(axis=1)[None]
    allowed: Bool[Array, "n n"] = (unit[:, None] != unit[None]) & (unit[None] >= 0)
    chance = jax.nn.softmax(jnp.where(allowed, closeness, -1e30), axis=1)
    similarity = jnp.exp(-0.5 * ((target.T[:, :, None] - target.T[:, None]) / _RANK_WIDTH) ** 2)
    losses = -jnp.log((chance[None] * similarity).sum(axis=2) + _FLOOR).mean(axis=0)
    return (losses if points.weight is None else losses * points.weight).mean(where=unit >= 0)


def _coordinates_of(feature: Int[np.ndarray, " e"], width: int, spare: int) -> Int[np.ndarray, "width most"]:
    counts = np.bincount(feature, minlength=width)[:, None]
    place = np.arange(1 if counts.max() == 1 else _MAX_CATEGORIES)
    return np.where(place < counts, counts.cumsum(axis=0) - counts + place, spare).astype(np.int32)


def _clipped(values: Numbers) -> Numbers:
    """An outlier would hide its column from the ranking, whatever the objective makes of it."""
    return np.clip(values, *inlier_range(values))


def _chances(strata: Rows, params: Params) -> Float[np.ndarray, " n"]:
    """Even, except that a batch must hold enough of a rare class for its rows to meet."""
    weight = np.maximum(1 / len(strata), RARE_CLASS_ROWS / params.batch_size / np.bincount(strata)[strata])
    return weight / weight.sum()
