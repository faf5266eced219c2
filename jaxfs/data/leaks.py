"""Signs that a split's test rows are not independent of its training rows, so that scores are too high.

Both checks read a sample of the columns and rows, so they cost little on a table of any size.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from jaxfs._utils.sizes import ceil_div
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Folds
from jaxfs.data.outliers import Numbers
from jaxfs.data.scaling import Scaler, Scaling
from jaxfs.data.target import Target

REPEATED = (
    "Many rows are repeated, exactly or nearly, and the splits put copies on both sides, so scores are too "
    "high. Drop the duplicates, or pass groups (--groups) that keep each row with its copies."
)
INTERPOLATED = (
    "Many rows lie exactly between two others, as after SMOTE. Like repeated rows, they make scores too "
    "high. Select on the original rows, or pass groups (--groups) that keep them with their sources."
)
ORDERED = (
    "The rows seem to be in time order, and the splits put neighbours on both sides, so scores are too high. "
    "Give cv=TimeSeriesSplit(5) to the objective and to assess (--time). If rows come in runs from one "
    "subject or batch, pass groups (--groups) instead."
)

_MAX_COLUMNS, _MAX_ROWS, _MAX_QUERIES, _N_NEIGHBOURS = 64, 5000, 200, 32
_MAX_ENCODED, _PROJECTED_COLUMNS = 20_000, 8
_COPY_RATIO = 0.4  # of a copy's distance to that of the next row
_LEAST_GAIN = 0.03  # in the nearest neighbour's accuracy, for copies to matter
_LAG, _FEWEST_VALUES = 8, 12

Pairs = Float[np.ndarray, "queries references"]


def leak_notices(dataset: Dataset, folds: Folds) -> tuple[str, ...]:
    some = replace(dataset, allows_infinity=True)
    if len(dataset.names) > _MAX_COLUMNS:  # of sparse columns, the fullest
        merit = np.random.default_rng(0).random(len(dataset.names)) + dataset.cells.n_stored[dataset.features]
        some = some.columns(rankdata(-merit) <= _MAX_COLUMNS)
    rows = _Rows(some, folds)
    return tuple(filter(None, [_repeats(rows) or _time_order(rows)]))


@dataclass(frozen=True)
class _Rows:
    dataset: Dataset
    folds: Folds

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

    def projection(self, rows: Rows, rng: np.random.Generator) -> Float[np.ndarray, " rows"]:
        """On a random line. Of many rows, only a few columns are read."""
        line = rng.normal(size=len(self.dataset.names))
        some = slice(None, None, 1 if len(rows) <= _MAX_ENCODED else ceil_div(len(line), _PROJECTED_COLUMNS))
        values = self._scaler.columns(np.arange(len(line))[some])(self.dataset.values(some))
        return (values @ line[: values.shape[1]])[rows]

    def queries(self, rows: Rows) -> tuple[Int[np.ndarray, " queries"], Bool[np.ndarray, "queries rows"]]:
        """The places in `rows` of some test rows, and which of `rows` each one's model is trained on."""
        fold_of = np.full(self.dataset.n_rows, -1)
        for number, (_, test) in enumerate(self.folds.pairs):
            fold_of[test] = number
        places = np.random.default_rng(0).permutation(np.flatnonzero(fold_of[rows] >= 0))[:_MAX_QUERIES]
        folds, fold = np.unique(fold_of[rows[places]], return_inverse=True)
        trained = np.array([np.isin(rows, self.folds.pairs[each][0]) for each in folds], bool)
        unit = rows if self.folds.groups is None else self.folds.groups[rows]
        return places, trained.reshape(-1, len(rows))[fold] & (unit[places, None] != unit)


