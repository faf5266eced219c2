"""The named scores as scikit-learn scorers, for models fitted on the host."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import assert_all_finite, gen_batches

from jaxfs.core.checks import unknown_name
from jaxfs.data.aliases import Estimator, Label, TableLike, TargetLike
from jaxfs.data.target import CLASSIFICATION, REGRESSION, SURVIVAL, Target
from jaxfs.objectives.conventions import layers, predict
from jaxfs.objectives.metrics import (
    Survivors,
    concordant_pairs,
    confidence_scores,
    count_decisions,
    count_levels,
    decision_scores,
    label_scores,
)
from jaxfs.objectives.scoring import (
    BRIER,
    INTEGRATED_BRIER,
    LOG_LOSS,
    METRICS,
    NAMES,
    OF_CONFIDENCE,
    OF_DECISIONS,
    UNO,
    metric_of,
    positive_class,
    scoring_name,
    task_for,
)
from jaxfs.objectives.survival import brier_weights, risks_at, uno_weights

Scorer = Callable[..., float]  # of (model, X, y), and maybe of sample_weight

# scikit-learn's other scores of one class. Its likelihood ratios are the positive one and the negative one.
_OF_TWO_CLASSES: dict[str, Callable[..., float]] = {
    "jaccard": metrics.jaccard_score,
    "positive_likelihood_ratio": lambda *y, **options: metrics.class_likelihood_ratios(*y, **options)[0],
    "neg_negative_likelihood_ratio": lambda *y, **options: -metrics.class_likelihood_ratios(*y, **options)[1],
}


def resolve_scorer(scoring: str | Scorer | None, pos_label: Label, target: Target) -> tuple[str, Scorer]:
    """The name and scorer for any of jaxfs's names, any of scikit-learn's, or a function."""
    positive = positive_class("recall", pos_label, target.classes) if target.classes else None
    if callable(scoring):
        _check_function(scoring)
        _check_positive_class(scoring, pos_label, target.classes)
        return getattr(scoring, "__name__", None) or repr(scoring), scoring
    name = scoring_name(scoring, target.task)
    if name not in NAMES and name not in metrics.get_scorer_names():
        raise unknown_name("scoring", name, [*NAMES, *metrics.get_scorer_names()])
    if metric_of(name) not in METRICS[target.task] if name in NAMES else target.task == SURVIVAL:
        raise ValueError(f"scoring={name!r} is not for {target.task}.")
    if target.is_multilabel and name in NAMES:
        return name, partial(_of_labels, name)
    if target.task == SURVIVAL:
        return name, _integrated_brier if name == INTEGRATED_BRIER else partial(
            _concordance_of_model, name == UNO
        )
    if name in NAMES and metric_of(name) in OF_DECISIONS + OF_CONFIDENCE:
        positive = positive_class(name, pos_label, target.classes)
        focus = list(range(len(target.classes))) if positive is None else [positive]
        return name, _AgainstRest(metric_of(name), tuple(target.labels[focus]))
    if name in _OF_TWO_CLASSES and positive is not None:
        return name, partial(_of_one_class, name, target.labels[positive])
    return name, metrics.get_scorer(name)


def takes_weights(scorer: Scorer) -> bool:
    parameters = inspect.signature(scorer).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)


def _check_function(scorer: Scorer) -> None:
    name, signature = getattr(scorer, "__name__", "the function"), inspect.signature(scorer)
    try:
        is_metric = next(iter(signature.bind("model", "X", "y").arguments)) in {
            "y_true",
            "y",
            "y1",
            "labels_true",
        }
    except TypeError:
        is_metric = True
    if is_metric:
        raise ValueError(
            f"scoring takes a scorer of (model, X, y), but {name} looks like a metric of true and predicted "
            "values. Wrap it in sklearn.metrics.make_scorer, or give a score's name."
        )


def _check_positive_class(scorer: Scorer, pos_label: Label, classes: tuple[Label, ...]) -> None:
    """scikit-learn's metrics are about the label 1 or the last label, unless their scorer names another."""
    is_default = classes[1:] == (pos_label,) and classes[0] != 1
    if pos_label is not None and not is_default and "pos_label=" not in repr(scorer):
        raise ValueError(
            f"pos_label={pos_label!r} cannot reach a scorer of your own, which may score another class. Give "
            "make_scorer the same pos_label, leave pos_label out, or give a score's name."
        )


