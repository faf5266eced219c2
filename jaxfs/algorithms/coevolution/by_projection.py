"""CCPSTFG: a decomposition by partial least squares (PLS) that tunes itself.

1. The number of components is the knee of the model's validation score on the projected rows.
2. With R the rotations, and SS_a the target's variance that component a explains, a feature's importance is
   VIP_k = √(n Σ_a SS_a (R_ka / ‖R_a‖)² / Σ_a SS_a).
3. Features are dropped below the quantile of VIP that gives the best fitness.
4. The rest are clustered by the sizes of their loadings, into the number of groups with the best silhouette.
5. Each group's share of the individuals is its share of the VIP.

Departs from PyCCEA: a regression target is one column for PLS, components never outnumber the table's rank,
and a nominal column is one-hot coded. Ward's tree is grown on a sample if there are very many features.
"""

import warnings

import numpy as np
from jaxtyping import Float, Int
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import balanced_accuracy_score, pairwise_distances_argmin, r2_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import get_tags

from jaxfs.algorithms.coevolution import decomposition
from jaxfs.algorithms.coevolution.by_clustering import k_means
from jaxfs.algorithms.coevolution.decomposition import Decomposition, Merit, Units, table_of
from jaxfs.algorithms.coevolution.settings import Projected
from jaxfs.algorithms.problem import Problem
from jaxfs.data.evaluators import ValidatedEvaluator
from jaxfs.data.folds import fifths
from jaxfs.data.table import Embedded, Table, target_columns
from jaxfs.data.target import Target

_SAMPLE = 10_000  # Ward's tree and silhouettes cost the square of this


def projected(settings: Projected, problem: Problem) -> Decomposition:
    table = table_of(problem)
    X, column = table.one_hot()
    owner, Y = problem.space.units[column], _indicators(table.target)
    n_components = settings.n_components
    if n_components is None:
        n_components = 2 + kneedle(validation_curve(X, table, settings.max_components, problem))
    importance = vip(fit_pls(X, Y, n_components))
    merit = importance[decomposition.best_of_each(owner, importance)]
    units, n_scored = _filter(merit, settings, problem)
    if settings.grouping in {"elitist", "distributed"}:
        ranking = decomposition.by_falling(merit, units)
        n_piles = 1 if settings.grouping == "elitist" else decomposition.n_cuts(settings)
        dealt = np.concatenate([ranking[pile::n_piles] for pile in range(n_piles)])
        groups = decomposition.cut(dealt, settings)
    elif settings.subcomponent_sizes is not None:
        raise ValueError("subcomponent_sizes cannot be set for groups that come from clustering.")
    else:
        left = np.isin(owner, units)
        loadings = fit_pls(X[:, left], Y, n_components).x_loadings_
        points = np.abs(loadings[decomposition.best_of_each(owner[left], importance[left])])
        groups = decomposition.by_label(units, _cluster(points, settings, problem.seed))
    shares = np.array([merit[group].sum() for group in groups]) + np.finfo(float).tiny
    return Decomposition(groups, shares / shares.sum() if settings.allocate else None, n_scored)


def fit_pls(X: Embedded, Y: Float[np.ndarray, "n c"], n_components: int) -> PLSRegression:
    # PLS divides by zero beyond the table's rank. A sketch shows the rank, as far as it matters here.
    sketch = X @ np.random.default_rng(0).normal(size=(X.shape[1], n_components)).astype(X.dtype)
    rank = np.linalg.matrix_rank(sketch - sketch[0])
    if not np.ptp(X, axis=0).any():
        X = np.eye(*X.shape)  # constant columns are all alike, so any projection will do
    with warnings.catch_warnings(action="ignore"):  # that the target is explained before the last component
        return PLSRegression(max(1, min(rank, X.shape[1]))).fit(X, Y)


def vip(pls: PLSRegression) -> Float[np.ndarray, " e"]:
    explained = (pls.x_scores_**2).sum(axis=0) * (pls.y_loadings_**2).sum(axis=0)
    with np.errstate(invalid="ignore"):
        shares = np.nan_to_num(pls.x_rotations_**2 / (pls.x_rotations_**2).sum(axis=0))
        return np.nan_to_num(np.sqrt(len(shares) * shares @ explained / explained.sum()))


