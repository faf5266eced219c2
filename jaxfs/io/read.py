"""A file in any format to its features, its target, and the columns that are set aside."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxfs._utils.text import warn
from jaxfs.core.checks import listing
from jaxfs.data.features import holds_numbers
from jaxfs.data.rows import as_times
from jaxfs.data.sparse import with_dense
from jaxfs.data.target import are_labels
from jaxfs.data.totals import check_no_totals
from jaxfs.data.written_numbers import LeavingOut
from jaxfs.io import formats
from jaxfs.io.cells import as_fit_reads, dropping, with_tidy_text
from jaxfs.io.columns import (
    TARGET_NAMES,
    default_target,
    find_column,
    find_columns,
    matching,
    transposed,
    with_names,
)
from jaxfs.io.formats.source import Loaded, Source, source_of
from jaxfs.io.labels import Labels
from jaxfs.io.row_facts import as_events, as_weights

Names = str | Iterable[str]
File = str | os.PathLike[str]


class Columns(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame  # several targets, or events and times
    groups: pd.Series | None
    weights: pd.Series | None
    times: pd.Series | None


def check_unweighted(weights: pd.Series | None, source: Source, remedy: str) -> None:
    """For a caller that cannot use the weights that a file gives its rows."""
    if weights is not None and weights.nunique() > 1:
        raise ValueError(f"{source.name} gives its rows unequal weights. {remedy}")


def read(
    source: Source,
    target: Names | None,
    drop: list[str],
    nominal: list[str],
    labels: File | None = None,
    groups: str | None = None,
    weights: str | None = None,
    time: str | None = None,
    event: str | None = None,
) -> Columns:
    """`groups`, `weights` and `time` name columns to set aside. A `time` of "" is the file's order."""
    source = replace(source, codes=[*nominal, *filter(None, [groups])])
    given = None if labels is None else Labels(_labels_source(labels, source))
    source = replace(source, names_samples=bool(given and given.name_samples))
    loaded, drop = read_turned(source, drop)
    frame, y, leaving_out = loaded.frame, None, _leaving_out(loaded, source)
    if given and not (isinstance(target, str | None) and event is None):
        raise ValueError("--labels gives one target. Several targets, and events, must be in the table.")
    event, event_code = _event_and_code(frame.columns, event)
    declared = [name for name in loaded.targets if not any(matching([name], each) for each in drop)]
    if target is None and event is None and not given and len(declared) > 1 and are_labels(frame[declared]):
        target = declared
    target, others = _targets(frame.columns, target, event, drop)
    if given and given.name_samples:
        if frame.index.dtype.kind in "iu":  # row numbers, so the first column must name the samples
            frame, drop = frame.set_axis(frame.iloc[:, 0]), [*drop, frame.columns[0]]
        y = given.of_samples(frame.index, target)
    elif given:
        y = given.in_order(frame.index)
    flags = {"--groups": groups, "--weights": weights, "--time": time or None}
    aside = {flag: find_column(frame.columns, each, flag) for flag, each in flags.items() if each is not None}
    dropped = find_columns(frame.columns, drop, "--drop")
    if y is None:
        name = target_name(loaded, target, [*dropped, *aside.values()], source)
    else:
        name, dropped = None, [*dropped, *loaded.targets]
        nominal = [each for each in nominal if matching(frame.columns, each) or not matching([y.name], each)]
    for flag in (flag for flag in aside if aside[flag] in {name, *others}):
        raise ValueError(f"Column {aside[flag]!r} cannot be both the target and the {flag[2:]}.")
    codes = find_columns(frame.columns, nominal, "--nominal")
    frame = frame.drop(columns=list({*dropped, *loaded.not_features} - {name, *others, *aside.values()}))
    frame = with_dense(frame, [name, *others, *aside.values(), *codes])
    frame = _tidy(_as_codes(frame, codes), [*codes, aside.get("--groups", "")], loaded, source)
    y = frame[name] if y is None else y
    known = np.flatnonzero(y.notna().to_numpy() & frame[others].notna().all(axis=1))
    is_guess = target is None and name is not None and name not in loaded.targets
    if is_guess and 0 < 2 * len(known) < len(y) and str(name).casefold() not in TARGET_NAMES:
        raise ValueError(f"The last column, {name!r}, is empty in most rows. Name the target with --target.")
    for other in [None, *others] if len(known) < len(y) else []:
        has_value = _has_a_target(frame, y if other is None else frame[other])
        frame, y = frame[has_value], y[has_value]
    if y.dtype.kind == "f" and (y.abs() < 2**53).all() and (y % 1 == 0).all():
        y = y.astype(int)  # a blank row or cell makes floats of whole numbers
    X = frame.drop(columns=[*aside.values(), *others, *filter(None, [name])])
    if not X.shape[1]:
        raise ValueError(f"{source.name} has no column to select from, beside the target {y.name!r}.")
    check_no_totals(pd.concat([y, X.iloc[:, :20]], axis=1), lambda position: leaving_out(known[position]))
    target_codes = [name for each in source.codes for name in matching([y.name], each)]
    X, y = as_fit_reads(X, codes), as_fit_reads(y.to_frame(), target_codes).iloc[:, 0]
    row_groups, row_weights, times = (frame[aside[flag]] if flag in aside else None for flag in flags)
    if loaded.weights is not None and row_weights is not None:
        warn([f"--weights replaces the weights that {source.name} gives its rows."])
    elif loaded.weights is not None:
        row_weights = loaded.weights.iloc[known].set_axis(X.index)
    row_weights = None if row_weights is None else as_weights(row_weights)
    times = pd.Series(range(len(X)), X.index) if time == "" else times
    targets = frame[[name, *others]] if others else y
    if event is not None:
        targets = pd.concat([as_events(frame[others[0]], event_code), y], axis=1)
    return Columns(X, targets.copy(), row_groups, row_weights, None if times is None else as_times(times))


