"""The most cited rivals beside mealpy's, on three functions of 30 coordinates. Install it with `.[peers]`."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import mannwhitneyu

import jaxfs
from benchmarks import common

N_COORDINATES, POPULATION, BUDGET, N_RUNS = 30, 30, 3030, 30
SHIFT = np.random.default_rng(0).uniform(-80, 80, N_COORDINATES)
FUNCTIONS: dict[str, tuple[Callable[[Any], Any], float]] = {  # each with the half width of its box
    "sphere": (lambda x: (np.asarray(x) ** 2).sum(axis=-1), 100),
    "Rastrigin": (lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * np.asarray(x))).sum(axis=-1), 5.12),
    "shifted sphere": (lambda x: ((np.asarray(x) - SHIFT) ** 2).sum(axis=-1), 100),
}
IN_MEALPY = {
    "woa": "WOA",
    "hho": "HHO",
    "ssa": "SSO",
    "sca": "SCA",
    "firefly": "FFA",
    "abc": "ABC",
    "eo": "EO",
}


class BudgetSpent(Exception):
    pass


def values_tried(module: str, function: str, n_epochs: int, seed: int, budget: float = BUDGET) -> list[float]:
    """By mealpy's original version of an algorithm."""
    import mealpy

    def counted(x: np.ndarray) -> float:
        if len(values) >= budget:
            raise BudgetSpent
        values.append(float(evaluate(x)))
        return values[-1]

    (evaluate, half), values = FUNCTIONS[function], []
    bounds = mealpy.FloatVar([-half] * N_COORDINATES, [half] * N_COORDINATES)
    optimizer = getattr(getattr(mealpy, module), f"Original{module}")(n_epochs, POPULATION)
    with suppress(BudgetSpent):
        optimizer.solve({"obj_func": counted, "bounds": bounds, "minmax": "min", "log_to": None}, seed=seed)
    return values


def mealpys(module: str, function: str) -> list[float]:
    """With as many epochs as the budget pays for, so that its schedules end with it."""
    cost = (len(values_tried(module, function, 10, 0, np.inf)) - POPULATION) / 10
    n_epochs = int(np.ceil((BUDGET - POPULATION) / cost))
    runs = (delayed(values_tried)(module, function, n_epochs, seed) for seed in range(N_RUNS))
    return list(map(min, Parallel(-1)(runs)))


def compared(name: str, function: str) -> dict[str, Any]:
    evaluate, half = FUNCTIONS[function]
    options: dict[str, Any] = {"max_evaluations": BUDGET, "n_runs": N_RUNS, "random_state": 0}
    runs = jaxfs.minimize(evaluate, [(-half, half)] * N_COORDINATES, name, **options).runs
    ours = [run.fun for run in runs]
    row = {"algorithm": name, "function": function, "median": f"{np.median(ours):.2g}"}
    if name not in IN_MEALPY:
        return row
    theirs = mealpys(IN_MEALPY[name], function)
    test = mannwhitneyu(ours, theirs)
    verdict = "equal" if test.pvalue > 0.05 else "better" if test.statistic < N_RUNS**2 / 2 else "worse"
    return row | {"mealpy's": f"{np.median(theirs):.2g}", "jaxfs is": verdict}


def run(arguments: Namespace) -> common.Tables:
    return {"functions": [compared(name, function) for name in (*IN_MEALPY, "gsa") for function in FUNCTIONS]}
