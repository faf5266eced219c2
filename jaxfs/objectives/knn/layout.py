"""A table and its splits, laid out as the padded arrays that the compiled programs read."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxfs._sizes import padded_size, round_up
from jaxfs.data.features import spread
from jaxfs.data.splits import Rows, Splits, is_pooled, validation_parts
from jaxfs.data.table import Table
from jaxfs.objectives.knn.distances import Geometry
from jaxfs.objectives.knn.judge import Judge
from jaxfs.objectives.scoring import METRICS, metric_of


class Layout:
    """Which rows are references, in what order, and which are queries."""

    def __init__(self, table: Table, splits: Splits, seed: int) -> None:
        self.table, self.splits = table, splits
        self.tests = [test for _, test in splits.folds]
        self.queries = np.concatenate(self.tests)
        trained_on = np.zeros(len(table.values), dtype=bool)
        for train, _ in splits.folds:
            trained_on[train] = True
        # Ties go to the earlier row, which would favour one class in a table sorted by class.
        self.references = np.random.default_rng(seed).permutation(np.flatnonzero(trained_on))

    def geometry(self, fold_scale: str | None) -> Geometry:
        """`fold_scale` is the scaling to fit again on each fold's training rows, if any."""
        table, folds = self.table, self.splits.folds
        n_rows, n_features = table.values.shape
        n_columns = round_up(n_features + 1, 8)
        tested, query_row = np.unique(self.queries, return_inverse=True)
        unit = (np.arange(n_rows) if table.groups is None else table.groups).astype(np.int32)
        query_unit = unit[self.queries] if self.splits.leave_one_out else np.full(len(self.queries), -1)
        fold = np.repeat(np.arange(len(folds)), [len(test) for test in self.tests])
        trains = [_padded(np.isin(self.references, train)) for train, _ in folds]
        weight = [_padded(self._weight(train, fold_scale), n_columns) for train, _ in folds]

        def values(rows: Rows) -> Float[np.ndarray, "rows d"]:
            return _padded(table.values[rows], padded_size(len(rows)), n_columns)

        return Geometry._make(
            [
                values(self.references),
                _padded(unit[self.references]),
                np.stack(trains),
                values(tested),
                *(_padded(column.astype(np.int32)) for column in (query_row, query_unit, fold)),
                np.stack(weight),
                _padded(np.where(table.nominal, 1, np.inf).astype(np.float32), n_columns),
                np.int32(len(self.queries)),
            ]
        )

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
                _padded(y[self.queries]),
                self._fold_queries(),
                labels >= 0 if positive is None else labels == positive,
                _padded(magnitude[self.queries].astype(np.float32)),
                np.float32(unit),
                np.int32(METRICS[target.task].index(metric_of(scoring))),
                np.float32(alpha),
                np.float32(len(self.table.names)),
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

    def _weight(self, train: Rows, fold_scale: str | None) -> Float[np.ndarray, " d"]:
        weight = np.ones(len(self.table.names), dtype=np.float32)
        if fold_scale is not None:
            numeric = ~self.table.nominal
            weight[numeric] = spread(self.table.values[train][:, numeric], fold_scale) ** -2.0
        return weight


def _padded(values: np.ndarray, *shape: int) -> np.ndarray:
    """Zeros added up to `shape`, by default the padded size of a vector."""
    shape = shape or (padded_size(len(values)),)
    return np.pad(values, [(0, size - now) for size, now in zip(shape, values.shape, strict=True)])
