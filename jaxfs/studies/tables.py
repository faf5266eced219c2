"""A study's tables: where they are found, and what they hold."""

import glob
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from jaxfs._utils.identity import digest, hash_of_rows
from jaxfs.core.checks import check_count, listing
from jaxfs.data.dataset import Dataset
from jaxfs.data.frames import as_frame
from jaxfs.data.safeguards import Safeguards
from jaxfs.data.target import REGRESSION, Target, are_labels
from jaxfs.io.columns import matching
from jaxfs.io.costs import read_costs
from jaxfs.io.formats.catalogues import BUNDLED
from jaxfs.io.formats.source import source_of
from jaxfs.io.misreads import warn_of_misreads
from jaxfs.io.read import as_names, check_unweighted, read
from jaxfs.objectives.base import Objective
from jaxfs.objectives.scorers import task_of
from jaxfs.studies.entries import as_entry

_OF_FILE = ("transpose", "header", "skip_rows", "sheet", "encoding", "decimal", "max_cells", "max_columns")
_OF_READING = ("file", "openml", "target", "event", "drop", "nominal", "labels", "weights", *_OF_FILE)
_OF_USE = ("task", "scoring", "pos_label", "train_rows")
_OF_COSTS = ("feature_costs", "max_cost")
_NAMING, _NAMING_MANY = ("event", "groups", "encoding"), ("target", "drop", "nominal")
_KEYS = ("name", "X", "y", "groups", "source", "note", *_OF_READING, *_OF_USE, *_OF_COSTS)


class MissingTable(Exception):
    """It says where to get the table."""


class TableEntry(NamedTuple):
    """A table as the study lists it."""

    name: str
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class StudyTable:
    name: str
    dataset: Dataset
    scoring: str | None = None
    positive: int | None = None  # the position of the class that sensitivity is about
    train_rows: int | None = None  # so many at the top are its own training part
    remarks: dict[str, str] = field(default_factory=dict)  # for the report
    costs: dict[str, Any] = field(default_factory=dict)  # `feature_costs` and `max_cost`, if it has them

    @cached_property
    def hash(self) -> str:
        """Of the content, so that the same table in another place or format is the same."""
        dataset, target = self.dataset, self.dataset.target
        groups = np.zeros(0) if dataset.groups is None else dataset.groups
        content = hash_of_rows(dataset.X), target.values, list(map(str, target.classes)), groups
        return digest(
            dataset.names, dataset.nominal, *content, *([] if target.events is None else [target.events])
        )

    def adapt(self, objective: Objective) -> Any:
        """As the user gave it, with the table's own task, score and positive class."""
        given, target = objective.given, self.dataset.target
        positive = None if self.positive is None else target.labels.tolist()[self.positive]
        settled = {"task": target.task, "scoring": self.scoring, "pos_label": positive}
        own = given.get_params(deep=False) if isinstance(given, BaseEstimator) else {}
        if callable(self.scoring or own.get("scoring")):  # which has its own positive class
            del settled["pos_label"]
        options = {name: value for name, value in settled.items() if value is not None and name in own}
        return clone(given).set_params(**options) if options else given

    def for_objective(self, objective: Objective) -> Dataset:
        """With the objective's nominal columns, and with classes as `adapt` names them."""
        dataset, target = self.dataset, self.dataset.target
        dataset = dataset if objective.nominal is None else dataset.with_table(dataset.X, objective.nominal)
        return dataset.with_target(replace(target, classes=tuple(target.labels.tolist())))


def read_table_entry(entry: object) -> TableEntry:
    options = as_entry("tables", entry, _KEYS)
    name = options.pop("name")
    if not isinstance(name, str | Path) or not str(name):
        example = '{"name": "mine", "X": X, "y": y}'
        raise ValueError(f"A table is a name, or a dict such as {example}, not {name!r}.")
    if "X" in options and (ignored := [key for key in _OF_READING if key in options]):
        raise ValueError(f"The table {name!r} is given as X and y, so {ignored[0]} does not apply.")
    for key in options.keys() & {*_NAMING, *_NAMING_MANY} if "X" not in options else ():
        many = key in _NAMING_MANY and isinstance(options[key], list | tuple)
        if not all(isinstance(each, str) for each in (options[key] if many else [options[key]])):
            raise ValueError(f"In the table {name!r}, {key} takes text in quotes, not {options[key]!r}.")
    return TableEntry(str(name), options)


