"""A linear model's coefficients in the columns' own units, with 95% intervals that allow for the selection.

A column is chosen because its estimate is large, so an ordinary interval would exclude zero for nearly every
column of noise. So the intervals hold for all m candidates at once, each at the level 1 - 0.05 / m
(Bonferroni). A column that was kept by the user has an ordinary one.

A penalty biases an estimate toward zero. So an interval is centred one Newton step toward the fit with no
penalty, and is widened if need be to hold the coefficient. Its variance is the larger of the model's own and
a sandwich over blocks of rows, which allows for unequal noise, weights, groups and series.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import sparse, stats

from jaxfs.core.evaluator import Mask
from jaxfs.data.dataset import Dataset
from jaxfs.data.encoder import Encoder
from jaxfs.data.target import REGRESSION, SURVIVAL
from jaxfs.objectives.linear.learner import LinearModel
from jaxfs.objectives.linear.losses import Loss, Squared, loss_of

INTERCEPT = "(intercept)"

_MOST_WORK = 2e10  # rows times parameters squared, beyond which there are no intervals
_FEWEST_BLOCKS, _MOST_BLOCKS, _BLOCK_CELLS = 20, 100, 2e7
_SECONDS_A_DAY = 86_400


class Term(NamedTuple):
    name: str
    reference: str | None
    is_kept: bool
    contrast: Float[np.ndarray, " 1+e"]  # of the intercept and the standardised columns


def coefficients(encoder: Encoder, model: LinearModel, dataset: Dataset, is_kept: Mask) -> pd.DataFrame:
    """`dataset` has the model's columns, and `is_kept` is over all the table's."""
    terms, target = list(_terms(encoder, model, dataset, is_kept[dataset.features])), dataset.target
    fitted = np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])
    contrasts = np.array([term.contrast for term in terms])
    if len(target.classes) > 2:  # whose coefficients are known only as differences from their mean
        contrasts = np.kron(np.eye(len(fitted)) - 1 / len(fitted), contrasts)
    else:
        contrasts = np.kron(np.eye(len(fitted)), contrasts)
    estimate = contrasts @ fitted.ravel()
    low = high = np.full(len(estimate), np.nan)
    if dataset.n_rows * fitted.size**2 <= _MOST_WORK and fitted.shape[1] < dataset.n_rows:
        n_levels = sum(not term.is_kept for term in terms if term.name != INTERCEPT)
        n_candidates = max(1, np.sum(~is_kept & ~dataset.mask) + n_levels)
        level = np.tile([0.05 / (1 if term.is_kept else n_candidates) for term in terms], len(fitted))
        shift, error, n_free = _uncertainty(encoder, model, dataset, fitted, contrasts)
        margin = stats.t.isf(level / 2, n_free) * error
        low, high = estimate + np.minimum(shift - margin, 0), estimate + np.maximum(shift + margin, 0)
    outputs = target.classes if len(target.classes) > 2 else dataset.target_names
    frame = pd.DataFrame({"coefficient": estimate, "low": low, "high": high})
    frame["reference"] = pd.Series([term.reference for term in terms] * len(fitted), dtype=object)
    frame["term"] = [term.name for term in terms] * len(fitted)
    if len(fitted) == 1:
        return frame.set_index("term")
    return frame.assign(output=np.repeat(list(map(str, outputs)), len(terms))).set_index(["output", "term"])


def _terms(encoder: Encoder, model: LinearModel, dataset: Dataset, is_kept: Mask) -> Iterator[Term]:
    """A category is compared with the first, in the declared or else the sorted order."""
    feature, dense = encoder.feature_of_column_, np.cumsum(~encoder.is_sparse_) - 1
    origin = -model.mean_ / model.scale_  # the standardised row with numbers at 0 and reference levels

    def step(column: int) -> Float[np.ndarray, " 1+e"]:
        return np.append(0, (np.arange(len(feature)) == column) / model.scale_)

    for j, name in enumerate(dataset.names):
        first = int(np.argmax(feature == j))
        if encoder.is_sparse_[j]:
            yield Term(name, None, is_kept[j], step(first) / encoder.sparse_spread_[first])
        elif (codes := encoder.scaler_.codes.get(dense[j])) is None:
            centre, unit = encoder.scaler_.statistics[3:, dense[j]]
            origin[first] -= centre / unit / model.scale_[first]
            is_time = dataset.cells.dates[dataset.features[j]]
            contrast = step(first) / unit * (_SECONDS_A_DAY if is_time else 1)
            yield Term(f"{name}, a day later" if is_time else name, None, is_kept[j], contrast)
        else:
            levels = pd.Series(encoder.schema_.categories[dense[j]][codes.astype(int)], dtype=object)
            (base, reference), *others = _in_order(levels, dataset, j).items()
            origin += step(first + base)[1:]
            for place, level in others:
                yield Term(f"{name}={level}", reference, is_kept[j], step(first + place) - step(first + base))
    if model.task != SURVIVAL:
        yield Term(INTERCEPT, None, bool(is_kept.all()), np.append(1, origin))


def _in_order(levels: pd.Series, dataset: Dataset, j: int) -> pd.Series:
    """As text, with a missing value last."""
    X = dataset.cells.X
    dtype = X.dtypes.iloc[dataset.features[j]] if isinstance(X, pd.DataFrame) else None
    if isinstance(dtype, pd.CategoricalDtype):
        key = levels.astype(dtype)
    elif (key := pd.to_numeric(levels, errors="coerce")).count() < levels.count():
        key = levels.map(str, na_action="ignore")
    return levels.map(lambda level: "missing" if pd.isna(level) else str(level))[key.sort_values().index]


def _uncertainty(
    encoder: Encoder,
    model: LinearModel,
    dataset: Dataset,
    fitted: Float[np.ndarray, "k 1+e"],
    contrasts: Float[np.ndarray, "terms k*(1+e)"],
) -> tuple[Float[np.ndarray, " terms"], Float[np.ndarray, " terms"], int]:
    """Each contrast's change without the penalty, its standard error, and the degrees of freedom."""
    target, n_rows = dataset.target, dataset.n_rows
    order = np.argsort(-target.values) if target.task == SURVIVAL else np.arange(n_rows)
    weight = np.ones(n_rows) if dataset.weights is None else dataset.weights[order] / dataset.weights.mean()
    x = (sparse.csr_matrix(encoder.transform(dataset)).toarray()[order] - model.mean_) / model.scale_
    x = np.vstack([np.full(n_rows, target.task != SURVIVAL), x.T])
    loss: Loss = loss_of(target.take(order), weight)
    if target.task == REGRESSION:
        loss = Squared(target.values.reshape(n_rows, -1).T, weight)
    eta = (fitted @ x)[None]
    at_fit, directions = loss.derivatives(eta), np.eye(fitted.size).reshape(-1, 1, *fitted.shape)
    hessian = np.array([(at_fit.times(each @ x) @ x.T).ravel() for each in directions])
    # One-hot columns make it singular, in directions that no contrast has. Collinear ones get wide intervals.
    solved = np.linalg.solve(hessian + 1e-9 * n_rows * np.eye(fitted.size), contrasts.T)
    gradient, own = np.ravel(at_fit.gradient @ x.T), (contrasts * solved.T).sum(axis=1)
    if isinstance(loss, Squared):
        noise = (eta[0] - loss.truth) ** 2 @ weight / (n_rows - len(x))
        own *= noise.repeat(len(contrasts) // len(fitted))

    unit = np.arange(n_rows) if dataset.units is None else dataset.units[order]
    most = int(np.clip(_BLOCK_CELLS // n_rows, _FEWEST_BLOCKS, _MOST_BLOCKS))
    block = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % most
    without = (loss._replace(weight=weight * (block != each)) for each in np.unique(block))
    changes = np.array([(each.derivatives(eta).gradient @ x.T).ravel() for each in without]) @ solved
    sandwich = len(changes) * changes.var(axis=0, ddof=1)
    return -gradient @ solved, np.sqrt(np.maximum(own, sandwich)), min(len(changes) - 1, n_rows - len(x))
