"""`assess`: a selector's score on rows that it never saw, by nested cross-validation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.data.splits import draw_splits, explicit_folds, is_pooled
from jaxfs.objectives.scorers import Scorer
from jaxfs.selection.resampling import Refitter

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Scores follow scikit-learn: higher is better. The arrays have one entry for each outer fold.

    Under leave-one-out, predictions are pooled into a single score.
    """

    test_scores: Float[np.ndarray, " scores"]
    all_features_scores: Float[np.ndarray, " scores"]
    search_scores: Float[np.ndarray, " folds"] | None  # by the objective's score; None if there is no search
    masks: Bool[np.ndarray, "folds d"]
    feature_names: tuple[str, ...]
    scoring: str
    validation: str
    search_scoring: str | None = None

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
        """Whether selection helped, in a sentence."""
        gains = self.test_scores - self.all_features_scores
        gain, noise = gains.mean(), _deviation(gains) / np.sqrt(len(gains))
        if abs(gain) < 1e-12:
            return "Selection did not help the score: all features do just as well."
        outcome = "Selection did not help: it scores" if gain < 0 else "Selection scores"
        doubt = ", which is within the noise between folds" if abs(gain) < 2 * noise else ""
        if len(gains) == 1:
            doubt = ", but a single score cannot tell that from noise"
        return f"{outcome} {abs(gain):.3g} {'below' if gain < 0 else 'above'} all features{doubt}."

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """The share of outer folds that chose each feature."""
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
        lines = [f"  {label:<19}{value}" for label, value in rows.items()]
        return "\n".join([f"On unseen rows, {self.scoring} by {self.validation}:", *lines, self.verdict])


def assess(
    selector: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    scoring: str | Scorer | None = None,
    final_estimator: Any = None,
    random_state: Seed = 0,
) -> Assessment:
    """Redo the whole selection inside each outer fold, and score it on that fold's test rows.

    Parameters
    ----------
    selector : estimator
        A `FeatureSelector`, or any scikit-learn selector. It is cloned, and so stays unfitted.
    groups : array, optional
        Rows that share a value stay on one side of every split, outer and inner.
    cv : int, float, "loo", splitter or iterable of (train, test)
        The outer splits.
    scoring : str or scorer, optional
        By default the objective's.
    final_estimator : estimator, optional
        The model to fit on the chosen columns. By default the objective's, or else 5-NN.
    random_state : int, optional
        Seeds the outer splits. The selector keeps its own seed.
    """
    return OuterFolds(selector, X, y, groups, cv, scoring, final_estimator, random_state).assess()


class OuterFolds:
    """An assessment, checked and ready to run."""

    def __init__(
        self,
        selector: Any,
        X: Any,
        y: Any,
        groups: Any = None,
        cv: Any = 5,
        scoring: str | Scorer | None = None,
        final_estimator: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self._refitter = refitter = Refitter(selector, X, y, groups, final_estimator, scoring)
        seed = resolve_seed(random_state)
        try:
            self._splits = draw_splits(cv, refitter.examiner.target, refitter.groups, seed)
        except ValueError as error:
            raise ValueError(f"The outer folds: {error}") from error
        self._folds = explicit_folds(self._splits, refitter.groups)
        refitter.examiner.check_folds(self._folds, is_pooled(self._splits))
        refitter.check(min((train for train, _ in self._folds), key=len))

    def assess(self) -> Assessment:
        examiner, folds, pooled = self._refitter.examiner, self._folds, is_pooled(self._splits)
        everything = np.ones((len(folds), len(examiner.names)), dtype=bool)
        all_features_scores = examiner.scores(folds, everything, pooled)
        masks, searches = zip(*(self._refitter.choose(train) for train, _ in folds), strict=True)
        search_scores = [search and search.search_score for search in searches]
        return Assessment(
            examiner.scores(folds, masks, pooled),
            all_features_scores,
            None if None in search_scores else np.array(search_scores),
            np.array(masks),
            examiner.names,
            examiner.scoring,
            self._splits.description,
            searches[0] and searches[0].scoring,
        )


def _deviation(scores: np.ndarray) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan


def _with_spread(mean: float, deviation: float) -> str:
    return f"{mean:.4g}" + ("" if np.isnan(deviation) else f" ± {deviation:.2g}")
