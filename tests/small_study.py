"""One small study, so that the tests of studies share its compiled programs."""

import pandas as pd
from helpers import classes

from jaxfs import studies

KEYS = {
    "algorithms": ["ga"],
    "objective": {"name": "knn", "cv": 0.25},
    "outer_cv": 2,
    "n_runs": 2,
    "max_evaluations": 90,
}
OWN_CODE = """
import os, time
from typing import NamedTuple
import jax.random as jr
from sklearn.naive_bayes import GaussianNB
from jaxfs.algorithms import Algorithm, Phase, Proposal

CHANCE = 0.3

def prepared(X):
    return X + 0

class Params(NamedTuple):
    pass

def propose(key, masks, params, progress):
    return Proposal(jr.bernoulli(key, CHANCE, masks.shape)), masks

sparse = Algorithm(Params(), name="sparse", init=lambda key, scored, params: scored.mask,
                   phases=(Phase(propose, lambda key, masks, params, scored: masks),))

class Moody(GaussianNB):
    def fit(self, X, y):
        if os.environ.get("MOOD") == "fail":
            raise RuntimeError("not <b>today</b>")
        if os.environ.get("MOOD") == "hang":
            print("hanging", flush=True)
            time.sleep(200)
        if log := os.environ.get("FITS"):  # the second of which kills its process
            with open(log, "a+") as file:
                print(os.getpid(), file=file)
                file.seek(0)
                is_second = len(file.readlines()) == 2
            if is_second:
                os.kill(os.getpid(), 9)
        return super().fit(prepared(X), y)
"""


def table(name="first", seed=0, **options):
    X, y = classes(seed=seed)
    return {"name": name, "X": pd.DataFrame(X).add_prefix("f"), "y": y} | options


def run(out, report=False, redo=False, data=None, **keys):
    return studies.run(KEYS | {"tables": [table()]} | keys, out, data=data, report=report, redo=redo)


def numbers(results):
    return results.runs.drop(columns=["seconds", "compile_seconds"])


def write_study(folder, module):
    """As files: the study, its tables, and a module of the user's."""
    for seed, name in enumerate(["first", "second"]):
        table(seed=seed)["X"].assign(target=table(seed=seed)["y"]).to_csv(folder / f"{name}.csv", index=False)
    (folder / f"{module}.py").write_text(OWN_CODE)
    (folder / "study.toml").write_text(
        f'tables = ["first", "second"]\nalgorithms = ["ga", "{module}:Moody", "{module}:sparse"]\n'
        'objective = { name = "knn", cv = 0.25 }\nouter_cv = 2\nn_runs = 2\nmax_evaluations = 90\n'
    )
    return folder / "study.toml"
