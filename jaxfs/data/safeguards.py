"""The safeguards: what is settled once on a whole table, so that its scores hold on new rows.

Where one reading of the table is safe, it is taken, and a notice says so. Where none is, the run stops. What
the user has set is never overridden.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from jaxfs.core.checks import listing
from jaxfs.data.aliases import Rows
from jaxfs.data.column_checks import ColumnChecks
from jaxfs.data.dataset import Dataset, Findings
from jaxfs.data.dependence import Dependence
from jaxfs.data.leaks import MAX_COLUMNS, RowChecks, joined
from jaxfs.data.names import Columns, resolve_columns
from jaxfs.data.outliers import without_wild_targets
from jaxfs.data.target import REGRESSION
from jaxfs.data.task import counts_or_codes, default_positive, default_scoring

INTERPOLATED = (
    "Many rows lie exactly between two others, as after SMOTE, so scores on them are too high. Pass the "
    "original rows, or groups (--groups) that keep each new row with its sources."
)
OFF = "safeguards=False (--no-safeguards)"

_FEWEST_ROWS = 20
_DIVIDES_SUBJECTS = (
    "{} to number subjects, and these splits put a subject on both sides, so scores do not hold for new "
    "subjects. Pass it as groups (--groups)."
)
_REPEATED = (
    "Many rows are repeated, exactly or nearly, and these splits put copies on both sides, so scores are too "
    "high. Drop the duplicates, or pass groups (--groups) that keep each row with its copies."
)


@dataclass(frozen=True)
class Safeguards:
    acts: bool = True  # or else the table is taken as it is, and doubts are only told
    task: str | None = "auto"  # as the user gave it
    keep: Columns | None = None  # features, whatever they look like
    named: Sequence[int | str] = ()  # that the user has called features in another way, and so are no IDs
    nominal: Sequence[int | str] = ()  # that the user has called categories, and so are no IDs either
    by_time: bool = False  # whether the user's own splits go forward in time

    def applied(self, dataset: Dataset) -> Dataset:
        """To a whole table."""
        if not isinstance(self.acts, bool | np.bool_):
            raise ValueError(f"safeguards must be True or False, not {self.acts!r}.")
        if self.task is None:
            return dataset
        review = _Review(self, dataset)
        if self.acts and self.task == "auto":
            review.settle_task()
        review.check_columns()
        if dataset.n_rows >= _FEWEST_ROWS:
            review.join_copies()
            review.join_subjects()
            review.check_order()
        return review.finished()


@dataclass
class _Review:
    options: Safeguards
    dataset: Dataset
    notices: list[str] = field(default_factory=list)
    found: Dependence = field(default_factory=Dependence)
    subjects: list[int] = field(default_factory=list)
    is_interpolated: bool = False
    times: pd.Index | None = None
    time_name: str | None = None

    @property
    def acts_on_rows(self) -> bool:
        return self.options.acts and self.dataset.stated.groups is None

    def settle_task(self) -> None:
        target, notice = counts_or_codes(self.dataset)
        self.dataset = replace(self.dataset, target=target)
        self.notices += [notice] if notice else []

    def check_columns(self) -> None:
        self.checks = checks = ColumnChecks(self.dataset)
        self.keep = resolve_columns("keep", self.options.keep, self.dataset.names).tolist()
        self.required = {
            *self.keep,
            *resolve_columns("keep", self.options.named, self.dataset.names).tolist(),
        }
        self.named = {
            *self.required,
            *resolve_columns("nominal", self.options.nominal, self.dataset.names).tolist(),
        }
        if self.options.acts and checks.all_are_constant:
            raise ValueError("Every column is constant, so there is nothing to select.")
        if self.options.acts and (copies := [j for j in checks.copies_of_target() if j not in self.keep]):
            raise ValueError(
                f"{self._columns(copies, 'is a copy', 'are copies')} of the target, and would make any score "
                "perfect. Drop it (--drop). If it will be known for new rows, name it in keep (--keep)."
            )
        self.ids = {j: rises for j, rises in checks.ids().items() if j not in self.named}

    def join_copies(self) -> None:
        if (checks := self._row_checks(self.ids)) is None:
            return
        ratio, self.is_interpolated = checks.repeats()
        if ratio and (groups := checks.with_copies(ratio)).max() < checks.unit.max():
            self.found = Dependence(groups)
            self._tell(
                "Many rows are copies of others, exactly or nearly, so each is kept with its copies, "
                f"in {groups.max() + 1} groups."
            )

    def join_subjects(self) -> None:
        if self.dataset.stated.groups is not None:
            return
        checks, rows = self.checks, pd.Series(range(self.dataset.n_rows))
        if self.found.groups is not None:  # among copies, every column would seem to number subjects
            checks = self._checks_of_units()
            self.ids |= {j: rises for j, rises in checks.ids().items() if j not in self.named}
        repeated_ids = [j for j in self.ids if checks is not self.checks]
        for j in [*repeated_ids, *(j for j in checks.subjects() if j not in {*self.named, *self.ids})]:
            first = rows.groupby(self.checks.column(j)).transform("first").fillna(rows)
            if (groups := joined(self._unit, np.array([rows, first], int))).max() < self._unit.max():
                self.found = Dependence(groups)
                self.subjects += [j] * (j not in self.ids)

    def check_order(self) -> None:
        """Rising dates may be the only sign of time."""
        dates = self.dataset.cells.dates
        checks = self._row_checks([j for j in [*self.ids, *self._numbers] if not dates[j]])
        if self.dataset.stated.time is None and checks is not None and checks.is_serial():
            self._follow_order()

    def _follow_order(self) -> None:
        column, time, times = self.checks.sorted_dates() or (0, None, None)
        target = self.dataset.target
        if time is not None and (not target.classes or np.ptp(target.values[time <= time[-1] // 10])):
            self.found, self.times = self.found._replace(time=time), times
            self.time_name = name = self.dataset.names[column]
            self._tell(f"The rows are a time series by {name!r}, so each split tests on later rows.")
        else:
            self.found = self.found._replace(is_serial=True)
            self._tell(
                "Rows resemble their neighbours, so the splits hold out contiguous blocks. If they are in "
                "the order of time, pass time (--time) to test on later rows."
            )

    def finished(self) -> Dataset:
        dataset, acts = self.dataset, self.options.acts
        by_time = self.options.by_time or dataset.stated.time is not None or self.found.time is not None
        ids = [j for j, rises in self.ids.items() if not (rises and by_time)]
        unseen = [j for j in self._unseen_later() if j not in {*ids, *self._numbers, *self.required}]
        left_out = np.isin(dataset.features, [*ids, *self._numbers, *unseen] if acts else [])
        if left_out.all():
            raise ValueError(
                f"Every column looks like an ID{' or a date' * bool(unseen)}: {listing(dataset.names)}. To "
                f"select among them, set {OFF}."
            )
        if self.subjects:
            self._tell(
                f"{self._columns(self._numbers or self.subjects, 'seems', 'seem')} to number subjects, so "
                "each subject's rows are kept together"
                + ", and the number is no feature"
                * bool(self._numbers)
                + ". "
                "If it is a measurement or a category, name it in keep (--keep) or nominal (--nominal)."
            )
        if ids:
            outcome = (
                "and so left out. To use it, name it in keep (--keep)."
                if acts
                else "which may be chosen by luck."
            )
            self.notices.append(f"{self._columns(ids, 'is taken as an ID', 'are taken as IDs')}, {outcome}")
        if unseen:
            self.notices.append(
                f"{self._columns(unseen, 'takes', 'take')} values in later rows that no earlier row has, as "
                "the month does within one year. A forecast could not use that, so it is left out. To use it "
                "all the same, name it in keep (--keep)."
            )
        known = {*self.ids, *self.subjects, *self.keep, *unseen}
        if dates := [j for j in self.checks.text_dates() if j not in {*known, *self.named}]:
            self.notices.append(
                f"{self._columns(dates, 'holds', 'hold')} dates as text, which count as categories. "
                "To split by them, pass them as time (--time)."
            )
        strong = set(self.checks.predicting_alone()) - known
        if strong and self._unit.max() + 1 < dataset.n_rows:
            strong &= set(self._checks_of_units().predicting_alone())
        if strong:
            self.notices.append(
                f"{self._columns(sorted(strong), 'alone all but gives', 'each all but give')} the target. "
                "If that is a leak, and will not be known for new rows, drop it (--drop)."
            )
        self.notices += _wild_targets(dataset)
        names = dataset.findings.dependence_names
        findings = Findings(
            acts,
            (*dataset.findings.notices, *self.notices, *[INTERPOLATED] * self.is_interpolated),
            left_out if left_out.any() else None,
            default_scoring(dataset) if acts else None,
            default_positive(dataset.target) if acts else None,
            self.found,
            _DIVIDES_SUBJECTS.format(self._columns(self.subjects, "seems", "seem"))
            if self.subjects
            else _REPEATED,
            self.is_interpolated and dataset.stated.groups is None,
            self.acts_on_rows,
            dataset.findings.times if self.times is None else self.times,
            (names[0] or next((dataset.names[j] for j in self.subjects), None), names[1] or self.time_name),
        )
        return replace(dataset, findings=findings)

    def _unseen_later(self) -> list[int]:
        time = (
            self.found.time
            if self.acts_on_rows and self.dataset.stated.time is None
            else self.dataset.stated.time
        )
        has_evidence = self.options.acts and self.dataset.n_rows >= _FEWEST_ROWS
        return self.checks.unseen_later(time) if has_evidence and time is not None else []

    @property
    def _numbers(self) -> list[int]:
        """A subject's fraction is a measurement, which grouped splits can judge."""
        return list(filter(self.checks.is_code, self.subjects))

    @property
    def _unit(self) -> Rows:
        """Rows with the same are known to belong together."""
        groups = self.found.groups if self.dataset.stated.groups is None else self.dataset.stated.groups
        return np.arange(self.dataset.n_rows) if groups is None else groups

    def _checks_of_units(self) -> ColumnChecks:
        """Of one row from each group."""
        return ColumnChecks(self.dataset.take(np.unique(self._unit, return_index=True)[1]))

    def _row_checks(self, without: Iterable[int]) -> RowChecks | None:
        others = ~np.isin(self.dataset.features, list(without))
        return (
            RowChecks(self.dataset.columns(others).probe(MAX_COLUMNS), self._unit) if others.any() else None
        )

    def _tell(self, action: str) -> None:
        self.notices += [action] * self.acts_on_rows

    def _columns(self, columns: list[int], one: str, several: str) -> str:
        names = listing([self.dataset.names[j] for j in columns])
        return f"Column {names} {one}" if len(columns) == 1 else f"Columns {names} {several}"


def _wild_targets(dataset: Dataset) -> list[str]:
    if dataset.target.task != REGRESSION:
        return []
    y = dataset.target.values.reshape(dataset.n_rows, -1)
    if not (is_wild := y != without_wild_targets(y)).any():
        return []
    return [
        f"The target has values far beyond all its others: {listing(np.unique(y[is_wild]).tolist())}. They "
        "dominate a squared error. Correct them if they are mistakes, or score by 'mae'."
    ]
