import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB
from small_study import numbers, run, table, write_study

from jaxfs import CFS, ConsensusSelector, FeatureSelector, studies
from jaxfs.cli import main

SAMPLE = Path(__file__).parents[1] / "samples" / "study-v1"


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.glob("cells/*")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished")).folder


@pytest.fixture
def out(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "out"))


def test_a_killed_study_ends_as_an_unbroken_one(tmp_path):
    study, out = write_study(tmp_path, "of_killed"), tmp_path / "out"
    command = [sys.executable, "-m", "jaxfs", "study", study, "--out", out]
    with subprocess.Popen(command, env=os.environ | {"MOOD": "hang"}, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"hanging\n"
            with pytest.raises(ValueError, match="Another study is running"):
                studies.run(study, out)
        finally:
            process.kill()
    before, partial = stored(out), studies.load(out)
    assert (len(before), partial.n_unfinished) == (1, 19)
    assert "unfinished: 19 cells" in partial.write_report().read_text()

    resumed, unbroken = (studies.run(study, each, report=False) for each in (out, tmp_path / "unbroken"))
    assert len(resumed.runs) == 2 * 2 * 5 * 2
    assert_frame_equal(numbers(resumed), numbers(unbroken), check_exact=True)
    assert before.items() <= stored(out).items()


def test_a_failing_cell_is_recorded_and_tried_again(tmp_path, monkeypatch, capsys):
    study, out = write_study(tmp_path, "of_failing"), tmp_path / "out"
    monkeypatch.setenv("MOOD", "fail")
    assert main(["study", str(study), "--out", str(out), "--set", "tables=['first']"]) == 1
    assert "2 of 10 cells failed, the first being Moody on first: RuntimeError" in capsys.readouterr().err
    results = studies.load(out)
    assert list(results.table()) == ["ga", "sparse", "random", "all features"]
    assert "in fit" in results.failures.traceback[0]
    assert "not &lt;b&gt;today" in (out / "report.html").read_text()

    monkeypatch.delenv("MOOD")
    assert list(out.glob("report/failures-*"))
    assert studies.run(study, out, tables=["first"]).failures.empty
    assert not list(out.glob("report/failures-*"))


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [("CHANCE = 0.3", "CHANCE = 0.4", "sparse"), ("X + 0", "X + 1", "Moody")],
)
def test_a_change_in_the_users_code_is_noticed(tmp_path, old, new, changed):
    module = f"of_{changed}"
    study, out, code = write_study(tmp_path, module), tmp_path / "out", tmp_path / f"{module}.py"
    keys = {"algorithms": [f"{module}:{changed}"], "tables": ["first"], "report": False}
    studies.run(study, out, **keys)
    code.write_text(f"# A remark changes nothing.\n{code.read_text()}")
    del sys.modules[module]
    studies.run(study, out, **keys)
    code.write_text(code.read_text().replace(old, f"{new}  "))
    del sys.modules[module]
    with pytest.raises(ValueError, match=f"2 cells of another study.*{changed} on first: algorithm: code"):
        studies.run(study, out, **keys)


def one_cell_changed():
    changed = table()
    changed["X"].iloc[5, 5] += 1e-9
    return changed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": [one_cell_changed()]}, "table has changed"),
        ({"tables": [table(y=1 - table()["y"])]}, "table has changed"),
        ({"tables": [table(X=table()["X"].astype({"f0": "category"}))]}, "table has changed"),
        ({"tables": [table(pos_label=0)]}, "positive class was 1 and is now 0"),
        ({"tables": [table("other")]}, "not in this study"),
        ({"n_runs": 3}, "n_runs was 2 and is now 3"),
        ({"seed": 1}, "seed was 0"),
        ({"objective": {"name": "knn", "cv": 0.25, "n_neighbors": 3}}, "n_neighbors was 5"),
        (
            {"algorithms": [{"name": "ga", "label": "ga", "settings": {"crossover_rate": 0.1}}]},
            "crossover_rate",
        ),
        ({"models": [{"name": GaussianNB(), "label": "knn"}]}, "models: estimator has changed"),
    ],
)
def test_a_changed_study_is_refused_and_touches_nothing(out, keys, message):
    before = stored(out), (out / "study.json").read_bytes()
    with pytest.raises(ValueError, match=message):
        run(out, **keys)
    assert (stored(out), (out / "study.json").read_bytes()) == before


def test_redo_keeps_the_old_results_apart(out):
    old = studies.load(out)
    new = run(out, redo=True, algorithms=[{"name": "ga", "label": "ga", "settings": {"crossover_rate": 0.1}}])
    assert new.runs.inputs[0]["algorithm"]["settings"]["crossover_rate"] == 0.1
    assert_frame_equal(
        studies.load(out / "outdated" / "1").runs, old.runs[old.runs.algorithm == "ga"].reset_index(drop=True)
    )


def test_a_study_may_grow(out):
    before = stored(out)
    grown = run(out, tables=[table("second", 1), table()], n_repeats=2)
    assert before.items() < stored(out).items()
    assert grown.runs.groupby("table").split.nunique().to_dict() == {"first": 4, "second": 4}


