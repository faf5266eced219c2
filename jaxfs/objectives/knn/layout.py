"""A table and its splits, laid out as the padded arrays that the compiled programs read."""

from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxfs._utils.sizes import padded_size, round_up
from jaxfs.data.features import Quantiles, Winsorizer, spread
from jaxfs.data.splits import Rows, Splits, is_pooled, validation_parts
from jaxfs.data.table import Table, column_blocks
from jaxfs.objectives.knn.distances import Geometry
from jaxfs.objectives.knn.folds import Judge
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.scoring import METRICS, metric_of


class Layout:
    """Which rows are references, in what order, and which are queries."""

    def __init__(
        self, table: Table, splits: Splits, seed: int, distance_weights: tuple[float, ...] | None = None
    ) -> None:
        self.table, self.splits, self.distance_weights = table, splits, distance_weights
        self.tests = [test for _, test in splits.folds]
        self.queries = np.concatenate(self.tests)
        # Classes' distances come from leave-one-out, which is one more fold unless the splits are that.
        self._folds = list(splits.folds)
        if distance_weights and not splits.leave_one_out:
            self._folds.append((np.arange(len(table.values)),) * 2)
        self._all_queries = np.concatenate([test for _, test in self._folds])
        self._query_fold = np.repeat(np.arange(len(self._folds)), [len(test) for _, test in self._folds])
        trained_on = np.zeros(len(table.values), dtype=bool)
        for train, _ in self._folds:
            trained_on[train] = True
        # Ties go to the earlier row, which would favour one class in a table sorted by class.
        self.references = np.random.default_rng(seed).permutation(np.flatnonzero(trained_on))

    def geometry(
        self, values: Float[np.ndarray, "n d"], scale: str | None = None, winsorize: Quantiles | None = None
    ) -> Geometry:
        """On the device. `scale` and `winsorize` are fitted again on each fold's training rows."""
        table, queries = self.table, self._all_queries
        n_columns = round_up(values.shape[1] + 1, 8)
        tested, query_row = np.unique(queries, return_inverse=True)
        unit = (np.arange(len(values)) if table.groups is None else table.groups).astype(np.int32)
        leaves_one_out = self.splits.leave_one_out | (self._query_fold == len(self.splits.folds))
        query_unit = np.where(leaves_one_out, unit[queries], -1)
        trains = [_padded(np.isin(self.references, train)) for train, _ in self._folds]
        scalings = [_scaling(values, table.nominal, train, scale, winsorize) for train, _ in self._folds]
        weight, *limits = (_padded(field, len(field), n_columns) for field in np.stack(scalings, axis=1))

        def of_rows(rows: Rows) -> Float[Array, "rows d"]:
            return jax.device_put(_padded(values[rows], padded_size(len(rows)), n_columns))

        fields = [
            of_rows(self.references),
            _padded(unit[self.references]),
            np.stack(trains),
            of_rows(tested),
            *(_padded(column.astype(np.int32)) for column in (query_row, query_unit, self._query_fold)),
            weight,
            tuple(limits),
            _padded(np.where(table.nominal, 1, np.inf).astype(np.float32), n_columns),
            np.int32(len(queries)),
        ]
        return jax.device_put(Geometry._make(fields))

    def judge(self, scoring: str, positive: int | None, alpha: float) -> Judge:
        target = self.table.target
        y, unit, magnitude = target.values, 1.0, np.ones(len(target.values))
        if target.classes:
            y = y.astype(np.int32)
        else:
            unit = y.std()
            magnitude = np.maximum(np.abs(y), np.finfo(np.float64).eps) / unit
            y = ((y - y.mean()) / unit).astype(np.float32)
        labels = np.arange(len(target.classes))
        return Judge._make(
            [
                _padded(y[self.references]),
                _padded(y[self._all_queries]),
                self._fold_queries(),
                labels >= 0 if positive is None else labels == positive,
                _padded(magnitude[self.queries].astype(np.float32)),
                np.float32(unit),
                np.int32(METRICS[target.task].index(metric_of(scoring))),
                np.float32(alpha),
                np.float32(len(self.table.names)),
                self._separation(),
            ]
        )

    def scored_together(self) -> list[Rows]:
        """The test rows behind each score. Folds of one row are leave-one-out, so they are pooled."""
        return [self.queries] if len(self.queries) == len(self.tests) else self.tests

    def parts(self, seed: int) -> Iterator[tuple[Rows, Int[np.ndarray, "folds longest"]]]:
        """For each part of the validation rows: the rows to learn from, and `fold_queries` for it alone."""
        every = self._fold_queries()
        parts = validation_parts(self.splits, self.table.target, self.table.groups, seed)
        for fold, (train, test) in enumerate(parts):
            if is_pooled(self.splits):
                yield train, np.where(np.isin(self.queries[every], test), every, -1)
            else:
                yield train, np.broadcast_to(every[fold], every.shape)

    def _fold_queries(self) -> Shaped[np.ndarray, "folds longest"]:
        sizes = np.array([len(rows) for rows in self.scored_together()])[:, None]
        slot = np.arange(padded_size(int(sizes.max())))
        return np.where(slot < sizes, sizes.cumsum(axis=0) - sizes + slot, -1).astype(np.int32)

    def _separation(self) -> Separation | None:
        if self.distance_weights is None:
            return None
        counted = _padded(self._query_fold == len(self._folds) - 1)
        return Separation._make([counted, np.array(self.distance_weights, np.float32)])


def _scaling(
    values: Float[np.ndarray, "n d"],
    nominal: Bool[np.ndarray, " d"],
    train: Rows,
    scale: str | None,
    winsorize: Quantiles | None,
) -> Float[np.ndarray, "fields d"]:
    """The weight of each column's squared differences; with `winsorize`, also its two limits."""
    fitted = np.ones((3, values.shape[1]), np.float32)
    for block in column_blocks(*values.shape) if scale or winsorize else ():
        numbers = values[train, block]
        if winsorize:
            fitted[1:, block] = Winsorizer(winsorize).fit(numbers).limits_
            numbers = np.clip(numbers, *fitted[1:, block])
        fitted[0, block] = spread(numbers, scale) ** -2.0
    fitted[:, nominal] = np.array([[1], [-np.inf], [np.inf]])
    return fitted[: 3 if winsorize else 1]


def _padded(values: np.ndarray, *shape: int) -> np.ndarray:
    """Zeros added up to `shape`, by default the padded size of a vector."""
    shape = shape or (padded_size(len(values)),)
    return np.pad(values, [(0, size - now) for size, now in zip(shape, values.shape, strict=True)])
