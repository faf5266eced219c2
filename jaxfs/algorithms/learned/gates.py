"""Rank the features by weights trained by gradient, and let the evaluator choose the subset's size.

The weights are the mean of five trainings, each without a fifth of the rows; `feature_weights` has the
equations. A run costs one evaluation for each size, of at most 40 on a log scale.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxfs._utils.sizes import padded
from jaxfs.algorithms.learned.feature_weights import Draws, Params, Training, prepare_training, train
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem
from jaxfs.core.algorithm import Algorithm, Key, Method, Phase, Progress, Proposal, Scored, Status
from jaxfs.data.evaluators import TableEvaluator
from jaxfs.data.folds import fifths

_N_SIZES = 40


class Inputs(NamedTuple):
    training: Training
    draws: Draws  # of all trainings
    sizes: Int[ArrayLike, " sizes"]  # padded with zeros


class OneBatch(Algorithm):
    def status(self, state: object) -> Status:
        return Status(finished=True)


def rank(key: Key, nothing: None, inputs: Inputs, progress: None) -> tuple[Proposal, Bool[Array, "sizes u"]]:
    """Runs share their mini-batches, and differ in the features that they drop out."""
    training, draws, sizes = inputs
    draws = draws._replace(dropout=jr.uniform(key, np.shape(draws.dropout), np.float32))
    merit = lax.map(lambda one: train(training, one), draws).mean(axis=0)
    masks = jnp.asarray(training.space.prefixes(merit, sizes))
    return Proposal(masks, active=jnp.asarray(sizes) > 0), masks


def repeat(key: Key, masks: Array, inputs: Inputs, progress: Progress) -> tuple[Proposal, Array]:
    return Proposal(masks), masks


def keep(key: Key, masks: Array, inputs: Inputs, scored: Scored) -> Array:
    return masks


def set_up(method: Method, problem: Problem) -> Prepared:
    evaluator, table = problem.evaluator, problem.table
    if table is None or not isinstance(evaluator, TableEvaluator):
        raise ValueError("gates learns from a table, and a function of masks alone has none. Use 'memetic'.")
    row_sets = [rows for rows, _ in fifths(table.target, table.groups, problem.seed)]
    training, draws = prepare_training(evaluator, problem.space, row_sets, problem.seed, method.params)
    sizes = problem.space.log_sizes(min(_N_SIZES, problem.max_evaluations or _N_SIZES))
    inputs = Inputs(training, jax.tree.map(lambda *each: np.stack(each), *draws), padded(sizes, _N_SIZES))
    algorithm = OneBatch(inputs, "gates", init=Phase(rank, keep), phases=(Phase(repeat, keep),))
    return Prepared(algorithm, replace(problem, space=training.space), n_expected=len(sizes))


gates = AlgorithmWithSetUp(Params(), name="gates", set_up=set_up)