def _repeats(table: _Rows) -> str | None:
    """Copies count if they give away the target, and far outnumber those that chance makes.

    Chance is the table with each column shuffled within each class. It keeps a discrete table's natural
    repeats, and its well separated classes.
    """
    rng, rows = np.random.default_rng(0), table.folds.rows
    # Copies have about the same projection on a line, so a stretch of that line keeps them together.
    along = np.argsort(table.projection(rows, rng), kind="stable")
    rows = rng.permutation(rows[along[max(0, len(rows) - _MAX_ROWS) // 2 :][:_MAX_ROWS]])
    (queries, trained), values, target = table.queries(rows), table.values(rows), table.target
    if len(queries) < 10:
        return None

    def measure(values: Numbers) -> tuple[Pairs, Bool[np.ndarray, "queries rows"], float]:
        distances = np.where(trained, _distances(values, queries, table.dataset.nominal), np.inf)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :_N_NEIGHBOURS]
        copies = distances <= _radius_of_copies(np.take_along_axis(distances, nearest, axis=1))[:, None]
        return distances, copies, _share_on_lines(values[:, ~table.dataset.nominal], queries, nearest[:, :8])

    distances, copies, on_lines = measure(values)
    y = target.values[rows] if target.classes else 1.5 * rankdata(target.values[rows]) / len(rows)
    nearest, beyond = distances.argmin(axis=1), np.where(copies, np.inf, distances).argmin(axis=1)
    gains = np.subtract(*(np.minimum(np.abs(y[each] - y[queries]), 1) for each in (beyond, nearest)))
    give_away = gains.mean() > max(_LEAST_GAIN, 3 * gains.std() / np.sqrt(len(gains)))
    if not give_away and on_lines < 0.1:
        return None
    shuffled, strata = values.copy(), target.strata[rows]
    for stratum in np.unique(strata):
        shuffled[strata == stratum] = rng.permuted(values[strata == stratum], axis=0)
    _, chance_copies, chance_on_lines = measure(shuffled)
    if give_away and copies.sum() > 2 * chance_copies.sum():
        return REPEATED
    return INTERPOLATED if on_lines >= 0.1 + 3 * chance_on_lines else None


def _distances(values: Numbers, queries: Rows, nominal: Mask) -> Pairs:
    """City-block, so that one column that differs, such as an ID, does not hide a copy."""
    numbers, codes = values[:, ~nominal], values[:, nominal]
    distances = cdist(numbers[queries], numbers, "cityblock")
    return distances + nominal.sum() * cdist(codes[queries], codes, "hamming") if nominal.any() else distances


def _radius_of_copies(rising: Float[np.ndarray, "queries k"]) -> Float[np.ndarray, " queries"]:
    """The last distance before a jump, or -1 if there is none."""
    near, further = rising[:, :-1], rising[:, 1:]
    return np.where((near <= _COPY_RATIO * further) & np.isfinite(further), near, -1).max(axis=1)


def _share_on_lines(numbers: Numbers, queries: Rows, nearest: Int[np.ndarray, "queries k"]) -> float:
    """Of rows in line with two of their neighbours, but not with all, as when the columns are one."""
    steps = numbers[nearest] - numbers[queries, None]
    is_oblique = (np.abs(steps) > 1e-9).sum(axis=2, keepdims=True) >= 3  # a grid has lines along its axes
    steps = steps * is_oblique / np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-300)
    differ = (nearest[:, :, None] != nearest[:, None]) & (steps[:, :, None] != steps[:, None]).any(axis=3)
    in_line = (np.abs(steps @ steps.swapaxes(1, 2)) > 1 - 1e-7) & differ
    return float((in_line.any(axis=(1, 2)) & (in_line != differ).any(axis=(1, 2))).mean())


def _time_order(table: _Rows) -> str | None:
    """The target must follow the order, and a column be much more alike one row apart than eight.

    Sorting by the target or by a feature moves the other columns' means slowly, which adds as much to the
    differences at the one lag as at the other.
    """
    target = table.target
    columns = table.values(np.arange(table.dataset.n_rows)[:_MAX_ROWS])[:, ~table.dataset.nominal]
    y = target.values[:_MAX_ROWS] if target.classes else rankdata(target.values[:_MAX_ROWS])
    unit = np.arange(len(y)) if table.folds.groups is None else table.folds.groups[:_MAX_ROWS]

    def target_change(first: np.ndarray, second: np.ndarray) -> float:
        return np.mean(first != second if target.classes else (first - second) ** 2)

    if len(y) < 4 * _LAG or (next_row := target_change(y[1:], y[:-1])) > 0.7 * target_change(
        y, np.random.default_rng(0).permutation(y)
    ):
        return None
    ranks, strata = rankdata(columns, axis=0), target.strata[:_MAX_ROWS]
    ranks = ranks[:, (np.diff(np.sort(ranks, axis=0), axis=0) > 0).sum(axis=0) >= _FEWEST_VALUES]
    near, far = (
        (ranks[lag:] - ranks[:-lag])[(strata[lag:] == strata[:-lag]) & (unit[lag:] != unit[:-lag])]
        for lag in (1, _LAG)
    )
    if (n_pairs := min(len(near), len(far))) < 2 * _LAG:
        return None
    ratio = np.exp(max(0.5, 6 / np.sqrt(n_pairs)))  # by chance its logarithm deviates by about 1 / √n
    by_target = _is_sorted(np.diff(y))  # and then often by kind within a class, so more is asked
    is_smooth = (far**2).mean(axis=0) > max(ratio, 2.5 * by_target) * (near**2).mean(axis=0)
    # The key of a sort is smooth too. It is a clock if the target wanders along it.
    wanders = not by_target and target_change(y[_LAG:], y[:-_LAG]) > 2 * ratio * next_row
    is_key = _is_sorted(near)
    if not (is_smooth & ~is_key).any() and not (wanders and is_key.any()):
        return None
    rows = table.folds.rows[-_MAX_ROWS:]
    queries, trained = table.queries(rows)
    is_close = np.abs(queries[:, None] - np.arange(len(rows))) <= 2
    return ORDERED if 2 * (trained & is_close).any(axis=1).sum() > len(queries) else None


def _is_sorted(steps: Float[np.ndarray, "n *columns"]) -> Bool[np.ndarray, "*columns"]:
    """Nearly all steps go one way, as they also do for a sort's second key."""
    return np.abs(np.sign(steps).sum(axis=0)) >= 0.7 * np.count_nonzero(steps, axis=0)
