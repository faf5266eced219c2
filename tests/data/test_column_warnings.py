import numpy as np
import pandas as pd
import pytest
from helpers import classes, quantity

import jaxfs

RNG = np.random.default_rng(0)
X, Y = classes(3)
DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(40, size=120), "D"))
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def read(tmp_path, y=Y, **columns):
    table = pd.DataFrame(columns | {"a": X[:, 0], "b": X[:, 5], "target": y})
    table.to_csv(tmp_path / "t.csv", index=False)
    return jaxfs.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("n", np.arange(120), "row numbers"),
        ("n", RNG.permutation(120) + 1000, "row numbers"),
        ("case", np.sort(RNG.choice(10**6, 120, replace=False)), "IDs"),
        ("PatientID", RNG.integers(10**4, 10**4 + 30, 120), "IDs"),
        ("who", [f"P-{i * 7919 % 1000}" for i in range(120)], "IDs"),
        ("seen", DAYS, "dates"),
        ("seen", DAYS.dt.strftime("%d.%m.%Y"), "dates"),
        ("seen", DAYS.dt.strftime("%b %d, %Y"), "dates"),
        ("note", [f"came back after {i} days" for i in range(120)], "free text"),
        ("part", RNG.choice(["train", "test"], 120), "a split into training"),
        ("copy", np.array(["x", "y", "z"])[Y], "a leak"),
        ("finer", [f"{label}{'abcd'[i % 4]}" for i, label in enumerate(Y)], "a leak"),
        ("score", Y + RNG.random(120), "a leak"),
    ],
)
def test_a_column_that_would_spoil_the_answer_is_named(tmp_path, name, column, kind):
    with pytest.warns(UserWarning, match=f"Column '{name}' looks like {kind}.*--drop"):
        assert name in read(tmp_path, **{name: column})[0]


def test_a_regression_target_leaks_too(tmp_path):
    y = quantity()[1]
    with pytest.warns(UserWarning, match="'logged' looks like a leak"):
        read(tmp_path, y, logged=np.log(y) + RNG.normal(0, 0.003, 120))


def test_ordinary_columns_raise_no_warning(tmp_path):
    columns = {"income": RNG.integers(10**6, size=120), "acid": RNG.integers(50, size=120), "constant": 1}
    table, _ = read(
        tmp_path, **columns, rare=np.arange(120) < 2, town=RNG.choice(list("abcdefghijklmn"), 120)
    )
    assert table.shape == (120, 7)


def test_rows_with_no_target_are_dropped_and_counted(tmp_path):
    with pytest.warns(UserWarning, match="Dropped 2 rows with no target in 'target': 2, 3"):
        table, y = read(tmp_path, np.where(np.arange(120) < 2, np.nan, Y))
    assert (len(table), y.tolist(), y.dtype.kind) == (118, Y[2:].tolist(), "i")


def test_duplicate_names_are_numbered(tmp_path):
    (tmp_path / "t.csv").write_text("a,a,a (2),y\n1,2,3,0\n4,5,6,1\n")
    with pytest.warns(UserWarning, match="several columns are named 'a'"):
        table, _ = jaxfs.read_table(tmp_path / "t.csv")
    assert table.iloc[0].to_dict() == {"a": 1, "a (3)": 2, "a (2)": 3}


def test_a_class_rarer_than_the_folds_is_named():
    with pytest.warns(UserWarning, match="Rare classes: 'odd'.* 5 folds"):
        jaxfs.KNN(cv=5).prepare(X, np.where(np.arange(120) < 3, "odd", Y.astype(str)))
