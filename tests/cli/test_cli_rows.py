"""The command's flags for weights, time and outliers give the library's results."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from helpers import classes
from sklearn.model_selection import TimeSeriesSplit

import jaxfs
from jaxfs.cli import main


@pytest.fixture
def frame():
    X, y = classes()
    return pd.DataFrame(X.round(4), columns=list("abcdefghijkl")).assign(target=y)


def summary_of(path, capsys, *flags):
    quick = ["--algorithm", "ga", "--max-evaluations", "300", "--json", "--quiet"]
    assert main(["select", str(path), *quick, *flags]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


def assessed(frame, objective=None, **options):
    selector = jaxfs.FeatureSelector("ga", objective=objective, max_evaluations=300, random_state=0)
    report = jaxfs.assess(selector, frame.drop(columns="target"), frame.target, **options)
    return report.test_score, report.all_features_score


@pytest.mark.parametrize("name", ["t.csv", "t.arff"])
def test_weights_come_from_a_column_or_from_an_arff_file(frame, name, tmp_path, capsys):
    weights = np.arange(len(frame)) % 3 + 1
    frame.assign(w=weights).to_csv(tmp_path / "t.csv", index=False)
    head = ["@relation t", *(f"@attribute {a} numeric" for a in frame.columns[:-1])]
    rows = frame.assign(w=[f"{{{w}}}" for w in weights]).to_csv(index=False, header=False)
    (tmp_path / "t.arff").write_text("\n".join([*head, "@attribute target {0,1}", "@data", rows]))
    summary = summary_of(tmp_path / name, capsys, *["--weights", "w"] * (name == "t.csv"))
    assert summary["n_features"] == 12
    scores = summary["test_score"], summary["all_features_score"]
    assert scores == assessed(frame, sample_weight=weights) != assessed(frame)


def test_time_sorts_the_rows_and_trains_on_the_past(frame, tmp_path, capsys):
    days = pd.date_range("2020-01-01", periods=len(frame))
    frame.assign(day=days).sample(frac=1, random_state=0).to_csv(tmp_path / "mixed.csv", index=False)
    frame.to_csv(tmp_path / "ordered.csv", index=False)
    expected = assessed(frame, jaxfs.KNN(cv=TimeSeriesSplit(5), clip_outliers=True), cv=TimeSeriesSplit(2))
    for name, flags in {"mixed.csv": ["--time", "day"], "ordered.csv": ["--time"]}.items():
        summary = summary_of(tmp_path / name, capsys, "--outer-cv", "2", *flags)
        assert (summary["test_score"], summary["all_features_score"]) == expected


def test_one_wild_cell_spoils_only_the_scaling_that_was_asked_for(frame, tmp_path, capsys):
    frame["a"] = np.where(frame.index == 7, 999999, frame.target + frame.a / 100)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert summary_of(tmp_path / "t.csv", capsys)["test_score"] > 0.97
    plain = summary_of(tmp_path / "t.csv", capsys, "--scale", "minmax")
    assert plain["all_features_score"] == pytest.approx(assessed(frame, jaxfs.KNN(clip_outliers=False))[1])


def test_rows_of_weight_zero_are_described_and_the_report_keeps_the_task(frame, tmp_path, capsys):
    rows = np.arange(len(frame))
    frame.assign(k=rows, w=rows % 4).to_csv(tmp_path / "t.csv", index=False)
    quick = ["--algorithm", "ga", "--max-evaluations", "300", "--target", "target", "--weights", "w"]
    assert (
        main(
            [
                "select",
                str(tmp_path / "t.csv"),
                *quick,
                "--task",
                "classification",
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    out, err = capsys.readouterr()
    assert f"0 ({(frame.target == 0).sum()})" in out
    assert "'k' is taken as an ID" in err
    assert "task='classification'" in html.unescape(
        (tmp_path / "out/report.html").read_text(encoding="utf-8")
    )
