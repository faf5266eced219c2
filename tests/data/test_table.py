import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from jaxfs import KNN, FeatureSelector
from jaxfs.data.dataset import Dataset
from jaxfs.data.dependence import Dependence
from jaxfs.data.folds import Folds
from jaxfs.data.scaling import Scaling
from jaxfs.data.target import encode_groups, encode_target

X, Y = classes()


def test_a_sentinel_does_not_erase_its_column():
    column = np.r_[-999999999, X[1:, 0]]
    values = Dataset.of(column[:, None], Y).table(Scaling()).values[:, 0]
    np.testing.assert_allclose(np.diff(values), np.diff(column) / np.ptp(column), rtol=1e-3)


def test_dates_of_every_type_are_numbers():
    days = pd.date_range("2020-01-01", periods=N_ROWS)
    table = Dataset.of(pd.DataFrame({"a": days, "b": days.date, "c": days.to_period()}), Y).table(Scaling())
    np.testing.assert_allclose(table.values.T, [np.linspace(0, 1, N_ROWS)] * 3, atol=1e-6)


def test_the_sample_of_a_long_table_keeps_enough_of_a_rare_class():
    y = np.arange(30_000) < 60
    rows = Folds.draw("auto", encode_target(y, len(y)), Dependence(), 0).pairs[0][0]
    assert (len(rows), y[rows].sum()) == (1500, 30)


def test_a_split_by_time_follows_the_rows_whatever_the_groups_are_called():
    groups = encode_groups([f"day {row // 7}" for row in range(N_ROWS)], N_ROWS)
    for train, test in Folds.draw(TimeSeriesSplit(3), encode_target(Y, N_ROWS), Dependence(groups), 0).pairs:
        assert train.max() < test.min()


def test_testing_on_training_rows_warns():
    with pytest.warns(UserWarning, match="also trains on"):
        KNN(cv=[(range(100), range(90, 120))]).prepare(X, Y)


def test_iterators_survive_cloning():
    selector = FeatureSelector(keep=iter([3]), feature_groups=zip([0, 1], [4, 5], strict=True))
    copy = clone(selector.set_params(objective__cv=KFold(3).split(X)))
    assert (copy.keep, copy.feature_groups, len(copy.objective.cv)) == ([3], [(0, 4), (1, 5)], 3)


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_a_missing_category_has_a_code_of_its_own(dtype):
    frame = pd.DataFrame({"a": pd.Series(["no", None, "yes", None]).astype(dtype)})
    assert Dataset.of(frame, [0, 1, 0, 1]).table(Scaling()).values[:, 0].tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(("max_categories", "kept"), [(None, "abc"), (2, "bc"), (1, "c")])
def test_one_hot_keeps_the_commonest_categories(max_categories, kept):
    frame = pd.DataFrame({"letter": list("abcbcc"), "number": np.arange(6) / 5})
    columns, feature = Dataset.of(frame, [0, 1] * 3).table(Scaling()).one_hot(max_categories)
    expected = pd.get_dummies(frame.letter)[list(kept)].join(frame.number).to_numpy(np.float32)
    np.testing.assert_array_equal(columns, expected, strict=True)
    assert feature.tolist() == [0] * len(kept) + [1]
