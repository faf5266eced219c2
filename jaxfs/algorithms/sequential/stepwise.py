"""Forward, backward and floating selection (Pudil, Novovičová and Kittler, 1994).

A step scores every single addition, or every single removal, and takes the best, the first among equals.
After each addition, floating selection removes features for as long as that beats the best subset known of
the smaller size. The result is the best subset of an allowed size along the way.

The search ends at the last allowed size, or after `lookahead` steps among allowed sizes that bring no gain.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

from jaxfs.algorithms.sequential.walk import Walk
from jaxfs.driver.job import Job, Recipe
from jaxfs.driver.record import Ledger
from jaxfs.driver.result import Result


class Params(NamedTuple):
    lookahead: Annotated[int, 1] = 10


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
