"""A stored model, and `jaxfs predict`."""

import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import classes
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import jaxfs
from jaxfs import KNN, Linear, Model
from jaxfs.cli import main
from jaxfs.data.target import encode_target
from jaxfs.deployment import model_file
from jaxfs.objectives.tree_sums import TreeSums
from jaxfs.objectives.wrapper.boosting import BoostedModel, boosting_model
from jaxfs.trees import C45Classifier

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

pytestmark = pytest.mark.filterwarnings("ignore:.* all but give")


def keeping(*names, objective=None, table=FRAME):
    """A selector with this choice, and no search."""
    selector = jaxfs.FeatureSelector(objective=objective or KNN(), safeguards=False)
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
        (Linear(1.0), (StandardScaler(), LogisticRegression(tol=1e-8))),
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
            boosting_model(encode_target(Y, 120)).set_params(boostedmodel__max_iter=5),
            Y == 1,
        ),
    ],
    ids=["labels that are fractions", "several targets", "survival", "boosting"],
)
def test_a_stored_model_predicts_what_it_did(objective, y, tmp_path):
    (model := model_of(objective, y)).save(tmp_path, store_rows=True)
    pd.testing.assert_frame_equal(Model.load(tmp_path).predict(FRAME), model.predict(FRAME))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["knn", "linear", "boosting", "boosting-scikit-learn-1.7"])
def test_format_1_opens_whichever_scikit_learn_wrote_it(kind):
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
    (model := Model.fit(keeping("dose"), FRAME, LABELS)).save(tmp_path, store_rows=True)
    expected = model.predict(pd.DataFrame({"dose": [-1, None, 2.5]})).probability_ill.tolist()
    (tmp_path / "one.csv").write_text("dose\n-1\n\n2.5\n\n")
    assert predict(capsys, tmp_path, tmp_path / "one.csv")[0].probability_ill.tolist() == expected
    (tmp_path / "two.csv").write_text("id;dose\n007;-1\n8;\n9;2,5\n")
    found = model.predict(tmp_path / "two.csv", row_labels="id")
    assert found.probability_ill.to_dict() == dict(zip(["007", "8", "9"], expected, strict=True))


def test_with_no_header_only_a_sure_layout_is_taken(tmp_path):
    def from_file(*columns):
        pd.DataFrame(dict(enumerate(columns))).to_csv(tmp_path / "new.data", header=False, index=False)
        return model.predict(tmp_path / "new.data").probability_0.to_numpy()

    table, (a, b, c) = pd.DataFrame(X[:, :2], columns=["column 1", "column 3"]), X[:, :3].T
    model = Model.fit(keeping("column 3", table=table), table, pd.Series(Y, name="column 2"))
    for target in Y, np.nan:
        np.testing.assert_allclose(from_file(a, target, b), model.predict(table).probability_0)
    for moved in (a, b), (a, b, c), (c, a, Y, b):
        with pytest.raises(ValueError, match="numbers may have moved"):
            from_file(*moved)
    (tmp_path / "new.svm").write_text("0 1:0.5\n0 2:1\n")  # in which column 3 is 0
    np.testing.assert_array_equal(model.predict(tmp_path / "new.svm"), model.predict(np.zeros((2, 1))))


def test_each_row_gets_a_line_and_a_doubtful_one_a_flag(stored, tmp_path, capsys):
    new = FRAME[:20].assign(smokes=FRAME.smokes.where(FRAME.index != 1))
    new.reindex([0, -1, *range(1, 20)]).to_csv(tmp_path / "new.csv", index=False)
    found, errors = predict(capsys, stored, tmp_path / "new.csv")
    assert found.index.tolist() == list(range(2, 23))
    assert found.loc[3].isna().all()
    assert set(found.prediction.drop(3)) == {"ill", "'=well"}
    assert found.warning.dropna().str.contains("'smokes' is empty").to_dict() == {4: True}
    for expected in "--verbatim", "In 1 of 20 rows, column 'smokes' is empty":
        assert expected in errors
    (tmp_path / "ids.csv").write_text("id,dose,other\np,-9,0\n\nq,9,0\n")
    found = Model.fit(keeping("dose"), FRAME, Y).predict(tmp_path / "ids.csv", row_labels="id")
    assert found.prediction.to_csv(header=False).split() == [f"p,{Y[np.argmin(X[:, 0])]}", ",", "q,1"]


