"""`Dataset`: a user's table with all that comes with its rows, checked once where it comes in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from sklearn.utils.parallel import Parallel, delayed

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Rows, TableLike, TargetLike
from jaxfs.data.cells import Cells, Features
from jaxfs.data.features import Schema, check_finite
from jaxfs.data.folds import RARE_CLASS_ROWS, Folds, is_fixed, renumbered, stratified_sample
from jaxfs.data.frames import check_fits_dense, take_columns, take_rows
from jaxfs.data.names import Columns
from jaxfs.data.outliers import Numbers
from jaxfs.data.rows import Weights, encode_weights, misalignments, row_labels
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.data.sparse import is_large
from jaxfs.data.table import Table, column_blocks
from jaxfs.data.target import (
    Target,
    as_column,
    as_rows,
    encode_groups,
    encode_target,
    target_names,
    target_notices,
)

_LARGEST_VALUE = 1e16  # a million squared differences of this size still fit in float32
_LEAST_SHARE = 0.6  # of the rows: for a smaller fold, padding would cost more than compiling


class Given(NamedTuple):
    """As the user passed them, for their own objective."""

    X: TableLike
    y: TargetLike
    groups: TargetLike
    sample_weight: TargetLike


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Some rows and columns of a table. `take` and `columns` give another, with no copy and no new checks."""

    cells: Cells
    features: Features  # of the cells
    target: Target
    target_names: tuple[str, ...]
    groups: Rows | None = None  # numbered from 0
    weights: Weights | None = None  # above zero, and None if all are 1
    time: Shaped[np.ndarray, " n"] | None = None  # rising
    notices: tuple[str, ...] = ()  # on how the parts were given
    rows: Rows | None = None  # of the cells; None for all
    kept: Mask | None = None  # of the user's rows, if some had weight zero
    given: Given | None = None  # while this is the whole table
    growth: float = 1.0  # arrays have room for this many times the rows
    allows_infinity: bool = False  # which then counts as missing
    _scalers: dict[str, Scaler] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        sample_weight: TargetLike = None,
        *,
        time: TargetLike = None,
        task: str | None = "auto",
        nominal: Columns | None = None,
    ) -> Self:
        """Rows of weight zero are dropped, so that nothing is learnt from them.

        With `time` the rows are sorted by it, and those of the same time are a group. With no `task`,
        y is not read.
        """
        notices = list(misalignments(X=X, y=y, groups=groups, sample_weight=sample_weight))
        labels, given = row_labels(X), Given(X, y, groups, sample_weight)
        n_rows = len(labels)
        weights = np.ones(n_rows) if sample_weight is None else encode_weights(sample_weight, n_rows)
        rows, kept = np.flatnonzero(weights), None if weights.all() else weights > 0
        if time is not None:
            time = as_column("time", "time", time, n_rows).to_numpy()
            rows = rows[np.argsort(time[rows], kind="stable")]
            groups, time = None if pd.Index(time).is_unique else time, time[rows]
        if kept is not None or time is not None:
            groups = None if groups is None else as_column("groups", "group", groups, n_rows).iloc[rows]
            X, y, labels = take_rows(X, rows), as_rows(y, n_rows).iloc[rows], labels[rows]
        cells = Cells(X, nominal, labels)
        target = Target(np.zeros(len(rows)), ()) if task is None else encode_target(y, len(rows), task)
        return cls(
            cells,
            np.arange(len(cells.names)),
            target,
            target_names(given.y, target),
            encode_groups(groups, len(rows)),
            _unless_ones(weights[rows]),
            time,
            (*notices, *target_notices(target, task)),
            kept=kept,
            given=given,
        )

    def take(self, rows: Rows, pad: bool = False) -> Self:
        """With `pad`, an evaluator of these rows has the shapes of one of all, and so shares its programs."""
        share = len(rows) / self.n_rows
        return replace(
            self,
            target=self.target.take(rows),
            groups=None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1],
            weights=None if self.weights is None else _unless_ones(self.weights[rows]),
            time=None if self.time is None else self.time[rows],
            rows=rows if self.rows is None else self.rows[rows],
            kept=None,
            given=None,
            growth=1 / share if pad and share >= _LEAST_SHARE else 1.0,
        )

    def sample(self, n_rows: int, seed: int) -> Self:
        """Stratified, with enough of a rare class. Under one seed, a larger sample holds a smaller one."""
        return self.take(stratified_sample(self.target.strata, n_rows, seed, RARE_CLASS_ROWS))

    def columns(self, mask: Mask) -> Self:
        if mask.all():
            return self
        some = replace(self, features=self.features[mask], given=None)
        some._scalers.update({key: each.columns(np.flatnonzero(mask)) for key, each in self._scalers.items()})
        return some

    def with_table(self, X: TableLike, nominal: Columns | None = None, names: tuple[str, ...] = ()) -> Self:
        """The same rows with other columns. `names` are for an array."""
        cells = Cells(X, nominal, self.labels)
        cells.names = names or cells.names
        return replace(self, cells=cells, features=np.arange(len(cells.names)), rows=None, given=None)

    def with_target(self, target: Target) -> Self:
        """What was learnt of the columns still holds."""
        other = replace(self, target=target)
        vars(other)["_scalers"] = self._scalers
        return other

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells.names[j] for j in self.features.tolist())

    @property
    def mask(self) -> Mask:
        """Its columns among those of the user's table."""
        return np.bincount(self.features, minlength=len(self.cells.names)) > 0

    @property
    def labels(self) -> pd.Index:
        return self.cells.labels if self.rows is None else self.cells.labels[self.rows]

    @property
    def nominal(self) -> Mask:
        return self.cells.nominal[self.features]

    @property
    def schema(self) -> Schema:
        return self.cells.schema(self.features)

    @property
    def is_sparse(self) -> Mask:
        """The columns that are too many to be made dense."""
        if self.cells.sparse is None:
            return np.zeros(len(self.features), bool)
        stored = self.cells.sparse.is_sparse[self.features]
        return stored & is_large(len(self.cells.labels), int(stored.sum()))

    @property
    def X(self) -> TableLike:
        """In the form in which the user gave it, for their own estimators."""
        X = self.cells.X if self.mask.all() else take_columns(self.cells.X, self.mask)
        return X if self.rows is None else take_rows(X, self.rows)

    def values(self, block: slice = slice(None)) -> Numbers:
        """Of these columns: numbers with NaN where missing, and categories as codes. They are read-only."""
        values = self.cells.values(self.rows, self.features[block])
        if self.allows_infinity:
            return np.where(np.isinf(values), np.nan, values)
        return check_finite(values, self.names[block], self.labels)

    def folds(self, cv: CV, seed: int) -> Folds:
        cv = renumbered(cv, self.kept) if self.kept is not None and is_fixed(cv) else cv
        return Folds.draw(cv, self.target, self.groups, seed)

    def scaler(self, scaling: Scaling) -> Scaler:
        """Fitted once on these rows, for a search and for every model of them."""
        if repr(scaling) not in self._scalers:
            self._scalers[repr(scaling)] = Scaler.fit(self.values(), self.nominal, scaling)
        return self._scalers[repr(scaling)]

    def table(self, scaling: Scaling) -> Table:
        """It is made a few columns at a time, so that no float64 copy of a large table is needed."""
        check_fits_dense(self.n_rows, int(self.is_sparse.sum()))
        shape, nominal, known = (self.n_rows, len(self.names)), self.nominal, self._scalers.get(repr(scaling))
        values, missing = np.empty(shape, np.float32), np.empty(shape, bool)

        def fill(block: slice) -> Scaler:
            numbers = self.values(block)
            scaler = known.columns(np.r_[block]) if known else Scaler.fit(numbers, nominal[block], scaling)
            scaled = scaler(numbers)
            if (too_large := ~(np.ptp(scaled, axis=0) < _LARGEST_VALUE)).any():
                raise ValueError(
                    f"Column {self.names[block][np.argmax(too_large)]!r} spans too wide a range for float32 "
                    "distances. Rescale it, or use scale='minmax'."
                )
            values[:, block], missing[:, block] = scaled, np.isnan(numbers)
            return scaler

        first, *others = column_blocks(*shape)  # the first reads the cells, for all the threads
        scalers = [
            fill(first),
            *(Parallel(-1, require="sharedmem")(map(delayed(fill), others)) if others else ()),
        ]
        self._scalers[repr(scaling)] = Scaler.joined(scalers)
        weights = None if self.weights is None else self.weights / self.weights.max()
        return Table(
            values,
            nominal,
            self.names,
            self.target,
            self.groups,
            missing,
            None if weights is None else weights / weights.mean(),
        )


def _unless_ones(weights: Weights) -> Weights | None:
    return None if (weights == 1).all() else weights
