"""What boosting adds to a subset. It sees every row, and steps and rare values that a kernel smooths over."""

import numpy as np
from jaxtyping import Float
from scipy import special, stats

from jaxfs.data.folds import fold_of_rows
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.array_model import truth_of
from jaxfs.objectives.kernel.candidates import Candidates, Units
from jaxfs.objectives.kernel.ensemble import MOST_BOOSTED_OUTPUTS, held_out_rows
from jaxfs.objectives.wrapper.boosting import BoostedModel

_FEWEST_ROWS, _SHORT, _LONG = 100, 600, 1500
_NEGLIGIBLE = 0.001  # of the target's variance
_SETTINGS = {"learning_rate": 0.2, "l2_regularization": 1.0, "early_stopping": False}


def completed(chosen: Units, candidates: Candidates, most: int, leniency: float, seed: int) -> Units:
    """With the units of highest gain, until boosting does as well on held-out rows as with all of them.

    Nothing is added unless it clearly helps. If no number of them is enough, the goal is what all can do.
    """
    n_rows, n_outputs = candidates.relevance.y.shape
    if n_rows < _FEWEST_ROWS or n_outputs > MOST_BOOSTED_OUTPUTS or len(chosen) >= min(most, len(candidates)):
        return chosen
    gains, whole = _boosted(np.arange(len(candidates)), candidates, seed)
    ranked = np.append(chosen, np.setdiff1d(np.argsort(-gains)[: np.count_nonzero(gains)], chosen, True))
    others = ranked[len(chosen) :][~candidates.copies_earlier(ranked)[len(chosen) :]][: most - len(chosen)]
    losses, n_added = {0: _boosted(chosen, candidates, seed)[1]}, 0

    def falls_short(n_added: int, goal: Float[np.ndarray, " q"]) -> bool:
        excess = losses[n_added] - goal
        return bool(excess.mean() > leniency * max(stats.sem(excess) / 2, _NEGLIGIBLE))

    while n_added < len(others) and falls_short(n_added, whole):
        n_added = max(1, 2 * n_added)
        losses[n_added] = _boosted(np.append(chosen, others[:n_added]), candidates, seed)[1]
    gain = losses[0] - losses[n_added]
    if not gain.mean() > leniency * stats.sem(gain):
        return chosen
    goal = losses[n_added] if falls_short(n_added, whole) else whole
    return np.append(chosen, others[: next(each for each in losses if not falls_short(each, goal))])


def _boosted(
    units: Units, candidates: Candidates, seed: int
) -> tuple[Float[np.ndarray, " c"], Float[np.ndarray, " q"]]:
    """Each unit's gain, and each held-out row's squared error as a share of the target's variance."""
    columns = np.isin(candidates.unit_of_column, units)
    dataset, weight = candidates.dataset.columns(columns), candidates.relevance.weight
    x, target, is_short = dataset.values(), dataset.target, dataset.n_rows < _SHORT
    y = truth_of(target) if target.classes else candidates.relevance.y
    sizes = {"max_leaf_nodes": int(np.clip(len(y) / 100, 4, 12)), "min_samples_leaf": 5 if is_short else 20}
    fold, gains, losses = (
        fold_of_rows(target, dataset.units, seed, n_folds=3),
        np.zeros(x.shape[1]),
        [np.zeros(2)],
    )
    for number in range(1 if len(y) > _LONG else 3):
        if (test := held_out_rows(fold == number, target.strata)).any():
            model = BoostedModel(target.task, 25 if is_short else 50, _SETTINGS | sizes)
            model.grow(x[~test], y[~test], weight[~test], dataset.nominal)
            outputs = model.outputs(x[test])
            outputs = special.softmax(outputs, axis=1) if target.task == CLASSIFICATION else outputs
            losses.append(weight[test] * ((outputs - y[test]) ** 2).sum(axis=1) / y.var(axis=0).sum())
            gains += model.gains_
    return np.bincount(candidates.unit_of_column[columns], gains, len(candidates)), np.concatenate(losses)
