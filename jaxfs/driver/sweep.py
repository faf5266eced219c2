"""`sweep`: many settings of one algorithm, advanced together."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd
from sklearn.model_selection import ParameterGrid, ParameterSampler

from jaxfs import algorithms
from jaxfs.algorithms.x_shaped import with_x_shape
from jaxfs.core.algorithm import Algorithm, Method
from jaxfs.core.checks import check_count
from jaxfs.driver.job import Job, Recipe
from jaxfs.driver.population import evolve
from jaxfs.driver.result import Result
from jaxfs.driver.search import search


def sweep(
    evaluator: Any,
    algorithm: str | Method,
    settings: Mapping[str, Any],
    *,
    n_samples: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Search with every combination of `settings`, or a random sample of them, in one compiled program.

    Parameters
    ----------
    settings : dict
        Lists of numbers, such as `{"beta0": [1, 2], "beta1": [0.5, 1]}`. With `n_samples`, a SciPy
        distribution may stand for a list.
    **options
        Those of `search`. Each combination gets `n_runs` runs, with the draws that `search` gives them.

    Returns
    -------
    A row for each run: its settings, `run`, `fitness`, `error`, `n_features` and the whole `result`.
    These are scores on the rows that guided the search.
    """
    method = algorithms.get(algorithm)
    if not isinstance(method, Algorithm):
        raise ValueError(f"sweep takes a population algorithm, which {method.name} is not.")
    variants: list[Method] = []

    def run(recipe: Recipe, job: Job) -> Result:
        if n_samples is None:
            combinations = ParameterGrid(dict(settings))
        else:
            count = check_count("n_samples", n_samples)
            combinations = ParameterSampler(dict(settings), count, random_state=job.seed)
        variants.extend(method(**combination) for combination in combinations)
        swept = tuple({name: variant.settings[name] for name in settings} for variant in variants)
        for name, value in swept[0].items():
            if not isinstance(value, Real):
                raise ValueError(f"Only numbers can be swept, so call sweep once for each {name}.")
        return evolve(
            replace(job, n_runs=job.n_runs * len(swept), swept=swept), with_x_shape(method)
        ).result()

    runs = search(evaluator, Recipe(method.params, method.name, run=run), **options).runs
    rows = []
    for number, result in enumerate(runs):
        variant, own_number = divmod(number, len(runs) // len(variants))
        result = replace(result, settings=variants[variant].settings)
        scores = {"fitness": result.fitness, "error": result.error, "n_features": int(result.mask.sum())}
        rows.append(
            {name: result.settings[name] for name in settings}
            | {"run": own_number, **scores, "result": result}
        )
    return pd.DataFrame(rows)
