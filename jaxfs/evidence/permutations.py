"""A test against chance: the whole assessment again, on shuffled rows (Ojala and Garriga, 2010).

Outer and inner folds are stratified by the target, so a shuffled target needs new ones. Where rows are
independent, the features' rows are shuffled instead, and the folds stay. A shuffle within each fold's test
rows also leaves every fold its rows' features, and so their encoding. Such shuffles are a group that does not
depend on the features, which makes the test exact.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self, TypeVar

import numpy as np
from jaxtyping import Float

from jaxfs._utils import cluster
from jaxfs._utils.threads import one_blas_thread
from jaxfs.data.aliases import CV, Rows
from jaxfs.data.evaluators import Orders
from jaxfs.data.folds import Fold, Folds
from jaxfs.evidence.shuffles import Shuffle, shuffle_for, shuffle_within
from jaxfs.objectives.model_scorer import Trial
from jaxfs.selection.procedure import Choice, Procedure, finished

T = TypeVar("T")

_BLOCK = 25  # permutations, if they are a batch


@dataclass(frozen=True, eq=False)
class Permutations:
    """Called with the numbers of some permutations, it gives their scores. It can be pickled."""

    procedure: Procedure
    folds: Folds
    cv: CV
    shuffle: Shuffle
    keeps_folds: bool  # then the features are shuffled, and otherwise the targets
    seeds: tuple[int, ...] = ()  # of each fold's search, if permutations are a batch

    @classmethod
    def of(cls, procedure: Procedure, folds: Folds, cv: CV, steps: Rows | None, in_time: bool) -> Self:
        """`steps` are those of a series."""
        dataset = procedure.dataset
        within = shuffle_within(folds, cv) if steps is None and dataset.groups is None else None
        return cls(procedure, folds, cv, within or shuffle_for(dataset, steps, in_time), within is not None)

    def scores(self, count: int, observed: Sequence[Choice], verbose: bool) -> Float[np.ndarray, " count"]:
        """`observed` are the folds' choices on the table as it is."""
        score_block = replace(self, seeds=self._seeds_of_a_batch(observed))
        size = _BLOCK if score_block.seeds else 1
        blocks = [range(first, min(first + size, count)) for first in range(0, count, size)]
        found = cluster.mapped(score_block, blocks)
        return np.array(list(with_progress(chain.from_iterable(found), count, verbose)))

    def __call__(self, numbers: range) -> list[float]:
        orders = np.stack([self.shuffle(np.random.default_rng([self.folds.seed, i])) for i in numbers])
        with warnings.catch_warnings(action="ignore"):  # of a user's estimators, on targets that mean nothing
            if not self.seeds:
                return list(map(self._score_alone, orders))
            with one_blas_thread():
                folds = zip(self.folds.explicit, self.seeds, strict=True)
                scores = np.transpose([list(self._scores_in(fold, seed, orders)) for fold, seed in folds])
            return [each.mean() for each in scores]

    def _score_alone(self, order: Rows) -> float:
        procedure, folds = self.procedure, self.folds
        shuffled = procedure.with_features_of(order) if self.keeps_folds else procedure.with_targets_of(order)
        with suppress(ValueError):  # such as a fold that is left with one class
            folds = folds if self.keeps_folds else shuffled.dataset.folds(self.cv, folds.seed)
            rows, tests = zip(*folds.explicit, strict=True)
            trains = [shuffled.dataset.take(each, pad=True) for each in rows]
            chosen = zip(list(finished(shuffled.select(trains))), trains, tests, strict=True)
            trials = (shuffled.scorer_for(each).trial(train, test, each.mask) for each, train, test in chosen)
            return shuffled.scorer.scores(trials, self.folds.is_pooled).mean()
        return np.nan

    def _seeds_of_a_batch(self, observed: Sequence[Choice]) -> tuple[int, ...]:
        """Empty if there is no batch. A user's model or scorer reads the table as it was given."""
        procedure, scorer = self.procedure, self.procedure.scorer
        is_own = procedure.final_estimator is None and not scorer.objective.takes_table_as_given
        seeds = tuple(choice.search.seed for choice in observed if choice.search)
        if not self.keeps_folds or not is_own or callable(scorer.given_scoring) or not seeds:
            return ()
        trains = (procedure.dataset.take(train, pad=True) for train, _ in self.folds.explicit)
        return seeds if all(map(procedure.for_orders, trains, seeds)) else ()

    def _scores_in(self, fold: Fold, seed: int, orders: Orders) -> Iterator[float]:
        """The model's encoder is fitted once for all orders."""
        (rows, test), dataset, scorer = fold, self.procedure.dataset, self.procedure.scorer
        train, tested, place = dataset.take(rows, pad=True), dataset.take(test), np.zeros(dataset.n_rows, int)
        place[rows] = np.arange(len(rows))
        masks_of, (encoder, learner) = self.procedure.for_orders(train, seed), scorer.model(train)
        assert masks_of is not None
        x, feature, y = encoder.fit(train).transform(dataset), encoder.feature_of_column_, train.target.y
        for order, mask in zip(orders, masks_of(place[orders[:, rows]]), strict=True):
            own = x[:, mask[feature]][order]
            model = learner.fit(own[rows], y, train.weights)
            if scorer.scoring == "accuracy":  # for which scikit-learn's checks take as long as the fit
                yield np.average(model.predict(own[test]) == tested.target.y, weights=tested.weights)
            else:
                yield scorer.score(Trial(model, own[test], test))


def with_progress(items: Iterable[T], total: int, shown: bool) -> Iterator[T]:
    """A bar on standard error."""
    if not shown:
        yield from items
        return
    from rich import console, progress

    columns = progress.TextColumn("permutations"), progress.BarColumn(20), progress.MofNCompleteColumn()
    remaining = progress.TimeRemainingColumn(elapsed_when_finished=True)
    with progress.Progress(
        *columns, remaining, console=console.Console(stderr=True), redirect_stdout=False
    ) as bar:
        yield from bar.track(items, total)
