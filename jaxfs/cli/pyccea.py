"""`jaxfs pyccea`: run an experiment from PyCCEA's two TOML files."""

import argparse

import pandas as pd

from jaxfs._utils.text import printable
from jaxfs.cli import INTERRUPTED, hardware, output
from jaxfs.core.checks import check_count
from jaxfs.pyccea.run import Experiment

_REPORTED = ("fitness", "scoring", "search_score", "test_score", "all_features_score")
_OF_SEARCH = ("algorithm", "n_evaluations", "stop_reason", "seed")


def run(arguments: argparse.Namespace) -> int:
    device = hardware.use(arguments.device)
    inputs = arguments.data_config, arguments.algorithm_config, arguments.algorithm, arguments.table
    seed, verbose = check_count("--seed", arguments.seed, 0), False if arguments.quiet else None
    experiment = Experiment(*inputs, arguments.target, seed, verbose, arguments.encoding)
    experiment.options["devices"] = "all" if arguments.device == "all" else None
    output.claim(arguments.out)
    result, X, y = experiment.run(), experiment.data.X, experiment.data.y
    summary = {
        "warnings": tuple(arguments.warnings),
        "selected": result.selected,
        **{name: vars(result)[name] for name in _REPORTED},
        "convergence_curve": result.convergence_curve.tolist(),
        "n_rows": len(X),
        "n_test_rows": len(result.test_rows),
        "n_features": X.shape[1],
        "target": y.name,
        **{name: vars(result.search)[name] for name in _OF_SEARCH},
        "split_seed": result.split_seed,
        "ignored_keys": result.ignored_keys,
        "device": device,
    }
    if arguments.out:
        output.write(arguments.out, summary, pd.concat([X.loc[:, result.mask], y], axis=1), result.search)
    table = f"Table:  {len(X)} rows, {X.shape[1]} features; target {printable(y.name)}"
    search = f"Search: on {device}, {result.search.n_evaluations} subsets by {result.search.validation}"
    names = "".join(f"  {printable(name)}\n" for name in result.selected)
    print(output.as_json(summary) if arguments.json else f"{table}\n{search}\n\nSelected:\n{names}\n{result}")
    return INTERRUPTED if result.search.stop_reason == "interrupted" else 0
