import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import jaxfs
from benchmarks.evidence import noise
from benchmarks.evidence.safeguards import MAKERS, copied, found, oversampled, series
from jaxfs import KNN, FeatureSelector, assess
from jaxfs.data.dataset import Dataset
from jaxfs.data.safeguards import Safeguards

RNG = np.random.default_rng(0)
X, Y = classes(3)
FRAME = pd.DataFrame(X, columns=list("abcdefghijkl"))
ROW = np.arange(N_ROWS)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=N_ROWS))
BEST = SelectKBest(f_regression, k=4)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def guarded(X, y, groups=None, time=None, **options):
    return Safeguards(**options).applied(Dataset.of(X, y, groups, time=time))


def quick(objective=None, **options):
    return FeatureSelector("ga", objective, max_evaluations=300, random_state=0, **options)


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("shape", [(120, 5), (360, 100)])
def test_leaks_are_told_from_tables_that_have_none(kind, shape):
    assert bool(found(*MAKERS[kind](np.random.default_rng(20), *shape))) == kind.startswith("leak")


@pytest.mark.parametrize("make", noise.MAKERS[1:])
def test_noise_scores_no_better_than_chance_unless_the_safeguards_are_off(make):
    X, y = make(np.random.default_rng(1))
    selector = SelectKBest(lambda X, y: X.var(axis=0), k=1 if "numbers" in make.__name__ else 8)
    assert assess(selector, X, y).test_score < 0.05
    unguarded = assess(selector, X, y, safeguards=False)
    assert unguarded.test_score > 0.2
    assert unguarded.warnings


def test_copies_stay_together_beside_an_id_and_text_and_in_a_long_table():
    for n_rows, jitter in (N_ROWS, 0), (6000, 0.05):
        source = RNG.permutation(n_rows) // 3
        X = RNG.normal(size=(n_rows, 12))[source] + RNG.normal(0, jitter, (n_rows, 12))
        frame = (
            pd.DataFrame(X).add_prefix("x").assign(id=range(n_rows), kind=np.array(["p", "q"])[source % 2])
        )
        groups = guarded(frame, RNG.integers(2, size=n_rows)[source]).groups
        assert (pd.Series(groups).groupby(source).nunique() == 1).mean() > 0.99
        assert groups.max() > 0.9 * source.max()


def test_the_users_groups_and_splitter_are_followed_with_a_warning():
    X, y = copied(np.random.default_rng(0), N_ROWS, 12, times=6)
    for options in {"cv": KFold(5)}, {"groups": ROW}:
        report = assess(BEST, X, y, **options)
        assert report.test_score > 0.8
        assert "copies on both sides" in " ".join(report.warnings)
    assert not assess(BEST, X, y, groups=np.unique(X, axis=0, return_inverse=True)[1]).warnings


@pytest.mark.parametrize(
    ("name", "column", "is_id"),
    [
        ("n", ROW + 500, True),
        ("n", RNG.permutation(N_ROWS), True),
        ("n", np.sort(RNG.choice(10**6, N_ROWS, replace=False)), True),
        ("PatientID", RNG.choice(10**6, N_ROWS, replace=False), True),
        ("who", [f"P-{i * 7919 % 1000}" for i in ROW], True),
        ("note", [f"came back after {i} days" for i in ROW], True),
        ("seen", DAYS, True),
        ("temperature", RNG.permutation(N_ROWS) + 20, False),
        ("income", RNG.integers(10**6, size=N_ROWS), False),
        ("people", np.sort(RNG.lognormal(12, size=N_ROWS).astype(int)), False),
        ("depth", np.linspace(0, 1, N_ROWS), False),
        ("store_id", ROW % 12, False),
    ],
)
def test_ids_are_told_from_measurements(name, column, is_id):
    frame = FRAME.assign(**{name: column})
    assert guarded(frame, Y).candidates.tolist() == [True] * 12 + [not is_id]
    assert guarded(frame, Y, keep=name).candidates.all()


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: make_pipeline(each)])
def test_an_id_keeps_its_place_but_is_never_chosen(wrap):
    frame, y = FRAME.assign(row=ROW), ROW >= N_ROWS // 2
    with pytest.warns(UserWarning, match=r"'row' is taken as an ID.*keep"):
        selector = quick(min_features=12).fit(frame, y)
    assert selector.support_.tolist() == [True] * 12 + [False]
    assert (selector.ranking_[-1], selector.result_.n_screened_out) == (2, 0)
    report = assess(wrap(quick()), frame, y, cv=2)
    assert not report.masks[:, -1].any()
    assert max(report.test_score, report.all_features_score) < 0.65


