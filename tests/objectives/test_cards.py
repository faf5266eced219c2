"""What jaxfs assumes of a GPU, as far as a CPU can show it."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import classes, some_masks

from jaxfs import KNN, search
from jaxfs._utils.devices import budget_of
from jaxfs.algorithms.learned.feature_weights import prepare_training, soft_neighbour_loss, train
from jaxfs.cli import main
from jaxfs.data.dataset import Dataset
from jaxfs.driver import compiled_loop
from jaxfs.driver.limits import resolve_space
from jaxfs.objectives.knn.evaluator import KNNEvaluator

GIB = 2**30


@pytest.mark.parametrize(
    ("limit", "pool", "in_use", "budget"),
    [
        (60 * GIB, 60 * GIB, GIB, 4 * GIB),  # preallocated
        (60 * GIB, 60 * GIB, 58 * GIB, GIB // 2),
        (60 * GIB, GIB // 100, 0, GIB),  # not preallocated, so other processes may hold most of the limit
        (3 * GIB, GIB // 100, 0, GIB // 2),
        (GIB, GIB, GIB, 2**20),
        (None, None, None, GIB),  # the platform allocator keeps no statistics
    ],
)
def test_a_cards_budget_follows_the_memory_that_the_process_can_count_on(limit, pool, in_use, budget):
    statistics = limit and {"bytes_limit": limit, "pool_bytes": pool, "bytes_in_use": in_use}
    assert budget_of(SimpleNamespace(platform="gpu", memory_stats=lambda: statistics)) == budget


@pytest.mark.parametrize(
    ("capability", "expected"), [("6.1", False), ("7.5", False), ("8.0", True), ("12.0", True)]
)
def test_distances_are_split_into_bfloat16_from_ampere_on(monkeypatch, capability, expected):
    evaluator = KNN().prepare(*classes())
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)])
    assert evaluator.tiles("gpu").tensor_cores == expected


def test_running_out_of_memory_names_the_budget(monkeypatch, capsys):
    evaluator = KNN().prepare(*classes())
    for method in "_score_from_host", "_score_in_one_program":
        monkeypatch.setattr(KNNEvaluator, method, lambda *_: np.asarray(jnp.zeros(2**50).at[0].set(1)))
    for call in (lambda: evaluator(some_masks(500)), lambda: search(evaluator, "forward")):
        with pytest.raises(MemoryError, match="memory_budget") as caught:
            call()
        assert isinstance(caught.value, jax.errors.JaxRuntimeError)
    assert main(["select", "iris", "--algorithm", "forward"]) == 2
    assert "--memory-budget" in capsys.readouterr().err


def test_feature_weights_follow_the_gradient_with_no_scatter_add():
    X, y = classes()
    evaluator = KNN(nominal=[1, 4]).prepare(
        np.where([0, 1, 0, 0, 1, *[0] * (X.shape[1] - 5)], X.round(), X), y
    )
    space = resolve_space(evaluator.names)
    training, [draws] = prepare_training(evaluator, space, [np.arange(len(y))], seed=0)
    assert not re.search("scatter", jax.jit(train).lower(training, draws).as_text())
    weights = jnp.linspace(0.1, 1, len(training.varies))
    expected = jax.grad(lambda weights: soft_neighbour_loss(weights[training.feature], training.points))(
        weights
    )
    by_coordinate = jax.grad(soft_neighbour_loss)(weights[training.feature], training.points)
    np.testing.assert_allclose(by_coordinate[training.coordinates].sum(axis=1), expected, atol=1e-6)


def test_a_wrappers_worker_starts_no_backend_and_so_takes_no_card():
    script = "import jaxfs.objectives.wrapper, jaxfs.objectives.boosting"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"JAX_PLATFORMS": "no such platform"}, check=True
    )


def test_a_search_on_a_gpu_fits_the_blocks_to_its_runs(monkeypatch):
    evaluator, seen = KNN().prepare(*classes()), []
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(KNNEvaluator, "compile_ahead", lambda self: seen.append(self.tiles("gpu").width))
    search(evaluator, "ga", n_runs=3, max_evaluations=30, random_state=0)
    assert seen == [96]
    assert replace(evaluator, batch_size=None).tiles("gpu").width == 1024


@pytest.mark.parametrize("n_folds", [3, 5, 10, 20])
def test_a_gpu_pads_folds_alike_and_little(monkeypatch, n_folds):
    dataset = Dataset.of(*classes(n_rows=569))
    folds = [dataset.take(train, pad=True) for train, _ in dataset.folds(n_folds, 0).pairs]

    def sizes():
        return {KNN().evaluator(fold, fold.folds("loo", 0)).geometry.references.shape[0] for fold in folds}

    assert sizes() == {576}
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    [size] = sizes()
    assert (folds[0].n_rows / size) ** 2 > 0.85


def test_a_search_in_strides_ends_where_one_in_single_batches_does(monkeypatch):
    strides, run_chunk = [], compiled_loop.run_chunk
    monkeypatch.setattr(
        compiled_loop,
        "run_chunk",
        lambda *given, **static: strides.append(static["stride"]) or run_chunk(*given, **static),
    )
    monkeypatch.setattr(KNNEvaluator, "scannable", True)
    evaluator, options = KNN().prepare(*classes()), {"max_evaluations": 325, "random_state": 0}
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    found = search(evaluator, "ga", **options)
    monkeypatch.undo()
    expected = search(evaluator, "ga", **options)
    assert set(strides) == {8}
    assert (found.n_evaluations, found.history.tolist()) == (325, expected.history.tolist())
