"""Forward, backward and floating selection (Pudil, Novovičová and Kittler, 1994).

A step scores every single addition, or every single removal, and takes the best, the first among equals.
After each addition, floating selection removes features for as long as that beats the best subset known of
the smaller size. The result is the best subset of an allowed size along the way.

The search ends at the last allowed size, or after `lookahead` steps among allowed sizes that bring no gain.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

from jaxfs.algorithms.problem import Problem, SequentialSearch, Steps
from jaxfs.algorithms.sequential.walk import Walk
from jaxfs.core.algorithm import Method


class Params(NamedTuple):
    lookahead: Annotated[int, 1] = 10


def _forward(walk: Walk, floating: bool = False) -> Iterator[None]:
    while walk.size < walk.space.most and walk.step(add=True):
        while floating and walk.size > 2 and walk.step(add=False, only_if_record=True):
            pass
        yield


def _backward(walk: Walk) -> Iterator[None]:
    while walk.size > walk.space.fewest and walk.step(add=False):
        yield


def run(direction: str, method: Method, problem: Problem) -> Steps:
    walk = Walk(problem, full=direction == "backward")

    def iterate() -> Iterator[None]:
        best, n_stale = None, 0
        for _ in _backward(walk) if direction == "backward" else _forward(walk, direction == "floating"):
            yield
            n_stale = n_stale + 1 if best is not None and walk.best_fitness == best else 0
            best = walk.best_fitness
            if n_stale >= method.params.lookahead:
                return

    n_units = problem.space.n_units
    n_steps = n_units if direction == "backward" else int(problem.space.most)
    return walk.steps(iterate(), n_steps * n_units - n_steps**2 // 2)


forward, backward, floating = (
    SequentialSearch(Params(), name, run=partial(run, name)) for name in ("forward", "backward", "floating")
)
