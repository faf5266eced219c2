"""The preset `rivals`, with one algorithm of each paper on feature selection added, on unseen rows."""

import warnings
from argparse import Namespace
from tempfile import TemporaryDirectory

from benchmarks import common
from jaxfs import studies

ADDED = ["becsa", "hbbepso", "ccfsrfg1", "ant_system", "sho"]
N_RUNS, MAX_ROWS = 3, 300


def tables_of(results: studies.Results) -> common.Tables:
    comparison = results.compare()
    tests = {"tables": results.runs.table.nunique(), "Friedman's p": comparison.friedman[1]}
    return {
        "algorithms": results.summary().rename_axis("algorithm").reset_index().to_dict("records"),
        "tests": [tests],
    }


def run(arguments: Namespace) -> common.Tables:
    warnings.simplefilter("ignore")  # of rare classes
    with TemporaryDirectory() as out:
        changes = {"add": ADDED, "n_runs": N_RUNS, "max_rows": MAX_ROWS, "record": []}
        results = studies.run("rivals", out, data=arguments.data, report=False, **changes)
    assert results.failures.empty, results.failures
    found = tables_of(results)
    scores = (
        results.runs.pivot_table("test_score", ["algorithm", "table"], "model").groupby("algorithm").mean()
    )
    return found | {
        "algorithms": [row | scores.loc[row["algorithm"]].to_dict() for row in found["algorithms"]]
    }
