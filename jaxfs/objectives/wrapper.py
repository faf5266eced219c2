"""`Wrapper`: any scikit-learn estimator as the objective."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Self

import numpy as np
from jaxtyping import ArrayLike, Bool
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_number
from jaxfs.core.constraints import Constraints
from jaxfs.core.evaluator import Description, Evaluation
from jaxfs.data.aliases import CV, Estimator, Label, TableLike, TargetLike
from jaxfs.data.evaluators import PathEvaluator, Paths, Priors, Sizes
from jaxfs.data.features import Quantiles
from jaxfs.data.frames import as_frame
from jaxfs.data.leaks import warn_of_leaks
from jaxfs.data.rows import weighted_sample
from jaxfs.data.splits import (
    Fold,
    Rows,
    Splits,
    draw_splits,
    explicit_folds,
    fifths,
    is_in_time_order,
    is_pooled,
    validation_parts,
)
from jaxfs.data.table import Table, prepare_table
from jaxfs.data.target import encode_groups
from jaxfs.objectives.elimination import eliminate
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.objectives.narrowing import narrowed
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.scores import as_masks, weigh
from jaxfs.objectives.scoring import described, perfect_score, warn_if_imbalanced


@dataclass(eq=False, repr=False)
class Wrapper(Options):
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
        Processes that score masks side by side; -1 for all cores.
    alpha : float, default=0.99
        fitness = alpha * error + (1 - alpha) * the share of features selected.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        By default the estimator's.
    pos_label : label, optional
        The class that precision, recall and their kin are about. By default the larger of two labels.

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
    alpha: float = 0.99
    task: str = "auto"
    pos_label: Label = None

    def prepare(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        random_state: Seed = 0,
        sample_weight: TargetLike = None,
    ) -> "WrapperEvaluator":
        """Draw the table's splits, and return the evaluator of masks over its columns.

        Parameters
        ----------
        X, y, groups, random_state
            As for `KNN.prepare`.
        sample_weight : array of shape (n_rows,), optional
            Each row's weight in the score, and in the model if that takes weights. A row of weight zero is
            left out.
        """
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise ValueError(f"Wrapper takes an estimator, such as SVC(), not {self.estimator!r}.")
        alpha, seed = check_number("alpha", self.alpha, 0, 1), resolve_seed(random_state)
        (X, y, groups, weights), cv = weighted_sample(X, y, groups, sample_weight, self.cv)
        scorer = ModelScorer(self, X, y, seeded(self.estimator, seed), weights=weights)
        groups = encode_groups(groups, len(scorer.y))
        splits = draw_splits(cv, scorer.target, groups, seed)
        folds = explicit_folds(splits, groups)
        scorer.check_folds(folds, is_pooled(splits))
        warn_if_imbalanced(scorer.scoring, scorer.target)
        warn_of_leaks(X, scorer.target, groups, splits)
        return WrapperEvaluator(len(scorer.names), scorer, groups, splits, folds, alpha, self.n_jobs)

    def model(self, task: str, names: Sequence[str], mask: Bool[np.ndarray, " d"]) -> BaseEstimator:
        """A clone of the estimator, narrowed to the mask's columns.

        Parameters
        ----------
        task, names, mask
            As for `KNN.model`.
        """
        return narrowed(seeded(self.estimator, 0), names, mask)


@dataclass(frozen=True, eq=False, repr=False)
class WrapperEvaluator(PathEvaluator[list[Fold]]):
    """Made by `Wrapper.prepare`. Call it with bool[P, D] masks to get their `Scores`."""

    n_features: int
    scorer: ModelScorer
    groups: Rows | None
    splits: Splits
    folds: list[Fold]
    alpha: float
    n_jobs: int | None
    scale: str | None = "minmax"  # these two shape `table`, which the estimator never sees
    winsorize: Quantiles | None = None
    path_kinds = ("elimination",)
    is_slow = True

    def evaluate(self, masks: Bool[ArrayLike, "*batch d"]) -> Evaluation:
        masks = as_masks(masks, self.n_features)
        filled = masks.any(axis=-1)
        score, pooled = delayed(self.scorer.scores), is_pooled(self.splits)
        jobs = (score(self.folds, [mask] * len(self.folds), pooled) for mask in masks[filled])
        error = np.zeros(filled.shape)
        error[filled] = [self.perfect_score - scores.mean() for scores in Parallel(self.n_jobs)(jobs)]
        return weigh(error, masks.mean(axis=-1), self.alpha)

    def parts(self, seed: int) -> list[tuple[Rows, list[Fold]]]:
        parts, strata = self.validation_folds(seed), self.scorer.target.strata
        if not is_pooled(self.splits):
            return [(part[0], [part]) for part in parts]
        # The user's score was promised all classes at once.
        parts = [part for part in parts if set(strata[part[1]]) == set(strata)] or parts
        return [(train, [fold for fold in self.folds if fold[1][0] in test]) for train, test in parts]

    def on_part(self, part: list[Fold]) -> Self:
        return replace(self, folds=part, scorer=self.scorer.smoothed())

    def paths(
        self, kind: str, row_sets: list[Rows], constraints: Constraints, sizes: Sizes, priors: Priors
    ) -> Paths:
        assert priors is not None
        scorer, folds = self.scorer.smoothed(), [] if is_pooled(self.splits) else self.folds
        tests = (next((test for train, test in folds if train is rows), None) for rows in row_sets)
        each = zip(row_sets, tests, map(self._inner_folds, row_sets), priors, strict=True)
        jobs = (delayed(eliminate)(scorer, *rows, constraints, sizes, prior) for *rows, prior in each)
        merits, scores = zip(*Parallel(self.n_jobs)(jobs), strict=True)
        return np.stack(merits), perfect_score(scorer.scoring) - np.stack(scores)

    def _inner_folds(self, rows: Rows) -> list[Fold]:
        """They keep groups whole, and test on later rows if the evaluator's own folds do."""
        if is_in_time_order(self.folds):
            return [(rows[: 4 * len(rows) // 5], rows[4 * len(rows) // 5 :])]
        groups = encode_groups(None if self.groups is None else self.groups[rows], len(rows))
        return [(rows[train], rows[test]) for train, test in fifths(self.scorer.target.take(rows), groups, 0)]

    def validation_folds(self, seed: int) -> list[Fold]:
        return validation_parts(self.splits, self.scorer.target, self.groups, seed)

    @property
    def size_weight(self) -> float:
        return 1 - self.alpha

    @property
    def learner(self) -> BaseEstimator:
        model = self.scorer.estimator
        return model[-1] if isinstance(model, Pipeline) else model

    @property
    def n_tested(self) -> int:
        return len(np.unique(np.concatenate([test for _, test in self.folds])))

    @cached_property
    def seconds_per_mask(self) -> float:
        """From one fit, on all features, so usually too high."""
        started = perf_counter()
        self.scorer.predictor(self.folds[0], np.ones(self.n_features, dtype=bool))
        return (perf_counter() - started) * len(self.folds) / effective_n_jobs(self.n_jobs)

    @cached_property
    def table(self) -> Table:
        finite = as_frame(self.scorer.X).replace([np.inf, -np.inf], np.nan)  # the model may take them
        return prepare_table(
            finite,
            self.scorer.y,
            self.groups,
            self.scorer.weights,
            task=self.task,
            scale=self.scale,
            winsorize=self.winsorize,
        )

    @property
    def description(self) -> Description:
        return described(self.scorer.names, self.scorer.target.task, self.scorer.scoring, self.splits)


def seeded(estimator: Estimator, seed: int, only_unset: bool = True) -> Estimator:
    """A clone with `seed` as every `random_state` within it."""
    names = [name for name, value in estimator.get_params().items() if value is None or not only_unset]
    seeds = {name: seed for name in names if name.rpartition("__")[2] == "random_state"}
    return clone(estimator).set_params(**seeds)
