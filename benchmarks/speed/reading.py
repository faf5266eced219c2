"""`read_table`, with all its checks, against `pandas.read_csv`, on clean CSV files of 10 and 100 MB."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import jaxfs
from benchmarks import common, timing

SHAPES = {  # rows, columns of numbers and columns of text: a small table, and one of ten times the size
    "long": [(27_000, 50, 0), (270_000, 50, 0)],
    "with text": [(30_000, 30, 20), (300_000, 30, 20)],
    "wide": [(1000, 1350, 0), (1000, 13_500, 0)],
    "very wide": [(135, 10_000, 0), (135, 100_000, 0)],
}


def write(path: Path, n_rows: int, n_numeric: int, n_nominal: int) -> None:
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numeric)).round(4).astype(str)
    words = rng.choice(["north", "south", "east", "west"], (n_rows, n_nominal + 1))
    names = [f"x{j}" for j in range(n_numeric + n_nominal)]
    rows = [[*names, "target"], *np.hstack([numbers, words]).tolist()]
    path.write_text("".join(",".join(row) + "\n" for row in rows))


def timings(name: str, path: Path) -> dict[str, Any]:
    seconds = []
    for shape in SHAPES[name]:
        write(path, *shape)
        readers = {"jaxfs": partial(jaxfs.read_table, path), "pandas": partial(pd.read_csv, path)}
        seconds.append(timing.compare(readers, rounds=3))
    small, large = seconds
    return {
        "table": name,
        "MB": path.stat().st_size / 1e6,
        "seconds": large["jaxfs"],
        "x pandas": large.ratio("jaxfs", "pandas"),
        "x a tenth of it": large["jaxfs"] / small["jaxfs"],
    }


def run(arguments: Namespace) -> common.Tables:
    with TemporaryDirectory() as folder:
        return {"reading": [timings(name, Path(folder, "table.csv")) for name in SHAPES]}
