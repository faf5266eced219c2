import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import N_ROWS, classes
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

import jaxfs
from jaxfs import CFS, KNN, FeatureSelector, Wrapper
from jaxfs.data.dataset import Dataset
from jaxfs.data.features import Schema, unified_spellings
from jaxfs.data.totals import check_no_totals

X, Y = classes()
MIXED = pd.DataFrame(
    {
        "number": X[:, 0],
        "day": pd.date_range("2020-01-01", periods=N_ROWS, tz="UTC"),
        "kind": pd.Categorical(np.resize(["x", "y", "z"], N_ROWS)),
        "flag": pd.array(np.resize([True, False, None], N_ROWS), dtype="boolean"),
        "count": pd.array(np.resize([2**60 + 1, 2, None], N_ROWS), dtype="Int64"),
        "text": np.resize(["a", "b"], N_ROWS),
        "price": [Decimal(row) / 4 for row in range(N_ROWS)],
        "noise": X[:, 5],
    }
)
KEPT = list(MIXED)[:-1]


def keeping(names=KEPT):
    return FeatureSelector("forward", CFS(), keep=names, max_features=len(names))


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_transform_takes_every_frame_that_fit_took(convert):
    table = convert(MIXED)
    cells = keeping().fit(table, Y).transform(table)
    assert cells.shape == (N_ROWS, 7)
    assert cells[:, 0].tolist() == X[:, 0].tolist()
    assert cells[:2, 5].tolist() == ["a", "b"]


def test_frame_output_keeps_the_types():
    polars, arrow = pl.from_pandas(MIXED), pa.Table.from_pandas(MIXED)
    pd.testing.assert_frame_equal(
        keeping().set_output(transform="pandas").fit_transform(MIXED, Y), MIXED[KEPT]
    )
    assert keeping().set_output(transform="polars").fit_transform(polars, Y).equals(polars[KEPT])
    of_arrow = keeping().set_output(transform="pandas").fit_transform(arrow, Y)
    assert [dtype.pyarrow_dtype for dtype in of_arrow.dtypes] == arrow.select(KEPT).schema.types


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_decimals_are_numbers(convert):
    table = KNN().prepare(convert(MIXED[["price"]]), Y).table
    np.testing.assert_allclose(table.values[:, 0], np.linspace(0, 1, N_ROWS), atol=1e-6)


@pytest.mark.parametrize(
    "model", [FeatureSelector("forward", CFS()), jaxfs.trees.C45Classifier(), jaxfs.filters.MDLDiscretizer()]
)
def test_columns_named_by_numbers_are_never_mixed_up(model):
    frame = pd.DataFrame(X[:, :3], columns=[7, 2, 9])
    use = getattr(model.fit(frame, Y), "transform", None) or model.predict
    np.testing.assert_array_equal(use(frame), use(frame.to_numpy()))
    with pytest.raises(ValueError, match="same order"):
        use(frame[[2, 7, 9]])


def test_a_number_that_is_both_a_name_and_a_position_is_not_guessed():
    frame = pd.DataFrame(X[:, :3], columns=[2, 0, 1])
    with pytest.raises(ValueError, match="name, not its position"):
        FeatureSelector("forward", CFS(), keep=[2]).fit(frame, Y)
    assert FeatureSelector("forward", CFS(), keep=["2"], max_features=1).fit(frame, Y).support_[0]


def test_no_defined_score_is_an_error():
    objective = Wrapper(LogisticRegression(), cv=2, scoring=lambda model, X, y: np.nan)
    with pytest.raises(ValueError, match="undefined"):
        FeatureSelector("forward", objective, max_features=1).fit(X[:, :3], Y)


@pytest.mark.parametrize("name", ["jaccard", "f1", "precision", "recall"])
def test_pos_label_reaches_the_score(name):
    folds, y = list(KFold(3).split(X)), np.where(Y, "well", "ill")
    error = (
        Wrapper(LogisticRegression(), cv=folds, scoring=name, pos_label="ill")
        .prepare(X, y)([[True] * 12])
        .error
    )
    scorer = metrics.make_scorer(getattr(metrics, f"{name}_score"), pos_label="ill")
    assert 1 - error[0] == pytest.approx(
        cross_val_score(LogisticRegression(), X, y, cv=folds, scoring=scorer).mean()
    )


@pytest.mark.parametrize("metric", [metrics.f1_score, metrics.r2_score, lambda truth, guess: 0])
def test_a_metric_given_for_a_scorer_is_named(metric):
    with pytest.raises(ValueError, match="make_scorer"):
        Wrapper(LogisticRegression(), scoring=metric).prepare(X, Y)
    with pytest.raises(ValueError, match="make_scorer"):
        jaxfs.assess(keeping(["x0"]), X, Y, scoring=metric)


