"""`Dataset`: a user's table with all that comes with its rows, checked once where it comes in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils.parallel import Parallel, delayed

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Label, Rows, TableLike, TargetLike
from jaxfs.data.cells import Cells, Features
from jaxfs.data.dependence import Dependence
from jaxfs.data.features import Schema, check_finite
from jaxfs.data.folds import RARE_CLASS_ROWS, Folds, is_drawn, is_fixed, renumbered, stratified_sample
from jaxfs.data.frames import as_typed_frame, check_fits_dense, take_columns, take_rows
from jaxfs.data.names import Columns
from jaxfs.data.outliers import Numbers
from jaxfs.data.rows import Weights, as_times, check_aligned, encode_weights, row_labels
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.data.sparse import is_large
from jaxfs.data.table import Table, column_blocks
from jaxfs.data.target import (
    Target,
    as_column,
    as_rows,
    encode_groups,
    encode_target,
    respelt_labels,
    target_names,
)

_LARGEST_VALUE = 1e16  # a million squared differences of this size still fit in float32
_LEAST_SHARE = 0.6  # of the rows: for a smaller fold, padding would cost more than compiling
_ORDERED = (
    "Rows resemble their neighbours, as in a time series, and these splits put neighbours on both sides, so "
    "scores are too high. Pass time (--time), or groups (--groups) for runs from one subject or batch."
)


class Given(NamedTuple):
    """As the user passed them, for their own objective."""

    X: TableLike
    y: TargetLike
    groups: TargetLike
    sample_weight: TargetLike


class Findings(NamedTuple):
    """What the safeguards settled on the whole table, for every part of it."""

    acts: bool = False  # or else the table is taken as it is
    notices: tuple[str, ...] = ()
    left_out: Mask | None = None  # IDs among the columns of the cells. They read as zeros.
    scoring: str | None = None  # these two serve where the user names none
    pos_label: Label = None
    dependence: Dependence = Dependence()  # that the rows show, beyond what the user gave
    doubt: str = ""  # what to say of splits that divide its groups
    is_interpolated: bool = False  # whether rows seem to be made by SMOTE
    is_enforced: bool = False  # whether the splits that jaxfs draws respect `dependence`
    times: pd.Index | None = None  # the number or date of each rank of time
    dependence_names: tuple[str | None, str | None] = (
        None,
        None,
    )  # of the columns of the groups and the time


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Some rows and columns of a table. `take` and `columns` give another, with no copy and no new checks."""

    cells: Cells
    features: Features  # of the cells
    target: Target
    target_names: tuple[str, ...]
    stated: Dependence  # the user's groups and time
    weights: Weights | None = None  # above zero, and None if all are 1
    findings: Findings = field(default_factory=Findings)
    rows: Rows | None = None  # of the cells; None for all
    places: Rows | None = None  # of the user's rows, if they were sorted or dropped; -1 for weight zero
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

        With `time` the rows are sorted by it. With no `task`, y is not read.
        """
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight, time=time)
        labels, given = row_labels(X), Given(X, y, groups, sample_weight)
        n_rows, names = len(labels), (_name_of(groups), _name_of(time))
        weights = np.ones(n_rows) if sample_weight is None else encode_weights(sample_weight, n_rows)
        rows, places, times = np.flatnonzero(weights), None, None
        if time is not None:
            time = as_column("time", "time", time, n_rows)
            time, times = pd.factorize(as_times(time.rename(time.name or "time")), sort=True)
            rows = rows[np.argsort(time[rows], kind="stable")]
        if not np.array_equal(rows, np.arange(n_rows)):
            places = pd.Index(rows).get_indexer(np.arange(n_rows))
            groups = None if groups is None else as_column("groups", "group", groups, n_rows).iloc[rows]
            X, y, labels = take_rows(X, rows), as_rows(y, n_rows).iloc[rows], labels[rows]
        cells = Cells(X, nominal, labels)
        target = Target(np.zeros(len(rows)), ()) if task is None else encode_target(y, len(rows), task)
        return cls(
            cells,
            np.arange(len(cells.names)),
            target,
            target_names(given.y, target),
            Dependence(encode_groups(groups, len(rows)), None if time is None else time[rows]),
            _unless_ones(weights[rows]),
            Findings(notices=tuple(respelt_labels(y, target)), times=times, dependence_names=names),
            places=places,
            given=given,
        )

    def take(self, rows: Rows, pad: bool = False) -> Self:
        """With `pad`, an evaluator of these rows has the shapes of one of all, and so shares its programs."""
        share = len(rows) / self.n_rows
        return replace(
            self,
            target=self.target.take(rows),
            stated=self.stated.take(rows),
            weights=None if self.weights is None else _unless_ones(self.weights[rows]),
            findings=self.findings._replace(dependence=self.findings.dependence.take(rows)),
            rows=rows if self.rows is None else self.rows[rows],
            places=None,
            given=None,
            growth=1 / share if pad and share >= _LEAST_SHARE else 1.0,
        )

    @property
    def growth_among_folds(self) -> float:
        """As `growth`, but only to the size of the other folds, which may have one row more."""
        n_all = round(self.n_rows * self.growth)
        if n_all == self.n_rows:
            return 1.0
        longest = n_all - n_all // round(n_all / (n_all - self.n_rows))
        return longest / self.n_rows if longest == self.n_rows + 1 else 1.0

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
        features, findings = np.arange(len(cells.names)), self.findings._replace(left_out=None)
        return replace(self, cells=cells, features=features, findings=findings, rows=None, given=None)

    def probe(self, n_columns: int) -> Self:
        """For a check: so many of the fullest columns, with infinity as missing."""
        merit = np.random.default_rng(0).random(len(self.names)) + self.cells.n_stored[self.features]
        chosen = (rankdata(-merit * self.candidates, "ordinal") <= n_columns) & self.candidates
        return replace(self, allows_infinity=True).columns(chosen)

    def under(self, cv: CV) -> Self:
        """The user's own splits are followed, whatever the rows show."""
        if is_drawn(cv) or cv is None or not self.findings.is_enforced:
            return self
        other = replace(self, findings=self.findings._replace(is_enforced=False))
        vars(other)["_scalers"] = self._scalers
        return other

    def with_target(self, target: Target) -> Self:
        """What was learnt of the columns still holds."""
        other = replace(self, target=target)
        vars(other)["_scalers"] = self._scalers
        return other

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def dependence(self) -> Dependence:
        stated, found = self.stated, self.findings.dependence
        if not self.findings.is_enforced:
            return stated
        return found._replace(time=found.time if stated.time is None else stated.time)

    @property
    def groups(self) -> Rows | None:
        return self.dependence.groups

    @property
    def time(self) -> Rows | None:
        return self.dependence.time

    @property
    def units(self) -> Rows | None:
        """The groups, or the blocks of a series: what may be held out at random."""
        return self.dependence.units(self.target)

    @property
    def kept(self) -> Mask | None:
        """Of the user's rows, if some had weight zero."""
        return None if self.places is None or self.places.min() >= 0 else self.places >= 0

    @property
    def notices(self) -> tuple[str, ...]:
        return self.cells.notices + self.findings.notices

    @property
    def candidates(self) -> Mask:
        """The columns that a selector may choose."""
        left_out = self.findings.left_out
        return np.ones(len(self.features), bool) if left_out is None else ~left_out[self.features]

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
        X = X if self.rows is None else take_rows(X, self.rows)
        return X if self.candidates.all() else _with_zeros(X, ~self.candidates)

    def values(self, block: slice = slice(None)) -> Numbers:
        """Of these columns: numbers with NaN where missing, and categories as codes. They are read-only."""
        values = self.cells.values(self.rows, self.features[block])
        if not self.candidates[block].all():
            values = np.where(self.candidates[block], values, 0)
        if self.allows_infinity:
            return np.where(np.isinf(values), np.nan, values)
        return check_finite(values, self.names[block], self.labels)

    def folds(self, cv: CV, seed: int) -> Folds:
        dependence, found = self.under(cv).dependence, self.findings.dependence
        cv = renumbered(cv, self.places) if self.places is not None and is_fixed(cv) else cv
        folds = Folds.draw(cv, self.target, dependence, seed)
        if found.groups is not None and dependence.groups is not found.groups and folds.divides(found.groups):
            return replace(folds, doubts=(self.findings.doubt,))
        is_ignored = (found.is_serial or found.time is not None) and not self.under(cv).findings.is_enforced
        return replace(folds, doubts=(_ORDERED,)) if is_ignored and folds.divides_neighbours else folds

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
            self.units,
            missing,
            None if weights is None else weights / weights.mean(),
        )


def _name_of(column: TargetLike) -> str | None:
    return column.name if isinstance(column, pd.Series) and isinstance(column.name, str) else None


def _unless_ones(weights: Weights) -> Weights | None:
    return None if (weights == 1).all() else weights


def _with_zeros(X: TableLike, columns: Mask) -> TableLike:
    if sparse.issparse(X):
        return X @ sparse.diags_array(~columns, dtype=X.dtype)
    if isinstance(X, np.ndarray):
        return np.where(columns, np.zeros((), X.dtype), X)
    frame = as_typed_frame(X).copy(deep=False)
    for j in np.flatnonzero(columns).tolist():
        frame.isetitem(j, np.zeros(len(frame)))
    return frame
