"""The default: rank the features, pick the subset size by cross-validation, then refine the subset with a
penalised search. An objective whose own model ranks the features takes the steps of `by_model` instead.

1. Rank the features as `gates` does, once without each block of the validation rows.
2. Score each ranking's prefixes on the block that it never saw, and take the best size. On the rows that
   made a ranking, a wide table's noise looks useful without end.
3. Search as `refinement` says from the initial subset, which is that prefix of the mean ranking. With no
   budget given, it ends after three generations without gain, as later ones add nothing on unseen rows.

Steps 2 and 3 minimise

    fitness + R (size_penalty √(feature ratio) + change_penalty (features changed) / √n)

where R is the range of the errors in step 2, so that the penalties suit a score in any unit. Accuracy moves
in coarse steps, so a k-NN's Brier score is its surrogate. The result holds the user's own scores.

Steps 1 and 2 are the set-up. Their arithmetic is written for NumPy and JAX alike: a CPU runs it from the
host, with the trainings on threads and next to nothing to compile, and a GPU runs it as one program.

For `Linear` and `Wrapper` with no `max_features`, the size is the smallest that is not measurably worse than
the best, all columns included: within one standard error of the blocks' differences, and within 4% of the
error. Since one of many sizes is lucky, it must also be within 4% of all columns' error after adding a
standard error. With `max_features` and no `max_cost`, it is the largest size that is as good as the best,
since a feature too few costs more on new rows than one too many. `alpha` takes no part in that choice.

The rankings ignore costs, so with those the search has a quarter of the change penalty, and ends after ten
iterations without gain; a `Wrapper` gets three in all.

Since `auto` distrusts small gains, `result.front` may hold subsets with a better search score than the one
chosen. The ranking and the choice of size come before the first iteration, so `max_time` does not shorten
them, and Ctrl-C during them leaves no result; their masks are counted in `n_extra_evaluations`. A function
has no validation rows, so on one `auto` runs `memetic`; on a filter it runs `best_first`. `result.fallback`
says so.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import lax
from jaxtyping import Bool, Float, Int

from jaxfs._utils import threads
from jaxfs.algorithms.evolutionary.memetic import memetic
from jaxfs.algorithms.learned import by_model, refinement
from jaxfs.algorithms.learned.feature_weights import Draws, Training, prepare_training, train
from jaxfs.algorithms.problem import AlgorithmWithSetUp, Prepared, Problem, Start
from jaxfs.algorithms.sequential.best_first import best_first
from jaxfs.core.algorithm import AnyArray, Method, NonNegative
from jaxfs.core.fitness import Fitness
from jaxfs.core.space import Space
from jaxfs.data.evaluators import PathEvaluator, RankingEvaluator, TableEvaluator, ValidatedEvaluator

_N_SIZES = 31
_CHANGE_WITH_COSTS = 0.25  # of the usual penalty, since the initial subset was ranked without regard to them


class Params(NamedTuple):
    size_penalty: NonNegative = 0.2  # raise it for smaller subsets
    change_penalty: NonNegative = 0.6  # on each change from the initial subset


class Inputs(NamedTuple):
    space: Space
    sizes: Int[np.ndarray, " sizes"]  # to choose among; the last may repeat
    first_sizes: Int[np.ndarray, " n"]  # of the first population; 0 for the chosen size
    first_rankings: Int[np.ndarray, " n"]  # 0 for the mean ranking, and then each part's
    params: refinement.Params
    fitness: Fitness  # with the penalties still to be put in the unit of the errors


def set_up(method: Method, problem: Problem) -> Prepared:
    evaluator, size = problem.evaluator, problem.population_size
    if isinstance(evaluator, TableEvaluator) and evaluator.is_filter:
        return Prepared(best_first, problem, fallback=best_first.name)
    if not isinstance(evaluator, ValidatedEvaluator) or evaluator.table is None:
        return Prepared(memetic, problem, fallback=memetic.name)
    weights = evaluator.table.weights  # uneven ones leave fewer rows in effect (Kish, 1965)
    n_rows = len(np.unique(evaluator.layout.folds.tested)) / (1 if weights is None else np.mean(weights**2))
    size_penalty, change_penalty = method.params.size_penalty, method.params.change_penalty / np.sqrt(n_rows)
    change_penalty *= 1 if problem.space.costs is None else _CHANGE_WITH_COSTS
    if isinstance(evaluator, PathEvaluator | RankingEvaluator):
        leniency = size_penalty / Params().size_penalty
        return by_model.set_up(problem, evaluator, leniency, size_penalty, change_penalty)
    row_sets, parts = zip(*evaluator.parts(problem.seed), strict=True)
    training, draws = prepare_training(evaluator, problem.space, row_sets, problem.seed)
    space, n_rankings = training.space, 1 + len(parts)
    sizes = space.log_sizes(_N_SIZES)
    others = space.log_sizes(max(1, size - n_rankings))  # which fill the front
    inputs = Inputs(
        space,
        np.pad(sizes, (0, _N_SIZES - len(sizes)), mode="edge"),
        np.resize(np.pad(others, (n_rankings, 0)), size),
        np.resize(np.pad(np.arange(n_rankings), (0, len(others))), size),
        refinement.Params.blank(problem, space.n_units),
        problem.fitness.with_penalties(problem.space, space.n_units, size_penalty, change_penalty),
    )
    budget = problem.max_evaluations or size * (1 + refinement.N_GENERATIONS)
    problem = replace(problem, space=space, fitness=inputs.fitness, max_evaluations=budget, smooth=True)
    pure_start = None
    if evaluator.scannable:
        stacked = (jax.tree.map(lambda *each: np.stack(each), *trees) for trees in (draws, parts))
        pure_start = jax.tree_util.Partial(_start_in_jax, evaluator, inputs, training, *stacked)
    return Prepared(
        refinement.refinement(inputs.params),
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
    evaluator: ValidatedEvaluator,
    inputs: Inputs,
    training: Training,
    draws: Draws,
    parts: object,
) -> Start:
    merits = jax.vmap(train, (None, 0))(training, draws)
    masks = jax.vmap(_candidates, (None, 0))(inputs, merits)[..., : evaluator.n_features]
    scores = lax.map(lambda each: evaluator.on_part(each[0]).evaluate(each[1]), (parts, masks))
    scores = inputs.fitness.with_costs(scores, masks)
    return _start(inputs, merits, scores.error, scores.fitness)


def _candidates(inputs: Inputs, merit: Float[AnyArray, " u"]) -> Bool[np.ndarray, "sizes+1 d"]:
    """The ranking's prefixes, and its worst features, which show the range of the errors."""
    space, xp = inputs.space, merit.__array_namespace__()
    masks = space.prefixes(merit, inputs.sizes), space.prefixes(-merit, inputs.sizes[:1])
    return space.columns(xp.concatenate(masks))


