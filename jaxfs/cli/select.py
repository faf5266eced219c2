"""`jaxfs select`: choose a table's columns, and score the choice on rows that the search never saw."""

import argparse
import sys

import numpy as np
import pandas as pd

from jaxfs import CFS, KNN, Assessment, Consistency, FeatureSelector, Result, algorithms
from jaxfs._utils.text import printable
from jaxfs.cli import INTERRUPTED, hardware, output, parser, table
from jaxfs.driver import loops
from jaxfs.driver.limits import resolve_constraints
from jaxfs.io.columns import find_columns
from jaxfs.selection.assessment import OuterFolds

_FILTERS = {"cfs": CFS, "consistency": Consistency}
_TEST_SCORES = ("test_score", "test_score_std", "all_features_score", "all_features_score_std")


def run(arguments: argparse.Namespace) -> int:
    device = hardware.use(arguments.device)
    X, y, groups, target, _weights, _times = table.read(arguments)
    selector = _selector(arguments, X, y)
    outer_folds = OuterFolds(selector, X, y, groups, arguments.outer_cv, random_state=arguments.seed)
    output.claim(arguments.out)
    if not (arguments.json and arguments.quiet):
        print(table.describe(X, y, target), file=sys.stderr if arguments.json else sys.stdout, flush=True)

    result: Result | None
    if arguments.checkpoint or not loops.takes_batches():  # a checkpoint is of the search of all rows alone
        result, choices = selector.fit(X, y, groups).result_, None
    else:
        choices = outer_folds.resampler.select([np.arange(len(X)), *outer_folds.row_sets])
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


def _objective(arguments: argparse.Namespace, y: pd.Series) -> KNN | CFS | Consistency:
    shared = {"task": arguments.task} | ({} if arguments.alpha is None else {"alpha": arguments.alpha})
    knn = KNN(
        arguments.n_neighbors,
        cv=arguments.cv,
        scoring=arguments.scoring,
        scale=None if arguments.scale == "none" else arguments.scale,
        scale_per_fold=arguments.scale_per_fold,
        winsorize=arguments.winsorize,
        memory_budget=arguments.memory_budget and arguments.memory_budget * 2**20,
        pos_label={str(label): label for label in y.unique()}.get(arguments.pos_label, arguments.pos_label),
    )
    if arguments.objective == "knn":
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
