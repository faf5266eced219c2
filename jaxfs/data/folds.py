"""`Folds`: which rows train and which test, from every form of `cv`, and true to how the rows depend."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import model_selection

from jaxfs.core.checks import check_count, check_name, listing
from jaxfs.data.aliases import CV, Rows
from jaxfs.data.dependence import Dependence, per_unit
from jaxfs.data.target import Target

Fold = tuple[Rows, Rows]

MAX_AUTO_ROWS = 1500  # leave-one-out costs rows squared
RARE_CLASS_ROWS = 30  # what a sample keeps of a rare class, which would otherwise never win a vote
_FEW = 10
_MANY_GROUPS = 5000  # for which scikit-learn's stratified splitter is too slow
OVERLAP = "cv tests on rows that it also trains on, so its scores are too high."


class Forward(NamedTuple):
    """Splits by time, with the sizes counted in distinct times."""

    cv: int | float
    gap: int = 0  # between the training rows and the test rows
    test_size: int | None = None


@dataclass(frozen=True, eq=False)
class Folds:
    """Leave-one-out is one pair of all rows, in which a row may not see itself or its group."""

    target: Target
    groups: Rows | None
    seed: int
    pairs: list[Fold]  # of training and test rows
    description: str
    leave_one_out: bool = False
    doubts: tuple[str, ...] = ()  # of rows that belong together, which these folds divide

    @classmethod
    def draw(cls, cv: CV, target: Target, dependence: Dependence, seed: int) -> "Folds":
        groups, n_rows = dependence.groups, len(target.values)
        folds = partial(cls, target, groups, seed)
        if groups is not None and groups.max() == 0:
            raise ValueError("All rows are in one group, so none can be held out.")
        cv, *window = cv if isinstance(cv, Forward) else [cv]
        cv = "loo" if isinstance(cv, model_selection.LeaveOneOut) else _checked(cv)
        if window and (dependence.time is None or not is_drawn(cv)):
            raise ValueError(
                "gap and test_size are for splits by time. Give time (--time), and a number as cv."
            )
        if not is_drawn(cv):
            return folds(*_given(cv, target, dependence))
        rows = stratified_sample(
            target.strata, MAX_AUTO_ROWS if cv == "auto" else n_rows, seed, RARE_CLASS_ROWS
        )
        sample = f" on a sample of {len(rows)} of {n_rows} rows" * (len(rows) < n_rows)
        if dependence.time is not None:
            pairs, description = _forward(
                Forward(5 if isinstance(cv, str) else cv, *window), rows, dependence.time
            )
            later = _with_unseen_groups(pairs, groups)
            return folds(later, description + " and held-out groups" * (groups is not None) + sample)
        unit = "block" if dependence.is_serial else "" if groups is None else "group"
        if isinstance(cv, str):
            description = f"leave-one-{unit}-out{sample}".replace("--", "-")
            return cls(
                target, dependence.units(target), seed, [(rows, rows)], description, leave_one_out=True
            )
        if isinstance(cv, Integral):
            description = f"{cv}-fold cross-validation" + " in contiguous blocks" * dependence.is_serial
            return folds(_k_fold(int(cv), target, dependence, seed), description)
        description = f"a hold-out of {float(cv):.0%}" + f" of the {unit}s" * bool(unit)
        return folds([hold_out(float(cv), target, dependence.units(target), seed)], description)

    @cached_property
    def rows(self) -> Rows:
        """Those that some fold trains or tests on."""
        used = np.zeros(len(self.target.values), bool)
        for train, test in self.pairs:
            used[train] = used[test] = True
        return np.flatnonzero(used)

    @cached_property
    def explicit(self) -> list[Fold]:
        """For a model that must be fitted on each: under leave-one-out, a pair for each row or group."""
        if not self.leave_one_out:
            return self.pairs
        unit = self.rows if self.groups is None else self.groups[self.rows]
        return [(self.rows[unit != left_out], self.rows[unit == left_out]) for left_out in np.unique(unit)]

    @cached_property
    def tested(self) -> Rows:
        """The test rows of `pairs`, one fold after another."""
        return np.concatenate([test for _, test in self.pairs])

    @cached_property
    def is_pooled(self) -> bool:
        """Whether the folds are leave-one-out in any form, so that their predictions get a single score."""
        return self.leave_one_out or len(self.tested) == len(self.pairs)

    @property
    def overlaps(self) -> bool:
        """Whether a fold tests on rows that it trains on."""
        return not self.leave_one_out and any(
            np.isin(test, train, kind="table").any() for train, test in self.pairs
        )

    @property
    def notices(self) -> tuple[str, ...]:
        n_folds = 0 if self.is_pooled or self.in_time_order else len(self.pairs)
        counts = zip(self.target.classes, np.bincount(self.target.strata), strict=False)
        rare = [label for label, count in counts if count < n_folds and len(self.tested) == len(self.rows)]
        of_rare = (
            f"Rare classes: {listing(rare)}. With fewer rows than the {n_folds} folds, a class is missing "
            "from some, and its score is unreliable."
        )
        return (of_rare,) * bool(rare) + (OVERLAP,) * self.overlaps + self.doubts

    @property
    def scored_together(self) -> list[Rows]:
        """The test rows behind each score."""
        return [self.tested] if self.is_pooled else [test for _, test in self.pairs]

    @property
    def in_time_order(self) -> bool:
        """Whether every fold tests on rows after those that it trains on."""
        return all(train.max() < test.min() for train, test in self.pairs)

    def divides(self, groups: Rows) -> bool:
        """Whether a test row has another of its group among the training rows."""
        if not self.leave_one_out:
            return _divides_a_group(self.pairs, groups)
        units = self.rows if self.groups is None else self.groups[self.rows]
        return bool(pd.Series(units).groupby(groups[self.rows]).nunique().max() > 1)

    @property
    def divides_neighbours(self) -> bool:
        """Whether most test rows are next to a training row."""
        if self.leave_one_out:
            return self.groups is None or np.mean(self.groups[1:] != self.groups[:-1]) > 0.25
        near = [
            np.isin(test[:, None] + [-2, -1, 1, 2], train).any(axis=1) for train, test in self.pairs[:_FEW]
        ]
        return bool(np.concatenate(near).mean() > 0.5)

    def few(self, seed: int) -> list[Fold]:
        """A few folds that agree with these: the first ones, or for leave-one-out, fifths."""
        if not self.is_pooled:
            return self.pairs[:_FEW]
        return [
            fold for fold in fifths(self.target, self.groups, seed) if np.isin(fold[1], self.tested).any()
        ]


def is_fixed(cv: CV) -> bool:
    """Whether it names rows by their positions."""
    return isinstance(cv, list | tuple | model_selection.PredefinedSplit) and not is_drawn(cv)


def is_drawn(cv: CV) -> bool:
    """Whether jaxfs draws the splits, as opposed to the user's own splitter or list."""
    return isinstance(cv, str | Real | Forward)


