"""What release 0.2 (9ef02f0) stored, from `helpers.classes()` with one outlier, beside what it gave."""

import pickle
import shutil
import sqlite3
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import small_study
from helpers import classes
from sklearn.base import clone

import jaxfs
from jaxfs import KNN, FeatureSelector, Kernel, Linear, Model, Result
from jaxfs.objectives import registry

SAMPLES = Path(__file__).parents[1] / "samples" / "9ef02f0"
X, Y = classes()
X[0, 1] = 999_999
FRAME = pd.DataFrame({"kind": np.where(X[:, 2] > 0, "a", "b"), "dose": X[:, 0]})
AUTO = jaxfs.algorithms.auto(size_penalty=0.3, change_penalty=0.5)
ITS_DEFAULT = KNN(clip_outliers=True, loss_unit=1.0).get_params()

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(scope="module", params=["as it was", "pickled again"])
def sample(request):
    found = joblib.load(SAMPLES / "estimators.joblib")
    return (found if request.param == "as it was" else pickle.loads(pickle.dumps(found))).values()


@pytest.fixture
def another_default(monkeypatch):
    """As a later release may have."""
    for module in registry, jaxfs.selection.selector, jaxfs.studies.runner:
        monkeypatch.setattr(module, "default_objective", lambda *given, **named: Linear())


def test_selectors_keep_their_releases_default(sample, another_default):
    stored, outputs = sample
    for name in "selector", "tuned":
        selector = stored[name]
        assert selector.objective.get_params() == selector.objective_.get_params() == ITS_DEFAULT
        assert selector.ranking_.tolist() == outputs[name]
    assert clone(stored["selector"]).fit(X, Y).support_.tolist() == stored["selector"].support_.tolist()
    assert Model.fit(stored["selector"], X, Y).predict(X[:10]).to_dict("list") == outputs["model"]
    assert stored["consensus"].selector.objective.get_params() == ITS_DEFAULT
    assert stored["consensus"].frequencies_.tolist() == outputs["consensus"]


def test_results_and_algorithms_have_todays_names_for_their_settings(sample):
    stored, outputs = sample
    assert stored["tuned"].algorithm == AUTO
    assert list(map(repr, stored["algorithms"])) == [
        repr(jaxfs.algorithms.get(each.name)) for each in stored["algorithms"]
    ]
    for result in stored["tuned"].result_, Result.load(SAMPLES / "result.json"):
        assert [run.settings for run in result.runs] == [AUTO.settings] * 2
        assert result.ranking.tolist() == outputs["tuned"]
        assert result.cost == np.arange(1, 13) @ result.mask
    assert [stored["sampled"].validation, stored["sampled"].with_subset(2).validation] == outputs["sampled"]


def test_an_assessment_is_whole(sample):
    stored, outputs = sample
    assert repr(stored["assessment"]) == outputs["assessment"]
    assert stored["assessment"].by_size.to_dict("list") == outputs["by_size"]
    assert len(stored["assessment"].predictions) == 30


def test_models_predict_what_they_did_and_can_be_fitted_and_saved_again(sample, tmp_path):
    stored, outputs = sample
    stored["model"].save(tmp_path, store_rows=True)
    for model in stored["model"], Model.load(tmp_path):
        assert model.predict(X[:10]).to_dict("list") == outputs["model"]
    for name in "knn", "linear":
        for model in stored[name], clone(stored[name]).fit(FRAME, Y):
            np.testing.assert_allclose(model.predict_proba(FRAME[:10]), outputs[name])


def test_a_checkpoint_resumes_with_its_default_and_knows_its_settings(tmp_path, request):
    path = shutil.copy(SAMPLES / "checkpoint.sqlite", tmp_path)
    with pytest.raises(ValueError, match=r"size_penalty was 0\.3 and is now 0\.2"):
        FeatureSelector(checkpoint=path).fit(X, Y)
    knn = FeatureSelector(AUTO, KNN(), random_state=0, checkpoint=tmp_path / "new").fit(X, Y)
    today = FeatureSelector(AUTO, random_state=0, checkpoint=tmp_path / "today").fit(X, Y)
    request.getfixturevalue("another_default")
    for file, default, unbroken in (
        (path, ITS_DEFAULT, knn),
        (today.checkpoint, Kernel().get_params(), today),
    ):
        resumed = FeatureSelector(AUTO, checkpoint=file).fit(X, Y)
        assert resumed.objective_.get_params() == default | {"task": "classification"}
        assert resumed.result_.history == pytest.approx(unbroken.result_.history)
    named = FeatureSelector(AUTO, KNN(clip_outliers=True), checkpoint=path).fit(X, Y)
    assert named.objective_.get_params() == ITS_DEFAULT | {"task": "classification"}
    old, new = (
        set(sqlite3.connect(file).execute("SELECT key FROM scores"))
        for file in (SAMPLES / "checkpoint.sqlite", tmp_path / "new")
    )
    assert old & new  # so its scores are looked up


def test_a_study_opens_and_grows_under_its_own_default(tmp_path, another_default):
    folder = shutil.copytree(SAMPLES / "study", tmp_path / "study")
    before = {path.name: path.read_bytes() for path in folder.glob("cells/*")}
    table = {"name": "first", "X": pd.DataFrame(X).add_prefix("f"), "y": Y}
    algorithms = ["auto", *({"name": FeatureSelector(), "label": label} for label in ("default", "again"))]
    runs = small_study.run(folder, tables=[table], outer_cv=0.5, algorithms=algorithms).runs.set_index(
        "algorithm"
    )
    assert before.items() < {path.name: path.read_bytes() for path in folder.glob("cells/*")}.items()
    assert runs.selected["again"].tolist() == runs.selected["default"].tolist()
    assert runs.inputs["auto"].iloc[0]["algorithm"]["settings"] == jaxfs.algorithms.auto.settings
