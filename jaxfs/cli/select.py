"""`jaxfs select`: choose a table's columns, and score the choice on rows that the search never saw."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from jaxfs import Assessment, FeatureSelector, Result, algorithms
from jaxfs._utils.text import printable, recorded_warnings
from jaxfs.cli import INTERRUPTED, hardware, output, parser, table
from jaxfs.cli.objectives import by_time, objective_of
from jaxfs.data.frames import record_columns
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.data.sparse import with_dense
from jaxfs.data.target import Target
from jaxfs.driver import loops
from jaxfs.driver.job import limits_of
from jaxfs.io.columns import find_columns
from jaxfs.io.costs import read_costs
from jaxfs.selection.assessment import OuterFolds

_TEST_SCORES = ("test_score", "test_score_std", "all_features_score", "all_features_score_std")


def run(arguments: argparse.Namespace) -> int:
    with recorded_warnings() as notices:
        return _run(arguments, notices)


def _run(arguments: argparse.Namespace, notices: list[str]) -> int:
    device = hardware.use(arguments.device)
    X, y, groups, target, weights, times = table.read(arguments)
    selector = _selector(arguments, X, target)
    sample, outer_cv = Sample(X, y, groups, weights), arguments.outer_cv
    if times is not None:
        sample, outer_cv = _in_time_order(sample, times), by_time(outer_cv, "--outer-cv")
    sample, _ = weighted_sample(*sample)
    options = {"random_state": arguments.seed, "n_permutations": arguments.n_permutations}
    outer_folds = OuterFolds(selector, *sample, outer_cv, **options)
    output.claim(arguments.out)
    if not (arguments.json and arguments.quiet):
        print(table.describe(X, y, target), file=sys.stderr if arguments.json else sys.stdout, flush=True)

    result: Result | None
    if arguments.checkpoint or not loops.takes_batches():  # a checkpoint is of the search of all rows alone
        result, choices = selector.fit(*sample).result_, None
    else:
        choices = outer_folds.resampler.select([np.arange(len(sample.X)), *outer_folds.row_sets])
        result = next(choices).search
        assert result is not None
        record_columns(selector._adopt(result), X)
    report, is_whole = None, False
    try:
        if result.stop_reason != "interrupted":
            if not arguments.quiet:
                print("Searching again inside each outer fold, to score on unseen rows", file=sys.stderr)
            report = outer_folds.assess(choices)
            report, is_whole = outer_folds.with_permutations(report, not arguments.quiet), True
    finally:  # the choice is worth having even if its assessment fails or is interrupted
        summary = _summary(X, y, result, report) | {"device": device}
        output.show(output.as_json(summary) if arguments.json else _text(result, report, device))
        if arguments.out:
            reduced = pd.concat([groups, with_dense(X.loc[:, result.mask], result.selected), y], axis=1)
            output.write(arguments.out, summary, reduced, result, report)
    if arguments.out and is_whole:
        assert report is not None
        _write_model_and_report(arguments, selector, sample, outer_folds, report, notices)
    return 0 if is_whole else INTERRUPTED


def _write_model_and_report(
    arguments: argparse.Namespace,
    selector: FeatureSelector,
    sample: Sample,
    outer_folds: OuterFolds,
    report: Assessment,
    notices: list[str],
) -> None:
    """After the other files, as these take longer."""
    from jaxfs.deployment.model import Model
    from jaxfs.selection.report import Report  # which imports Matplotlib

    model = Model.fit(selector, sample.X, sample.y, sample_weight=sample.weights)
    with output.staging(arguments.out) as folder:
        model.save(folder)
    with output.staging(arguments.out) as folder:
        Report(selector, sample, outer_folds, report, notices, Path(arguments.table).name).write(
            folder / "report.html"
        )
    if not arguments.quiet:
        holds = " It holds every row's chosen columns and target." * str(report.model).endswith("-NN")
        print(
            f"Wrote {printable(arguments.out / 'report.html')}, and a model for jaxfs predict.{holds}",
            file=sys.stderr,
        )


def _in_time_order(sample: Sample, times: pd.Series) -> Sample:
    """Rows of the same time are a group, so that no split divides them."""
    if sample.groups is not None:
        raise ValueError("--time and --groups cannot be combined: a split by time divides a group's rows.")
    order = np.argsort(times.to_numpy(), kind="stable")
    return sample._replace(groups=None if times.is_unique else times).take(order)


def _selector(arguments: argparse.Namespace, X: pd.DataFrame, target: Target) -> FeatureSelector:
    keep = find_columns(X.columns, arguments.keep, "--keep")
    groups = [find_columns(X.columns, group, "--feature-group") for group in arguments.feature_group] or None
    costs = arguments.feature_costs and read_costs(arguments.feature_costs, arguments.encoding)
    if costs and arguments.drop:  # one file of costs serves whatever is dropped
        costs = {name: cost for name, cost in costs.items() if name in X.columns}
    same_named = vars(arguments).keys() & FeatureSelector().get_params()
    selector = FeatureSelector(**{name: vars(arguments)[name] for name in same_named}).set_params(
        algorithm=algorithms.get(arguments.algorithm)(**parser.settings(arguments.set)),
        objective=objective_of(arguments, target),
        keep=keep,
        feature_groups=groups,
        feature_costs=costs,
        random_state=arguments.seed,
        devices="all" if arguments.device == "all" else None,
        verbose=not arguments.quiet,
    )
    limits_of(selector, tuple(X.columns))
    return selector


def _summary(
    X: pd.DataFrame, y: pd.Series | pd.DataFrame, result: Result, report: Assessment | None
) -> output.Summary:
    return {
        "selected": result.selected,
        "cost": result.cost,
        "n_rows": len(X),
        "n_rows_used": result.n_rows,
        "n_features": X.shape[1],
        "n_screened_out": result.n_screened_out,
        "target": y.name if isinstance(y, pd.Series) else list(y.columns),
        "task": result.task,
        "scoring": result.scoring if report is None else report.scoring,
        "search_scoring": result.scoring,
        "search_score": result.search_score,
        **{name: getattr(report, name, None) for name in (*_TEST_SCORES, "stability", "verdict", "model")},
        "test_score_interval": report and report.interval,
        "gain_interval": report and report.gain_interval,
        "p_value": report and report.p_value,
        "warnings": [] if report is None else list(report.warnings),
        **{name: getattr(result, name) for name in ("algorithm", "fallback", "n_evaluations", "seed")},
    }


def _text(result: Result, report: Assessment | None, device: str) -> str:
    algorithm = result.algorithm + (f" (which ran {result.fallback})" if result.fallback else "")
    lines = [f"Search: {algorithm} on {device}, {result.n_evaluations} subsets by {result.validation}", ""]
    if result.n_screened_out:
        lines.insert(0, f"Screening: {result.n_screened_out} weakly correlated columns were set aside")
    cost = "" if result.cost is None else f", at a cost of {result.cost:g}"
    lines.append(f"Selected {len(result.selected)} of {len(result.mask)} features{cost}:")
    names = [printable(name) for name in result.selected]
    width = max(map(len, names))
    for name, column in zip(names, result.mask.nonzero()[0], strict=True):
        votes = "" if report is None else f"  in {report.masks[:, column].sum()} of {len(report.masks)} folds"
        lines.append(f"  {name:<{width}}{votes}".rstrip())
    unassessed = f"Not scored on unseen rows. The search score, {result.search_score:.4g}, is no estimate."
    return "\n".join([*lines, "", unassessed if report is None else repr(report)])
