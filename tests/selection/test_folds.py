"""Selections redone on other rows, shared programs, and the batch that an accelerator runs."""

import gc
import weakref

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

from jaxfs import CFS, KNN, ConsensusSelector, FeatureSelector, Linear, assess
from jaxfs.cli import main
from jaxfs.core import programs
from jaxfs.driver import compiled_loop, loops
from jaxfs.objectives.batched import BatchedEvaluator
from jaxfs.selection.procedure import Procedure

X, Y = classes()
TRAINS = [train for train, _ in KFold(5, shuffle=True, random_state=0).split(X)]


def choices(selector, row_sets, X=X, y=Y):
    procedure = Procedure.of(selector, X, y)
    found = procedure.select(procedure.dataset.take(rows, pad=True) for rows in row_sets)
    return [(mask.tolist(), result.fitness, result.history.tolist()) for mask, result, *_ in found]


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """The compiled programs that were called, with their arguments."""
    calls = []

    def watch(module, name):
        function = getattr(module, name)

        def watched(*arguments, **static):
            calls.append((function, arguments, static))
            return function(*arguments, **static)

        monkeypatch.setattr(module, name, watched)

    monkeypatch.setattr(loops, "takes_batches", lambda: True)
    monkeypatch.setattr(BatchedEvaluator, "scannable", True)
    watch(loops, "start_all")
    watch(compiled_loop, "begin")
    watch(compiled_loop, "run_chunk")
    return calls


@pytest.mark.parametrize(
    "objective", [KNN(), KNN(cv=3, scale="standard", winsorize=(0.05, 0.95)), CFS(), Linear()]
)
def test_nothing_is_learnt_from_a_held_out_row(objective):
    frame = (
        pd.DataFrame(np.where(np.eye(*X.shape), np.nan, X))
        .add_prefix("x")
        .assign(x5=np.where(X[:, 0] > 0, "a", "b"))
    )
    held_out = ~np.isin(np.arange(N_ROWS), TRAINS[0])
    changed = frame.copy()
    changed.loc[held_out, frame.columns != "x5"] = 1e6
    changed.loc[held_out, "x5"] = "unseen"
    selector = FeatureSelector(objective=objective, random_state=0, safeguards=False)
    assert choices(selector, TRAINS[:1], frame, Y) == choices(selector, TRAINS[:1], changed, Y + 2 * held_out)


def test_linear_folds_choose_in_one_batch_what_they_choose_in_turn(request):
    selector, (X, y) = FeatureSelector(objective=Linear(), max_features=3, random_state=0), quantity()
    in_turn = [mask for mask, *_ in choices(selector, TRAINS[:2], X, y)]
    calls = request.getfixturevalue("as_on_a_gpu")
    assert [mask for mask, *_ in choices(selector, TRAINS[:2], X, y)] == in_turn
    assert calls


def test_a_fold_chooses_what_a_fit_on_its_rows_chooses():
    selector = FeatureSelector(objective=KNN(), random_state=0)
    masks = [mask for mask, *_ in choices(selector, TRAINS[:2])]
    assert masks == [selector.fit(X[train], Y[train]).support_.tolist() for train in TRAINS[:2]]


def test_folds_resamples_and_similar_tables_share_the_programs_of_one_fit(compilations):
    selector = FeatureSelector(objective=KNN(), random_state=0)
    selector.fit(X, Y)
    compilations.clear()
    assess(selector, X, Y)
    ConsensusSelector(selector, n_resamples=2).fit(X, Y)
    for n_rows, n_features in [(119, 11), (117, 13), (118, 15)]:
        selector.fit(*classes(n_rows=n_rows, n_features=n_features))
    assert not compilations


def test_a_knn_runs_its_folds_as_one_batch_that_lowers_for_cuda(as_on_a_gpu, monkeypatch):
    selector, row_sets = (
        FeatureSelector(objective=KNN(), random_state=0, max_features=6),
        [np.arange(N_ROWS), *TRAINS[:2]],
    )
    together = choices(selector, row_sets)
    assert [function.__name__ for function, *_ in as_on_a_gpu[:4]] == [
        "start_all",
        "begin",
        *["run_chunk"] * 2,
    ]
    for function, arguments, static in as_on_a_gpu[:3]:
        traced = jax.jit(lambda *arguments: function(*arguments, **static)).trace(*arguments)  # noqa: B023
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert "callback" not in text
        assert ("bf16" in text) == (function.__name__ != "begin")  # the GPU's variant of the evaluator

    assert choices(selector, [TRAINS[1], TRAINS[3], TRAINS[4]])[0] == together[2]
    monkeypatch.undo()
    for (mask, fitness, history), batched in zip(choices(selector, row_sets), together, strict=True):
        assert (mask, fitness, history) == (batched[0], pytest.approx(batched[1]), pytest.approx(batched[2]))


def test_searches_that_cannot_be_batched_take_turns(as_on_a_gpu):
    for selector in (
        FeatureSelector(objective=CFS()),
        FeatureSelector("forward", GaussianNB(), max_features=1),
    ):
        selector.set_params(random_state=0)
        expected = [selector.fit(X[train], Y[train]).support_.tolist() for train in TRAINS[:2]]
        assert [mask for mask, *_ in choices(selector, TRAINS[:2])] == expected
    assert not as_on_a_gpu


def test_an_assessment_names_its_model_and_what_auto_ran():
    report = assess(FeatureSelector(objective=CFS()), X, Y, cv=2)
    assert (report.model, report.fallback) == ("5-NN", "best_first")
    assert "accuracy of 5-NN" in repr(report)
    assert "best_first, in place of auto" in repr(report)
    assert (
        assess(FeatureSelector(objective=CFS()), X, Y, cv=2, final_estimator=GaussianNB()).model
        == "GaussianNB"
    )


def test_only_the_programs_used_most_recently_are_kept(monkeypatch, compilations):
    monkeypatch.setattr(programs, "_program", programs.lru_cache(2)(programs._program.__wrapped__))
    double = programs.jit(lambda x: 2 * x)
    counts = []
    for size in (1, 2, 1, 3, 1, 2):
        double(np.ones(size))
        counts.append(len(compilations))
    assert counts == [1, 2, 2, 3, 3, 4]


def test_no_program_keeps_a_table_alive():
    evaluator = CFS().prepare(*classes(n_features=9))
    jax.jit(lambda evaluator, masks: evaluator(masks))(evaluator, np.ones((1, 9), bool))
    source = weakref.ref(evaluator.source)
    del evaluator
    gc.collect()
    assert source() is None


def test_the_command_puts_its_final_fit_in_the_batch_of_its_folds(monkeypatch, tmp_path, capsys):
    pd.DataFrame(X).add_prefix("x").assign(target=Y).to_csv(tmp_path / "table.csv", index=False)
    flags = "--objective", "knn", "--json", "--quiet", "--outer-cv", "3"
    command, printed = ["select", str(tmp_path / "table.csv"), *flags], []
    for batches in (False, True):
        monkeypatch.setattr(loops, "takes_batches", lambda: batches)  # noqa: B023
        assert main(command) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
