"""The evaluator against a float64 NumPy k-NN, on the path for each platform."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, classes, error_bounds, some_masks
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from jaxfs import KNN
from jaxfs.objectives import batched
from jaxfs.objectives.knn.distances import bfloat16_terms
from jaxfs.objectives.knn.nearest import nearest, row_tags
from jaxfs.objectives.scoring import METRICS

ROWS = np.arange(N_ROWS)
with_gpu_tiles = jax.jit(lambda evaluator, masks: evaluator._score_in_one_program("gpu", masks)[:, 0])
jitted = jax.jit(lambda evaluator, masks: evaluator(masks))
PATHS = {"eager": lambda evaluator, masks: evaluator(masks).error, "gpu tiles": with_gpu_tiles}
COLUMN_KINDS = {
    "normal": lambda rng: rng.normal(size=N_ROWS),
    "few values": lambda rng: rng.integers(3, size=N_ROWS),
    "constant": lambda rng: np.full(N_ROWS, 7.0),
    "timestamps": lambda rng: 1.7e12 + 1000 * rng.random(N_ROWS),
    "heavy tail": lambda rng: rng.standard_cauchy(N_ROWS) ** 3,
    "tiny": lambda rng: 1e-9 * rng.random(N_ROWS),
    "text": lambda rng: rng.choice(["a", "b", "c", None], N_ROWS),
    "gaps": lambda rng: np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.normal(size=N_ROWS)),
}


def assert_within_bounds(errors, evaluator, y, masks, train, test, k):
    table = evaluator.table
    for error, mask in zip(np.asarray(errors), masks, strict=True):
        least, most = error_bounds(table.values, y, mask, train, test, k, table.nominal)
        assert least - 1e-6 <= error <= most + 1e-6


@pytest.mark.parametrize(("path", "k"), [("eager", 5), ("eager", 4), ("gpu tiles", 5)])
@given(
    kinds=st.lists(st.sampled_from(list(COLUMN_KINDS)), min_size=N_FEATURES, max_size=N_FEATURES),
    scale=st.sampled_from(["minmax", "standard", None]),
    seed=st.integers(0, 1000),
)
def test_picks_the_neighbours_of_a_float64_knn(path, k, kinds, scale, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({j: COLUMN_KINDS[kind](rng) for j, kind in enumerate(kinds)})
    y = rng.permutation(N_ROWS) % 2
    masks = np.vstack([some_masks(8, seed=seed), np.eye(N_FEATURES, dtype=bool)])
    evaluator = KNN(k, cv="loo", scale=scale).prepare(X, y, random_state=seed)
    if path == "gpu tiles":  # or the block would be padded to 1,024 masks
        evaluator = replace(evaluator, batch_size=len(masks))
    assert_within_bounds(PATHS[path](evaluator, masks), evaluator, y, masks, ROWS, ROWS, k)


def test_the_reference_leaves_no_room_on_a_table_without_ties():
    X, y = classes()
    least, most = error_bounds(X, y, np.ones(N_FEATURES, bool), ROWS, ROWS, 5)
    assert 0 < least == most < 0.5


@pytest.mark.parametrize(
    ("path", "k", "budget"), [("eager", 5, None), ("eager", 70, 2**20), ("gpu tiles", 5, 2**20)]
)
def test_a_table_longer_than_one_tile(path, k, budget):
    X, y = classes(n_rows=2300)
    train, test = np.arange(2200), np.arange(2200, 2300)
    evaluator, masks = KNN(k, cv=[(train, test)], memory_budget=budget).prepare(X, y), some_masks(10)
    if path == "gpu tiles":
        evaluator = replace(evaluator, batch_size=len(masks))
    assert evaluator.tiles("gpu" if path == "gpu tiles" else "cpu").references < len(train)
    assert_within_bounds(PATHS[path](evaluator, masks), evaluator, y, masks, train, test, k)


def test_a_gpus_widest_block_picks_the_neighbours_of_a_float64_knn():
    rng, masks = np.random.default_rng(0), some_masks(20)
    kinds = np.resize(list(COLUMN_KINDS), N_FEATURES)
    X = pd.DataFrame({j: COLUMN_KINDS[kind](rng) for j, kind in enumerate(kinds)})
    y = rng.permutation(N_ROWS) % 2
    for scale in "minmax", "standard", None:
        evaluator = KNN(cv="loo", scale=scale).prepare(X, y)
        assert evaluator.tiles("gpu").width == 1024
        assert_within_bounds(with_gpu_tiles(evaluator, masks), evaluator, y, masks, ROWS, ROWS, 5)


@pytest.mark.parametrize("batch_size", [30, 1100])
def test_a_gpus_blocks_fit_the_population(batch_size):
    evaluator, masks = KNN(scoring="brier").prepare(*classes()), some_masks(30)
    fitted = replace(evaluator, batch_size=batch_size)
    assert -batch_size % fitted.tiles("gpu").width < batch_size / 10
    np.testing.assert_allclose(with_gpu_tiles(fitted, masks), evaluator(masks).error, rtol=1e-6)


def test_one_column_of_a_wide_table():
    X, y = classes(n_rows=48, n_features=3000)
    evaluator, rows = KNN(cv="loo").prepare(X, y), np.arange(48)
    masks = np.arange(3000) == np.array([0, 1, 1500, 2999])[:, None]
    for score in PATHS.values():
        assert_within_bounds(score(evaluator, masks), evaluator, y, masks, rows, rows, 5)


@pytest.mark.parametrize(
    "options", [{"cv": "loo"}, {"cv": 3, "scale_per_fold": True, "memory_budget": 2**20}]
)
def test_listed_masks_score_as_multiplied_ones_whatever_shares_their_batch(options):
    X, y = classes(n_rows=48, n_features=3000)
    X[:, ::7] = X[:, ::7].round()
    evaluator = KNN(scoring="brier", nominal=range(0, 3000, 7), **options).prepare(X, y)
    limit, rng = evaluator.tiles("cpu").longest_list, np.random.default_rng(0)
    sizes = np.r_[0, limit, limit + 1, rng.integers(8, 2 * limit, 40)]
    masks = rng.random((len(sizes), 3000)).argsort(axis=1) < sizes[:, None]
    together = np.asarray(evaluator(masks).fitness)
    np.testing.assert_array_equal([evaluator(mask).fitness for mask in masks[:20]], together[:20])
    multiplied = jitted(evaluator, masks).fitness
    assert np.mean(multiplied == together) > 0.95  # rounding may break a tie the other way


def test_three_bfloat16_terms_are_a_float32_exactly():
    values = np.r_[0, np.inf, 10 ** np.random.default_rng(0).uniform(-20, 30, 1000)].astype(np.float32)
    terms = np.asarray(jax.jit(bfloat16_terms)(values)).astype(float)
    np.testing.assert_array_equal(terms.reshape(3, -1).sum(axis=0), values)


@pytest.mark.parametrize(
    ("n_rows", "k", "on_cpu"),
    [
        (8, 1, True),
        (456, 5, False),
        (512, 12, True),
        (1024, 64, True),
        (1200, 600, True),
        *((104, k, True) for k in range(2, 6)),
    ],
)
def test_equal_distances_go_to_the_earlier_row(n_rows, k, on_cpu):
    rng = np.random.default_rng(0)
    distances = rng.integers(n_rows // 4, size=(n_rows, 2, 64)).astype(np.float32)
    allowed = rng.permutation(2 * n_rows).reshape(2, -1) % 5 > 0
    expected = np.argsort(np.where(allowed.T[..., None], distances, np.inf), axis=0, kind="stable")[:k]
    closest, rows = jax.jit(lambda *given: nearest(given[0], row_tags(given[1]), k, on_cpu))(
        distances.view(np.uint32), allowed
    )
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_array_equal(closest.view(np.float32), np.take_along_axis(distances, expected, 0))


@pytest.mark.parametrize(("n_rows", "k"), [(456, 1), (456, 5), (22, 11)])
def test_a_cpu_vectorises_every_step_of_the_ranking(n_rows, k, tmp_path):
    """Or it takes ten times as long. The dump has the code of each kernel."""
    ranked = jax.jit(lambda *given: nearest(*given, k, on_cpu=True))
    shapes = jax.device_put(
        [np.zeros(shape, np.uint32) for shape in [(n_rows, 2, 32), (2, n_rows)]], jax.devices("cpu")[0]
    )
    options = {"xla_dump_to": str(tmp_path), "xla_backend_optimization_level": 3}
    options |= {"xla_llvm_disable_expensive_passes": False, "xla_dump_emitter_re": "llvm"}
    ranked.lower(*shapes).compile(options)
    code = "".join(path.read_text() for path in tmp_path.glob("*with-opt*.ll"))
    assert "umax.v" in code
    assert "umax.i32" not in code


def test_ties_do_not_favour_the_class_that_a_table_lists_first():
    X, y = np.zeros((N_ROWS, N_FEATURES)), np.repeat([0, 1], N_ROWS // 2)
    mask = np.ones(N_FEATURES, bool)
    objective = KNN(scoring="recall")
    missed = [objective.prepare(X, y, random_state=seed, safeguards=False)(mask).error for seed in range(20)]
    assert 0.2 < np.mean(missed) < 0.8


def test_a_mask_scores_the_same_whatever_shares_its_batch():
    X, y = classes()
    evaluator, masks = KNN(scoring="brier").prepare(X.round(), y), some_masks(300)
    together = np.asarray(evaluator(masks).fitness)
    order = np.random.default_rng(1).permutation(300)
    np.testing.assert_array_equal(evaluator(masks[order]).fitness, together[order])
    np.testing.assert_array_equal([evaluator(mask).fitness for mask in masks[:5]], together[:5])
    vmapped = jax.jit(lambda evaluator, masks: jax.vmap(evaluator)(masks))(
        evaluator, masks.reshape(6, 50, -1)
    )
    np.testing.assert_array_equal(vmapped.fitness.ravel(), together)


@pytest.mark.parametrize("scoring", ["accuracy", "f1", "brier"])
def test_one_block_scores_the_same_under_jit(scoring):
    evaluator, masks = KNN(scoring=scoring).prepare(*classes()), some_masks(30)
    np.testing.assert_array_equal(jitted(evaluator, masks), evaluator(masks))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_every_score_under_jit_is_the_hosts(task):
    """The host's are checked against scikit-learn, in `test_knn_scores`."""
    (X, y), masks = classes(), some_masks(30)
    y = (y + (X[:, 2] > 1)) if task == "classification" else X[:, :2] ** 2
    for scoring in METRICS[task]:
        evaluator = KNN(4, cv=3, scoring=scoring).prepare(X, y, sample_weight=1 + ROWS % 3, safeguards=False)
        np.testing.assert_allclose(jitted(evaluator, masks), evaluator(masks), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:Column")
def test_more_classes_than_bytes_can_count_votes_for():
    X, _ = classes(n_rows=400)
    y = X[:, 0].argsort().argsort() // 3
    error = (
        KNN(3, cv="loo", task="classification").prepare(X, y, safeguards=False)(ROWS[:N_FEATURES] == 0).error
    )
    assert error == pytest.approx(np.mean(KNeighborsClassifier(3).fit(X[:, :1], y).predict(None) != y))


def test_vmaps_over_evaluators():
    evaluators, masks = [KNN().prepare(*classes(seed=seed)) for seed in (0, 1)], some_masks(4)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *evaluators)
    errors = jax.vmap(lambda evaluator: evaluator(masks).error)(stacked)
    np.testing.assert_array_equal(errors, [evaluator(masks).error for evaluator in evaluators])


