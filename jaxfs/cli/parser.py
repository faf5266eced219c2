"""The commands and their flags. Nothing heavy is imported here, so help and usage errors come at once."""

import argparse
import ast
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import jaxfs
from jaxfs._utils.row_ranges import parse_rows
from jaxfs._utils.text import one_line
from jaxfs.pyccea import NAMES

# As in `jaxfs.io`, which imports pandas. A test compares them.
BUNDLED = ("breast_cancer", "wine", "digits", "iris", "diabetes", "synthetic")
MAX_CELLS, MAX_COLUMNS = 250_000_000, 1_000_000

_DEVICES = ("auto", "cpu", "gpu", "all")
_COUNT: dict = {"type": int, "metavar": "N"}
_COLUMNS: dict = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
_GROUPS: dict = _COLUMNS | {"action": "append"}
_SETTINGS: dict = _COLUMNS | {"metavar": "NAME=VALUE"}
_TYPES: dict = _COLUMNS | {"metavar": "TYPE"}
_TIMES: dict = _COLUMNS | {"type": float, "metavar": "TIME"}


_EXAMPLES = {
    "select": [
        "jaxfs select breast_cancer --out result",
        "jaxfs select patients.csv --target diagnosis --groups patient_id --out result",
        "jaxfs select demand.csv --target demand --time day --objective linear",
    ],
    "predict": ["jaxfs predict result new_patients.csv > predictions.csv"],
    "score": ["jaxfs score result other_hospital.csv"],
    "study": [
        "jaxfs study demo --quick --out demo",
        "jaxfs study rivals --add my_module:my_algorithm --out rivals",
    ],
    "report": ["jaxfs report demo"],
    "pyccea": ["jaxfs pyccea dataloader.toml ccfsrfg.toml --algorithm ccfsrfg1 --table table.csv"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {one_line(message)} (see {self.prog} --help)\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """In the result, `run` is the import path of the command's function."""
    first_examples = [_EXAMPLES[name][0] for name in ("select", "predict", "study")]
    parser = _Parser(prog="jaxfs", **_help(str(jaxfs.__doc__), first_examples))
    parser.add_argument("--version", action="version", version=jaxfs.__version__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, run: str, purpose: str) -> _Parser:
        described = _help(f"{purpose[0].upper()}{purpose[1:]}.", _EXAMPLES.get(name, []))
        subparser = commands.add_parser(name, help=purpose, **described)
        subparser.set_defaults(run=f"jaxfs.cli.{run}")
        return subparser

    _select(command("select", "select:run", "choose a table's columns, and score the choice on unseen rows"))
    _predict(command("predict", "predict:run", "print a stored model's predictions for a table, as CSV"))
    _score(
        command("score", "predict:score", "score a stored model on a table of new rows with their targets")
    )
    _study(command("study", "study:run", "run or resume many algorithms on many tables, and write a report"))
    report = command("report", "study:report", "write a study's report again, from what its folder holds")
    report.add_argument("folder", type=Path, metavar="DIR")
    _pyccea(command("pyccea", "pyccea:run", "run an experiment from PyCCEA's two TOML files"))
    command("algorithms", "algorithms:run", "list the algorithms, with their default settings")
    return parser.parse_args(argv)


def _help(purpose: str, examples: list[str]) -> dict[str, Any]:
    text = "\n  ".join([textwrap.fill(purpose, 78) + "\n\nexamples:" * bool(examples), *examples])
    return {
        "description": text,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def settings(texts: Iterable[str]) -> dict[str, object]:
    """From the NAME=VALUE pairs of --set."""
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {text!r}.")
        try:
            found[name] = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            found[name] = value
    return found


def _select(parser: _Parser) -> None:
    parser.usage = "%(prog)s TABLE [--target NAME] [--out DIR] [other flags]"
    add = parser.add_argument_group("common flags").add_argument
    add("table", metavar="TABLE", help=f"a file, openml:ID, or one of: {', '.join(BUNDLED)}")
    add("--target", metavar="NAME", help="the column to predict; default: target, label, class, or the last")
    add("--out", type=Path, metavar="DIR", help="write the report and the model to a new or empty folder")
    add("--groups", metavar="NAME", help="a column, such as a patient's ID, whose rows stay in one fold")
    in_time = "test on later rows: a column of numbers or dates, or with no name, the file's order"
    add("--time", nargs="?", const="", metavar="NAME", help=in_time)
    add("--drop", **_COLUMNS, help="columns to ignore; a name may hold *")
    add("--keep", **_COLUMNS, help="columns that must be chosen")
    add("--max-features", **_COUNT, help="the most columns to choose")
    objectives = ["kernel", "knn", "linear", "naive-bayes", "boosting", "cfs", "consistency"]
    kinds = f"the model to select for: {', '.join(objectives)}"
    by_default = "default: kernel, but linear with --event, and knn with --algorithm"
    add("--objective", choices=objectives, metavar="NAME", help=f"{kinds}; {by_default}")

    add = parser.add_argument_group("the table").add_argument
    add("--targets", **_COLUMNS, help="several regression targets, or labels of 0 and 1; a name may hold *")
    add(
        "--event",
        metavar="NAME",
        help="for survival: 1 where --target is the time of an event, 0 if censored; NAME=2 names the code",
    )
    add(
        "--task",
        default="auto",
        choices=["auto", "classification", "regression", "survival", "multilabel"],
        help="default: told from the target's values",
    )
    add("--weights", metavar="NAME", help="a column of the rows' weights; default: an ARFF file's own")
    add("--nominal", **_COLUMNS, help="columns of numbers that stand for categories")
    add(
        "--labels",
        metavar="FILE",
        help="a separate file with the target, in the rows' order or by sample name",
    )
    as_it_is = "take the table as it is: leave in IDs, and do not look for rows that belong together"
    add("--no-safeguards", dest="safeguards", action="store_false", help=as_it_is)

    _file(parser)

    add = parser.add_argument_group("the search").add_argument
    add("--algorithm", default="auto", metavar="NAME", help="`jaxfs algorithms` lists them")
    add("--set", **_SETTINGS, help="settings of the algorithm")
    add("--max-evaluations", **_COUNT, help="subsets to try in each run")
    add("--population-size", **_COUNT, default=30, help="subsets in a generation; default: 30")
    add("--n-runs", **_COUNT, default=1, help="independent searches, of which the best is kept")
    add("--max-time", type=float, metavar="SECONDS", help="the time limit of each search")
    add("--patience", **_COUNT, help="stop after this many iterations without improvement")
    add("--min-features", **_COUNT, default=1, help="the fewest columns to choose")
    add("--feature-group", **_GROUPS, help="columns that enter and leave together")
    add(
        "--feature-costs",
        metavar="FILE",
        help=(
            "a table of each feature's name and cost; those with the same text in a third column, sensor, "
            "share it"
        ),
    )
    add("--max-cost", type=float, metavar="COST", help="the most that a subset may cost")
    point = "keep another subset of the Pareto front: knee, a number of columns, or cost=COST"
    add("--choose", dest="choice", type=_choice, metavar="POINT", help=point)
    never_twice = "whether to move a repeated subset to a new one; default: only for auto and memetic"
    add("--avoid-repeats", action=argparse.BooleanOptionalAction, help=never_twice)
    add("--checkpoint", metavar="FILE", help="resume the search of all rows from here, and keep it here")
    add("--seed", **_COUNT, default=0, help="default: 0")

    add = parser.add_argument_group("the score").add_argument
    add(
        "--scoring",
        metavar="NAME",
        help="default: accuracy, or balanced_accuracy if one class has 80%% of the rows; r2 in regression; "
        "concordance in survival",
    )
    add("--pos-label", metavar="LABEL", help="the positive class of scores such as precision and recall")
    add("--alpha", type=float, help="the error's weight against the size (default: 0.99; 1 for a filter)")
    add("--penalty", type=float, help="the ridge penalty of linear or kernel")
    add("--n-neighbors", **_COUNT, nargs="+", help="default: 5; of several, each subset takes its best")
    add("--metric", choices=["euclidean", "manhattan"], help="of knn; default: euclidean")
    add("--neighbor-weights", choices=["uniform", "distance"], help="of knn; default: uniform")
    add("--scale", choices=["minmax", "standard", "none"], help="default: minmax, with outliers clipped")
    add("--scale-per-fold", action="store_true", help="fit the scaling on each training fold of the search")
    add("--winsorize", type=float, nargs=2, metavar=("LOW", "HIGH"), help="quantiles to clip numbers to")
    clipping = "whether knn clips extreme numbers, and linear takes them as missing"
    add("--clip-outliers", action=argparse.BooleanOptionalAction, help=clipping)
    cv: dict = {"type": _splits, "metavar": "CV"}
    add("--cv", **cv, default="auto", help="the search's splits: auto, loo, folds, or a share to hold out")
    add("--outer-cv", **cv, default=5, help="the splits for the score on unseen rows (default: 5)")
    add(
        "--gap",
        **_COUNT,
        default=0,
        help="with --time: times to leave out before each outer fold's test rows",
    )
    add("--test-size", **_COUNT, help="with --time: the times that each outer fold tests on")
    add("--times", **_TIMES, help="with --event: when the report checks the risks; default: the median time")
    add(
        "--n-permutations",
        **_COUNT,
        default=0,
        help="repeat everything on this many shuffled targets, for a p-value",
    )

    add = parser.add_argument_group("the machine").add_argument
    add("--device", default="auto", choices=_DEVICES, help="default: a GPU if JAX finds one")
    add("--memory-budget", type=int, metavar="MIB", help="working memory, for kernel, knn and linear")
    add("--n-jobs", **_COUNT, help="processes for boosting's fits; default: one a core, up to 8")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, for permutations and boosting's fits")
    _output(parser, model=True)


def _predict(parser: _Parser) -> None:
    add = _stored_model(parser)
    add("--times", **_TIMES, help="in survival: add the chance of the event by each of these times")
    add(
        "--row-labels",
        metavar="NAME",
        help="a column to print beside the predictions; default: the rows' own",
    )
    add(
        "--verbatim",
        action="store_true",
        help="do not escape labels that a spreadsheet would run as formulas",
    )
    _file(parser)


def _score(parser: _Parser) -> None:
    add = _stored_model(parser)
    add("--target", "--targets", **_COLUMNS, help="default: named as in training")
    add("--event", metavar="NAME", help="in survival, with --target: the column of the events, or NAME=CODE")
    add("--groups", metavar="NAME", help="a column, such as a patient's ID; default: as in training")
    add("--time", metavar="NAME", help="a column that orders a series; default: as in training")
    add("--weights", metavar="NAME", help="a column of the rows' weights")
    add("--scoring", metavar="NAME", help="default: that of the selection")
    add("--times", **_TIMES, help="in survival: compare the predicted and the observed risks by these times")
    add("--json", action="store_true", help="print one JSON object and nothing else on standard output")
    _file(parser)


def _stored_model(parser: _Parser) -> Callable[..., object]:
    parser.usage = "%(prog)s DIR TABLE [flags]"
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="what `jaxfs select --out` wrote")
    add("table", metavar="TABLE", help="a file with the chosen columns, in any order; others are ignored")
    add("--trust", **_TYPES, help="types to allow in a model that was saved from Python")
    return add


def _file(parser: _Parser) -> None:
    add = parser.add_argument_group("the file").add_argument
    add("--transpose", action="store_true", help="the file has a row for each feature")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add(
        "--skip-rows",
        type=_rows,
        default=0,
        metavar="ROWS",
        help="a number of rows at the top, or ranges: 1-3,5-5",
    )
    add("--sheet", metavar="NAME", help="of a workbook, or its number; default: the one that holds a table")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--max-cells", **_COUNT, default=MAX_CELLS, help=f"default: {MAX_CELLS:,}")
    add("--max-columns", **_COUNT, default=MAX_COLUMNS, help=f"default: {MAX_COLUMNS:,}")


def _study(parser: _Parser) -> None:
    presets = sorted(path.stem for path in Path(jaxfs.__file__).parent.glob("studies/presets/*.toml"))
    parser.usage = "%(prog)s STUDY --out DIR [other flags]"
    add = parser.add_argument
    add("study", metavar="STUDY", help=f"a TOML file, or one of: {', '.join(presets)}")
    add("--data", type=Path, metavar="DIR", help="the tables' folder (default: that of the study's file)")
    add("--out", type=Path, metavar="DIR", required=True, help="a new folder, or this study's own")
    add("--add", **_COLUMNS, help="further algorithms, such as your own: my_module:my_algorithm")
    add("--quick", action="store_true", help="run the study's small size")
    add("--set", **_SETTINGS, help="keys of the study, such as n_runs=5")
    add("--redo", action="store_true", help="set aside results of other tables, settings or code")
    add("--device", default="all", choices=_DEVICES, help="default: all devices that JAX finds")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, whose workers then run the study")
    add("--quiet", action="store_true", help="show no progress")


def _pyccea(parser: _Parser) -> None:
    add = parser.add_argument
    add("data_config", metavar="DATA.toml", help="how to split and scale")
    add("algorithm_config", metavar="ALGORITHM.toml", help="how to search")
    add("--algorithm", required=True, metavar="NAME", help=f"one of: {', '.join(NAMES)}")
    add("--table", required=True, metavar="FILE", help="CSV, Parquet, or the name of one of PyCCEA's tables")
    add("--target", metavar="NAME", help="default: the column named label, target or class, else the last")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="of the table; default: UTF-8")
    add("--seed", **_COUNT, default=0, help="for a file that has no seed; default: 0")
    add("--device", default="auto", choices=_DEVICES, help="default: a GPU if JAX finds one")
    _output(parser)


def _output(parser: _Parser, *, model: bool = False) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object and nothing else on standard output")
    if model:
        add("--store-rows", action="store_true", help="write the model even if it holds rows, as knn's does")
    else:
        add("--out", type=Path, metavar="DIR", help="write the results to a new or empty folder")
    add("--quiet", action="store_true", help="show no progress")


def _splits(text: str) -> int | float | str:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def _choice(text: str) -> str | int | dict[str, float]:
    kind, _, number = text.rpartition("=")
    with suppress(ValueError):
        return (
            text
            if text == "knee"
            else {"cost": float(number)}
            if kind == "cost"
            else int(text.removeprefix("size="))
        )
    raise argparse.ArgumentTypeError(f"takes knee, a number of columns, or cost=COST, not {text!r}")


def _rows(text: str) -> int | list[int]:
    try:
        return parse_rows(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).removeprefix("--skip-rows ").rstrip(".")) from error
