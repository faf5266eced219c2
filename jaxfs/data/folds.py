"""`Folds`: which rows train and which test, from every form of `cv`, with groups kept whole."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn import model_selection

from jaxfs.core.checks import check_count, check_name, listing
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import CV, Rows
from jaxfs.data.target import Target

Fold = tuple[Rows, Rows]

MAX_AUTO_ROWS = 1500  # leave-one-out costs rows squared
RARE_CLASS_ROWS = 30  # what a sample keeps of a rare class, which would otherwise never win a vote
_FEW = 10
_OVERLAP = "cv tests on rows that it also trains on, so its scores are too high."


@dataclass(frozen=True, eq=False)
class Folds:
    """Leave-one-out is one pair of all rows, in which a row may not see itself or its group."""

    target: Target
    groups: Rows | None
    seed: int
    pairs: list[Fold]  # of training and test rows
    description: str
    leave_one_out: bool = False
    notices: tuple[str, ...] = ()

    @classmethod
    def draw(cls, cv: CV, target: Target, groups: Rows | None, seed: int) -> "Folds":
        n_rows, folds = len(target.values), partial(cls, target, groups, seed)
        if groups is not None and groups.max() == 0:
            raise ValueError("All rows are in one group, so none can be held out.")
        if isinstance(cv, model_selection.LeaveOneOut):
            cv = "loo"
        if isinstance(cv, str):
            check_name("cv", cv, ("auto", "loo"))
            rows = stratified_sample(
                target.strata, MAX_AUTO_ROWS if cv == "auto" else n_rows, seed, RARE_CLASS_ROWS
            )
            description = "leave-one-out" if groups is None else "leave-one-group-out"
            if len(rows) < n_rows:
                description += f" on a sample of {len(rows)} of {n_rows} rows"
            return folds([(rows, rows)], description, leave_one_out=True)
        if isinstance(cv, Integral):
            pairs = _k_fold(check_count("cv", cv, 2), target, groups, seed)
            return folds(pairs, f"{cv}-fold cross-validation", notices=tuple(_rare_classes(target, int(cv))))
        if isinstance(cv, Real):
            description = f"a hold-out of {float(cv):.0%}" + ("" if groups is None else " of the groups")
            return folds([_hold_out(float(cv), target, groups, seed)], description)
        if isinstance(cv, type):
            raise ValueError(f"cv is the class {cv.__name__}. Pass an instance: {cv.__name__}(...).")
        if hasattr(cv, "split"):
            pairs, description = _from_splitter(cv, target, groups), type(cv).__name__
        elif isinstance(cv, Iterable):
            pairs, description = checked_folds(cv, n_rows), "the given splits"
        else:
            raise ValueError(
                f"cv must be a number, 'auto', 'loo', a splitter or (train, test) pairs, not {cv!r}."
            )
        if _divides_a_group(pairs, groups):
            raise ValueError(
                "cv puts rows of one group on both sides of a split. Use a number of folds instead."
            )
        overlaps = any(np.isin(test, train).any() for train, test in pairs)
        return folds(pairs, description, notices=(_OVERLAP,) if overlaps else ())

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
    def scored_together(self) -> list[Rows]:
        """The test rows behind each score."""
        return [self.tested] if self.is_pooled else [test for _, test in self.pairs]

    @property
    def in_time_order(self) -> bool:
        """Whether every fold tests on rows after those that it trains on."""
        return all(train.max() < test.min() for train, test in self.pairs)

    def few(self, seed: int) -> list[Fold]:
        """A few folds that agree with these: the first ones, or for leave-one-out, fifths."""
        if not self.is_pooled:
            return self.pairs[:_FEW]
        return [
            fold for fold in fifths(self.target, self.groups, seed) if np.isin(fold[1], self.tested).any()
        ]


def is_fixed(cv: CV) -> bool:
    """Whether it names rows by their positions."""
    return isinstance(cv, list | tuple | model_selection.PredefinedSplit)


def renumbered(cv: CV, kept: Mask) -> list[Fold]:
    """Fixed splits, for the table of these rows alone."""
    pairs = checked_folds(cv if isinstance(cv, list | tuple) else cv.split(), len(kept))
    place = np.cumsum(kept) - 1
    return [(place[train[kept[train]]], place[test[kept[test]]]) for train, test in pairs]


def fifths(target: Target, groups: Rows | None, seed: int) -> list[Fold]:
    """Five stratified folds, filled in turn, which works however few or many the rows and groups."""
    unit_of_row = np.arange(len(target.values)) if groups is None else groups
    strata = _per_unit(target.strata, unit_of_row)
    turn = np.argsort(np.lexsort((np.random.default_rng(seed).random(len(strata)), strata)))
    fold = turn[unit_of_row] % 5
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]


def stratified_sample(strata: Rows, size: int, seed: int, fewest: int = 1) -> Rows:
    """At most `size` rows in order, with strata in proportion, but `fewest` of each where there is room."""
    if size >= len(strata):
        return np.arange(len(strata))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    rank = pd.Series(shuffled).groupby(strata[shuffled]).cumcount().to_numpy()
    depth = np.where(rank < fewest, rank - fewest, rank / np.bincount(strata)[strata[shuffled]])
    return np.sort(shuffled[np.argsort(depth, kind="stable")[:size]])


def _k_fold(n_folds: int, target: Target, groups: Rows | None, seed: int) -> list[Fold]:
    strata = target.strata
    n_units, units = (len(strata), "rows") if groups is None else (groups.max() + 1, "groups")
    if n_folds > n_units:
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {n_units} {units}.")
    stratify = strata.any() and np.bincount(strata).max() >= n_folds
    if groups is None:
        splitter = model_selection.StratifiedKFold if stratify else model_selection.KFold
    else:
        splitter = model_selection.StratifiedGroupKFold if stratify else model_selection.GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = splitter(n_folds, shuffle=True, random_state=seed).split(strata, strata, groups)
        return [(train, test) for train, test in folds if len(test)]


def _rare_classes(target: Target, n_folds: int) -> Iterator[str]:
    counts = np.bincount(target.strata)
    if rare := [label for label, count in zip(target.classes, counts, strict=False) if count < n_folds]:
        yield (
            f"Rare classes: {listing(rare)}. With fewer rows than the {n_folds} folds, a class is missing "
            "from some, and its score is unreliable."
        )


def _hold_out(share: float, target: Target, groups: Rows | None, seed: int) -> Fold:
    if not 0 < share < 1:
        raise ValueError(f"As a hold-out share, cv must lie between 0 and 1, not {share}.")
    unit_of_row = np.arange(len(target.values)) if groups is None else groups
    strata = _per_unit(target.strata, unit_of_row)
    n_train = max(1, len(strata) - int(np.ceil(share * len(strata))))
    in_train = np.isin(unit_of_row, stratified_sample(strata, n_train, seed))
    return np.flatnonzero(in_train), np.flatnonzero(~in_train)


def _from_splitter(splitter: CV, target: Target, groups: Rows | None) -> list[Fold]:
    """A splitter that takes no notice of groups is made to split the groups instead of the rows."""
    y = target.single.values if target.events is None else target.strata
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        folds = checked_folds(splitter.split(np.zeros((len(y), 1)), y, groups), len(y))
    fixed_rows = isinstance(splitter, model_selection.PredefinedSplit)
    if groups is None or fixed_rows or not _divides_a_group(folds, groups):
        return folds
    groups = pd.factorize(groups)[0]  # in the order of the rows, which a split by time relies on
    group_y = _per_unit(y, groups)
    try:
        of_groups = checked_folds(splitter.split(np.zeros((len(group_y), 1)), group_y, None), len(group_y))
    except ValueError as error:
        raise ValueError(
            f"cv must split the {len(group_y)} groups, as if each were a row: {error}"
        ) from error
    return [(_rows_of(train, groups), _rows_of(test, groups)) for train, test in of_groups]


def _rows_of(units: Rows, unit_of_row: Rows) -> Rows:
    return np.flatnonzero(np.isin(unit_of_row, units))


def _per_unit(values: np.ndarray, unit_of_row: Rows) -> np.ndarray:
    """The value in each unit's first row."""
    return values[np.unique(unit_of_row, return_index=True)[1]]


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
