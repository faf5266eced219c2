"""`assess`: a selector's score on rows that it never saw, by nested cross-validation."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Masks
from jaxfs.data.aliases import CV, Estimator, TableLike, TargetLike
from jaxfs.data.leaks import warn_of_leaks, without_warnings
from jaxfs.data.rows import row_labels, weighted_sample
from jaxfs.data.splits import draw_splits, explicit_folds, is_in_time_order, is_pooled
from jaxfs.objectives.model_scorer import ModelScorer, Trial
from jaxfs.objectives.predictions import prediction_frame, target_names, truth_frame
from jaxfs.objectives.scorers import Scorer
from jaxfs.selection.assessment_result import Assessment
from jaxfs.selection.intervals import jackknife_blocks, n_trials
from jaxfs.selection.permutations import shuffled_rows, with_progress
from jaxfs.selection.resampling import Choice, Resampler, finished
from jaxfs.selection.size_curve import subsets_by_size


def assess(
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    *,
    groups: TargetLike = None,
    sample_weight: TargetLike = None,
    cv: CV = 5,
    scoring: str | Scorer | None = None,
    final_estimator: Estimator = None,
    n_permutations: int = 0,
    random_state: Seed = 0,
    verbose: bool = True,
) -> Assessment:
    """Redo the whole selection inside each outer fold, and score it on that fold's test rows.

    Parameters
    ----------
    selector : estimator
        A `FeatureSelector`, or any scikit-learn selector. It is cloned, and so stays unfitted.
    X : array, sparse matrix or frame of shape (n_rows, D)
        The features.
    y : array of shape (n_rows,)
        Class labels, or a regression target.
    groups : array, optional
        Rows that share a value stay on one side of every split, outer and inner.
    sample_weight : array, optional
        Each row's weight in the scores, and in the selector and the model if they take weights. A row of
        weight zero is left out.
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        The outer splits.
    scoring : str or scorer, optional
        By default the objective's.
    final_estimator : estimator, optional
        The model to fit on the chosen columns. By default the objective's, or else 5-NN.
    n_permutations : int, default=0
        For `p_value`: how often to redo all that on a shuffled target. Each takes about as long as the
        assessment itself, and a p-value below 0.05 needs at least 20.
    random_state : int, default=0
        Seeds the outer splits and the permutations. The selector keeps its own seed.
    verbose : bool, default=True
        Whether the permutations show a progress bar on standard error.

    Returns
    -------
    Assessment
        The scores with and without selection, their intervals, and what each fold chose and predicted.

    Examples
    --------
    >>> import jaxfs
    >>> report = jaxfs.assess(jaxfs.FeatureSelector(random_state=0), *jaxfs.read_table("iris"))
    >>> report.test_score > 0.9, report.masks.shape
    (True, (5, 4))
    """
    folds = OuterFolds(
        selector, X, y, groups, sample_weight, cv, scoring, final_estimator, random_state, n_permutations
    )
    return folds.with_permutations(folds.assess(), verbose)


class OuterFolds:
    """An assessment, checked and ready to run."""

    def __init__(
        self,
        selector: Estimator,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        sample_weight: TargetLike = None,
        cv: CV = 5,
        scoring: str | Scorer | None = None,
        final_estimator: Estimator = None,
        random_state: Seed = 0,
        n_permutations: int = 0,
    ) -> None:
        self._n_permutations = check_count("n_permutations", n_permutations, minimum=0)
        sample, cv = weighted_sample(
            X, y, groups, sample_weight, list(cv) if isinstance(cv, Iterator) else cv
        )
        self.resampler = resampler = Resampler(selector, *sample, final_estimator, scoring)
        self._cv, self.seed, self._labels = cv, resolve_seed(random_state), row_labels(X, sample_weight)
        self.targets = target_names(y, resampler.scorer.target)
        try:
            self._splits = draw_splits(cv, resampler.scorer.target, resampler.groups, self.seed)
        except ValueError as error:
            raise ValueError(f"The outer folds: {error}") from error
        self.folds, self._pooled = explicit_folds(self._splits, resampler.groups), is_pooled(self._splits)
        self.row_sets = [train for train, _ in self.folds]
        self._tested = np.concatenate([test for _, test in self.folds])
        self.in_time = len(self.folds) > 1 and is_in_time_order(self.folds)
        resampler.scorer.check_folds(self.folds, self._pooled)
        self._warnings = warn_of_leaks(sample.X, resampler.scorer.target, resampler.groups, self._splits)
        resampler.check(min(self.row_sets, key=len))

    def assess(self, choices: Iterable[Choice] | None = None) -> Assessment:
        """`choices` are those of `row_sets`, if they are part of a larger batch."""
        scorer = self.resampler.scorer
        everything = self._scores(scorer, self._trials(scorer, None))
        if np.isnan(everything[0]).all():
            raise ValueError(f"The score {scorer.scoring} is undefined (NaN) on every outer fold.")
        choices = list(finished(choices or self.resampler.select(self.row_sets)))
        masks, first = np.array([choice.mask for choice in choices]), choices[0].search
        search_scores = [choice.search and choice.search.search_score for choice in choices]
        trials = list(self._trials(scorer, masks))
        scores, jackknife = self._scores(scorer, trials)
        return Assessment(
            scores,
            everything[0],
            None if None in search_scores else np.array(search_scores),
            masks,
            scorer.names,
            scorer.scoring,
            self._splits.description,
            first.scoring if first else None,
            scorer.model_name,
            first.fallback if first else None,
            float(np.mean([len(test) / len(train) for train, test in self.folds])),
            self._warnings,
            self._predictions(trials),
            _n_trials=n_trials(scorer.scoring, scorer.positive, scorer.target.take(np.unique(self._tested))),
            _jackknife=None if jackknife is None else np.array([jackknife, everything[1]]),
            _is_searchs_model=scorer.estimator is None,
            _size_curve=partial(self._by_size, scorer.with_own_table(), choices),
        )

    def with_model(self, report: Assessment, scorer: ModelScorer) -> Assessment:
        """The same folds' subsets, and all features, under another model."""
        own, everything = (self._scores(scorer, self._trials(scorer, each)) for each in (report.masks, None))
        jackknife = None if own[1] is None else np.array([own[1], everything[1]])
        return replace(report, test_scores=own[0], all_features_scores=everything[0], _jackknife=jackknife)

    def with_permutations(self, report: Assessment, verbose: bool) -> Assessment:
        if not self._n_permutations:
            return report
        with without_warnings():
            scores = list(with_progress(self._permutation_scores(), self._n_permutations, verbose))
        return replace(report, permutation_scores=np.array(scores))

    def _permutation_scores(self) -> Iterator[float]:
        """Stratified splits depend on the target, so each permutation draws its own."""
        rng, original = np.random.default_rng(self.seed), self.resampler
        for _ in range(self._n_permutations):
            resampler = original.with_targets_of(
                shuffled_rows(rng, len(original.scorer.y), original.groups, self.in_time)
            )
            score = np.nan
            with suppress(ValueError):  # such as a fold that is left with one class
                splits = draw_splits(self._cv, resampler.scorer.target, resampler.groups, self.seed)
                folds = explicit_folds(splits, resampler.groups)
                masks = [choice.mask for choice in finished(resampler.select(train for train, _ in folds))]
                score = resampler.scorer.scores(folds, masks, self._pooled).mean()
            yield score

    def _trials(self, scorer: ModelScorer, masks: Masks | None) -> Iterator[Trial]:
        everything = np.ones((len(self.folds), len(scorer.names)), bool)
        return scorer.trials(self.folds, everything if masks is None else masks)

    def _scores(
        self, scorer: ModelScorer, trials: Iterable[Trial]
    ) -> tuple[Float[np.ndarray, " scores"], Float[np.ndarray, " blocks"] | None]:
        """If there is a single score, also that without each block of the test rows."""
        if len(self.folds) > 1 and not self._pooled:
            return scorer.scores_of(trials, self.folds, pooled=False), None
        trials, blocks = list(trials), jackknife_blocks(self._tested, self.resampler.groups)
        scores, jackknife = scorer.scores_of(trials, self.folds, self._pooled), np.full(len(blocks), np.nan)
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # the rest may lack a class
            jackknife = scorer.partial_scores(trials, self._tested, blocks)
        return scores, jackknife

    def _predictions(self, trials: list[Trial]) -> pd.DataFrame:
        target, rows = self.resampler.scorer.target, self._tested
        truth = truth_frame(target.take(rows), self.targets)
        truth.insert(0, "fold", np.repeat(range(len(trials)), [len(test) for _, test in self.folds]))
        # A user's scorer may serve a model that predicts nothing.
        answers = [
            prediction_frame(*each, target.classes, self.targets)
            for each in trials
            if hasattr(each[0], "predict")
        ]
        frame = truth.join(pd.concat(answers, ignore_index=True)) if len(answers) == len(trials) else truth
        return frame.set_axis(self._labels[rows]).iloc[np.argsort(rows, kind="stable")]

    def _by_size(self, scorer: ModelScorer, choices: list[Choice], report: Assessment) -> pd.DataFrame:
        rows = {len(scorer.names): (report.all_features_score, *report._all_features_interval)}
        for size, masks in subsets_by_size(choices, self.resampler.limits):
            # A user's model may not take a subset that is smaller than the selector's.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):
                scores, jackknife = self._scores(scorer, self._trials(scorer, masks))
                rows[size] = scores.mean(), *report._sampling.interval(scores, jackknife)
        frame = pd.DataFrame.from_dict(rows, "index", columns=["test_score", "low", "high"])
        return frame.sort_index().rename_axis("n_features")
