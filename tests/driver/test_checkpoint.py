import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import Recorder, classes, wrong_bits

import jaxfs
from jaxfs import CFS, KNN, FeatureSelector, search

SAMPLE = Path(__file__).parents[1] / "samples" / "checkpoint-v1.sqlite"
OPTIONS = {"max_evaluations": 300, "random_state": 0}


def outcome(result):
    return [(run.selected, run.fitness, run.history.tolist(), run.n_evaluations) for run in result.runs]


def crash_after(n_iterations):
    iterations = count(1)
    return lambda result: 1 / (n_iterations - next(iterations))


@pytest.mark.parametrize(
    ("objective", "algorithm"),
    [*((KNN(), name) for name in ("auto", "becsa", "floating", "ant_system", "cceafs")), (CFS(), "ga")],
)
def test_a_search_resumes_exactly(tmp_path, objective, algorithm):
    evaluator, path = objective.prepare(*classes()), tmp_path / "search"
    options = OPTIONS | {"max_evaluations": 1000}
    with pytest.raises(ZeroDivisionError):
        search(evaluator, algorithm, checkpoint=path, callback=crash_after(2), **options)
    resumed = search(evaluator, algorithm, checkpoint=path, **options)
    assert outcome(resumed) == outcome(search(evaluator, algorithm, **options))


def test_shortcuts_are_looked_up_too(tmp_path, monkeypatch):
    evaluator = KNN().prepare(*classes(n_features=100))
    first = search(evaluator, "forward", checkpoint=tmp_path / "search", **OPTIONS)
    monkeypatch.setattr("jaxfs.objectives.knn.shortcuts.Shortcuts.flips", lambda *arguments: 1 / 0)
    assert outcome(search(evaluator, "forward", checkpoint=tmp_path / "search", **OPTIONS)) == outcome(first)
    with pytest.raises(ZeroDivisionError):
        search(evaluator, "forward", **OPTIONS)