def _event_and_code(columns: pd.Index, event: str | None) -> tuple[str | None, str | None]:
    """The column of the events, and the value that marks one if it is given, as in "status=2"."""
    if event is None or "=" not in event or matching(columns, event):
        return event, None
    name, _, code = event.rpartition("=")
    return name, code


def _targets(
    columns: pd.Index, wanted: Names | None, event: str | None, drop: list[str]
) -> tuple[str | None, list[str]]:
    """The first target, and the other columns that y is made of."""
    names: list[Any] = [wanted]
    if not isinstance(wanted, str | None):
        named, dropped = list(wanted), find_columns(columns, drop, "--drop")
        names = [
            name for name in find_columns(columns, named, "--targets") if name in named or name not in dropped
        ]
    if event is not None:
        if len(names) != 1 or names[0] is None:
            raise ValueError("With --event, name the one column of the times with --target.")
        if (event := find_column(columns, event, "--event")) == find_column(columns, names[0], "target"):
            raise ValueError(f"Column {event!r} cannot be both the times and the events.")
        return names[0], [event]
    if not names:
        raise ValueError("The list of targets is empty.")
    return names[0], list(dict.fromkeys(map(str, names)))[1:]


def read_turned(source: Source, drop: list[str]) -> tuple[Loaded, list[str]]:
    """With a column for each feature, and what is left of `drop`."""
    loaded = read_frame(source)
    return _transpose(loaded, drop, source) if source.transpose and not loaded.is_turned else (loaded, drop)


def read_features(loaded: Loaded, codes: list[str], source: Source) -> pd.DataFrame:
    """All its columns, tidy."""
    return _tidy(_as_codes(with_dense(loaded.frame, codes), codes), codes, loaded, source)


def _tidy(frame: pd.DataFrame, codes: list[str], loaded: Loaded, source: Source) -> pd.DataFrame:
    return with_tidy_text(frame, codes, loaded.decimal, _leaving_out(loaded, source), source.may_hide_codes)


