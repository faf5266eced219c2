"""Forward, backward and floating selection (Pudil, Novovičová and Kittler, 1994).

A step scores every single addition, or every single removal, and takes the best, the first among equals.
After each addition, floating selection removes features for as long as that beats the best subset known of
the smaller size. The result is the best subset of an allowed size along the way.

The search ends at the last allowed size, or after `lookahead` steps among allowed sizes that bring no gain.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxfs.engine.host_loop import Scorer
from jaxfs.engine.job import Job, Recipe
from jaxfs.engine.ledger import Ledger
from jaxfs.engine.result import Result

_BATCH = 256
# The shortcut has a fixed cost and scores all columns, so it pays only for this many, and for one in so many.
_SHORTCUT_FEWEST, _SHORTCUT_SHARE = 96, 8


class Params(NamedTuple):
    lookahead: Annotated[int, 1] = 10


class Walk:
    """The current subset of units, and the best fitness known of each size."""

    def __init__(self, job: Job, ledger: Ledger, full: bool) -> None:
        self.job, self.ledger, self.constraints = job, ledger, job.constraints
        self.mask = job.constraints.kept | full
        self.left = job.max_evaluations or np.inf
        self._best_of_size: dict[int, float] = {}
        self._merit = np.zeros(len(self.mask))
        self._scorer = Scorer(job.evaluator)
        ledger.stand_in = self._nearest_allowed
        if self.allows(self.size):
            [[error, fitness]] = self._scorer.scores(self.constraints.columns(self.mask[None]))
            self._arrive(error, fitness)
            self._spend(1)

    @property
    def size(self) -> int:
        return int(self.mask.sum())

    def allows(self, size: int) -> bool:
        return bool(self.constraints.fewest <= size <= self.constraints.most)

    def step(self, add: bool, only_if_record: bool = False) -> bool:
        """Take the best change, and say whether there was one to take."""
        units = np.flatnonzero((self.mask != add) & ~self.constraints.kept)
        units = units[: int(min(len(units), self.left))]
        if not len(units):
            return False
        error, fitness = self._score_changes(units).T
        self._spend(len(units))
        fitness = np.where(np.isnan(fitness), np.inf, fitness)
        self._merit[units] = -fitness if add else fitness
        best = fitness.argmin()
        if only_if_record and not fitness[best] < self._best_of_size.get(self.size - 1, np.inf):
            return False
        self.mask[units[best]] = add
        self._arrive(error[best], fitness[best])
        return True

    def _score_changes(self, units: Int[np.ndarray, " p"]) -> Float[np.ndarray, "p 2"]:
        shortcuts, row = getattr(self.job.evaluator, "shortcuts", None), np.arange(len(self.mask))
        pays = len(units) >= max(_SHORTCUT_FEWEST, len(row) / _SHORTCUT_SHARE)
        if shortcuts and pays and len(row) == len(self.job.names):
            return shortcuts.flips(self.mask)[units]
        batches = (
            self.mask ^ (row == some[:, None]) for some in np.split(units, range(_BATCH, len(units), _BATCH))
        )
        return np.concatenate([self._scorer.scores(self.constraints.columns(masks)) for masks in batches])

    def _arrive(self, error: float, fitness: float) -> None:
        self._best_of_size[self.size] = min(fitness, self._best_of_size.get(self.size, np.inf))
        if self.allows(self.size):
            self.ledger.offer(self.constraints.columns(self.mask[None]), np.array([[error, fitness]]))

    def _spend(self, count: int) -> None:
        self.left -= count
        self.ledger.charge(count)

    def _nearest_allowed(self) -> Bool[np.ndarray, " d"]:
        """For a search that stops short of the allowed sizes: by what the last step made of each unit."""
        merit = np.argsort(np.lexsort((self._merit, self.mask))).astype(float)
        return self.constraints.columns(self.constraints.prefixes(merit, [self.size])[0])


def _forward(walk: Walk, floating: bool = False) -> Iterator[None]:
    while walk.size < walk.constraints.most and walk.step(add=True):
        while floating and walk.size > 2 and walk.step(add=False, only_if_record=True):
            pass
        yield


def _backward(walk: Walk) -> Iterator[None]:
    while walk.size > walk.constraints.fewest and walk.step(add=False):
        yield


def run(direction: str, recipe: Recipe, job: Job) -> Result:
    n_units, most = job.constraints.n_units, int(job.constraints.most)
    n_steps = n_units if direction == "backward" else most
    with Ledger(job, recipe, job.max_evaluations, expected=n_steps * n_units - n_steps**2 // 2) as ledger:
        walk = Walk(job, ledger, full=direction == "backward")
        for _ in _backward(walk) if direction == "backward" else _forward(walk, direction == "floating"):
            if not ledger.end_iteration() or ledger.stalled >= recipe.params.lookahead:
                break
        ledger.finish()
    return ledger.result(rescore=hasattr(job.evaluator, "shortcuts"))


forward, backward, floating = (
    Recipe(Params(), name=name, run=partial(run, name)) for name in ("forward", "backward", "floating")
)