def _start(
    inputs: Inputs,
    merits: Float[AnyArray, "parts u"],
    error: Float[AnyArray, "parts sizes+1"],
    fitness: Float[AnyArray, "parts sizes+1"],
) -> Start:
    space, xp = inputs.space, merits.__array_namespace__()
    error, fitness = _mean_where_defined(error), _mean_where_defined(fitness)
    lowest = xp.where(xp.isfinite(error.min()), error.min(), 0)
    scaled = inputs.fitness.in_unit_of(xp.where(xp.isfinite(error), error, lowest).max() - lowest)
    mean = merits.mean(axis=0)
    size = inputs.sizes[(fitness[:-1] + scaled.penalty_on_size(space.prefixes(mean, inputs.sizes))).argmin()]
    sizes = xp.where(inputs.first_sizes > 0, inputs.first_sizes, size)
    of_rankings = xp.stack([space.prefixes(merit, sizes) for merit in (mean, *merits)])
    first = of_rankings[inputs.first_rankings, xp.arange(len(sizes))]
    return Start(inputs.params._replace(first=first), scaled._replace(initial=first[0]), mean)


def _mean_where_defined(scores: Float[AnyArray, "parts p"]) -> Float[AnyArray, " p"]:
    xp = scores.__array_namespace__()
    defined = xp.isfinite(scores)
    total, count = xp.where(defined, scores, 0).sum(axis=0), defined.sum(axis=0)
    return xp.where(count > 0, total / xp.maximum(count, 1), xp.inf)


auto = AlgorithmWithSetUp(Params(), name="auto", set_up=set_up)