def validation_curve(X: Embedded, table: Table, most: int, problem: Problem) -> Float[np.ndarray, " points"]:
    """The score with 2, 3, ... components. Later ones leave earlier ones alone, so one fit serves all."""
    evaluator, target, y = problem.evaluator, table.target, table.target.y
    if isinstance(evaluator, ValidatedEvaluator):
        folds, model = evaluator.layout.folds.few(problem.seed), evaluator.layout.learner
    else:
        folds, model = fifths(target, table.groups, problem.seed), KNeighborsClassifier(1)
    if get_tags(model).input_tags.positive_only:
        model = make_pipeline(MinMaxScaler(clip=True), model)
    Y = _indicators(target)[:, -1:] if len(target.classes) == 2 else _indicators(target)
    most = min(most, X.shape[1] - 1, *(len(train) - 1 for train, _ in folds))
    scores = np.empty((len(folds), max(0, most - 1)))
    for fold_scores, (train, test) in zip(scores, folds if most > 2 else [], strict=False):
        pls = fit_pls(X[train], Y[train], most)
        learnt, tested = pls.transform(X[train]), pls.transform(X[test])
        for count in range(2, most + 1):
            if target.classes:
                guess = clone(model).fit(learnt[:, :count], y[train]).predict(tested[:, :count])
                with warnings.catch_warnings(action="ignore"):  # of classes that a fold lacks
                    fold_scores[count - 2] = balanced_accuracy_score(y[test], guess)
            else:
                guess = tested[:, :count] @ pls.y_loadings_[:, :count].T * Y[train].std(axis=0, ddof=1)
                fold_scores[count - 2] = r2_score(Y[test], Y[train].mean(axis=0) + guess)
    return scores.mean(axis=0) if most > 2 else np.zeros(1)


def kneedle(curve: Float[np.ndarray, " points"]) -> int:
    """The knee of a rising curve (Satopää et al., 2011), or 0 if it has none."""
    if not np.ptp(curve) > 0:
        return 0
    height = (curve - curve.min()) / np.ptp(curve) - np.linspace(0, 1, len(curve))
    beside = np.pad(height, 1, mode="edge")
    knee, threshold = None, 0.0
    for i, here in enumerate(height[:-1]):
        if here >= max(beside[i], beside[i + 2]):
            knee, threshold = i, here - 1 / (len(curve) - 1)
        if here <= min(beside[i], beside[i + 2]):
            threshold = 0
        if knee is not None and height[i + 1] < threshold:
            return knee
    return 0


def _indicators(target: Target) -> Float[np.ndarray, "n c"]:
    return np.eye(len(target.classes))[target.values] if target.classes else target_columns(target)


def _filter(merit: Merit, settings: Projected, problem: Problem) -> tuple[Units, int]:
    """The units that stay, and the number of masks scored."""
    everything = np.arange(len(merit))
    if not settings.drop:
        return everything, 0
    quantiles = np.arange(0, settings.max_removal_quantile + 1e-9, settings.removal_quantile_step).round(2)
    thresholds = np.quantile(merit, quantiles).round(4)
    choices = [decomposition.filtered(merit > least, merit, problem.space) for least in thresholds]
    masks = np.array([np.isin(everything, units) for units in choices])
    fitness = problem.score(problem.space.columns(masks))[:, 1]
    return choices[np.where(np.isnan(fitness), np.inf, fitness).argmin()], len(masks)


def _cluster(points: Float[np.ndarray, "u a"], settings: Projected, seed: int) -> Int[np.ndarray, " u"]:
    if len(points) == 1:
        return np.zeros(1, dtype=int)
    sample = np.sort(np.random.default_rng(seed).permutation(len(points))[:_SAMPLE])
    tree = hierarchy.ward(points[sample]) if settings.grouping == "ward" else None

    def into(count: int) -> Int[np.ndarray, " u"]:
        if tree is None:
            return k_means(points, count, seed)
        of_sample = hierarchy.fcluster(tree, count, "maxclust")
        labels = of_sample[pairwise_distances_argmin(points, points[sample])]
        labels[sample] = of_sample
        return labels

    def silhouette(labels: Int[np.ndarray, " u"]) -> float:
        return silhouette_score(points[sample], labels[sample]) if np.ptp(labels[sample]) else -1

    if settings.n_subcomponents is not None or len(points) == 2:
        return into(settings.n_subcomponents or 2)
    return max(map(into, range(2, min(settings.max_subcomponents, len(points) - 1) + 1)), key=silhouette)
