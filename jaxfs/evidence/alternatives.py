"""`stand_ins`: the columns that can replace a chosen one at no measurable loss."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats
from sklearn.base import clone

from jaxfs.core.evaluator import Mask, Masks
from jaxfs.core.space import Space
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.basis import Basis
from jaxfs.data.evaluators import PathEvaluator, ValidatedEvaluator
from jaxfs.data.folds import stratified_sample
from jaxfs.data.table import Table
from jaxfs.objectives.base import Objective
from jaxfs.objectives.registry import with_model
from jaxfs.selection.procedure import Choice, Procedure
from jaxfs.selection.strategy import strategy_for

_LEAST_SIMILARITY, _NEAR_COPY, _CHANCE, _MOST_ROWS = 0.5, 0.9, 0.01, 5000
_MOST_TRIED, _MOST_TRIED_SLOWLY, _MOST_SWAPS = 20, 3, 1000  # for each chosen column, and in all


def stand_ins(
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    *,
    groups: TargetLike = None,
    sample_weight: TargetLike = None,
) -> pd.DataFrame:
    """For each chosen column, the others that would do as well in its place.

    The objective scores all the swaps as one batch, on each part of its validation rows. A swap loses
    nothing measurable if its loss is within one standard error of the chosen subset's own error. The subset
    was chosen on these rows, which favours it, so a near-copy (a similarity of 0.9) is also allowed the 95%
    margin of its loss.

    Noise could replace a column that adds little. So only columns with a similarity of 0.5 are tried, up to
    20 for each, or 3 for a `Wrapper`. One that is no near-copy must also make up half of a measurable loss
    from dropping the column. Constraints and costs are not considered.

    Parameters
    ----------
    selector : estimator
        A fitted `FeatureSelector`, or any fitted scikit-learn selector. With no model of its own, as for a
        filter, the swaps are scored by 5-NN.
    X, y, groups, sample_weight
        Those that it was fitted on.

    Returns
    -------
    DataFrame
        A row for each `feature` and `stand_in`. Their `similarity` is a rank correlation's size, or for
        categories Cramér's V or the correlation ratio. The swap's `loss` and its `tolerance` are in the
        objective's score, or in the Brier score where that is accuracy. `is_chosen` marks a near-copy that
        the subset holds as well, so that one of the two could go.

    Notes
    -----
    All swaps are scored as one batch, by the selector's objective, on blocks of its validation rows. Noise
    could replace a column that adds little, so an alternative must also resemble the column: by rank
    correlation, or for categories by Cramér's V or the correlation ratio.

    - 0.9 or more: One standard error of the subset's score, plus the 95% margin of the loss. It may be chosen
      too (`is_chosen`), and then one of the two could go.
    - 0.5 or more: One standard error, and half of what dropping the column loses, which must be over one
      standard error.

    The 20 most similar columns are tried, or 3 for a `Wrapper`. Each swap is judged alone, and constraints
    and costs are not considered.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = jaxfs.read_table("iris")
    >>> X["petal width (mm)"] = 10 * X["petal width (cm)"]
    >>> selector = jaxfs.FeatureSelector(objective=jaxfs.KNN(), keep="petal width (cm)", max_features=1)
    >>> jaxfs.stand_ins(selector.fit(X, y), X, y).stand_in[0]
    'petal width (mm)'
    """
    procedure = Procedure.of(selector, X, y, groups, sample_weight, as_fitted=True)
    return alternatives(procedure, procedure.fitted_choice())


def alternatives(procedure: Procedure, choice: Choice) -> pd.DataFrame:
    rows, columns, seed = [], choice.mask, choice.search.seed if choice.search else 0
    if choice.mask.any():
        evaluator, columns = _evaluator(procedure, choice.mask, seed)
        rows = list(_swaps(evaluator, choice.mask[columns], seed))
    frame = pd.DataFrame(rows, columns=["feature", "stand_in", "similarity", "loss", "tolerance"])
    frame = frame.sort_values(["feature", "similarity"], ascending=[True, False], ignore_index=True)
    chosen, other = np.flatnonzero(columns)[frame[["feature", "stand_in"]].to_numpy(int).T]
    names = np.array(procedure.dataset.names)
    return frame.assign(feature=names[chosen], stand_in=names[other], is_chosen=choice.mask[other])


def _evaluator(procedure: Procedure, mask: Mask, seed: int) -> tuple[ValidatedEvaluator, Mask]:
    """As the search had it, but with at least two parts; and the columns that it has."""
    dataset, own = procedure.dataset, procedure.objective
    objective = own if own.validates else with_model(Objective(), dataset.target.task)
    # Screening must keep the chosen columns.
    space = Space.of(np.arange(len(mask)), mask, (1, len(mask)))
    for each in objective, clone(objective).set_params(cv=5):
        strategy = strategy_for(each, dataset, space, seed)
        evaluator = cast(ValidatedEvaluator, strategy.evaluator)
        if len(evaluator.parts(seed)) > 1:
            break
    return evaluator, strategy.columns


def _swaps(
    evaluator: ValidatedEvaluator, mask: Mask, seed: int
) -> Iterator[tuple[int, int, float, float, float]]:
    assert evaluator.table is not None
    is_slow = isinstance(evaluator, PathEvaluator) and evaluator.is_slow
    most = _MOST_TRIED_SLOWLY if is_slow else int(np.clip(_MOST_SWAPS // mask.sum(), 1, _MOST_TRIED))
    if not (pairs := list(_similar_pairs(evaluator.table, mask, most))):
        return
    chosen, other, similarity = map(np.array, zip(*pairs, strict=True))
    column, (dropped, drop_of) = np.arange(len(mask)), np.unique(chosen, return_inverse=True)
    swapped = mask & (column != chosen[:, None]) | (column == other[:, None])
    masks: Masks = np.vstack([mask, swapped, mask & (column != dropped[:, None])])
    errors = np.array(
        [evaluator.on_part(part).evaluate(masks).error for _, part in evaluator.parts(seed)], float
    )
    errors = errors[np.isfinite(errors[:, 0])]
    losses, of_drops = np.hsplit(errors[:, 1:] - errors[:, :1], [len(pairs)])
    loss, of_drop, is_copy = losses.mean(axis=0), of_drops.mean(axis=0)[drop_of], similarity >= _NEAR_COPY
    noise = stats.sem(errors[:, 0]) + 1e-6 * abs(errors[:, 0].mean())
    tolerance = noise + is_copy * stats.t.ppf(0.975, len(errors) - 1) * stats.sem(losses)
    serves = (loss <= tolerance) & (is_copy | ((of_drop > noise) & (loss <= of_drop / 2)))
    yield from zip(*(each[serves] for each in (chosen, other, similarity, loss, tolerance)), strict=True)


def _similar_pairs(table: Table, mask: Mask, most: int) -> Iterator[tuple[int, int, float]]:
    """The most similar of the other columns, beyond what chance gives among so many pairs."""
    rows = stratified_sample(table.target.strata, _MOST_ROWS, 0)
    basis = Basis.of(replace(table, values=table.values[rows]), splines=False)
    for j in np.flatnonzero(mask & (basis.widths > 0)).tolist():
        own, widths = basis.of_feature(j), np.maximum(1, basis.widths)
        shared: Float[np.ndarray, " d"] = basis.per_feature(((own @ basis.columns.T) ** 2).sum(axis=0))
        similarity = np.sqrt(shared / np.minimum(len(own), widths)).clip(max=1)
        is_clear = stats.chi2.sf(len(rows) * shared, len(own) * widths) < _CHANCE / len(mask)
        is_similar = similarity >= np.where(mask, _NEAR_COPY, _LEAST_SIMILARITY)
        others = np.setdiff1d(np.flatnonzero(is_clear & is_similar), j)
        for other in others[np.argsort(-similarity[others], kind="stable")][:most].tolist():
            yield j, other, similarity[other]
