"""Coefficients, risks and scores against other libraries', and `Model` as an estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import classes, quantity
from scipy import stats
from sklearn import metrics
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from test_model import keeping

import jaxfs
from jaxfs import Linear, Model

X, Y = classes()
LABELS = np.array(["ill", "well"])[Y]
FRAME = pd.DataFrame(
    {
        "dose": 5 + 3 * X[:, 0],
        "ph": 7 + X[:, 4] / 10,
        "ward": np.array([*"cab"])[X[:, 5:8].argmax(axis=1)],
    }
)
DUMMIES = pd.get_dummies(FRAME, drop_first=True, prefix_sep="=", dtype=float)


def linear(table, y, forced=False, **options):
    selector = keeping(*table, objective=Linear(1e-6, impute_outliers=False), table=table)
    return Model.fit(selector.set_params(keep=list(table) * forced), table, y, **options)


@pytest.mark.parametrize("y", [LABELS, classes(3)[1], quantity()[1], X[:, :2] + X[:, 8:10]])
def test_coefficients_are_scikit_learns_in_the_columns_units(y, tmp_path):
    weights = 1 + np.arange(len(y)) % 3
    (model := linear(FRAME, y, sample_weight=weights)).save(tmp_path)
    reference = (
        LogisticRegression(solver="newton-cg", tol=1e-12) if is_classifier(model) else LinearRegression()
    )
    reference.fit(DUMMIES, y, 1e7 * weights)  # which outweigh its penalty
    found = model.coefficients
    assert found.index.get_level_values("term").unique().tolist() == [*DUMMIES, "(intercept)"]
    expected = np.column_stack([np.atleast_2d(reference.coef_), reference.intercept_])
    np.testing.assert_allclose(found.coefficient, expected.ravel(), rtol=1e-3, atol=1e-5)
    assert found.reference.tolist()[:4] == [None, None, "a", "a"]
    assert ("odds_ratio" in found) == (y is LABELS)
    pd.testing.assert_frame_equal(Model.load(tmp_path).coefficients, found)


def test_an_interval_is_wider_if_its_column_was_chosen_or_its_rows_are_copies():
    def width(table, y, forced, **options):
        found = linear(table, y, forced, **options).coefficients.iloc[0]
        return found.high - found.low

    table, y = pd.DataFrame(X[:, :10]).add_prefix("x"), X[:, 0] + X[:, 11]
    plain = stats.linregress(X[:, 0], y).stderr * 2 * stats.t.ppf(0.975, 118)
    assert plain <= width(table[["x0"]], y, True) < 1.25 * plain
    assert width(table, y, False) / width(table, y, True) == pytest.approx(
        stats.t.isf(0.0025, 99) / stats.t.isf(0.025, 99)
    )
    rows = np.arange(120).repeat(4)
    assert 0.8 * plain < width(table[["x0"]].iloc[rows], y[rows], True, groups=rows) < 1.25 * plain


@pytest.mark.parametrize(("name", "time"), [("pbc", "time"), ("gbsg", "rfstime"), ("veteran", "time")])
def test_survival_is_scikit_survivals(name, time, public_table):
    reference = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    from sksurv.metrics import concordance_index_ipcw, integrated_brier_score

    table, y = jaxfs.read_table(
        public_table("wine").parents[1] / "more" / f"{name}.csv", time, event="status"
    )
    y.dtype.names = "event", "time"
    table = table.fillna(table.median(numeric_only=True))
    model, dummies = linear(table, y), pd.get_dummies(table, drop_first=True, prefix_sep="=", dtype=float)
    reference.fit(dummies, y)
    np.testing.assert_allclose(
        model.coefficients.hazard_ratio[dummies.columns], np.exp(reference.coef_), rtol=1e-4
    )
    np.testing.assert_allclose(model.coefficients.coefficient[dummies.columns], reference.coef_, rtol=1e-3)

    times = np.linspace(*np.percentile(y["time"], [10, 90]), 32)
    survival = np.array([each(times) for each in reference.predict_survival_function(dummies)])
    np.testing.assert_allclose(model.predict(table, times=times).iloc[:, 1:], 1 - survival, atol=1e-5)
    expected = {
        "integrated_brier": -integrated_brier_score(y, y, survival, times),
        "uno_concordance": concordance_index_ipcw(y, y, reference.predict(dummies), tau=times[-1])[0],
    }
    for scoring, score in expected.items():
        with pytest.warns(UserWarning, match="rows that the model was fitted on"):
            assert model.validate(table, y, scoring=scoring).score == pytest.approx(score, abs=1e-5)
    with pytest.raises(ValueError, match="no risk at time 99999"):
        model.predict(table, times=[99999])


@pytest.mark.parametrize("scoring", ["integrated_brier", "uno_concordance"])
def test_a_search_gets_the_survival_score_that_the_fitted_model_does(scoring):
    table, folds, mask = pd.DataFrame(X).add_prefix("x"), KFold(3), np.arange(12) < 3
    y = pd.DataFrame({"event": X[:, 9] < 0.5, "time": np.ceil(10 * np.exp(X[:, 10] - X[:, 0]))})
    weights, scores = 1 + np.arange(120) % 3, []
    for train, test in folds.split(table):
        selector = keeping("x0", "x1", "x2", objective=Linear(1.0), table=table)
        model = Model.fit(selector, table.iloc[train], y.iloc[train], sample_weight=weights[train])
        scores.append(
            model.validate(table.iloc[test], y.iloc[test], sample_weight=weights[test], scoring=scoring).score
        )
    evaluator = Linear(1.0, cv=folds, scoring=scoring).prepare(table, y, sample_weight=weights)
    assert evaluator.perfect_score - evaluator(mask[None]).error[0] == pytest.approx(
        np.mean(scores), abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:In .* rows")
@pytest.mark.parametrize("y", [LABELS, Y, X[:, 0] + X[:, 9]])
def test_scikit_learns_tools_take_a_model(y):
    model, new = (
        pickle.loads(pickle.dumps(linear(FRAME, y))),
        FRAME.assign(other=1, ph=FRAME.ph.replace(FRAME.ph[0], 70)),
    )
    predicted = model.predict(new).prediction
    name, metric = ("r2", metrics.r2_score) if is_regressor(model) else ("accuracy", metrics.accuracy_score)
    assert (
        model.score(new, y) == pytest.approx(metric(y, predicted)) == metrics.get_scorer(name)(model, new, y)
    )
    losses = permutation_importance(
        model, FRAME.assign(other=1), y, n_repeats=2, random_state=0
    ).importances_mean
    assert (losses.argmax(), losses[-1], model.feature_names_in_.tolist()) == (0, 0, [*FRAME])
    assert (np.diff(partial_dependence(model, FRAME, ["dose"], grid_resolution=3).average) > 0).all()
    for row in FRAME.iloc[3], FRAME.iloc[3].to_dict():
        assert model.predict(row).prediction.item() == pytest.approx(predicted[3])
    with pytest.raises(ValueError, match="is not fitted again"):
        cross_val_score(clone(model), FRAME, y, error_score="raise")
    assert hasattr(model, "predict_proba") == is_classifier(model)
    if is_classifier(model):
        calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(FRAME, y)
        assert abs(calibrated.predict_proba(FRAME) - model.predict_proba(FRAME)).mean() < 0.05


def test_validation_counts_groups_and_names_the_shifts(tmp_path):
    model, rows = (
        linear(FRAME, LABELS, groups=pd.Series(range(120), name="patient")),
        np.arange(120).repeat(4),
    )
    new = FRAME.assign(
        ward=FRAME.ward.replace("c", "a"), outcome=np.char.upper(LABELS), patient=range(120)
    ).iloc[rows]
    new.to_csv(tmp_path / "new.csv", index=False)
    found = model.validate(tmp_path / "new.csv", "outcome")
    n_right = (model.predict(new).prediction == LABELS[rows]).sum()
    assert found.score == pytest.approx(n_right / 480)
    assert found.interval == pytest.approx(stats.binomtest(n_right // 4, 120).proportion_ci(), abs=0.03)
    assert list(found.shifted) == ["ward"]
    with pytest.raises(ValueError, match=r"'dead' in row 0\. The model's classes are 'ill', 'well'"):
        model.validate(FRAME, ["dead"] * 120)
