"""Run by test_devices, in a process with its own devices. Arguments: a folder; maybe a port and a host."""

import json
import sys

import jax

folder, *cluster = sys.argv[1:]
if cluster:
    address = f"127.0.0.1:{cluster[0]}"
    jax.distributed.initialize(address, 2, int(cluster[1]), coordinator_bind_address=address)

import small_study
from helpers import classes, wrong_bits
from sklearn.base import clone

from jaxfs import KNN, Consistency, FeatureSelector, search
from jaxfs.studies.cells import Worker


def outcome(result):
    return [[run.selected, run.fitness, run.history.tolist(), run.stop_reason] for run in result.runs]


def searches(devices):
    X, y = classes()
    options = {"devices": devices, "max_evaluations": 200, "n_runs": 2, "random_state": 0}
    yield clone(FeatureSelector(objective=KNN(), **options)).fit(X.round(), y).result_  # shares the rows
    yield search(KNN(cv=0.05).prepare(X, y), "ga", **options)  # too few rows, so it shares the masks
    yield search(wrong_bits, "ga", n_features=50, checkpoint=devices and f"{folder}/checkpoint", **options)
    if not cluster:  # it shares the masks, as the second does
        yield search(Consistency().prepare(X, y), "ga", **options)


cells_run, run_cell = [], Worker.run
Worker.run = lambda worker, cell: cells_run.append(worker.device) or run_cell(worker, cell)
unseeded = FeatureSelector("ga", KNN(cv=0.05), devices="all", callback=lambda _: jax.process_index() == 0)
report = {
    "n_devices": jax.device_count(),
    "spread": [outcome(result) for result in searches(jax.devices())],
    "alone": None if cluster else [outcome(result) for result in searches(None)],
    "unseeded": cluster and outcome(unseeded.set_params(n_runs=2).fit(*classes()).result_),
    "study": None if cluster else small_study.numbers(small_study.run(f"{folder}/study")).to_json(),
    "cells and their devices": [len(cells_run), len(set(cells_run))],
}
print(json.dumps(report))
