"""What this release stores names no module that could move, and a sample of each format opens."""

import io
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import classes

import jaxfs
from jaxfs import KNN, FeatureSelector, Linear, Model, Result
from jaxfs.data.target import encode_target
from jaxfs.objectives.wrapper.boosting import boosting_model

SAMPLES = Path(__file__).parents[1] / "samples"
X, Y = classes()
BOOSTING = boosting_model(encode_target(Y, len(Y))).set_params(boostedmodel__max_iter=2)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


class Own(FeatureSelector):
    pass


def modules_named_by(value):
    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    named = set()
    Watching(io.BytesIO(pickle.dumps(value))).load()
    return {module for module in named if module.startswith("jaxfs")}


def test_a_pickle_of_any_public_object_names_only_the_migrations():
    everything = [joblib.load(path) for path in SAMPLES.rglob("*.joblib")]
    assert len(everything) >= 5
    result = joblib.load(SAMPLES / "9ef02f0/estimators.joblib")["stored"]["tuned"].result_
    assert modules_named_by([everything, result.pareto_front, result.front.best()]) == {"jaxfs.migrations"}


def test_parts_and_models_open_in_a_process_that_has_not_imported_jaxfs():
    front = Result.load(SAMPLES / "result-v1.json").front
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).best().selected); import jaxfs\n"
    code += "print(jaxfs.Model.load(sys.argv[1]))"
    command = [sys.executable, "-c", code, SAMPLES / "model-v1" / "boosting"]
    selected, model = subprocess.check_output(command, input=pickle.dumps(front)).decode().splitlines()
    assert selected == str(front.best().selected)
    assert "HistGradientBoostingClassifier" in model


def test_a_users_subclass_stays_theirs_and_an_unset_objective_stays_unset():
    opened = pickle.loads(pickle.dumps(Own(max_features=3)))
    assert (type(opened), opened.max_features, opened.objective) == (Own, 3, None)


def test_a_pickle_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match=r"format 3.*Upgrade jaxfs"):
        KNN().__setstate__(KNN().__getstate__() | {"jaxfs format": 3})


def test_a_fitted_selectors_model_is_that_of_its_search():
    selector = FeatureSelector(objective=KNN(), random_state=0).fit(X, Y).set_params(objective=Linear())
    assert "5-NN" in repr(Model.fit(selector, X, Y))


@pytest.mark.parametrize("objective", [None, KNN(), Linear(), BOOSTING])
def test_an_objectives_own_model_is_stored_as_values_alone(objective, tmp_path):
    selector = FeatureSelector("forward" if objective else "auto", objective, max_features=1).fit(X[:, :2], Y)
    Model.fit(selector, X[:, :2], Y).save(tmp_path, store_rows=True)
    schema = zipfile.ZipFile(tmp_path / "model.skops").read("schema.json").decode()
    assert '"__module__": "numpy"' in schema
    assert '"__module__": "jaxfs' not in schema
    assert '"__module__": "sklearn' not in schema


def test_format_2_opens(tmp_path):
    folder = shutil.copytree(SAMPLES / "format-2", tmp_path / "copy")
    stored, outputs = joblib.load(folder / "estimators.joblib")
    for result in stored["selector"].result_, Result.load(folder / "result.json"):
        assert result.ranking.tolist() == outputs["ranking"]
    assert repr(stored["assessment"]) == outputs["assessment"]
    frame = pd.DataFrame(X).add_prefix("x").assign(x1=np.where(X[:, 1] > 0, "a", None))
    for name in "default", "knn", "linear", "boosting":
        np.testing.assert_allclose(Model.load(folder / name).predict(frame[:10]).to_numpy(), outputs[name])
    resumed = FeatureSelector(checkpoint=folder / "checkpoint.sqlite").fit(X, Y)
    assert resumed.support_.tolist() == stored["selector"].support_.tolist()
    assert jaxfs.studies.load(folder / "study").runs.test_score.tolist() == outputs["study"]
