"""`jaxfs select`: choose a table's columns, and score the choice on rows that the search never saw."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from jaxfs import FeatureSelector, Result, algorithms
from jaxfs._utils import cluster
from jaxfs._utils.text import one_line, printable, warn
from jaxfs._utils.threads import n_cores
from jaxfs.cli import INTERRUPTED, hardware, output, parser, table
from jaxfs.cli.objectives import objective_of
from jaxfs.data.sparse import with_dense
from jaxfs.data.target import Target
from jaxfs.deployment.model import Model, model_of
from jaxfs.evidence.assess import OuterFolds, default_times
from jaxfs.evidence.selection import Selection
from jaxfs.io.columns import find_columns
from jaxfs.io.costs import read_costs
from jaxfs.selection.procedure import Procedure
from jaxfs.selection.selector import objective_to_search

_MOST_JOBS = 8  # each process imports the libraries again, and `auto` has few fits at a time


def run(arguments: argparse.Namespace) -> int:
    if arguments.scheduler and not arguments.n_permutations and arguments.objective != "boosting":
        warn(["Only --n-permutations and --objective boosting give the cluster any work."])
    with cluster.using(arguments.scheduler):
        return _select(arguments)


def _select(arguments: argparse.Namespace) -> int:
    device = hardware.use(arguments.device)
    X, y, groups, dataset = table.read(arguments)
    selector = _selector(arguments, X, dataset.target)
    procedure = Procedure(selector, objective_to_search(selector, dataset.target.task), dataset)
    times = arguments.times or default_times(procedure)
    of_time = arguments.gap, arguments.test_size, times
    folds = OuterFolds(procedure, arguments.outer_cv, arguments.seed, arguments.n_permutations, *of_time)
    warn(folds.notices)
    output.claim(arguments.out)
    if not (arguments.json and arguments.quiet):
        print(
            table.describe(X, y, dataset),
            file=sys.stderr if arguments.json else sys.stdout,
            flush=True,
        )
    selection = Selection.made(folds)
    result = selection.choice.search
    assert result is not None
    try:
        if result.stop_reason == "interrupted":
            return INTERRUPTED
        if not arguments.quiet:
            print("Searching again inside each outer fold, to score on unseen rows", file=sys.stderr)
        selection.assess(not arguments.quiet)
        model = model_of(selection) if arguments.out else None
    finally:  # the choice is worth having even if its assessment fails or is interrupted
        warn(selection.notices)
        summary = selection.summary() | {"device": device}
        doubts = selection.assessment.warnings if selection.assessment else ()
        summary["warnings"] = tuple(dict.fromkeys([*arguments.warnings, *map(one_line, doubts)]))
        print(output.as_json(summary) if arguments.json else _text(selection, result, device), flush=True)
        if arguments.out:
            reduced = pd.concat([groups, with_dense(X.loc[:, result.mask], result.selected), y], axis=1)
            output.write(arguments.out, summary, reduced, result)
    if model is not None:
        _write_model_and_report(arguments, selection, model)
    return 0


def _write_model_and_report(arguments: argparse.Namespace, selection: Selection, model: Model) -> None:
    """After the other files, as these take longer."""
    from jaxfs.reports.selection import Report  # which imports Matplotlib

    output.check_free(arguments.out, "model.*", "report.html")
    if is_stored := arguments.store_rows or not model.holds_rows:
        model.save(arguments.out, store_rows=True)
    else:
        print(
            "No model is written, since it would hold the rows' chosen columns and targets. Pass "
            "--store-rows to write it. The default, linear and boosted models hold no rows.",
            file=sys.stderr,
        )
    Report(selection, model, arguments.warnings, Path(arguments.table).name).write(
        arguments.out / "report.html"
    )
    if not arguments.quiet:
        with_model = ", and a model for jaxfs predict" * is_stored
        print(f"Wrote {printable(arguments.out / 'report.html')}{with_model}.", file=sys.stderr)


def _selector(arguments: argparse.Namespace, X: pd.DataFrame, target: Target) -> FeatureSelector:
    keep = find_columns(X.columns, arguments.keep, "--keep")
    groups = [find_columns(X.columns, group, "--feature-group") for group in arguments.feature_group] or None
    costs = arguments.feature_costs and read_costs(arguments.feature_costs, arguments.encoding)
    if costs and arguments.drop:  # one file of costs serves whatever is dropped
        left = ((tuple(filter(X.columns.__contains__, np.ravel(key).tolist())), key) for key in costs)
        costs = {names if isinstance(key, tuple) else key: costs[key] for names, key in left if names}
    objective, n_jobs = objective_of(arguments, target), arguments.n_jobs
    if objective is not None and arguments.objective == "boosting":
        objective.set_params(n_jobs=min(n_cores(), _MOST_JOBS) if n_jobs is None else n_jobs)
    elif n_jobs is not None:
        raise ValueError("--n-jobs is for --objective boosting. The others use every core as it is.")
    same_named = vars(arguments).keys() & FeatureSelector().get_params()
    return FeatureSelector(**{name: vars(arguments)[name] for name in same_named}).set_params(
        algorithm=algorithms.get(arguments.algorithm)(**parser.settings(arguments.set)),
        objective=objective,
        keep=keep,
        feature_groups=groups,
        feature_costs=costs,
        random_state=arguments.seed,
        devices="all" if arguments.device == "all" else None,
        verbose=not arguments.quiet,
    )


def _text(selection: Selection, result: Result, device: str) -> str:
    report = selection.assessment
    lines = [
        f"Search: {result.algorithm_run} on {device}, {result.n_evaluations} subsets by {result.validation}",
        "",
    ]
    if result.n_screened_out:
        lines.insert(0, f"Screening: {result.n_screened_out} weakly correlated columns were set aside")
    cost = "" if result.cost is None else f", at a cost of {result.cost:g}"
    lines.append(f"Selected {len(result.selected)} of {len(result.mask)} features{cost}:")
    names = [printable(name) for name in result.selected]
    width = max(map(len, names))
    votes = [""] * len(names) if report is None else [f"  in {each} folds" for each in selection.votes]
    lines += [f"  {name:<{width}}{each}".rstrip() for name, each in zip(names, votes, strict=True)]
    unassessed = f"Not scored on unseen rows. The search score, {result.search_score:.4g}, is no estimate."
    return "\n".join([*lines, "", unassessed if report is None else repr(report)])
