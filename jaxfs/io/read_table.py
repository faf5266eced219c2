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

    Notes
    -----
    How cells are read:

    - Missing: empty, `?`, `NA`, `N/A`, `#N/A`, `NaN`, `null`. Among numbers, also a dash, `.`, and `none` or
      `missing` in any case.
    - Ignored: spaces round cells, blank rows, a separator at the end of a row, and a first column with no
      name and no repeats, which is how pandas and R write row labels.
    - Text is nominal. But words among numbers are an error that gives the column, row and word: when 90% of
      the cells are numbers, when just one or two are words, when up to five words stand among over ten
      different numbers, or when most cells are measurements with decimals. A few levels such as 0, 1, 2 and
      `3+` are categories.
    - Spellings of one word become the commonest of them, with a warning. They may differ in spaces, single
      quotes, a final period or case, as `Yes` and `yes` do. Case still counts in codes: single letters, most
      pairs of letters, genotypes such as `AaBb`, and words with digits. It does not count in a column of just
      Y and N, M and F, or T and F.
    - 1.1 beside 1.10 is an error in a column that may hold codes. `--nominal` keeps them apart, and
      `--decimal .` makes them one number.
    - A row of totals or means is an error. It is told by its numbers: they are the sums of the other rows, or
      they fit a word such as `Total` or `Mean` in the first row or the last three.
    - R's row names are told by a header that is one cell short. Without quotes round them, the file is
      refused if its separator is a comma or they look like measurements. Begin the header with a separator to
      read it.
    - Also errors: numbers with thousands separators, `%`, `<` or a currency; Excel's `#DIV/0!` and the like;
      a title; a repeated header; a row with too many or too few cells; a stray quotation mark that makes one
      cell of several rows.
    - Not noticed: a file cut off exactly at the end of a row; and a title with as many cells as the rows,
      above fewer than six rows or above columns of free text alone.
    - Control characters in names and cells stay in what `read_table` returns. In the terminal and in the CSV
      files that jaxfs writes, they are spelt out, as `\\x1b`.

    A frame or an array that you pass to a selector gets the same rules for words among numbers, spellings and
    totals. Numbers that a blank or a `?` has turned into text are read as numbers, with a notice. Other
    digits that you give as text, such as "01", are codes. A masked cell is missing. A pandas Categorical is
    taken as it is.

    Files are read by Weka's rules: `%` starts a comment anywhere outside quotes, and commas, tabs and spaces
    all divide cells. Categories keep their declared order. A `date` attribute becomes dates, by its Java
    pattern. `relational` attributes are refused.

    - `1.5, red, yes, {3}`: A row of weight 3. `jaxfs select` uses the weights, and `read_table(...,
      return_weights=True)` returns them. A study ignores them, with a warning.
    - `@relation 'songs: -C 6'`: MEKA: the first six attributes are labels. With `-C -6`, the last six.
    - `@inputs a, b`, `@outputs c`: KEEL: only the inputs are features, and the outputs are labels.

    In a workbook:

    - An error such as `#DIV/0!`; in `.xlsx`, a formula with no saved value: An error that names the cell,
      unless its column is dropped. `#N/A` is a missing value.
    - Merged cells: Each gets the value. A title or a note that is alone in its row stays one cell.
    - A sheet that is empty, or has a single column of notes: Passed over if another holds a table.
    - A hidden sheet: Read only if `--sheet` names it. Hidden rows and columns are read like any other.
    - Formatted empty cells, or a wrong stated range: Ignored.

    MATLAB files up to version 7 and `.npz` files hold a matrix `X` (or `data`, `fea`), labels `Y` (or
    `target`, `label`, `gnd`), and maybe `feature_names`. In a GEO series matrix, each characteristic can be
    the target under its key, as can `title` and `source_name`, and none is a feature.

    Reading drops nothing but rows with no target. It warns of those, of empty columns, and of duplicate
    names, of which the later become `name (2)`. It does not judge what a column means. IDs, copies of the
    target and rows that belong together are found when you pass the table to a selector, `prepare` or
    `assess`.

    Long text counts too: beyond 25 characters a cell, every two characters count as a cell, so the default
    allows about 500 MB of it. The unpacked XML of a sheet may also take about 500 MB, and that of an `.ods`
    file an eighth of that. Raising `--max-cells` raises these.

    A larger table is refused before it is read. Of an `.xlsx` file, only the chosen sheet and the text that
    all sheets share are loaded. OpenML's and `.xls` tables are measured only once loaded, and the text in a
    MATLAB file is not measured. A large libsvm, sparse ARFF or sparse MATLAB table stays sparse, and only its
    stored cells count.

    libsvm, sparse ARFF and sparse MATLAB files of that size are read into sparse columns, unless a quarter of
    their cells are filled. An ARFF attribute of the values `{0,1}` then becomes those numbers.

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
