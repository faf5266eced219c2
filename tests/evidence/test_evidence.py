"""What `assess` gives a reviewer: intervals, predictions, the score by size, and a test against chance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from scipy import stats
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from jaxfs import CFS, FeatureSelector, assess, stand_ins
from jaxfs.data.dataset import Dataset
from jaxfs.evidence.series import time_steps
from jaxfs.evidence.shuffles import shuffle_for

X, Y = classes()
FOLDS = KFold(5, shuffle=True, random_state=0)
LOGISTIC = {"final_estimator": LogisticRegression()}


def test_intervals_are_nadeau_and_bengios():
    (X, y), folds = quantity(), RepeatedKFold(n_splits=4, n_repeats=2, random_state=0)
    steps = SelectKBest(f_regression, k=2), LinearRegression()
    report = assess(steps[0], X, y, cv=folds, final_estimator=steps[1])
    own, everything = (cross_val_score(make_pipeline(*each), X, y, cv=folds) for each in (steps, steps[1:]))
    for found, scores in (report.interval, own), (report.gain_interval, own - everything):
        error = scores.std(ddof=1) * np.sqrt(1 / 8 + 1 / 3)
        assert found == pytest.approx(stats.t.interval(0.95, 7, scores.mean(), error))
    assert len(report.predictions) == 2 * N_ROWS
    assert pickle.loads(pickle.dumps(report)).interval == report.interval


@pytest.mark.parametrize(("groups", "n_trials"), [(None, N_ROWS), (np.arange(N_ROWS) // 8, 15)])
def test_folds_that_all_score_perfectly_leave_the_doubt_of_their_rows_or_groups(groups, n_trials):
    table = np.c_[Y + X[:, 5] / 100, X[:, 4] / 100]
    report = assess(SelectKBest(k=1), table, Y, groups=groups, **LOGISTIC)
    wilson = stats.binomtest(n_trials, n_trials).proportion_ci(method="wilson")
    assert report.interval == pytest.approx(wilson, abs=1e-4)
    assert report.gain_interval == pytest.approx((-3 / n_trials, 3 / n_trials))


def test_rows_count_for_more_than_their_groups_only_if_they_are_missed_apart():
    subject, noise = np.arange(N_ROWS) // 4, X[:, 3:]
    assert assess(SelectKBest(k=2), noise, Y, groups=subject, **LOGISTIC).n_trials > 80
    assert assess(
        SelectKBest(k=2), noise[subject], Y[subject], groups=subject, **LOGISTIC
    ).n_trials == pytest.approx(30)


def test_a_hold_out_that_lacks_the_long_tail_still_covers_its_error():
    y = 3 * X[:, 3] + np.random.default_rng(1).lognormal(size=N_ROWS)
    rows = np.argsort(y - 3 * X[:, 3])
    cv = [(np.setdiff1d(rows, rows[:100:4]), rows[:100:4])]
    options = {"cv": cv, "scoring": "mse", "final_estimator": LinearRegression()}
    report = assess(SelectKBest(f_regression, k=1), X, y, **options)
    assert -report.test_score < 1.5 < stats.lognorm(1).var() < -report.interval[0] < 15


@pytest.mark.parametrize(("cv", "n_rows", "inflation"), [(1 / 3, 60, 1.5), ("loo", 20, 1 + 20 / 19)])
def test_a_single_score_has_the_standard_error_of_its_rows(cv, n_rows, inflation):
    X, y = (each[:n_rows] for each in quantity())
    report = assess(SelectKBest(f_regression, k=2), X, y, cv=cv, scoring="mae")
    errors = abs(report.predictions.target - report.predictions.prediction)
    expected = stats.t.interval(0.95, 19, -errors.mean(), errors.sem() * np.sqrt(inflation))
    margin = np.ptp(expected) / 2  # a loss's bad end is on a log scale
    assert report.interval == pytest.approx((-errors.mean() * np.exp(margin / errors.mean()), expected[1]))


def test_predictions_are_those_of_the_fold_that_held_each_row_out():
    frame, labels = pd.DataFrame(X).rename(index="row {}".format), np.array([0.5, 1.5])[Y]
    weights = np.arange(N_ROWS) >= 3
    report = assess(SelectKBest(k=2), frame, labels, sample_weight=weights, cv=FOLDS, **LOGISTIC)
    model = make_pipeline(SelectKBest(k=2), LogisticRegression())
    chances = cross_val_predict(model, X[3:], Y[3:], cv=FOLDS, method="predict_proba")
    found = report.predictions
    assert found.index.tolist() == frame.index[3:].tolist()
    np.testing.assert_allclose(found[["probability_0.5", "probability_1.5"]], chances)
    np.testing.assert_array_equal(found.prediction, chances.argmax(axis=1) + 0.5)
    np.testing.assert_allclose(
        (found.target == found.prediction).groupby(found.fold).mean(), report.test_scores
    )


def test_the_score_by_size_is_that_of_selecting_so_many_inside_each_fold():
    report = assess(SelectKBest(k=2), table := X.copy(), Y, cv=FOLDS, **LOGISTIC)
    table[:] = 0
    curve = pickle.loads(pickle.dumps(report)).by_size
    models = (make_pipeline(SelectKBest(k=size), LogisticRegression()) for size in curve.index)
    assert curve.test_score.tolist() == pytest.approx(
        [cross_val_score(m, X, Y, cv=FOLDS).mean() for m in models]
    )
    assert (curve.index[0], curve.index[-1], len(curve)) == (1, 12, 6)
    assert assess(RFE(LogisticRegression(), n_features_to_select=4), X, Y, cv=2).by_size.index[0] == 4
    assert assess(VarianceThreshold(), X, Y, cv=2).by_size.index.tolist() == [12]


def test_the_score_by_size_obeys_a_searchs_constraints():
    selector = FeatureSelector("ga", max_evaluations=150, max_features=3, keep=11, random_state=0)
    curve = assess(selector, X, Y, cv=FOLDS, **LOGISTIC).by_size
    assert curve.index.tolist() == [1, 2, 3, 12]
    assert curve.test_score[1] == pytest.approx(
        cross_val_score(LogisticRegression(), X[:, 11:], Y, cv=FOLDS).mean()
    )


def test_the_p_value_counts_whole_selections_on_shuffled_rows(capsys):
    options = {"cv": 2, "n_permutations": 9, **LOGISTIC}
    report = assess(SelectKBest(k=2), X, Y, **options)
    assert (report.p_value, assess(SelectKBest(k=2), X, Y, cv=2).p_value) == (0.1, None)
    assert "9/9" in capsys.readouterr().err
    # Each fold's test rows swap their features. With splits that may not be random, the targets are shuffled.
    fold = report.predictions.fold.to_numpy()
    for cv, block in (2, fold), (KFold(2), 0 * fold):
        order = np.empty(N_ROWS, int)
        order[np.argsort(block, kind="stable")] = np.lexsort(
            (np.random.default_rng([0, 1]).random(N_ROWS), block)
        )
        again = assess(SelectKBest(k=2), *((X[order], Y) if cv == 2 else (X, Y[order])), cv=cv, **LOGISTIC)
        shuffled = assess(SelectKBest(k=2), X, Y, cv=cv, n_permutations=2, verbose=False, **LOGISTIC)
        assert shuffled.permutation_scores[1] == again.test_score
    assert assess(SelectKBest(k=2), X[:, 3:], Y, **options, verbose=False).p_value > 0.1
    assert not capsys.readouterr().err


def shuffles(y, count=20, **given):
    dataset, rng = Dataset.of(np.zeros((len(y), 1)), y, **given), np.random.default_rng(0)
    shuffle = shuffle_for(dataset, time_steps(dataset), "time" in given)
    return np.array([shuffle(rng) for _ in range(count)])


def test_permutations_keep_groups_and_time_whole():
    groups, rows = np.array([3, 0, 3, 1, 1, 0, 2, 0, 2, 2, 2]), np.arange(N_ROWS)
    givers = pd.DataFrame(groups[shuffles(Y[:11], groups=groups)].T).groupby(groups)
    assert (givers.nunique() == 1).all(axis=None)
    assert (np.sort(givers.first().T) == range(4)).all()
    assert set(givers.first().loc[2]) == {0, 1, 2, 3}
    assert (np.sort(shuffles(Y, groups=rows % 3)) == rows).all()
    assert ((np.diff(shuffles(Y, time=rows)) == 1).sum(axis=1) == N_ROWS - 2).all()
    of_panel = shuffles(Y, groups=rows % 10, time=rows // 10)
    assert (of_panel // 10 == rows // 10).all()
    assert np.mean(of_panel == rows) < 0.2


def test_a_shuffled_series_keeps_its_drift_and_nothing_else():
    rows, noise = np.arange(N_ROWS), X[:, 5]
    falling, walk = noise * np.linspace(3, 0.2, N_ROWS), noise.cumsum()
    shuffled = falling[shuffles(falling, time=rows)]
    assert (shuffled[:, :40].std(axis=1) > 2 * shuffled[:, -40:].std(axis=1)).all()
    assert abs(np.corrcoef(falling, shuffled)[0, 1:].mean()) < 0.15
    changes = np.diff(walk[shuffles(walk, time=rows)])
    assert changes.std(axis=1).max() < walk.std() * 0.8
    assert np.corrcoef(noise[1:], changes)[0, 1:].mean() < 0.15
    for labels in pd.qcut(walk, 3, labels=list("abc")), noise > np.linspace(-1.5, 1.5, N_ROWS):
        with pytest.raises(ValueError, match="classes drift along the rows"):
            assess(SelectKBest(k=2), X, labels, time=rows, n_permutations=1)


def test_an_empty_choice_scores_as_chance_under_leave_one_out():
    report = assess(SelectKBest(k=0), X[:20], Y[:20], cv="loo", scoring="roc_auc")
    assert report.test_score == 0.5
    assert "none in 20 of 20 folds" in repr(report)


def test_only_a_search_score_that_is_too_high_is_called_so():
    selector = FeatureSelector("ga", max_evaluations=150, random_state=0)
    assert "too high" in repr(assess(selector, X[:, ::-1], np.roll(Y, 1)))
    assert "too high" not in repr(assess(selector, X[:, ::-1], np.roll(Y, 1), scoring="brier"))
    assert "too high" not in repr(assess(FeatureSelector(objective=CFS()), X, Y))


@pytest.mark.parametrize("objective", [None, CFS(), LogisticRegression()], ids=["knn", "filter", "wrapper"])
def test_a_near_copy_stands_in_and_noise_does_not_even_for_noise(objective):
    table = X.copy()
    table[:, 10] = -X[:, 0] + 0.05 * X[:, 10]
    table[:, 9] = X[:, 1] + 1.5 * X[:, 9]  # alike, but much worse
    selector = FeatureSelector("forward", objective, keep=[0, 1, 5], max_features=3).fit(table, Y)
    found = stand_ins(selector, table, Y)
    assert found[["feature", "stand_in", "is_chosen"]].to_numpy().tolist() == [["x0", "x10", False]]
    assert found.similarity[0] > 0.99


def test_a_relabelled_category_stands_in_and_the_selector_must_fit_the_table():
    frame = pd.DataFrame(X).add_prefix("x")
    frame["x0"] = pd.qcut(frame.x0, 3, labels=list("abc"))
    frame["x7"] = frame.x0.map({"a": "z", "b": "x", "c": "y"}).astype(str)
    selector = FeatureSelector("forward", keep="x0", max_features=1).fit(frame, Y)
    assert stand_ins(selector, frame, Y).stand_in.tolist() == ["x7"]
    with pytest.raises(ValueError, match="the columns that the selector was fitted on"):
        stand_ins(selector, frame.iloc[:, ::-1], Y)
