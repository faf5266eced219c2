"""The chapter of a selection's report on the predictions for unseen rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxfs.evidence.calibration import class_calibration, risk_groups
from jaxfs.evidence.selection import Selection
from jaxfs.reports import answer_figures as figures
from jaxfs.reports.figures import picture
from jaxfs.reports.methods_text import positive_label
from jaxfs.reports.page import Part, Text
from jaxfs.reports.sheets import Sheet

_MOST_FIGURES, _MOST_CLASSES = 4, 12


def predictions(selection: Selection) -> Iterator[Part]:
    assert selection.assessment is not None
    frame, target = selection.assessment.predictions, selection.dataset.target
    assert frame is not None
    if not frame.columns.str.startswith("prediction").any():
        return
    yield Text("Each row is predicted by the model of the fold that held it out.")
    if target.classes:
        yield from _of_classes(selection, frame)
    elif target.is_multilabel:
        yield _of_labels(selection.dataset.target_names, frame)
    elif target.events is not None:
        yield from _of_survival(selection, frame)
    else:
        for name in (names := selection.dataset.target_names)[:_MOST_FIGURES]:
            end = f"_{name}" * (len(names) > 1)
            columns = frame[f"target{end}"], frame[f"prediction{end}"]
            yield picture(f"Residuals of {name}", figures.residuals, *columns, name)


def _of_classes(selection: Selection, frame: pd.DataFrame) -> Iterator[Part]:
    classes = selection.dataset.target.classes
    if len(classes) <= _MOST_CLASSES:
        counts = pd.crosstab(frame.target.to_numpy(), frame.prediction.to_numpy())
        counts = counts.reindex(index=classes, columns=classes, fill_value=0).rename_axis(None)
        note = "The confusion matrix: a row for each true class, and a column for each predicted class."
        yield Sheet("Confusion matrix", counts, note)
    if f"probability_{classes[0]}" not in frame or frame.target.nunique() < 2:
        return
    shown = classes if len(classes) > 2 else [positive_label(selection.procedure.scorer)]
    shares = {label: frame[f"probability_{label}"] for label in shown if (frame.target == label).any()}
    if len(classes) == 2:
        outcome, given, is_so = f"the class {shown[0]}", shares[shown[0]], frame.target == shown[0]
    else:
        given = frame.filter(regex="^probability_").max(axis=1)
        outcome, is_so = "the predicted class", frame.target == frame.prediction
    yield Text(
        f"The calibration curve sets the probability of {outcome} against how often that was the true class. "
        "It is good if it follows the dotted line, and its intervals take the rows as independent. Each ROC "
        "curve is of one class against the rest."
    )
    yield picture("Calibration", figures.calibration, class_calibration(is_so.to_numpy(), given.to_numpy()))
    yield picture("ROC curves", figures.roc, frame.target, shares)


def _of_labels(names: tuple[str, ...], frame: pd.DataFrame) -> Sheet:
    has, got = (
        frame[[f"{kind}_{name}" for name in names]].to_numpy() > 0.5 for kind in ("target", "prediction")
    )
    counts = {"found": has & got, "missed": has & ~got, "given wrongly": ~has & got}
    table = pd.DataFrame({kind: np.sum(rows, axis=0) for kind, rows in counts.items()}, names)
    return Sheet("Labels", table, "For each label, the number of rows.")


def _of_survival(selection: Selection, frame: pd.DataFrame) -> Iterator[Part]:
    folds, assessment = selection.folds, selection.assessment
    assert folds is not None
    assert assessment is not None
    yield Text("The curves show the survival of each third of the rows, by predicted risk.")
    by_fold = frame.prediction.groupby(frame.fold.to_numpy() * (not folds.folds.is_pooled))
    groups = risk_groups(by_fold.rank(pct=True).to_numpy(), 3)
    yield picture("Kaplan-Meier curves by risk group", figures.survival, frame.target, frame.event, groups)
    for time in folds.times[:_MOST_FIGURES]:
        yield Text(f"The predicted risk by time {time:g}, against that observed in groups of similar risk.")
        yield picture(f"Calibration at {time:g}", figures.calibration, assessment.calibration(time))
