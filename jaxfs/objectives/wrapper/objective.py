"""`Wrapper`: any scikit-learn estimator as the objective."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np
from jaxtyping import ArrayLike, Bool, Float
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from jaxfs._utils import cluster
from jaxfs._utils.identity import digest
from jaxfs.core.evaluator import Evaluation, Mask, as_masks
from jaxfs.core.fitness import weigh
from jaxfs.core.space import Space
from jaxfs.data.aliases import CV, Estimator, Label, Rows
from jaxfs.data.dataset import Dataset
from jaxfs.data.evaluators import PathEvaluator, Paths, Priors, Sizes, Validation
from jaxfs.data.folds import Fold, Folds, fifths
from jaxfs.objectives.base import Objective
from jaxfs.objectives.conventions import cloned
from jaxfs.objectives.fitting import seeded, set_seeds
from jaxfs.objectives.loss_units import RelativeLoss
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.objectives.narrowing import narrowed
from jaxfs.objectives.scorers import Scorer, resolve_scorer, task_of
from jaxfs.objectives.scoring import BRIER, perfect_score
from jaxfs.objectives.wrapper.boosting import draft_of, is_boosting_model
from jaxfs.objectives.wrapper.elimination import Part, best_units, eliminate

T = TypeVar("T")
R = TypeVar("R")
Fit = tuple[list[Fold], Mask]  # folds that are scored as one


@dataclass(eq=False, repr=False)
class Wrapper(Objective):
    """Score feature subsets by the cross-validated score of any estimator or Pipeline.

    It gets a subset's columns as they were given: a frame keeps its names, types and missing values.
    Settings that name columns, such as a ColumnTransformer's lists, are narrowed to each subset.

    Parameters
    ----------
    estimator : estimator
        It is cloned for each fit. A `random_state` that it leaves unset takes the search's seed.
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        A whole number is that many stratified folds, and a fraction is the share of rows held out.
    scoring : str or scorer, optional
        One of `KNN`'s names or scikit-learn's, or a function of (model, X, y) for which higher is better.
        By default "accuracy", "r2" in regression, and Harrell's "concordance" in survival.
    n_jobs : int, optional
        Processes that fit side by side; -1 for all cores.
    scheduler : str or dask Client, optional
        A Dask cluster, by its address or a client, whose workers do the fits. A copy keeps the address.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    loss_unit : float, optional
        What a regression loss is divided by in the fitness. By default, each target's is divided by the loss
        of predicting a constant, so that no target's unit decides the subset.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        By default the estimator's.
    pos_label : label, optional
        The class that precision, recall and their kin are about. By default 1, True or the rarer.

    Notes
    -----
    Write the model for the whole table. Settings that name columns are narrowed to each subset: a
    `ColumnTransformer`'s lists, categorical features, and monotonic and interaction constraints, in Pipelines
    and ensembles too. A setting that counts the columns which an earlier step makes cannot be narrowed, and
    is refused by name.

    `XGBClassifier` takes any labels. CatBoost's models cannot be copied if a setting is a list or a dict, so
    write `cat_features=("city",)` and `monotone_constraints="age:1"`. Groups reach a model whose own `cv`
    splits by groups. A survival model is taken to predict a risk, unless it is one of scikit-survival's that
    predict a time. If a model refuses a subset whose columns are all empty or constant in a fold, it scores
    as a constant does.

    The command's `--objective boosting` wraps scikit-learn's histogram boosting at its defaults, but with
    about ten rows or more to a bin. Missing values and a column's 255 commonest categories reach it as they
    are. To rank the columns, choose a size and try alternatives, it uses a draft of that model: 25 rounds at
    a learning rate of 0.3, with a leaf for every 64 rows but 8 to 31 in a tree. Every score that you see of a
    subset, and the stored model, are of the full 100 rounds.

    Elimination uses the model's total gains, its importances, or its coefficients times their columns'
    deviations. A model with none of those gets permutation importance, once the k-NN's ranking has brought it
    down to 64 columns. On the validation blocks, each step about halves the subset. The sizes between are
    then tried only around the one that would be chosen, until its neighbours have been tried. On all rows the
    elimination takes small steps near that size, and ends there. A subset that was scored on a fold is not
    fitted there again.

    Examples
    --------
    >>> import jaxfs
    >>> from sklearn.naive_bayes import GaussianNB
    >>> evaluator = jaxfs.Wrapper(GaussianNB(), cv=3).prepare(*jaxfs.read_table("iris"))
    >>> jaxfs.search(evaluator, "forward", max_features=1).selected
    ['petal width (cm)']
    """

    estimator: Estimator
    _: KW_ONLY
    cv: CV = 5
    scoring: str | Scorer | None = None
    n_jobs: int | None = None
    scheduler: cluster.Scheduler = None
    alpha: float = 0.99
    loss_unit: float | None = None
    task: str = "auto"
    pos_label: Label = None

    has_model = validates = takes_table_as_given = True
    takes_survival = takes_several_targets = takes_weights = True

    @property
    def implied_task(self) -> str:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(f"Wrapper takes an estimator, such as SVC(), not {self.estimator!r}.")
        # A model that cannot be copied is refused here, before any work.
        return task_of(self.task, cloned(self.estimator), self.scoring)

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> BaseEstimator:
        return set_seeds(narrowed(self.estimator, names, mask), 0)

    def learner(self, task: str) -> BaseEstimator:
        return self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator

    def evaluator(self, dataset: Dataset, folds: Folds) -> "WrapperEvaluator":
        own = clone(self).set_params(estimator=seeded(self.estimator, folds.seed))
        scorer = ModelScorer(dataset, own, self.scoring, self.pos_label)
        # Plain accuracy moves in coarse steps.
        is_coarse = scorer.scoring == "accuracy" and hasattr(self.estimator, "predict_proba")
        smooth = replace(scorer, given_scoring=BRIER) if is_coarse else scorer
        # The user's model may take infinite values.
        source = own.validation(Validation, replace(dataset, allows_infinity=True), folds)
        if source.loss_units is not None:
            _, loss = resolve_scorer(self.scoring, None, dataset.target)
            smooth = replace(scorer, given_scoring=RelativeLoss(loss, source.loss_units))
        guides = scorers = [scorer] if smooth is scorer else [scorer, smooth]
        if is_boosting_model(own.estimator):
            draft = copy(own).set_params(estimator=draft_of(own.estimator, dataset.n_rows))
            guides = [replace(smooth, objective=draft)]
        return WrapperEvaluator(len(dataset.names), source, own, scorers, guides, folds.explicit)

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterable[R]:
        """Side by side, on its cluster or in its processes."""
        with cluster.using(self.scheduler):
            return list(cluster.mapped(function, tasks, self.n_jobs))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"scheduler": cluster.address_of(self.scheduler)}

    def __sklearn_clone__(self) -> Self:
        return BaseEstimator.__sklearn_clone__(copy(self))


@dataclass(frozen=True, eq=False, repr=False)
class WrapperEvaluator(PathEvaluator[list[Fold], Validation]):
    """Made by `Wrapper.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    n_features: int
    source: Validation
    objective: Wrapper
    scorers: list[ModelScorer]  # of one model: the user's, and then any smoother one
    guides: list[ModelScorer]  # for paths and parts: the same, or the smoother one of a quicker model
    folds: list[Fold]
    known: dict[tuple[ModelScorer, str], float] = field(default_factory=dict)  # scores that paths found

    path_kinds = ("elimination",)
    is_slow = True

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        masks = as_masks(masks, self.n_features)
        filled = masks.any(axis=-1)
        scorers = self.scorers[:1] if self.source.loss_units is None else self.scorers
        splits = [self.folds] if self.source.folds.is_pooled else [[fold] for fold in self.folds]
        scores = self._scores(scorers, [(folds, mask) for mask in masks[filled] for folds in splits])
        errors = np.zeros((*filled.shape, len(scorers)))
        perfect = np.array([perfect_score(each.scoring) for each in scorers])
        errors[filled] = perfect - scores.reshape(-1, len(splits), len(scorers)).mean(axis=1)
        return weigh(errors[..., 0], masks.mean(axis=-1), self.source.alpha, relative=errors[..., -1])

    def _scores(self, scorers: list[ModelScorer], fits: list[Fit]) -> Float[np.ndarray, "fits scorers"]:
        """What a path has fitted is not fitted again."""
        known = [self.known.get((each, name), np.nan) for name in map(_name, fits) for each in scorers]
        scores = np.reshape(known, (-1, len(scorers)))
        if len(new := np.flatnonzero(np.isnan(scores).any(axis=1))):
            score = partial(_fitted_scores, scorers, self.source.folds.is_pooled)
            scores[new] = list(self.objective.map(score, [fits[i] for i in new]))
        return scores

    def compile_ahead(self) -> None:
        if self.objective.scheduler is None:
            cluster.start_processes(self.objective.n_jobs, __name__)

    def parts(self, seed: int) -> list[tuple[Rows, list[Fold]]]:
        parts, strata = self.source.folds.few(seed), self.source.dataset.target.strata
        if not self.source.folds.is_pooled:
            return [(part[0], [part]) for part in parts]
        # The user's score was promised all classes at once.
        parts = [part for part in parts if set(strata[part[1]]) == set(strata)] or parts
        return [(train, [fold for fold in self.folds if fold[1][0] in test]) for train, test in parts]

    def on_part(self, part: list[Fold]) -> Self:
        return replace(self, folds=part, scorers=self.guides[-1:])

    def paths(self, kind: str, row_sets: list[Rows], space: Space, sizes: Sizes, priors: Priors) -> Paths:
        """Any other kind than elimination takes the priors' own order."""
        assert priors is not None
        guides, folds = self.guides, [] if self.source.folds.is_pooled else self.folds
        tested = [next(([fold] for fold in folds if fold[0] is rows), []) for rows in row_sets]

        def fits(merits: Float[np.ndarray, "sets sizes u"]) -> list[Fit]:
            return [
                (fold, best_units(space, merit, size)[space.units])
                for fold, own in zip(tested, merits, strict=True)
                for merit, size in zip(own, sizes, strict=True)
            ]

        if kind in self.path_kinds:
            tests = (fold[0][1] if fold else None for fold in tested)
            parts = map(Part, row_sets, tests, map(self._inner_folds, row_sets), priors)
            found = self.objective.map(partial(eliminate, guides, space, sizes), parts)
            merits, scores = map(np.stack, zip(*found, strict=True))
        else:
            merits = priors[:, None].repeat(len(sizes), axis=1)
            scores = np.full((*merits.shape[:2], len(guides)), np.nan)
            if all(tested):
                scores = self._scores(guides, fits(merits)).reshape(scores.shape)
        if all(tested):
            keys = ((each, name) for name in map(_name, fits(merits)) for each in guides)
            self.known.update(zip(keys, scores.flat, strict=True))
        return merits, perfect_score(guides[-1].scoring) - scores[..., -1]

    def _inner_folds(self, rows: Rows) -> list[Fold]:
        """They keep groups whole, and test on later rows if the evaluator's own folds do."""
        if self.source.folds.in_time_order:
            return [(rows[: 4 * len(rows) // 5], rows[4 * len(rows) // 5 :])]
        own = self.source.dataset.take(rows)
        return [(rows[train], rows[test]) for train, test in fifths(own.target, own.units, 0)]

    @property
    def size_weight(self) -> float:
        return 1 - self.source.alpha

    @cached_property
    def seconds_per_mask(self) -> float:
        """From one fit, on all features, so usually too high."""
        started, (train, test) = perf_counter(), self.folds[0]
        self.scorers[0].trial(self.source.dataset.take(train), test, np.ones(self.n_features, dtype=bool))
        seconds = (perf_counter() - started) * len(self.folds)
        with cluster.using(self.objective.scheduler):
            return seconds / cluster.n_workers(self.objective.n_jobs)


def _name(fit: Fit) -> str:
    return digest(*fit[0][0], fit[1])


def _fitted_scores(scorers: list[ModelScorer], pooled: bool, fit: Fit) -> list[float]:
    """Each scorer's, of the same models."""
    folds, mask = fit
    trials = [scorers[0].trial(scorers[0].dataset.take(train), test, mask) for train, test in folds]
    return [each.scores(trials, pooled).mean() for each in scorers]
