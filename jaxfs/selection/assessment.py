"""`assess`: a selector's score on rows that it never saw, by nested cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import stats

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.data.aliases import CV, Estimator, TableLike, TargetLike
from jaxfs.data.leaks import warn_of_leaks
from jaxfs.data.rows import weighted_sample
from jaxfs.data.splits import draw_splits, explicit_folds, is_pooled
from jaxfs.objectives.scorers import Scorer
from jaxfs.selection.resampling import Choice, Resampler, finished

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Scores follow scikit-learn: higher is better. The arrays have one entry for each outer fold.

    Under leave-one-out, predictions are pooled into a single score.

    Attributes
    ----------
    test_scores : float array
        Of the model on the chosen features, on each fold's test rows.
    all_features_scores : float array
        The same with no selection.
    search_scores : float array or None
        What each fold's search scored on its own rows. None if the selector has no search.
    masks : bool[folds, D]
        What each fold chose.
    feature_names : tuple of str
        Of all the columns.
    scoring, search_scoring : str
        The names of the score on test rows, and of the search's.
    validation : str
        The outer splits, in words.
    model : str
        What was fitted on the chosen columns: "5-NN" unless the objective or `final_estimator` has another.
    fallback : str or None
        The algorithm that the searches ran in place of "auto".
    test_ratio : float or None
        Test rows over training rows, in the mean over the outer folds.
    warnings : tuple of str
        Reasons to doubt the scores: repeated rows, or rows in time order.

    Examples
    --------
    >>> import jaxfs
    >>> from sklearn.feature_selection import SelectKBest
    >>> report = jaxfs.assess(SelectKBest(k=2), *jaxfs.read_table("iris"))
    >>> report.model, report.stability
    ('5-NN', 1.0)
    """

    test_scores: Float[np.ndarray, " scores"]
    all_features_scores: Float[np.ndarray, " scores"]
    search_scores: Float[np.ndarray, " folds"] | None
    masks: Bool[np.ndarray, "folds d"]
    feature_names: tuple[str, ...]
    scoring: str
    validation: str
    search_scoring: str | None = None
    model: str | None = None
    fallback: str | None = None
    test_ratio: float | None = None
    warnings: tuple[str, ...] = ()

    @property
    def test_score(self) -> float:
        """What to expect, on new rows, of a model on the features that this selector picks."""
        return float(self.test_scores.mean())

    @property
    def test_score_std(self) -> float:
        return _deviation(self.test_scores)

    @property
    def all_features_score(self) -> float:
        return float(self.all_features_scores.mean())

    @property
    def all_features_score_std(self) -> float:
        return _deviation(self.all_features_scores)

    @property
    def search_score(self) -> float | None:
        """What the searches scored on the rows that guided them. It is no estimate of accuracy."""
        return None if self.search_scores is None else float(self.search_scores.mean())

    @property
    def selection_frequency(self) -> pd.Series:
        """The share of outer folds that chose each feature."""
        return pd.Series(self.masks.mean(axis=0), index=self.feature_names, name="selection_frequency")

    @property
    def stability(self) -> float:
        """The index of Nogueira, Sechidis and Brown (2018): 1 if all folds agree, about 0 by chance."""
        if len(self.masks) < 2:
            return np.nan
        variance, share = self.masks.var(axis=0, ddof=1).mean(), self.masks.mean()
        return float(1 - variance / (share * (1 - share))) if variance else 1.0

    @property
    def verdict(self) -> str:
        """Whether selection helped, in a sentence.

        Folds share training rows, so their gains are not independent. The t-test, at 0.05, has the corrected
        variance of Nadeau and Bengio (2003): s² (1 / folds + test rows / training rows).
        """
        gains = self.test_scores - self.all_features_scores
        gain, n_folds = gains.mean(), len(gains)
        if np.isnan(gain):
            return "The score is undefined on some folds, so nothing can be said of the selection."
        ratio = self.test_ratio or 1 / max(1, n_folds - 1)
        margin = stats.t.ppf(0.975, n_folds - 1) * _deviation(gains) * np.sqrt(1 / n_folds + ratio)
        if abs(gain) < 1e-12:
            return "Selection did not help the score: all features do just as well."
        outcome = "Selection did not help: it scores" if gain < 0 else "Selection scores"
        doubt = ", which is within the noise between folds" if abs(gain) < margin else ""
        if n_folds == 1:
            doubt = ", but a single score cannot tell that from noise"
        return f"{outcome} {abs(gain):.3g} {'below' if gain < 0 else 'above'} all features{doubt}."

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """The share of outer folds that chose each feature.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure. They are returned.
        """
        from jaxfs.reports import plots

        return plots.frequency(self.selection_frequency, "outer folds", ax)

    def __repr__(self) -> str:
        rows = {
            "selected features": _with_spread(self.test_score, self.test_score_std),
            "all features": _with_spread(self.all_features_score, self.all_features_score_std),
            "features kept": f"{self.masks.sum(axis=1).mean():.1f} of {len(self.feature_names)}",
        }
        if len(self.masks) > 1:
            rows["stability"] = f"{self.stability:.2f} (1: every fold chose the same; 0: chance)"
        if self.search_score is not None:
            rows["search score"] = (
                f"{self.search_score:.4g} ({self.search_scoring} on rows that guided the search, so too high)"
            )
        if self.fallback:
            rows["search"] = f"{self.fallback}, in place of auto"
        lines = [f"  {label:<19}{value}" for label, value in rows.items()]
        score = f"{self.scoring} of {self.model}" if self.model else self.scoring
        doubts = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([f"On unseen rows, {score} by {self.validation}:", *lines, self.verdict, *doubts])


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
    random_state: Seed = 0,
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
    random_state : int, default=0
        Seeds the outer splits. The selector keeps its own seed.

    Returns
    -------
    Assessment
        The scores with and without selection, and what each fold chose.

    Examples
    --------
    >>> import jaxfs
    >>> report = jaxfs.assess(jaxfs.FeatureSelector(random_state=0), *jaxfs.read_table("iris"))
    >>> report.test_score > 0.9, report.masks.shape
    (True, (5, 4))
    """
    return OuterFolds(
        selector, X, y, groups, sample_weight, cv, scoring, final_estimator, random_state
    ).assess()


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
    ) -> None:
        sample, cv = weighted_sample(X, y, groups, sample_weight, cv)
        self.resampler = resampler = Resampler(selector, *sample, final_estimator, scoring)
        seed = resolve_seed(random_state)
        try:
            self._splits = draw_splits(cv, resampler.scorer.target, resampler.groups, seed)
        except ValueError as error:
            raise ValueError(f"The outer folds: {error}") from error
        self._folds = explicit_folds(self._splits, resampler.groups)
        self.row_sets = [train for train, _ in self._folds]
        resampler.scorer.check_folds(self._folds, is_pooled(self._splits))
        self._warnings = warn_of_leaks(sample.X, resampler.scorer.target, resampler.groups, self._splits)
        resampler.check(min(self.row_sets, key=len))

    def assess(self, choices: Iterable[Choice] | None = None) -> Assessment:
        """`choices` are those of `row_sets`, if they are part of a larger batch."""
        scorer, folds, pooled = self.resampler.scorer, self._folds, is_pooled(self._splits)
        all_features_scores = scorer.scores(folds, np.ones((len(folds), len(scorer.names)), bool), pooled)
        if np.isnan(all_features_scores).all():
            raise ValueError(f"The score {scorer.scoring} is undefined (NaN) on every outer fold.")
        masks, searches = zip(*finished(choices or self.resampler.select(self.row_sets)), strict=True)
        search_scores = [search and search.search_score for search in searches]
        return Assessment(
            scorer.scores(folds, masks, pooled),
            all_features_scores,
            None if None in search_scores else np.array(search_scores),
            np.array(masks),
            scorer.names,
            scorer.scoring,
            self._splits.description,
            searches[0] and searches[0].scoring,
            scorer.model_name,
            searches[0] and searches[0].fallback,
            float(np.mean([len(test) / len(train) for train, test in folds])),
            self._warnings,
        )


def _deviation(scores: np.ndarray) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan


def _with_spread(mean: float, deviation: float) -> str:
    return f"{mean:.4g}" + (
        "" if np.isnan(deviation) else f" (standard deviation over folds {deviation:.2g})"
    )
