import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_trees import mixed_table

from jaxfs import TunedC45Classifier, algorithms
from jaxfs.selection import tuned_tree
from jaxfs.selection.tuned_tree import WeightedC45
from jaxfs.trees import C45Classifier, grower
from jaxfs.trees.flat import FlatTree
from jaxfs.trees.wording import Wording

X, Y = mixed_table()
WEIGHTS = np.random.default_rng(0).uniform(-1.2, 1.2, (30, X.shape[1])).clip(-1, 1)


def quick(algorithm="sho", **options):
    return TunedC45Classifier(algorithm, **{"max_evaluations": 90, "random_state": 0} | options)


def texts(weights, cache_bytes=2**28):
    examples = quick()._read(X, Y)
    wording, trees = Wording(examples.schema, examples.classes), WeightedC45(quick(), examples, cache_bytes)
    return ["\n".join(FlatTree(t, examples.schema.n_categories).lines(wording)) for t in trees.trees(weights)]


def objective(table=X, groups=None, **options):
    tuned = quick(**options)
    return tuned._objective(tuned._read(table, Y), groups, 0)


@parametrize_with_checks([TunedC45Classifier(algorithms.pso(), population_size=3, max_evaluations=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cache_bytes", [2**28, 20_000])
def test_trees_that_share_nodes_are_those_grown_one_by_one(cache_bytes):
    alone = [texts(weights[None])[0] for weights in WEIGHTS]
    assert texts(WEIGHTS, cache_bytes) == alone
    assert len(set(alone)) > 10


def test_no_weight_is_plain_c45_and_minus_one_bars_a_feature():
    plain, without_colour = texts(np.array([[0, 0, 0, 0], [-1, 0, 0, 0]]))
    assert plain == C45Classifier(entropy="quadratic").fit(X, Y).export_text()
    assert without_colour == C45Classifier(entropy="quadratic").fit(X.iloc[:, 1:], Y).export_text() != plain


def test_the_objective_is_the_cross_validated_error_and_a_small_cost():
    table, folds = X.assign(colour=X.colour.mask(X.index % 100 == 0, "rare")), StratifiedKFold(3)
    options = {"entropy": "renyi", "confidence": 0.1, "min_samples_leaf": 3, "subtree_raising": False}
    accuracies = [
        cross_val_score(C45Classifier(**options), t, Y, cv=folds) for t in (table, table.iloc[:, :3])
    ]
    values = objective(table, cv=folds, **options)(np.array([[0, 0, 0, 0], [0, 0, 0, -1]]))
    np.testing.assert_allclose(values, 1 - np.mean(accuracies, axis=1) + [0, 1e-4 / 4])


def test_nodes_are_computed_once_unless_the_cache_is_too_small(monkeypatch):
    calls, divide = [], grower.divide
    monkeypatch.setattr(grower, "divide", lambda *arguments: calls.append(1) or divide(*arguments))
    roomy = objective()
    expected, n_calls = roomy(WEIGHTS), len(calls)
    np.testing.assert_array_equal(roomy(WEIGHTS[::-1]), expected[::-1])
    assert len(calls) == n_calls > 0
    monkeypatch.setattr(tuned_tree, "CACHE_BYTES", 300_000)
    cramped = objective()
    np.testing.assert_array_equal(cramped(WEIGHTS), expected)
    assert len(calls) > 2 * n_calls
    assert all(fold.grower.cache.n_bytes < 110_000 for fold in cramped.folds)


def test_groups_stay_whole():
    groups = np.arange(len(Y)) % 20
    for fold in objective(groups[:, None], groups).folds:
        assert not set(fold.grower.training.columns[0]) & set(fold._X[:, 0])


def test_a_seed_repeats_the_search_which_starts_from_plain_c45():
    first, again, other = (quick(random_state=seed).fit(X, Y) for seed in (0, 0, 1))
    assert first.gain_weights_.tolist() == again.gain_weights_.tolist() != other.gain_weights_.tolist()
    assert first.export_text() == texts(first.gain_weights_[None])[0]
    assert first.result_.nfev == 90
    assert first.result_.fun == objective()(first.gain_weights_[None])
    assert not quick(max_evaluations=1).fit(X, Y).gain_weights_.any()


def test_tuning_turns_down_a_decoy_that_greedy_growth_takes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((1200, 4)) < 0.5, columns=["a", "b", "noise", "decoy"])
    y = table.a ^ table.b
    table["decoy"] = (8 * y + 20 * rng.random(len(y))).astype(int).astype(str)
    train, test = slice(120), slice(120, None)
    plain = C45Classifier(entropy="quadratic").fit(table[train], y[train])
    tuned = quick().fit(table[train], y[train])
    assert tuned.support_.tolist() == [True, True, False, False]
    assert tuned.score(table[test], y[test]) == 1 > plain.score(table[test], y[test]) + 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"algorithm": "ga"}, "not real-valued"), ({"cv": 1}, "cv must"), ({"confidence": 0}, "confidence")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(X, Y)
