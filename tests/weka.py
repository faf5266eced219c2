"""Weka 3.6.14's results: in samples/weka.json for generated tables, and in a shared folder for ten real ones.

Tests of the real tables skip where that folder is absent. samples/weka.json is the output of Debian's `weka`
3.6.14-3 on OpenJDK 17, called with the options in samples/WekaValues.java. To write it again:

    python tests/weka.py /usr/share/java/weka.jar
"""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jaxfs.io.formats.attributes import read_arff
from jaxfs.io.formats.source import Source

SAMPLE = Path(__file__).parent / "samples" / "weka.json"
REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
# The seed, the nominal columns of twelve, the share of missing values, and the classes or 0 for regression.
GENERATED = {
    "numeric": (0, 0, 0, 3),
    "nominal": (1, 12, 0.1, 2),
    "mixed": (2, 6, 0.1, 4),
    "mixed_regression": (3, 6, 0.1, 0),
}
REAL = ["iris", "wine", "breast_cancer", "digits", "vote", "soybean", "labor", "ionosphere"]
WITH_CLASSES = ["numeric", "nominal", "mixed", *REAL]
WITH_QUANTITIES = ["mixed_regression", "diabetes_regression", "labor_regression"]


def generated(name):
    """Some columns follow the target, and some each other. NumPy never changes `RandomState`'s stream."""
    seed, n_nominal, missing, n_classes = GENERATED[name]
    rng = np.random.RandomState(seed)
    level = rng.randint(24, size=160)
    cells = rng.randint(40, size=(160, 12)) + np.outer(level, [3, 1, 0, 2, 0, 1] * 2)
    cells[:, [4, 8]] += cells[:, [3, 1]]
    X, lacking = pd.DataFrame(cells / 4).add_prefix("x"), rng.random_sample(cells.shape) < missing
    for j in range(n_nominal):
        n_categories = 2 + j % 3
        codes = cells[:, j] * n_categories // (cells[:, j].max() + 1)
        X[f"x{j}"] = pd.Categorical.from_codes(codes, list("abcd"[:n_categories]))
    return X.mask(lacking), pd.Series(level * n_classes // 24 if n_classes else level / 4)


def bundled(name):
    if name == "diabetes_regression":
        return datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)


@cache
def reference(name):
    """X, y and Weka's results. Classes are numbered in their declared order."""
    if name in GENERATED:
        return *generated(name), json.loads(SAMPLE.read_text())[name]
    if not REFERENCE.exists():
        pytest.skip(f"{REFERENCE} is absent")
    expected = json.loads((REFERENCE / "weka.json").read_text())["datasets"][name]
    if "sklearn" in expected["source"]:
        return *bundled(name), expected
    X = read_arff(Source(REFERENCE / expected["source"]["arff"])).frame
    y = X.pop(X.columns[expected["source"]["target_column"]])
    return X[y.notna()], (y.cat.codes if expected["classes"] else y.dropna()), expected


def held_out(n_rows, expected):
    return np.arange(n_rows) % 4 == expected["holdout"]["test_rows_mod4"]


def ask_weka(jar, name):
    X, y = generated(name)
    table = X.assign(target=y if name in WITH_QUANTITIES else y.astype("category"))
    lines = [f"@relation {name}"]
    for column, kind in table.dtypes.items():
        declared = "{" + ",".join(map(str, kind.categories)) + "}" if kind == "category" else "numeric"
        lines.append(f"@attribute {column} {declared}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.arff")
        path.write_text("\n".join([*lines, "@data", table.to_csv(header=False, index=False, na_rep="?")]))
        command = ["java", "-cp", jar, SAMPLE.with_name("WekaValues.java"), path]
        return subprocess.check_output(command, text=True).strip()


if __name__ == "__main__":
    entries = [f'"{name}": {ask_weka(sys.argv[1], name)}' for name in GENERATED]
    SAMPLE.write_text("{\n" + ",\n".join(entries) + "\n}\n")
