"""Run by test_devices, in a process with its own devices. Arguments: none, or a port and a host's number."""

import json
import sys

import jax

if sys.argv[1:]:
    address = f"127.0.0.1:{sys.argv[1]}"
    jax.distributed.initialize(address, 2, int(sys.argv[2]), coordinator_bind_address=address)

from helpers import classes, wrong_bits
from sklearn.base import clone

from jaxfs import KNN, Consistency, FeatureSelector, search


def outcome(result):
    return [[run.selected, run.fitness, run.history.tolist(), run.stop_reason] for run in result.runs]


def searches(devices):
    X, y = classes()
    options = {"devices": devices, "max_evaluations": 200, "n_runs": 2, "random_state": 0}
    yield clone(FeatureSelector(**options)).fit(X.round(), y).result_  # shares the rows
    yield search(KNN(cv=0.05).prepare(X, y), "ga", **options)  # too few rows, so it shares the masks
    yield search(Consistency().prepare(X, y), "ga", **options)
    yield search(wrong_bits, "ga", n_features=50, **options)


unseeded = FeatureSelector("ga", devices="all", callback=lambda result: jax.process_index() == 0)
report = {
    "n_devices": jax.device_count(),
    "spread": [outcome(result) for result in searches(jax.devices())],
    "alone": None if sys.argv[1:] else [outcome(result) for result in searches(None)],
    "unseeded": outcome(unseeded.set_params(n_runs=2).fit(*classes()).result_),
}
print(json.dumps(report))
