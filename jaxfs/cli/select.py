"""`jaxfs select`: choose a table's columns, and score the choice on rows that the search never saw."""

import argparse
import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from jaxfs import CFS, KNN, Assessment, Consistency, FeatureSelector, Result, algorithms
from jaxfs._utils.text import printable
from jaxfs.cli import INTERRUPTED, hardware, output, parser, table
from jaxfs.data.rows import Sample, weighted_sample
from jaxfs.driver import loops
from jaxfs.driver.limits import resolve_constraints
from jaxfs.io.columns import find_columns
from jaxfs.selection.assessment import OuterFolds

_FILTERS = {"cfs": CFS, "consistency": Consistency}
_TEST_SCORES = ("test_score", "test_score_std", "all_features_score", "all_features_score_std")


def run(arguments: argparse.Namespace) -> int:
    device = hardware.use(arguments.device)
    X, y, groups, target, weights, times = table.read(arguments)
    selector = _selector(arguments, X, y)
    sample, outer_cv = Sample(X, y, groups, weights), arguments.outer_cv
    if times is not None:
        sample, outer_cv = _in_time_order(sample, times), _by_time(outer_cv, "--outer-cv")
    sample, _ = weighted_sample(*sample)
    outer_folds = OuterFolds(selector, *sample, outer_cv, random_state=arguments.seed)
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
    report = None
    try:
        if result.stop_reason != "interrupted":
            if not arguments.quiet:
                print("Searching again inside each outer fold, to score on unseen rows", file=sys.stderr)
            report = outer_folds.assess(choices)
    finally:  # the choice is worth having even if its assessment fails or is interrupted
        summary = _summary(X, y, result, report) | {"device": device}
        print(output.as_json(summary) if arguments.json else _text(result, report, device), flush=True)
        if arguments.out:
            reduced = pd.concat([groups, X.loc[:, result.mask], y], axis=1)
            output.write(arguments.out, summary, reduced, result, report)
    return INTERRUPTED if report is None else 0


def _in_time_order(sample: Sample, times: pd.Series) -> Sample:
    """Rows of the same time are a group, so that no split divides them."""
    if sample.groups is not None:
        raise ValueError("--time and --groups cannot be combined: a split by time divides a group's rows.")
    order = np.argsort(times.to_numpy(), kind="stable")
    return sample._replace(groups=None if times.is_unique else times).take(order)


def _by_time(cv: int | float | str, flag: str) -> TimeSeriesSplit:
    if cv != "auto" and not (isinstance(cv, int) and cv >= 2):
        raise ValueError(f"With --time, {flag} takes a number of folds, at least 2, not {cv}.")
    return TimeSeriesSplit(5 if cv == "auto" else cv)


def _objective(arguments: argparse.Namespace, y: pd.Series) -> KNN | CFS | Consistency:
    shared = {"task": arguments.task} | ({} if arguments.alpha is None else {"alpha": arguments.alpha})
    knn = KNN(
        arguments.n_neighbors,
        cv=arguments.cv,
        scoring=arguments.scoring,
        scale=None if arguments.scale == "none" else arguments.scale or "minmax",
        clip_outliers=bool(arguments.clip_outliers),
        scale_per_fold=arguments.scale_per_fold,
        winsorize=arguments.winsorize,
        memory_budget=arguments.memory_budget and arguments.memory_budget * 2**20,
        pos_label={str(label): label for label in y.unique()}.get(arguments.pos_label, arguments.pos_label),
    )
    if arguments.objective == "knn":
        is_default = arguments.scale is None and arguments.winsorize is None
        knn.clip_outliers = is_default if arguments.clip_outliers is None else arguments.clip_outliers
        knn.cv = knn.cv if arguments.time is None else _by_time(arguments.cv, "--cv")
        return knn.set_params(**shared)
    for name, default in KNN().get_params().items():
        if getattr(knn, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} is for --objective knn, not {arguments.objective}.")
    return _FILTERS[arguments.objective](**shared)


def _selector(arguments: argparse.Namespace, X: pd.DataFrame, y: pd.Series) -> FeatureSelector:
    keep = find_columns(X.columns, arguments.keep, "--keep")
    groups = [find_columns(X.columns, group, "--feature-group") for group in arguments.feature_group] or None
    resolve_constraints(tuple(X.columns), arguments.min_features, arguments.max_features, keep, groups)
    same_named = vars(arguments).keys() & FeatureSelector().get_params()
    return FeatureSelector(**{name: vars(arguments)[name] for name in same_named}).set_params(
        algorithm=algorithms.get(arguments.algorithm)(**parser.settings(arguments.set)),
        objective=_objective(arguments, y),
        keep=keep,
        feature_groups=groups,
        random_state=arguments.seed,
        devices="all" if arguments.device == "all" else None,
        verbose=not arguments.quiet,
    )


def _summary(X: pd.DataFrame, y: pd.Series, result: Result, report: Assessment | None) -> output.Summary:
    return {
        "selected": result.selected,
        "n_rows": len(X),
        "n_features": X.shape[1],
        "target": y.name,
        "task": result.task,
        "scoring": result.scoring if report is None else report.scoring,
        "search_scoring": result.scoring,
        "search_score": result.search_score,
        **{name: getattr(report, name, None) for name in (*_TEST_SCORES, "stability", "verdict", "model")},
        "warnings": [] if report is None else list(report.warnings),
        **{name: getattr(result, name) for name in ("algorithm", "fallback", "n_evaluations", "seed")},
    }


def _text(result: Result, report: Assessment | None, device: str) -> str:
    algorithm = result.algorithm + (f" (which ran {result.fallback})" if result.fallback else "")
    lines = [f"Search: {algorithm} on {device}, {result.n_evaluations} subsets by {result.validation}", ""]
    lines.append(f"Selected {len(result.selected)} of {len(result.mask)} features:")
    names = [printable(name) for name in result.selected]
    width = max(map(len, names))
    for name, column in zip(names, result.mask.nonzero()[0], strict=True):
        votes = "" if report is None else f"  in {report.masks[:, column].sum()} of {len(report.masks)} folds"
        lines.append(f"  {name:<{width}}{votes}".rstrip())
    unassessed = f"Not scored on unseen rows. The search score, {result.search_score:.4g}, is too high."
    return "\n".join([*lines, "", unassessed if report is None else repr(report)])
