"""`sweep`: many settings of one algorithm, advanced together."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd
from sklearn.model_selection import ParameterGrid, ParameterSampler

from jaxfs import algorithms
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Evaluator
from jaxfs.driver.checkpoint import seed_of
from jaxfs.driver.job import SearchOptions, make_job
from jaxfs.driver.loops import run_job
from jaxfs.driver.runs import MOST_RUNS, check_batch


def sweep(
    evaluator: Evaluator | Callable[..., Any],
    algorithm: str | Method,
    settings: Mapping[str, Any],
    *,
    n_samples: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Search with every combination of `settings`, or a random sample of them, in one compiled program.

    Parameters
    ----------
    evaluator : evaluator or function
        As for `search`.
    algorithm : str or algorithm
        A population algorithm that has no set-up.
    settings : dict
        Lists of numbers, such as `{"beta0": [1, 2], "beta1": [0.5, 1]}`.
    n_samples : int, optional
        Draw this many combinations. A SciPy distribution may then stand for a list.
    **options
        Those of `search`. Each combination gets `n_runs` runs, with the draws that `search` gives them.

    Returns
    -------
    DataFrame
        A row for each run: its settings, `run`, `fitness`, `error`, `n_features` and the whole `result`.
        These are scores on the rows that guided the search.

    Examples
    --------
    >>> import jaxfs
    >>> rates = {"mutation_rate": [0.01, 0.1]}
    >>> table = jaxfs.sweep(lambda masks: masks.sum(axis=1), "ga", rates, n_features=4, n_runs=2)
    >>> table.groupby("mutation_rate").fitness.mean().to_dict()
    {0.01: 1.0, 0.1: 1.0}
    """
    method, n_features = algorithms.get(algorithm), options.pop("n_features", None)
    if not isinstance(method, Algorithm):
        raise ValueError(f"sweep takes a population algorithm with no set-up, which {method.name} is not.")
    given = SearchOptions(**options)
    job = make_job(evaluator, method, given, seed_of(given), n_features)
    if n_samples is None:
        combinations = ParameterGrid(dict(settings))
        count = math.prod(map(len, settings.values()))
    else:
        count = check_count("n_samples", n_samples)
        combinations = ParameterSampler(dict(settings), count, random_state=job.problem.seed)
    n_runs = check_count("The number of combinations times n_runs", count * job.n_runs, 1, MOST_RUNS)
    check_batch(n_runs, job.problem.population_size, len(job.problem.names))
    variants = tuple(method(**combination) for combination in combinations)
    for name in settings:
        if not isinstance(variants[0].settings[name], Real):
            raise ValueError(f"Only numbers can be swept, so call sweep once for each {name}.")
    runs = run_job(replace(job, variants=variants)).result.runs
    return pd.DataFrame(
        {name: run.settings[name] for name in settings}
        | {"run": number % job.n_runs, "fitness": run.fitness, "error": run.error}
        | {"n_features": int(run.mask.sum()), "result": run}
        for number, run in enumerate(runs)
    )
