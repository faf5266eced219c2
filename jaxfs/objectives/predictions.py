"""A fitted model's answers as a frame, in the user's labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxfs.data.aliases import Label, TableLike
from jaxfs.data.target import Target
from jaxfs.objectives.conventions import predict
from jaxfs.objectives.scorers import confidence_by_class
from jaxfs.objectives.survival import risks_at


def prediction_frame(
    model: BaseEstimator,
    X: TableLike,
    classes: Sequence[Label],
    targets: Sequence[str],
    times: Sequence[float] = (),
) -> pd.DataFrame:
    """The model was fitted on `Target.y`. `targets` name the columns of a target that has several."""
    predicted = predict(model, X)
    if len(times):
        risks = pd.DataFrame(risks_at(model, X, np.array(times)), columns=list(map(risk_column, times)))
        return pd.DataFrame({"prediction": predicted}).join(risks)
    if not classes:
        frame = named_columns("prediction", predicted, targets)
        shares = model.predict_proba(X) if predicted.ndim > 1 and hasattr(model, "predict_proba") else None
        is_of_labels = isinstance(shares, np.ndarray) and shares.shape == predicted.shape
        return (
            frame.join(named_columns("probability", np.asarray(shares), targets)) if is_of_labels else frame
        )
    labels = Target(np.arange(len(classes)), tuple(classes)).labels
    columns = {"prediction": pd.Index(classes)[pd.Index(labels).get_indexer(predicted)]}
    if hasattr(model, "predict_proba"):
        shares = confidence_by_class(model, X, labels).T
        columns |= {f"probability_{label}": each for label, each in zip(classes, shares, strict=True)}
    return pd.DataFrame(columns)


def risk_column(time: float) -> str:
    return f"risk_{time:.12g}"


def truth_frame(target: Target, targets: Sequence[str]) -> pd.DataFrame:
    if target.classes:
        return pd.DataFrame({"target": pd.Index(target.classes)[target.values]})
    truth = named_columns("target", target.y if target.is_multilabel else target.values, targets)
    return truth if target.events is None else truth.assign(event=target.events)


def named_columns(kind: str, values: np.ndarray, targets: Sequence[str]) -> pd.DataFrame:
    values = values.reshape(len(values), -1)
    return pd.DataFrame(
        values, columns=[f"{kind}_{name}" for name in targets] if values.shape[1] > 1 else [kind]
    )
