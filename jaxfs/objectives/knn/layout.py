"""A table and its splits, laid out as the padded arrays that the compiled programs read."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Integer, Shaped

from jaxfs._utils.sizes import padded
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows
from jaxfs.data.features import spread
from jaxfs.data.outliers import Numbers, Quantiles, Winsorizer
from jaxfs.data.table import column_blocks
from jaxfs.data.target import REGRESSION
from jaxfs.objectives.batched import BatchedLayout
from jaxfs.objectives.knn.distances import Geometry, Metric
from jaxfs.objectives.knn.folds import Targets, Voting
from jaxfs.objectives.knn.separation import Separation
from jaxfs.objectives.knn.tiles import n_columns_for
from jaxfs.objectives.metrics import in_units, relative_unit
from jaxfs.objectives.scoring import BRIER, METRICS, metric_of


class Part(NamedTuple):
    """The fields of `Geometry` and `Targets` that differ for one part of the validation rows."""

    geometry: dict[str, Any]
    targets: dict[str, Any]


@dataclass(eq=False)
class Layout(BatchedLayout):
    """Which rows are references, in what order, and which are queries.

    A long table is sampled, so its validation needs room for no more than `most_rows`.
    """

    distance_weights: tuple[float, ...] | None
    most_rows: float
    voting: Voting

    def __post_init__(self) -> None:
        self._metric = metric_of(self.scoring)
        # Classes' distances come from leave-one-out, which is one more fold unless the splits are that.
        self._folds = list(self.folds.pairs)
        if self.distance_weights and not self.folds.leave_one_out:
            self._folds.append((np.arange(self.dataset.n_rows),) * 2)
        self._all_queries = np.concatenate([test for _, test in self._folds])
        self._query_fold = np.repeat(np.arange(len(self._folds)), [len(test) for _, test in self._folds])
        trained_on = np.zeros(self.dataset.n_rows, dtype=bool)
        for train, _ in self._folds:
            trained_on[train] = True
        # Ties go to the earlier row, which would favour one class in a table sorted by class.
        self.references = np.random.default_rng(self.folds.seed).permutation(np.flatnonzero(trained_on))

    def geometry(self, values: Numbers, scale: str | None, winsorize: Quantiles | None) -> Geometry:
        """On the device. `scale` and `winsorize` are fitted again on each fold's training rows."""
        table, queries, n_columns = self.table, self._all_queries, n_columns_for(values.shape[1])
        tested, query_row = np.unique(queries, return_inverse=True)
        unit = (np.arange(len(values)) if table.groups is None else table.groups).astype(np.int32)
        leaves_one_out = self.folds.leave_one_out | (self._query_fold == len(self.folds.pairs))
        query_unit = np.where(leaves_one_out, unit[queries], -1)
        numbers = np.arange(len(self.references), dtype=np.int32)
        trains = [self._padded(np.isin(self.references, train)) for train, _ in self._folds]
        scalings = [
            _scaling(values, table.nominal, train, scale, winsorize, self.voting.power)
            for train, _ in self._folds
        ]
        weight, *limits = (padded(field, len(field), n_columns) for field in np.stack(scalings, axis=1))

        def of_rows(rows: Rows) -> Float[Array, "rows d"]:
            return jax.device_put(self._padded(values[rows], n_columns))

        fields = [
            of_rows(self.references),
            self._padded(self._classes[self.references] if table.target.classes else numbers),
            self._padded(unit[self.references]),
            np.stack(trains),
            of_rows(tested),
            *(self._padded(column.astype(np.int32)) for column in (query_row, query_unit, self._query_fold)),
            weight,
            tuple(limits),
            padded(np.where(table.nominal, 1, np.inf).astype(np.float32), n_columns),
            np.int32(len(queries)),
            np.int32(len(self.references)),
            Metric(self.voting.power),
        ]
        return jax.device_put(Geometry._make(fields))

    def targets(self) -> Targets:
        target, weights = self.table.target, self.table.weights
        if target.classes:
            y, magnitude, unit = self._classes, np.ones(len(target.values)), np.ones(())
        elif target.is_multilabel:
            y, magnitude, unit = target.values > 0, np.ones(len(target.values)), np.ones(())
        else:
            y, magnitude, unit = in_units(target.values)
        labels = np.arange(len(target.classes))
        fields = [
            None if target.classes else self._padded(y[self.references]),
            self._padded(y[self._all_queries]),
            self._fold_queries(),
            None if weights is None else self._padded(weights[self._all_queries].astype(np.float32)),
            labels >= 0 if self.positive is None or self._metric == "accuracy" else labels == self.positive,
            self._padded(magnitude[self._all_queries].astype(np.float32)),
            np.float32(unit),
            relative_unit(self) if target.task == REGRESSION else np.float32(unit),
            np.int32(METRICS[target.task].index(self._metric)),
            np.False_,
            np.float32(self.alpha),
            np.float32(len(self.table.names)),
            self._separation(),
            self.voting,
        ]
        return jax.device_put(Targets._make(fields))

    def parts(self, geometry: Geometry, targets: Targets, seed: int) -> list[tuple[Rows, Part]]:
        """Each part's queries come first, so that no neighbours are sought for the others."""
        every, slot = np.arange(len(geometry.query_row)), np.indices(targets.fold_queries.shape, np.int32)[1]
        metric = METRICS[self.voting.task].index(BRIER if self._metric == "accuracy" else self._metric)
        parts, separation = [], self._separation()
        for fold, (train, test) in enumerate(self.folds.few(seed)):
            is_own = np.isin(self.folds.tested, test) if self.folds.is_pooled else self._query_fold == fold
            own = np.flatnonzero(is_own)
            needed = own if separation is None else np.union1d(own, np.flatnonzero(separation.counted))
            order = np.lexsort((~np.isin(every, needed), ~np.isin(every, own)))
            of_geometry = _reordered(geometry, order, "query_row", "query_unit", "query_fold")
            of_geometry["n_queries"] = np.array(len(needed), np.int32)
            of_targets = _reordered(targets, order, "query_target", "query_weight", "magnitude")
            of_targets["fold_queries"] = np.where(slot < len(own), slot, -1)
            of_targets |= {"metric": np.array(metric, np.int32), "unit": np.asarray(targets.relative_unit)}
            of_targets["separation"] = separation and separation._replace(counted=separation.counted[order])
            parts.append((train, Part(of_geometry, of_targets)))
        return parts

    @property
    def _classes(self) -> Integer[np.ndarray, " n"]:
        """In bytes if `Votes` can count in those, which NumPy does several times as fast."""
        target = self.table.target
        return target.values.astype(
            np.uint8 if max(2 * len(target.classes), *self.voting.counts) < 256 else np.int32
        )

    def _fold_queries(self) -> Shaped[np.ndarray, "folds longest"]:
        sizes = np.array([len(rows) for rows in self.folds.scored_together])[:, None]
        slot = np.arange(self.padded_rows(int(sizes.max()), self.most_rows))
        return np.where(slot < sizes, sizes.cumsum(axis=0) - sizes + slot, -1).astype(np.int32)

    def _separation(self) -> Separation | None:
        if self.distance_weights is None:
            return None
        counted = self._padded(self._query_fold == len(self._folds) - 1)
        return Separation._make([counted, np.array(self.distance_weights, np.float32)])

    def _padded(self, rows: Shaped[np.ndarray, "n *columns"], *n_columns: int) -> np.ndarray:
        return padded(rows, self.padded_rows(len(rows), self.most_rows), *(n_columns or rows.shape[1:]))


def _reordered(arrays: Geometry | Targets, order: Rows, *names: str) -> dict[str, Any]:
    return jax.tree.map(
        lambda rows: np.asarray(rows)[order], {name: arrays._asdict()[name] for name in names}
    )


def _scaling(
    values: Numbers, nominal: Mask, train: Rows, scale: str | None, winsorize: Quantiles | None, power: int
) -> Float[np.ndarray, "fields d"]:
    """The weight of each column's squared differences; with `winsorize`, also its two limits."""
    fitted = np.ones((3, values.shape[1]), np.float32)
    for block in column_blocks(*values.shape) if scale or winsorize else ():
        numbers = values[train, block]
        if winsorize:
            fitted[1:, block] = Winsorizer(winsorize).fit(numbers).limits_
            numbers = np.clip(numbers, *fitted[1:, block])
        fitted[0, block] = spread(numbers, scale) ** -float(power)
    fitted[:, nominal] = np.array([[1], [-np.inf], [np.inf]])
    return fitted[: 3 if winsorize else 1]
