"""A subset that changes by one unit at a time: what the stepwise searches and Best First share."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.algorithms.problem import Problem, Step, Steps

PerChange = Float[np.ndarray, " p"]


class Walk:
    """The current subset of units, and the best fitness known of each size."""

    def __init__(self, problem: Problem, full: bool) -> None:
        self.problem, self.space = problem, problem.space
        self.mask = problem.space.kept.copy()
        self.mask |= full & self._affordable()
        self.left = problem.max_evaluations or np.inf
        self.best_fitness: float | None = None  # of the allowed sizes
        self._best_of_size: dict[int, float] = {}
        self._merit = np.zeros(len(self.mask))
        self._reached: list[tuple[Bool[np.ndarray, " d"], tuple[float, float]]] = []
        self._n_spent = 0

    def steps(self, iterations: Iterator[None], n_expected: int) -> Steps:
        """`iterations` moves the walk, and yields after each one."""

        def each_step() -> Iterator[Step]:
            if self.is_allowed:
                self.arrive(*self.problem.score(self.space.columns(self.mask[None]))[0, :2])
                self._spend(1)
                yield self._since_last(ends_iteration=False)
            for _ in iterations:
                yield self._since_last(ends_iteration=True)
            yield self._since_last(ends_iteration=False)

        by_shortcuts, budget = self.problem.shortcuts is not None, self.problem.max_evaluations
        return Steps(each_step(), n_expected, by_shortcuts, budget, self._nearest_allowed)

    @property
    def size(self) -> int:
        return int(self.mask.sum())

    @property
    def is_allowed(self) -> bool:
        return bool(self.space.allows(self.mask))

    @property
    def fitness(self) -> float:
        """The best known of this size."""
        return self._best_of_size.get(self.size, np.inf)

    def changes(self, add: bool) -> tuple[Int[np.ndarray, " p"], PerChange, PerChange]:
        """The units that could be added, or removed, as far as the budget goes, with errors and fitness."""
        units = np.flatnonzero((self.mask != add) & ~self.space.kept & (self._affordable() | (not add)))
        units = units[: int(min(len(units), self.left))]
        error, fitness = self.problem.score_flips(self.mask, units).T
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
        self._best_of_size[self.size] = np.fmin(fitness, self.fitness)  # the first subset's may be NaN
        if self.is_allowed:
            self._reached.append((self.space.columns(self.mask.copy()), (error, fitness)))
            self.best_fitness = min(self.fitness, np.inf if self.best_fitness is None else self.best_fitness)

    def _affordable(self) -> Bool[np.ndarray, " u"]:
        """The units that leave enough of a cost limit to reach the smallest allowed size."""
        if (limit := self.space.cost_limit) is None:
            return np.ones_like(self.mask)
        needed, to_add = (
            self.space.cheapest_to_add(self.mask[None])[0],
            limit.costs.to_add(self.mask[None])[0],
        )
        others = self.mask | needed  # all but the dearest of which must still be paid for
        others[np.argmax(np.where(needed, to_add, -1))] &= not needed.any()
        fits = limit.costs.to_add(others[None])[0] <= limit.left(others)
        return np.where(needed, limit.left(self.mask | needed) >= 0, fits)

    def _spend(self, count: int) -> None:
        self.left -= count
        self._n_spent += count

    def _since_last(self, ends_iteration: bool) -> Step:
        masks, scores = (np.array([each[i] for each in self._reached]) for i in range(2))
        step, self._reached, self._n_spent = Step(masks, scores, self._n_spent, ends_iteration), [], 0
        return step

    def _nearest_allowed(self) -> Bool[np.ndarray, " d"]:
        """For a search that stops short of the allowed sizes: by what the last step made of each unit."""
        merit = np.argsort(np.lexsort((self._merit, self.mask))).astype(float)
        return self.space.columns(self.space.prefixes(merit, [self.size])[0])
