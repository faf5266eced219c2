"""`read_table`: a file in any format to its features and its target."""

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.data.target import encode_target
from jaxfs.io import formats
from jaxfs.io.cells import with_tidy_text
from jaxfs.io.column_warnings import warn_about_columns
from jaxfs.io.columns import default_target, find_column, find_columns, matching, transposed, with_names
from jaxfs.io.formats.source import MAX_CELLS, MAX_COLUMNS, Loaded, Source, source_of
from jaxfs.io.labels import Labels

Names = str | Iterable[str]


def read_table(
    source: str | os.PathLike[str],
    target: str | None = None,
    *,
    drop: Names = (),
    nominal: Names = (),
    labels: str | os.PathLike[str] | None = None,
    transpose: bool = False,
    header: bool | None = None,
    skip_rows: int | Iterable[int] = 0,
    sheet: str | int | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    max_cells: int = MAX_CELLS,
    max_columns: int = MAX_COLUMNS,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a table's features and target, and warn of what would spoil a selection.

    Rows keep their numbers in the file as their index, or their labels. Those with no target are dropped.
    Messages name options as the command's flags: --skip-rows is `skip_rows`, and --no-header `header=False`.

    Parameters
    ----------
    source : str or path
        A file of delimited text, Parquet, Excel, ARFF, KEEL, libsvm, .mat or .npz; "openml:ID"; or a bundled
        table: "breast_cancer", "wine", "digits", "iris" or "diabetes".
    target : str, default=None
        The column to predict. By default the format's own, else the one named target, label or class, else
        the last.
    drop : str or list of str, default=()
        Columns to leave out, by name or by a pattern such as "gene_*".
    nominal : str or list of str, default=()
        Columns of numbers that are category codes, by name or pattern. They become text.
    labels : str or path, default=None
        A file that holds the target: one column in the rows' order, or samples' names and their labels.
    transpose : bool, default=False
        Whether the file has a row for each feature, and a column for each sample.
    header : bool, default=None
        Whether the first row names the columns. By default that is inferred from the rows below it.
    skip_rows : int or list of int, default=0
        Leave out so many rows at the top, or these rows, counted from 1.
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1. By default the first.
    encoding : str, default="utf-8-sig"
        A text file's encoding. The default is UTF-8, with or without a byte-order mark.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is inferred from the first rows.
    max_cells : int, default=250_000_000
        A table with more cells is refused, before it is read if the format allows.
    max_columns : int, default=1_000_000
        The same limit, on columns.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        The features.
    y : Series of shape (n_samples,)
        The target, with the same index.

    Examples
    --------
    >>> from jaxfs import read_table
    >>> X, y = read_table("iris", drop="sepal*")
    >>> X.columns.tolist()
    ['petal length (cm)', 'petal width (cm)']
    >>> y.unique().tolist()
    ['setosa', 'versicolor', 'virginica']
    """
    layout = {"transpose": transpose, "header": header, "sheet": sheet, "decimal": decimal}
    limits = {"max_cells": max_cells, "max_columns": max_columns}
    file = source_of(source, skip_rows=skip_rows, encoding=encoding, **layout, **limits)
    nominal = as_names(nominal)
    X, y, _ = read(file, target, as_names(drop), nominal, labels)
    with suppress(ValueError):  # a target that cannot be predicted is refused by whatever tries to
        warn_about_columns(X, encode_target(y, len(y)), nominal)
    return X, y


def read(
    source: Source,
    target: str | None,
    drop: list[str],
    nominal: list[str],
    labels: str | os.PathLike[str] | None = None,
    groups: str | None = None,
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """The features, the target and the groups."""
    aside = [] if groups is None else [groups]
    given = None if labels is None else Labels(source_of(labels, encoding=source.encoding))
    source = replace(source, codes=[*nominal, *aside], names_samples=bool(given and given.name_samples))
    frame, own_target, decimal = read_frame(source)
    if source.transpose and source.suffix not in {".mat", ".npz"}:
        frame, drop = _transpose(frame, drop, decimal)
    y = None
    if given and given.name_samples:
        if frame.index.dtype.kind in "iu":  # row numbers, so the first column must name the samples
            frame, drop = frame.set_axis(frame.iloc[:, 0]), [*drop, frame.columns[0]]
        y = given.of_samples(frame.index, target)
    elif given:
        y = given.in_order(frame.index)
    dropped = find_columns(frame.columns, drop, "--drop")
    aside = find_columns(frame.columns, aside, "--groups")
    codes = find_columns(frame.columns, nominal, "--nominal")
    if y is not None:
        name, dropped = None, [*dropped, *filter(None, [own_target])]
    elif target is not None:
        name = find_column(frame.columns, target, "target")
    elif own_target and own_target not in dropped:
        name = find_column(frame.columns, own_target, "target")
    else:
        name = default_target(frame.columns.difference([*dropped, *aside], sort=False))
    if name in aside:
        raise ValueError(f"Column {name!r} cannot be both the target and the groups.")
    frame = frame.drop(columns=[each for each in dropped if each != name and each not in aside])
    frame = with_tidy_text(_as_codes(frame, codes), {*codes, *aside}, decimal)
    y = frame[name] if y is None else y
    if y.isna().any():
        frame, y = _with_a_target(frame, y)
    if y.dtype.kind == "f" and (y.abs() < 2**53).all() and (y % 1 == 0).all():
        y = y.astype(int)  # a blank row or cell makes floats of whole numbers
    X = frame.drop(columns=[*aside, *filter(None, [name])])
    if not X.shape[1]:
        raise ValueError(f"{source.name} has no column to select from, beside the target {y.name!r}.")
    return X, y.copy(), frame[aside[0]] if aside else None


def read_frame(source: Source) -> Loaded:
    """With distinct names, and no blank rows. Its text is not yet tidy, nor is it transposed."""
    frame, target, decimal = formats.load(source)
    if not frame.empty and frame.iloc[:, frame.shape[1] // 2].isna().any():  # else no row can be blank
        frame = frame.dropna(how="all")
    if frame.empty:
        raise source.no_rows()
    # pandas and R write row labels as a first column with no name, and no value twice.
    first = frame.iloc[:, 0].dropna()
    if frame.columns[0] == "" and len(first) and first.is_unique and not source.transpose:
        labels, frame = frame.iloc[:, 0], frame.iloc[:, 1:]
        labels = labels.astype(str) if source.names_samples else labels
        frame = frame.set_axis(labels.rename(None)) if labels.dtype.kind == "O" else frame
    return Loaded(with_names(frame), target, decimal)


def _transpose(frame: pd.DataFrame, drop: list[str], decimal: str) -> tuple[pd.DataFrame, list[str]]:
    """Without the file's columns of notes that `drop` names, and with the rest of `drop`."""
    features, samples = [str(name) for name in frame.iloc[:, 0]], frame.columns[1:]
    notes = [each for each in drop if matching(samples, each) and not matching(features, each)]
    frame = transposed(frame.drop(columns=find_columns(samples, notes, "--drop")), decimal)
    return with_names(frame), [each for each in drop if each not in notes]


def _as_codes(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Numbers become text, as they would be written."""
    numeric = [name for name in names if name in frame and frame[name].dtype.kind in "iuf"]
    codes = frame[numeric].map(lambda number: str(number).removesuffix(".0"), na_action="ignore")
    return pd.concat([frame.drop(columns=numeric), codes], axis=1)[frame.columns] if numeric else frame


def _with_a_target(frame: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    known = y.notna().to_numpy()
    if not known.any():
        raise ValueError(f"The target {y.name!r} is empty in every row. Name another with --target.")
    if len(lost := frame.index[~known][frame[~known].notna().any(axis=1)]):
        rows = "1 row" if len(lost) == 1 else f"{len(lost)} rows"
        warnings.warn(f"Dropped {rows} with no target in {y.name!r}: {listing(lost.tolist())}.", stacklevel=4)
    return frame[known], y[known]


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
