"""Recursive feature elimination (Guyon and others, 2002) with any estimator, on a log scale of sizes."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches

from jaxfs.core.evaluator import Mask
from jaxfs.core.space import Space
from jaxfs.data.aliases import Estimator, TableLike
from jaxfs.data.encoder import Encoder
from jaxfs.data.evaluators import Merits, Sizes
from jaxfs.data.features import spread
from jaxfs.data.folds import Fold, Rows
from jaxfs.data.frames import as_frame
from jaxfs.objectives.conventions import ClassCodes
from jaxfs.objectives.model_scorer import ModelScorer, Trial

Importances = Float[np.ndarray, " columns"]
TargetUnits = Float[np.ndarray, "targets 1"] | float  # by which several targets count alike

_LEAST_KEPT = 0.5  # the share of the units that one step keeps
_MOST_PERMUTED, _MOST_PERMUTED_ROWS = 64, 500


class Part(NamedTuple):
    rows: Rows
    test: Rows | None
    inner_folds: list[Fold]  # of `rows`, for permutation importance
    prior: Float[np.ndarray, " u"]  # breaks ties, and stands in for that while it would take too long


def eliminate(
    scorers: list[ModelScorer], space: Space, sizes: Sizes, part: Part
) -> tuple[Merits, Float[np.ndarray, "sizes scorers"]]:
    """The merits at each size, and the scores there on the test rows, which take no other part.

    The subsets are nested, so the first merits hold for every size.
    """
    (rows, test, inner_folds, prior), scorer = part, scorers[0]
    unit, train = space.units, scorer.dataset.take(rows)
    merit, size = np.argsort(np.argsort(prior)).astype(float), space.n_units
    merits, scores = np.empty((len(sizes), len(merit))), np.full((len(sizes), len(scorers)), np.nan)
    target_units = spread(y, "standard")[:, None] if (y := train.target.values).ndim > 1 else 1.0
    has_own = True  # importances, until a fit shows otherwise
    while True:
        chosen = best_units(space, merit, size)
        merits[sizes == size], mask = merit, chosen[unit]
        is_scored, is_last = test is not None and size in sizes, size == sizes.min()
        if is_scored or (has_own and not is_last):
            trial = scorer.trial(train, rows[:1] if test is None else test, mask)
        if is_scored:
            scores[sizes == size] = [each.score(trial) for each in scorers]
        if is_last:
            return merits, scores
        importances = own_importances(trial.model, train.columns(mask).X, target_units) if has_own else None
        has_own = importances is not None
        if importances is None and mask.sum() <= _MOST_PERMUTED:
            importances = permutation_importances(scorer, inner_folds, mask)
        if importances is not None:
            totals = np.bincount(unit[mask], np.nan_to_num(importances), len(merit))
            merit[np.lexsort((merit, totals, chosen))[-size:]] = merit.max() + 1 + np.arange(size)
        size = max(sizes[sizes < size].max(), int(_LEAST_KEPT * size))


def best_units(space: Space, merit: Float[np.ndarray, " u"], size: int) -> Mask:
    """Whatever they cost, and however many a subset may hold."""
    return np.argsort(np.lexsort((-merit, ~space.kept))) < size


def own_importances(model: Estimator, X: TableLike, target_units: TargetUnits = 1.0) -> Importances | None:
    """Of the columns of X, on which the model was fitted. None if it has none, or hides their origin."""
    model = model.estimator if isinstance(model, ClassCodes) else model
    last = model[-1] if isinstance(model, Pipeline) else model
    steps = model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None
    by_input = None
    if hasattr(last, "booster_"):  # LightGBM counts splits, and XGBoost averages their gains
        by_input = last.booster_.feature_importance("gain")
    elif hasattr(last, "get_booster") and not hasattr(last, "coef_"):
        booster = last.get_booster()
        gains, names = booster.get_score(importance_type="total_gain"), booster.feature_names
        by_input = np.array(
            [gains.get(name, 0) for name in names or (f"f{j}" for j in range(booster.num_features()))]
        )
    elif hasattr(last, "coef_"):
        with suppress(TypeError, ValueError):  # a model that encodes text itself
            inputs = as_frame(X if steps is None else steps.transform(X)).to_numpy(float)
            by_input = np.nanvar(inputs, axis=0) * _squared_coefficients(last, target_units)
    else:
        with suppress(AttributeError, NotImplementedError):
            by_input = np.asarray(last.feature_importances_)
    if by_input is None:
        return None
    origin = np.arange(np.shape(X)[1]) if steps is None else _origins(steps, X)
    if origin is None or np.shape(by_input) != origin.shape:
        return None
    return np.bincount(origin, by_input, np.shape(X)[1])


def _squared_coefficients(model: Estimator, target_units: TargetUnits) -> Float[np.ndarray, " inputs"]:
    """Summed over targets or classes. Coxnet has a column for each penalty, and predicts with the last."""
    coefficients = model.coef_.toarray() if sparse.issparse(model.coef_) else np.asarray(model.coef_)
    is_path = hasattr(model, "deviance_ratio_")
    return ((np.atleast_2d(coefficients[:, -1] if is_path else coefficients) / target_units) ** 2).sum(axis=0)


def _origins(steps: Pipeline, X: TableLike) -> Int[np.ndarray, " outputs"] | None:
    """The column that each output of a Pipeline's transformers comes from, as far as its name tells."""
    if len(steps) == 1 and isinstance(steps[0], Encoder):
        return steps[0].feature_of_column_
    try:
        outputs = steps.get_feature_names_out()
    except (AttributeError, ValueError):
        return None
    names = getattr(steps, "feature_names_in_", [f"x{j}" for j in range(np.shape(X)[1])])
    position = {name: j for j, name in enumerate(names)}

    counts = Counter(output.partition("__")[2] or output for output in outputs)

    def origin(output: str) -> int | None:
        """Past a ColumnTransformer's prefix, and before a category's suffix. None if in doubt."""
        for name in output, output.partition("__")[2]:
            if name in position and counts[name] <= 1:
                return position[name]
            starts = {name[:end] for end, letter in enumerate(name) if letter == "_"} & position.keys()
            if starts:
                return position[starts.pop()] if len(starts) == 1 and name not in position else None
        return None

    found = list(map(origin, outputs))
    return None if None in found else np.array(found)


