"""ID3, CART and the entropies, against scikit-learn's tree and worked values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from jaxfs.trees import C45Classifier, CARTClassifier, ID3Classifier
from jaxfs.trees.entropies import resolve_entropy

X, Y = make_classification(900, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
X = X.astype(np.float32)  # as scikit-learn's tree reads it
TRAIN = slice(600)


@pytest.mark.parametrize(
    ("name", "order", "expected"),
    [
        ("shannon", None, 0.811278),
        ("quadratic", None, 0.375),
        ("havrda_charvat", None, 0.883663),
        ("renyi", None, 0.678072),
        ("taneja", None, 0.810561),
        ("havrda_charvat", 2, 0.75),
        ("havrda_charvat", 1, 0.811278),
        ("renyi", 1, 0.811278),
        ("renyi", 1 + 1e-7, 0.811278),
        ("taneja", (2, 1), 0.75),
    ],
)
def test_entropies_of_three_to_one(name, order, expected):
    assert resolve_entropy(name, order)(np.array([0.75, 0, 0.25])) == pytest.approx(expected, abs=1e-6)


def test_proportional_entropies_grow_the_same_c45_and_others_do_not():
    def text(entropy, order=None):
        return C45Classifier(entropy=entropy, entropy_order=order).fit(X[:300], Y[:300]).export_text()

    assert text("quadratic") == text("havrda_charvat", 2)
    assert len(set(map(text, ["shannon", "quadratic", "havrda_charvat", "renyi", "taneja"]))) == 5


@pytest.mark.parametrize(("min_leaf", "min_split", "depth"), [(15, 30, 20), (8, 90, 20), (5, 10, 3)])
def test_id3_on_numbers_is_scikit_learns_tree(min_leaf, min_split, depth):
    limits = {"min_samples_leaf": min_leaf, "min_samples_split": min_split, "max_depth": depth}
    ours = ID3Classifier(**limits).fit(X[TRAIN], Y[TRAIN])
    theirs = DecisionTreeClassifier(criterion="entropy", random_state=0, **limits).fit(X[TRAIN], Y[TRAIN])
    assert (ours.n_leaves_, ours.depth_) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("complexity", [0, 0.01, 0.05, 1])
def test_cart_is_the_cheapest_subtree_of_scikit_learns_tree(complexity):
    grown = DecisionTreeClassifier(min_samples_leaf=25, random_state=0).fit(X, Y).tree_
    errors = np.round(grown.n_node_samples * (1 - grown.value[:, 0].max(axis=1)))

    def subtrees(node):
        """Every (errors, leaves) that pruning can reach."""
        left, right = grown.children_left[node], grown.children_right[node]
        pairs = [] if left < 0 else [(a + c, b + d) for a, b in subtrees(left) for c, d in subtrees(right)]
        return {(errors[node], 1), *pairs}

    expected = min(subtrees(0), key=lambda tree: (tree[0] + complexity * errors[0] * tree[1], tree[1]))
    ours = CARTClassifier(min_samples_leaf=25, complexity=complexity).fit(X, Y)
    assert (np.sum(ours.predict(X) != Y), ours.n_leaves_) == expected


def test_cart_on_categories_is_cart_on_their_indicators():
    codes = pd.DataFrame(np.digitize(X, [-1, 0, 1])).astype(str)
    indicators = pd.get_dummies(codes, dtype=float)
    nominal, numeric = CARTClassifier().fit(codes, Y), CARTClassifier().fit(indicators, Y)
    assert nominal.n_leaves_ == numeric.n_leaves_ > 5
    np.testing.assert_allclose(nominal.predict_proba(codes), numeric.predict_proba(indicators))


def test_id3_grows_quinlans_weather_tree():
    days = """sunny hot high calm N, sunny hot high windy N, overcast hot high calm P, rain mild high calm P,
        rain cool normal calm P, rain cool normal windy N, overcast cool normal windy P,
        sunny mild high calm N, sunny cool normal calm P, rain mild normal calm P, sunny mild normal windy P,
        overcast mild high windy P, overcast hot normal calm P, rain mild high windy N"""
    names = ["outlook", "temperature", "humidity", "wind", "class"]
    table = pd.DataFrame([day.split() for day in days.split(",")], columns=names)
    tree = ID3Classifier(min_samples_leaf=1, min_samples_split=2).fit(table[names[:-1]], table["class"])
    assert tree.export_text().splitlines() == [
        "outlook = overcast: P (4)",
        "outlook = rain",
        "|   wind = calm: P (3)",
        "|   wind = windy: N (2)",
        "outlook = sunny",
        "|   humidity = high: N (3)",
        "|   humidity = normal: P (2)",
    ]
