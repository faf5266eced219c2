"""What tuning gains over plain C4.5 on unseen rows, on the ten tables of Reddy and Chittineni (2021)."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks import common
from jaxfs import TunedC45Classifier
from jaxfs.trees import C45Classifier, CARTClassifier, ID3Classifier, PARTClassifier

TABLES = "iris wine hayes_roth monks1 breast_wisconsin ionosphere balance_scale car abalone chess_krk".split()
CODED = {"hayes_roth", "monks1"}  # their numbers stand for categories
N_FOLDS, N_REPEATS, BUDGET = 5, 2, 3000
CUT, CUT_ROWS, CUT_BUDGET = {"abalone", "chess_krk"}, 1000, 1000


def compare(table: str, X: pd.DataFrame, y: pd.Series) -> dict[str, Any]:
    if table in CUT:
        X, y = common.sample(X, y, CUT_ROWS)
    X, budget = X.astype(str) if table in CODED else X, CUT_BUDGET if table in CUT else BUDGET
    splitter = RepeatedStratifiedKFold(n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=0)
    records = []
    for seed, (train, test) in enumerate(splitter.split(X, y)):
        tuned = TunedC45Classifier(max_evaluations=budget, random_state=seed)
        models = {
            "ID3": ID3Classifier(),
            "CART": CARTClassifier(),
            "PART": PARTClassifier(),
            "C4.5": C45Classifier(),
            "quadratic": C45Classifier(entropy="quadratic"),
            "tuned": tuned,
        }
        record = {
            name: 100 * model.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])
            for name, model in models.items()
        }
        record["search's own"] = 100 * (1 - tuned.result_.fun)
        record["quadratic leaves"], record["tuned leaves"] = models["quadratic"].n_leaves_, tuned.n_leaves_
        records.append(record)
    folds = pd.DataFrame(records)
    gain = folds["tuned"] - folds["quadratic"]
    # The folds share training rows, which Nadeau and Bengio's (2003) second term allows for.
    error = gain.std() * np.sqrt(1 / len(gain) + 1 / (N_FOLDS - 1))
    print(f"{table}: {gain.mean():+.1f} points", file=sys.stderr)
    sizes = {"table": table, "rows": len(X), "evaluations": budget}
    return sizes | folds.mean().to_dict() | {"gain": gain.mean(), "standard error": error}


def run(arguments: Namespace) -> common.Tables:
    rows = [compare(name, *table) for name in TABLES if (table := common.load(name, arguments.data))]
    means = pd.DataFrame(rows)
    gains = {rival: means["tuned"] - means[rival] for rival in ("quadratic", "C4.5")}
    summary = [
        {
            "tuned less": rival,
            "mean": gain.mean(),
            "median": gain.median(),
            "Wilcoxon p": stats.wilcoxon(gain).pvalue,
        }
        for rival, gain in gains.items()
    ]
    return {"percent_correct": rows, "summary": summary}
