"""The default: a ranking, cut where held-out rows say, and refined by a genetic search that pays to move.

1. Rank the features as `gates` does, once without each part of the validation rows.
2. Score each ranking's prefixes on the part that it never saw, and take the best size. On the rows that
   made a ranking, a wide table's noise looks useful without end.
3. From the mean ranking's prefix of that size, the anchor, run `ga`.

Steps 2 and 3 minimise

    fitness + stake (price √(feature ratio) + toll (features changed from the anchor) / √n)

where the stake is the range of the errors in step 2, so that the recipe suits a score in any unit. The toll
is about two standard errors of what one feature changes: a smaller gain is likely to be luck. Accuracy
moves in coarse steps, so a k-NN's Brier score steers in its place. The result holds the user's own scores.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Bool, Float

from jaxfs.algorithms.evolutionary.ga import ga
from jaxfs.algorithms.learned import feature_weights
from jaxfs.algorithms.learned.gates import log_sizes, unit_merits
from jaxfs.algorithms.sequential.best_first import best_first
from jaxfs.core.algorithm import NonNegative
from jaxfs.driver.evaluators import Evaluator
from jaxfs.driver.job import Job, Recipe
from jaxfs.driver.population import evolve
from jaxfs.driver.progress_bar import announce_duration
from jaxfs.driver.result import Result

_N_SIZES = 31
_N_GENERATIONS = 20


class Params(NamedTuple):
    price: NonNegative = 0.2  # raise it for smaller subsets
    toll: NonNegative = 0.6  # lower it for a bolder search


class SteeredScores(NamedTuple):
    error: Float[ArrayLike, " p"]
    fitness: Float[ArrayLike, " p"]
    steering: Float[ArrayLike, " p"]


@dataclass(frozen=True)
class Guarded:
    """The user's evaluator, steering by the `smooth` one's fitness with the price and the toll added."""

    evaluator: Any
    smooth: Evaluator
    price: float
    toll: float
    anchor: Bool[np.ndarray, " d"]
    share_of_unit: Float[np.ndarray, " d"]  # so that a feature group is one change
    scannable, repeatable, steers = False, True, True

    def __getattr__(self, name: str) -> Any:
        if name not in {"n_features", "task", "scoring", "perfect_score", "validation"}:
            raise AttributeError(name)
        return getattr(self.evaluator, name)

    def __call__(self, masks: Bool[ArrayLike, "p d"]) -> SteeredScores:
        masks, scores = np.asarray(masks), self.evaluator(masks)
        smooth = scores if self.smooth is self.evaluator else self.smooth(masks)
        n_changes = np.where(masks != self.anchor, self.share_of_unit, 0).sum(axis=1)
        charges = self.price * np.sqrt(masks.mean(axis=1)) + self.toll * n_changes
        return SteeredScores(scores.error, scores.fitness, np.asarray(smooth.fitness) + charges)


def run(recipe: Recipe, job: Job) -> Result:
    evaluator: Any = job.evaluator
    if hasattr(evaluator, "is_filter"):
        return best_first.run(replace(best_first, name=recipe.name), job)
    if not hasattr(evaluator, "held_out_parts"):
        return evolve(job, ga, reported_as=recipe).result()
    constraints, params = job.constraints, recipe.params
    budget = job.max_evaluations or job.population_size * (1 + _N_GENERATIONS)
    announce_duration(job, budget + _N_SIZES)
    if hasattr(evaluator, "compile_ahead"):
        evaluator.compile_ahead()
    smooth = getattr(evaluator, "smoothed", evaluator)
    row_sets, judges = zip(*smooth.held_out_parts(job.seed), strict=True)
    merits = unit_merits(job, feature_weights.Params(), row_sets=row_sets)
    size, stake, n_scored = _honest_size(job, merits, judges, params.price)

    first = _first_population(job, merits, size)
    anchor, unit_of_column = first[0], constraints.columns(np.arange(constraints.n_units))
    guarded = Guarded(
        evaluator,
        smooth,
        stake * params.price,
        stake * params.toll / np.sqrt(evaluator.n_tested),
        constraints.columns(anchor),
        1 / np.bincount(unit_of_column)[unit_of_column],
    )
    rates = _mutation_rates(merits.mean(axis=0), anchor)
    return evolve(
        replace(job, evaluator=guarded, max_evaluations=budget, n_extra_evaluations=n_scored),
        ga.with_params(ga.params._replace(mutation_rate=rates)),
        np.tile(first, (job.n_runs, 1, 1)),
        reported_as=recipe,
    ).result()


def _honest_size(
    job: Job, merits: Float[np.ndarray, "parts u"], judges: tuple[Evaluator, ...], price: float
) -> tuple[int, float, int]:
    """The best size, the stake, and the number of masks scored."""
    constraints = job.constraints
    sizes = log_sizes(constraints, _N_SIZES)
    scores = []
    for merit, judge in zip(merits, judges, strict=True):
        worst = constraints.prefixes(-merit, sizes[:1])
        scores.append(judge(constraints.columns(np.vstack([constraints.prefixes(merit, sizes), worst]))))
    # A part on which the score is undefined has no say.
    error, ratio, fitness = (
        pd.DataFrame(field).where(np.isfinite(field)).mean() for field in np.stack(scores, axis=1)
    )
    stake = np.nan_to_num(error.max() - error.min())
    cost = (fitness + stake * price * np.sqrt(ratio)).fillna(np.inf)
    return sizes[cost[:-1].argmin()], stake, len(judges) * len(cost)


def _first_population(job: Job, merits: Float[np.ndarray, "parts u"], size: int) -> Bool[np.ndarray, "n u"]:
    """The anchor, each part's own choice of that size, and prefixes of all sizes, which fill the front."""
    constraints, mean = job.constraints, merits.mean(axis=0)
    chosen = [constraints.prefixes(merit, [size]) for merit in (mean, *merits)]
    others = constraints.prefixes(mean, log_sizes(constraints, max(1, job.population_size - len(chosen))))
    return np.resize(np.vstack([*chosen, others]), (job.population_size, constraints.n_units))


def _mutation_rates(
    merit: Float[np.ndarray, " u"], anchor: Bool[np.ndarray, " u"]
) -> Float[np.ndarray, "1 u"]:
    """A child loses about one feature and gains about one, more likely a well-ranked one."""
    appeal = 1 / (1 + np.argsort(np.argsort(np.where(anchor, np.inf, -merit))))
    rates = np.where(anchor, 1 / anchor.sum(), appeal / max(1, appeal[~anchor].sum()))
    return np.minimum(0.7 * rates, 0.3).astype(np.float32)[None]


auto = Recipe(Params(), name="auto", run=run)
