"""The names of scores, and how a score relates to an error.

A score follows scikit-learn: higher is better, and a loss is negated and named `neg_...`.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from jaxfs.core.checks import check_name, unknown_name
from jaxfs.data.aliases import Label
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Folds
from jaxfs.data.target import CLASSIFICATION, MULTILABEL, REGRESSION, SURVIVAL
from jaxfs.data.task import UNEVEN, largest_share

BRIER, LOG_LOSS, CONCORDANCE = "neg_brier_score", "neg_log_loss", "concordance"
UNO, INTEGRATED_BRIER = "uno_concordance", "neg_integrated_brier_score"
# Scores of one class against the rest.
OF_DECISIONS = ("precision", "recall", "specificity", "f1")
OF_CONFIDENCE = ("roc_auc", "average_precision", BRIER, LOG_LOSS)
# Scores that differ with the choice between two classes. The last three are scikit-learn's.
OF_POSITIVES: tuple[str, ...] = (*OF_DECISIONS, "sensitivity", "average_precision", "jaccard")
OF_POSITIVES += ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_LOSSES = {
    "mae": "neg_mean_absolute_error",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "mape": "neg_mean_absolute_percentage_error",
}
METRICS = {
    CLASSIFICATION: ("accuracy", "balanced_accuracy", *OF_DECISIONS, "matthews_corrcoef", *OF_CONFIDENCE),
    REGRESSION: ("r2", *_LOSSES.values()),
    SURVIVAL: (CONCORDANCE, UNO, INTEGRATED_BRIER),
    MULTILABEL: ("micro_f1", "macro_f1", "subset_accuracy", "neg_hamming_loss"),
}
ALIASES = {"sensitivity": "recall", "mcc": "matthews_corrcoef", "auroc": "roc_auc", "brier": BRIER} | _LOSSES
ALIASES |= {"log_loss": LOG_LOSS, "c_index": CONCORDANCE, "integrated_brier": INTEGRATED_BRIER}
# These average over all classes, even when there are two.
AVERAGED = {f"{name}_macro": name for name in ("precision", "recall", "f1")} | {"roc_auc_ovr": "roc_auc"}
AVERAGED |= {"f1_micro": "accuracy"}
ALIASES |= {"hamming_loss": "neg_hamming_loss"}
# What scikit-learn's names mean for a multi-label target.
_OF_LABELS = {"f1_micro": "micro_f1", "f1_macro": "macro_f1", "accuracy": "subset_accuracy"}
NAMES = (*chain(*METRICS.values()), *ALIASES, *AVERAGED)


def metric_of(scoring: str) -> str:
    if callable(scoring):
        raise ValueError(
            "KNN and Linear take a score's name, such as 'f1', not a function. For a metric of your own, use "
            "Wrapper(model, scoring=sklearn.metrics.make_scorer(metric))."
        )
    check_name("scoring", scoring, NAMES)
    return (ALIASES | AVERAGED).get(scoring, scoring)


def task_for(scoring: str | None, task: str) -> str:
    """The task that a score implies, which an explicit `task` must agree with."""
    if scoring is None:
        return task
    scoring = scoring_name(scoring, task) if task == MULTILABEL else scoring
    implied = next(name for name, metrics in METRICS.items() if metric_of(scoring) in metrics)
    check_name("task", task, ("auto", *METRICS))
    if task not in {"auto", implied} and (task, implied) != (CLASSIFICATION, MULTILABEL):
        raise ValueError(f"scoring={scoring!r} is for {implied}, but task={task!r}.")
    return implied


def scoring_name(scoring: str | None, task: str) -> str:
    """The full name of a score. By default it is the first of the task's."""
    scoring = _OF_LABELS.get(scoring or "", scoring) if task == MULTILABEL else scoring
    return METRICS[task][0] if scoring is None else ALIASES.get(scoring, scoring)


def perfect_score(scoring: str) -> float:
    """error = perfect score - score."""
    return 0.0 if scoring.startswith("neg_") else 1.0


def positive_class(scoring: str, pos_label: Label, classes: tuple[Label, ...]) -> int | None:
    """The class that one-against-rest scores are about, or None to average over all classes."""
    if pos_label is not None and pos_label not in classes:
        raise unknown_name("pos_label", pos_label, classes)
    if scoring in AVERAGED or scoring == LOG_LOSS:
        return None
    if pos_label is not None:
        return classes.index(pos_label)
    return 1 if len(classes) == 2 else None


def settled_score(scoring: Any, pos_label: Label, dataset: Dataset) -> tuple[Any, Label]:
    """With the whole table's defaults for those that the user left open."""
    findings = dataset.findings
    if pos_label is None and scoring in OF_POSITIVES and findings.pos_label in dataset.target.classes:
        pos_label = findings.pos_label
    return findings.scoring if scoring is None else scoring, pos_label


def score_notices(scoring: Any, pos_label: Label, dataset: Dataset) -> Iterator[str]:
    (used, positive), share = settled_score(scoring, pos_label, dataset), largest_share(dataset)
    if used != scoring:
        yield (
            f"One class has {share:.0%} of the rows, so the score is balanced accuracy. For plain accuracy, "
            "set scoring='accuracy' (--scoring)."
        )
    elif share >= UNEVEN and scoring in (None, "accuracy"):
        yield (
            f"The classes are very uneven (imbalanced): guessing the largest has accuracy {share:.2f}. "
            "Consider the scoring 'balanced_accuracy' or 'roc_auc'."
        )
    if positive != pos_label and dataset.target.classes != (0, 1):
        yield f"The positive class of {scoring} is {positive!r}. Set pos_label (--pos-label) for the other."


def check_folds(scoring: str, positive: int | None, folds: Folds) -> None:
    """Refuse splits on which scikit-learn's score would be NaN or 0, whatever the features."""
    target, tests = folds.target, folds.scored_together if scoring in NAMES else []
    if scoring == _LOSSES["mape"] and (zeros := (target.values[folds.tested] == 0).sum()):
        raise ValueError(
            f"The percentage error is undefined where the target is zero, as it is in {zeros} rows. Use "
            "scoring='mae', or drop those rows."
        )
    about_positives = positive is not None and scoring in {"precision", "recall", "f1", "average_precision"}
    if about_positives and positive not in target.values[folds.tested]:
        raise ValueError(f"No test row is of class {target.classes[positive or 0]!r}, so {scoring} is 0.")
    for rows in tests:
        y = target.values[rows]
        if scoring == "r2" and len(y) < 2:
            raise ValueError("R² is undefined on a test fold of one row. Use fewer folds, or cv='loo'.")
        if target.events is not None and not _has_comparable_pair(y, target.events[rows]):
            raise ValueError(
                "Concordance is undefined on a test fold where no row outlives an event. Use fewer folds."
            )
        if scoring.startswith("roc_auc") and len(np.unique(y if positive is None else y == positive)) < 2:
            raise ValueError("AUROC is undefined on a test fold that lacks a class. Use fewer folds.")


def _has_comparable_pair(times: np.ndarray, events: np.ndarray) -> bool:
    first = times[events].min(initial=np.inf)
    return bool(((times > first) | ((times == first) & ~events)).any())
