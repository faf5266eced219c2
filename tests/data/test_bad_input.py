import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, wrong_bits
from sklearn.model_selection import KFold

from jaxfs import KNN, FeatureSelector, algorithms, assess, search

# No other test uses this shape, so a check that came too late would have to compile.
X, Y = classes(n_features=21)
FRAME = pd.DataFrame(X).add_prefix("column ").rename(columns={"column 0": "age"})


def changed(values, position, value):
    values = values.astype(float)
    values[position] = value
    return values


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((changed(X, (3, 2), np.inf), Y), {}, "'x2' holds infinity in row 3"),
        ((X, changed(Y, 4, np.nan)), {}, "missing label.*row 4"),
        ((X, [None, *"ab" * (N_ROWS // 2)][:N_ROWS]), {}, "missing label"),
        ((X, np.ones(N_ROWS)), {}, "one class"),
        ((X[:4], [0, 1, 0, 1]), {"objective": KNN()}, "Too few rows for n_neighbors=5"),
        ((X, Y[:-1]), {}, "120 rows but y has 119"),
        ((X, Y, np.arange(7)), {}, "120 rows but groups has 7"),
        ((X, Y, np.ones(N_ROWS)), {}, "one group"),
        ((X[:, 0], Y), {}, "table of rows and columns"),
        ((X, Y), {"min_features": 5, "max_features": 3}, "min_features=5 is more than max_features=3"),
        ((X, Y), {"min_features": 22}, "only 21 features"),
        ((X, Y), {"keep": [0, 1, 2], "max_features": 2}, "keep holds 3"),
        ((X, Y), {"keep": [21]}, "columns are 0 to 20"),
        ((X, Y), {"feature_groups": [[0, 1], [1, 2]]}, "'x1' is in two"),
        ((X, Y), {"feature_groups": [0, 1]}, "lists of columns"),
        ((X, Y), {"max_features": 0.5}, "max_features must be a whole number"),
        ((X, Y), {"max_evaluations": 0}, "max_evaluations"),
        ((X, Y), {"random_state": -1}, "random_state"),
        ((X, Y), {"algorithm": "becsa", "population_size": 2}, "at least 3"),
        ((X, Y), {"algorithm": algorithms.bcsa(low=1, high=1)}, "box"),
        ((X, Y), {"algorithm": "bescsa"}, "Did you mean 'b[se]csa'"),
        ((FRAME, Y), {"keep": "Age"}, "Did you mean 'age'"),
        ((X, Y), {"objective": KNN(scoring="acuracy")}, "Did you mean 'accuracy'"),
        ((X, Y), {"objective": KNN(scale="min_max")}, "Did you mean 'minmax'"),
        ((X, Y), {"objective": KNN(scoring="f1", pos_label=2)}, "pos_label"),
        ((X, Y), {"objective": KNN(scoring="r2", task="classification")}, "is for regression"),
        ((X, Y), {"objective": KNN(alpha=2)}, "alpha"),
        ((X, Y), {"objective": KNN(cv=1.5)}, "between 0 and 1"),
        ((X, np.sort(Y)), {"objective": KNN(cv=KFold(3), scoring="auroc")}, "lacks a class"),
        ((X, Y, np.arange(N_ROWS) % 9), {"objective": KNN(cv=KFold(3).split(X))}, "both sides"),
        ((X, Y), {"objective": KNN(cv=KFold)}, "Pass an instance"),
        ((X, Y), {"objective": KNN(cv=(range(90), range(90, 120)))}, r"\[\(train, test\)\]"),
        ((X, Y, np.arange(N_ROWS) % 16), {"objective": KNN(cv=KFold(20))}, "the 16 groups"),
        ((X, np.sort(Y)), {"objective": KNN(cv=[(range(9, 120), range(9))], scoring="f1")}, "No test row"),
        ((pd.DataFrame(X, columns=range(1, 22)), Y), {"keep": [3]}, "Give names as text: '3'"),
        ((X, Y), {"objective": "knn"}, "objective must be"),
    ],
)
def test_is_named_before_anything_compiles(data, options, message, compilations):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(**options).fit(*data)
    assert not compilations


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: algorithms.becsa(beta=1), "Did you mean 'beta[01]'"),
        (lambda: algorithms.ga(mutation_rate=2), "from 0 to 1"),
        (lambda: algorithms.bpso(transfer="v5"), "Unknown transfer"),
        (lambda: search(KNN()), "prepare"),
        (lambda: search(wrong_bits), "needs n_features"),
        (lambda: search(lambda masks: wrong_bits(masks).sum(), n_features=50), "one fitness for each mask"),
        (lambda: KNN().prepare(X, Y)(np.ones((2, 5), bool)), "Masks must have shape"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_names_that_scikit_learn_refuses_are_refused_before_the_search(compilations):
    with pytest.raises(TypeError, match="string names"):
        FeatureSelector().fit(FRAME.rename(columns={"age": 0}), Y)
    assert not compilations


def test_outer_folds_too_small_to_search_are_refused_at_once(compilations):
    with pytest.raises(ValueError, match="Inside an outer fold of 60 rows: Too few rows"):
        assess(FeatureSelector(objective=KNN(70)), X, Y, cv=2)
    assert not compilations
