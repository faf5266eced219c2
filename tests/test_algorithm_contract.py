"""What every registered algorithm must do."""

import numpy as np
import pytest
from helpers import HIDDEN, Recorder, wrong_bits

from jaxfs import algorithms, search

BUDGET = 3001  # no multiple of the population
POPULATIONS = [name for name in algorithms.names() if name != "gates"]  # it needs a table: see test_auto


def run(function, algorithm, **options):
    options = {"n_runs": 4, "max_evaluations": BUDGET, "random_state": 0} | options
    return search(function, algorithm, n_features=len(HIDDEN), **options)


def histories(result):
    return [run.history.tolist() for run in result.runs]


def mean_fitness(result):
    return np.mean([run.fitness for run in result.runs])


@pytest.mark.parametrize("name", POPULATIONS)
def test_contract(name, compilations):
    algorithm, recorder = algorithms.get(name), Recorder()
    scanned, on_host = run(wrong_bits, name), run(recorder, name)

    assert histories(on_host) == histories(scanned), "the two loops disagree"
    assert histories(run(wrong_bits, name)) == histories(scanned), "a seed gave two results"
    assert histories(run(Recorder(), name, n_runs=1)) == histories(scanned)[:1], "a run depends on the others"
    assert len(recorder.masks) == 4 * BUDGET
    assert recorder.masks.any(axis=1).all()
    for one in scanned.runs:
        assert one.n_evaluations == BUDGET
        assert one.fitness == one.history[-1] == (one.mask != HIDDEN).sum()
        assert (np.diff(one.history) <= 0).all()
    if name != "random":
        assert mean_fitness(scanned) < 0.75 * mean_fitness(run(Recorder(), "random"))

    compilations.clear()
    numbers = {name: value * 0.9 for name, value in algorithm.settings.items() if isinstance(value, float)}
    other = run(wrong_bits, algorithm(**numbers), random_state=1, max_evaluations=500)
    assert not compilations, "new settings compiled anew"
    assert histories(other) != [history[: len(other.history)] for history in histories(scanned)]

    def often_undefined(masks):
        return np.where(
            masks[:, 0], np.nan, np.where(masks[:, 1], np.inf, (masks != HIDDEN).sum(axis=1) - 30.0)
        )

    troubled = run(Recorder(often_undefined), name)
    assert not troubled.mask[:2].any()
    assert troubled.fitness < troubled.history[0] < 0


@pytest.mark.parametrize("name", POPULATIONS)
def test_every_scored_mask_obeys_a_cap_of_10_on_5000_columns(name):
    recorder = Recorder(lambda masks: -masks[:, :2500].sum(axis=1))
    constraints = {"min_features": 3, "max_features": 10, "keep": [4999], "feature_groups": [[7, 4000, 4001]]}
    result = search(recorder, name, n_features=5000, max_evaluations=600, random_state=0, **constraints)
    masks = recorder.masks
    sizes = masks.sum(axis=1) - 2 * masks[:, 7]
    assert len(masks) == 600
    assert 3 <= sizes.min() <= sizes.max() <= 10
    assert masks[:, 4999].all()
    assert (masks[:, [4000, 4001]] == masks[:, [7]]).all()
    assert result.fitness <= -8
