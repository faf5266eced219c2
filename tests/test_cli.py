import json
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import classes

import jaxfs
from jaxfs.cli import hardware, main

QUICK = ["--algorithm", "ga", "--max-evaluations", "300"]


@pytest.fixture
def table(tmp_path):
    X, y = classes()
    frame = pd.DataFrame(X, columns=["=1+1", "\x1b[31m[bold]", *"cdefghijkl"])
    frame.assign(outcome=np.array(["ill", "@well"])[y]).to_csv(tmp_path / "table.csv", index=False)
    return str(tmp_path / "table.csv")


def test_json_is_one_object_with_the_librarys_figures(table, capsys):
    assert main(["select", table, *QUICK, "--json", "--seed", "3"]) == 0
    summary = json.loads(capsys.readouterr().out)
    X, y = jaxfs.read_table(table)
    selector = jaxfs.FeatureSelector("ga", max_evaluations=300, random_state=3)
    report = jaxfs.assess(selector, X, y, random_state=3)
    assert summary["selected"] == selector.fit(X, y).result_.selected
    assert (summary["n_rows"], summary["n_features"]) == (120, 12)
    assert summary["search_score"] == selector.search_score_
    assert (summary["test_score"], summary["all_features_score"]) == (
        report.test_score,
        report.all_features_score,
    )


def test_a_filter_can_be_the_objective(capsys):
    assert main(["select", "iris", "--objective", "cfs", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["selected"] == ["petal length (cm)", "petal width (cm)"]
    assert (summary["search_scoring"], summary["scoring"]) == ("merit", "accuracy")
    assert main(["select", "iris", "--objective", "consistency", "--cv", "5"]) == 2
    assert "--cv is for --objective knn" in capsys.readouterr().err


def test_says_what_was_read_before_it_searches(tmp_path, capsys, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    rows = [f"{i % 7};{'?' if i < 3 else i % 5};{i % 3};{i % 4};p{i // 2}" for i in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["Title", "a;b;code;grade;who", "u;v;w;x;y", *rows]))
    monkeypatch.setattr(jaxfs.FeatureSelector, "fit", stop)
    command = [
        "select",
        str(tmp_path / "t.csv"),
        "--skip-rows",
        "1-1,3-3",
        "--nominal",
        "code",
        "--groups",
        "who",
    ]
    assert main(command) == 130
    assert capsys.readouterr().out.splitlines() == [
        "Table:  40 rows, 3 features (2 numeric, 1 nominal), 3 missing cells",
        "Target: grade, taken as 4 classes: 0 (10), 1 (10), 2 (10), 3 (10)",
    ]
    main([*command, "--task", "regression"])
    assert "taken as a regression target, from 0 to 3" in capsys.readouterr().out


def test_flags_reach_the_selector(table, monkeypatch):
    def stop(selector, *arguments):
        seen.update(selector.get_params())
        raise KeyboardInterrupt

    monkeypatch.setattr(jaxfs.FeatureSelector, "fit", stop)
    flags = "--algorithm becsa --set beta0=1.5 transfer=v2 --alpha 0.9 --scale none --winsorize 0.1 0.9"
    seen = {}
    main(["select", table, *flags.split(), "--feature-group", "c", "D", "--feature-group", "e", "f"])
    assert seen["algorithm"].settings == jaxfs.algorithms.becsa(beta0=1.5, transfer="v2").settings
    assert [seen[f"objective__{name}"] for name in ("alpha", "scale", "winsorize")] == [0.9, None, [0.1, 0.9]]
    assert seen["feature_groups"] == [["c", "d"], ["e", "f"]]


def test_a_failed_write_leaves_no_file_and_still_prints_the_choice(table, tmp_path, capsys, monkeypatch):
    def full(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(pd.DataFrame, "to_csv", full)
    assert main(["select", table, *QUICK, "--out", str(tmp_path / "out")]) == 2
    assert not list((tmp_path / "out").iterdir())
    assert "Selected" in capsys.readouterr().out


def test_shows_progress_the_device_and_labelled_scores_and_keeps_names_as_text(table, capsys):
    assert main(["select", table, *QUICK]) == 0
    output = capsys.readouterr()
    assert "300/300" in output.err
    for expected in ("ga on ", "=1+1", r"\x1b[31m[bold]", "On unseen rows", "all features", "search score"):
        assert expected in output.out
    assert "\x1b" not in output.out


def test_out_writes_the_reduced_table_and_overwrites_nothing(table, tmp_path, capsys):
    command = [
        "select",
        table,
        *QUICK,
        "--max-features",
        "3",
        "--keep",
        "=1+1",
        "L",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(command) == 0
    reduced, original = pd.read_csv(tmp_path / "out" / "selected.csv"), pd.read_csv(table)
    assert reduced.shape == (120, 4)
    pd.testing.assert_series_equal(reduced["'=1+1"], original["=1+1"], check_names=False)
    assert set(reduced.outcome) == {"ill", "'@well"}
    assert jaxfs.Result.load(tmp_path / "out" / "result.json").selected[0] == "=1+1"
    assert {plot.stem for plot in (tmp_path / "out").glob("*.png")} == {"convergence", "front", "frequency"}
    assert main(command) == 2
    assert "not empty" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wines"], "Did you mean 'wine'"),
        (["missing.csv"], "no file"),
        (["iris", "--algorithm", "gaa"], "Did you mean 'ga'"),
        (["iris", "--target", "targte"], "Did you mean 'target'"),
        (["iris", "--min-features", "3", "--max-features", "2"], "more than"),
        (["iris", "--n-neighbors", "200"], "Too few rows"),
        (["iris", "--outer-cv", "500"], "500 folds"),
    ],
)
def test_bad_input_is_one_line_and_a_failing_status(arguments, message, capsys):
    assert main(["select", *arguments]) == 2
    output = capsys.readouterr()
    assert not output.out
    assert message in output.err
    assert output.err.count("\n") == 1


def test_a_table_with_text_and_missing_values(public_table, capsys):
    assert main(["select", str(public_table("hepatitis")), *QUICK, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["test_score"] > 0.7


def test_the_command_keeps_what_it_compiled(table, tmp_path, monkeypatch):
    def run():
        command = [sys.executable, "-m", "jaxfs", "select", table, *QUICK, "--quiet", "--outer-cv", "0.2"]
        output = subprocess.run(command, env=os.environ | home, capture_output=True, text=True, check=True)
        assert not output.stderr
        return output.stdout, sorted(tmp_path.glob("**/jaxfs/compiled/*-cache"))

    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.delenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS")
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    text, programs = run()
    assert programs
    assert run() == (text, programs)


def test_importing_loads_no_plotting_and_changes_no_setting():
    code = """import sys, jax
before = dict(jax.config.values)
import jaxfs.cli
assert all(jax.config.values[name] == value for name, value in before.items())
print(sorted({"matplotlib", "optax", "sklearn.cluster", "sklearn.ensemble"} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the GPU is in use")
def test_says_when_a_gpu_is_unused_or_missing(table, monkeypatch, capsys):
    monkeypatch.setattr(hardware, "_has_nvidia_card", lambda: True)
    assert main(["select", table, *QUICK, "--memory-budget", "256"]) == 0
    assert "has a GPU, but" in capsys.readouterr().err
    assert main(["select", table, "--device", "gpu"]) == 2
    assert "finds no GPU" in capsys.readouterr().err