@pytest.mark.parametrize(("form", "blank"), [("csv", [0, 2, 4]), ("excel", [0, 2]), ("parquet", [])])
def test_blank_rows_at_either_end_keep_their_places(tmp_path, form, blank):
    new = pd.DataFrame({"dose": [None, -1, None, 2, None], "other": [None, 0, None, 0, None]})
    getattr(new, f"to_{form}")(path := tmp_path / f"new.{form.replace('excel', 'xlsx')}", index=False)
    if form == "csv":
        path.write_text(path.read_text() + "\n\n")
    found = Model.fit(keeping("dose"), FRAME, Y).predict(path).prediction
    assert (len(found), np.flatnonzero(found.isna()).tolist()) == (4 if form == "excel" else 5, blank)


def test_one_new_row_does_not_settle_a_thousands_point(tmp_path):
    model = Model.fit(keeping("dose"), FRAME, Y)
    (path := tmp_path / "new.csv").write_text("dose;other\n1.250;0\n")
    with pytest.raises(ValueError, match="thousands separator"):
        model.predict(path)
    assert len(model.predict(path, decimal=".")) == 1


@pytest.mark.filterwarnings("ignore:In .* rows")
def test_a_column_with_no_known_value_stops_20_rows_unless_it_may_be_right():
    model = model_of(Linear())
    for wrong in None, ["pink", "grey"] * 10, ["pink", "grey", None, None] * 5:
        with pytest.raises(ValueError, match="In all 20 rows, column 'colour'"):
            model.predict(new := FRAME[:20].assign(colour=wrong))
        assert model.predict(new[:19]).warning.str.contains("'colour'").all()
    assert model.predict(FRAME[:20].assign(colour="pink")).warning.str.contains("never saw").all()
    rare = FRAME[["dose"]].where(FRAME.index.to_frame().to_numpy() < 10)
    assert "warning" not in Model.fit(keeping("dose", table=rare), rare, Y).predict(rare[-20:])


@pytest.mark.parametrize(
    ("codes", "cells", "expected"),
    [
        ([" clerk", "Nurse"], ["clerk", "nurse ", "cook"], [0, 1, None]),
        (["1_12", "1.1"], ["11_2", "1.10", "1.1"], [None, None, 1]),
        (["EU", "NA"], ["NA", "EU", "AS"], [1, 0, None]),
        (["0042", "V10"], ["42", "042"], [0, None]),
    ],
)
@pytest.mark.filterwarnings("ignore:In .* rows")
def test_a_category_is_known_by_another_spelling_but_not_by_a_like_one(tmp_path, codes, cells, expected):
    table = pd.DataFrame({" code": pd.Categorical(np.array(codes)[Y])})
    model = Model.fit(keeping(" code", table=table), table, Y)
    (new := pd.DataFrame({" code": cells, "z": 0})).to_csv(tmp_path / "new.csv", index=False)
    for found in model.predict(new), model.predict(tmp_path / "new.csv"):
        assert found.prediction.astype(object).where(found.warning == "", None).tolist() == expected


def test_cells_with_two_readings_are_refused():
    table = pd.DataFrame(
        {"code": np.array(["0042", "042"])[Y], "at": FRAME.seen.dt.tz_localize("Asia/Tokyo")}
    )
    model = Model.fit(keeping("code", "at", table=table), table, Y)
    with pytest.raises(ValueError, match="42 could be any of the categories"):
        model.predict(table.assign(code=42))
    with pytest.raises(ValueError, match="lack their time zone"):
        model.predict(table.assign(at=FRAME.seen))
    with pytest.raises(ValueError, match="have a time zone"):
        model_of(Linear()).predict(FRAME.assign(seen=table["at"]))
    assert model.predict(table.assign(at=table["at"].astype(str))).equals(model.predict(table))


