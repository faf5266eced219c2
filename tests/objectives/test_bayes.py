"""`NaiveBayes` against scikit-learn's."""

import numpy as np
import pytest
from helpers import quantity, some_masks
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxfs

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_brier_score"])
@pytest.mark.parametrize("kind", ["numbers", "text"])
def test_scores_and_probabilities_are_scikit_learns(kind, scoring):
    X, y = jaxfs.read_table("wine")
    values, theirs = X.to_numpy(), make_pipeline(StandardScaler(), GaussianNB())
    if kind == "text":
        values, theirs = (X.rank(pct=True) * 2.99).to_numpy(int), CategoricalNB()
        X = X.assign(**dict(zip(X, np.array(["low", "middle", "high"])[values.T], strict=True)))
    objective, masks = jaxfs.NaiveBayes(FOLDS, scoring), some_masks(4, 13)
    evaluator = objective.prepare(X, y)
    expected = [cross_val_score(theirs, values[:, m], y, cv=FOLDS, scoring=scoring).mean() for m in masks]
    np.testing.assert_allclose(evaluator.perfect_score - evaluator(masks).error, expected, atol=1e-5)
    model = objective.model("classification", list(X), np.ones(13, bool)).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), theirs.fit(values, y).predict_proba(values), atol=1e-5)


def test_a_stored_model_leaves_a_missing_number_out(tmp_path):
    X, y = jaxfs.read_table("wine")
    selector = jaxfs.FeatureSelector("ga", jaxfs.NaiveBayes(FOLDS), max_evaluations=60, random_state=0).fit(
        X, y
    )
    jaxfs.Model.fit(selector, X, y).save(tmp_path / "model")
    first, *others = selector.get_feature_names_out()
    found = jaxfs.Model.load(tmp_path / "model").predict_proba(X.assign(**{first: X[first][:150]}))[150:]
    theirs = make_pipeline(StandardScaler(), GaussianNB()).fit(X[others], y)
    np.testing.assert_allclose(found, theirs.predict_proba(X[others][150:]), atol=1e-5)


def test_a_regression_target_is_refused():
    with pytest.raises(ValueError, match="predicts classes"):
        jaxfs.NaiveBayes().prepare(*quantity())
