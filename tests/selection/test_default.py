"""The default: `auto` on `Kernel`, and its ensemble."""

import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold

from benchmarks.accuracy.default_planted import with_a_pair, with_near_copies
from jaxfs import KNN, FeatureSelector, Kernel, Linear, Model, algorithms, assess
from jaxfs.data.dataset import Dataset
from jaxfs.data.dependence import Dependence
from jaxfs.data.safeguards import Safeguards
from jaxfs.driver.limits import resolve_space
from jaxfs.objectives.kernel.elimination import ranking
from jaxfs.objectives.kernel.relevance import Relevance

X, Y = classes()
FRAME = pd.DataFrame(X, columns=list("abcdefghijkl"))
RNG = np.random.default_rng(0)


def chosen(X, y, groups=None, **limits):
    """Without an evaluator, which would compile for the table's shape."""
    dataset = Dataset.of(X, y, groups)
    merit, size = ranking(dataset, resolve_space(dataset.names, **limits), 1, 0)
    return sorted(np.argsort(-merit)[:size].tolist())


def ensemble(X, y, task="classification", **options):
    model = Kernel().model(task, [str(j) for j in range(X.shape[1])], np.ones(X.shape[1], bool))
    return model.fit(X, y, **{f"averagedmodel__{name}": value for name, value in options.items()})


def test_the_default_goes_by_the_algorithm_the_task_and_the_settings():
    times = pd.DataFrame({"time": np.exp(X[:, 0]), "event": np.arange(N_ROWS) % 4 > 0})
    quick = {"max_evaluations": 30, "random_state": 0}
    assert isinstance(FeatureSelector(algorithms.auto(size_penalty=0.3)).fit(X, Y).objective_, Kernel)
    assert isinstance(FeatureSelector("ga", **quick).fit(X, Y).objective_, KNN)
    assert isinstance(FeatureSelector("ga", **quick).fit(X, times).objective_, Linear)
    assert isinstance(FeatureSelector().set_params(objective__alpha=0.9).objective, Kernel)
    assert isinstance(FeatureSelector().set_params(objective__n_neighbors=3).objective, KNN)
    assert isinstance(FeatureSelector().set_params(algorithm="ga", objective__cv=3).objective, KNN)