def _of_one_class(
    name: str, label: Label, model: Estimator, X: TableLike, y: TargetLike, sample_weight: TargetLike = None
) -> float:
    return _OF_TWO_CLASSES[name](
        np.asarray(y) == label, predict(model, X) == label, sample_weight=sample_weight
    )


def _of_labels(
    name: str, model: Estimator, X: TableLike, y: np.ndarray, sample_weight: TargetLike = None
) -> float:
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    return float(label_scores(y.T > 0, predict(model, X).T > 0.5, weights)[name])


def concordance(
    y: np.ndarray, risk: Float[np.ndarray, " n"], sample_weight: TargetLike = None, is_uno: bool = False
) -> float:
    """Harrell's or Uno's, of a structured array of events and times. A pair's weights multiply."""
    rows = Survivors(y["time"], y["event"], np.ones(len(y)) if sample_weight is None else sample_weight, risk)
    first = rows._replace(weight=rows.weight * uno_weights(*map(np.asarray, rows[:3]))) if is_uno else rows
    blocks = (Survivors._make(each[some] for each in first) for some in gen_batches(len(y), 256))
    concordant, comparable = np.sum([concordant_pairs(block, rows) for block in blocks], axis=0)
    return float(concordant / comparable) if comparable else np.nan


def _concordance_of_model(
    is_uno: bool, model: Estimator, X: TableLike, y: np.ndarray, sample_weight: TargetLike = None
) -> float:
    return concordance(y, predict(model, X), sample_weight, is_uno)


def _integrated_brier(
    model: Estimator, X: TableLike, y: np.ndarray, sample_weight: TargetLike = None
) -> float:
    times, weights = brier_weights(
        y["time"], y["event"], np.ones(len(y)) if sample_weight is None else sample_weight
    )
    return -float(weights.loss(risks_at(model, X, times)))


def task_of(task: str, *hints: object) -> str:
    """`task`, or if that is "auto", what the first informative estimator or name of a score implies."""
    for hint in hints:
        if task != "auto":
            break
        if isinstance(hint, str) and hint in NAMES:
            task = task_for(hint, task)
        elif any(type(layer).__module__.startswith("sksurv.") for layer in layers(hint)):
            task = SURVIVAL  # which has no tag
        elif hasattr(hint, "__sklearn_tags__"):
            task = CLASSIFICATION if is_classifier(hint) else REGRESSION if is_regressor(hint) else task
    return task


@dataclass(frozen=True)
class _AgainstRest:
    """A score of each class in `focus` against the rest, averaged as the k-NN evaluator averages it."""

    metric: str
    focus: tuple[Label, ...]

    def __call__(
        self, model: Estimator, X: TableLike, y: TargetLike, sample_weight: TargetLike = None
    ) -> float:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        member, focus = np.asarray(y)[:, None] == np.array(self.focus), np.ones(len(self.focus), bool)
        if self.metric in OF_DECISIONS:
            chosen = predict(model, X)[:, None] == np.array(self.focus)
            return float(
                decision_scores(count_decisions(member, chosen, weights), weights.sum(), focus)[self.metric]
            )
        if self.metric in {BRIER, LOG_LOSS} and not hasattr(model, "predict_proba"):
            score = "Brier score" if self.metric == BRIER else "log loss"
            raise ValueError(f"The {score} needs predict_proba, which {type(model).__name__} lacks.")
        assert_all_finite(confidence := confidence_by_class(model, X, self.focus))
        undefined = np.nan if member.any() else 0  # on rows of one class, scikit-learn's AUROC is NaN
        return float(
            confidence_scores(count_levels(member, confidence, weights), focus, undefined)[self.metric]
        )


def confidence_by_class(model: Estimator, X: TableLike, labels: Iterable[Label]) -> Float[np.ndarray, "n c"]:
    """Probabilities, or else margins. A class that the model never saw gets 0."""
    values = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)
    values = np.stack([-values, values], axis=1) if values.ndim == 1 else values
    known = dict(zip(model.classes_, values.T, strict=True))
    return np.stack([known.get(label, np.zeros(len(values))) for label in labels], axis=1)