def test_a_users_model_gets_the_types_that_it_was_selected_on():
    table = pd.DataFrame({"ward": np.arange(120) % 4, "smokes": Y == 1, "dummy": Y.astype("uint8")})
    given = []
    watching = FunctionTransformer(lambda X: given.append(X) or X)
    model = Model.fit(keeping(*table, objective=make_pipeline(watching, SVC()), table=table), table, Y)
    model.predict(table.astype({"ward": float, "smokes": str, "dummy": bool}))
    for each in given[0], given[-1]:
        pd.testing.assert_frame_equal(each, table)


@pytest.mark.parametrize("kind", ["knn", "linear", "boosting"])
def test_the_inner_estimator_goes_by_names(kind):
    model = Model.load(SAMPLES / "model-v1" / kind)
    for estimator in model.estimator, clone(model.estimator).fit(FRAME[model.features], Y):
        expected = estimator.predict_proba(FRAME[model.features])
        np.testing.assert_array_equal(estimator.predict_proba(FRAME.iloc[:, ::-1]), expected)
        with pytest.raises(ValueError, match="lacks columns that the model needs: 'dose'"):
            estimator.predict(FRAME.drop(columns="dose"))


@pytest.mark.parametrize(("objective", "n_categories"), [(Linear(), 900), (KNN(), 1100)])
def test_many_categories_are_not_made_dense_for_all_rows_at_once(objective, n_categories, tmp_path):
    table = pd.DataFrame({"code": [f"c{i % n_categories}" for i in range(25_000)]})
    some = table[: 2 * n_categories]
    model = Model.fit(keeping("code", objective=objective, table=some), some, np.arange(len(some)) / 7)
    model.save(tmp_path, store_rows=True)
    model = Model.load(tmp_path)
    tracemalloc.start()
    found, peak = model.predict(table), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(table) * n_categories
    np.testing.assert_allclose(found[-5:], model.predict(table[-5:]))


class Remembering(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen = X
        return self


def with_estimator(estimator):
    return Model.fit(SelectKBest(k=2).fit(X, Y), X, Y, final_estimator=estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "holds_rows"),
    [
        (KNeighborsClassifier(), True),
        (CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()), cv=2), True),
        (BaggingClassifier(KNeighborsClassifier(algorithm="brute"), 2, max_samples=0.5), True),
        (make_pipeline(KNNImputer(), LogisticRegression()), True),
        (make_pipeline(Nystroem(n_components=5), LogisticRegression()), True),
        (MLPClassifier([120], max_iter=2), False),
        (RandomForestClassifier(2), False),
        (C45Classifier(), False),
        (CalibratedClassifierCV(C45Classifier(), cv=2), False),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_users_model_opens_and_its_rows_are_written_only_on_request(estimator, holds_rows, tmp_path):
    (model := with_estimator(estimator)).save(tmp_path, store_rows=holds_rows)
    assert (opened := Model.load(tmp_path)).predict(X).equals(model.predict(X))
    assert opened.holds_rows == holds_rows


def test_a_model_that_holds_rows_is_refused_before_anything_is_written(tmp_path):
    for model in model_of(), with_estimator(Remembering()), Model.load(SAMPLES / "model-v1" / "knn"):
        with pytest.raises(ValueError, match="store_rows=True"):
            model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_steps", range(3))
def test_saving_over_a_model_leaves_the_old_or_the_new_wherever_it_ends(tmp_path, monkeypatch, n_steps):
    def rename(path, target):
        if next(steps) == n_steps:
            raise KeyboardInterrupt
        return replace(path, target)

    old, new, replace, steps = model_of(Linear()), model_of(Linear(9.0)), Path.replace, iter(range(9))
    old.save(tmp_path)
    monkeypatch.setattr(Path, "replace", rename)
    with pytest.raises(KeyboardInterrupt):
        new.save(tmp_path)
    assert Model.load(tmp_path).predict(FRAME).equals((old if n_steps < 2 else new).predict(FRAME))
    old.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "model.skops"]