@pytest.mark.parametrize("groups", [None, np.arange(30) // 3])
def test_the_gradient_and_the_held_out_errors_are_a_gaussian_processs(groups):
    x, y, weight = X[:30, :3].astype(np.float32), X[:30, 3:5], RNG.uniform(0.5, 2, 30)
    model, rows = Relevance.of(x, np.arange(3), y, False, weight, Dependence(groups)), np.arange(30)
    same = 0 if groups is None else groups[:, None] == groups

    def covariance(parameters):
        *weights, noise, shared = np.exp(parameters)
        return RBF(np.power(weights, -0.5))(x) + np.diag(noise / model.weight + 1e-3) + shared * same

    def evidence(parameters):
        scale = np.mean(model.y * np.linalg.solve(covariance(parameters), model.y))
        return multivariate_normal(cov=scale * covariance(parameters)).logpdf(model.y.T).sum()

    at = np.log([0.5, 0.2, 0.1, 0.3, 0.4])
    slopes = [(evidence(at + step) - evidence(at - step)) / 2e-4 for step in 1e-4 * np.eye(5)]
    np.testing.assert_allclose(model._gradient(at, rows), slopes, atol=0.02)
    seen, matrix = rows != 0 if groups is None else groups != 0, covariance(at)
    predicted = matrix[0, seen] @ np.linalg.solve(matrix[np.ix_(seen, seen)], model.y[seen])
    expected = model.weight[0] * np.mean((predicted - model.y[0]) ** 2)
    assert model.losses(at, rows, groups)[0] == pytest.approx(expected, rel=0.01)


def test_one_column_for_each_signal_and_no_other():
    assert sorted(j % 97 for j in chosen(*with_near_copies(0))) == [0, 1, 2, 3, 4]


def test_columns_of_three_levels_that_matter_only_together():
    assert chosen(*with_a_pair(0)) == [0, 1]


def test_a_column_earns_nothing_by_identifying_a_subject():
    subject = np.arange(N_ROWS) // 4
    x = np.column_stack([X[:, 3:6], RNG.normal(size=(30, 3))[subject]])
    y = x[:, 0] + 2 * RNG.normal(size=30)[subject] + RNG.normal(0, 0.3, N_ROWS)
    assert chosen(x, y, subject) == [0] != chosen(x, y)


def test_one_wild_target_decides_neither_the_subset_nor_the_model():
    x, y = quantity()
    wild = np.where(np.arange(N_ROWS) == 3, 9999, y)
    assert chosen(x, wild) == [0, 1]
    assert ensemble(x[:, :2], wild, "regression").score(x[4:, :2], y[4:]) > 0.7
    assert "far beyond all its others: 9999" in Safeguards().applied(Dataset.of(x, wild)).findings.notices[0]


def test_a_tight_limit_does_not_keep_half_of_a_pair():
    x = np.random.default_rng(0).normal(size=(200, 8))
    assert chosen(x, 2 * x[:, 0] * x[:, 1] + x[:, 2], max_features=1) == [2]


def test_the_ensemble_knows_many_categories():
    town, effects = np.arange(600) % 60, RNG.normal(size=60)
    x = pd.DataFrame({"town": town.astype(str)})
    assert ensemble(x[:300], effects[town[:300]], "regression").score(x[300:], effects[town[300:]]) > 0.9


def test_no_centre_is_a_row_that_has_copies():
    copied = np.arange(N_ROWS) // 4
    last = ensemble(X[copied, :5], X[copied, :5].sum(axis=1), "regression", groups=copied)[-1]
    assert cdist(last.coordinates_(X[copied, :5]) * last.kernel_.scales, last.kernel_.centres).min() > 0.07


def test_balanced_accuracy_comes_with_the_auroc():
    with pytest.warns(UserWarning, match="balanced accuracy"):
        report = assess(SelectKBest(k=2), X, X[:, 0] + X[:, 5] > np.quantile(X[:, 0] + X[:, 5], 0.85), cv=2)
    by_fold = [
        roc_auc_score(each.target, each.probability_True) for _, each in report.predictions.groupby("fold")
    ]
    assert report.facts()["AUROC"].startswith(f"{np.mean(by_fold):.3f}")


def test_limits_and_feature_groups_hold():
    limits = {"keep": ["l"], "feature_groups": [["a", "k"]], "max_features": 3}
    selector = FeatureSelector(random_state=0, **limits).fit(FRAME, Y)
    assert {"a", "k", "l"} < set(selector.result_.selected) <= set("abckl")
    assert len(selector.result_.selected) == 4
    costs = dict.fromkeys(FRAME, 1) | {"a": 9}
    selector = FeatureSelector(random_state=0, feature_costs=costs, max_cost=3).fit(FRAME, Y)
    assert {"b", "c"} <= set(selector.result_.selected) <= set(FRAME) - {"a"}


def test_assess_scores_the_model_that_is_stored_and_that_holds_no_row(tmp_path):
    frame = FRAME.assign(b=FRAME.b.mask(FRAME.d > 1), c=np.where(FRAME.c > 0.6, "high", "low"))
    selector, (train, test) = FeatureSelector(random_state=0), next(KFold(3).split(X))
    report = assess(selector, frame, Y, cv=[(train, test)])
    rows = frame.iloc[train], Y[train]
    Model.fit(clone(selector).fit(*rows), *rows).save(tmp_path)
    model = Model.load(tmp_path)
    predicted = model.predict(frame.iloc[test])
    np.testing.assert_allclose(predicted.probability_1, report.predictions.probability_1, atol=1e-6)
    assert report.test_score == accuracy_score(Y[test], predicted.prediction) > 0.7
    assert f"{report.boosting_score:.2f}"[:3] in report.facts()["boosting on all"]
    first, last = model.estimator
    points = last.coordinates_(np.asarray(first.transform(rows[0][model.features]), float))
    assert cdist(points * last.kernel_.scales, last.kernel_.centres).min() > 1e-3
    assert len(last.kernel_.centres) <= len(train) / 4


def test_the_ensemble_is_calibrated_and_beats_boosting_on_a_smooth_table():
    (x, y), (new, truth) = classes(3, n_features=4), classes(3, seed=1, n_rows=3000, n_features=4)
    shares = ensemble(x, y).predict_proba(new)
    assert log_loss(truth, shares) < log_loss(
        truth, HistGradientBoostingClassifier(max_iter=20).fit(x, y).predict_proba(new)
    )
    assert shares.max(axis=1).mean() == pytest.approx((shares.argmax(axis=1) == truth).mean(), abs=0.05)


def test_the_ensemble_counts_weights_and_takes_several_targets_in_any_unit():
    x, y = quantity(n_features=3)
    both, is_spoilt = np.column_stack([y, 1e6 * x[:, 2]]), np.arange(N_ROWS) % 4 == 0
    spoilt = both + 30 * both.std(axis=0) * is_spoilt[:, None]
    predicted = ensemble(x, spoilt, "regression", sample_weight=np.where(is_spoilt, 1e-6, 1)).predict(x)
    assert (((predicted - both) ** 2).mean(axis=0) < 0.2 * both.var(axis=0)).all()


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X[:3, :2], [0, 1, 0]),
        (X[:12, :1], [0] * 11 + [1]),
        (X[:20, :2], [1] * 20),
        (np.full((30, 1), np.nan), Y[:30]),
        (pd.DataFrame({"name": list("abcdefgh")}), Y[:8]),
        (X[:, :2], np.arange(N_ROWS) % 40),
    ],
)
def test_the_ensemble_takes_what_an_outer_fold_may_leave(x, y):
    shares = ensemble(x, y).predict_proba(x)
    assert shares.shape == (len(y), len(set(y)))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
