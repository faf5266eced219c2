"""The default: rank the features, pick the subset size by cross-validation, then refine the subset with a
penalised genetic search. That is for `KNN`; `by_model` has the steps for `Linear` and `Wrapper`.

1. Rank the features as `gates` does, once without each part of the validation rows.
2. Score each ranking's prefixes on the part that it never saw, and take the best size. On the rows that
   made a ranking, a wide table's noise looks useful without end.
3. Run `ga` from the initial subset, which is the mean ranking's prefix of that size. With no
   budget given, it ends after three generations without gain, as later ones add nothing on unseen rows.

Steps 2 and 3 minimise

    fitness + R (price √(feature ratio) + toll (features changed from the initial subset) / √n)

where R is the range of the errors in step 2, so that the penalties suit a score in any unit. The toll is
about two standard errors of what one feature changes: a smaller gain is likely to be luck. Accuracy moves
in coarse steps, so a k-NN's Brier score is its surrogate. The result holds the user's own scores.

Steps 1 and 2 are the set-up. Their arithmetic is written for NumPy and JAX alike: a CPU runs it from the
host, with the trainings on threads and next to nothing to compile, and a GPU runs it as one program.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxfs._utils import threads
from jaxfs.algorithms.evolutionary.ga import breed, ga
from jaxfs.algorithms.learned import by_model
from jaxfs.algorithms.learned.feature_weights import Draws, Training, prepare_training, train
from jaxfs.algorithms.learned.gates import log_sizes
from jaxfs.algorithms.operators import survivors
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem
from jaxfs.algorithms.sequential.best_first import best_first
from jaxfs.core.algorithm import (
    Algorithm,
    AnyArray,
    Key,
    Method,
    NonNegative,
    Phase,
    Progress,
    Proposal,
    Scored,
    Status,
)
from jaxfs.core.constraints import Constraints
from jaxfs.core.state import MAX_BUDGET
from jaxfs.data.evaluators import Part, PathEvaluator, TableEvaluator, ValidatedEvaluator

_N_SIZES = 31
_N_GENERATIONS, _PATIENCE = 20, 3


class Params(NamedTuple):
    price: NonNegative = 0.2  # the penalty on size: raise it for smaller subsets
    toll: NonNegative = (
        0.6  # the penalty on each change from the initial subset: lower it for a bolder search
    )


class Inputs(NamedTuple):
    constraints: Constraints
    sizes: Int[np.ndarray, " sizes"]  # to choose among; the last may repeat
    first_sizes: Int[np.ndarray, " n"]  # of the first population; 0 for the chosen size
    first_rankings: Int[np.ndarray, " n"]  # 0 for the mean ranking, and then each part's
    feature_ratio: Float[np.ndarray, " u"]  # of each unit alone
    price: Float[ArrayLike, ""]
    toll: Float[ArrayLike, ""]  # over √n
    patience: Int[ArrayLike, ""]


class Start(NamedTuple):
    """The settings of the genetic search."""

    first: Bool[AnyArray, "n u"]  # beginning with the initial subset
    crossover_rate: Float[ArrayLike, ""]
    mutation_rate: Float[AnyArray, "1 u"]
    feature_ratio: Float[AnyArray, " u"]
    merit: Float[AnyArray, " u"]
    price: Float[ArrayLike, ""]
    toll: Float[ArrayLike, ""]
    patience: Int[ArrayLike, ""]


class State(NamedTuple):
    population: Scored
    n_stale: Int[Array, ""]  # generations since the best improved


class PenalisedGA(Algorithm):
    def _penalty(self, masks: Bool[Array, "n u"]) -> Float[Array, " n"]:
        start: Start = self.params
        feature_ratio = jnp.where(masks, start.feature_ratio[None], 0).sum(axis=1)
        n_changes = (masks != start.first[:1]).sum(axis=1, dtype=jnp.float32)
        return start.price * jnp.sqrt(feature_ratio) + start.toll * n_changes

    def _status(self, state: State) -> Status:
        return Status(finished=state.n_stale >= self.params.patience)

    def _merit(self) -> Float[AnyArray, " u"]:
        return self.params.merit


def propose_first(key: Key, nothing: None, start: Start, progress: None) -> tuple[Proposal, None]:
    return Proposal(jnp.asarray(start.first)), None


def accept_first(key: Key, nothing: None, start: Start, scored: Scored) -> State:
    return State(scored, jnp.int32(0))


def propose(key: Key, state: State, start: Any, progress: Progress) -> tuple[Proposal, State]:
    return breed(key, state.population, start, progress)[0], state


def accept(key: Key, state: State, start: Start, scored: Scored) -> State:
    improved = scored.fitness.min() < state.population.fitness.min()
    return State(survivors(state.population, scored), jnp.where(improved, 0, state.n_stale + 1))


def set_up(method: Method, problem: Problem) -> Prepared:
    evaluator, size = problem.evaluator, problem.population_size
    if isinstance(evaluator, TableEvaluator) and evaluator.is_filter:
        return Prepared(best_first, problem, fallback=best_first.name)
    if not isinstance(evaluator, ValidatedEvaluator) or evaluator.table is None:
        return Prepared(ga, problem, fallback=ga.name)
    weights = evaluator.table.weights  # uneven ones leave fewer rows in effect (Kish, 1965)
    toll = method.params.toll / np.sqrt(evaluator.n_tested / (1 if weights is None else np.mean(weights**2)))
    if isinstance(evaluator, PathEvaluator):
        return by_model.set_up(problem, evaluator, method.params.price / Params().price, toll)
    row_sets, parts = zip(*evaluator.parts(problem.seed), strict=True)
    training, draws = prepare_training(evaluator, problem.constraints, row_sets, problem.seed)
    constraints, n_rankings = training.constraints, 1 + len(parts)
    sizes = log_sizes(constraints, _N_SIZES)
    others = log_sizes(constraints, max(1, size - n_rankings))  # which fill the front
    unit_of_column = problem.constraints.columns(np.arange(problem.constraints.n_units))
    inputs = Inputs(
        constraints,
        np.pad(sizes, (0, _N_SIZES - len(sizes)), mode="edge"),
        np.resize(np.pad(others, (n_rankings, 0)), size),
        np.resize(np.pad(np.arange(n_rankings), (0, len(others))), size),
        np.bincount(unit_of_column, minlength=constraints.n_units).astype(np.float32) / len(unit_of_column),
        np.float32(method.params.price),
        np.float32(toll),
        np.int32(MAX_BUDGET if problem.max_evaluations else _PATIENCE),
    )
    budget = problem.max_evaluations or size * (1 + _N_GENERATIONS)
    problem = replace(problem, constraints=constraints, max_evaluations=budget, smooth=True)
    pure_start = None
    if evaluator.scannable:
        stacked = (jax.tree.map(lambda *each: np.stack(each), *trees) for trees in (draws, parts))
        pure_start = jax.tree_util.Partial(_start_in_jax, evaluator, inputs, training, *stacked)
    blank = _start(inputs, np.zeros((len(parts), constraints.n_units)), *np.zeros((2, 1, _N_SIZES + 1)))
    return Prepared(
        PenalisedGA(blank, "auto", init=Phase(propose_first, accept_first), phases=(Phase(propose, accept),)),
        problem,
        n_scored=len(parts) * (len(sizes) + 1),
        start=partial(_start_on_host, problem, list(map(evaluator.on_part, parts)), inputs, training, draws),
        pure_start=pure_start,
    )


def _start_on_host(
    problem: Problem, parts: list[ValidatedEvaluator], inputs: Inputs, training: Training, draws: list[Draws]
) -> Start:
    trainings = [threads.submit(train, training, each) for each in draws]
    _, distinct, place = np.unique(np.append(inputs.sizes, 0), return_index=True, return_inverse=True)
    merits, scores = [], []
    for part, trained in zip(parts, trainings, strict=True):
        merits.append(np.asarray(trained.result()))
        masks = _candidates(inputs, merits[-1])[distinct]
        scores.append(replace(problem, evaluator=part).score(masks)[place])
    error, fitness, _ = np.transpose(scores, (2, 0, 1))
    return _start(inputs, np.stack(merits), error, fitness)


def _start_in_jax(
    evaluator: ValidatedEvaluator[Part], inputs: Inputs, training: Training, draws: Draws, parts: Part
) -> Start:
    merits = jax.vmap(train, (None, 0))(training, draws)
    masks = jax.vmap(_candidates, (None, 0))(inputs, merits)[..., : evaluator.n_features]
    scores = lax.map(lambda each: evaluator.on_part(each[0])(each[1]), (parts, masks))
    return _start(inputs, merits, scores.error, scores.fitness)


def _candidates(inputs: Inputs, merit: Float[AnyArray, " u"]) -> Bool[np.ndarray, "sizes+1 d"]:
    """The ranking's prefixes, and its worst features, which show the range of the errors."""
    constraints, xp = inputs.constraints, merit.__array_namespace__()
    masks = constraints.prefixes(merit, inputs.sizes), constraints.prefixes(-merit, inputs.sizes[:1])
    return constraints.columns(xp.concatenate(masks))


