"""Finding rows that are not independent: copies of a row, rows made by SMOTE, and the neighbours in a series.

The checks read a sample of the columns and rows, so they cost little on a table of any size.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.metrics import pairwise_distances_argmin

from jaxfs._utils.sizes import ceil_div
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.outliers import Numbers
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.data.target import Target

MAX_COLUMNS = 64
_MAX_ROWS, _MAX_QUERIES, _N_NEIGHBOURS = 5000, 200, 32
_MAX_ENCODED, _PROJECTED_COLUMNS = 20_000, 8
_CLOSE, _LOOSE = 0.4, 0.75  # the most that a copy's distance may be of the next row's
# In the nearest neighbour's accuracy, for copies to matter. Loose ones are common in real tables.
_LEAST_GAIN, _LEAST_FURTHER_GAIN = 0.03, 0.17
_MOST_DISTANCES = 6e6  # between pairs of rows, in one pass of the search for every copy
_LAG, _FEWEST_VALUES = 8, 12


class _Neighbours(NamedTuple):
    """Of some rows, from the nearest."""

    rows: Int[np.ndarray, "queries k"]
    distances: Float[np.ndarray, "queries k"]

    @classmethod
    def of(
        cls, values: Numbers, queries: Rows, nominal: Mask, allowed: Bool[np.ndarray, "queries n"]
    ) -> Self:
        """By city-block distance, so that one column that differs does not hide a copy."""
        numbers, codes = values[:, ~nominal], values[:, nominal]
        distances = cdist(numbers[queries], numbers, "cityblock")
        if nominal.any():
            distances += nominal.sum() * cdist(codes[queries], codes, "hamming")
        distances[~allowed], k = np.inf, min(_N_NEIGHBOURS, len(values) - 1)
        rows = np.argpartition(distances, k, axis=1)[:, :k]
        rows = np.take_along_axis(rows, np.take_along_axis(distances, rows, 1).argsort(axis=1), 1)
        return cls(rows, np.take_along_axis(distances, rows, 1))

    def copies(self, ratio: float) -> Bool[np.ndarray, "queries k"]:
        """Those before the last jump in distance."""
        near, further = self.distances[:, :-1], self.distances[:, 1:]
        is_jump = (near <= ratio * further) & np.isfinite(further)
        return self.distances <= np.where(is_jump, near, -1).max(axis=1, keepdims=True)

    def gains(self, y: Float[np.ndarray, " n"], ratio: float) -> Float[np.ndarray, " queries"]:
        """By how much the nearest row predicts better than the nearest that is no copy."""
        queries, copies = np.arange(len(self.rows)), self.copies(ratio)
        beyond = np.where(copies.all(axis=1), len(y) - 1 - queries, self.rows[queries, copies.argmin(axis=1)])
        return np.subtract(
            *(np.minimum(np.abs(y[each] - y[queries]), 1) for each in (beyond, self.rows[:, 0]))
        )


@dataclass(frozen=True)
class RowChecks:
    dataset: Dataset  # of at most `MAX_COLUMNS`
    unit: Rows  # rows with the same are known to belong together

    @cached_property
    def target(self) -> Target:
        return self.dataset.target.single

    @cached_property
    def _scaler(self) -> Scaler:
        n_rows = self.dataset.n_rows
        rows = np.arange(0, n_rows, 1 if n_rows <= _MAX_ENCODED else ceil_div(n_rows, _MAX_ROWS))
        return self.dataset.take(rows).scaler(Scaling("standard", clip_outliers=True))

    def values(self, rows: Rows) -> Numbers:
        return self._scaler(self.dataset.take(rows).values())

    def _by_region(self, rng: np.random.Generator, size: int, n_columns: int) -> Rows:
        """The rows in an order in which a stretch of about `size` holds most of its rows' copies.

        They go by the nearest of some random rows, and then by their projection on a random line.
        """
        if self.dataset.n_rows <= size:
            return np.arange(self.dataset.n_rows)
        some = slice(None, None, ceil_div(len(self.dataset.names), n_columns))
        values = self._scaler.columns(np.arange(len(self.dataset.names))[some])(self.dataset.values(some))
        centres = values[rng.choice(len(values), ceil_div(4 * len(values), size))]
        return np.lexsort(
            (values @ rng.normal(size=values.shape[1]), pairwise_distances_argmin(values, centres))
        )

    def repeats(self) -> tuple[float | None, bool]:
        """The ratio of distances that marks any copies, and whether rows lie between others.

        Copies count if they give away the target, and far outnumber those that chance makes. Chance is the
        table with each column shuffled within each class. It keeps a discrete table's natural repeats, and
        its well separated classes.
        """
        rng, target, nominal = np.random.default_rng(0), self.target, self.dataset.nominal
        n_columns = MAX_COLUMNS if self.dataset.n_rows <= _MAX_ENCODED else _PROJECTED_COLUMNS
        rows = rng.permutation(self._by_region(rng, _MAX_ROWS, n_columns)[:_MAX_ROWS])
        queries, values = np.arange(len(rows))[:_MAX_QUERIES], self.values(rows)
        y = target.values[rows] if target.classes else 1.5 * rankdata(target.values[rows]) / len(rows)
        is_apart = self.unit[rows[queries], None] != self.unit[rows]
        real = _Neighbours.of(values, queries, nominal, is_apart)
        # Between the rows of a discrete table, every step in distance is a loose jump.
        is_discrete = np.mean(real.distances[:, 1:] == real.distances[:, :-1]) > 0.25
        close, loose = real.gains(y, _CLOSE), real.gains(y, _LOOSE)
        ratios = [_CLOSE] * _is_above(close, _LEAST_GAIN)
        ratios += [_LOOSE] * (not is_discrete and _is_above(loose - close, _LEAST_FURTHER_GAIN))
        on_lines = _share_on_lines(values[:, ~nominal], queries, real.rows[:, :8])
        if not ratios and on_lines < 0.1:
            return None, False
        shuffled, strata = values.copy(), target.strata[rows]
        for stratum in np.unique(strata):
            shuffled[strata == stratum] = rng.permuted(values[strata == stratum], axis=0)
        chance = _Neighbours.of(shuffled, queries, nominal, is_apart)
        ratios = [ratio for ratio in ratios if real.copies(ratio).sum() > 2 * chance.copies(ratio).sum()]
        by_chance = _share_on_lines(shuffled[:, ~nominal], queries, chance.rows[:, :8])
        return max(ratios, default=None), on_lines >= 0.1 + 3 * by_chance

    def with_copies(self, ratio: float) -> Rows:
        """`unit`, with each row joined to its copies. A long table is compared in stretches, three times."""
        n_rows, rng, links = self.dataset.n_rows, np.random.default_rng(0), []
        size = max(8 * _N_NEIGHBOURS, int(_MOST_DISTANCES / n_rows))
        for _ in range(1 if n_rows <= size else 3):
            for rows in np.array_split(self._by_region(rng, size, MAX_COLUMNS), ceil_div(n_rows, size)):
                every = np.arange(len(rows))
                near = _Neighbours.of(self.values(rows), every, self.dataset.nominal, every[:, None] != every)
                copies = near.copies(ratio)
                if copies.any():  # a copy with a stranger close behind shows no jump
                    copies |= near.distances <= np.median(near.distances[copies])
                links.append(
                    [rows[np.nonzero(copies)[0]], rows[near.rows[copies]], near.distances[copies] == 0]
                )
        *pairs, is_exact = np.hstack(links)
        return joined(joined(self.unit, np.compress(is_exact, pairs, axis=1)), np.array(pairs))

    def is_serial(self) -> bool:
        """The target must follow the order, and a column be much more alike one row apart than eight.

        Sorting by the target or by a feature moves the other columns' means slowly, which adds as much to the
        differences at the one lag as at the other.
        """
        target = self.target
        columns = self.values(np.arange(self.dataset.n_rows)[:_MAX_ROWS])[:, ~self.dataset.nominal]
        y = target.values[:_MAX_ROWS] if target.classes else rankdata(target.values[:_MAX_ROWS])
        unit = self.unit[:_MAX_ROWS]

        def target_change(first: np.ndarray, second: np.ndarray) -> float:
            return np.mean(first != second if target.classes else (first - second) ** 2)

        if len(y) < 4 * _LAG or (next_row := target_change(y[1:], y[:-1])) > 0.7 * target_change(
            y, np.random.default_rng(0).permutation(y)
        ):
            return False
        ranks, strata = rankdata(columns, axis=0), target.strata[:_MAX_ROWS]
        ranks = ranks[:, (np.diff(np.sort(ranks, axis=0), axis=0) > 0).sum(axis=0) >= _FEWEST_VALUES]
        near, far = (
            (ranks[lag:] - ranks[:-lag])[(strata[lag:] == strata[:-lag]) & (unit[lag:] != unit[:-lag])]
            for lag in (1, _LAG)
        )
        if (n_pairs := min(len(near), len(far))) < 2 * _LAG:
            return False
        ratio = np.exp(max(0.5, 6 / np.sqrt(n_pairs)))  # by chance its logarithm deviates by about 1 / √n
        by_target = _is_sorted(np.diff(y))  # and then often by kind within a class, so more is asked
        is_smooth = (far**2).mean(axis=0) > max(ratio, 2.5 * by_target) * (near**2).mean(axis=0)
        # The key of a sort is smooth too. It is a clock if the target wanders along it.
        wanders = not by_target and target_change(y[_LAG:], y[:-_LAG]) > 2 * ratio * next_row
        is_key = _is_sorted(near)
        return bool((is_smooth & ~is_key).any() or (wanders and is_key.any()))


def joined(unit: Rows, links: Int[np.ndarray, "2 links"]) -> Rows:
    """Units that hold linked rows become one, unless that would take in over a third of the table."""
    size = unit.max() + 1
    graph = sparse.coo_array((np.ones(links.shape[1], bool), tuple(unit[links])), (size, size))
    part = connected_components(graph, directed=False)[1][unit]
    part = np.where(np.bincount(part)[part] > len(unit) / 3, size + unit, part)
    return np.unique(part, return_inverse=True)[1]


def _is_above(gains: Float[np.ndarray, " queries"], least: float) -> bool:
    return bool(gains.mean() > max(least, 3 * gains.std() / np.sqrt(len(gains))))


def _share_on_lines(numbers: Numbers, queries: Rows, nearest: Int[np.ndarray, "queries k"]) -> float:
    """Of rows in line with two of their neighbours, but not with all, as when the columns are one."""
    steps = numbers[nearest] - numbers[queries, None]
    is_oblique = (np.abs(steps) > 1e-9).sum(axis=2, keepdims=True) >= 3  # a grid has lines along its axes
    steps = steps * is_oblique / np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-300)
    differ = (nearest[:, :, None] != nearest[:, None]) & (steps[:, :, None] != steps[:, None]).any(axis=3)
    in_line = (np.abs(steps @ steps.swapaxes(1, 2)) > 1 - 1e-7) & differ
    return float((in_line.any(axis=(1, 2)) & (in_line != differ).any(axis=(1, 2))).mean())


def _is_sorted(steps: Float[np.ndarray, "n *columns"]) -> Bool[np.ndarray, "*columns"]:
    """Nearly all steps go one way, as they also do for a sort's second key."""
    return np.abs(np.sign(steps).sum(axis=0)) >= 0.7 * np.count_nonzero(steps, axis=0)
