"""Several targets and survival times, from a file to a report."""

import json

import numpy as np
import pandas as pd
import pytest
import small_study
from helpers import N_ROWS, classes, sklearn_scores, some_masks
from linear_references import FOLDS, reference, several, survival
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import jaxfs
from jaxfs import CFS, KNN, Consistency, FeatureSelector, Linear, Wrapper, assess
from jaxfs.cli import main


@pytest.fixture
def file(tmp_path):
    (X, times), (_, numbers) = survival(), several()
    targets = {
        "days": times["time"],
        "died": times["event"].astype(int),
        "y1": numbers[:, 0],
        "y2": numbers[:, 1],
    }
    pd.DataFrame(X, columns=list("abcdefghijkl")).assign(**targets).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def summary_of(capsys, *flags):
    assert main(["select", *map(str, flags), "--json", "--quiet"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("scoring", ["r2", "neg_root_mean_squared_error"])
def test_a_knn_scores_several_targets_as_scikit_learn_does(scoring):
    evaluator, masks = KNN(cv=FOLDS, scoring=scoring).prepare(*several()), some_masks(4)
    expected = sklearn_scores(KNeighborsRegressor(), *several(), masks, FOLDS, scoring)
    np.testing.assert_allclose(evaluator.perfect_score - evaluator(masks).error, expected, rtol=1e-4)


@pytest.mark.parametrize(("kind", "table"), [("several", several), ("cox", survival)])
def test_an_assessment_is_that_of_a_pipeline(kind, table):
    (X, y), selector = table(), FeatureSelector(objective=Linear(1.0), max_features=3, random_state=0)
    report, model = assess(selector, X, y, cv=FOLDS), [StandardScaler(), reference(kind)]
    assert report.test_scores == pytest.approx(
        cross_val_score(make_pipeline(selector, *model), X, y, cv=FOLDS)
    )
    assert report.all_features_scores == pytest.approx(cross_val_score(make_pipeline(*model), X, y, cv=FOLDS))


def test_a_survival_model_is_wrapped():
    (X, y), model = survival(), reference("cox")
    expected = cross_val_score(model, X[:, :4], y, cv=FOLDS).mean()
    assert 1 - Wrapper(model, cv=FOLDS).prepare(X, y)(np.arange(12) < 4).error == pytest.approx(expected)


@pytest.mark.parametrize(
    ("objective", "table", "message"),
    [
        (KNN(), survival, "KNN cannot take a survival target"),
        (reference("cox"), classes, "an event and a time"),
        (SVR(), several, "SVR was being fitted .* several targets"),
        (CFS(), survival, "CFS cannot take a survival"),
        (CFS(), several, "CFS takes one target"),
        (Consistency(), several, "Consistency takes one target"),
    ],
)
def test_a_target_that_does_not_suit_is_refused_by_name(objective, table, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(objective=objective).fit(*table())


def test_events_in_codes_are_not_silently_taken_for_a_regression_target():
    X, y = survival()
    with pytest.raises(ValueError, match="may be survival times"):
        Linear().prepare(X, pd.DataFrame({"time": y["time"] + 0.5, "status": y["event"] + 1}))


def test_reading_leaves_no_target_among_the_features(file):
    assert list(jaxfs.read_table(file, ["y*", "d*"], drop=["d", "died"])[1]) == ["y1", "y2", "days"]
    X, y = jaxfs.read_table(file, ["y*"], drop=["days", "died"])
    assert list(X) == list("abcdefghijkl")
    np.testing.assert_allclose(y, several()[1])
    frame = pd.read_csv(file)
    frame.assign(died=frame.died.map({0: "No", 1: "Yes"}).mask(frame.index == 0)).to_csv(file, index=False)
    with pytest.warns(UserWarning, match="Dropped 1 row with no target in 'died'"):
        X, y = jaxfs.read_table(file, "days", event="died", drop="y*")
    assert list(X) == list("abcdefghijkl")
    assert y.tolist() == survival()[1][1:].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "died", "event": "days"}, "An event must be 1"),
        ({"event": "died"}, "times with --target"),
        ({"target": "died", "event": "died"}, "both"),
        ({"target": ["y1", "y3"]}, "y3"),
    ],
)
def test_a_wrong_target_is_named(file, options, message):
    with pytest.raises(ValueError, match=message):
        jaxfs.read_table(file, **options)


def test_the_command_takes_survival_and_several_targets(file, capsys, tmp_path):
    flags = "--target", "days", "--event", "died", "--drop", "y*", "--out", tmp_path / "out"
    summary = summary_of(capsys, file, *flags, "--max-features", 3)
    assert (summary["selected"], summary["scoring"], summary["model"]) == (
        list("abc"),
        "concordance",
        "CoxRegression",
    )
    assert list(pd.read_csv(tmp_path / "out" / "selected.csv")) == ["a", "b", "c", "died", "days"]
    flags = "--targets", "y1", "y2", "--drop", "days", "died", "--objective", "linear"
    summary = summary_of(capsys, file, *flags, "--max-features", 2)
    assert (summary["selected"], summary["target"], summary["model"]) == (["a", "c"], ["y1", "y2"], "Ridge")
    assert main(["select", str(file), "--objective", "boosting", "--penalty", "3"]) != 0
    assert "--penalty is for --objective kernel or linear, not boosting" in capsys.readouterr().err


def test_the_commands_boosting_takes_text_and_gaps(tmp_path, capsys):
    X, y = classes()
    frame = pd.DataFrame(
        {"noise": X[:, 5], "kind": np.where(y, "b", np.where(X[:, 6] > 0, "a", "c")), "target": y}
    )
    frame.assign(noise=frame.noise.mask(np.arange(N_ROWS) % 9 == 0)).to_csv(tmp_path / "t.csv", index=False)
    summary = summary_of(
        capsys, tmp_path / "t.csv", "--objective", "boosting", "--cv", 0.3, "--outer-cv", 0.3, "--n-jobs", 1
    )
    assert (summary["selected"], summary["test_score"]) == (["kind"], 1)
    assert summary["model"] == "HistGradientBoostingClassifier"


def test_a_study_takes_both(file, tmp_path):
    tables = [
        {"name": "times", "file": str(file), "target": "days", "event": "died", "drop": "y*"},
        {"name": "numbers", "file": str(file), "target": ["y1", "y2"], "drop": ["days", "died"]},
    ]
    runs = small_study.run(
        tmp_path / "out", tables=tables, objective="linear", algorithms=["forward"], report=True
    ).runs
    times, numbers = (runs[runs.table == name] for name in ("times", "numbers"))
    assert times.test_concordance.between(0.6, 0.9).all()
    assert times.test_score.equals(times.test_concordance)
    assert numbers.test_r2.between(0.1, 0.8).all()
