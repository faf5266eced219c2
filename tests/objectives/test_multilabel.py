"""Multi-label targets, from a file to a stored model."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import N_FEATURES, N_ROWS, some_masks
from linear_references import FOLDS
from sklearn import metrics
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale

import jaxfs
from jaxfs.cli import main

SCORERS = {
    "micro_f1": "f1_micro",
    "macro_f1": "f1_macro",
    "subset_accuracy": "accuracy",
    "hamming_loss": metrics.make_scorer(metrics.hamming_loss, greater_is_better=False),
}
X = np.random.default_rng(0).normal(size=(N_ROWS, N_FEATURES))
Y = (X[:, :3] + 0.3 * np.random.default_rng(1).normal(size=(N_ROWS, 3)) > [0, 0.5, 1]).astype(int)
MASKS = some_masks(4)


def scores_of(objective):
    evaluator = objective.prepare(X, Y)
    return evaluator.perfect_score - np.asarray(evaluator(MASKS).error)


def expected(model, x, scoring):
    return [cross_val_score(model, x[:, m], Y, cv=FOLDS, scoring=SCORERS[scoring]).mean() for m in MASKS]


@pytest.mark.parametrize("scoring", SCORERS)
def test_a_knns_scores_are_scikit_learns(scoring):
    found = scores_of(jaxfs.KNN(cv=FOLDS, scoring=scoring))
    np.testing.assert_allclose(found, expected(KNeighborsClassifier(), minmax_scale(X), scoring), atol=1e-6)


def test_a_linear_model_is_a_logistic_regression_for_each_label():
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression(tol=1e-8)))
    np.testing.assert_allclose(
        scores_of(jaxfs.Linear(1.0, cv=FOLDS)), expected(model, X, "micro_f1"), atol=1e-6
    )


def test_a_kernel_takes_each_label_whose_ridge_regression_is_above_a_half():
    def score(x, train, test):
        ridge = make_pipeline(StandardScaler(), KernelRidge(0.1, kernel="rbf", gamma=0.5 / x.shape[1]))
        mean = Y[train].mean(axis=0)
        found = ridge.fit(x[train], Y[train] - mean).predict(x[test]) + mean
        return metrics.f1_score(Y[test], found > 0.5, average="micro")

    theirs = [np.mean([score(X[:, mask], *fold) for fold in FOLDS.split(X)]) for mask in MASKS]
    np.testing.assert_allclose(scores_of(jaxfs.Kernel(gamma=0.5, penalty=0.1, cv=FOLDS)), theirs, atol=1e-6)


def test_folds_share_out_the_rarest_label():
    report = jaxfs.assess(
        jaxfs.FeatureSelector("ga", jaxfs.KNN(cv=FOLDS), max_evaluations=30), X, Y, cv=3, random_state=0
    )
    assert (
        np.ptp(report.predictions.groupby("fold")[report.predictions.filter(like="target").columns[2]].sum())
        <= 1
    )


@pytest.mark.parametrize("maker", ["meka", "mulan"])
def test_a_file_gives_a_model_of_its_labels(maker, tmp_path, capsys):
    labels, names = ["rock", "jazz", "folk"], list("abcdefghijkl")
    header = [
        f"@relation 'songs{': -C -3' * (maker == 'meka')}'",
        *(f"@attribute {n} numeric" for n in names),
    ]
    header += [*(f"@attribute {label} {{0,1}}" for label in labels), "@data", ""]
    table = pd.DataFrame(X, columns=names).join(pd.DataFrame(Y, columns=labels))
    (tmp_path / "songs.arff").write_text("\n".join(header) + table.to_csv(header=False, index=False))
    if maker == "mulan":
        entries = "".join(f'<label name="{label}"></label>' for label in labels)
        (tmp_path / "songs.xml").write_text(
            f'<labels xmlns="http://mulan.sourceforge.net/labels">{entries}</labels>'
        )
    flags = ["--outer-cv", "3", "--json", "--quiet", "--out", str(tmp_path / "out")]
    flags += ["--objective", "linear"] * (maker == "mulan")
    assert main(["select", str(tmp_path / "songs.arff"), *flags]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert {"a", "b", "c"} <= set(summary["selected"])
    model = jaxfs.Model.load(tmp_path / "out")
    score = metrics.accuracy_score(Y, np.asarray(model.predict(table)))
    assert model.score(table, table[labels]) == pytest.approx(score)
    assert score > 0.8