def test_a_result_saves_after_a_pickle_round_trip(tmp_path):
    result = FeatureSelector("ga", max_evaluations=300, n_runs=2, random_state=0).fit(X, Y).result_
    pickle.loads(pickle.dumps(result)).save(tmp_path / "result.json")
    np.testing.assert_array_equal(jaxfs.Result.load(tmp_path / "result.json").history, result.history)


@pytest.mark.parametrize("dtype", [object, "string", pd.ArrowDtype(pa.string())])
@pytest.mark.parametrize(
    "spellings",
    [
        "yes/Yes/YES/yes /'yes'",
        "No/no/NO",
        "Not at all/not  at all/NOT AT ALL",
        ">50K/>50K.",
        "Type_1/type_1",
    ],
)
def test_spellings_of_a_word_become_the_commonest(spellings, dtype):
    usual, *others = spellings.split("/")
    column = unified_spellings(pd.Series([*others, usual, usual, "maybe", None], dtype=dtype))
    assert column.fillna("-").tolist() == [usual] * (len(others) + 2) + ["maybe", "-"]


@pytest.mark.parametrize(
    "codes", ["a/A", "AA/Aa/aa", "AABB/Aabb/aabb", "type Aa/type AA", "Co/CO", "5 mM/5 mm", "x1b/X1B", "A/A'"]
)
def test_codes_that_differ_in_case_stay_apart(codes):
    assert unified_spellings(pd.Series(codes.split("/"))).tolist() == codes.split("/")


def test_initials_of_answers_are_no_codes():
    assert unified_spellings(pd.Series(list("YYyNNn"))).tolist() == list("YYYNNN")


def test_a_frame_is_read_as_its_clean_form_unless_the_user_says_otherwise():
    clean = pd.DataFrame({"a": [np.nan, *X[1:, 0]], "b": np.resize(["yes", "no"], N_ROWS)})
    messy = clean.astype(object)
    messy.iloc[0], messy.iloc[2, 1] = [" ", "yes"], "Yes"
    for table in messy, messy.astype(str), messy.to_numpy():
        dataset = Dataset.of(table, Y)
        pd.testing.assert_frame_equal(pd.DataFrame(np.asarray(dataset.X)), pd.DataFrame(clean.to_numpy()))
        np.testing.assert_allclose(dataset.schema.encode(table), Dataset.of(clean, Y).values())
        np.testing.assert_allclose(Schema(table).encode(table), Schema(clean).encode(clean))
        assert "as numbers" in dataset.cells.notices[0]
        assert "'Yes' is read as 'yes'" in dataset.cells.notices[1]
    for named in Dataset.of(messy, Y, nominal=["a", "b"]), Dataset.of(messy.astype("category"), Y):
        assert (named.schema.n_categories.tolist(), named.cells.notices) == ([N_ROWS, 3], ())


def test_a_stored_schema_keeps_its_categories_apart():
    schema = pickle.loads(pickle.dumps(Schema([["Yes"], ["no"], ["yes"]], nominal=True)))
    codes = schema.encode([["yes"], ["Yes"], ["YES"], ["NO"], [None]])
    np.testing.assert_array_equal(codes[:, 0], [2, 0, np.nan, 1, np.nan])


@pytest.mark.parametrize("codes", ["1/2/3", "01/02/?", "1.1/1.10/?", "<30/30-60/>60", "0/1/2/3+"])
def test_codes_that_are_given_as_text_stay_categories(codes):
    assert Schema(np.resize(codes.split("/"), (N_ROWS, 1))).n_categories.tolist() == [codes.count("/") + 1]


def test_a_word_among_numbers_and_a_row_of_totals_are_refused():
    frame = pd.DataFrame(np.exp(X[:, :3]))
    with pytest.raises(ValueError, match=r"row 5 has 'low'.*nominal"):
        Dataset.of(frame.astype(object).mask(frame == frame.iloc[5, 1], "low"), Y)
    frame.iloc[7] = frame.drop(7).sum()
    with pytest.raises(ValueError, match="Row 7 holds the totals"):
        Dataset.of(frame.to_numpy(), Y)


def test_small_whole_numbers_are_no_totals_by_chance():
    for values in np.random.default_rng(0).integers(-1, 2, (300, 12, 3)):
        check_no_totals(pd.DataFrame(values))


def test_masked_cells_are_missing():
    dataset = Dataset.of(np.ma.masked_equal([[1, -99], [3, 4]], -99), [0, 1])
    for cells in dataset.values(), np.asarray(dataset.X):
        np.testing.assert_array_equal(cells, [[1, np.nan], [3, 4]])


@pytest.mark.parametrize("keep", [("b", "max"), [("b", "max")]])
def test_a_name_may_have_two_levels(keep):
    frame = pd.DataFrame(X[:, :4], columns=pd.MultiIndex.from_product([["a", "b"], ["min", "max"]]))
    assert FeatureSelector("forward", CFS(), keep=keep, max_features=1).fit(frame, Y).support_[3]
