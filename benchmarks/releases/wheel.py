"""`jaxfs predict`, from a wheel installed outside the checkout, beside the same model in memory."""

import io
import subprocess
import tempfile
import venv
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common, timing
from jaxfs.data.target import encode_target
from jaxfs.objectives.wrapper.boosting import boosting_model


def write_tables(folder: Path) -> pd.DataFrame:
    """With categories and missing values. The new rows have no target, and their columns are reversed."""
    X, y = jaxfs.read_table("breast_cancer")
    X = X.iloc[:, [1, 4, 9, 20]].assign(points=pd.qcut(X.iloc[:, 27], 3, labels=["few", "some", "many"]))
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    X.assign(target=y)[::2].to_csv(folder / "old.csv", index=False)
    X.iloc[1::2, ::-1].to_csv(folder / "new.csv", index=False)
    return X.iloc[1::2]


def run(arguments: Namespace) -> common.Tables:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        call = partial(
            subprocess.run, cwd=(folder := Path(name)), check=True, stdout=subprocess.PIPE, text=True
        )
        venv.create(folder / "env", with_pip=True)
        pip, command = folder / "env/bin/pip", folder / "env/bin/jaxfs"
        call([pip, "wheel", "--no-deps", timing.ROOT])
        call([pip, "install", "--no-compile", *folder.glob("*.whl")])
        new, (X, y) = write_tables(folder), jaxfs.read_table(folder / "old.csv")
        boosting = boosting_model(encode_target(y, len(y)))
        for kind, objective in ("knn", jaxfs.KNN()), ("linear", jaxfs.Linear()), ("boosting", boosting):
            call(
                [
                    command,
                    "select",
                    "old.csv",
                    "--objective",
                    kind,
                    "--keep",
                    "points",
                    "--store-rows",
                    "--out",
                    kind,
                    "--quiet",
                ]
            )
            found = pd.read_csv(io.StringIO(call([command, "predict", kind, "new.csv"]).stdout))
            selector = jaxfs.FeatureSelector(objective=objective, keep="points", random_state=0).fit(X, y)
            expected = jaxfs.Model.fit(selector, X, y).predict(new).reset_index(drop=True)
            n_equal, difference = (
                sum(found.prediction == expected.prediction),
                found.iloc[:, 2:] - expected.iloc[:, 1:],
            )
            rows.append(
                {
                    "objective": kind,
                    "rows": len(new),
                    "equal": n_equal,
                    "most_apart": abs(difference.to_numpy()).max(),
                }
            )
    return {"predictions": rows}
