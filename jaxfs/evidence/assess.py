"""`assess`: a selector's score on rows that it never saw, by nested cross-validation."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxfs._utils import cluster
from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.text import warn
from jaxfs.core.checks import check_count
from jaxfs.core.evaluator import Mask, Masks
from jaxfs.data.aliases import CV, Estimator, Label, TableLike, TargetLike
from jaxfs.data.folds import Folds, Forward, fifths
from jaxfs.data.frames import own_copy
from jaxfs.data.target import REGRESSION, SURVIVAL
from jaxfs.evidence.assessment import Assessment
from jaxfs.evidence.forecasts import fold_times, naive_forecast
from jaxfs.evidence.intervals import independent_units, jackknife_blocks, n_trials
from jaxfs.evidence.permutations import Permutations
from jaxfs.evidence.series import time_steps
from jaxfs.evidence.size_curve import subsets_by_cost, subsets_by_size
from jaxfs.evidence.tails import ROWS_OF_A_TAIL, tail_loss
from jaxfs.objectives.model_scorer import ModelScorer, Trial
from jaxfs.objectives.predictions import prediction_frame, truth_frame
from jaxfs.objectives.scorers import Scorer
from jaxfs.objectives.scoring import NAMES, OF_CONFIDENCE, OF_POSITIVES, check_folds, metric_of
from jaxfs.objectives.survival import checked_times, gives_risks
from jaxfs.selection.procedure import Choice, Procedure, finished

_MOST_PERMUTATIONS = 100_000


def assess(
    selector: Estimator,
    X: TableLike,
    y: TargetLike,
    *,
    groups: TargetLike = None,
    time: TargetLike = None,
    sample_weight: TargetLike = None,
    cv: CV = 5,
    gap: int = 0,
    test_size: int | None = None,
    times: Sequence[float] = (),
    scoring: str | Scorer | None = None,
    final_estimator: Estimator = None,
    n_permutations: int = 0,
    random_state: Seed = 0,
    safeguards: bool = True,
    scheduler: cluster.Scheduler = None,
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
    time : array, optional
        Numbers or dates. Each split then tests on later rows than it trains on. With `groups`, those are the
        later rows of other groups.
    sample_weight : array, optional
        Each row's weight in the scores, and in the selector and the model if they take weights. A row of
        weight zero is left out.
    cv : int, float, "loo", splitter or iterable of (train, test), default=5
        The outer splits.
    gap : int, default=0
        Under `time`: how many distinct times to leave out between each fold's training rows and its test
        rows. To forecast h steps ahead, give h - 1.
    test_size : int, optional
        Under `time`: the distinct times that each fold tests on. The folds then cover the end of the series.
    times : list of float, optional
        In survival: `predictions` gets a column with the risk by each of these times, such as `risk_365`.
    scoring : str or scorer, optional
        By default the objective's.
    final_estimator : estimator, optional
        The model to fit on the chosen columns. By default the objective's, or else 5-NN.
    n_permutations : int, default=0
        For `p_value`: how often to redo all that on shuffled rows. Each takes up to as long as the
        assessment itself, and a p-value below 0.05 needs at least 20.
    random_state : int, default=0
        Seeds the outer splits and the permutations. The selector keeps its own seed.
    safeguards : bool, default=True
        As for `FeatureSelector`, and for any selector. They are settled once, on the whole table. They also
        stop an assessment whose test rows cannot be kept unseen.
    scheduler : str or dask Client, optional
        A Dask cluster, by its address or a client, for the permutations and a `Wrapper`'s fits.
    verbose : bool, default=True
        Whether the permutations show a progress bar on standard error.

    Returns
    -------
    Assessment
        The scores with and without selection, their intervals, and what each fold chose and predicted.

    Notes
    -----
    Folds share training rows, so the interval has the corrected variance of Nadeau and Bengio (2003): s² (1 /
    folds + test rows / training rows), with Student's t. Repeated splits, such as `cv=RepeatedKFold()`,
    narrow it. A hold-out and leave-one-out give a single score, so there the variance comes from a jackknife
    over 20 blocks of the test rows or groups, with the same correction.

    A few folds may agree by chance. So for accuracy, AUROC and other scores from 0 to 1, the interval is at
    least Wilson's, and a gain's margin is at least 3 in the number of trials. With groups, each group is one
    trial, so a perfect score on 16 subjects still reaches down to 0.81. A group counts for more only as far
    as its rows are missed independently of each other. In a series, blocks of about √n neighbouring rows take
    the place of groups.

    If the target has a long tail, the test rows often lack its worst cases, and then both the error and its
    variance look too small. So in regression the interval also reaches down to the score with the worst row
    or group counted up to ten more times. For a single hold-out, that row is sought among the training rows
    too, which takes five more fits of the model. This is left out above 5,000 test rows, and for a scorer of
    your own. The bad end of a loss's interval is found on a log scale. For a tail much longer than a
    lognormal's of deviation 1, a squared error's interval is still too narrow, so score by `mae`, or predict
    the target's logarithm.

    What a permutation shuffles depends on the rows:

    - Independent, in random folds or a hold-out: The features, among each fold's test rows. The targets stay,
      and so do the outer and inner folds, which are stratified by them.
    - Independent, under leave-one-out, repeated or fixed splits, or in folds of under 8 rows: The targets,
      among all rows.
    - In groups: Each group takes the targets of another, in a random order. In a panel they keep their order
      in time.
    - A series of numbers: The targets are reordered so that their trend, their autocorrelation and any drift
      of their variance stay, and all else is random. So a feature that only drifts with the target is no
      evidence.
    - A series of classes, counts or several targets that does not drift: The targets are rotated by a random
      number of rows.
    - A series of counts that drifts, or of two classes whose drift is no more than their runs explain: They
      are reordered as numbers are.
    - Any other series of classes, or of several targets, that drifts: No shuffle is valid, so `assess` stops
      before it begins.

    A row's weight goes with its target. Wherever the targets are shuffled, the folds are drawn again.

    With `Linear` and `auto`, shuffles within folds run as a batch of 25. Each gets the score that `assess`
    would give that shuffled table, and a selector's `callback` is not called for them. Permutations run one
    by one, each as long as an assessment, in these cases:

    - The selector has costs, `max_evaluations` or a `choice`, is part of a Pipeline, or validates by
      leave-one-out.
    - `assess` has a `final_estimator`, or a function as its `scoring`.
    - A fold's training rows are over 10,000 or hold over 260,000 cells, or a subset may have over 128
      columns. Each category counts as a column.

    `by_size` scores up to nine sizes. A fold's subset is the best that its search saw of that size, or else
    the top of its ranking. Selectors from other libraries need `scores_` or `ranking_`.

    Examples
    --------
    >>> import jaxfs
    >>> selector = jaxfs.FeatureSelector(objective=jaxfs.KNN(), random_state=0)
    >>> report = jaxfs.assess(selector, *jaxfs.read_table("iris"))
    >>> report.test_score > 0.9, report.masks.shape
    (True, (5, 4))
    """
    given = own_copy(X), y, groups, sample_weight, final_estimator, scoring
    procedure = Procedure.of(selector, *given, time=time, safeguards=safeguards, cv=cv)
    folds = OuterFolds(procedure, cv, random_state, n_permutations, gap, test_size, times)
    warn(folds.notices)
    with cluster.using(scheduler):
        report, notices = folds.assess()
        warn(notices)
        return folds.with_permutations(report, verbose)


