"""`auto` and `gates` on the k-NN. Both look at the table."""

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, Recorder, classes, quantity
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from jaxfs import KNN, FeatureSelector, Wrapper, algorithms, assess, search
from jaxfs.algorithms.learned.feature_weights import Points, soft_neighbour_loss

X, Y = classes()
both = pytest.mark.parametrize("name", ["auto", "gates"])
seeds = pytest.mark.parametrize("seed", [1, 2])


def chosen(X, y, name="auto", objective=None, **options):
    selector = FeatureSelector(name, objective or KNN(), random_state=0, **options)
    return set(np.flatnonzero(selector.fit(X, y).support_))


def test_the_loss_is_its_equation():
    scale, group = np.linspace(0, 1, 12), np.arange(N_ROWS) // 3
    affinity = np.exp(-cdist(X, X, "sqeuclidean", w=scale)) * (group[:, None] != group)
    targets = np.c_[Y, X[:, 5] > 0].astype(float)
    own_share = np.array([(affinity * (y[:, None] == y)).sum(axis=1) for y in targets.T]) / affinity.sum(
        axis=1
    )
    padded = Points(np.vstack([X, X[:8]]), np.vstack([targets, targets[:8]]), np.r_[group, [-1] * 8])
    loss = soft_neighbour_loss(jax.numpy.asarray(scale), padded)
    assert loss == pytest.approx(-np.log(own_share + 0.05).mean(), rel=1e-5)


@both
@seeds
def test_finds_xor_of_two_among_50(name, seed):
    X = np.random.default_rng(seed).normal(size=(200, 50))
    assert chosen(X, (X[:, 7] > 0) ^ (X[:, 31] > 0), name) == {7, 31}


def test_finds_5_among_2000_without_burying_them():
    X, y = np.random.default_rng(0).normal(size=(200, 2000)), np.arange(200) % 2
    planted = {3, 400, 801, 1500, 1999}
    X[:, list(planted)] += y[:, None]
    found = chosen(X, y)
    assert len(found & planted) >= 4
    assert len(found) <= 25


@seeds
def test_finds_the_terms_of_a_non_linear_regression(seed):
    X, y = make_friedman1(200, 50, noise=1, random_state=seed)
    assert {0, 1, 3} <= chosen(X, y) <= {0, 1, 2, 3, 4}
    assert chosen(X, np.sin(6 * X[:, 9]) + 8 * (X[:, 20] - 0.5) ** 2) == {9, 20}


def test_pure_noise_is_assessed_as_chance_though_the_search_scores_well():
    tables = [np.random.default_rng(seed).normal(size=(60, 200)) for seed in range(2)]
    reports = [
        assess(FeatureSelector(objective=KNN(), random_state=0), X, np.arange(60) % 2, cv=3) for X in tables
    ]
    assert np.mean([report.test_score for report in reports]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([report.search_score for report in reports]) > 0.7


def test_learns_from_a_long_table_in_mini_batches():
    assert chosen(X, Y, algorithms.gates(batch_size=32), max_features=3) == {0, 1, 2}


@both
def test_finds_nominal_columns_and_ignores_identifiers_and_constants(name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["a", "b", "c", None], (N_ROWS, 12))).add_prefix("x")
    frame = frame.assign(x0=[f"id{row}" for row in range(N_ROWS)], x1=7)
    assert chosen(frame, frame.x4.isna() ^ frame.x8.isin(["a", "c"]), name) == {4, 8}


def test_a_column_that_only_tells_a_patients_visits_apart_gets_no_credit():
    patient = np.arange(N_ROWS) // 4
    y, leaky = patient % 2, np.random.default_rng(0).normal(size=(N_ROWS, 12))
    leaky[:, 6:] = leaky[patient, 6:]
    leaky[:, 0] += 1.5 * y
    selector = FeatureSelector(objective=KNN(), max_features=3, random_state=0, safeguards=False)
    assert not selector.fit(leaky, y).support_[:6].any()
    assert selector.fit(leaky, y, groups=patient).support_[0]


@both
@pytest.mark.parametrize(
    ("objective", "table"),
    [
        (KNN(), (X, Y)),
        (KNN(cv=0.3, scoring="f1"), (X, Y)),
        (KNN(cv=TimeSeriesSplit(3), scoring="mae"), quantity()),
        (Wrapper(GaussianNB(), scoring="neg_log_loss"), (X, Y)),
    ],
)
def test_reports_the_users_scores_and_obeys_the_constraints(name, objective, table):
    evaluator = objective.prepare(*table)
    options = {"keep": [11], "feature_groups": [[0, 10]], "min_features": 3, "max_features": 5}
    result = search(evaluator, name, max_evaluations=100, random_state=0, **options)
    assert result.mask[[0, 10, 11]].all()
    assert result.scoring == evaluator.scoring
    assert result.n_evaluations == (100 if name == "auto" else 3)
    assert (np.diff(result.history) <= 0).all()
    for subset in [result, *result.front.values()]:
        scores = evaluator(subset.mask)
        assert (subset.error, subset.fitness) == (scores.error, scores.fitness)
        assert subset.mask[11]
        assert subset.mask[0] == subset.mask[10]
        assert 3 <= subset.mask.sum() - subset.mask[0] <= 5


@both
def test_a_run_depends_on_its_seed_alone_and_compiles_once(name, compilations):
    evaluator = KNN().prepare(X, Y)
    one, three = (search(evaluator, name, n_runs=n, random_state=1) for n in (1, 3))
    pd.testing.assert_frame_equal(one.front.to_frame(), three.runs[0].front.to_frame())
    compilations.clear()
    search(KNN().prepare(*classes(seed=1)), name, random_state=2)
    assert not compilations


def test_the_unit_of_the_score_does_not_matter():
    X, y = quantity()
    objective = KNN(scoring="mse", alpha=1)
    assert chosen(X, y / 1000, objective=objective) == chosen(X, y * 1000, objective=objective) == {0, 1}


def test_the_search_mends_a_ranking_that_is_wrong_for_the_users_model():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 12))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)  # which naive Bayes cannot see
    X[:, 5] += 1.2 * y
    assert chosen(X, y, max_features=2) == {0, 1}
    assert chosen(X, y, objective=GaussianNB(), max_features=1, max_evaluations=200) == {5}


def test_keeps_all_features_if_all_are_needed():
    assert chosen(X[:, 3:6], X[:, 3:6].sum(axis=1)) == {0, 1, 2}


@pytest.mark.parametrize("options", [{"population_size": 1}, {"max_evaluations": 1}, {"min_features": 12}])
def test_the_smallest_searches_still_give_the_ranking(options):
    assert len({0, 1, 2} & chosen(X, Y, **options)) >= 2


def test_without_a_table_auto_is_memetic_and_gates_says_why_not():
    auto, memetic = (search(Recorder(), name, n_features=50, random_state=0) for name in ("auto", "memetic"))
    np.testing.assert_array_equal(auto.history, memetic.history)
    with pytest.raises(ValueError, match="learns from a table"):
        search(Recorder(), "gates", n_features=50)


def test_takes_what_the_users_model_and_score_take():
    rare, objective = np.arange(N_ROWS) < 4, Wrapper(GaussianNB(), cv="loo", scoring="neg_log_loss")
    FeatureSelector(objective=objective, max_evaluations=2).fit(X, rare, groups=np.arange(N_ROWS) % 8)
    unbounded, model = np.where(np.eye(*X.shape), np.inf, X), HistGradientBoostingClassifier(max_iter=3)
    assert chosen(unbounded, Y, objective=Wrapper(model, cv=2), max_evaluations=2) & {0, 1, 2}
