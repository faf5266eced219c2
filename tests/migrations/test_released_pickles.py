"""Estimators that release 0.1 fitted on `helpers.classes()` and stored with joblib, beside what they gave."""

import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import classes
from sklearn.base import BaseEstimator, clone

import jaxfs

SAMPLE = Path(__file__).parents[1] / "samples" / "estimators-v1.joblib"
X, Y = classes()

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(scope="module")
def sample():
    return joblib.load(SAMPLE)


def test_it_opens_in_a_process_that_has_not_imported_jaxfs():
    code = f"import joblib; print(joblib.load({str(SAMPLE)!r})['stored']['pipeline'][0].result_.algorithm)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "auto\n"


def test_every_public_estimator_is_there_and_gives_what_it_gave(sample):
    parts = [each for each in sample["stored"].values() if isinstance(each, BaseEstimator)]
    kinds = {type(part) for each in parts for part in [each, *each.get_params().values()]}
    public = [
        getattr(package, name) for package in (jaxfs, jaxfs.trees, jaxfs.filters) for name in package.__all__
    ]
    estimators = {each for each in public if isinstance(each, type) and issubclass(each, BaseEstimator)}
    assert estimators - kinds == {
        jaxfs.Kernel,
        jaxfs.Linear,
        jaxfs.FDRSelector,
        jaxfs.Model,
        jaxfs.NaiveBayes,
    }  # which came later
    for name, expected in sample["outputs"].items():
        estimator = sample["stored"][name]
        output = estimator.predict(X) if hasattr(estimator, "predict") else estimator.transform(X[:3])
        np.testing.assert_array_equal(output, expected)


def test_linear_and_boosting_models_of_release_0_2_give_what_they_gave():
    stored = joblib.load(SAMPLE.with_name("estimators-v1-linear.joblib"))
    assert isinstance(stored["selector"].objective, jaxfs.Linear)
    assert stored["selector"].ranking_.tolist() == stored["ranking"]
    for name, expected in stored["outputs"].items():
        np.testing.assert_allclose(
            stored[name].predict(X[:3]) if name == "Cox" else stored[name].transform(X[:3]), expected
        )


def test_results_and_assessments_are_whole(sample):
    result, report = sample["stored"]["knn"].result_, sample["stored"]["assessment"]
    assert (len(result.runs), result.fallback, result.settings["beta0"]) == (2, None, 1.5)
    assert result.front.best().selected == result.selected
    assert result.to_frame()["rank"].tolist() == sample["stored"]["knn"].ranking_.tolist()
    assert "Result of becsa" in repr(result)
    assert "accuracy by 5-fold" in repr(report)


def test_algorithms_open_as_todays_with_their_settings(sample):
    for stored in sample["stored"]["algorithms"]:
        today = jaxfs.algorithms.get(stored.name)
        assert (type(stored), stored.params, vars(stored).keys()) == (
            type(today),
            today.params,
            vars(today).keys(),
        )
    assert sample["stored"]["wrapper"].algorithm == jaxfs.algorithms.auto(size_penalty=0.3)


@pytest.mark.parametrize("name", ["knn", "consistency", "coevolution"])
def test_a_stored_selector_fits_again_with_the_objective_that_it_had(sample, name):
    stored = sample["stored"][name]
    again = clone(stored).fit(X, Y)
    evaluator = again.objective_.prepare(X, Y, random_state=stored.result_.seed)
    assert evaluator(stored.support_[None]).error[0] == pytest.approx(stored.result_.error, abs=1e-6)
    assert again.result_.n_evaluations == stored.result_.n_evaluations


def test_a_stored_fdr_selector_gives_what_it_gave():
    stored, evidence = joblib.load(SAMPLE.with_name("estimators-v1-fdr.joblib"))
    assert stored.evidence_.to_dict("list") == evidence
    np.testing.assert_array_equal(stored.transform(X), X[:, evidence["selected"]])
