"""`Strategy`: what surrounds one search. That is nothing, setting columns aside, or sampling a long table."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jaxfs.core.algorithm import Method
from jaxfs.core.evaluator import Evaluator, Mask
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.driver.job import Job, Outcome, SearchOptions, make_job
from jaxfs.driver.result import Result
from jaxfs.objectives.base import Objective
from jaxfs.selection.more_rows import compared_on_more_rows
from jaxfs.selection.screening import Screen


@dataclass(eq=False)
class Strategy:
    """The search sees the whole dataset, and its result stands."""

    objective: Objective
    dataset: Dataset
    space: Space
    seed: int
    notices: list[str] = field(default_factory=list)  # that arose after the search

    @cached_property
    def evaluator(self) -> Evaluator:
        return self.objective.evaluator_on(self.dataset, self.seed)

    @property
    def columns(self) -> Mask:
        """Those of the dataset that the search sees."""
        return np.ones(len(self.dataset.names), bool)

    def job(self, algorithm: str | Method, options: SearchOptions) -> Job:
        return make_job(self.evaluator, algorithm, options, self.seed, space=self.space)

    def finish(self, outcome: Outcome) -> Result:
        return outcome.result


class Sampling(Strategy):
    """The search sees a sample of the rows, and its best subsets are then compared on larger ones."""

    @cached_property
    def evaluator(self) -> Evaluator:
        n_rows = self.objective.samples(self.dataset)[0].n_rows
        sample = self.dataset if n_rows >= self.dataset.n_rows else self.dataset.sample(n_rows, self.seed)
        return self.objective.evaluator_on(sample, self.seed)

    def finish(self, outcome: Outcome) -> Result:
        result, self.notices[:] = compared_on_more_rows(outcome, self.objective, self.dataset)
        return result


class Screening(Strategy):
    """Another strategy sees no ID, and of a sparse table only the columns that correlate most with y."""

    @cached_property
    def _screen(self) -> Screen:
        return Screen.of(self.dataset, self.space)

    @cached_property
    def _inner(self) -> Strategy:
        dataset, space = self.dataset.columns(self.columns), self.space.of_columns(self.columns)
        return replace(
            strategy_for(self.objective, dataset, space, self.seed, may_screen=False), notices=self.notices
        )

    @cached_property
    def evaluator(self) -> Evaluator:
        return self._inner.evaluator

    @property
    def columns(self) -> Mask:
        return self._screen.survives

    def job(self, algorithm: str | Method, options: SearchOptions) -> Job:
        job, widened = self._inner.job(algorithm, options), self._screen.over_all_columns
        callback = job.callback
        return replace(job, callback=None if callback is None else lambda so_far: callback(widened(so_far)))

    def finish(self, outcome: Outcome) -> Result:
        return self._screen.over_all_columns(self._inner.finish(outcome))


def strategy_for(
    objective: Objective, dataset: Dataset, space: Space, seed: int, may_screen: bool = True
) -> Strategy:
    has_spare_columns = dataset.cells.sparse is not None or not dataset.candidates.all()
    if may_screen and objective.allows_screening and has_spare_columns:
        return Screening(objective, dataset, space, seed)
    return (Sampling if objective.samples(dataset) else Strategy)(objective, dataset, space, seed)
