"""`assess`: a selector's score on rows that it never saw, by nested cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from jaxfs._checks import Seed, resolve_seed
from jaxfs.data.features import as_frame, column_names
from jaxfs.data.splits import draw_splits, explicit_folds
from jaxfs.data.target import encode_groups
from jaxfs.objectives import as_objective
from jaxfs.objectives.examiner import Examiner
from jaxfs.objectives.scorers import Scorer
from jaxfs.selector import FeatureSelector, fit_on_rows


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
        return f"{outcome} {abs(gain):.3g} {'below' if gain < 0 else 'above'} all features{doubt}."

    def __repr__(self) -> str:
        rows = {
            "selected features": _with_spread(self.test_score, self.test_score_std),
            "all features": _with_spread(self.all_features_score, self.all_features_score_std),
            "features kept": f"{self.masks.sum(axis=1).mean():.1f} of {len(self.feature_names)}",
        }
        if len(self.masks) > 1:
            rows["stability"] = f"{self.stability:.2f} (1: every fold chose the same; 0: chance)"
        if self.search_score is not None:
            rows["search score"] = f"{self.search_score:.4g} (on rows that guided the search, so too high)"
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
        if not hasattr(selector, "get_support") and not hasattr(selector, "get_feature_names_out"):
            raise ValueError(f"assess takes a selector, such as jaxfs.FeatureSelector(), not {selector!r}.")
        self._selector, self._X, self._names = clone(selector), X, column_names(as_frame(X))
        search = _search_within(self._selector)
        objective = as_objective(search.objective if search is not None else None)
        self._examiner = Examiner(objective, X, y, final_estimator, scoring)
        target = self._examiner.target
        if search is not None:
            search.objective = _for_outer_folds(objective, target.task)
        self._groups = encode_groups(groups, len(target.values))
        self._splits = draw_splits(cv, target, self._groups, resolve_seed(random_state))
        self._folds = explicit_folds(self._splits, self._groups)
        self._pooled = self._splits.leave_one_out or all(len(test) == 1 for _, test in self._folds)
        self._examiner.check_folds(self._folds, self._pooled)

    def assess(self) -> Assessment:
        examiner, folds = self._examiner, self._folds
        everything = np.ones((len(folds), len(self._names)), dtype=bool)
        all_features_scores = examiner.scores(folds, everything, self._pooled)
        masks, search_scores = [], []
        for train, _ in folds:
            fitted = fit_on_rows(clone(self._selector), self._X, examiner.y, self._groups, train)
            masks.append(_support(fitted, self._names))
            search_scores.append(getattr(fitted, "search_score_", None))
        return Assessment(
            examiner.scores(folds, np.array(masks), self._pooled),
            all_features_scores,
            None if None in search_scores else np.array(search_scores),
            np.array(masks),
            self._names,
            examiner.scoring,
            self._splits.description,
        )


def _search_within(selector: Any) -> FeatureSelector | None:
    parts = [selector, *selector.get_params().values()]
    return next((part for part in parts if isinstance(part, FeatureSelector)), None)


def _for_outer_folds(objective: Any, task: str) -> Any:
    """The objective with its task settled, since a fold might be taken for another task than the table."""
    inner_cv = getattr(objective, "cv", None)
    if isinstance(inner_cv, list | tuple | PredefinedSplit):
        raise ValueError(
            "The objective's cv names fixed rows, which mean nothing inside an outer fold. "
            "Give it a number of folds or a splitter, and pass the fixed splits as assess's cv."
        )
    return objective.set_params(task=task) if hasattr(objective, "task") else objective


def _support(selector: Any, names: tuple[str, ...]) -> Bool[np.ndarray, " d"]:
    if hasattr(selector, "get_support"):
        return selector.get_support()
    chosen = selector.get_feature_names_out(getattr(selector, "feature_names_in_", names))
    if not np.isin(chosen, names).all():
        raise ValueError(f"assess takes a selector, but {type(selector).__name__} makes new columns.")
    return np.isin(names, chosen)


def _deviation(scores: np.ndarray) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan


def _with_spread(mean: float, deviation: float) -> str:
    return f"{mean:.4g}" + ("" if np.isnan(deviation) else f" ± {deviation:.2g}")
