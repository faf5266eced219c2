"""Warnings of signs that a file was not read as it was meant."""

import pandas as pd

from jaxfs._utils.text import warn
from jaxfs.core.checks import listing
from jaxfs.data.sparse import is_sparse


def warn_of_misreads(X: pd.DataFrame) -> None:
    X = X.loc[:, ~is_sparse(X)]
    if empty := [name for name in X.columns[X.iloc[:10].isna().all()] if not X[name].count()]:
        warn([f"Every cell of {listing(empty)} is empty."], stacklevel=4)