def _start(
    inputs: Inputs,
    merits: Float[AnyArray, "parts u"],
    error: Float[AnyArray, "parts sizes+1"],
    fitness: Float[AnyArray, "parts sizes+1"],
) -> Start:
    constraints, mean, xp = inputs.constraints, merits.mean(axis=0), merits.__array_namespace__()
    error, fitness = _mean_where_defined(error), _mean_where_defined(fitness)
    lowest = error.min(initial=np.finfo(np.float32).max)
    error_range = xp.maximum(xp.where(xp.isfinite(error), error, lowest).max() - lowest, 0)
    prefixes = xp.stack([constraints.prefixes(merit, inputs.sizes) for merit in merits])
    feature_ratio = xp.where(prefixes, inputs.feature_ratio[None, None], 0).sum(axis=2).mean(axis=0)
    size = inputs.sizes[(fitness[:-1] + error_range * inputs.price * xp.sqrt(feature_ratio)).argmin()]

    sizes = xp.where(inputs.first_sizes > 0, inputs.first_sizes, size)
    of_rankings = xp.stack([constraints.prefixes(merit, sizes) for merit in (mean, *merits)])
    first = of_rankings[inputs.first_rankings, xp.arange(len(sizes))]
    rates = _mutation_rates(mean, first[0], inputs.feature_ratio > 0)
    numbers: tuple[ArrayLike, ...] = ga.params.crossover_rate, rates[None], inputs.feature_ratio, mean
    numbers += error_range * inputs.price, error_range * inputs.toll
    return Start._make([first, *(xp.asarray(each, np.float32) for each in numbers), inputs.patience])


def _mean_where_defined(scores: Float[AnyArray, "parts p"]) -> Float[AnyArray, " p"]:
    xp = scores.__array_namespace__()
    defined = xp.isfinite(scores)
    total, count = xp.where(defined, scores, 0).sum(axis=0), defined.sum(axis=0)
    return xp.where(count > 0, total / xp.maximum(count, 1), xp.inf)


def _mutation_rates(
    merit: Float[AnyArray, " u"], initial: Bool[AnyArray, " u"], is_real: Bool[AnyArray, " u"]
) -> Float[AnyArray, " u"]:
    """A child loses about one feature and gains about one, more likely a well-ranked one."""
    xp, outside = merit.__array_namespace__(), is_real & ~initial
    appeal = outside / (1 + xp.argsort(xp.argsort(xp.where(outside, -merit, xp.inf), stable=True)))
    return xp.minimum(0.7 * xp.where(initial, 1 / initial.sum(), appeal / xp.maximum(1, appeal.sum())), 0.3)


run = set_up  # its name in pickles of release 0.1
auto = AlgorithmWithSetUp(Params(), name="auto", set_up=set_up)
