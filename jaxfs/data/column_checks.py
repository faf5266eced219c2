"""Finding columns that are no measurements: IDs, the numbers of subjects, and copies of the target."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import stats

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.rows import as_times
from jaxfs.data.target import Target

Column = Float[np.ndarray, " n"]

_SAMPLE_CELLS, _SAMPLE_ROWS = 2_000_000, (100, 20_000)
_SPARSE_COLUMNS = 20
_FEWEST = 20  # distinct values, from which a pattern means something
_FEWEST_FOR_A_COPY = 30  # rows
_LEAK = 0.03  # how far the target may differ between rows that are alike in one column, as a share of chance
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn|identifier|(u?subj|pat|row|case|record)_?(id|no|nr|number))([\W_]|$)"
    r"|^(unnamed: 0|index|row|nr|no|subject|patient|participant|person)$)|[a-z]I[Dd]$"
)
_WEEKS, _DAYS = 53, 366
_DAY_OF_YEAR = re.compile(r"(?i)day\W?_?of\W?_?year|^(doy|yday)$")
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d{4}-\d\d|\d\d?:\d\d(:\d\d)?"
    r"|(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[-., ]+(\d\d?,? )?\d\d(\d\d)?)([ T].*)?",
    re.IGNORECASE,
)


class ColumnChecks:
    """They sort a sample of the rows by each column, and read whole only the columns that stand out.

    Of a sparse table's columns they see the fullest. Columns are given by their positions in the dataset.
    """

    def __init__(self, dataset: Dataset) -> None:
        is_sparse, fullest = (
            dataset.cells.n_stored < len(dataset.cells.labels),
            dataset.probe(_SPARSE_COLUMNS),
        )
        self.dataset = replace(dataset, allows_infinity=True)
        some = self.dataset.columns(~is_sparse | fullest.mask)
        n_rows = int(np.clip(_SAMPLE_CELLS // len(some.names), *_SAMPLE_ROWS))
        rows = np.random.default_rng(0).permutation(some.n_rows)[:n_rows]
        self._features, self._target, values = (
            some.features,
            dataset.target.take(rows),
            some.take(rows).values(),
        )
        self._order = np.argsort(values, axis=0, kind="stable")
        steps = np.diff(np.take_along_axis(values, self._order, axis=0), axis=0)
        self._is_tie, self._is_step = steps == 0, steps > 0  # and neither beside a missing value
        self._n_values = self._is_step.sum(axis=0) + 1
        self._is_whole = ~(np.floor(values) < values).any(axis=0) | dataset.cells.dates[some.features]

    def column(self, j: int) -> Column:
        """With NaN for a missing value, and categories as their ranks in the order of their names."""
        column = self.dataset.values(slice(j, j + 1))[:, 0]
        if not self.dataset.nominal[j]:
            return column
        names = self._categories(j)
        return np.where(names.isna(), np.nan, pd.factorize(names.astype(str), sort=True)[0])[
            column.astype(int)
        ]

    @property
    def all_are_constant(self) -> bool:
        if self._is_step.any() or len(self._features) < len(self.dataset.names):
            return False
        return all(pd.Series(self.column(j)).nunique(dropna=False) == 1 for j in self._features)

    def ids(self) -> dict[int, bool]:
        """Columns whose values are unique, each with whether it is a number that rises with the rows."""
        is_unique = self._n_values >= np.maximum(_FEWEST, 0.9 * (self._n_values + self._is_tie.sum(axis=0)))
        is_text, found = self.dataset.nominal, {}
        for j in self._features[self._is_whole & is_unique].tolist():
            if not _is_unique(known := (column := self.column(j))[~np.isnan(column)]):
                continue
            rises = not is_text[j] and _rises_evenly(known, j == 0)
            is_unnamed_key = self.dataset.names[j] == "column 1" and np.median(known) > 10_000
            if rises or is_text[j] or self._has_id_name(j) or is_unnamed_key or _counts_rows(known):
                found[j] = rises
        return found

    def subjects(self) -> list[int]:
        """Columns with few rows a value, whose target is alike within values but not between near ones."""
        differences, by_chance, deviation = self._differences(self._target.single)
        n_ties = np.maximum(self._is_tie.sum(axis=0), 1)
        saving = by_chance - (differences * self._is_tie).sum(axis=0) / n_ties
        stands_out = saving > np.maximum(0.1 * by_chance, 3 * deviation / np.sqrt(n_ties))
        columns = self._features[stands_out & (self._n_values >= _FEWEST)].tolist()
        found = [
            j for j in columns if self._numbers_subjects(j, level=1e-3 / np.sum(self._n_values >= _FEWEST))
        ]
        return sorted(found, key=lambda j: (not self._has_id_name(j), not self.is_code(j)))

    def is_code(self, j: int) -> bool:
        """Whether it holds text or whole numbers."""
        return bool(self._is_whole[np.searchsorted(self._features, j)])

    def predicting_alone(self) -> list[int]:
        """Columns that all but give the target."""
        return self._features[self._gives(self._target.single)].tolist()

    def copies_of_target(self) -> list[int]:
        """The target under other labels, or an affine map of it, or the same of one of its columns."""
        parts = zip(_parts(self._target), _parts(self.dataset.target), strict=True)
        suspects = (
            (j, whole) for sample, whole in parts for j in self._features[self._gives(sample)].tolist()
        )
        return sorted({j for j, target in suspects if _is_copy(self.column(j), target)})

    def sorted_dates(self) -> tuple[int, Rows, pd.Index] | None:
        """The first column of dates by which the rows are sorted, each row's rank by it, and the dates."""
        for j in self._features[self._is_whole & (self._n_values >= _FEWEST)].tolist():
            if (dates := self._as_dates(j)) is not None and dates.is_monotonic_increasing:
                ranks, distinct = pd.factorize(dates)
                are_seconds = self.dataset.cells.dates[j] and not self.dataset.nominal[j]
                return j, ranks, pd.to_datetime(distinct, unit="s") if are_seconds else distinct
        return None

    def unseen_later(self, time: Rows) -> list[int]:
        """Categories and calendar counts whose latest values are mostly absent from the early rows.

        Any other number that rises is a trend.
        """
        is_early, is_late, found = time < 0.6 * time.max(), time > 0.8 * time.max(), []
        is_counter = self._is_whole & (self._n_values <= _DAYS) & ~self.dataset.cells.dates[self._features]
        for j in self._features[(is_counter | self.dataset.nominal[self._features]) & is_late.any()].tolist():
            column = pd.Series(self.column(j))
            if column.nunique() < 3 or column[is_late].isin(column[is_early]).mean() >= 0.5:
                continue
            steps, most = column.diff().loc[lambda step: step.abs() > 0], _WEEKS
            most = _DAYS if _DAY_OF_YEAR.search(self.dataset.names[j]) else most
            lasts = most == _DAYS or 2 * len(steps) < time.max()
            if self.dataset.nominal[j] or (
                column.between(0, most).all() and (steps == 1).mean() > 0.6 and lasts
            ):
                found.append(j)
        return found

    def text_dates(self) -> list[int]:
        texts = self._features[self.dataset.nominal[self._features] & (self._n_values >= _FEWEST)].tolist()
        return [j for j in texts if _DATE.fullmatch(str(self._categories(j)[0]))]

    def _categories(self, j: int) -> pd.Index:
        return self.dataset.cells.schema(np.array([j])).categories[0]

    def _has_id_name(self, j: int) -> bool:
        return bool(_ID_NAME.search(self.dataset.names[j]))

    def _as_dates(self, j: int) -> pd.Series | None:
        column = pd.Series(self.dataset.values(slice(j, j + 1))[:, 0])
        if not self.dataset.nominal[j]:
            return column if self.dataset.cells.dates[j] or column.between(19e6, 21e6).all() else None
        if not _DATE.fullmatch(str((names := self._categories(j))[0])):
            return None
        try:
            return as_times(pd.Series(names)).take(column.astype(int))
        except ValueError:
            return None

    def _differences(self, target: Target) -> tuple[Float[np.ndarray, "pairs d"], float, float]:
        """Of the target between neighbours in each column's order; their mean and deviation by chance."""
        if target.classes:
            y, shares = (
                target.values.astype(np.int32)[self._order],
                np.bincount(target.values) / len(self._order),
            )
            by_chance = float(1 - shares @ shares)
            return y[1:] != y[:-1], by_chance, np.sqrt(by_chance * (1 - by_chance))
        ranks = stats.rankdata(target.values).astype(np.float32)
        return np.diff(ranks[self._order], axis=0) ** 2, 2 * ranks.var(), 2.4 * ranks.var()

    def _gives(self, target: Target) -> Mask:
        differences, by_chance, _ = self._differences(target)
        unavoidable = len(np.unique(target.values)) - 1 if target.classes else 0
        n_ties, n_pairs = self._is_tie.sum(axis=0), (self._is_tie | self._is_step).sum(axis=0)
        within_ties = (differences * self._is_tie).sum(axis=0)
        overall = (within_ties + (differences * self._is_step).sum(axis=0) - unavoidable) / np.maximum(
            n_pairs, 1
        )
        # Categories are in no order, so where most neighbours are equal, only those are compared.
        rate = np.where(n_ties > 0.75 * n_pairs, within_ties / np.maximum(n_ties, 1), overall)
        has_evidence = (by_chance * n_pairs >= 10 + 2 * unavoidable) & (n_pairs >= 0.5 * len(differences))
        return has_evidence & (rate < _LEAK * by_chance)

    @cached_property
    def _outputs(self) -> Float[np.ndarray, "n outputs"]:
        """The target's ranks, or an indicator for each of its largest classes."""
        target = self.dataset.target.single
        if not target.classes:
            return stats.rankdata(target.values)[:, None]
        return (target.values[:, None] == np.argsort(-np.bincount(target.values))[:10]).astype(float)

    def _has_few_rows_a_value(self, j: int, sizes: Rows) -> bool:
        """A measurement repeats only some values, and towns or products have many rows, or uneven numbers."""
        if self._has_id_name(j):
            return sizes.mean() >= 1.3
        is_word = self.dataset.nominal[j] and not re.search(r"\d", "".join(map(str, self._categories(j)[:3])))
        most = 8 if is_word else 30 if sizes.std() < sizes.mean() / 2 else 12
        return np.average(sizes > 1, weights=sizes) >= 0.75 and np.average(sizes, weights=sizes) <= most

    def _numbers_subjects(self, j: int, level: float) -> bool:
        """An analysis of variance, between all values and between each value and the next."""
        known = ~np.isnan(column := self.column(j))
        outputs, column = self._outputs[known], column[known]
        by_value = pd.DataFrame(outputs).groupby(column)
        sizes, means = by_value.size().to_numpy(), by_value.mean().to_numpy()
        if not self._has_few_rows_a_value(j, sizes):
            return False
        total, n_free = outputs.var(axis=0, ddof=1).sum(), len(column) - len(sizes)
        within = ((outputs - by_value.transform("mean").to_numpy()) ** 2).sum() / n_free
        # Subjects may be numbered class by class, so that near numbers are alike too.
        is_numbering = within < _LEAK * total and _counts_rows(np.unique(column)) and _is_sorted(column)
        if is_numbering or (self._has_id_name(j) and within < 0.7 * total):
            return True
        weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        between_near = np.mean(weights * (np.diff(means, axis=0) ** 2).sum(axis=1))
        n_rarer = self.dataset.n_rows - np.bincount(self.dataset.target.single.strata).max()
        is_real = between_near > within * stats.f.isf(
            level, 2 / 3 * min(len(sizes), n_rarer or np.inf), n_free
        )
        jumps = (between_near - within) / (2 * weights.mean())
        return bool(is_real and jumps > max(0.5 * (total - within), 0.15 * total))


