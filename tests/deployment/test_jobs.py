"""Three whole jobs by the command alone: a survival score, a forecast, and a choice among sensors."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write_job_tables
from sklearn.metrics import r2_score

from jaxfs import Model
from jaxfs.cli import main

MANUAL = (Path(__file__).parents[2] / "docs/jobs.md").read_text()
SURVIVAL, PREDICT, SCORE, FORECAST, BEST, CHEAP = re.findall(r"^jaxfs (.*)", MANUAL, re.MULTILINE)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(command.split()) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in command else pd.read_csv(io.StringIO(printed))

    write_job_tables(tmp_path)
    monkeypatch.chdir(tmp_path)
    return run


def test_a_survival_score(run, tmp_path):
    run(f"{SURVIVAL} --json")
    page, model = (tmp_path / "score/report.html").read_text(), Model.load("score")
    n_events = (pd.read_csv("liver.csv").status == 2).sum()
    for expected in (
        "hazard ratio",
        "Kaplan-Meier",
        "Calibration at 1825",
        f"{n_events} events",
        "ridge penalty",
    ):
        assert expected in page
    assert "Forced into every model, and so not selected: age." in page
    assert "albumin (12)" in page
    assert model.coefficients.low["albumin"] < -1.5 < model.coefficients.high["albumin"] < 0

    risks = run(PREDICT)
    assert ((risks.risk_365 > 0) & (risks.risk_365 < risks.risk_1825) & (risks.risk_1825 <= 1)).all()
    found = run(f"{SCORE} --json")
    assert 0.6 < found["interval"][0] < found["score"] < found["interval"][1]
    assert (list(found["shifted"]), found["warnings"]) == (["age"], [])
    assert all(each["low"] < each["predicted"] < each["high"] for each in found["calibration"]["1825"][:-1])
    assert "too high" in run("score score liver.csv --json")["warnings"][0]

    pd.read_csv("liver_elsewhere.csv").eval("albumin = 10 * albumin").to_csv("litres.csv", index=False)
    assert run("predict score litres.csv").warning.str.contains("'albumin' is far above").all()


def test_a_forecast(run, tmp_path):
    summary, table = run(f"{FORECAST} --json"), pd.read_csv("demand.csv")
    assert {"temperature", "trend"} <= set(summary["selected"])
    assert "'month' takes values in later rows" in summary["warnings"][0]
    starts = len(table) - 28 * np.arange(3, 0, -1)
    dates = [[fold[key][:10] for key in ("train_end", "test_start", "test_end")] for fold in summary["folds"]]
    assert dates == table.day.to_numpy()[starts[:, None] + [-2, 0, 27]].tolist()
    naive = [
        r2_score(table.demand[start : start + 28], table.demand.shift(7)[start : start + 28])
        for start in starts
    ]
    assert [fold["naive"] for fold in summary["folds"]] == pytest.approx(naive)
    assert "A naive forecast, the target 7 days earlier" in (tmp_path / "forecast/report.html").read_text()


def test_a_choice_among_sensors(run, tmp_path):
    best, cheap = run(f"{BEST} --json"), run(f"{CHEAP} --json")
    assert {"camera", "shake_x", "shake_y"} <= set(best["selected"])
    assert {"shake_x", "shake_y", "heat"} <= set(Model.load("cheap").features)
    assert (cheap["cost"], 0.3 < cheap["test_score"] < best["test_score"] - 0.05) == (45, True)
    page = (tmp_path / "best/report.html").read_text()
    for expected in "40, shared", "cost, at most", f"at a cost of {best['cost']:g} out of 275":
        assert expected in page
