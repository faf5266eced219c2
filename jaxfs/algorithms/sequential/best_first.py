"""Best First (Kohavi and John, 1997), forwards, as Weka runs it.

A step takes the best subset off a list of at most `lookahead`, scores every addition to it, and lists those.
In the order of the columns, each becomes the incumbent if it beats the incumbent by more than `tolerance`.
The search ends after `lookahead` steps in a row with no new incumbent. A subset may be listed twice.

Departures: the empty subset is never the result. Below `min_features`, the best addition is simply taken.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxfs.algorithms.problem import Problem, SequentialSearch, Steps
from jaxfs.algorithms.sequential.walk import Walk
from jaxfs.core.algorithm import Method, NonNegative

_EXPECTED_STEPS = 20  # for the progress bar


class Params(NamedTuple):
    lookahead: Annotated[int, 1] = 5
    tolerance: NonNegative = 1e-5


def _steps(walk: Walk, params: Params) -> Iterator[None]:
    while walk.size < walk.space.fewest - 1 and walk.step(add=True):
        yield
    incumbent, n_stale = walk.fitness, 0
    listed = [(incumbent, walk.mask)]
    while listed and n_stale < params.lookahead and walk.left:
        _, parent = listed.pop(0)
        if parent.sum() == walk.space.most:
            n_stale += 1
            continue
        walk.mask, n_stale = parent, n_stale + 1
        units, error, fitness = walk.changes(add=True)
        for child in np.flatnonzero(fitness < incumbent):
            if fitness[child] < incumbent - params.tolerance:
                walk.mask, incumbent, n_stale = _with(parent, units[child]), fitness[child], 0
                walk.arrive(error[child], incumbent)
        best = np.argsort(fitness, kind="stable")[: params.lookahead]
        listed += [(fitness[child], _with(parent, units[child])) for child in best]
        listed = sorted(listed, key=lambda entry: entry[0])[: params.lookahead]
        yield


def _with(mask: Bool[np.ndarray, " u"], unit: int) -> Bool[np.ndarray, " u"]:
    return mask | (np.arange(len(mask)) == unit)


def run(method: Method, problem: Problem) -> Steps:
    n_expected = problem.space.n_units * min(_EXPECTED_STEPS, int(problem.space.most))
    walk = Walk(problem, full=False)
    return walk.steps(_steps(walk, method.params), n_expected)


best_first = SequentialSearch(Params(), name="best_first", run=run)