def test_a_subjects_number_becomes_the_groups_but_a_measurement_or_a_category_does_not():
    number, effect = RNG.permutation(N_ROWS) // 4, RNG.normal(size=N_ROWS)
    y = effect[number] + RNG.normal(0, 0.5, N_ROWS)
    for column in number, [f"S{each}" for each in number]:
        dataset = guarded(FRAME.assign(nr2=column), y)
        assert pd.crosstab(dataset.groups, number).astype(bool).sum().eq(1).all()
        assert (dataset.groups.max(), dataset.candidates[-1]) == (number.max(), False)
    assert guarded(FRAME.assign(age=number), number + RNG.normal(size=N_ROWS)).groups is None
    assert guarded(FRAME.assign(town=number), y, named=["town"]).groups is None


@pytest.mark.parametrize(
    ("y", "copy"),
    [
        (Y, np.array(["x", "z", "y"])[Y]),
        (Y, np.where(ROW % 9, 7 - Y, np.nan)),
        (quantity()[1], (32 + 1.8 * quantity()[1]).astype(np.float32)),
        (pd.DataFrame({"days": np.exp(X[:, 5]), "died": Y > 0}), Y == 0),
    ],
)
def test_a_copy_of_the_target_stops_the_run(y, copy):
    with pytest.raises(ValueError, match=r"'l' is a copy of the target.*drop.*keep"):
        guarded(FRAME.assign(l=copy), y)
    assert not guarded(FRAME.assign(l=copy), y, keep="l").notices


@pytest.mark.parametrize("column", [Y + RNG.random(N_ROWS), [f"{y}{'abcd'[i % 4]}" for i, y in enumerate(Y)]])
def test_a_column_that_merely_predicts_very_well_stays(column):
    dataset = guarded(FRAME.assign(l=column), Y)
    assert dataset.candidates.all()
    assert "'l' alone all but gives the target" in dataset.notices[0]


def test_a_series_is_split_by_its_dates_or_else_in_blocks_that_keep_the_classes():
    X, y = series(np.random.default_rng(0), N_ROWS, 6, classes=False)
    for days in DAYS, DAYS.dt.strftime("%d.%m.%Y"):
        assert guarded(pd.DataFrame(X).assign(day=days), y).folds(5, 0).in_time_order
    assert guarded(pd.DataFrame(X).assign(day=DAYS), y).candidates.all()
    assert [test.tolist() for _, test in guarded(X, y).folds(3, 0).pairs] == ROW.reshape(3, -1).tolist()
    for _, test in guarded(X, ROW < 60).folds(3, 0).pairs:
        assert (np.diff(test) > 1).sum() == 1
        assert (test < 60).sum() == 20


def test_the_blocks_of_drifting_classes_keep_their_distance_from_the_training_rows():
    walks = np.random.default_rng(0).normal(size=(N_ROWS, 7)).cumsum(axis=0)
    y = ROW // 20 % 2
    for train, test in guarded(walks, y).folds(3, 0).pairs:
        assert abs(train[:, None] - test).min() > 5
        assert set(y[train]) == {0, 1}


