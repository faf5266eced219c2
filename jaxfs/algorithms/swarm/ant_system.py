"""Ant System on the graph of features (Tallón-Ballesteros and Riquelme, 2014).

An ant starts at a random feature, and moves from i to an unvisited j with a chance in proportion to

    τ_ij^alpha η_ij^beta,    η_ij = merit({i, j})  or  IG_i + IG_j

It stops after `lookahead` moves that gain no more than `tolerance`, and its subset S is its best prefix.
After a generation τ evaporates, and each ant lays merit(S) / |S| on the edges of S. A run is `n_colonies`
separate colonies, and gives the commonest of their best subsets; then the fittest, smallest and first.

The paper has no rule for stopping, evaporating or laying, so those are ours; η follows Jensen's AntSearch.
With pheromone on nodes, for wide tables, τ and η belong to j alone. Walks have no fixed length, so the ants
of all colonies step together on the host, and each step is one batch for the evaluator.
"""

from collections import Counter
from dataclasses import replace
from itertools import count
from typing import Annotated, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from jaxfs.algorithms.swarm.ant_heuristics import Heuristic, heuristic_of, merits
from jaxfs.core.algorithm import NonNegative, Probability
from jaxfs.core.constraints import Constraints
from jaxfs.driver.front import PackedSubset
from jaxfs.driver.host_loop import Scorer
from jaxfs.driver.job import Job, Recipe
from jaxfs.driver.post_step import post_stepped
from jaxfs.driver.record import Ledger
from jaxfs.driver.result import Result

_MOST_FOR_EDGES = 256  # on wider tables, edges to the many useless features outweigh the good ones
_N_GENERATIONS, _EXPECTED_MOVES = 10, 8
_TINY = np.finfo(float).tiny


class Params(NamedTuple):
    heuristic: Literal["information_gain", "merit"] = "information_gain"  # the paper's h2 and h1
    pheromone: Literal["auto", "edges", "nodes"] = "auto"
    n_ants: Annotated[int, 1] = 10
    n_colonies: Annotated[int, 1] = 10
    n_generations: Annotated[int | None, 1] = None  # 10, or as many as `max_evaluations` pays for
    alpha: NonNegative = 1.0
    beta: NonNegative = 2.0
    first_pheromone: NonNegative = 0.5
    evaporation: Probability = 0.1
    lookahead: Annotated[int, 1] = 1
    tolerance: NonNegative = 1e-5


class Pheromone:
    """All untouched edges hold the same amount, so only what ants have laid is stored."""

    def __init__(self, params: Params, n_units: int) -> None:
        self._params, self._n_origins = params, n_units if params.pheromone == "edges" else 1
        self._untouched = params.first_pheromone
        self._laid = sparse.csr_array((params.n_colonies * self._n_origins, n_units))

    def around(self, ant: Int[np.ndarray, " a"], unit: Int[np.ndarray, " a"]) -> Float[np.ndarray, "a u"]:
        return self._laid[self._row(ant, unit)].toarray() + self._untouched

    def renew(self, paths: Int[np.ndarray, "ants moves"], amounts: Float[np.ndarray, " ants"]) -> None:
        """The paths end in -1s."""
        ant, move = np.nonzero(paths >= 0)
        origin = target = paths[ant, move]
        if self._n_origins > 1:
            ant, ends = ant[move > 0], np.stack([paths[ant, move - 1], target])[:, move > 0]
            ant, origin, target = np.tile(ant, 2), ends.ravel(), ends[::-1].ravel()
        new = sparse.csr_array((amounts[ant], (self._row(ant, origin), target)), self._laid.shape)
        self._untouched *= 1 - self._params.evaporation
        self._laid = self._laid * (1 - self._params.evaporation) + new

    def _row(self, ant: Int[np.ndarray, " a"], unit: Int[np.ndarray, " a"]) -> Int[np.ndarray, " a"]:
        return ant // self._params.n_ants * self._n_origins + unit % self._n_origins


