"""`auto`'s ranking and size for `Kernel`: backward elimination on learnt feature weights.

1. Of a wide table, keep the features that correlate most with the target, and those of `pairs`. The latter
   start with a high weight, since no gradient leads to features that matter only together.
2. Learn the weights, as `relevance` says. Drop the lightest quarter, or one of the last ten, and go on.
3. Take the smallest subset whose held-out loss is within a paired standard error and 2% of the best.
4. Those steps see a few hundred rows at a time. So on a longer table, add features in the order of boosting's
   gains, until boosting does as well with the subset as with all features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxfs.core.space import Space
from jaxfs.data.aliases import Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Ranking
from jaxfs.data.folds import hold_out
from jaxfs.data.outliers import Numbers
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.array_model import truth_of
from jaxfs.objectives.kernel import pairs
from jaxfs.objectives.kernel.coordinates import Coordinates, correlations
from jaxfs.objectives.kernel.ensemble import MOST_BOOSTED_OUTPUTS, MOST_COLUMNS, with_every_class
from jaxfs.objectives.kernel.relevance import Relevance
from jaxfs.objectives.wrapper.boosting import BoostedModel

Units = Int[np.ndarray, " some"]
Losses = Float[np.ndarray, " rows"]

_MOST_CELLS, _ROWS = 20_000_000, (300, 20_000)
_PENALTY, _PAIR_WEIGHT, _SHARE_KEPT, _FEW = 4, 0.3, 0.75, 10
_MOST_LOSS, _NEGLIGIBLE = 0.02, 0.003  # as shares of the best loss, and of the target's variance
_FEWEST_BOOSTED_ROWS, _NEAR_COPY = 600, 0.95
_QUICK_BOOSTING = {
    "learning_rate": 0.2,
    "max_leaf_nodes": 12,
    "l2_regularization": 1.0,
    "early_stopping": False,
}


def ranking(dataset: Dataset, space: Space, leniency: float, seed: int) -> Ranking:
    """A `leniency` above 1 gives smaller subsets."""
    n_rows = int(np.clip(_MOST_CELLS // len(dataset.names), *_ROWS))
    return Elimination(dataset.sample(n_rows, seed), space, leniency, seed).ranking()


@dataclass(frozen=True)
class Elimination:
    dataset: Dataset
    space: Space
    leniency: float
    seed: int

    def ranking(self) -> Ranking:
        order, paired = self._screened()
        path = list(self._path(order[: max(MOST_COLUMNS, self.space.fewest)], paired))
        allowed = [each for each in path if len(each[0]) <= self.space.most] or path[-1:]
        best = min((losses for _, losses in allowed), key=np.mean)
        chosen = [units for units, losses in allowed if self._is_as_good(losses, best)][-1]
        chosen = self._with_boosting(chosen, path[0][0])
        ranked = np.concatenate([chosen, *(units for units, _ in reversed(path)), order])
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

    def _screened(self) -> tuple[Units, Units]:
        """All units, from the most promising; and those of pairs."""
        whole, space = self._relevance, self.space
        merit = correlations(whole.x, whole.feature, whole.y, space.n_units)
        columns = np.argsort(-merit[space.units], kind="stable")[: pairs.MOST_FEATURES]
        rows = whole.rng.permutation(whole.drawn(5000))
        found = pairs.interacting(
            self._values[rows][:, columns], self.dataset.nominal[columns], whole.y[rows]
        )
        paired = space.units[columns[found]]
        return np.lexsort((-merit, ~np.isin(np.arange(space.n_units), paired), ~space.kept)), paired

    def _path(self, units: Units, paired: Units) -> Iterator[tuple[Units, Losses]]:
        """Ever smaller subsets, each from its most important unit."""
        model, space = self._relevance.among(units), self.space
        parameters, blocks, held_out = model.start(space.n_units), model.blocks(), self.dataset.units
        parameters[paired] = np.maximum(parameters[paired], np.log(_PAIR_WEIGHT))
        parameters = model.learnt(parameters, 25, 0.25, _PENALTY)
        while True:
            units = units[np.lexsort((-model.importance(parameters)[units], ~space.kept[units]))]
            yield units, np.concatenate([model.losses(parameters, rows, held_out) for rows in blocks])
            if len(units) <= space.fewest:
                return
            size = len(units) - 1 if len(units) <= _FEW else max(_FEW, int(_SHARE_KEPT * len(units)))
            units = units[: max(size, space.most if len(units) > space.most else space.fewest)]
            parameters = (model := model.among(units)).learnt(parameters, 7, 0.08, _PENALTY)

    def _is_as_good(self, losses: Losses, best: Losses) -> bool:
        excess = losses - best
        tolerance = min(excess.std() / np.sqrt(len(excess)), _MOST_LOSS * best.mean())
        return bool(excess.mean() <= self.leniency * max(tolerance, _NEGLIGIBLE))

    def _with_boosting(self, chosen: Units, candidates: Units) -> Units:
        dataset, room = self.dataset, min(int(self.space.most), len(candidates)) - len(chosen)
        if (
            dataset.n_rows < _FEWEST_BOOSTED_ROWS
            or not room > 0
            or self._relevance.y.shape[1] > MOST_BOOSTED_OUTPUTS
        ):
            return chosen
        gains, whole = self._boosted(candidates)
        others = self._without_copies(chosen, [unit for unit in np.argsort(-gains) if gains[unit] > 0])[:room]
        n_added = 0
        while n_added < len(others):
            excess = self._boosted(np.append(chosen, others[:n_added]))[1] - whole
            if excess.mean() <= self.leniency * max(excess.std() / np.sqrt(len(excess)) / 2, _NEGLIGIBLE / 3):
                break
            n_added = max(1, 2 * n_added)
        return np.append(chosen, others[:n_added])

    @cached_property
    def _split(self) -> tuple[Rows, Rows]:
        target = self.dataset.target
        return with_every_class(hold_out(1 / 3, target, self.dataset.units, self.seed), target.strata)

    def _boosted(self, units: Units) -> tuple[Float[np.ndarray, " u"], Losses]:
        """Each unit's gain, and each held-out row's squared error in the unit of `Relevance`."""
        (train, test), task, columns = self._split, self.dataset.target.task, np.isin(self.space.units, units)
        x, weight = self._values[:, columns], self._relevance.weight
        y = truth_of(self.dataset.target) if task == CLASSIFICATION else self._relevance.y
        model = BoostedModel(task, 50, _QUICK_BOOSTING)
        model.grow(x[train], y[train], weight[train], self.dataset.nominal[columns])
        outputs = model.outputs(x[test])
        outputs = special.softmax(outputs, axis=1) if task == CLASSIFICATION else outputs
        losses = weight[test] * ((outputs - y[test]) ** 2).sum(axis=1) / y.var(axis=0).sum()
        return np.bincount(self.space.units[columns], model.gains_, self.space.n_units), losses

    def _without_copies(self, chosen: Units, ranked: list[int]) -> Units:
        """Those that are neither chosen, nor a near copy of a unit that comes before them."""
        model, units = self._relevance.among(np.append(chosen, ranked)), list(chosen)
        with np.errstate(all="ignore"):  # of constant coordinates
            is_like = np.atleast_2d(np.abs(np.corrcoef(model.x[:2000].T)) > _NEAR_COPY)
        for unit in ranked:
            if not is_like[model.feature == unit][:, np.isin(model.feature, units)].any(axis=1).all():
                units += [unit] * (unit not in units)
        return np.array(units[len(chosen) :], int)
