import copy
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from weka import bundled

from jaxfs.trees import (
    C45Classifier,
    CARTClassifier,
    ID3Classifier,
    PARTClassifier,
    flat,
    nodes,
    rules,
    scoring,
)

MODELS = [C45Classifier(), ID3Classifier(), CARTClassifier(), PARTClassifier()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def mixed_table(n_rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "size": pd.Categorical(rng.choice(["small", "large"], n_rows), ["small", "large", "huge"]),
            "ripe": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "mass": rng.normal(size=n_rows),
        }
    )
    score = 2 * (X.colour == "red") + (X["size"] == "large") + X.ripe.astype(int) + X.mass
    return X.mask(rng.random(X.shape) < 0.1), np.where(score > 1.6, "eat", "leave")


@parametrize_with_checks(MODELS)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_model
def test_a_frame_is_its_codes_and_prints_with_its_names(model):
    X, y = mixed_table()
    codes = X.apply(lambda c: c if c.name == "mass" else c.astype("category").cat.codes.replace(-1, np.nan))
    named, coded = clone(model).fit(X, y), clone(model).set_params(nominal=[0, 1, 2]).fit(codes.to_numpy(), y)
    np.testing.assert_allclose(named.predict_proba(X), coded.predict_proba(codes.to_numpy()))
    np.testing.assert_allclose(named.predict_proba(X).sum(axis=1), 1)
    assert named.score(X, y) > 0.8
    assert all(words in named.export_text() for words in ("colour = red", "mass ", ": eat ("))


@each_model
def test_an_unseen_category_counts_as_missing(model):
    X, y = mixed_table()
    fitted = clone(model).fit(X, y)
    unseen, missing, red = (fitted.predict_proba(X.assign(colour=each)) for each in ("mauve", None, "red"))
    np.testing.assert_array_equal(unseen, missing)
    assert not np.allclose(unseen, red)


def test_a_missing_value_mixes_the_branches_and_an_empty_leaf_takes_its_parents_frequencies():
    kinds = pd.CategoricalDtype(list("abc"))
    X = pd.DataFrame({"kind": ["a"] * 6 + ["b"] * 2 + [None] * 4}, dtype=kinds)
    tree = C45Classifier(prune=False).fit(X, [0] * 6 + [1] * 6)
    assert tree.export_text() == "kind = a: 0 (9/3)\nkind = b: 1 (3)\nkind = any other: 0 (0)"
    assert (tree.n_nodes_, tree.n_leaves_) == (4, 3)
    queries = pd.DataFrame({"kind": ["a", "b", "c", None]}, dtype=kinds)
    np.testing.assert_allclose(tree.predict_proba(queries)[:, 1], [1 / 3, 1, 0.5, 0.75 / 3 + 0.25])


@each_model
def test_a_weight_counts_as_that_many_rows_beside_missing_values(model):
    X, y = mixed_table()
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = clone(model).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert clone(model).fit(X, y, weights).export_text() == repeated.export_text()


def test_a_large_min_samples_leaf_holds_in_large_nodes():
    X = np.arange(2000)[:, None]
    tree = C45Classifier(min_samples_leaf=40).fit(X, X[:, 0] < 30)
    assert tree.export_text().startswith("x0 <= 39: True (40/10)")


def test_weights_that_sum_to_one_are_warned_of():
    X, y = bundled("iris")
    with pytest.warns(UserWarning, match="mean of 1"):
        C45Classifier().fit(X, y, np.full(len(y), 1 / len(y)))


