"""Values from running PyCCEA 1.1.0 on scikit-learn's tables: 1-NN, with row i in fold i mod 5."""

from functools import cache

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import PredefinedSplit

from jaxfs import KNN, algorithms, search
from jaxfs.algorithms.coevolution import by_projection, by_uncertainty
from jaxfs.algorithms.coevolution.subpopulations import express
from jaxfs.algorithms.problem import Problem
from jaxfs.core.fitness import Fitness
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import Scaling
from jaxfs.driver.limits import resolve_space
from jaxfs.filters.information import Indicators, entropies

LOADERS = {"bc": datasets.load_breast_cancer, "wine": datasets.load_wine}
METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "specificity")
# For all columns, the even ones, and the first three: the metrics, the penalty fitness, d_same and d_diff.
VALUES = {
    "bc": [
        [0.9543, 0.9495, 0.9597, 0.9703, 0.9642, 0.9287, 0.559600, 0.326286, 0.289961],
        [0.9437, 0.9404, 0.9593, 0.9527, 0.9554, 0.9281, 0.652320, 0.184016, 0.190754],
        [0.8770, 0.8655, 0.8987, 0.9076, 0.9025, 0.8235, 0.672400, 0.019902, 0.017215],
    ],
    "wine": [
        [0.9606, 0.9667, 0.9621, 0.9667, 0.9612, 0.9811, 0.573360, 0.356941, 0.566171],
        [0.9605, 0.9640, 0.9614, 0.9640, 0.9600, 0.9807, 0.663508, 0.197705, 0.295400],
        [0.7471, 0.7385, 0.7484, 0.7385, 0.7322, 0.8756, 0.544646, 0.065875, 0.072917],
    ],
}


@cache
def load(name):
    return LOADERS[name](return_X_y=True)


def evaluator(name, **options):
    X, y = load(name)
    options = {"scoring": "balanced_accuracy", "alpha": 0.8} | options
    return KNN(1, cv=PredefinedSplit(np.arange(len(y)) % 5), scale_per_fold=True, **options).prepare(X, y)


def masks(name):
    column = np.arange(load(name)[0].shape[1])
    return np.array([column >= 0, column % 2 == 0, column < 3])


def job(name, **options):
    scorer = evaluator(name, **options)
    return Problem(scorer, scorer.names, resolve_space(scorer.names), Fitness(), 30, None, 0)


def groups(decomposition):
    return [group.tolist() for group in decomposition.groups]


def numbers(text):
    return [[int(word) for word in part.split()] for part in text.split("|")]


def close(ours, text, tolerance=1e-4):
    np.testing.assert_allclose(ours, [float(word) for word in text.split()], atol=tolerance)


@pytest.mark.parametrize("name", LOADERS)
def test_metrics_and_the_penalty_fitness(name):
    scores = [1 - evaluator(name, scoring=metric)(masks(name)).error for metric in METRICS]
    fitness = 0.8 - evaluator(name)(masks(name)).fitness
    np.testing.assert_allclose(np.transpose([*scores, fitness]), np.array(VALUES[name])[:, :7], atol=1e-4)


@pytest.mark.parametrize("name", LOADERS)
def test_the_distance_fitness(name):
    score, same, different = np.array(VALUES[name]).T[[1, 7, 8]]
    root = np.sqrt(masks(name).sum(axis=1))
    expected = {
        (0, 1, 0): different / root,
        (0, 0, 1): 1 - same / root,
        (0.7, 0.2, 0.1): 0.7 * score + 0.2 * different / root + 0.1 * (1 - same / root),
    }
    for weights, fitness in expected.items():
        ours = 1 - evaluator(name, distance_weights=weights)(masks(name)).fitness
        np.testing.assert_allclose(ours, fitness, atol=1e-4 if weights[0] else 1e-5)


@pytest.mark.parametrize(("name", "standard", "clipped"), [("bc", 0.9458, 0.9494), ("wine", 0.9572, 0.9762)])
def test_other_scalings(name, standard, clipped):
    even = masks(name)[1]
    assert 1 - evaluator(name, scale="standard")(even).error == pytest.approx(standard, abs=1e-4)
    assert 1 - evaluator(name, winsorize=(0.01, 0.99))(even).error == pytest.approx(clipped, abs=1e-4)


def test_a_class_in_neither_the_truth_nor_the_predictions_is_left_out():
    X, y = np.array([0.0, 1, 2, 3, 0, 2, 1, 1])[:, None], [0, 1, 2, 3, 0, 0, 1, 1]
    folds = [([0, 1, 2, 3], [4, 5, 6, 7])]
    scores = [1 - KNN(1, cv=folds, scoring=metric).prepare(X, y)([True]).error for metric in METRICS]
    close(scores, ".75 .75 .6667 .5 .5556 .9167")


