"""Masks scored a second by 5-NN on one 80/20 split, beside the usual ways and the machine's ceiling."""

from argparse import Namespace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.model_selection import train_test_split

import jaxfs
from benchmarks import common, timing
from benchmarks.speed import baselines

TABLES = ("wdbc", "digits", "prostate_ge")
LARGE_CASES = ((20_000, 100, 64), (200, 50_000, 256))  # rows, features, masks
N_MASKS = 256
N_LOOPED = 32  # a loop's rate does not depend on how many masks it is given


def prepare(X: Any, y: Any) -> tuple[Any, baselines.Split]:
    train, test = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
    evaluator = jaxfs.KNN(baselines.K, cv=[(train, test)]).prepare(X, y)
    assert evaluator.table is not None
    values, labels = evaluator.table.values, evaluator.table.target.values
    return evaluator, baselines.Split(values[train], labels[train], values[test], labels[test])


def check_agreement(split: baselines.Split, masks: np.ndarray, errors: dict[str, Any]) -> None:
    """Two methods' errors may differ by no more than the share of test rows with tied neighbours."""
    allowed = np.array([baselines.share_of_ties(split, mask) for mask in masks]) + 1e-6
    expected = baselines.sklearn_loop(split, masks)
    for method, found in errors.items():
        if (np.abs(np.asarray(found) - expected[: len(found)]) > allowed[: len(found)]).any():
            raise SystemExit(f"{method} disagrees with scikit-learn, so timing it would mean nothing.")


def throughput(name: str, X: Any, y: Any, n_masks: int = N_MASKS) -> list[dict[str, Any]]:
    evaluator, split = prepare(X, y)
    masks = common.half_full(n_masks, X.shape[1])
    on_device, split_on_device = jax.device_put((masks, split))
    methods = {
        "jaxfs": lambda: evaluator(on_device).error,
        "scikit-learn loop": partial(baselines.sklearn_loop, split, masks[:N_LOOPED]),
        "NumPy loop": partial(baselines.numpy_loop, split, masks[:N_LOOPED]),
        "naive vmap": partial(baselines.naive_vmap, split_on_device, on_device, split.n_classes),
    }
    first_call = {method: timing.seconds(score) for method, score in methods.items()}
    errors = {method: score() for method, score in methods.items()}
    check_agreement(split, masks[:N_MASKS], {method: found[:N_MASKS] for method, found in errors.items()})

    side = 1536 if evaluator.platform == "cpu" else 8192
    square = jnp.ones((side, side), jnp.float32)
    seconds = timing.compare(methods | {"product": lambda: jnp.dot(square, square, precision="highest")})
    rates = {method: len(errors[method]) / seconds[method] for method in methods}
    rates["product ceiling"] = side**3 / seconds["product"] / (split.train.size * len(split.test))
    return [
        {
            "table": name,
            "method": method,
            "masks a second": rate,
            "x scikit-learn": rate / rates["scikit-learn loop"],
            "x NumPy": rate / rates["NumPy loop"],
            "compile seconds": first_call[method] - seconds[method]
            if method in {"jaxfs", "naive vmap"}
            else None,
        }
        for method, rate in rates.items()
    ]


def memory(n_rows: int, n_features: int, n_masks: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    evaluator, _ = prepare(rng.normal(size=(n_rows, n_features)), rng.integers(2, size=n_rows))
    seconds = timing.seconds(lambda: evaluator(common.half_full(n_masks, n_features)))
    shape = {"rows": n_rows, "features": n_features, "masks": n_masks}
    return shape | {"seconds": seconds, "peak GB": timing.peak_memory() / 1e9}


def run(arguments: Namespace) -> common.Tables:
    peaks = [timing.in_new_process(memory, *case) for case in LARGE_CASES]
    tables = {name: table for name in TABLES if (table := common.load(name, arguments.data))}
    rates = [row for name, table in tables.items() for row in throughput(name, *table)]
    return {"throughput": rates, "memory": peaks}
