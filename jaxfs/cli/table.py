"""Reading a table as the flags say, and the account of what was read."""

import argparse
from dataclasses import fields
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfs._utils.text import printable
from jaxfs.core.checks import listing
from jaxfs.data.dataset import Dataset
from jaxfs.data.features import nominal_columns
from jaxfs.data.safeguards import Safeguards
from jaxfs.data.sparse import is_sparse, sparse_columns
from jaxfs.data.target import REGRESSION, are_labels, encode_target
from jaxfs.driver.checkpoint import begun_with
from jaxfs.driver.job import SearchOptions
from jaxfs.io import read as reading
from jaxfs.io.columns import find_columns, matching
from jaxfs.io.formats.source import Source, source_of
from jaxfs.io.misreads import warn_of_misreads
from jaxfs.objectives.scorers import task_of


class Table(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    dataset: Dataset  # sorted by any time, and without rows of weight zero


def read(arguments: argparse.Namespace) -> Table:
    if arguments.targets and arguments.target is not None:
        raise ValueError("Give either --target or --targets.")
    source = source_of(arguments.table, **file_options(arguments))
    columns = arguments.targets or arguments.target, arguments.drop, arguments.nominal
    aside = arguments.groups, arguments.weights, arguments.time, arguments.event
    X, y, groups, weights, times = reading.read(source, *columns, arguments.labels, *aside)
    task = (
        REGRESSION
        if y.ndim > 1 and arguments.event is None and arguments.task == "auto" and not are_labels(y)
        else arguments.task
    )
    task = task_of(task, arguments.scoring)
    try:
        dataset = Dataset.of(X, y, groups, weights, time=times, task=task)
    except ValueError as error:  # the reader has checked the other columns
        raise ValueError(
            f"The target is the column {name_of(y)!r}; --target names another. {error}"
        ) from error
    target = dataset.target
    if len(target.classes) > max(10, len(y) / 2):
        cause = f"The target {name_of(y)!r} has {len(target.classes)} different labels in {len(y)} rows"
        raise ValueError(f"{cause}, so it cannot be predicted. Name another with --target.")
    warn_of_misreads(X)
    keep = find_columns(X.columns, arguments.keep, "--keep")
    named, nominal = (
        [name for each in names for name in matching(X.columns, each)]
        for names in (chain(*arguments.feature_group), arguments.nominal)
    )
    acts = arguments.safeguards and begun_with(SearchOptions(checkpoint=arguments.checkpoint)).get(
        "safeguards", True
    )
    return Table(X, y, groups, Safeguards(acts, task, keep, named, nominal).applied(dataset))


def file_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags that describe the file."""
    same_named = vars(arguments).keys() & {field.name for field in fields(Source)}
    return {name: vars(arguments)[name] for name in same_named}


def name_of(y: pd.Series | pd.DataFrame) -> object:
    return y.name if isinstance(y, pd.Series) else listing(y.columns, 10, str)


def describe(X: pd.DataFrame, y: pd.Series | pd.DataFrame, dataset: Dataset) -> str:
    """Of all the rows that were read, whatever their weights."""
    target = dataset.target if dataset.kept is None else encode_target(y, len(y), dataset.target.task)
    stored, n_nominal = is_sparse(X), nominal_columns(X).sum()
    n_missing = X.loc[:, ~stored].isna().to_numpy().sum(dtype=int)
    n_missing += sum(np.isnan(each.sp_values).sum() for each in sparse_columns(X, stored))
    if target.classes:
        counts = pd.Series(np.bincount(target.values), target.classes)
        largest = counts.sort_values(ascending=False, kind="stable").iloc[:5]
        shown = ", ".join(f"{label} ({count})" for label, count in largest.items())
        taken_as = f"{len(counts)} classes: {shown}{', ...' if len(counts) > 5 else ''}"
    elif target.events is not None:
        taken_as = f"survival, with {target.events.sum()} events and {(~target.events).sum()} censored times"
    elif target.is_multilabel:
        taken_as = (
            f"{target.values.shape[1]} labels, of which a row has {target.values.sum(axis=1).mean():.2f}"
        )
    elif target.values.ndim > 1:
        taken_as = f"{target.values.shape[1]} regression targets"
    else:
        taken_as = f"a regression target, from {target.values.min():g} to {target.values.max():g}"
    kinds = f"{X.shape[1] - n_nominal} numeric, {n_nominal} nominal"
    table = f"Table:  {len(X)} rows, {X.shape[1]} features ({kinds}), {n_missing} missing cells"
    return f"{table}\nTarget: {printable(name_of(y))}, taken as {printable(taken_as)}"
