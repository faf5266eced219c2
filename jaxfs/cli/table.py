"""The flags that say how to read a table, and the account of what was read."""

import argparse
import re
from typing import Any

import numpy as np
import pandas as pd

from jaxfs._utils.text import printable
from jaxfs.data.features import nominal_columns
from jaxfs.data.target import Target, encode_target
from jaxfs.io import read as reading
from jaxfs.io.column_warnings import warn_of_suspects
from jaxfs.io.formats.catalogues import BUNDLED
from jaxfs.io.formats.source import MAX_CELLS, MAX_COLUMNS, source_of
from jaxfs.objectives.scorers import task_of

COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
_FILE_OPTIONS = (
    "transpose",
    "header",
    "skip_rows",
    "sheet",
    "encoding",
    "decimal",
    "max_cells",
    "max_columns",
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the table").add_argument
    add("table", metavar="TABLE", help=f"a file, openml:ID, or one of: {', '.join(BUNDLED)}")
    add(
        "--target",
        metavar="NAME",
        help="default: the format's own, else target, label or class, else the last",
    )
    add("--task", default="auto", choices=["auto", "classification", "regression"])
    add("--groups", metavar="NAME", help="a column, such as a patient's ID, whose rows are never split")
    add("--drop", **COLUMNS, help="columns to ignore; a name may hold *")
    add("--nominal", **COLUMNS, help="columns of numbers that stand for categories")
    add("--labels", metavar="FILE", help="the target, in order or beside the samples' names")

    add = parser.add_argument_group("the file").add_argument
    add("--transpose", action="store_true", help="it has a row for each feature")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=_rows, default=0, metavar="ROWS", help="so many at the top, or ranges: 1-3,5-5")
    add("--sheet", metavar="NAME", help="of a workbook, or its number; default: the first")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--max-cells", type=int, default=MAX_CELLS, metavar="N", help=f"default: {MAX_CELLS:,}")
    add("--max-columns", type=int, default=MAX_COLUMNS, metavar="N", help=f"default: {MAX_COLUMNS:,}")


def read(arguments: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series, pd.Series | None, Target]:
    """The features, the target's column, the groups, and what the target was taken for."""
    source = source_of(arguments.table, **{name: getattr(arguments, name) for name in _FILE_OPTIONS})
    X, y, groups = reading.read(
        source, arguments.target, arguments.drop, arguments.nominal, arguments.labels, arguments.groups
    )
    try:
        target = encode_target(y, len(y), task_of(arguments.task, arguments.scoring))
    except ValueError as error:
        raise ValueError(f"The target is the column {y.name!r}; --target names another. {error}") from error
    if len(target.classes) > max(10, len(y) / 2):
        raise ValueError(
            f"The target {y.name!r} has {len(target.classes)} different labels in {len(y)} rows, "
            "so it cannot be predicted. Name another with --target."
        )
    warn_of_suspects(X, target, arguments.nominal)
    return X, y, groups, target


def describe(X: pd.DataFrame, y: pd.Series, target: Target) -> str:
    n_nominal, n_gaps = nominal_columns(X).sum(), X.isna().to_numpy().sum()
    if target.classes:
        counts = pd.Series(np.bincount(target.values), target.classes).sort_values(
            ascending=False, kind="stable"
        )
        shown = ", ".join(f"{label} ({count})" for label, count in counts.iloc[:5].items())
        taken_as = f"{len(counts)} classes: {shown}{', ...' if len(counts) > 5 else ''}"
    else:
        taken_as = f"a quantity, from {target.values.min():g} to {target.values.max():g}"
    kinds = f"{X.shape[1] - n_nominal} numeric, {n_nominal} nominal"
    return (
        f"Table:  {len(X)} rows, {X.shape[1]} features ({kinds}), {n_gaps} missing cells\n"
        f"Target: {printable(y.name)}, taken as {printable(taken_as)}"
    )


def _rows(text: str) -> int | list[int]:
    if text.isdecimal():
        return int(text)
    ranges = [re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", part.strip()) for part in text.split(",")]
    if None in ranges:
        raise argparse.ArgumentTypeError(
            f"takes a count, or ranges of rows such as 2-2 or 1-3,5-5, not {text!r}"
        )
    return [row for each in ranges if each for row in range(int(each[1]), int(each[2] or each[1]) + 1)]
