"""`read_table`: a file's features and target, for Python."""

from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from jaxfs.data.aliases import TargetLike
from jaxfs.io.cells import as_fit_reads
from jaxfs.io.columns import find_columns
from jaxfs.io.formats.source import MAX_CELLS, MAX_COLUMNS, RowsToSkip, Source, source_of
from jaxfs.io.misreads import warn_of_misreads
from jaxfs.io.read import File, Names, as_names, check_unweighted, read, read_features, read_turned

Targets = Names | Literal[False] | None


@overload
def read_table(
    source: File, target: Targets = None, *, return_weights: Literal[False] | None = None, **options: Any
) -> tuple[pd.DataFrame, TargetLike]: ...
@overload
def read_table(
    source: File, target: Targets = None, *, return_weights: Literal[True], **options: Any
) -> tuple[pd.DataFrame, TargetLike, pd.Series | None]: ...


def read_table(  # type: ignore[misc]  # the overloads do not repeat the options
    source: File,
    target: Targets = None,
    *,
    event: str | None = None,
    drop: Names = (),
    nominal: Names = (),
    labels: File | None = None,
    transpose: bool = False,
    header: bool | None = None,
    skip_rows: RowsToSkip = 0,
    sheet: str | int | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    max_cells: int = MAX_CELLS,
    max_columns: int = MAX_COLUMNS,
    return_weights: bool | None = None,
) -> tuple[pd.DataFrame, TargetLike] | tuple[pd.DataFrame, TargetLike, pd.Series | None]:
    """Read a table's features and target. A file that could be read in several ways is refused.

    Rows keep their numbers in the file as their index, or their labels. Those with no target are dropped.
    Messages name options as the command's flags: --skip-rows is `skip_rows`, and --no-header `header=False`.

    Parameters
    ----------
    source : str or path
        A file of delimited text, Parquet, Excel, ARFF, KEEL, libsvm, .mat or .npz; a GEO series matrix;
        "openml:ID"; or a bundled table: "breast_cancer", "wine", "digits", "iris", "diabetes" or "synthetic".
    target : str, list of str or False, default=None
        The column to predict. By default the format's own, else the one named target, label or class, else
        the last; among several labels it must be named. A list, of names or patterns, gives several
        regression targets. With False, the table has no target, and y is None. A column that the format
        itself marks as a target is still no feature.
    event : str, default=None
        For survival: the column that is 1 or true where `target` is the time of an event, and 0 or false
        where it is censored. "status=2" names the value that marks an event; any other is then censored.
    drop : str or list of str, default=()
        Columns to leave out, by name or by a pattern such as "gene_*".
    nominal : str or list of str, default=()
        Columns of numbers that are category codes, by name or pattern. They become text, which is
        categorical if `fit` would otherwise read it as numbers or unify its spellings.
    labels : str or path, default=None
        A file that holds the target: one column in the rows' order, or samples' names and their labels.
    transpose : bool, default=False
        Whether the file has a row for each feature, and a column for each sample.
    header : bool, default=None
        Whether the first row names the columns. By default that is inferred from the rows below it.
    skip_rows : int, list of int or str, default=0
        Leave out so many rows at the top, or these rows, counted from 1, or ranges such as "2-2,9-10".
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1. By default the one visible sheet that holds a table.
    encoding : str, default="utf-8-sig"
        A text file's encoding. The default is UTF-8, with or without a byte-order mark.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is inferred from the first rows.
    max_cells : int, default=250_000_000
        A table with more cells is refused, before it is read if the format allows. Of a large sparse table,
        only the stored cells count. Of long text, every two characters count as a cell.
    max_columns : int, default=1_000_000
        The same limit, on columns.
    return_weights : bool, default=None
        Whether to return the weights that an ARFF file gives its rows. If they are unequal, it must be given.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        The features. Those of a large libsvm, sparse ARFF or sparse MATLAB file are sparse columns.
    y : Series of shape (n_samples,)
        The target, with the same index. Several are a DataFrame. With `event` it is scikit-survival's
        structured array.
    weights : Series of shape (n_samples,) or None
        Only with `return_weights`. None if the file has no weights, or if all are 1.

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
    y: TargetLike = None
    if target is not False:
        X, y, _, weights, _ = read(file, target, as_names(drop), nominal, labels, event=event)
        warn_of_misreads(X)
    elif event is None and labels is None:
        X, weights = _without_target(file, as_names(drop), nominal)
    else:
        raise ValueError("event and labels give a target, so they cannot go with target=False.")
    if event is not None:
        y = np.asarray(y.to_records(index=False))
    if return_weights:
        return X, y, weights
    if return_weights is None:
        remedy = "Pass return_weights=True to get them, or return_weights=False to count every row alike."
        check_unweighted(weights, file, remedy)
    return X, y


def _without_target(
    source: Source, drop: list[str], nominal: list[str]
) -> tuple[pd.DataFrame, pd.Series | None]:
    loaded, drop = read_turned(replace(source, codes=nominal), drop)
    columns = loaded.frame.columns
    unwanted = {*find_columns(columns, drop, "--drop"), *loaded.targets, *loaded.not_features}
    frame = loaded.frame.drop(columns=list(unwanted))
    codes = [name for name in find_columns(columns, nominal, "--nominal") if name in frame]
    weights = None if loaded.weights is None else loaded.weights.set_axis(frame.index)
    return as_fit_reads(read_features(loaded._replace(frame=frame), codes, source), codes), weights