class Colonies:
    """One run. Its ants are numbered colony by colony."""

    def __init__(self, params: Params, constraints: Constraints, heuristic: Heuristic, seed: tuple[int, int]):
        self.params, self.constraints, self.heuristic = params, constraints, heuristic
        self.pheromone, self.rng = Pheromone(params, constraints.n_units), np.random.default_rng(seed)
        self.best_masks = np.zeros((params.n_colonies, constraints.n_units), dtype=bool)
        self.best_scores = np.full((params.n_colonies, 2), np.inf)

    def set_out(self) -> None:
        """From the kept units, as far as the smallest allowed size. There is nothing to score on the way."""
        n_ants = self.params.n_colonies * self.params.n_ants
        self.visited, self.path = np.tile(self.constraints.kept, (n_ants, 1)), np.zeros((n_ants, 0), int)
        self.walking, self.scores = np.ones(n_ants, dtype=bool), np.full((n_ants, 2), np.inf)
        self.length, self.n_stale = np.zeros((2, n_ants), int)
        for _ in range(self.constraints.fewest - self.constraints.kept.sum()):
            self.move()

    def move(self) -> None:
        ants, step = np.flatnonzero(self.walking), np.full(len(self.walking), -1)
        appeal = np.zeros((len(ants), self.constraints.n_units))
        if self.path.shape[1]:
            at = self.path[ants, -1]
            appeal += self.params.alpha * np.log(np.maximum(self.pheromone.around(ants, at), _TINY))
            appeal += self.params.beta * np.log(self.heuristic(at))
        appeal[self.visited[ants]] = -np.inf
        wheel = np.exp(appeal - appeal.max(axis=1, keepdims=True)).cumsum(axis=1)
        step[ants] = (wheel <= self.rng.random((len(ants), 1)) * wheel[:, -1:]).sum(axis=1)
        self.visited[ants, step[ants]] = True
        self.path = np.column_stack([self.path, step])

    def judge(self, scored: Bool[np.ndarray, " ants"], scores: Float[np.ndarray, "ants 2"]) -> None:
        gained = scored & (scores[:, 1] < self.scores[:, 1] - self.params.tolerance)
        self.scores[gained], self.length[gained] = scores[gained], self.path.shape[1]
        self.n_stale = np.where(gained | (self.path.shape[1] == 1), 0, self.n_stale + 1)
        has_room = self.visited.sum(axis=1) < self.constraints.most
        self.walking = scored & has_room & (self.n_stale < self.params.lookahead)

    def return_home(self) -> None:
        paths = np.where(np.arange(self.path.shape[1]) < self.length[:, None], self.path, -1)
        sizes = self.length + self.constraints.kept.sum()
        by_colony = self.scores[:, 1].reshape(self.params.n_colonies, -1)
        self.pheromone.renew(paths, merits(by_colony).ravel() / np.maximum(sizes, 1))
        for ant, path in enumerate(paths):
            colony = ant // self.params.n_ants
            if (self.scores[ant, 1], sizes[ant]) < (
                self.best_scores[colony, 1],
                self.best_masks[colony].sum(),
            ):
                self.best_masks[colony], self.best_scores[colony] = self.constraints.kept, self.scores[ant]
                self.best_masks[colony, path[path >= 0]] = True


def run(recipe: Recipe, job: Job) -> Result:
    params = _settled(recipe.params, job)
    heuristic, n_scored = heuristic_of(job, params.heuristic, on_edges=params.pheromone == "edges")
    job, scorer = replace(job, n_extra_evaluations=n_scored), Scorer(job.evaluator)
    runs = [Colonies(params, job.constraints, heuristic, (job.seed, number)) for number in range(job.n_runs)]
    left = np.full((job.n_runs, 1), job.max_evaluations or np.inf)
    n_walks = params.n_colonies * params.n_ants * (params.n_generations or left.max())
    expected = int(min(n_walks * _EXPECTED_MOVES, left.max()))
    with Ledger(job, recipe.with_params(params), job.max_evaluations, expected) as ledger:
        for generation in count(1):
            _walk(runs, scorer, ledger, left)
            if not ledger.end_iteration() or generation == params.n_generations:
                break
        ledger.finish()
    for number, colonies in enumerate(runs):
        if colonies.best_masks.any():
            ledger.leaders[number] = _commonest(colonies, ledger)
    return ledger.result()


def _settled(params: Params, job: Job) -> Params:
    """With every choice made, so that the result records it."""
    if params.pheromone == "auto":
        params = params._replace(pheromone="nodes" if job.constraints.n_units > _MOST_FOR_EDGES else "edges")
    if params.n_generations is None and job.max_evaluations is None:
        params = params._replace(n_generations=_N_GENERATIONS)
    return params if getattr(job.evaluator, "task", None) else params._replace(heuristic="merit")


def _walk(runs: list[Colonies], scorer: Scorer, ledger: Ledger, left: Float[np.ndarray, "runs 1"]) -> None:
    """One generation of all runs. It takes what it spends from `left`."""
    for colonies in runs:
        colonies.set_out()
    while True:
        walking = np.stack([colonies.walking for colonies in runs]) & ledger.live[:, None]
        charged = walking & (walking.cumsum(axis=1) <= left)
        if not charged.any():
            break
        left -= charged.sum(axis=1, keepdims=True)
        masks = ledger.job.constraints.columns(np.stack([colonies.visited for colonies in runs]))
        ledger.record(entries := scorer(masks, charged))
        for colonies, scored, *scores in zip(runs, charged, entries.error, entries.fitness, strict=True):
            colonies.judge(scored, np.stack(scores, axis=1))
            if colonies.walking.any():
                colonies.move()
        if ledger.out_of_time():
            break
    for colonies in runs:
        colonies.return_home()


def _commonest(colonies: Colonies, ledger: Ledger) -> PackedSubset:
    found = colonies.best_masks.any(axis=1)
    masks, scores = ledger.job.constraints.columns(colonies.best_masks[found]), colonies.best_scores[found]
    if hasattr(ledger.job.evaluator, "post_step"):
        masks, scores = post_stepped(masks, ledger.job)
        ledger.n_extra += len(masks)
    votes = Counter(mask.tobytes() for mask in masks)
    best = min(range(len(masks)), key=lambda i: (-votes[masks[i].tobytes()], scores[i, 1], masks[i].sum()))
    return PackedSubset(np.packbits(masks[best]), *scores[best].tolist())


ant_system = Recipe(Params(), name="ant_system", run=run)
