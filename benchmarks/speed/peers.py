"""One library's search of wdbc with 5-NN on one 80/20 split, in a process that imports nothing else.

Usage: python -m benchmarks.speed.peers NAME RUNS REPEATS. Prints a JSON list with a record of each repeat.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

from benchmarks import timing

POPULATION, BUDGET = 30, 3030
X, Y = load_breast_cancer(return_X_y=True)
X = minmax_scale(X)
TRAIN, TEST = train_test_split(np.arange(len(Y)), test_size=0.2, stratify=Y, random_state=0)

Outcome = tuple[int, int, float]  # masks proposed, masks computed, the best fitness
Search = Callable[[int, int], Outcome]  # of the number of runs and the seed; peers make one run


def fitness(mask: np.ndarray) -> float:
    """As the peers' own tutorials score a subset."""
    if not mask.any():
        return 1.0
    model = KNeighborsClassifier(algorithm="brute").fit(X[TRAIN][:, mask], Y[TRAIN])
    return 0.99 * np.mean(model.predict(X[TEST][:, mask]) != Y[TEST]) + 0.01 * mask.mean()


def with_jaxfs(algorithm: str) -> Search:
    import jaxfs

    def search(n_runs: int, seed: int) -> Outcome:
        evaluator = jaxfs.KNN(cv=[(TRAIN, TEST)]).prepare(X, Y)
        runs = jaxfs.search(
            evaluator, algorithm, max_evaluations=BUDGET, n_runs=n_runs, random_state=seed
        ).runs
        mean_fitness = np.mean([run.fitness for run in runs])
        return sum(run.n_evaluations for run in runs), sum(run.n_computed for run in runs), mean_fitness

    return search


def with_niapy() -> Search:
    from niapy.algorithms.basic import ParticleSwarmOptimization
    from niapy.problems import Problem
    from niapy.task import Task

    class Selection(Problem):
        def _evaluate(self, x: np.ndarray) -> float:
            return fitness(x > 0.5)

    def search(n_runs: int, seed: int) -> Outcome:
        task = Task(Selection(X.shape[1], 0, 1), max_evals=BUDGET)
        _, best = ParticleSwarmOptimization(population_size=POPULATION, seed=seed).run(task)
        return task.evals, task.evals, best

    return search


def with_pyswarms() -> Search:
    from pyswarms.discrete import BinaryPSO

    def search(n_runs: int, seed: int) -> Outcome:
        swarm = BinaryPSO(POPULATION, X.shape[1], {"c1": 2, "c2": 2, "w": 0.9, "k": POPULATION, "p": 2})
        best, _ = swarm.optimize(
            lambda masks: np.array([fitness(mask > 0) for mask in masks]), BUDGET // POPULATION, verbose=False
        )
        return BUDGET, BUDGET, best

    return search


def with_mealpy() -> Search:
    from mealpy import WOA, FloatVar

    def search(n_runs: int, seed: int) -> Outcome:
        bounds = FloatVar([-1] * X.shape[1], [1] * X.shape[1])
        problem = {"obj_func": lambda x: fitness(x > 0), "bounds": bounds, "minmax": "min", "log_to": None}
        best = WOA.OriginalWOA(BUDGET // POPULATION - 1, POPULATION).solve(problem, seed=seed)
        return BUDGET, BUDGET, best.target.fitness

    return search


def with_sklearn_genetic() -> Search:
    from sklearn_genetic import GAFeatureSelectionCV

    def search(n_runs: int, seed: int) -> Outcome:
        selector = GAFeatureSelectionCV(
            KNeighborsClassifier(algorithm="brute"),
            cv=[(TRAIN, TEST)],
            scoring="accuracy",
            population_size=POPULATION,
            generations=(BUDGET - POPULATION) // (2 * POPULATION),  # it breeds two children a member
            verbose=False,
        ).fit(X, Y)
        return (
            len(selector.logbook.chapters["parameters"]),
            len(selector.fitness_cache),
            fitness(selector.support_),
        )

    return search


SEARCHES: dict[str, Callable[[], Search]] = {
    "mealpy": with_mealpy,
    "niapy": with_niapy,
    "pyswarms": with_pyswarms,
    "sklearn_genetic": with_sklearn_genetic,
    "ga": partial(with_jaxfs, "ga"),
    "becsa": partial(with_jaxfs, "becsa"),
    "woa": partial(with_jaxfs, "woa"),
}


def record(search: Search, n_runs: int, seed: int) -> dict[str, Any]:
    (proposed, computed, best), seconds = timing.timed(search, n_runs, seed)
    return {"proposed": proposed, "computed": computed, "fitness": best, "seconds": seconds}


if __name__ == "__main__":
    search = SEARCHES[sys.argv[1]]()
    print(json.dumps([record(search, int(sys.argv[2]), seed) for seed in range(int(sys.argv[3]))]))
