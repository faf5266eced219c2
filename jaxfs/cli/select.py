"""`jaxfs select`: choose a table's columns, and score the choice on rows that the search never saw."""

import argparse
import sys
from typing import Any

import pandas as pd

import jaxfs
from jaxfs.assessment import OuterFolds
from jaxfs.cli import hardware, output
from jaxfs.cli.text import printable
from jaxfs.data.features import nominal_columns
from jaxfs.data.read import BUNDLED, find_column

_SEARCH_OPTIONS = (
    "population_size",
    "max_evaluations",
    "n_runs",
    "max_time",
    "patience",
    "min_features",
    "max_features",
)
_FILTERS = {"cfs": jaxfs.CFS, "consistency": jaxfs.Consistency}
_ASSESSED = (
    "test_score",
    "test_score_std",
    "all_features_score",
    "all_features_score_std",
    "stability",
    "verdict",
)


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "select",
        help="choose the columns that predict a table's target",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    columns: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    count: dict[str, Any] = {"type": int, "metavar": "N"}

    add = parser.add_argument_group("the table").add_argument
    add("table", metavar="TABLE", help=f"a CSV, TSV or Parquet file, or one of: {', '.join(BUNDLED)}")
    add("--target", metavar="NAME", help="default: the column named target, label or class, else the last")
    add("--task", default="auto", choices=["auto", "classification", "regression"])
    add("--groups", metavar="NAME", help="a column, such as a patient's ID, whose rows are never split")
    add("--drop", **columns, help="columns to ignore")
    add("--nominal", **columns, help="columns of numbers that stand for categories")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")

    add = parser.add_argument_group("the search").add_argument
    add("--algorithm", default="auto", metavar="NAME", help="`jaxfs algorithms` lists them")
    add("--max-evaluations", **count, help="subsets to try in each run")
    add("--population-size", **count, default=30)
    add("--n-runs", **count, default=1)
    add("--max-time", type=float, metavar="SECONDS", help="for each search")
    add("--patience", **count, help="stop after this many iterations without improvement")
    add("--min-features", **count, default=1)
    add("--max-features", **count)
    add("--keep", **columns, help="columns that every subset holds")
    add("--seed", **count, default=0, help="default: 0")

    add = parser.add_argument_group("the score").add_argument
    add("--objective", default="knn", choices=["knn", *_FILTERS], help="what scores a subset in the search")
    add("--scoring", metavar="NAME", help="default: accuracy, or r2 in regression")
    add("--pos-label", metavar="LABEL", help="the class that precision, recall and their kin are about")
    add("--n-neighbors", **count, default=5)
    add(
        "--cv",
        type=_splits,
        default="auto",
        help="the search's splits: auto, loo, folds, or a share to hold out",
    )
    add(
        "--outer-cv",
        type=_splits,
        default=5,
        metavar="CV",
        help="the splits for the score on unseen rows (default: 5)",
    )

    add = parser.add_argument_group("the machine").add_argument
    add("--device", default="auto", choices=hardware.DEVICES, help="default: a GPU if JAX finds one")
    add("--memory-budget", type=int, metavar="MIB", help="the k-NN's working memory")

    output.add_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    device = hardware.use(arguments.device)
    codes = [*arguments.nominal, *arguments.drop, *filter(None, [arguments.groups])]
    X, y = jaxfs.read_table(arguments.table, arguments.target, nominal=codes, encoding=arguments.encoding)
    groups = X.pop(find_column(X, arguments.groups, "--groups")) if arguments.groups else None
    X = X.drop(columns=[find_column(X, name, "--drop") for name in arguments.drop])
    selector = _selector(arguments, X, y)
    outer_folds = OuterFolds(selector, X, y, groups, arguments.outer_cv, random_state=arguments.seed)
    output.claim(arguments.out)

    result, report = selector.fit(X, y, groups).result_, None
    try:
        if result.stop_reason != "interrupted":
            if not arguments.quiet:
                print("Searching again inside each outer fold, to score on unseen rows", file=sys.stderr)
            report = outer_folds.assess()
    finally:  # the choice is worth having even if its assessment fails or is interrupted
        summary = _summary(X, y, result, report) | {"device": device}
        if arguments.out:
            reduced = pd.concat([groups, X.loc[:, result.mask], y], axis=1)
            output.write(arguments.out, summary, reduced, result, report)
        print(output.as_json(summary) if arguments.json else _text(X, y, result, report, device))
    return output.INTERRUPTED if report is None else 0


