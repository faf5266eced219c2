"""How often a stored model's intervals of coefficients cover the truth, and its flags are false alarms."""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

import jaxfs
from benchmarks import common
from jaxfs.deployment.inputs import Input

N_TABLES, N_ROWS, N_COLUMNS = 200, 200, 20
TRUTH = np.pad([1, -0.6, 0.4, 0.2], (0, N_COLUMNS - 4))
TASKS = "regression", "classification", "survival"
N_INPUTS = 10  # of a model of a real table


def simulated(task: str, rng: np.random.Generator) -> tuple[pd.DataFrame, Any]:
    """Each column correlates by 0.4 with the one before."""
    X = (
        rng.normal(size=(N_ROWS, N_COLUMNS))
        @ np.linalg.cholesky(linalg.toeplitz(0.4 ** np.arange(N_COLUMNS))).T
    )
    X = X[:, rng.permutation(N_COLUMNS)]
    time, end = rng.exponential(np.exp(-X @ TRUTH)), rng.exponential(2, N_ROWS)
    targets = {
        "regression": X @ TRUTH + rng.normal(size=N_ROWS),
        "classification": X @ TRUTH + rng.logistic(size=N_ROWS) > 0,
        "survival": pd.DataFrame({"event": time < end, "time": np.minimum(time, end)}),
    }
    return pd.DataFrame(X).add_prefix("x"), targets[task]


def coverage(task: str) -> dict[str, Any]:
    terms = []
    for seed in range(N_TABLES):
        X, y = simulated(task, np.random.default_rng(seed))
        selector = jaxfs.FeatureSelector(objective=jaxfs.Linear(), random_state=seed).fit(X, y)
        model = jaxfs.Model.fit(selector, X, y)
        terms.append(model.coefficients.loc[model.features].assign(truth=TRUTH[selector.support_]))
    found = pd.concat(terms)
    covers, is_noise = found.truth.between(found.low, found.high), found.truth == 0
    return {
        "task": task,
        "chosen": len(found),
        "covered": covers.mean(),
        "of them noise": is_noise.sum(),
        "noise covered": covers[is_noise].mean(),
    }


def flags(name: str, X: pd.DataFrame) -> dict[str, Any]:
    """Five random folds, each with its own sample of the numeric columns as a model's inputs."""
    rng, numbers, rows = np.random.default_rng(0), X.select_dtypes("number").astype(float), []
    fold = rng.permutation(len(X)) % 5
    for number in range(5):
        some = numbers[rng.permutation(numbers.columns)[:N_INPUTS]]
        limits = [Input.of(column[fold != number], 0, False).limits for _, column in some.items()]
        low, high = np.reshape([each or [-np.inf, np.inf] for each in limits], (-1, 2)).T
        is_out, tenfold = ((each < low) | (each > high) for each in (some, 10 * some))
        shares = (is_out[side].any(axis=1).mean() for side in (fold != number, fold == number))
        rows.append([*shares, tenfold.loc[:, np.isfinite(high)].any().mean()])
    columns = "training rows flagged", "held-out rows flagged", "tenfold columns flagged"
    return {"table": name, "rows": len(X)} | pd.DataFrame(rows, columns=columns).mean().to_dict()


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--only", choices=["coefficients", "flags"])


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    tables: common.Tables = {}
    if arguments.only != "flags":
        tables["coefficients"] = list(map(coverage, TASKS))
    if arguments.only != "coefficients" and arguments.data:
        paths = sorted(
            each
            for each in arguments.data.glob("*/*.csv*")
            if each.parent.name != "raw" and each.stem != "index"
        )
        tables["flags"] = [
            flags(path.name.partition(".")[0], pd.read_csv(path).iloc[:, :-1]) for path in paths
        ]
    return tables
