"""`auto`'s ranking and size for `Kernel`: backward elimination on learnt feature weights.

1. Of a wide table, keep the features that correlate most with the target, and those of `pairs`. The latter
   start with a high weight, since no gradient leads to features that matter only together.
2. Learn the weights, as `relevance` says. Drop the lightest quarter, or one of the last ten, and go on.
3. Take the smallest subset whose held-out loss is within a paired standard error and 2% of each larger one's.
   If most features are noise, it may also lose as much as the luckiest of them would gain.
4. Those steps see a few hundred rows at a time, and favour smooth effects. So add features in the order of
   boosting's gains, until boosting does as well on held-out rows with the subset as with all features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, special, stats

from jaxfs._utils.threads import one_blas_thread
from jaxfs.core.evaluator import Mask
from jaxfs.core.space import Space
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Ranking
from jaxfs.data.features import spread
from jaxfs.data.folds import fold_of_rows
from jaxfs.data.outliers import Numbers
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.array_model import truth_of
from jaxfs.objectives.kernel import pairs
from jaxfs.objectives.kernel.coordinates import Coordinates, correlations
from jaxfs.objectives.kernel.ensemble import MOST_BOOSTED_OUTPUTS, MOST_COLUMNS, held_out_rows
from jaxfs.objectives.kernel.relevance import Parameters, Relevance
from jaxfs.objectives.wrapper.boosting import BoostedModel

Units = Int[np.ndarray, " some"]
Losses = Float[np.ndarray, " rows"]

_MOST_CELLS, _ROWS = 20_000_000, (300, 20_000)
_PENALTY, _ROWS_OF_FULL_PENALTY = 4, 570
_PAIR_WEIGHT, _SHARE_KEPT, _FEW = 0.3, 0.75, 10
_MOST_LOSS, _NEGLIGIBLE = 0.02, 0.003  # as shares of the best loss, and of the target's variance
_LUCK_MARGIN = 3  # since a kernel makes more of luck than a linear model does
_FEWEST_BOOSTED_ROWS, _ROWS_FOR_A_HOLD_OUT, _NEAR_COPY = 100, 1500, 0.95
_QUICK_BOOSTING = {
    "learning_rate": 0.2,
    "max_leaf_nodes": 12,
    "l2_regularization": 1.0,
    "early_stopping": False,
}


def ranking(dataset: Dataset, space: Space, leniency: float, seed: int) -> Ranking:
    """A `leniency` above 1 gives smaller subsets."""
    n_rows = int(np.clip(_MOST_CELLS // len(dataset.names), *_ROWS))
    with one_blas_thread():  # on matrices this small, more threads only wait
        return Elimination(dataset.sample(n_rows, seed), space, leniency, seed).ranking()


class Step(NamedTuple):
    units: Units  # from the most important
    losses: Losses


@dataclass(frozen=True)
class Elimination:
    dataset: Dataset
    space: Space
    leniency: float
    seed: int

    def ranking(self) -> Ranking:
        order, paired = self._screened()
        path = list(self._path(order[: max(MOST_COLUMNS, self.space.fewest)], paired))
        allowed = [each for each in path if len(each.units) <= self.space.most] or path[-1:]
        chosen = next(
            step.units
            for place, step in reversed(list(enumerate(allowed)))
            if all(self._is_as_good(step, larger) for larger in allowed[:place])
        )
        chosen = self._with_boosting(chosen, path[0].units)
        ranked = np.concatenate([chosen, *(each.units for each in reversed(path)), order])
        return Ranking(-np.unique(ranked, return_index=True)[1].astype(np.float32), len(chosen))

    @cached_property
    def _values(self) -> Numbers:
        return self.dataset.values()

    @cached_property
    def _relevance(self) -> Relevance:
        """With a weight for each unit."""
        dataset, coordinates = self.dataset, Coordinates.of(self._values, self.dataset.nominal)
        weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
        about = truth_of(dataset.target), bool(dataset.target.classes), weights, dataset.dependence, self.seed
        return Relevance.of(coordinates(self._values), self.space.units[coordinates.feature], *about)

    @cached_property
    def _correlations(self) -> Float[np.ndarray, " u"]:
        return correlations(self._relevance.x, self._relevance.feature, self._relevance.y, self.space.n_units)

    @cached_property
    def _share_of_noise(self) -> float:
        """From 0 to 1, as Storey's (2002) estimate of the share of useless features goes from 0.3 to 0.75."""
        n_rows, n_outputs = self._relevance.y.shape
        return float(
            np.interp(
                2 * np.mean(n_rows * self._correlations < stats.chi2.median(n_outputs)), [0.3, 0.75], [0, 1]
            )
        )

    def _screened(self) -> tuple[Units, Units]:
        """All units, from the most promising; and those of pairs."""
        whole, space = self._relevance, self.space
        merit = self._correlations
        columns = np.argsort(-merit[space.units], kind="stable")[: pairs.MOST_FEATURES]
        rows = whole.rng.permutation(whole.drawn(5000))
        found = pairs.interacting(
            self._values[rows][:, columns], self.dataset.nominal[columns], whole.y[rows]
        )
        paired = space.units[columns[found]]
        return np.lexsort((-merit, ~np.isin(np.arange(space.n_units), paired), ~space.kept)), paired

    def _path(self, units: Units, paired: Units) -> Iterator[Step]:
        """Ever smaller subsets."""
        model, space = self._relevance.among(units), self.space
        parameters, blocks = model.start(space.n_units), model.blocks()
        penalty = _PENALTY * min(1, np.sqrt(self.dataset.n_rows / _ROWS_OF_FULL_PENALTY))
        parameters[paired] = np.maximum(parameters[paired], np.log(_PAIR_WEIGHT))
        parameters, is_like = model.learnt(parameters, 25, 0.25, penalty), self._near_copies(units)

        def losses(units: Units, parameters: Parameters, n_blocks: int | None = None) -> Losses:
            return np.concatenate(
                [model.among(units).losses(parameters, rows, self._units) for rows in blocks[:n_blocks]]
            )

        while True:
            units = units[np.lexsort((-model.importance(parameters)[units], ~space.kept[units]))]
            yield Step(units, losses(units, parameters))
            if len(units) <= space.fewest:
                return
            size = len(units) - 1 if len(units) <= _FEW else max(_FEW, int(_SHARE_KEPT * len(units)))
            size = max(size, int(space.most if len(units) > space.most else space.fewest))
            # Two copies share their weight, so both may outlast a lighter feature that has no substitute.
            is_copy = np.triu(is_like[np.ix_(units, units)], 1).any(axis=0) & ~space.kept[units]
            subsets = [units[:size], units[np.argsort(is_copy, kind="stable")[:size]]][
                : 1 + is_copy[:size].any()
            ]
            trials = [
                (each, _inherited(parameters, each, np.setdiff1d(units, each), is_like)) for each in subsets
            ]
            units, parameters = min(trials, key=lambda trial: len(trials) > 1 and losses(*trial, 2).mean())
            parameters = (model := model.among(units)).learnt(parameters, 7, 0.08, penalty)

    @cached_property
    def _units(self) -> Rows | None:
        return self.dataset.units

    def _near_copies(self, units: Units) -> Bool[np.ndarray, "u u"]:
        """Whether every coordinate of the second has a near copy in the first."""
        model, size = self._relevance.among(units), self.space.n_units
        x = model.x[:: 1 + len(model.x) // 2000]
        x = (x - x.mean(axis=0)) / spread(x, "standard")
        owner = sparse.csr_array(
            (np.ones(x.shape[1]), (model.feature, np.arange(x.shape[1]))), (size, x.shape[1])
        )
        n_matched = (owner @ (np.abs(x.T @ x) > _NEAR_COPY * len(x)) > 0) @ owner.T
        return n_matched >= owner.sum(axis=1).clip(1)

    def _is_as_good(self, step: Step, larger: Step) -> bool:
        excess, n_more = step.losses - larger.losses, len(larger.units) - len(step.units)
        noise = min(excess.std() / np.sqrt(len(excess)), _MOST_LOSS * larger.losses.mean())
        # The weights have seen these rows, on which the j-th of m useless features gains a χ² of 2 log(m/j).
        luck = 2 * np.log((self.space.n_units - len(step.units)) / np.arange(1, n_more + 1)).sum()
        luck *= _LUCK_MARGIN * self._share_of_noise * step.losses.mean() / len(excess)
        return bool(excess.mean() <= self.leniency * max(noise, luck, _NEGLIGIBLE))

    def _with_boosting(self, chosen: Units, candidates: Units) -> Units:
        dataset, room = self.dataset, min(int(self.space.most), len(candidates)) - len(chosen)
        if (
            dataset.n_rows < _FEWEST_BOOSTED_ROWS
            or not room > 0
            or self._relevance.y.shape[1] > MOST_BOOSTED_OUTPUTS
        ):
            return chosen
        gains, whole = self._boosted(candidates)
        ranked = np.append(
            chosen, [each for each in np.argsort(-gains) if gains[each] > 0 and each not in chosen]
        ).astype(int)
        is_copy = np.triu(self._near_copies(ranked)[np.ix_(ranked, ranked)], 1).any(axis=0)
        others = ranked[len(chosen) :][~is_copy[len(chosen) :]][:room]
        n_added = 0
        while n_added < len(others):
            excess = self._boosted(np.append(chosen, others[:n_added]))[1] - whole
            if excess.mean() <= self.leniency * max(excess.std() / np.sqrt(len(excess)) / 2, _NEGLIGIBLE / 3):
                break
            n_added = max(1, 2 * n_added)
        return np.append(chosen, others[:n_added])

    @cached_property
    def _held_out(self) -> list[Mask]:
        """Of three folds, or of one of them on a long table."""
        target = self.dataset.target
        fold = fold_of_rows(target, self._units, self.seed, n_folds=3)
        numbers = range(1 if len(fold) > _ROWS_FOR_A_HOLD_OUT else 3)
        return [rows for each in numbers if (rows := held_out_rows(fold == each, target.strata)).any()]

    def _boosted(self, units: Units) -> tuple[Float[np.ndarray, " u"], Losses]:
        """Each unit's gain, and each held-out row's squared error as a share of the target's variance."""
        task, columns = self.dataset.target.task, np.isin(self.space.units, units)
        x, weight, gains, losses = self._values[:, columns], self._relevance.weight, 0, []
        y = truth_of(self.dataset.target) if task == CLASSIFICATION else self._relevance.y
        settings = _QUICK_BOOSTING | {
            "max_leaf_nodes": int(np.clip(len(y) / 100, 4, 12)),
            "min_samples_leaf": 5 if len(y) < 600 else 20,
        }
        for test in self._held_out:
            model = BoostedModel(task, 50 if len(y) > 600 else 25, settings)
            model.grow(x[~test], y[~test], weight[~test], self.dataset.nominal[columns])
            outputs = model.outputs(x[test])
            outputs = special.softmax(outputs, axis=1) if task == CLASSIFICATION else outputs
            losses.append(weight[test] * ((outputs - y[test]) ** 2).sum(axis=1) / y.var(axis=0).sum())
            gains = gains + model.gains_
        return np.bincount(self.space.units[columns], gains, self.space.n_units), np.concatenate(losses)


def _inherited(
    parameters: Parameters, kept: Units, dropped: Units, is_like: Bool[np.ndarray, "u u"]
) -> Parameters:
    """Each dropped unit's weight goes to its first near copy that is kept."""
    weights, copies = np.exp(parameters), is_like[np.ix_(kept, dropped)]
    np.add.at(weights, kept[copies.argmax(axis=0)], weights[dropped] * copies.any(axis=0))
    return np.log(weights)
