"""What an algorithm's set-up is given, and what it gives back. Only set-up may use the host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.utils import gen_batches

from jaxfs.core.algorithm import Algorithm, AnyArray, Method
from jaxfs.core.evaluator import ErrorAndFitness, Evaluator, Mask, Masks, OneFeatureChanges
from jaxfs.core.fitness import Fitness
from jaxfs.core.space import Space
from jaxfs.data.evaluators import TableEvaluator
from jaxfs.data.table import Table

HostScores = Float[np.ndarray, "p 3"]  # error, fitness and surrogate score

_BATCH = 256
# The shortcut has a fixed cost and scores all columns, so it pays only for this many, and for one in so many.
_SHORTCUT_FEWEST, _SHORTCUT_SHARE = 96, 8


class ScoreLog:
    """All scoring from the host goes through one, so that a checkpoint can keep the scores."""

    def scores(self, function: Callable[[Masks], HostScores], masks: Masks, smooth: bool) -> HostScores:
        return function(masks)

    def shortcut(self, function: Callable[..., ErrorAndFitness], *arguments: np.ndarray) -> ErrorAndFitness:
        return function(*arguments)


@dataclass(frozen=True)
class Problem:
    evaluator: Evaluator
    names: tuple[str, ...]
    space: Space
    fitness: Fitness
    population_size: int
    max_evaluations: int | None
    seed: int
    log: ScoreLog = field(default_factory=ScoreLog)
    smooth: bool = False  # whether the algorithm is guided by the evaluator's smoothed score
    avoid_repeats: bool | None = None  # None leaves it to the algorithm
    needs_front: bool = True  # or else only the best subset will be read

    @property
    def shortcuts(self) -> OneFeatureChanges | None:
        """They know nothing of costs."""
        return self.evaluator.shortcuts if self.space.costs is None else None

    @property
    def table(self) -> Table | None:
        return self.evaluator.table if isinstance(self.evaluator, TableEvaluator) else None

    def score(self, masks: Masks) -> HostScores:
        function = partial(host_scores, self.guiding(self.evaluator))
        return self.log.scores(function, masks[:, : len(self.names)], self.smooth)

    def guiding(self, evaluator: Evaluator) -> Evaluator:
        return self.fitness.applied_to(evaluator.smoothed() if self.smooth else evaluator)

    def score_flips(self, mask: Bool[np.ndarray, " u"], units: Int[np.ndarray, " p"]) -> ErrorAndFitness:
        """Of the mask with each of these units added or removed, by a shortcut where that pays."""
        if not len(units):
            return np.empty((0, 2))
        shortcuts, row = self.shortcuts, np.arange(len(mask))
        pays = len(units) >= max(_SHORTCUT_FEWEST, len(row) / _SHORTCUT_SHARE)
        if shortcuts and pays and len(row) == len(self.names):
            return self.log.shortcut(shortcuts.flips, mask)[units]
        batches = (mask ^ (row == units[some, None]) for some in gen_batches(len(units), _BATCH))
        return np.concatenate([self.score(self.space.columns(masks))[:, :2] for masks in batches])


def host_scores(evaluator: Evaluator, masks: Masks) -> HostScores:
    error, _, fitness, surrogate = evaluator.evaluate(masks)
    return np.stack([error, fitness, surrogate], axis=1)


class Step(NamedTuple):
    """One iteration of a sequential search: the allowed subsets that it reached, and what that cost."""

    masks: Masks
    scores: ErrorAndFitness
    n_evaluations: int
    ends_iteration: bool = True


class Steps(NamedTuple):
    steps: Iterator[Step]
    n_expected: int  # evaluations, for the progress bar
    by_shortcuts: bool  # so that the result must be scored again
    budget: int | None
    nearest_allowed: Callable[[], Mask] | None = None  # for a search that is stopped before an allowed size


@dataclass(frozen=True, repr=False, kw_only=True)
class SequentialSearch(Method):
    """Draws no random numbers, and keeps a loop of its own on the host."""

    run: Callable[[Method, Problem], Steps]


class Start(NamedTuple):
    """What a set-up that scores subsets finds."""

    params: object  # the algorithm's
    fitness: Fitness
    merit: Float[AnyArray, " u"] | None = None  # its ranking of the units
    n_scored: int | None = None  # masks, if `Prepared` could only estimate them


class Prepared(NamedTuple):
    """What to run, and on what."""

    algorithm: Algorithm | SequentialSearch
    problem: Problem
    reported: Method | None = None  # the method with the settings that set-up chose
    fallback: str | None = None  # the name of the method that runs in its place
    n_scored: int = 0  # masks, outside the budget
    n_expected: int | None = None  # evaluations, if fewer than the budget
    start: Callable[[], Start] | None = None  # the algorithm and the problem have the shapes of what it finds
    pure_start: jax.tree_util.Partial | None = None  # the same in JAX, so that folds can be one batch


@dataclass(frozen=True, repr=False, kw_only=True)
class AlgorithmWithSetUp(Method):
    """A population algorithm that first looks at the problem, and puts what it finds in arrays."""

    set_up: Callable[[Method, Problem], Prepared]
