import json
import os
import subprocess
import sys
from collections import Counter

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import classes

import jaxfs
from jaxfs.cli import hardware, main, parser
from jaxfs.data import features, scaling
from jaxfs.data.dataset import Dataset
from jaxfs.data.safeguards import Safeguards
from jaxfs.evidence.selection import Selection
from jaxfs.io.formats import catalogues, source

QUICK = ["--algorithm", "ga", "--max-evaluations", "300"]


@pytest.fixture
def table(tmp_path):
    X, y = classes()
    frame = pd.DataFrame(X, columns=["=1+1", "\x1b[31m[bold]", *"cdefghijk", "é\x9b"])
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


def test_every_warning_that_is_shown_is_in_the_json_and_the_report(table, tmp_path, capsys):
    frame = pd.read_csv(table)
    pd.concat([frame, frame[:1].assign(outcome=None)]).to_csv(table, index=False)
    (out := tmp_path / "out").mkdir()
    (out / ".left-by-a-kill.part").touch()
    assert main(["select", table, *QUICK, "--json", "--store-rows", "--out", str(out)]) == 0
    output = capsys.readouterr()
    (shown,) = [line for line in output.err.splitlines() if "with no target" in line]
    assert shown.partition("jaxfs: warning: ")[2] in json.loads(output.out)["warnings"]
    assert "with no target" in (out / "report.html").read_text(encoding="utf-8")
    assert jaxfs.Model.load(out).holds_rows


def test_a_filter_can_be_the_objective(capsys):
    assert main(["select", "iris", "--objective", "cfs", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["selected"] == ["petal length (cm)", "petal width (cm)"]
    assert (summary["search_scoring"], summary["scoring"]) == ("merit", "accuracy")
    assert main(["select", "iris", "--objective", "consistency", "--cv", "5"]) == 2
    assert "--cv is for --objective kernel or knn" in capsys.readouterr().err


def test_says_what_was_read_before_it_searches(tmp_path, capsys, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    rows = [f"{i % 7};{'?' if i < 3 else i % 5};{i % 3};{i % 4};p{i // 2}" for i in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["Title", "a;b;code;grade;who", "u;v;w;x;y", *rows]))
    monkeypatch.setattr(Selection, "made", stop)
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
    def stop(folds):
        seen.update(folds.procedure.selector.get_params())
        raise KeyboardInterrupt

    monkeypatch.setattr(Selection, "made", stop)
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


def test_a_folder_that_cannot_be_written_is_refused_before_the_search(table, capsys, monkeypatch):
    monkeypatch.setattr(Selection, "made", None)
    assert main(["select", table, "--out", f"{table}/out"]) == 2
    assert "cannot be written" in capsys.readouterr().err


def test_shows_progress_the_device_and_labelled_scores_and_keeps_names_as_text(table, capsys):
    assert main(["select", table, *QUICK, "--keep", "=1+1", "\x1b[31m[bold]"]) == 0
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
        "é*",
        "--quiet",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(command) == 0
    reduced, original = pd.read_csv(tmp_path / "out" / "selected.csv"), pd.read_csv(table)
    assert reduced.shape == (120, 4)
    pd.testing.assert_series_equal(reduced["'=1+1"], original["=1+1"], check_names=False)
    assert set(reduced.outcome) == {"ill", "'@well"}
    assert jaxfs.Result.load(tmp_path / "out" / "result.json").selected[0] == "=1+1"
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {"front.csv", "report.html", "result.json", "selected.csv", "summary.json"}
    assert "Pass --store-rows" in capsys.readouterr().err
    front = (tmp_path / "out" / "front.csv").read_text(encoding="utf-8")
    assert front.replace("\n", "").isprintable()
    assert "é\x9b" in json.loads(pd.read_csv(tmp_path / "out" / "front.csv").selected[0])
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


def python(*arguments, **variables):
    """A new process, which does not share the tests' compiled programs."""
    inherited = {name: value for name, value in os.environ.items() if "_CACHE_" not in name}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def test_the_command_keeps_what_it_compiled_and_replaces_what_is_damaged(table, tmp_path):
    def run():
        command = ["-m", "jaxfs", "select", table, *QUICK, "--quiet", "--json", "--outer-cv", "0.2"]
        output = python(*command, HOME=tmp_path, XDG_CACHE_HOME=tmp_path)
        assert (output.returncode, output.stderr) == (0, "")
        return output.stdout, sorted(tmp_path.glob("**/jaxfs/compiled/*-cache"))

    text, programs = run()
    assert programs
    damaged, *whole = programs
    damaged.write_bytes(damaged.read_bytes()[:100])
    for path in damaged.parent.glob("*-atime"):  # a cache with no limit has none
        path.unlink()
    written = [path.stat().st_mtime_ns for path in whole]
    assert run() == (text, programs)
    assert damaged.stat().st_size > 100
    assert [path.stat().st_mtime_ns for path in whole] == written


CACHE_SCENARIOS = """
import os, sys
from pathlib import Path
import jax, numpy as np
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from jaxfs.cli import algorithms, cache, command

def run(home, *sizes):
    "The command, with a program of one name for each size as its work. Returns the cache's entries."
    def work(arguments):
        for size in sizes:
            assert jax.jit(lambda x: x + 1)(np.zeros(size)).tolist() == [1] * size

    os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = home
    algorithms.run, sys.argv = work, ["jaxfs", "algorithms"]
    reset_cache()
    try:
        command()
    except SystemExit as exit:
        assert not exit.code
    return {path: path.stat().st_size for path in Path(home).glob("**/*-cache")}

os.chdir(sys.argv[1])
home, file, own = map(os.path.abspath, ["home", "file", "own"])

[first] = run(home, 1)
assert jax.config.jax_persistent_cache_enable_xla_caches == "none"
[second] = run(home, 2).keys() - {first}
cache.MAX_BYTES = int(2.5 * first.stat().st_size)
kept = run(home, 1, 3)
assert len(kept) == 2 and first in kept and second not in kept, "the least recently used goes"

for path in kept:
    path.write_bytes(b"")
mended = run(home, 1, 3)
assert mended.keys() == kept.keys() and all(mended.values()), "both entries of one name are replaced"

Path(file).touch()
assert not run(file, 1), "a folder that cannot be made"
print("no warning yet", file=sys.stderr)

os.environ["JAX_COMPILATION_CACHE_DIR"] = own
jax.config.update("jax_compilation_cache_dir", own)
jax.config.update("jax_compilation_cache_max_size", -1)
[damaged] = run(own, 1)
damaged.write_bytes(b"")
theirs = run(own, 1, 2, 3, 4)
assert len(theirs) == 4 and theirs[damaged] == 0, "nothing is deleted in the user's folder"
"""


def test_the_cache_is_limited_and_repaired_unless_it_is_the_users(tmp_path):
    output = python("-c", CACHE_SCENARIOS, tmp_path)
    assert output.returncode == 0, output.stderr
    assert output.stderr.startswith("no warning yet\njaxfs: warning: Error reading")


def test_help_and_usage_errors_import_nothing_heavy():
    code = """import sys
from jaxfs.cli import command
statuses = []
for line in "--help", "--version", "select -h", "study -h", "pyccea -h", "", "select iris --seed x":
    sys.argv = ["jaxfs", *line.split()]
    try:
        command()
    except SystemExit as exit:
        statuses.append(exit.code)
print(statuses, sorted({"jax", "numpy", "pandas", "sklearn"} & set(sys.modules)))"""
    output = python("-c", code).stdout
    assert output.endswith("[0, 0, 0, 0, 0, 2, 2] []\n")
    assert ", ".join(jaxfs.studies.presets()) in " ".join(output.split())


def test_a_reader_that_leaves_costs_no_file_and_ctrl_c_at_the_start_prints_nothing(tmp_path):
    code = """import os, pathlib, pkgutil, signal, sys, types
from jaxfs import cli
def work(arguments):
    for stream in sys.stdout, sys.stderr:
        print("text", file=stream, flush=True)
    pathlib.Path(file).touch()
file, sys.argv = sys.argv[1], ["jaxfs", "algorithms"]
cli.cache = types.SimpleNamespace(enable=lambda: None, handle_warning=None)
pkgutil.resolve_name = lambda _: work if file else signal.raise_signal(signal.SIGINT)
cli.command()"""
    reading, writing = os.pipe()
    os.close(reading)
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "file"], stdout=writing, stderr=writing, check=True
    )
    os.close(writing)
    assert (tmp_path / "file").exists()
    interrupted = python("-c", code, "")
    assert (interrupted.returncode, interrupted.stderr) == (130, "")


