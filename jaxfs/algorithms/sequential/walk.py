"""A subset that changes by one unit at a time: what the stepwise searches and Best First share."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.driver.flips import score_flips
from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import Job
from jaxfs.driver.record import Ledger


class Walk:
    """The current subset of units, and the best fitness known of each size."""

    def __init__(self, job: Job, ledger: Ledger, full: bool) -> None:
        self.job, self.ledger, self.constraints = job, ledger, job.constraints
        self.mask = job.constraints.kept | full
        self.left = job.max_evaluations or np.inf
        self._best_of_size: dict[int, float] = {}
        self._merit = np.zeros(len(self.mask))
        ledger.stand_in = self._nearest_allowed
        if self.allows(self.size):
            [[error, fitness]] = Scorer(job.evaluator).scores(self.constraints.columns(self.mask[None]))
            self.arrive(error, fitness)
            self._spend(1)

    @property
    def size(self) -> int:
        return int(self.mask.sum())

    def allows(self, size: int) -> bool:
        return bool(self.constraints.fewest <= size <= self.constraints.most)

    @property
    def fitness(self) -> float:
        """The best known of this size."""
        return self._best_of_size.get(self.size, np.inf)

    def changes(
        self, add: bool
    ) -> tuple[Int[np.ndarray, " p"], Float[np.ndarray, " p"], Float[np.ndarray, " p"]]:
        """The units that could be added, or removed, as far as the budget goes, with errors and fitness."""
        units = np.flatnonzero((self.mask != add) & ~self.constraints.kept)
        units = units[: int(min(len(units), self.left))]
        error, fitness = score_flips(self.job, self.mask, units).T
        self._spend(len(units))
        fitness = np.where(np.isnan(fitness), np.inf, fitness)
        self._merit[units] = -fitness if add else fitness
        return units, error, fitness

    def step(self, add: bool, only_if_record: bool = False) -> bool:
        """Take the best change, and say whether there was one to take."""
        units, error, fitness = self.changes(add)
        if not len(units):
            return False
        best = fitness.argmin()
        if only_if_record and not fitness[best] < self._best_of_size.get(self.size - 1, np.inf):
            return False
        self.mask[units[best]] = add
        self.arrive(error[best], fitness[best])
        return True

    def arrive(self, error: float, fitness: float) -> None:
        self._best_of_size[self.size] = min(fitness, self.fitness)
        if self.allows(self.size):
            self.ledger.offer(self.constraints.columns(self.mask[None]), np.array([[error, fitness]]))

    def _spend(self, count: int) -> None:
        self.left -= count
        self.ledger.charge(count)

    def _nearest_allowed(self) -> Bool[np.ndarray, " d"]:
        """For a search that stops short of the allowed sizes: by what the last step made of each unit."""
        merit = np.argsort(np.lexsort((self._merit, self.mask))).astype(float)
        return self.constraints.columns(self.constraints.prefixes(merit, [self.size])[0])