def permutation_importances(scorer: ModelScorer, folds: list[Fold], mask: Mask) -> Importances | None:
    """On the first fold that the model can be fitted and scored on, if there is one (Breiman, 2001)."""
    rng = np.random.default_rng(0)
    for train, test in folds:
        held = np.resize(rng.permutation(test), min(_MOST_PERMUTED_ROWS, 4 * len(test)))
        try:
            trial = scorer.trial(scorer.dataset.take(train), held, mask)
            whole = scorer.score(trial)
        except ValueError:  # the user's own folds are larger, and a fault on those is raised
            continue
        if np.isfinite(whole):
            X = trial.X.toarray() if sparse.issparse(trial.X) else trial.X
            # One call predicts them all, since a call costs more than a few hundred rows.
            copies = Trial(trial.model, _shuffled(X, rng.permutation(len(held))), np.tile(held, mask.sum()))
            return whole - scorer.partial_scores([copies], gen_batches(len(copies.rows), len(held)))
    return None


def _shuffled(X: TableLike, order: Rows) -> TableLike:
    """A copy of the table for each column, one below the other, with that column in the other order."""
    n_rows, n_columns = np.shape(X)
    is_shuffled = np.eye(n_columns, dtype=bool).repeat(n_rows, axis=0)
    rows = np.where(
        is_shuffled, np.tile(order, n_columns)[:, None], np.tile(range(n_rows), n_columns)[:, None]
    )
    if isinstance(X, np.ndarray):
        return np.take_along_axis(X, rows, axis=0)
    X = as_frame(X)
    columns = (X.iloc[own, j].reset_index(drop=True) for j, own in enumerate(rows.T))
    return pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