def renumbered(cv: CV, places: Rows) -> list[Fold]:
    """Fixed splits, once each row has moved to its place, or been dropped where that is -1."""
    pairs = checked_folds(cv if isinstance(cv, list | tuple) else cv.split(), len(places))
    return [(places[train][places[train] >= 0], places[test][places[test] >= 0]) for train, test in pairs]


def fold_of_rows(target: Target, groups: Rows | None, seed: int, n_folds: int = 5) -> Rows:
    """Stratified folds, filled in turn, which works however few or many the rows and groups."""
    unit_of_row = np.arange(len(target.values)) if groups is None else groups
    strata = per_unit(target.strata, unit_of_row)
    turn = np.argsort(np.lexsort((np.random.default_rng(seed).random(len(strata)), strata)))
    return turn[unit_of_row] % n_folds


def fifths(target: Target, groups: Rows | None, seed: int) -> list[Fold]:
    return _leaving_out_each(fold_of_rows(target, groups, seed))


def blocks_of(folds: list[Fold], n_rows: int) -> Rows:
    """A number for each row, which it shares with the rows that no fold parts from it."""
    block = np.zeros(n_rows, int)
    for train, test in folds:
        block *= 4
        block[train] += 1
        block[test] += 2
        block = pd.factorize(block)[0]
    return block


def stratified_sample(strata: Rows, size: int, seed: int, fewest: int = 1) -> Rows:
    """At most `size` rows in order, with strata in proportion, but `fewest` of each where there is room."""
    if size >= len(strata):
        return np.arange(len(strata))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    rank = pd.Series(shuffled).groupby(strata[shuffled]).cumcount().to_numpy()
    depth = np.where(rank < fewest, rank - fewest, rank / np.bincount(strata)[strata[shuffled]])
    return np.sort(shuffled[np.argsort(depth, kind="stable")[:size]])