class OuterFolds:
    """An assessment, checked and ready to run."""

    def __init__(
        self,
        procedure: Procedure,
        cv: CV = 5,
        random_state: Seed = 0,
        n_permutations: int = 0,
        gap: int = 0,
        test_size: int | None = None,
        times: Sequence[float] = (),
    ) -> None:
        self._n_permutations = check_count(
            "n_permutations", n_permutations, minimum=0, limit=_MOST_PERMUTATIONS
        )
        self.procedure, dataset, scorer = procedure, procedure.dataset, procedure.scorer
        self._cv, self._space = list(cv) if isinstance(cv, Iterator) else cv, procedure.space
        self._cv, self._gap = Forward(cv, gap, test_size) if gap or test_size is not None else self._cv, gap
        if np.size(times) and dataset.target.task != SURVIVAL:
            raise ValueError("times are for risks in survival. To split by time, give time (--time).")
        self.times = checked_times(times, dataset.target.values.max()).tolist()
        self.folds = procedure.outer_folds(self._cv, resolve_seed(random_state))
        check_folds(scorer.scoring, scorer.positive, self.folds)
        self.trains = [dataset.take(train, pad=True) for train, _ in self.folds.explicit]
        self._tests = [test for _, test in self.folds.explicit]
        self.in_time = len(self.trains) > 1 and self.folds.in_time_order
        steps = time_steps(dataset, self.in_time)
        self._units = independent_units(dataset.groups, steps, dataset.n_rows)
        if self._n_permutations:
            in_time = self.in_time or dataset.time is not None
            self._permutations = Permutations.of(procedure, self.folds, self._cv, steps, in_time)
        of_search = procedure.check(min(self.trains, key=lambda train: train.n_rows))
        self.notices = list(dict.fromkeys([*procedure.notices(), *self.folds.notices, *of_search]))

    def assess(self, choices: Iterable[Choice] | None = None) -> tuple[Assessment, list[str]]:
        """With any further notices. `choices` are those of `trains`, if they are part of a larger batch."""
        scorer, dataset = self.procedure.scorer, self.procedure.dataset
        too_large = scorer.objective.too_large(dataset)
        whole = [] if too_large else list(self._trials(scorer, None))
        everything = self._scores(scorer, whole) if whole else None
        if everything and np.isnan(everything[0]).all():
            raise ValueError(f"The score {scorer.scoring} is undefined (NaN) on every outer fold.")
        choices = list(finished(choices or self.procedure.select(self.trains)))
        self._choices = choices
        masks, first = np.array([choice.mask for choice in choices]), choices[0].search
        search_scores = [choice.search and choice.search.search_score for choice in choices]
        trials = list(self._trials(list(map(self.procedure.scorer_for, choices)), masks))
        scores, jackknife = self._scores(scorer, trials)
        everything = everything or (np.nan * scores, None if jackknife is None else np.nan * jackknife)
        predictions = self._predictions(trials)
        later = [notice for choice in choices for notice in choice.notices if notice not in self.notices]
        later += [f"There is no score with all features, since {too_large}."] * bool(too_large)
        report = Assessment(
            scores,
            everything[0],
            None if None in search_scores else np.array(search_scores),
            masks,
            dataset.names,
            scorer.scoring,
            self.folds.description,
            first.scoring if first else None,
            scorer.model_name,
            first.fallback if first else None,
            float(np.mean([len(test) / len(train) for train, test in self.folds.explicit])),
            tuple(dict.fromkeys([*self.notices, *later])),
            predictions,
            n_trials=self._n_trials(predictions),
            jackknife=None if jackknife is None else np.array([jackknife, everything[1]]),
            is_searchs_model=self.procedure.final_estimator is None and not scorer.objective.is_ensemble,
            size_curve=partial(self.by_size, scorer),
            pos_label=_positive_label(scorer),
            tail_loss=self._tail_loss(trials, masks[0]),
            overlap=_overlap(self.folds),
            boosting_scores=self._boosting_scores(whole),
            auroc_scores=self._auroc_scores(trials),
            cost_curve=self.by_cost,
            **self._of_a_forecast(),
        )
        return report, later

    def with_model(self, report: Assessment, scorer: ModelScorer) -> Assessment:
        """The same folds' subsets, and all features, under another model."""
        everything, own = (self._scores(scorer, self._trials(scorer, each)) for each in (None, report.masks))
        jackknife = None if own[1] is None else np.array([own[1], everything[1]])
        scores = {
            "test_scores": own[0],
            "all_features_scores": everything[0],
            "boosting_scores": None,
            "naive_scores": None,
        }
        curve = partial(self.by_size, scorer)
        return replace(report, **scores, jackknife=jackknife, model=scorer.model_name, size_curve=curve)  # type: ignore[arg-type]

    def with_permutations(self, report: Assessment, verbose: bool) -> Assessment:
        if not self._n_permutations:
            return report
        scores = self._permutations.scores(self._n_permutations, self._choices, verbose)
        return replace(report, permutation_scores=scores)

    def _trials(self, scorer: ModelScorer | list[ModelScorer], masks: Masks | None) -> Iterable[Trial]:
        """With one scorer, or that of each fold."""
        scorers = scorer if isinstance(scorer, list) else [scorer] * len(self.trains)
        everything = np.ones((len(self.trains), len(scorers[0].dataset.names)), bool)
        tasks = zip(scorers, self.trains, self._tests, everything if masks is None else masks, strict=True)
        return scorers[0].objective.map(_trial, tasks)

    def _scores(
        self, scorer: ModelScorer, trials: Iterable[Trial]
    ) -> tuple[Float[np.ndarray, " scores"], Float[np.ndarray, " blocks"] | None]:
        """If there is a single score, also that without each block of the test rows."""
        if len(self.trains) > 1 and not self.folds.is_pooled:
            return scorer.scores(trials, pooled=False), None
        trials, blocks = list(trials), jackknife_blocks(self._units[np.concatenate(self._tests)])
        scores, jackknife = scorer.scores(trials, self.folds.is_pooled), np.full(len(blocks), np.nan)
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # the rest may lack a class
            jackknife = scorer.partial_scores(trials, blocks)
        return scores, jackknife

    def _boosting_scores(self, whole: list[Trial]) -> Float[np.ndarray, " scores"] | None:
        """Of the boosted trees within the models of all features."""
        scorer = self.procedure.scorer
        trials = [each._replace(model=scorer.objective.boosting_within(each.model)) for each in whole]
        return (
            self._scores(scorer, trials)[0]
            if trials and all(each.model is not None for each in trials)
            else None
        )

    def _auroc_scores(self, trials: list[Trial]) -> Float[np.ndarray, " scores"] | None:
        """A calibrated model seldom predicts a rare class, so balanced accuracy alone may hide its skill."""
        scorer = self.procedure.scorer
        if scorer.scoring != "balanced_accuracy" or not all(
            hasattr(each.model, "predict_proba") for each in trials
        ):
            return None
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # a fold may lack a class
            scores = replace(scorer, given_scoring="roc_auc").scores(trials, self.folds.is_pooled)
            return scores if np.isfinite(scores).all() else None
        return None

    def _of_a_forecast(self) -> dict[str, Any]:
        dataset, scorer, pairs = self.procedure.dataset, self.procedure.scorer, self.folds.explicit
        if dataset.time is None or not self.folds.in_time_order or self.folds.is_pooled:
            return {}
        fields: dict[str, Any] = {"fold_times": fold_times(dataset, pairs)}
        target = dataset.target
        needs_more = scorer.scoring not in NAMES or metric_of(scorer.scoring) in OF_CONFIDENCE
        if target.task == SURVIVAL or callable(scorer.given_scoring) or (target.classes and needs_more):
            return fields
        trials, description = naive_forecast(dataset, pairs, self._gap)
        return fields | {"naive_scores": scorer.scores(trials, pooled=False), "naive_forecast": description}

    def _n_trials(self, predictions: pd.DataFrame) -> float | None:
        scorer, (rows, first) = self.procedure.scorer, np.unique(np.sort(self.folds.tested), True)
        tested = scorer.dataset.target.take(rows)
        missed = tested.strata > 0  # with no predicted classes, these show how alike a unit's rows are
        if tested.classes and "prediction" in predictions:
            missed = (predictions.prediction != predictions.target).to_numpy()[first]
        return n_trials(scorer.scoring, scorer.positive, tested, self._units[rows], missed)

    def _tail_loss(self, trials: list[Trial], mask: Mask) -> float:
        """One hold-out sees little of a tail, so its training rows are predicted too, a fifth at a time."""
        scorer, tested = self.procedure.scorer, np.unique(self.folds.tested)
        if (
            scorer.dataset.target.task != REGRESSION
            or callable(scorer.given_scoring)
            or len(tested) > ROWS_OF_A_TAIL
        ):
            return 0.0
        rows, train = self.folds.explicit[0][0], self.trains[0]
        is_extended = len(trials) == 1 and train.n_rows <= ROWS_OF_A_TAIL
        parts = fifths(train.target, train.units, self.folds.seed) if is_extended else []
        # A user's model or score may refuse those rows.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            more = [scorer.trial(train.take(own), rows[other], mask) for own, other in parts]
            return tail_loss(scorer, trials + more, tested, self._units)
        return 0.0

    def _predictions(self, trials: list[Trial]) -> pd.DataFrame:
        tested = self.procedure.dataset.take(rows := np.concatenate(self._tests))
        frame = truth_frame(tested.target, tested.target_names)
        frame.insert(0, "fold", np.repeat(range(len(trials)), list(map(len, self._tests))))
        # A user's scorer may serve a model that predicts nothing.
        if all(hasattr(each.model, "predict") for each in trials):
            answers = (
                prediction_frame(model, X, tested.target.classes, tested.target_names, self.times)
                for model, X, _ in trials
            )
            frame = frame.join(pd.concat(answers, ignore_index=True))
        return frame.set_axis(tested.labels).iloc[np.argsort(rows, kind="stable")]

    def by_size(self, scorer: ModelScorer, report: Assessment) -> pd.DataFrame:
        """`report` is that of this scorer's model."""
        subsets = subsets_by_size(self._choices, self._space, scorer.objective.takes_table_as_given)
        return self._curve(scorer, report, subsets, len(report.feature_names)).rename_axis("n_features")

    def by_cost(self, report: Assessment) -> pd.DataFrame | None:
        if (costs := self._space.costs) is None:
            return None
        curve = self._curve(self.procedure.scorer, report, subsets_by_cost(self._choices), costs.total)
        return curve.rename_axis("cost")

    def _curve(
        self, scorer: ModelScorer, report: Assessment, subsets: Iterable[tuple[float, Masks]], whole: float
    ) -> pd.DataFrame:
        """`whole` is the size or the cost of all features."""
        rows = {}
        for limit, masks in subsets:
            # A user's model may not take a subset that is smaller than the selector's.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):
                scores, jackknife = self._scores(scorer, self._trials(scorer, masks))
                rows[limit] = scores.mean(), *report.sampling.interval(scores, jackknife)
        rows.setdefault(whole, (report.all_features_score, *report.all_features_interval))
        frame = pd.DataFrame.from_dict(rows, "index", columns=["test_score", "low", "high"])
        return frame.dropna(subset="test_score").sort_index()


def default_times(procedure: Procedure) -> list[float]:
    """For a report on survival: the median time, to two digits, if the model has risks."""
    target, scorer = procedure.dataset.target, procedure.scorer
    if target.events is None or not gives_risks(scorer.model(procedure.dataset)):
        return []
    return [float(np.clip(float(f"{np.median(target.values):.2g}"), 0, max(0, target.values.max())))]


def _trial(task: tuple) -> Trial:
    return ModelScorer.trial(*task)


def _positive_label(scorer: ModelScorer) -> Label:
    """Of two classes, a score of the confidence is the same for either."""
    classes = scorer.dataset.target.classes
    is_of_one = scorer.scoring in OF_POSITIVES + OF_CONFIDENCE * (len(classes) > 2)
    return classes[scorer.positive] if is_of_one and scorer.positive is not None else None


def _overlap(folds: Folds) -> float:
    """The share of its training rows that a fold has in common with another, in the mean over all pairs."""
    trains = [train for train, _ in folds.explicit]
    sizes = np.array(list(map(len, trains)))
    shares = np.bincount(np.concatenate(trains), np.repeat(sizes**-0.5, sizes))
    return float((shares @ shares / len(sizes) - 1) / max(1, len(sizes) - 1))