def _splits(text: str) -> int | float | str:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def _objective(arguments: argparse.Namespace, X: pd.DataFrame, y: pd.Series) -> Any:
    nominal = [find_column(X, name, "--nominal") for name in arguments.nominal]
    knn = jaxfs.KNN(
        arguments.n_neighbors,
        cv=arguments.cv,
        scoring=arguments.scoring,
        memory_budget=arguments.memory_budget and arguments.memory_budget * 2**20,
        pos_label={str(label): label for label in y.unique()}.get(arguments.pos_label, arguments.pos_label),
    )
    if arguments.objective == "knn":
        return knn.set_params(task=arguments.task, nominal=nominal)
    for name, default in jaxfs.KNN().get_params().items():
        if getattr(knn, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} is for --objective knn, not {arguments.objective}.")
    return _FILTERS[arguments.objective](task=arguments.task, nominal=nominal)


def _selector(arguments: argparse.Namespace, X: pd.DataFrame, y: pd.Series) -> jaxfs.FeatureSelector:
    return jaxfs.FeatureSelector(
        arguments.algorithm,
        _objective(arguments, X, y),
        keep=[find_column(X, name, "--keep") for name in arguments.keep],
        random_state=arguments.seed,
        devices="all" if arguments.device == "all" else None,
        verbose=not arguments.quiet,
        **{name: getattr(arguments, name) for name in _SEARCH_OPTIONS},
    )


def _summary(
    X: pd.DataFrame, y: pd.Series, result: jaxfs.Result, report: jaxfs.Assessment | None
) -> dict[str, Any]:
    return {
        "selected": result.selected,
        "n_rows": len(X),
        "n_features": X.shape[1],
        "target": y.name,
        "task": result.task,
        "scoring": result.scoring if report is None else report.scoring,
        "search_scoring": result.scoring,
        "search_score": result.search_score,
        **{name: getattr(report, name, None) for name in _ASSESSED},
        "algorithm": result.algorithm,
        "n_evaluations": result.n_evaluations,
        "seed": result.seed,
    }


def _text(
    X: pd.DataFrame, y: pd.Series, result: jaxfs.Result, report: jaxfs.Assessment | None, device: str
) -> str:
    n_nominal, n_gaps = nominal_columns(X).sum(), X.isna().to_numpy().sum()
    target = f"{y.nunique()} classes" if result.task == "classification" else "a quantity"
    lines = [
        f"Table:  {len(X)} rows, {X.shape[1]} features ({n_nominal} of text), {n_gaps} missing cells",
        f"Target: {printable(y.name)}, {target}",
        f"Search: {result.algorithm} on {device}, {result.n_evaluations} subsets by {result.validation}",
        "",
        f"Selected {len(result.selected)} of {X.shape[1]} features:",
    ]
    names = [printable(name) for name in result.selected]
    width = max(map(len, names))
    for name, column in zip(names, result.mask.nonzero()[0], strict=True):
        votes = "" if report is None else f"  in {report.masks[:, column].sum()} of {len(report.masks)} folds"
        lines.append(f"  {name:<{width}}{votes}".rstrip())
    unassessed = f"Not scored on unseen rows. The search score, {result.search_score:.4g}, is too high."
    return "\n".join([*lines, "", unassessed if report is None else repr(report)])
