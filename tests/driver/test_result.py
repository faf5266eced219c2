import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Recorder, classes
from matplotlib.figure import Figure

from jaxfs import KNN, FeatureSelector, Result, search

X, Y = classes()
NAMES = ["<b>a</b>", r"$\nonsense$", "größe", *"defghijkl"]


@pytest.fixture(scope="module")
def selector():
    frame = pd.DataFrame(X, columns=NAMES)
    return FeatureSelector("becsa", max_evaluations=300, n_runs=3, random_state=0).fit(frame, Y)


def assert_same(loaded, result):
    assert len(loaded.runs) == len(result.runs)
    for one, other in zip((loaded, *loaded.runs), (result, *result.runs), strict=True):
        for name in {field.name for field in fields(Result)} - {"front", "_runs"}:
            np.testing.assert_equal(getattr(one, name), getattr(other, name), err_msg=name)
        pd.testing.assert_frame_equal(one.front.to_frame(), other.front.to_frame())


def test_a_smaller_subset_needs_no_new_search(selector):
    front = selector.result_.front
    table, smaller = front.to_frame(), front.best(max_size=4)
    assert smaller.fitness == table.fitness.loc[:4].min()
    assert smaller.selected == list(np.array(NAMES)[smaller.mask]) == table.selected[smaller.mask.sum()]
    with pytest.raises(ValueError, match="max_features=0"):
        front.best(max_size=0)


def test_ranking_and_frame(selector):
    frame = selector.result_.to_frame()
    assert frame.index.tolist() == NAMES
    np.testing.assert_array_equal(selector.ranking_ == 1, selector.support_)
    np.testing.assert_array_equal(frame["rank"], selector.ranking_)
    assert frame[~frame.selected].sort_values("rank").share_of_front.is_monotonic_decreasing
    assert frame.share_of_runs.sum() == pytest.approx(np.mean([r.mask.sum() for r in selector.result_.runs]))


def test_reprs_label_the_search_score_and_keep_names_as_text(selector):
    text, page = repr(selector.result_), selector.result_._repr_html_()
    assert "'<b>a</b>'" in text
    assert "&lt;b&gt;a" in page
    assert all("guided the search" in shown for shown in (text, page))


def test_plots_show_the_results_figures(selector, tmp_path):
    result, figure = selector.result_, Figure()
    convergence, front, frequency = figure.subplots(3)
    np.testing.assert_array_equal(result.plot_convergence(convergence).lines[-1].get_ydata(), result.history)
    assert list(result.plot_front(front).lines[0].get_xdata()) == list(result.front)
    labels = [label.get_text() for label in result.plot_frequency(frequency).get_yticklabels()]
    bars = dict(zip(labels, frequency.containers[0].datavalues, strict=True))
    assert bars == result.to_frame().query("share_of_runs > 0").share_of_runs.to_dict()
    figure.savefig(tmp_path / "plots.png")  # it would fail if a name were read as mathematics


def test_saves_and_loads_whole(selector, tmp_path):
    plain = search(Recorder(), "ga", n_features=50, max_evaluations=60)
    undefined = replace(plain, fitness=np.inf, history=plain.history * np.inf)  # which JSON has no word for
    for result in (selector.result_, selector.result_.runs[1], undefined):
        result.save(tmp_path / "result.json")
        json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
        assert_same(Result.load(tmp_path / "result.json"), result)


def test_opens_format_version_1():
    result = Result.load(Path(__file__).parents[1] / "samples" / "result-v1.json")
    assert (result.algorithm, result.settings["beta0"], len(result.runs)) == ("becsa", 2.0, 2)
    assert result.selected == result.front[1].selected == ["petal width (cm)"]
    assert result.search_score == pytest.approx(0.96)
    assert result.history_evaluations.tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "jaxfs.res', "cut short"),
        ('{"selected": []}', "not a result"),
        ('{"format": "jaxfs.result", "version": 99}', "version 99"),
        ('{"format": "jaxfs.result", "version": 1}', "damaged"),
    ],
)
def test_another_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Result.load(tmp_path / "result.json")


def test_the_front_is_the_best_of_all_runs(selector):
    result = selector.result_
    each = pd.concat([run.front.to_frame().fitness for run in result.runs], axis=1)
    assert result.front.to_frame().fitness.to_dict() == each.min(axis=1).to_dict()


def test_the_guide_is_what_the_search_minimised():
    evaluator = KNN().prepare(*classes())
    assert search(evaluator, "forward", max_features=1).guide.startswith("accuracy, with a penalty on")
    guide = search(evaluator, random_state=0).guide
    assert guide.startswith("the Brier score, with a penalty on the number of features and a penalty on each")
