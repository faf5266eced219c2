"""What a subset is worth on rows that its search never saw."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.stats import rankdata
from sklearn import metrics
from sklearn.base import clone

from jaxfs.data.features import column_names
from jaxfs.data.splits import Fold
from jaxfs.filters import fisher_score
from jaxfs.objectives import KNN
from jaxfs.objectives.scorers import confidence_by_class, resolve_scorer
from jaxfs.objectives.wrapper import seeded
from jaxfs.studies.models import Model
from jaxfs.studies.tables import Dataset

Mask = Bool[np.ndarray, " d"]


@dataclass(frozen=True, eq=False)
class Exam:
    """One split of a table. Everything is fitted on its training rows, and encoded once for all subsets."""

    table: Dataset
    fold: Fold
    objective: Any  # the study's, which lends its score and its k-NN
    seed: int

    def fit(self, model: Model, mask: Mask, **options: Any) -> Any:
        train = self.fold[0]
        estimator = clone(self._knn[-1]) if model.estimator is None else seeded(model.estimator, self.seed)
        return estimator.fit(self._columns(model, mask, 0), self.table.target.y[train], **options)

    def measure(self, model: Model, mask: Mask, fitted: Any) -> dict[str, Any]:
        target, X = self.table.target, self._columns(model, mask, 1)
        y = target.y[self.fold[1]]
        predicted = fitted.predict(X)
        if target.classes:
            positions = pd.Index(target.labels).get_indexer(predicted)
            has_confidence = hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function")
            confidence = confidence_by_class(fitted, X, target.labels) if has_confidence else None
            truth, n_classes = target.values[self.fold[1]], len(target.classes)
            scores = class_measures(truth, positions, confidence, n_classes, self.table.positive)
        else:
            scores = {
                "r2": metrics.r2_score(y, predicted),
                "rmse": metrics.root_mean_squared_error(y, predicted),
                "mae": metrics.mean_absolute_error(y, predicted),
            }
        scoring, scorer = self._scorer
        score = (
            scores[scoring] if scoring in {"accuracy", "balanced_accuracy", "r2"} else scorer(fitted, X, y)
        )
        return {
            f"test_{name}": value for name, value in (scores | {"score": score, "scoring": scoring}).items()
        }

    def fisher_score(self, mask: Mask) -> float:
        return float(self._fisher_scores[mask].mean()) if mask.any() else np.nan

    @cached_property
    def _fisher_scores(self) -> Float[np.ndarray, " d"]:
        test, target = self.fold[1], self.table.target
        if not target.classes or len(np.unique(target.values[test])) < 2:
            return np.full(self.table.X.shape[1], np.nan)
        return fisher_score(self.table.X.iloc[test], target.values[test])

    @cached_property
    def _scorer(self) -> tuple[str, Any]:
        target, positive = self.table.target, self.table.positive
        scoring = self.table.scoring or getattr(self.objective, "scoring", None)
        return resolve_scorer(scoring, None if positive is None else target.classes[positive], target)

    @cached_property
    def _knn(self) -> Any:
        knn, names = self.objective if isinstance(self.objective, KNN) else KNN(), column_names(self.table.X)
        return knn.model(self.table.target.task, names, np.ones(len(names), dtype=bool))

    @cached_property
    def _embedded(self) -> list[Any]:
        embedding = self._knn[0].fit(self.table.X.iloc[self.fold[0]])
        return [embedding.transform(self.table.X.iloc[rows]) for rows in self.fold]

    def _columns(self, model: Model, mask: Mask, side: int) -> Any:
        if model.takes_raw:
            return self.table.X.iloc[self.fold[side], mask]
        return self._embedded[side][:, mask[self._knn[0].feature_of_column_]]


def class_measures(
    truth: Int[np.ndarray, " n"],
    predicted: Int[np.ndarray, " n"],
    confidence: Float[np.ndarray, "n classes"] | None,
    n_classes: int,
    positive: int | None,
) -> dict[str, float]:
    """Of the `positive` class against the rest, or else the mean over the classes that the rows hold.

    scikit-learn's metrics give the same, but check their input for longer than a search takes to run.
    """
    member, chosen = (labels[:, None] == np.arange(n_classes) for labels in (truth, predicted))
    n_in, n_out = member.sum(axis=0), (~member).sum(axis=0)
    focus = n_in > 0 if positive is None else [positive]
    ranks = np.full(member.shape, np.nan) if confidence is None else rankdata(confidence, axis=0)
    with np.errstate(invalid="ignore"):
        recall, specificity = (member & chosen).sum(axis=0) / n_in, (~member & ~chosen).sum(axis=0) / n_out
        auroc = ((ranks * member).sum(axis=0) - n_in * (n_in + 1) / 2) / (
            n_in * n_out
        )  # Mann and Whitney's U
    return {
        "accuracy": np.mean(truth == predicted),
        "balanced_accuracy": recall[n_in > 0].mean(),
        "sensitivity": recall[focus].mean(),
        "specificity": specificity[focus].mean(),
        "auroc": auroc[focus].mean(),
    }