def test_under_time_a_trend_stays_and_what_never_recurs_does_not():
    days = pd.date_range("2024-01-01", periods=N_ROWS)
    calendar = {"month": days.month, "name": days.month_name(), "weekday": days.day_of_week, "trend": ROW}
    table = pd.DataFrame(calendar | {"year": 2000 + ROW // 12, "price": X[:12, 0].repeat(10)})
    assert table.columns[~guarded(table, X[:, 1], time=days).candidates].tolist() == ["month", "name"]
    assert guarded(table, X[:, 1], time=days, keep=["month", "name"]).candidates.all()


def test_time_in_any_order_gives_the_splits_of_the_sorted_rows():
    X, y = quantity()
    mixed = RNG.permutation(N_ROWS)
    report = assess(BEST, X[mixed], y[mixed], time=DAYS.dt.strftime("%Y-%m-%d").to_numpy()[mixed])
    np.testing.assert_allclose(report.test_scores, assess(BEST, X, y, cv=TimeSeriesSplit(5)).test_scores)


@pytest.mark.parametrize(
    ("cv", "time"), [(3, True), (0.3, True), ("auto", True), (TimeSeriesSplit(3), False)]
)
def test_a_panel_tests_on_later_rows_of_other_groups(cv, time):
    shop, day = ROW % 6, ROW // 6
    for train, test in guarded(X, Y, shop, day if time else None).folds(cv, 0).pairs:
        assert day[train].max() < day[test].min()
        assert not set(shop[train]) & set(shop[test])


def test_an_assessment_stops_if_its_test_rows_cannot_be_unseen():
    faults = {
        "SMOTE": (BEST, *oversampled(np.random.default_rng(0), N_ROWS, 5, interpolate=True), 5),
        "also trains on": (BEST, X, Y, [(ROW[:100], ROW[90:])]),
        "Frozen": (FrozenEstimator(clone(BEST).fit(X, Y)), X, Y, 5),
    }
    for cause, (selector, *table, cv) in faults.items():
        with pytest.raises(ValueError, match=f"{cause}.*safeguards=False"):
            assess(selector, *table, cv=cv)
        assert cause in " ".join(assess(selector, *table, cv=cv, safeguards=False).warnings)


@pytest.mark.parametrize(
    ("X", "y", "options", "cause"),
    [
        (FRAME, pd.Series(Y)[::-1], {}, "index of y.*another order"),
        (np.ones((N_ROWS, 3)), Y, {}, "Every column is constant"),
        (np.c_[ROW, 2 * ROW], Y, {}, "Every column looks like an ID"),
        (X, np.c_[np.exp(X[:, 0]), Y > 0], {}, "survival.*task='regression'"),
        (X, X[:, 0] * (ROW > 1), {"scoring": "mape"}, "zero.*in 2 rows"),
    ],
)
def test_where_no_reading_is_safe_the_run_stops(X, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        KNN(**options).prepare(X, y)


def test_counts_are_told_from_class_codes():
    counts, codes = RNG.poisson(np.exp(0.7 + 0.5 * X[:, 5])), ROW % 40
    by_code = X + 5 * RNG.normal(size=(40, 12))[codes]
    for table, task in ((X, counts), "regression"), ((by_code, codes), "classification"):
        assert guarded(*table).target.task == task != guarded(*table, acts=False).target.task
        assert "task=" in guarded(*table).notices[0]
    for name in "digits", "diabetes", "iris":
        assert not guarded(*jaxfs.read_table(name)).notices


@pytest.mark.parametrize(("scoring", "metric"), [(None, balanced_accuracy_score), ("recall", recall_score)])
def test_the_score_sees_the_rare_class(scoring, metric):
    y = np.where(X[:, 0] + X[:, 5] > 2.6, "fraud", "legit")
    report = assess(SelectKBest(k=2), X, y, cv=0.5, scoring=scoring, final_estimator=LogisticRegression())
    rows = report.predictions
    assert report.test_score == pytest.approx(metric(rows.target == "fraud", rows.prediction == "fraud"))
    assert ("'fraud'" if scoring else "balanced accuracy") in " ".join(report.warnings)
    used = quick(KNN(scoring=scoring)).fit(X, y).objective_
    assert (used.scoring, used.pos_label) == (("recall", "fraud") if scoring else ("balanced_accuracy", None))


def test_spellings_of_a_label_are_one_class():
    dataset = guarded(X, np.array(["Yes", "No", "yes", "Yes"])[ROW % 4])
    assert dataset.target.classes == ("No", "Yes")
    assert "'yes'" in dataset.notices[0]


def test_a_class_rarer_than_the_folds_is_named():
    with pytest.warns(UserWarning, match=r"Rare classes: 'odd'.* 5 folds"):
        KNN(cv=5).prepare(X, np.where(ROW < 3, "odd", Y.astype(str)))
