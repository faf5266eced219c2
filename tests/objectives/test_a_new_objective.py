"""`nearest_centroid.py` is all that a batched objective needs, to work with the rest of jaxfs."""

import ast
import pickle
from pathlib import Path

import jax
import nearest_centroid
import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, classes, quantity, some_masks
from nearest_centroid import NearestCentroid
from sklearn import neighbors
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale

import jaxfs
from jaxfs import FeatureSelector, Model
from jaxfs.objectives.scorers import resolve_scorer
from jaxfs.objectives.scoring import METRICS

X, Y = classes()
FOLDS = KFold(5, shuffle=True, random_state=0)
MASKS = some_masks(4)


def test_it_is_short():
    assert len(Path(nearest_centroid.__file__).read_text().splitlines()) < 60


@pytest.mark.parametrize(("table", "model"), [(classes, neighbors.NearestCentroid()), (quantity, Ridge(0.1))])
def test_it_scores_as_scikit_learn_does_also_under_jit(table, model):
    X, y = table()
    evaluator = NearestCentroid(cv=FOLDS).prepare(X, y)
    expected = [1 - cross_val_score(model, minmax_scale(X)[:, mask], y, cv=FOLDS).mean() for mask in MASKS]
    np.testing.assert_allclose(evaluator(MASKS).error, expected, atol=1e-4)
    np.testing.assert_allclose(jax.jit(lambda each: each(MASKS))(evaluator).error, expected, atol=1e-4)
    assert evaluator(np.zeros(N_FEATURES, bool)).fitness == np.inf


@pytest.mark.parametrize("scoring", [*METRICS["classification"], *METRICS["regression"]])
def test_every_score_is_that_of_its_model(scoring):
    X, y = classes() if scoring in METRICS["classification"] else quantity()
    evaluator = NearestCentroid(cv=FOLDS, scoring=scoring).prepare(X, y)
    _, scorer = resolve_scorer(scoring, None, evaluator.table.target)
    model = NearestCentroid().learner(evaluator.task)
    expected = cross_val_score(model, minmax_scale(X)[:, MASKS[0]], y, cv=FOLDS, scoring=scorer).mean()
    assert evaluator.perfect_score - evaluator(MASKS[0]).error == pytest.approx(expected, rel=1e-3)


def test_its_numbers_compile_nothing(compilations):
    first = NearestCentroid(scoring="brier").prepare(X, Y)(MASKS).error
    compilations.clear()
    assert NearestCentroid(2.0, scoring="brier").prepare(X, Y)(MASKS).error.tolist() != first.tolist()
    assert not compilations


@pytest.mark.parametrize("algorithm", ["auto", "gates", "ga", "forward", "exhaustive", "ccpstfg"])
def test_any_algorithm_finds_the_useful_columns(algorithm):
    result = FeatureSelector(algorithm, NearestCentroid(scoring="brier"), random_state=0).fit(X, Y).result_
    assert result.mask[:3].all()
    assert result.fallback is None


def test_costs_hold():
    costs = np.where(np.arange(N_FEATURES) == 0, 9, 1)
    selector = FeatureSelector(objective=NearestCentroid(), feature_costs=costs, max_cost=2, random_state=0)
    assert selector.fit(X, Y).result_.selected == ["x1", "x2"]


def test_its_model_serves_assess_a_consensus_the_report_and_a_stored_model(tmp_path):
    frame, selector = (
        pd.DataFrame(X).add_prefix("x"),
        FeatureSelector(objective=NearestCentroid(), random_state=0),
    )
    reference = make_pipeline(MinMaxScaler(), neighbors.NearestCentroid())
    report = jaxfs.write_report(tmp_path / "report.html", selector, frame, Y, cv=FOLDS)
    assert report.all_features_scores == pytest.approx(cross_val_score(reference, X, Y, cv=FOLDS))
    assert report.test_scores == pytest.approx(jaxfs.assess(selector, frame, Y, cv=FOLDS).test_scores)
    assert "accuracy of Centroids" in (tmp_path / "report.html").read_text()
    assert jaxfs.ConsensusSelector(selector, n_resamples=3).fit(frame, Y).support_[:3].all()
    selector = pickle.loads(pickle.dumps(selector.fit(frame, Y)))
    Model.fit(selector, frame, Y).save(tmp_path)
    found = Model.load(tmp_path, trusted=["nearest_centroid.Centroids"]).predict(frame).prediction
    assert (
        found.tolist() == reference.fit(X[:, selector.support_], Y).predict(X[:, selector.support_]).tolist()
    )


def test_no_objective_is_named_outside_its_folder_the_registry_and_the_command():
    """import-linter holds the imports of their folders. This holds those through `jaxfs` itself too."""
    folders = {
        "Kernel": "kernel",
        "KNN": "knn",
        "Linear": "linear",
        "Wrapper": "wrapper",
        "CFS": "filters",
        "Consistency": "filters",
    }
    root = Path(jaxfs.__file__).parent
    named = {
        (name, path.relative_to(root).as_posix())
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if (name := getattr(node, "id", None) or getattr(node, "attr", None)) in folders
    }
    allowed = "cli/", "objectives/registry.py"
    assert named
    assert not [
        (name, path)
        for name, path in named
        if not path.startswith((*allowed, f"objectives/{folders[name]}/"))
    ]