def test_a_killed_search_scores_only_what_is_left(tmp_path):
    script = f"""
import os, time, jaxfs
from helpers import Recorder
def die(result):
    time.sleep(1.1 * (result.n_evaluations == 120))
    result.n_evaluations == 180 and os.kill(os.getpid(), 9)
path = {str(tmp_path / "search")!r}
jaxfs.search(Recorder(), "ga", n_features=50, checkpoint=path, callback=die, **{OPTIONS})
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1]).returncode == -9
    resumed = search(recorder := Recorder(), "ga", n_features=50, checkpoint=tmp_path / "search", **OPTIONS)
    assert outcome(resumed) == outcome(search(wrong_bits, "ga", n_features=50, **OPTIONS))
    assert sum(len(masks) == 30 for masks in recorder.batches) in {4, 5}  # of 10


def test_each_slice_of_time_moves_on(tmp_path):
    options = OPTIONS | {"n_features": 50, "max_time": 0.0001, "checkpoint": tmp_path / "search"}
    assert [search(wrong_bits, "ga", **options).n_evaluations for _ in range(3)] == [30, 60, 90]


def test_a_drawn_seed_is_taken_up_again_and_assess_leaves_the_file_alone(tmp_path):
    selector = FeatureSelector("ga", max_evaluations=90, checkpoint=tmp_path / "search")
    assert selector.fit(*classes()).result_.seed == selector.fit(*classes()).result_.seed
    before = (tmp_path / "search").read_bytes()
    jaxfs.assess(selector, *classes(), cv=0.01)
    assert (tmp_path / "search").read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "seed", "message"),
    [
        ({"random_state": 1}, 0, "seed was 0 and is now 1"),
        ({"algorithm": jaxfs.algorithms.ga(crossover_rate=0.5)}, 0, "crossover_rate was"),
        ({"keep": [0]}, 0, "keep or feature_groups"),
        ({"objective": KNN(alpha=0.9)}, 0, "scores subsets differently"),
        ({}, 1, "the table has changed"),
    ],
)
def test_another_search_is_refused(tmp_path, changes, seed, message):
    selector = FeatureSelector("ga", checkpoint=tmp_path / "search", **OPTIONS).fit(*classes())
    with pytest.raises(ValueError, match=message):
        selector.set_params(**changes).fit(*classes(seed=seed))


def test_an_objective_that_changed_only_near_its_best_is_refused_and_a_noisy_one_resumes(tmp_path):
    def start(function, name):
        return search(Recorder(function), "ga", n_features=50, checkpoint=tmp_path / name, **OPTIONS)

    best = start(lambda masks: masks.sum(axis=1), "exact").mask
    with pytest.raises(ValueError, match="scored its best subset differently"):
        start(lambda masks: masks.sum(axis=1) + 100 * (masks == best).all(axis=1), "exact")
    rng = np.random.default_rng(0)
    first, second = (start(lambda masks: rng.random(len(masks)), "noisy") for _ in range(2))
    assert outcome(first) == outcome(second)


def test_other_files_are_left_alone_and_two_searches_cannot_share_one(tmp_path):
    def start(path, **options):
        return search(Recorder(), "ga", n_features=50, checkpoint=tmp_path / path, **OPTIONS, **options)

    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "byte").write_text("a")
    sqlite3.connect(tmp_path / "other.db").execute("CREATE TABLE patients (name)").connection.close()
    for name in "table.csv", "byte", "other.db":
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match="cannot serve as a checkpoint"):
            start(name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(ValueError, match="another search is using it"):
        start("search", callback=lambda result: start("search"))


def in_bytes(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def in_sql(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return damage


@pytest.mark.parametrize(
    ("damage", "keeps_scores"),
    [
        (in_bytes(lambda data: data[:-5000]), True),
        (in_bytes(lambda data: data[:-4096] + b"\xff" * 4096), True),
        (in_bytes(lambda data: data[:-20] + b"\x01" * 8 + data[-12:]), True),  # within a score
        (in_sql("UPDATE scores SET npy = substr(npy, 1, 200) WHERE rowid = 3"), True),
        (in_sql("UPDATE scores SET npy = NULL WHERE rowid = 3"), True),
        (in_bytes(lambda data: data[:3000]), False),
        (in_sql("UPDATE header SET json = substr(json, 1, 50)"), False),
        (in_sql("UPDATE header SET json = replace(json, 'probe', 'lost')"), False),
        (in_sql("DELETE FROM header"), False),
    ],
)
def test_a_damaged_checkpoint_is_left_as_it_is_with_advice_that_works(tmp_path, damage, keeps_scores):
    def start():
        result = search(recorder := Recorder(), "ga", n_features=50, checkpoint=path, **options)
        return outcome(result), len(recorder.masks)

    path, options = tmp_path / "search", OPTIONS | {"max_evaluations": 900}
    unbroken, n_scored = start()
    damage(path)
    damaged = path.read_bytes()
    with pytest.raises(ValueError, match="put that file in its place" if keeps_scores else "delete this one"):
        start()
    assert path.read_bytes() == damaged
    path.unlink()
    if keeps_scores:
        (tmp_path / "search.recovered-1").rename(path)
    resumed, n_again = start()
    assert resumed == unbroken
    assert (n_again < n_scored / 2) == keeps_scores


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    """Its seed is taken, and since the draws differ now, the search scores afresh."""
    path = shutil.copy(SAMPLE, tmp_path)
    resumed = search(recorder := Recorder(), "random", n_features=50, max_evaluations=300, checkpoint=path)
    unbroken = search(whole := Recorder(), "random", n_features=50, **OPTIONS)
    assert outcome(resumed) == outcome(unbroken)
    np.testing.assert_array_equal(recorder.masks[-300:], whole.masks)


@pytest.mark.parametrize(("name", "algorithm"), [("knn", "ga"), ("auto", "auto")])
def test_checkpoints_of_a_table_from_release_0_1_resume(tmp_path, name, algorithm):
    """Each holds the first 90 evaluations. They are kept, though the draws differ now."""
    path = shutil.copy(SAMPLE.with_stem(f"checkpoint-v1-{name}"), tmp_path)
    evaluator = KNN().prepare(*classes())
    n_stored = len(sqlite3.connect(path).execute("SELECT key FROM scores").fetchall())
    resumed = search(evaluator, algorithm, checkpoint=path, max_evaluations=300)
    assert outcome(resumed) == outcome(search(evaluator, algorithm, checkpoint=tmp_path / "new", **OPTIONS))
    n_now, n_new = (
        len(sqlite3.connect(file).execute("SELECT key FROM scores").fetchall())
        for file in (path, tmp_path / "new")
    )
    assert n_now == n_new + n_stored