def test_a_gpu_maps_evaluators_with_no_loop_and_each_scores_as_alone(monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *given, cpu, default: default(*given))
    evaluators = [replace(KNN().prepare(*classes(seed=seed)), batch_size=8) for seed in range(4)]
    masks = some_masks(8).reshape(2, 4, -1)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves).reshape(2, 2, *leaves[0].shape), *evaluators)
    of_all = jax.vmap(jax.vmap(batched.score, (0, None)), (0, None))
    compiled = jax.jit(jax.vmap(of_all, (None, 0))).lower(stacked, masks).compile()
    assert " while(" not in compiled.as_text()
    found = compiled(stacked, masks)[..., 2].reshape(2, 4, 4).swapaxes(0, 1)
    np.testing.assert_array_equal(found, [each(masks).fitness for each in evaluators])


def test_fitness_weighs_error_against_size_and_is_infinite_for_the_empty_mask():
    masks = np.vstack([some_masks(5), np.zeros(N_FEATURES, bool)])
    scores = KNN(alpha=0.7).prepare(*classes())(masks)
    np.testing.assert_allclose(scores.feature_ratio, masks.mean(axis=1), rtol=1e-6)
    np.testing.assert_allclose(
        scores.fitness[:5], 0.7 * scores.error[:5] + 0.3 * masks[:5].mean(axis=1), rtol=1e-5
    )
    assert scores.fitness[5] == np.inf


def test_new_data_masks_seeds_and_settings_compile_nothing(compilations):
    KNN().prepare(*classes())(some_masks(3))
    compilations.clear()
    X, y = classes(seed=1)
    frame = pd.DataFrame(X).add_prefix("c").assign(c0=np.where(X[:, 0] > 0, "up", "down"))
    KNN(alpha=0.5, scoring="f1", scale="standard").prepare(frame, y, random_state=5)(some_masks(77))
    assert not compilations
    jax.jit(lambda x: x + 1)(1)
    assert compilations


@pytest.mark.parametrize(("shape", "n_masks"), [((20_000, 100), 64), ((200, 50_000), 256)])
def test_working_memory_stays_within_the_budget(shape, n_masks):
    budget = 2**28
    evaluator = KNN(cv=0.2, memory_budget=budget).prepare(*classes(n_rows=shape[0], n_features=shape[1]))
    masks = jax.ShapeDtypeStruct((n_masks, shape[1]), bool)
    compiled = jax.jit(lambda evaluator, masks: evaluator(masks)).lower(evaluator, masks).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < budget


def test_every_distance_product_asks_for_full_precision():
    text = with_gpu_tiles.lower(KNN().prepare(*classes()), some_masks(4)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