@each_model
def test_the_paths_for_large_tables_change_nothing(model, monkeypatch):
    X, y = mixed_table()
    expected = clone(model).fit(X, y).predict_proba(X)
    monkeypatch.setattr(scoring, "MAX_COUNTS", 50)
    monkeypatch.setattr(flat, "MAX_VISITS", 7)
    monkeypatch.setattr(nodes, "MANY_BRANCHES", 0)
    np.testing.assert_allclose(clone(model).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize(
    "pair", [(False, True), ("no", "yes"), (-7, 3), (1.0, 2.0), (1, "one"), pd.to_datetime(["2020", "2021"])]
)
def test_labels_come_back_as_they_were_given(pair):
    X, y = np.arange(20)[:, None], [pair[1]] * 10 + [pair[0]] * 10
    assert pd.Series(C45Classifier().fit(X, y).predict(X)).tolist() == y


@each_model
def test_nothing_to_learn_gives_one_leaf(model):
    blank = pd.DataFrame({"missing": [np.nan] * 30, "same": 1.0, "none": pd.Series([None] * 30, dtype="str")})
    fitted = clone(model).fit(blank, [0] * 10 + [1] * 20)
    assert fitted.n_nodes_ == 1
    np.testing.assert_allclose(fitted.predict_proba(blank[:1]), [[1 / 3, 2 / 3]])
    assert fitted.fit(sparse.eye_array(30), ["only"] * 30).export_text().endswith("only (30)")


@each_model
@pytest.mark.parametrize("values", [np.arange(40) * 1e-12, 2.0**53 + 2 * np.arange(-19, 21).clip(0)])
def test_tiny_units_and_neighbouring_floats_are_told_apart(model, values):
    for n_low in 20, 21:
        y = np.arange(40) >= n_low
        assert clone(model).fit(values[:, None], y).score(values[:, None], y) == 1


@pytest.mark.parametrize(
    "model", [C45Classifier(), CARTClassifier(max_depth=None, complexity=0)], ids=["C4.5", "CART"]
)
def test_a_tree_deeper_than_the_recursion_limit(model):
    n_rows = sys.getrecursionlimit() + 500
    X, y = np.arange(n_rows, dtype=float)[:, None], np.arange(n_rows) % 2
    tree = copy.deepcopy(pickle.loads(pickle.dumps(model.fit(X, y, np.full(n_rows, 100)))))
    assert tree.depth_ > sys.getrecursionlimit()
    assert tree.score(X, y) > 0.99
    np.testing.assert_allclose(tree.predict_proba([[np.nan]]), [[0.5, 0.5]])
    assert len(tree.export_text().splitlines()) == tree.n_nodes_ - 1


def test_a_split_on_thousands_of_identifiers_takes_little_memory():
    X = pd.DataFrame({"id": [f"patient {row // 4}" for row in range(12_000)]})
    y = np.arange(len(X)) // 4 % 2
    tracemalloc.start()
    tree = C45Classifier().fit(X, y)
    strangers = tree.predict_proba(X + "?")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tree.n_leaves_, tree.score(X, y)) == (3000, 1)
    np.testing.assert_allclose(strangers, 0.5)
    assert peak < 20e6  # a byte for each row and identifier would be 36 MB


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (C45Classifier(entropy="shanon"), "Did you mean 'shannon'"),
        (C45Classifier(entropy_order=2), "has no order"),
        (C45Classifier(entropy="renyi", entropy_order=0), "a number above 0"),
        (C45Classifier(entropy="taneja", entropy_order=(2, 2)), "two different numbers"),
        (C45Classifier(prune="no"), "prune"),
        (C45Classifier(nominal="weight"), "column in nominal"),
        (PARTClassifier(confidence=0.75), "at most 0.5"),
        (PARTClassifier(min_samples_leaf=0.1), "min_samples_leaf must be a whole number"),
        (ID3Classifier(max_depth=0), "max_depth"),
        (CARTClassifier(complexity=-1), "complexity"),
    ],
)
def test_a_bad_option_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*mixed_table())
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    ("y", "message"), [(["a", None], "missing label.*row 1"), ([0.5, 1], "continuous"), ([0], "2 rows")]
)
def test_a_bad_target_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        C45Classifier().fit([[0], [1]], y)


def test_part_takes_the_rules_of_many_identifiers_in_batches(monkeypatch):
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(330), rng.integers(3, 6, 330))
    X, y = (
        pd.DataFrame({"id": ids.astype(str), "x": rng.normal(size=len(ids))}),
        rng.integers(2, size=330)[ids],
    )
    n_divisions, divide = [0], rules.divide

    def counted(*arguments):
        n_divisions[-1] += 1
        return divide(*arguments)

    monkeypatch.setattr(rules, "divide", counted)
    in_batches = PARTClassifier().fit(X, y)
    n_divisions.append(0)
    monkeypatch.setattr(rules, "_MANY_BRANCHES", np.inf)
    assert PARTClassifier().fit(X, y).export_text() == in_batches.export_text()
    assert n_divisions[0] < n_divisions[1] - 70