def test_symmetric_uncertainty():
    bc, wine = (Dataset.of(*load(name)).table(Scaling()) for name in LOADERS)
    relevance = by_uncertainty.relevance
    close(
        relevance(wine, False),
        ".3210 .3041 .2073 .2135 .1851 .3004 .3346 .1451 .2823 .3243 .2747 .3236 .3139",
    )
    close(relevance(wine), ".2873 .2080 .0780 .1509 .1761 .2577 .4337 .1222 .1573 .3415 .2838 .3265 .3421")
    close(relevance(bc)[:10], ".2890 .1051 .3073 .3017 .0680 .1790 .2936 .3419 .0543 .0181")
    raw = relevance(bc, False)
    close([raw.argmin(), raw.min(), raw.argmax(), raw.max()], "24 .1516 7 .1891")
    close([relevance(bc).argmax(), relevance(bc).max()], "23 .3674")
    for table, expected in ((bc, ".065619 .815107"), (wine, ".145956 .135865")):
        symbols = by_uncertainty.symbols_of(table, np.arange(3))
        shared = entropies(Indicators(symbols[:, :1]), Indicators(symbols)).symmetric_uncertainty
        close(shared[0, 1:], expected, 1e-5)


def test_ccsufg():
    raw, binned = (by_uncertainty.Ranked(n_subcomponents=4, binned=binned) for binned in (False, True))
    assert groups(by_uncertainty.ranked(raw, job("wine"))) == numbers("6 9 11 0|12 1 5|8 10 3|2 4 7")
    assert groups(by_uncertainty.ranked(binned, job("wine"))) == numbers("6 12 9 11|0 10 5|1 4 8|3 7 2")
    assert groups(by_uncertainty.ranked(raw, job("bc"))) == numbers(
        "7 6 27 26 16 12 10 23|2 14 20 13 3 15 25 19|5 22 29 0 17 21 11|28 1 9 18 4 8 24"
    )
    kept = np.concatenate(by_uncertainty.ranked(binned, job("bc")).groups)
    assert set(range(30)) - set(kept) == {9, 11, 14, 18, 19}


def test_ccilfg():
    assert groups(by_uncertainty.interacting(None, job("bc"))) == numbers(
        "0 2 3 5 6 7 10 12 13 20 22 23 25 26 27|18 19|1 4 8 15 16 17 21 24 28 29"
    )
    assert groups(by_uncertainty.interacting(None, job("wine"))) == numbers("|2|0 1 3 4 5 6 7 8 9 10 11 12")
    bc, wine = (by_uncertainty.relevance(Dataset.of(*load(name)).table(Scaling())) for name in LOADERS)
    close(
        [by_uncertainty.knee(np.delete(bc, [9, 11, 14])), by_uncertainty.knee(wine)], ".116238 .342080", 1e-6
    )


def test_vip():
    bc, wine = (
        by_projection.vip(by_projection.fit_pls(X, np.eye(y.max() + 1)[y], 3)) for X, y in map(load, LOADERS)
    )
    close(bc[:5], "1.3252 .8273 1.3445 1.2850 .6555", 1e-3)
    close(wine, "1.3938 .7953 .6756 .7748 .6587 .9310 1.0810 .6369 .7455 1.3531 1.0371 1.0895 1.3579", 1e-3)


def test_the_validation_curve():
    wine = job("wine")
    curve = by_projection.validation_curve(wine.evaluator.table.values, wine.evaluator.table, 29, wine)
    close(curve, ".9728 .9735 .9709 .9783 .9695 .9810 .9762 .9810 .9762 .9762 .9714")


@pytest.mark.parametrize(
    ("name", "settings", "expected", "sizes"),
    [
        ("wine", {"n_components": 3, "drop": False}, "0 9|10 12|2|1 5 6 7 11|3 4 8", [33, 29, 8, 54, 26]),
        ("wine", {}, "6 9|0 12", [28, 32]),
        ("bc", {}, "0 2 3 5 6 7 20 22 23 27|1 10 12 13 21 24 25 26", [38, 22]),
    ],
)
def test_ccpstfg(name, settings, expected, sizes):
    found = search(evaluator(name, alpha=1), algorithms.ccpstfg(max_generations=0, **settings)).settings
    ours = zip(found["subcomponents"], found["subpopulation_sizes"], strict=True)
    assert sorted(ours) == sorted(zip(numbers(expected), sizes, strict=True))


def test_kneedle():
    x = np.arange(20.0)
    assert by_projection.kneedle(np.minimum(x, 5 + 0.01 * x)) == 5
    assert by_projection.kneedle(np.ones(5)) == by_projection.kneedle(x[:1]) == 0


def test_angle_modulation():
    bits = express(jnp.array([[[0.1, 0.7, 0.3, 0.2]]]), jnp.linspace(-2, 2, 12))
    assert bits.astype(int).tolist() == numbers("1 1 0 1 0 0 1 1 1 1 0 0")
