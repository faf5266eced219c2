import numpy as np
import pytest
from weka import WITH_CLASSES, bundled, held_out, reference

from jaxfs.trees import C45Classifier, PARTClassifier

VARIANTS = {
    "j48": {},
    "j48_unpruned": {"prune": False},
    "j48_no_raising": {"subtree_raising": False},
    "j48_min5": {"min_samples_leaf": 5},
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", WITH_CLASSES)
def test_c45_is_j48(name, variant):
    X, y, expected = reference(name)
    tree = C45Classifier(**VARIANTS[variant]).fit(X, y)
    assert (tree.n_nodes_, tree.n_leaves_) == (expected[variant]["size"], expected[variant]["leaves"])
    assert tree.predict(X).tolist() == expected[variant]["predictions"]


@pytest.mark.parametrize("name", WITH_CLASSES)
def test_part_is_wekas(name):
    X, y, expected = reference(name)
    rules = PARTClassifier().fit(X, y)
    assert rules.n_rules_ == expected["part"]["rules"]
    assert rules.predict(X).tolist() == expected["part"]["predictions"]


@pytest.mark.parametrize("name", WITH_CLASSES)
def test_both_agree_with_weka_on_held_out_rows(name):
    X, y, expected = reference(name)
    test, j48, part = held_out(len(y), expected), expected["holdout"]["j48"], expected["holdout"]["part"]
    tree, rules = C45Classifier().fit(X[~test], y[~test]), PARTClassifier().fit(X[~test], y[~test])
    assert (tree.n_nodes_, tree.n_leaves_, rules.n_rules_) == (j48["size"], j48["leaves"], part["rules"])
    assert tree.predict(X[test]).tolist() == j48["predictions"]
    assert rules.predict(X[test]).tolist() == part["predictions"]


@pytest.mark.parametrize(
    ("name", "model", "sizes", "n_correct"),
    [
        ("wine", C45Classifier(), {"n_nodes_": 9, "n_leaves_": 5}, 176),
        ("breast_cancer", C45Classifier(), {"n_nodes_": 25, "n_leaves_": 13}, 564),
        ("breast_cancer", C45Classifier(prune=False), {"n_nodes_": 29, "n_leaves_": 15}, 565),
        ("breast_cancer", C45Classifier(min_samples_leaf=5), {"n_nodes_": 15, "n_leaves_": 8}, 557),
        ("digits", C45Classifier(), {"n_nodes_": 191, "n_leaves_": 96}, 1749),
        ("digits", C45Classifier(subtree_raising=False), {"n_nodes_": 189, "n_leaves_": 95}, 1747),
        ("wine", PARTClassifier(), {"n_rules_": 5}, 176),
        ("breast_cancer", PARTClassifier(), {"n_rules_": 7}, 565),
    ],
)
def test_wekas_figures_on_bundled_tables(name, model, sizes, n_correct):
    X, y = bundled(name)
    assert np.sum(model.fit(X, y).predict(X) == y) == n_correct
    assert {size: getattr(model, size) for size in sizes} == sizes


def test_wekas_models_of_iris():
    X, y = bundled("iris")
    X, y = X.set_axis(["sl", "sw", "length", "width"], axis=1), np.array(["set", "ver", "vir"])[y]
    tree, rules = C45Classifier().fit(X, y), PARTClassifier().fit(X, y)
    assert tree.export_text().splitlines() == [
        "width <= 0.6: set (50)",
        "width > 0.6",
        "|   width <= 1.7",
        "|   |   length <= 4.9: ver (48/1)",
        "|   |   length > 4.9",
        "|   |   |   width <= 1.5: vir (3)",
        "|   |   |   width > 1.5: ver (3/1)",
        "|   width > 1.7: vir (46/1)",
    ]
    assert rules.export_text().splitlines() == [
        "width <= 0.6: set (50)",
        "width <= 1.7 and length <= 4.9: ver (48/1)",
        "otherwise: vir (52/3)",
    ]
    assert (tree.depth_, rules.n_nodes_) == (4, 6)
    assert tree.support_.tolist() == rules.support_.tolist() == [False, False, True, True]
