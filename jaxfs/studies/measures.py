"""The test scores of a subset, on rows that its search never saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.pipeline import Pipeline

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Estimator, TableLike
from jaxfs.data.folds import Fold
from jaxfs.filters import fisher_score
from jaxfs.objectives.base import Objective
from jaxfs.objectives.conventions import predict, taking_labels
from jaxfs.objectives.fitting import seeded
from jaxfs.objectives.metrics import confidence_scores, count_decisions, count_levels, decision_scores
from jaxfs.objectives.narrowing import narrowed
from jaxfs.objectives.registry import OBJECTIVES
from jaxfs.objectives.scorers import Scorer, confidence_by_class, resolve_scorer
from jaxfs.objectives.scoring import ALIASES, CONCORDANCE
from jaxfs.studies.models import Model
from jaxfs.studies.tables import StudyTable

_CLASS_MEASURES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auroc")
_REGRESSION_MEASURES = {"r2": r2_score, "rmse": root_mean_squared_error, "mae": mean_absolute_error}


@dataclass(frozen=True, eq=False)
class TestScorer:
    """One split of a table. Everything is fitted on its training rows, and encoded once for all subsets."""

    table: StudyTable
    fold: Fold
    objective: Objective  # the study's, which supplies its score and its k-NN
    seed: int

    def fit(
        self, model: Model, mask: Mask, n_neighbors: int | None = None, /, **options: object
    ) -> Estimator:
        """`n_neighbors` is what the search picked with the mask."""
        estimator = clone(self._knn[-1]) if model.estimator is None else seeded(model.estimator, self.seed)
        if model.estimator is None:
            self.table.dataset.target.check_uncensored("The model knn")
            estimator.n_neighbors = n_neighbors or estimator.n_neighbors
        if isinstance(estimator, Objective):
            estimator = estimator.model(self.table.dataset.target.task, self.table.dataset.names, mask)
        elif model.takes_raw:
            estimator = narrowed(estimator, self.table.dataset.names, mask)
        y = self.table.dataset.target.y[self.fold[0]]
        return taking_labels(estimator, y).fit(self._columns(model, mask, 0), y, **options)

    def measure(self, model: Model, mask: Mask, fitted: Estimator) -> dict[str, object]:
        target, X = self.table.dataset.target, self._columns(model, mask, 1)
        y, predicted = target.y[self.fold[1]], predict(fitted, X)
        if target.classes:
            positions = pd.Index(target.labels).get_indexer(predicted)
            has_confidence = hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function")
            confidence = confidence_by_class(fitted, X, target.labels) if has_confidence else None
            truth, n_classes = target.values[self.fold[1]], len(target.classes)
            scores = class_measures(truth, positions, confidence, n_classes, self.table.positive)
        elif target.is_multilabel:
            scores = {}
        elif target.events is not None:
            scores = {CONCORDANCE: resolve_scorer(CONCORDANCE, None, target)[1](fitted, X, y)}
        else:
            scores = {name: measure(y, predicted) for name, measure in _REGRESSION_MEASURES.items()}
        scoring, scorer = self._scorer
        is_known = scoring in scores.keys() & {"accuracy", "balanced_accuracy", "r2", CONCORDANCE}
        chosen = {"score": scores[scoring] if is_known else scorer(fitted, X, y), "scoring": scoring}
        return {f"test_{name}": value for name, value in (scores | chosen).items()}

    def fisher_score(self, mask: Mask) -> float:
        return float(self._fisher_scores[mask].mean()) if mask.any() else np.nan

    @cached_property
    def _fisher_scores(self) -> Float[np.ndarray, " d"]:
        X, classes = self.table.dataset.X, self.table.dataset.target.strata[self.fold[1]]
        return fisher_score(X.iloc[self.fold[1]], classes) if np.ptp(classes) else np.full(X.shape[1], np.nan)

    @cached_property
    def _scorer(self) -> tuple[str, Scorer]:
        target, positive = self.table.dataset.target, self.table.positive
        scoring = self.table.scoring or self.objective.scoring
        label = None if positive is None or callable(scoring) else target.classes[positive]
        return resolve_scorer(scoring, label, target)

    @property
    def _knn_objective(self) -> Objective:
        return (
            self.objective
            if isinstance(self.objective, OBJECTIVES["knn"])
            else OBJECTIVES["knn"](clip_outliers=False)
        )

    @cached_property
    def _knn(self) -> Pipeline:
        dataset = self.table.dataset
        return self._knn_objective.model(dataset.target.task, dataset.names, dataset.mask)

    @cached_property
    def _embedded(self) -> list[TableLike]:
        train, test = map(self.table.for_objective(self._knn_objective).take, self.fold)
        return [self._knn[0].fit_transform(train), self._knn[0].transform(test)]

    def _columns(self, model: Model, mask: Mask, side: int) -> TableLike:
        if model.takes_raw:
            return self.table.dataset.X.iloc[self.fold[side], mask]
        return self._embedded[side][:, mask[self._knn[0].feature_of_column_]]


def class_measures(
    truth: Int[np.ndarray, " n"],
    predicted: Int[np.ndarray, " n"],
    confidence: Float[np.ndarray, "n classes"] | None,
    n_classes: int,
    positive: int | None,
) -> dict[str, float]:
    """Of the `positive` class against the rest, or else the mean over the classes that the rows hold.

    A measure that is undefined is NaN. scikit-learn's metrics give the same, but check their input for
    longer than a search takes to run.
    """
    member, chosen = (labels[:, None] == np.arange(n_classes) for labels in (truth, predicted))
    focus = member.any(axis=0) if positive is None else np.arange(n_classes) == positive
    scores = decision_scores(count_decisions(member, chosen), len(truth), focus, np.nan)
    if confidence is not None and not np.isnan(confidence[:, focus]).any():
        scores |= confidence_scores(count_levels(member, np.nan_to_num(confidence)), focus, np.nan)
    return {name: float(scores.get(ALIASES.get(name, name), np.nan)) for name in _CLASS_MEASURES}