def test_only_a_users_estimator_needs_its_own_scikit_learn(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "version", lambda _: "1.2.3")
        with_estimator(LogisticRegression()).save(tmp_path / "theirs")
        model_of(Linear()).save(tmp_path / "own")
    assert len(Model.load(tmp_path / "own").predict(FRAME)) == 120
    with pytest.raises(ValueError, match=r"pip install scikit-learn==1\.2\.3"):
        Model.load(tmp_path / "theirs")


@pytest.mark.parametrize(
    ("estimator", "indices", "wrong"),
    [
        (RandomForestClassifier(1), lambda each: each[0].tree_.children_left, 0),
        (RandomForestClassifier(1), lambda each: each[0].tree_.feature, 2),
        (KNeighborsClassifier(), lambda each: each._tree.get_arrays()[1], 120),
        (HistGradientBoostingClassifier(max_iter=1), lambda each: each._predictors[0][0].nodes["right"], 999),
        (BoostedModel("classification", 1), lambda each: each.sums_[0].children, 999),
        (BoostedModel("classification", 1), lambda each: each.sums_[0].column, -1),
    ],
)
def test_a_tree_with_a_wrong_index_is_refused(estimator, indices, wrong, tmp_path):
    indices((model := with_estimator(estimator)).estimator)[0] = wrong
    model.save(tmp_path, store_rows=True)
    with pytest.raises(ValueError, match="index that is out of range"):
        Model.load(tmp_path)


@pytest.mark.parametrize(
    "y", [Y, np.digitize(X[:, 0] + X[:, 1], [-1, 1]), X[:, :2]], ids=["2", "3", "targets"]
)
def test_boosting_predicts_as_scikit_learn_does_where_no_value_is_rare(y):
    table = pd.DataFrame({"dose": FRAME.dose.clip(-1, 1).round(), "ward": FRAME.ward.astype("category")})
    weights, new = 1 + np.arange(120) % 3, table.assign(dose=table.dose[::-1].to_numpy())
    model = boosting_model(encode_target(y, 120)).set_params(boostedmodel__max_iter=5)
    model.fit(table, y, boostedmodel__sample_weight=weights)
    if y.ndim == 1:
        theirs = HistGradientBoostingClassifier(max_iter=5).fit(table, y, sample_weight=weights)
        np.testing.assert_allclose(model.predict_proba(new), theirs.predict_proba(new))
    else:
        theirs = HistGradientBoostingRegressor(max_iter=5).fit(table, y[:, 1], sample_weight=weights)
        np.testing.assert_allclose(model.predict(new)[:, 1], theirs.predict(new))


def test_boosting_cuts_a_short_table_coarsely_and_checks_the_trees_that_it_read(monkeypatch):
    model = BoostedModel("regression", 2).fit(X[:, :1], X[:, 0])
    assert np.bincount(model.edges_[0].searchsorted(X[:, 0])).tolist() == [10] * 12
    monkeypatch.setattr(TreeSums, "__call__", lambda self, x: np.zeros((len(x), 1)))
    with pytest.raises(RuntimeError, match="cannot read the boosted trees"):
        model.fit(X[:, :1], X[:, 0])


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
    model_of().save(tmp_path, store_rows=True)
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
    own = Linear(1.0).model("classification", list("abcdefghijkl"), np.ones(12, bool)).fit(X, y)
    theirs = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(X, y)
    assert getattr(own, method)(X) == pytest.approx(getattr(theirs, method)(X), abs=1e-3)


def test_a_target_in_another_order_is_refused():
    table, y = pd.DataFrame(X), pd.Series(Y)
    with pytest.raises(ValueError, match="another order"):
        Model.fit(SelectKBest(k=2).fit(table, y), table, y[::-1])
