"""How often the default finds just the planted columns: among near copies, and in a pair of three levels."""

import warnings
from argparse import Namespace

import numpy as np
from sklearn.datasets import make_classification

import jaxfs
from benchmarks import common

N_TABLES, N_ROWS = 20, 600


def with_near_copies(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """As the table `synthetic`: five signals, 92 columns of noise, and near copies of the first three."""
    shape = {"n_informative": 5, "n_redundant": 0, "n_clusters_per_class": 4, "class_sep": 1.5}
    X, y = make_classification(N_ROWS, 97, **shape, shuffle=False, random_state=seed)
    rng = np.random.default_rng(seed)
    X, order = np.hstack([X, X[:, :3] + rng.normal(0, 0.1, (N_ROWS, 3))]), rng.permutation(N_ROWS)
    return X[order], y[order]


def with_a_pair(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Of 100 columns, the first two give the class together and say nothing alone. A tenth is mislabelled."""
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(N_ROWS, 100))
    return X, ((X[:, 0] + X[:, 1]) % 3 == 0) ^ (rng.random(N_ROWS) < 0.1)


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")
    rows = []
    for make, n_planted in (with_near_copies, 5), (with_a_pair, 2):
        fits = (jaxfs.FeatureSelector(random_state=seed).fit(*make(seed)) for seed in range(N_TABLES))
        found = [sorted(each.get_support(indices=True) % 97) == list(range(n_planted)) for each in fits]
        rows.append({"table": make.__name__.replace("_", " "), "exactly the planted columns": np.mean(found)})
    return {"planted": rows}
