"""The named scores as scikit-learn scorers, for models fitted on the host."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor

from jaxfs.core.checks import unknown_name
from jaxfs.data.target import CLASSIFICATION, REGRESSION, Target
from jaxfs.objectives.scoring import METRICS, NAMES, metric_of, positive_class, scoring_name, task_for

Scorer = Callable[[Any, Any, Any], float]  # (fitted model, X, y) -> score

_RANKING = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
_ABOUT_A_CLASS = ("precision", "recall", "specificity", "f1", "neg_brier_score", *_RANKING)


def resolve_scorer(scoring: str | Scorer | None, pos_label: Any, target: Target) -> tuple[str, Scorer]:
    """The name and scorer for any of jaxfs's names, any of scikit-learn's, or a function."""
    if callable(scoring):
        return getattr(scoring, "__name__", None) or repr(scoring), scoring
    name = scoring_name(scoring, target.task)
    if name not in NAMES and name not in metrics.get_scorer_names():
        raise unknown_name("scoring", name, [*NAMES, *metrics.get_scorer_names()])
    if name in NAMES and metric_of(name) not in METRICS[target.task]:
        raise ValueError(f"scoring={name!r} is not for {target.task}.")
    if name in NAMES and metric_of(name) in _ABOUT_A_CLASS:
        positive = positive_class(name, pos_label, target.classes)
        focus = list(range(len(target.classes))) if positive is None else [positive]
        return name, _AgainstRest(metric_of(name), tuple(target.labels[focus]))
    return name, metrics.get_scorer(name)


def task_of(task: str, *clues: Any) -> str:
    """`task`, or if that is "auto", what the first telling estimator or name of a score implies."""
    for clue in clues:
        if task != "auto":
            break
        if isinstance(clue, str) and clue in NAMES:
            task = task_for(clue, task)
        elif hasattr(clue, "__sklearn_tags__"):
            task = CLASSIFICATION if is_classifier(clue) else REGRESSION if is_regressor(clue) else task
    return task


@dataclass(frozen=True)
class _AgainstRest:
    """A score of each class in `focus` against the rest, averaged as the k-NN evaluator averages it."""

    metric: str
    focus: tuple[Any, ...]

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        members = np.asarray(y)[:, None] == np.array(self.focus)
        if self.metric == "neg_brier_score":
            if not hasattr(model, "predict_proba"):
                raise ValueError(f"The Brier score needs predict_proba, which {type(model).__name__} lacks.")
            return -((confidence_by_class(model, X, self.focus) - members) ** 2).sum(axis=1).mean()
        if self.metric in _RANKING:
            confidence = confidence_by_class(model, X, self.focus)
            present = np.flatnonzero(members.any(axis=0))
            return _mean([_RANKING[self.metric](members[:, c], confidence[:, c]) for c in present])
        chosen = np.asarray(model.predict(X))[:, None] == np.array(self.focus)
        seen = np.flatnonzero((members | chosen).any(axis=0) | (len(self.focus) == 1))
        return _mean([self._of_decisions(members[:, c], chosen[:, c]) for c in seen])

    def _of_decisions(self, member: Bool[np.ndarray, " n"], chosen: Bool[np.ndarray, " n"]) -> float:
        if self.metric == "specificity":
            return metrics.recall_score(~member, ~chosen, zero_division=0)
        return getattr(metrics, f"{self.metric}_score")(member, chosen, zero_division=0)


def confidence_by_class(model: Any, X: Any, labels: Iterable[Any]) -> Float[np.ndarray, "n labels"]:
    """Probabilities, or else margins. A class that the model never saw gets 0."""
    values = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)
    values = np.stack([-values, values], axis=1) if values.ndim == 1 else values
    known = dict(zip(model.classes_, values.T, strict=True))
    return np.stack([known.get(label, np.zeros(len(values))) for label in labels], axis=1)


def _mean(scores: list[float]) -> float:
    return float(np.mean(scores)) if scores else 0.0
