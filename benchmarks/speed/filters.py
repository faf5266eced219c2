"""CFS and Consistency against NumPy loops on sonar, and whole searches with CFS on a wide table."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jaxfs
from benchmarks import common, timing

N_MASKS = 256


def cfs_loop(gains: np.ndarray, overlaps: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return np.array([gains @ mask / np.sqrt(mask @ (overlaps @ mask)) for mask in masks])


def consistency_loop(codes: np.ndarray, labels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    merits, n_classes = [], labels.max() + 1
    for mask in masks:
        distinct, group = np.unique(codes[:, mask], axis=0, return_inverse=True)
        counts = np.bincount(group * n_classes + labels, minlength=len(distinct) * n_classes)
        merits.append(counts.reshape(-1, n_classes).max(axis=1).sum() / len(labels))
    return np.array(merits)


def rates(X: Any, y: Any) -> list[dict[str, Any]]:
    masks = common.half_full(N_MASKS, X.shape[1])
    cfs, consistency = jaxfs.CFS().prepare(X, y), jaxfs.Consistency().prepare(X, y)
    codes, labels = np.array(consistency.symbols).T, np.array(consistency.labels, int)
    loops = {
        cfs: partial(
            cfs_loop, np.array(cfs.terms[:, -2]), np.array(cfs.terms[:, :-2]), masks.astype(np.float32)
        ),
        consistency: partial(consistency_loop, codes, labels, masks),
    }
    rows = []
    for evaluator, loop in loops.items():
        np.testing.assert_allclose(1 - evaluator(masks).error, loop(), atol=1e-5)
        times = timing.compare({"jaxfs": partial(evaluator, masks), "loop": loop})
        rate, ratio = N_MASKS / times["jaxfs"], times.ratio("loop", "jaxfs")
        rows.append({"measure": evaluator.validation, "masks a second": rate, "x NumPy": ratio})
    return rows


def wide_search(algorithm: str, data: Path) -> dict[str, Any]:
    table = common.load("prostate_ge", data)
    result, seconds = timing.timed(
        lambda: jaxfs.search(jaxfs.CFS().prepare(*table), algorithm, random_state=0)
    )
    return {
        "algorithm": algorithm,
        "seconds": seconds,
        "peak GB": timing.peak_memory() / 1e9,
        "evaluations": result.n_evaluations,
        "merit": result.search_score,
        "features": result.mask.sum(),
    }


def run(arguments: Namespace) -> common.Tables:
    tables = {}
    if sonar := common.load("sonar", arguments.data):
        tables["sonar"] = rates(*sonar)
    if common.load("prostate_ge", arguments.data):
        tables["prostate_ge"] = [
            timing.in_new_process(wide_search, name, arguments.data)
            for name in ("best_first", "ant_system", "ga")
        ]
    return tables
