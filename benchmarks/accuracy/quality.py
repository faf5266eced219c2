"""Accuracy of 5-NN on unseen rows after each way of selecting, by nested cross-validation."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

import jax
import pandas as pd
from scipy.stats import wilcoxon

import jaxfs
from benchmarks import common, timing
from benchmarks.accuracy import rivals

GENES = "penglung colon dlbcl leukemia_1 prostate_ge".split()
SYNTHETIC = "m_of_n exactly madelon_valid waveform".split()
SUITES = {
    "main": """wine zoo heart_statlog hepatitis parkinsons sonar ionosphere spectf dermatology libras lsvt
        wdbc kr_vs_kp retinopathy promoter""".split()
    + GENES
    + SYNTHETIC,
    # None of these shaped auto. Tables that repeat another, or that leak their label, are left out.
    "other": """abalone ann_thyroid balance_scale breast_wisconsin car chess_krk cleveland coimbra congress
        divorce exactly2 gas_sensor_partial hayes_roth ilpd iris isolet5 itt_f itt_m leukemia lymphography
        monks1 monks2 monks3 new_thyroid orh parkinson_c_by_subject pima_diabetes qsar_toxicity saheart
        satimage scadi shd soybean spect tic_tac_toe tumor_9""".split(),
}
MAX_ROWS = 600
CAPPED = "auto, at most 50"


def selectors(seed: int, genes: bool) -> dict[str, Any]:
    capped = {CAPPED: jaxfs.FeatureSelector(objective=jaxfs.KNN(), max_features=50, random_state=seed)}
    return {
        "auto": jaxfs.FeatureSelector(objective=jaxfs.KNN(), random_state=seed),
        "all features": rivals.Rival(rivals.all_features, seed),
        "F ranking": rivals.Rival(rivals.f_ranking, seed),
        "forest ranking": rivals.Rival(rivals.forest_ranking, seed),
        "L1 logistic": rivals.Rival(rivals.l1_logistic, seed),
        "forward": rivals.Rival(rivals.forward, seed),
        "hold-out GA": jaxfs.FeatureSelector("ga", jaxfs.KNN(cv=0.2, clip_outliers=False), random_state=seed),
    } | (capped if genes else {})


def trials(
    name: str, X: pd.DataFrame, y: pd.Series, selectors: dict[str, Any], seed: int
) -> list[dict[str, Any]]:
    X, y = common.sample(X, y, MAX_ROWS, seed)
    records = []
    for method, selector in selectors.items():
        report, seconds = timing.timed(jaxfs.assess, selector, X, y.astype(str), random_state=seed)
        records.append(
            {
                "table": name,
                "method": method,
                "accuracy": 100 * report.test_score,
                "search score": 100 * (report.search_score or float("nan")),
                "% kept": 100 * report.masks.mean(),
                "features": report.masks.sum(axis=1).mean(),
                "stability": report.stability,
                "seconds a fit": seconds / len(report.masks),
            }
        )
    return records


def summarise(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Seeds are averaged first, so that the paired test counts each table once."""
    cells = records.groupby(["table", "method"], sort=False).mean().reset_index()
    uncapped = cells[cells.method != CAPPED]
    accuracy = uncapped.pivot_table("accuracy", "table", "method", sort=False)
    lead = accuracy.rsub(accuracy["auto"], axis=0).drop(columns="auto").round(9)
    columns = ["accuracy", "search score", "% kept", "seconds a fit"]
    summary = uncapped.groupby("method", sort=False)[columns].mean()
    summary.insert(1, "real tables", accuracy.drop(SYNTHETIC, errors="ignore").mean())
    summary["auto wins"], summary["auto loses"] = (lead > 0).sum(), (lead < 0).sum()
    summary["Wilcoxon p"] = lead.apply(lambda gains: wilcoxon(gains).pvalue)
    genes = cells[cells.table.isin(GENES) & cells.method.isin(["auto", CAPPED, "forest ranking"])]
    return {
        "summary": summary.reset_index(),
        "accuracy": accuracy.reset_index(),
        "genes": genes[["table", "method", "accuracy", "features", "stability"]],
    }


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="these in place of a suite")
    parser.add_argument("--seeds", type=int, default=3, help="how many, counting from 0")
    parser.add_argument("--rivals", nargs="+", choices=selectors(0, False), help="default: all")


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")  # of rare classes and constant columns, on every fold
    records = []
    for name in arguments.tables or SUITES[arguments.suite]:
        if table := common.load(name, arguments.data):
            new = []
            for seed in range(arguments.seeds):
                methods = selectors(seed, name in GENES)
                wanted = methods.keys() & ["auto", CAPPED, *(arguments.rivals or methods)]
                new += trials(name, *table, {each: methods[each] for each in methods if each in wanted}, seed)
            means = pd.DataFrame(new).groupby("method", sort=False)["accuracy"].mean()
            print(name, means.round(1).to_dict(), file=sys.stderr)
            records += new
            jax.clear_caches()
    tables = summarise(pd.DataFrame(records))
    return {name: rows.to_dict("records") for name, rows in tables.items() if len(rows)}