def load_table(entry: TableEntry, folder: Path, objective: Objective, safeguards: bool) -> StudyTable:
    options = entry.options
    if "X" in options:
        X, y, groups, origin = as_frame(options["X"]), options.get("y"), options.get("groups"), "Python"
        warn_of_misreads(X)
    else:
        X, y, groups, origin = _read(entry, folder)
    scoring = options.get("scoring")
    task = options.get("task", objective.task)
    if task == "auto" and "X" not in options and "event" not in options and isinstance(y, pd.DataFrame):
        task = task if are_labels(y) else REGRESSION
    task = task_of(task, scoring, objective.scoring)
    named = [name for each in as_names(options.get("nominal", ())) for name in matching(X.columns, each)]
    dataset = Safeguards(safeguards, task, named=named).applied(Dataset.of(X, y, groups, task=task))
    train_rows = options.get("train_rows")
    if train_rows is not None and check_count("train_rows", train_rows) >= len(X):
        raise ValueError(f"train_rows is {train_rows}, which leaves none of the {len(X)} rows to test on.")
    remarks = {"read from": origin} | {key: str(options[key]) for key in ("source", "note") if key in options}
    label, findings = options.get("pos_label", objective.pos_label), dataset.findings
    positive = _positive(findings.pos_label if label is None else label, dataset.target)
    scoring = scoring or (findings.scoring if objective.scoring is None else None)
    costs = {key: options[key] for key in _OF_COSTS if options.get(key) is not None}
    if isinstance(file := costs.get("feature_costs"), str | Path):
        costs["feature_costs"] = read_costs(folder / file)
    return StudyTable(entry.name, dataset, scoring, positive, train_rows, remarks, costs)


def _read(
    entry: TableEntry, folder: Path
) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame, pd.Series | None, str]:
    options, path = entry.options, _locate(entry, folder)
    source = source_of(path, **{key: options[key] for key in _OF_FILE if key in options})
    drop, nominal = (as_names(options.get(key, ())) for key in ("drop", "nominal"))
    labels = folder / str(options["labels"]) if "labels" in options else None
    try:
        table = read(
            source,
            options.get("target"),
            drop,
            nominal,
            labels,
            options.get("groups"),
            event=options.get("event"),
        )
    except ValueError as error:
        if isinstance(error.__cause__, OSError) and str(path).startswith("openml:"):
            raise MissingTable(f"{_where(entry)} OpenML did not answer: {error.__cause__}") from error
        raise
    warn_of_misreads(table.X)
    if options.get("weights") is not False:
        check_unweighted(
            table.weights, source, "A study cannot use them. Set weights = false for this table."
        )
    return table.X, table.y, table.groups, source.name


def _locate(entry: TableEntry, folder: Path) -> Path | str:
    """In the folder, then in its tables/, then among the bundled tables, then on OpenML."""
    name = str(entry.options.get("file", entry.name))
    for place in folder / name, folder / "tables" / name:
        files = [place] if place.is_file() else sorted(place.parent.glob(f"{glob.escape(place.name)}.*"))
        files = [file for file in files if file.is_file() and file.suffix not in {".toml", ".py", ".names"}]
        if len(files) > 1:
            raise ValueError(f"It could be {listing([file.name for file in files])}. Say which with file.")
        if files:
            return files[0]
    if name in BUNDLED or name.startswith("openml:"):
        return name
    if "openml" in entry.options:
        return f"openml:{check_count('openml', entry.options['openml'])}"
    raise MissingTable(_where(entry))


def _where(entry: TableEntry) -> str:
    name, source = entry.options.get("file", entry.name), entry.options.get("source")
    file = name if Path(str(name)).suffix else f"{name}.csv"
    if source is None:
        return f"There is no {file}."
    return f"Get it from {source}, and put it in the data folder as {file}."


def _positive(label: object, target: Target) -> int | None:
    """Unless one is named, the larger of two labels. More than two classes are averaged."""
    if label is None or not target.classes:
        return 1 if len(target.classes) == 2 else None
    if label in target.classes:
        return target.classes.index(label)
    spellings = list(map(str, target.classes))
    if str(label) not in spellings:
        raise ValueError(f"pos_label is {label!r}, but the classes are {listing(spellings)}.")
    return spellings.index(str(label))