def test_the_parser_agrees_with_the_reader():
    assert parser.BUNDLED == catalogues.BUNDLED
    assert (parser.MAX_CELLS, parser.MAX_COLUMNS) == (source.MAX_CELLS, source.MAX_COLUMNS)


def test_importing_loads_no_plotting_and_changes_no_setting():
    code = """import gc, sys, jax
before = dict(jax.config.values)
import jaxfs.cli.select
assert all(jax.config.values[name] == value for name, value in before.items())
assert gc.isenabled()
unneeded = {"jaxfs.studies", "jaxfs.pyccea.run", "matplotlib", "optax", "sklearn.cluster", "sklearn.ensemble"}
print(sorted(unneeded & set(sys.modules)))"""
    assert python("-c", code).stdout == "[]\n"


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the GPU is in use")
def test_says_when_a_gpu_is_unused_or_missing(table, monkeypatch, capsys):
    monkeypatch.setattr(hardware, "_has_nvidia_card", lambda: True)
    assert main(["select", table, *QUICK, "--memory-budget", "256"]) == 0
    assert "has a GPU, but" in capsys.readouterr().err
    assert main(["select", table, "--device", "gpu"]) == 2
    assert "finds no GPU" in capsys.readouterr().err


def test_a_backward_range_of_rows_is_refused(capsys):
    with pytest.raises(SystemExit):
        parser.parse(["select", "iris", "--skip-rows", "5-2"])
    assert "ranges such as 2-2" in capsys.readouterr().err


def test_the_table_is_checked_and_encoded_once_and_scaled_once_for_each_fold_and_model(tmp_path, monkeypatch):
    calls = Counter()

    def count(owner, name, label=None):
        def counted(*arguments, **options):
            calls[label(*arguments) if label else name] += 1
            return function(*arguments, **options)

        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, counted)

    count(Dataset, "of")
    count(features.Schema, "__init__", lambda *_: "encoded")
    count(Safeguards, "applied")
    count(scaling.Scaler, "fit", lambda values, nominal, options: options)
    assert main(["select", "wine", "--objective", "knn", "--quiet", "--out", str(tmp_path / "out")]) == 0
    assert calls == {
        "of": 1,
        "encoded": 1,
        "applied": 1,
        scaling.Scaling("standard", clip_outliers=True): 2,  # for the task, and for the safeguards
        scaling.Scaling("minmax", clip_outliers=True): 5 + 1,  # for the search and the model alike
        scaling.Scaling("standard", impute_outliers=True): 5,  # for the report's linear model
    }
