"""`auto`'s ranking and size for `Kernel`: backward elimination on learnt feature weights.

1. Take the `candidates`: of a wide table, those that correlate most with the target. Those of `pairs`
   start with a high weight, since no gradient leads to features that matter only together.
2. Learn the weights, as `relevance` says. Drop the lightest quarter, or one of the last ten, and go on.
3. Take the smallest subset whose held-out loss is within a paired standard error and 2% of each larger one's.
   If most features are noise, it may also lose as much as the luckiest of them would gain.
4. Those steps see a few hundred rows at a time, and favour smooth effects. So boosting's `gains` add
   what they miss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats

from jaxfs._utils.threads import one_blas_thread
from jaxfs.core.space import Space
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import Ranking
from jaxfs.objectives.kernel import gains
from jaxfs.objectives.kernel.candidates import Candidates, Units
from jaxfs.objectives.kernel.relevance import Parameters

Losses = Float[np.ndarray, " rows"]

TEXT = (
    "backward elimination on the feature weights of a Gaussian process, down to the smallest subset whose "
    "cross-validated loss is about as low as any larger one's. Columns were added if a screen of all pairs "
    "or boosted trees showed a need for them"
)

_PENALTY, _ROWS_OF_FULL_PENALTY = 4, 570
_PAIR_WEIGHT, _SHARE_KEPT, _FEW, _N_SWAPS = 0.3, 0.75, 10, 5
_MOST_LOSS, _NEGLIGIBLE = 0.02, 0.003  # as shares of the larger subset's loss, and of the target's variance
_SHARES_OF_NOISE = 0.5, 0.8  # between which the allowance for luck comes in
_PRIOR_NOISE = 4  # imagined useless features, since a few p-values cannot tell the share
_LUCK_MARGIN = 4  # since a kernel makes more of luck than a linear model does


class Step(NamedTuple):
    units: Units  # from the most important
    losses: Losses


def ranking(dataset: Dataset, space: Space, leniency: float, seed: int) -> Ranking:
    """A `leniency` above 1 gives smaller subsets."""
    with one_blas_thread():  # on matrices this small, more threads only wait
        candidates = Candidates.of(dataset, space, seed)
        path = list(_path(candidates, int(space.fewest), int(space.most)))
        allowed = [step for step in path if len(step.units) <= space.most]
        chosen = next(
            step.units
            for place, step in reversed(list(enumerate(allowed)))
            if all(_is_as_good(step, larger, candidates, leniency) for larger in allowed[:place])
        )
        chosen = gains.completed(chosen, candidates, int(space.most), leniency, seed)
    ranked = np.concatenate([chosen, *(step.units for step in reversed(path)), np.arange(space.n_units)])
    first_places = np.unique(candidates.order[ranked], return_index=True)[1]
    return Ranking(-first_places.astype(np.float32), len(chosen))


def _path(candidates: Candidates, fewest: int, most: int) -> Iterator[Step]:
    """Ever smaller subsets, of which one has `most` units."""
    model = whole = candidates.relevance
    units, held_out = np.arange(len(candidates)), candidates.dataset.units
    parameters, blocks = model.start(len(units)), model.blocks()
    penalty = _PENALTY * min(1, np.sqrt(len(model.y) / _ROWS_OF_FULL_PENALTY))
    parameters[:-2] = np.where(candidates.paired, np.log(_PAIR_WEIGHT), parameters[:-2])
    parameters = model.learnt(parameters, 25, 0.25, penalty)

    def losses(units: Units, parameters: Parameters, n_blocks: int | None = None) -> Losses:
        some = whole.among(units)
        return np.concatenate([some.losses(parameters, rows, held_out) for rows in blocks[:n_blocks]])

    while True:
        units = units[np.lexsort((-model.importance(parameters)[units], ~candidates.kept[units]))]
        yield Step(units, losses(units, parameters))
        if len(units) <= fewest:
            return
        size = len(units) - 1 if len(units) <= _FEW else max(_FEW, int(_SHARE_KEPT * len(units)))
        size = max(size, most if len(units) > most else fewest)
        options = [_first(size, units, parameters, candidates)]
        # Two copies share their weight, so both may outlast a lighter feature that has no substitute.
        if (is_copy := candidates.copies_earlier(units))[:size].any():
            options.append(_first(size, units[np.argsort(is_copy, kind="stable")], parameters, candidates))
        if size == most and not candidates.kept[units[size - 1]]:  # which may leave half of a pair
            options += _swaps(*options[0], len(candidates))
        best = (
            min(options, key=lambda each: losses(each[0], each[1], 2).mean()) if options[1:] else options[0]
        )
        units, model = best[0], whole.among(best[0])
        parameters = model.learnt(best[1], 7, 0.08, penalty)


def _first(
    size: int, units: Units, parameters: Parameters, candidates: Candidates
) -> tuple[Units, Parameters]:
    """The weight of each later unit goes to its first near copy among these."""
    first, later = np.split(units, [size])
    weights, copies = np.exp(parameters), candidates.is_like[np.ix_(first, later)]
    np.add.at(weights, first[copies.argmax(axis=0)], weights[later] * copies.any(axis=0))
    return first, np.log(weights)


def _swaps(units: Units, parameters: Parameters, n_candidates: int) -> Iterator[tuple[Units, Parameters]]:
    """The last unit, with its weight, gives way to one of those that correlate most with the target."""
    for other in np.setdiff1d(np.arange(n_candidates), units)[:_N_SWAPS]:
        swapped = np.where(np.arange(len(parameters)) == other, parameters[units[-1]], parameters)
        yield np.append(units[:-1], other), swapped


def _is_as_good(step: Step, larger: Step, candidates: Candidates, leniency: float) -> bool:
    excess, loss = step.losses - larger.losses, larger.losses.mean()
    error, luck = stats.sem(excess), _luck(step.units, np.setdiff1d(larger.units, step.units), candidates)
    # The two agree if errors are normal. A few mislabelled rows give more room for luck.
    by_luck = max(luck * loss / len(excess), np.sqrt(luck) / 2 * error)
    return bool(excess.mean() <= leniency * max(min(error, _MOST_LOSS * loss), by_luck, _NEGLIGIBLE))


def _luck(units: Units, added: Units, candidates: Candidates) -> float:
    """The χ² that the added units may gain only because the weights have seen the rows that judge them.

    The j-th luckiest of m useless features gains 2 log(m / j). A unit is above suspicion if it correlates
    with the target beyond chance, and is no copy. All are if few are useless, by Storey's (2002) estimate.
    """
    p_values, is_copy = candidates.p_values, candidates.is_like[np.ix_(units, added)].any(axis=0)
    n_suspects = np.sum((p_values[added] > 0.01 / len(p_values)) | is_copy)
    luck = 2 * np.log((len(p_values) - len(units)) / np.arange(1, n_suspects + 1)).sum()
    share_of_noise = (2 * np.sum(p_values > 0.5) + _PRIOR_NOISE) / (len(p_values) + _PRIOR_NOISE)
    return luck * np.interp(share_of_noise, _SHARES_OF_NOISE, [0, _LUCK_MARGIN])