def _checked(cv: CV) -> CV:
    if isinstance(cv, str):
        check_name("cv", cv, ("auto", "loo"))
    elif isinstance(cv, Integral):
        check_count("cv", cv, 2)
    elif isinstance(cv, Real) and not 0 < float(cv) < 1:
        raise ValueError(f"As a hold-out share, cv must lie between 0 and 1, not {cv}.")
    elif isinstance(cv, type):
        raise ValueError(f"cv is the class {cv.__name__}. Pass an instance: {cv.__name__}(...).")
    elif not isinstance(cv, Real | Iterable) and not hasattr(cv, "split"):
        raise ValueError(
            f"cv must be a number, 'auto', 'loo', a splitter or (train, test) pairs, not {cv!r}."
        )
    return cv


def _leaving_out_each(fold: Rows) -> list[Fold]:
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]


def _k_fold(n_folds: int, target: Target, dependence: Dependence, seed: int) -> list[Fold]:
    strata, groups = target.strata, dependence.groups
    n_units, units = (len(strata), "rows") if groups is None else (groups.max() + 1, "groups")
    if n_folds > n_units:
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {n_units} {units}.")
    if dependence.is_serial:
        margin = _memory(strata) if target.classes else 0
        return [
            _apart(fold, strata, margin) for fold in _leaving_out_each(dependence.blocks(target, n_folds))
        ]
    if groups is not None and n_units > _MANY_GROUPS:
        return _leaving_out_each(fold_of_rows(target, groups, seed, n_folds))
    stratify = strata.any() and np.bincount(strata).max() >= n_folds
    if groups is None:
        splitter = model_selection.StratifiedKFold if stratify else model_selection.KFold
    else:
        splitter = model_selection.StratifiedGroupKFold if stratify else model_selection.GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = splitter(n_folds, shuffle=True, random_state=seed).split(strata, strata, groups)
        return [(train, test) for train, test in folds if len(test)]