def read_frame(source: Source) -> Loaded:
    """With distinct names, and no blank rows. Its text is not yet tidy, nor is it transposed."""
    loaded = formats.load(source)
    frame = loaded.frame
    # A model gets a row of missing values from a single column, and from a format that has no blank rows.
    keeps_all = source.needed and not source.transpose and (frame.shape[1] == 1 or loaded.row_numbers is None)
    if not (frame.empty or keeps_all) and frame.iloc[:, frame.shape[1] // 2].isna().any():
        frame = frame.dropna(how="all")
    if frame.empty:
        raise source.no_rows()
    numbers = None if loaded.row_numbers is None else frame.index
    weights = None if loaded.weights is None else loaded.weights.loc[frame.index]
    # pandas and R write row labels as a first column with no name, and no value twice.
    first = frame.iloc[:, 0].dropna()
    if frame.columns[0] == "" and len(first) and first.is_unique and not source.transpose:
        labels, frame = frame.iloc[:, 0], frame.iloc[:, 1:]
        labels = labels.astype(str) if source.names_samples or source.needed else labels
        frame = frame.set_axis(labels.rename(None)) if labels.dtype.kind == "O" else frame
    decimal = source.decimal or loaded.decimal
    loaded = loaded._replace(row_numbers=numbers, all_numbers=loaded.row_numbers)
    return loaded._replace(frame=with_names(frame), decimal=decimal, weights=weights)


def target_name(loaded: Loaded, wanted: str | None, taken: list[str], source: Source) -> str:
    """Among several labels that the file declares, the user must choose."""
    names, own = loaded.frame.columns, [name for name in loaded.targets if name not in taken]
    if wanted is not None:
        return find_column(names, wanted, "target")
    if len(own) > 1:
        raise ValueError(f"{source.name} has several labels: {listing(own, 10)}. Choose one with --target.")
    if loaded.lacks_target and not own:
        raise ValueError(
            f"{loaded.lacks_target} Give the target in a file with --labels, or name a column with --target."
        )
    return own[0] if own else default_target(names.difference([*taken, *loaded.not_features], sort=False))


def _labels_source(path: File, table: Source) -> Source:
    limits = {"max_cells": table.max_cells, "max_columns": table.max_columns}
    return source_of(path, encoding=table.encoding, decimal=table.decimal, codes=table.codes, **limits)


def _leaving_out(loaded: Loaded, source: Source) -> LeavingOut:
    def flag(position: int) -> str | None:
        if source.transpose and not loaded.is_turned:
            return dropping(loaded.frame.index[position])
        return None if loaded.row_numbers is None else source.skipping([loaded.row_numbers[position]])

    return flag


def _transpose(loaded: Loaded, drop: list[str], source: Source) -> tuple[Loaded, list[str]]:
    """Without the file's columns of notes that `drop` names, and with the rest of `drop`."""
    frame = loaded.frame
    features, samples = [str(name) for name in frame.iloc[:, 0]], frame.columns[1:]
    notes = [each for each in drop if matching(samples, each) and not matching(features, each)]
    frame = transposed(
        frame.drop(columns=find_columns(samples, notes, "--drop")), loaded.decimal, source.codes
    )
    return loaded._replace(frame=with_names(frame)), [each for each in drop if each not in notes]


def _as_codes(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Numbers become text, as they would be written."""
    numeric = [
        name
        for name in names
        if name in frame and holds_numbers(frame[name]) and frame[name].dtype.kind not in "mM"
    ]
    codes = frame[numeric].map(lambda number: str(number).removesuffix(".0"), na_action="ignore")
    return pd.concat([frame.drop(columns=numeric), codes], axis=1)[frame.columns] if numeric else frame


def _has_a_target(frame: pd.DataFrame, y: pd.Series) -> np.ndarray:
    known = y.notna().to_numpy()
    if not known.any():
        raise ValueError(f"The target {y.name!r} is empty in every row. Name another with --target.")
    if len(lost := frame.index[~known][frame[~known].notna().any(axis=1)]):
        rows = "1 row" if len(lost) == 1 else f"{len(lost)} rows"
        warn([f"Dropped {rows} with no target in {y.name!r}: {listing(lost.tolist())}."], stacklevel=5)
    return known


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