def test_a_table_that_is_missing_for_now_keeps_its_cells(out):
    before = stored(out)
    with pytest.warns(UserWarning, match="first: Missing"):
        run(out, tables=["first", table("second", 1)])
    assert before.items() < stored(out).items()


def test_pandas_reads_a_cell(finished):
    [path] = finished.glob("cells/first-1-ga-*.jsonl")
    cell = pd.read_json(path, lines=True, precise_float=True)
    runs = studies.load(finished).runs.query("split == 1 and algorithm == 'ga'")
    assert cell.test_accuracy.tolist() == runs.test_accuracy.tolist()
    assert (cell.format[0], cell.version[0], cell.seed[0]) == ("jaxfs.cell", 2, runs.seed.iloc[0])
    assert cell.versions[0]["pandas"] == pd.__version__
    assert cell.inputs[0]["table"] == cell.table_hash[0]


def test_a_study_of_format_1_opens_whole(tmp_path):
    results = studies.load(shutil.copytree(SAMPLE, tmp_path / "study"))
    rows = [json.loads(line) for path in SAMPLE.glob("cells/*") for line in path.read_text().splitlines()]
    for row in rows:  # with the options that the release lacked written out
        for name in "objective", "study's objective":
            row["inputs"][name] |= {"clip_outliers": False, "loss_unit": 1.0}
    expected = pd.DataFrame(rows).query("algorithm == 'ga'").drop(columns=["format", "version", "n_lines"])
    found = results.runs.query("algorithm == 'ga'")[expected.columns]
    assert found.to_dict("records") == expected.to_dict("records")
    assert results.runs.gap.min() == 0
    assert list(results.missing) == ["absent"]
    assert results.failures.algorithm.tolist() == ["broken"]
    assert "Gap to the proven optimum" in results.write_report().read_text()


def test_cells_that_an_earlier_release_ran_without_their_limits_are_outdated(tmp_path):
    def selector(**options):
        return FeatureSelector("best_first", CFS(), **options)

    listed = {
        "dropped": selector(),
        "own": selector(max_features=1),
        "nested": ConsensusSelector(selector(max_features=1), n_resamples=1),
        "same": ConsensusSelector(selector(max_features=1, max_evaluations=90), n_resamples=1),
    }
    algorithms = [{"name": each, "label": label} for label, each in listed.items()]
    keys = {"algorithms": algorithms, "max_features": 1, "outer_cv": 0.5}
    run(tmp_path, **keys)
    run(tmp_path, **keys)
    for path in tmp_path.glob("cells/*"):  # as release 0.1 wrote them
        path.write_text(re.sub(r'"now enforced": \[.*?\], ', "", path.read_text()))
    assert set(studies.load(tmp_path).runs.algorithm) > set(listed)
    with pytest.raises(
        ValueError, match=r"2 cells.*dropped on first.*without the study's max_features.*--redo"
    ):
        run(tmp_path, **keys)
    run(tmp_path, redo=True, **keys)
    assert set(studies.load(tmp_path / "outdated" / "1").runs.algorithm) == {"dropped", "nested"}


@pytest.mark.parametrize("pattern", ["cells/*-0-ga-*", "study.json"])
def test_a_file_of_a_later_release_is_named(out, pattern):
    [path] = out.glob(pattern)
    path.write_text(path.read_text().replace('"version": 2', '"version": 3'))
    for open_it in studies.load, run:
        with pytest.raises(ValueError, match=f"{path.name}.*Upgrade jaxfs"):
            open_it(out)


DAMAGE = [
    lambda data: data[:-50],
    lambda data: b"",
    lambda data: data.splitlines()[0],
    lambda data: data.splitlines(keepends=True)[0] * 2,
    lambda data: bytes(range(256)),
    lambda data: data.replace(b'"version"', b'"lost"'),
    lambda data: data.replace(b'"table"', b'"lost"'),
    lambda data: re.sub(rb'"(selected|features)"', b'"lost"', data, count=1),
]


@pytest.mark.parametrize("pattern", ["cells/*-0-ga-*", "study.json"])
def test_a_damaged_file_is_named_with_advice_that_works(out, finished, pattern):
    [path] = out.glob(pattern)
    whole, others = path.read_bytes(), stored(out)
    others.pop(path.name, None)
    for damage in DAMAGE:
        path.write_bytes(damage(whole))
        with pytest.raises(ValueError, match=f"{path.name}' is damaged.*Delete it.*start the study again"):
            studies.load(out)
    with pytest.raises(ValueError, match="Delete it"):
        run(out, redo=True)
    assert path.read_bytes() == damage(whole)
    path.unlink()
    assert_frame_equal(numbers(run(out)), numbers(studies.load(finished)))
    assert others.items() <= stored(out).items()


@pytest.mark.parametrize("name", ["thesis.tex", "cells/blood.jsonl"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match="other files"):
        run(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == name.split("/")[:1]


def test_ctrl_c_stores_no_half_finished_search(tmp_path, monkeypatch):
    def interrupt(ledger):
        raise KeyboardInterrupt

    monkeypatch.setattr("jaxfs.driver.job.Job.is_out_of_time", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    assert not stored(tmp_path)
