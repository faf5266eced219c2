"""Warnings of signs that a file was not read as it was meant."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from jaxfs._utils.text import warn
from jaxfs.data.column_notices import columns_look
from jaxfs.data.sparse import is_sparse
from jaxfs.io.cells import LeavingOut, looks_numeric
from jaxfs.io.columns import matching

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def warn_of_totals(X: pd.DataFrame, y: pd.Series, leaving_out: LeavingOut) -> None:
    """A word such as Total that stands in the last row alone."""
    texts = X.loc[:, [dtype.kind == "O" for dtype in X.dtypes]]
    for cells in [X.index.array, y.array, *(column.array for _, column in texts.items())]:
        if isinstance(last := cells[-1], str) and _SUMMARY.fullmatch(last) and (cells == last).sum() == 1:
            remedy = f"leave it out with {flag}" if (flag := leaving_out(len(X) - 1)) else "delete it"
            return warn([f"The last row has {last!r}. If it is no sample, {remedy}."], stacklevel=4)


def warn_of_misreads(X: pd.DataFrame, nominal: Iterable[str]) -> None:
    codes = {name for each in nominal for name in matching(X.columns, each)}
    X = X.loc[:, ~is_sparse(X)]
    sample = X.iloc[np.random.default_rng(0).permutation(len(X))[:2000]]
    texts = sample.loc[:, [dtype.kind not in "iuf" for dtype in X.dtypes]].select_dtypes(exclude="category")
    if mixed := [name for name in texts if name not in codes and _is_mostly_numbers(texts[name])]:
        problem = f"{columns_look(mixed)} like numbers with some words, so each value counts as a category."
        remedy = "If the words stand for missing values, empty those cells"
        warn([f"{problem} {remedy}; if the numbers are codes, use --nominal."], stacklevel=4)
    if empty := [name for name in X.columns[sample.iloc[:10].isna().all()] if not X[name].count()]:
        warn([f"{columns_look(empty)} empty."], stacklevel=4)


def _is_mostly_numbers(column: pd.Series) -> bool:
    are_numbers = [looks_numeric(str(cell)) for cell in column.iloc[:200].dropna()]
    return len(are_numbers) / 2 < sum(are_numbers) < len(are_numbers)
