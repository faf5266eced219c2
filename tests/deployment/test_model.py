"""A stored model, and `jaxfs predict`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import classes
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import jaxfs
from jaxfs import KNN, Linear, Model
from jaxfs.cli import main
from jaxfs.data.target import encode_target
from jaxfs.objectives.wrapper.boosting import boosting_model

SAMPLES = Path(__file__).parents[1] / "samples"
X, Y = classes()
LABELS = np.array(["ill", "=well"])[Y]
FRAME = pd.DataFrame(
    {
        "dose": np.where(X[:, 5] > 1, np.nan, X[:, 0]).round(3),
        "unused": X[:, 4].round(3),
        "ward": np.where(X[:, 1] > 1, "01", np.where(X[:, 1] > 0, "2", None)),
        "colour": pd.Categorical(np.where(X[:, 2] > 0.5, "red", "blue")),
        "smokes": X[:, 3] > 0,
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) * 7 % 120, "D"),
    }
)


def keeping(*names, objective=None, table=FRAME):
    """A selector with this choice, and no search."""
    selector = jaxfs.FeatureSelector(objective=objective)
    with selector._fitting(table):
        selector.support_ = table.columns.isin(names)
    return selector


def model_of(objective=None, y=LABELS):
    return Model.fit(keeping(*FRAME.columns.drop("unused"), objective=objective), FRAME, y)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    model_of(Linear()).save(folder := tmp_path_factory.mktemp("model"))
    return folder


def predict(capsys, *arguments):
    status, output = main(["predict", *map(str, arguments)]), capsys.readouterr()
    return (output.err if status else pd.read_csv(io.StringIO(output.out), index_col=0)), output.err


@pytest.mark.parametrize(
    ("objective", "reference"),
    [
        (KNN(), (MinMaxScaler(), KNeighborsClassifier())),
        (Linear(), (StandardScaler(), LogisticRegression(tol=1e-8))),
    ],
)
def test_predicts_as_scikit_learn_does_from_any_form_of_the_columns(objective, reference):
    frame, new = pd.DataFrame(X).add_prefix("x"), classes(seed=1)[0]
    model = Model.fit(keeping("x2", "x0", objective=objective, table=frame), frame, LABELS)
    expected = make_pipeline(*reference).fit(X[:, [0, 2]], LABELS)
    named = pd.DataFrame({"x2": new[:, 2], "other": "text", "x0": new[:, 0]}, [f"p{i}" for i in range(120)])
    for given in new, new[:, [0, 2]], pd.DataFrame(new), named:
        found = model.predict(given)
        assert found.prediction.tolist() == expected.predict(new[:, [0, 2]]).tolist()
        np.testing.assert_allclose(found.iloc[:, 1:], expected.predict_proba(new[:, [0, 2]]), atol=1e-4)
    assert found.index.equals(named.index)
    with pytest.raises(ValueError, match="3 columns and no names"):
        model.predict(new[:, :3])


@pytest.mark.parametrize(
    ("objective", "y"),
    [
        (KNN(winsorize=(0.1, 0.9)), Y + 0.5),
        (KNN(), pd.DataFrame(X[:, :2], columns=["a", "b"])),
        (Linear(), pd.DataFrame({"event": Y == 1, "time": np.exp(X[:, 0])})),
        (
            boosting_model(encode_target(Y, 120)).set_params(histgradientboostingclassifier__max_iter=5),
            Y == 1,
        ),
    ],
    ids=["labels that are fractions", "several targets", "survival", "boosting"],
)
def test_a_stored_model_predicts_what_it_did(objective, y, tmp_path):
    (model := model_of(objective, y)).save(tmp_path)
    pd.testing.assert_frame_equal(Model.load(tmp_path).predict(FRAME), model.predict(FRAME))


@pytest.mark.parametrize("kind", ["knn", "linear", "boosting"])
def test_format_1_opens(kind):
    expected = pd.read_csv(SAMPLES / "model-v1" / f"{kind}.csv")
    pd.testing.assert_frame_equal(Model.load(SAMPLES / "model-v1" / kind).predict(FRAME[:10]), expected)


@pytest.mark.parametrize("form", ["csv", "excel", "parquet"])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_the_command_reads_the_chosen_columns_in_any_order_and_format(stored, tmp_path, capsys, form, n_rows):
    new = FRAME.iloc[:n_rows, ::-1].assign(unused="#DIV/0!").rename(index="p{}".format)
    new = new.assign(ward=pd.to_numeric(new.ward)).rename(columns={"dose": "DOSE"})
    getattr(new, f"to_{form}")(path := tmp_path / f"new.{form.replace('excel', 'xlsx')}")
    found, errors = predict(capsys, stored, path, "--verbatim")
    expected = model_of(Linear()).predict(FRAME[:n_rows])
    assert (found.index.tolist(), errors) == (new.index.tolist(), "")
    assert found.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(found.probability_ill, expected.probability_ill)


def test_one_column_keeps_its_missing_rows_and_a_column_can_label_the_rows(tmp_path, capsys):
    (model := Model.fit(keeping("dose"), FRAME, LABELS)).save(tmp_path)
    expected = model.predict(pd.DataFrame({"dose": [-1, None, 2.5]})).probability_ill.tolist()
    (tmp_path / "one.csv").write_text("dose\n-1\n\n2.5\n\n")
    assert predict(capsys, tmp_path, tmp_path / "one.csv")[0].probability_ill.tolist() == expected
    (tmp_path / "two.csv").write_text("id;dose\n007;-1\n8;\n9;2,5\n")
    found = model.predict(tmp_path / "two.csv", row_labels="id")
    assert found.probability_ill.to_dict() == dict(zip(["007", "8", "9"], expected, strict=True))


def test_columns_without_names_are_not_confused(tmp_path):
    table = pd.DataFrame(X[:, :3], columns=["column 3", "column 4", "column 5"])
    model = Model.fit(keeping("column 3", table=table), table, pd.Series(Y, name="column 2"))
    np.savetxt(tmp_path / "new.data", X[:, :4], delimiter=",")
    with pytest.raises(ValueError, match="numbers may have moved"):
        model.predict(tmp_path / "new.data")
    (tmp_path / "new.svm").write_text("0 1:0.5\n0 2:1\n")  # in which column 3 is 0
    np.testing.assert_array_equal(model.predict(tmp_path / "new.svm"), model.predict(np.zeros((2, 1))))


def test_says_what_it_escaped_left_out_or_had_to_guess(stored, tmp_path, capsys):
    FRAME[:20].assign(smokes=None).reindex([0, -1, *range(1, 20)]).to_csv(tmp_path / "new.csv", index=False)
    found, errors = predict(capsys, stored, tmp_path / "new.csv")
    assert set(found.prediction) == {"ill", "'=well"}
    for expected in "--verbatim", "get no prediction: 3.", "In 20 of 20 rows, column 'smokes' is empty":
        assert expected in errors


def test_accents_and_spaces_may_be_written_in_another_form(tmp_path):
    table = pd.DataFrame({"caf\xe9": np.array(["d\xe9j\xe0 vu", "no"])[Y]})
    model = Model.fit(keeping("caf\xe9", table=table), table, Y)
    (tmp_path / "new.csv").write_text("id,cafe\u0301\n1,de\u0301ja\u0300\xa0vu\n2,no\n", encoding="utf-8")
    assert model.predict(tmp_path / "new.csv").probability_0.tolist() == [1, 0]


def test_an_unseen_category_matches_none_and_is_counted():
    model, new = model_of(Linear()), pd.concat([FRAME[:1]] * 4).assign(colour=["red", "blue", "pink", "pink"])
    with pytest.warns(UserWarning, match="In 2 of 4 rows, column 'colour' has a category .* saw: 'pink'"):
        red, blue, pink, _ = model.predict(new).probability_ill
    assert min(red, blue) < pink < max(red, blue)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda new: new.drop(columns=["dose", "ward"]),
            "lacks columns that the model needs: 'dose', 'ward'",
        ),
        (lambda new: new.assign(dose="high"), "'dose' held numbers when the model was fitted, but row"),
        (lambda new: new.assign(dose=True), "'dose' held numbers when the model was fitted, but row"),
        (
            lambda new: new.assign(colour=1.5),
            "'colour' held categories, such as 'blue', .* now it holds numbers",
        ),
        (lambda new: new.assign(seen=45000), "'seen' held dates .* now it holds numbers"),
        (lambda new: new.assign(seen="03/04/2024"), "Write dates as"),
        (lambda new: new.assign(dose=np.inf), "'dose' holds infinity"),
    ],
)
def test_a_missing_or_changed_column_is_named(stored, tmp_path, change, message):
    change(FRAME).to_csv(tmp_path / "new.csv", index=False)
    for given in change(FRAME), tmp_path / "new.csv":
        with pytest.raises(ValueError, match=message):
            Model.load(stored).predict(given)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.skops", lambda content: content[:-9], "damaged"),
        ("model.json", lambda content: content[:99], "damaged"),
        ("model.json", lambda content: content.replace(b'"red"', b'"rod"'), "damaged"),
        ("model.json", lambda content: content.replace(b'"version": 2', b'"version": 3'), "Upgrade jaxfs"),
        ("model.skops", None, "holds no model.skops"),
    ],
)
def test_a_damaged_model_is_a_clear_error(tmp_path, capsys, name, damage, message):
    model_of().save(tmp_path)
    path = tmp_path / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert message in predict(capsys, tmp_path, "iris")[0]


def test_a_function_in_a_model_is_opened_only_if_it_is_trusted(tmp_path):
    estimator = make_pipeline(FunctionTransformer(np.asarray), LogisticRegression())
    estimator[0].set_params(inverse_func=json.loads, check_inverse=False)
    Model.fit(SelectKBest(k=2).fit(X, Y), X, Y, final_estimator=estimator).save(tmp_path)
    with pytest.raises(ValueError, match=r"could run code: 'json\.loads', 'numpy\.asarray'"):
        Model.load(tmp_path)
    assert len(Model.load(tmp_path, trusted=["json.loads", "numpy.asarray"]).predict(X)) == 120


def test_read_table_reads_a_table_with_no_target(tmp_path):
    (tmp_path / "new.csv").write_text("a,b,c\n1,01, x\n2,?,y\n")
    table, target = jaxfs.read_table(tmp_path / "new.csv", False, nominal="b", drop="a")
    assert (table.fillna("-").to_dict("list"), target) == ({"b": ["01", "-"], "c": ["x", "y"]}, None)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["decision_function", "predict_log_proba"])
def test_a_linear_model_answers_as_logistic_regression(n_classes, method):
    X, y = classes(n_classes)
    own = Linear().model("classification", list("abcdefghijkl"), np.ones(12, bool)).fit(X, y)
    theirs = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(X, y)
    assert getattr(own, method)(X) == pytest.approx(getattr(theirs, method)(X), abs=1e-3)


def test_a_target_in_another_order_is_warned_of():
    table, y = pd.DataFrame(X), pd.Series(Y)
    with pytest.warns(UserWarning, match="another order"):
        Model.fit(SelectKBest(k=2).fit(table, y), table, y[::-1])