def _parts(target: Target) -> list[Target]:
    if target.events is not None:
        return [Target(target.values, ()), Target(target.events.astype(int), (False, True))]
    return [target] if target.classes else [Target(each, ()) for each in np.atleast_2d(target.values.T)]


def _is_copy(column: Column, target: Target) -> bool:
    known: Bool[np.ndarray, " n"] = ~np.isnan(column)
    x, y = column[known], target.values[known]
    if len(x) < _FEWEST_FOR_A_COPY or not np.ptp(x) or not np.ptp(y):
        return False
    n_values, n_pairs = len(np.unique(x)), len(np.unique(np.stack([x, y]), axis=1).T)
    is_relabelled = n_values == n_pairs == len(np.unique(y)) and (
        bool(target.classes) or n_values < len(x) / 4
    )
    return is_relabelled or (not target.classes and 1 - abs(np.corrcoef(x, y)[0, 1]) < 1e-11)


def _is_unique(column: Column) -> bool:
    """Nearly, since names and records are sometimes entered twice."""
    return len(np.unique(column)) >= max(_FEWEST, 0.9 * len(column))


def _is_sorted(column: Column) -> bool:
    return bool((np.diff(column) >= 0).all())


def _counts_rows(column: Column) -> bool:
    """From 0 or 1, with few numbers skipped."""
    return column.min() in {0, 1} and column.max() <= 1.1 * len(column)


def _rises_evenly(column: Column, is_first: bool) -> bool:
    """A measurement by which the table is sorted mostly has tails, unlike the numbers of records."""
    if abs(np.sign(np.diff(column)).sum()) < len(column) - 1:
        return False
    return is_first or abs(np.corrcoef(column, np.arange(len(column)))[0, 1]) > 0.99
