"""`Cells`: a user's table, read as numbers once for all its folds and subsets."""

from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Int
from scipy import sparse

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows, TableLike
from jaxfs.data.features import LONG_COLUMN, Schema, holds_dates, nominal_columns, tidied
from jaxfs.data.frames import as_frame, column_names, indexable, names_and_length, take_columns
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.outliers import Numbers
from jaxfs.data.sparse import SparseTable, n_stored
from jaxfs.data.totals import check_no_totals

Features = Int[np.ndarray, " some"]  # rising


class Cells:
    """Numbers stay as they are, and categories become codes. A sparse table is read only as needed.

    Text is tidied as a file's is, in `X` too, and the `notices` say how.
    """

    def __init__(self, X: TableLike, nominal: Columns | None, labels: pd.Index) -> None:
        self.frame = None if sparse.issparse(X) else as_frame(X)
        self.names = names_and_length(X)[0] if self.frame is None else column_names(self.frame)
        self.X, self.labels, self._named = indexable(X), labels, nominal_mask(nominal, self.names)
        self.notices: tuple[str, ...] = ()
        if self.frame is not None:
            self.frame = self.frame.copy(deep=False)
            self.frame.index = labels  # for errors, since an array's rows may have been sorted
            self.frame, self.notices = tidied(self.frame, self._named)
            check_no_totals(self.frame)
            if self.notices:
                self.X = self.frame if hasattr(self.X, "columns") else self.frame.to_numpy()

    @cached_property
    def nominal(self) -> Mask:
        return self._named if self.frame is None else self._named | nominal_columns(self.frame)

    @property
    def dates(self) -> Mask:
        if self.frame is None:
            return np.zeros(len(self.names), bool)
        kinds = [dtype.kind for dtype in self.frame.dtypes]
        return np.array([kind in "MO" and holds_dates(self.frame.iloc[:, j]) for j, kind in enumerate(kinds)])

    @cached_property
    def sparse(self) -> SparseTable | None:
        return SparseTable.if_large(self.X)

    @property
    def n_stored(self) -> Int[np.ndarray, " d"]:
        return n_stored(self.X if self.frame is None else self.frame)

    def schema(self, features: Features) -> Schema:
        if self._is_read_whole:
            return self._whole[0].columns(features)
        return self._read(features)[0]

    def values(self, rows: Rows | None, features: Features) -> Numbers:
        """In float64, with NaN for a missing number. They may be a view of the user's own array."""
        values = self._whole[1] if self._is_read_whole else self._read(features)[1]
        values = values if values.shape[1] == len(features) else values[:, features]
        values = values if rows is None else values[rows]
        return np.asarray(values, np.float64, order="F" if len(values) > LONG_COLUMN else "C")

    @property
    def _is_read_whole(self) -> bool:
        return self.frame is not None and self.sparse is None

    @cached_property
    def _whole(self) -> tuple[Schema, np.ndarray]:
        return self._read(np.arange(len(self.names)))

    def _read(self, features: Features) -> tuple[Schema, np.ndarray]:
        X, mask = self.X if self.frame is None else self.frame, np.isin(np.arange(len(self.names)), features)
        frame = as_frame(X if mask.all() else take_columns(X, mask))
        schema = Schema(frame, self.nominal[features], missing_is_category=True)
        are_numbers = all(isinstance(each, np.dtype) and each.kind in "iuf" for each in set(frame.dtypes))
        if are_numbers and not schema.categories:
            return schema, frame.to_numpy()  # with no copy
        return schema, schema.encode(frame, finite=False)