def _memory(classes: Rows) -> int:
    """The rows after which a class says little of a later row's. 0 if the table is sorted by class."""
    chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    if np.count_nonzero(np.diff(classes)) < len(np.unique(classes)):
        return 0
    lags = np.geomspace(1, max(1, len(classes) // 5), 30).astype(int)
    is_over = (np.mean(classes[lag:] == classes[:-lag]) < chance + 0.05 * (1 - chance) for lag in lags)
    return int(next(compress(lags, is_over), lags[-1])) - 1


def _apart(fold: Fold, classes: Rows, margin: int) -> Fold:
    """Without the training rows near the test rows, which would give away their classes (Racine, 2000).

    Each class keeps at least the farthest quarter of its rows.
    """
    train, test = fold
    nearest = test[np.clip(test.searchsorted(train) - np.array([[1], [0]]), 0, len(test) - 1)]
    distance = pd.Series(abs(nearest - train).min(axis=0))
    return train[(distance > margin) | (distance.groupby(classes[train]).rank(pct=True) > 0.75)], test


def hold_out(share: float, target: Target, groups: Rows | None, seed: int) -> Fold:
    """Of random rows or groups."""
    unit_of_row = np.arange(len(target.values)) if groups is None else groups
    strata = per_unit(target.strata, unit_of_row)
    n_train = max(1, len(strata) - int(np.ceil(share * len(strata))))
    in_train = np.isin(unit_of_row, stratified_sample(strata, n_train, seed))
    return np.flatnonzero(in_train), np.flatnonzero(~in_train)


def _forward(splits: Forward, rows: Rows, time: Rows) -> tuple[list[Fold], str]:
    """Each fold tests on later times than it trains on. Rows of one time stay together."""
    (times, moment), (cv, gap, size) = np.unique(time[rows], return_inverse=True), splits
    n_folds, gap = int(cv) if isinstance(cv, Integral) else 1, check_count("gap", gap, 0)
    if size is not None:
        size = check_count("test_size", size)
    elif isinstance(cv, Integral):
        size = (len(times) - gap) // (n_folds + 1)
    else:
        size = min(len(times) - 1, int(np.ceil(cv * len(times))))
    if size < 1 or len(times) <= n_folds * size + gap:
        window = f", a gap of {gap} and a test size of {size}" * bool(gap or splits.test_size)
        raise ValueError(
            f"There are only {len(times)} different times, which is too few to split by with cv={cv}{window}."
        )
    starts = len(times) - size * np.arange(n_folds, 0, -1)
    pairs = [
        (rows[moment < start - gap], rows[(start <= moment) & (moment < start + size)]) for start in starts
    ]
    name = (
        f"{cv} folds forward in time"
        if n_folds > 1
        else f"a hold-out of the last {size / len(times) if splits.test_size else cv:.0%}"
    )
    return pairs, name + f" with a gap of {gap}" * bool(gap)


def _with_unseen_groups(forward: list[Fold], groups: Rows | None) -> list[Fold]:
    """No fold trains on a group that it tests. Of a panel, each tests a third of the groups in turn."""
    if groups is None:
        return forward
    pairs = []
    for number, (train, test) in enumerate(forward):
        if np.isin(groups[train], groups[test]).mean() > 0.5:
            tested = np.unique(groups[test])
            test = test[np.isin(groups[test], tested[number % min(3, len(tested)) :: 3])]
        pairs.append((train[~np.isin(groups[train], groups[test])], test))
    if not any(len(train) for train, _ in pairs):
        raise ValueError("No group has rows before another's, so groups and time cannot both be kept apart.")
    return [(train, test) for train, test in pairs if len(train)]


def _given(cv: CV, target: Target, dependence: Dependence) -> tuple[list[Fold], str]:
    """The user's splits, and their name."""
    groups = dependence.groups
    if hasattr(cv, "split"):
        pairs, name = _from_splitter(cv, target, groups, dependence.time), type(cv).__name__
    else:
        pairs, name = checked_folds(cv, len(target.values)), "the given splits"
    if _divides_a_group(pairs, groups):
        raise ValueError("cv puts rows of one group on both sides of a split. Use a number of folds instead.")
    return pairs, name


def _from_splitter(splitter: CV, target: Target, groups: Rows | None, time: Rows | None) -> list[Fold]:
    """One that takes no notice of groups, or of equal times, is made to split those instead of the rows."""
    is_panel = groups is not None and (time is not None or (np.diff(pd.factorize(groups)[0]) < 0).any())
    if is_panel and isinstance(splitter, model_selection.TimeSeriesSplit):
        return _with_unseen_groups(_from_splitter(splitter, target, None, time), groups)
    groups = time if groups is None else groups
    y = target.single.values if target.events is None else target.strata
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        folds = checked_folds(splitter.split(np.zeros((len(y), 1)), y, groups), len(y))
    fixed_rows = isinstance(splitter, model_selection.PredefinedSplit)
    if groups is None or fixed_rows or not _divides_a_group(folds, groups):
        return folds
    groups = pd.factorize(groups)[0]  # in the order of the rows, which a split by time relies on
    group_y = per_unit(y, groups)
    try:
        of_groups = checked_folds(splitter.split(np.zeros((len(group_y), 1)), group_y, None), len(group_y))
    except ValueError as error:
        raise ValueError(
            f"cv must split the {len(group_y)} groups, as if each were a row: {error}"
        ) from error
    return [(_rows_of(train, groups), _rows_of(test, groups)) for train, test in of_groups]


def _rows_of(units: Rows, unit_of_row: Rows) -> Rows:
    return np.flatnonzero(np.isin(unit_of_row, units))


def _divides_a_group(folds: list[Fold], groups: Rows | None) -> bool:
    return groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in folds)


def checked_folds(pairs: Iterable[Fold], n_rows: int) -> list[Fold]:
    every_row = np.arange(n_rows)
    pairs = list(pairs)
    try:
        folds = [(every_row[np.asarray(train)], every_row[np.asarray(test)]) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give pairs of row positions, as in [(train, test)]: {error}") from error
    if not folds:
        raise ValueError("cv gave no splits. An iterator can be read only once; pass a list to reuse it.")
    if any(train.ndim != 1 or test.ndim != 1 or not len(train) or not len(test) for train, test in folds):
        raise ValueError("cv gave a split with no training rows or no test rows.")
    if any(len(np.unique(train)) < len(train) for train, _ in folds):
        raise ValueError("cv gave a split that trains on a row twice. Resample without replacement.")
    return folds
