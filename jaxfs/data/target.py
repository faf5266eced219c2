"""The column to predict, as classes or as numbers, and the groups that rows belong to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped
from sklearn.utils.validation import column_or_1d

from jaxfs.core.checks import check_name
from jaxfs.data.aliases import Label, TargetLike
from jaxfs.data.features import as_numbers, holds_numbers
from jaxfs.data.frames import as_array

CLASSIFICATION, REGRESSION = "classification", "regression"


@dataclass(frozen=True)
class Target:
    values: Shaped[np.ndarray, " n"]  # positions in `classes`, or the regression target in float64
    classes: tuple[Label, ...]  # sorted; empty in regression

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.classes else REGRESSION

    @property
    def labels(self) -> Shaped[np.ndarray, " classes"]:
        """The classes for scikit-learn: themselves if text or whole numbers, else their codes."""
        labels = pd.Series(self.classes, dtype=object)
        whole = holds_numbers(labels) and all(label % 1 == 0 for label in self.classes)
        if whole or pd.api.types.infer_dtype(labels) in {"string", "boolean"}:
            return np.array(self.classes)
        return np.arange(len(self.classes))

    @property
    def y(self) -> Shaped[np.ndarray, " n"]:
        """The target for a scikit-learn model."""
        return self.labels[self.values] if self.classes else self.values

    @property
    def strata(self) -> Int[np.ndarray, " n"]:
        """What splits should keep in proportion: the classes, or nothing."""
        return self.values if self.classes else np.zeros(len(self.values), dtype=int)


def encode_target(y: TargetLike, n_rows: int, task: str = "auto") -> Target:
    check_name("task", task, ("auto", CLASSIFICATION, REGRESSION))
    column = _one_column("y", "label", y, n_rows)
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported: see y.")
    if holds_numbers(column):
        column = as_numbers(column)
        if np.isinf(column).any():
            raise ValueError(f"y holds infinity in row {column.index[np.argmax(np.isinf(column))]}.")
    if task == REGRESSION or (task == "auto" and _is_continuous(column)):
        if not holds_numbers(column):
            raise ValueError(f"Regression needs a numeric target, but y holds {column.iloc[0]!r}.")
        if column.nunique() == 1:
            raise ValueError(f"y is constant ({column.iloc[0]}), so there is nothing to predict.")
        return Target(column.to_numpy(dtype=np.float64), ())
    # As objects, categories sort by value, which is the order scikit-learn breaks tied votes in.
    found, distinct = pd.factorize(column)
    codes, classes = pd.factorize(distinct.astype(object), sort=True)
    if len(classes) == 1:
        raise ValueError(f"y has only one class ({classes[0]!r}), so there is nothing to predict.")
    return Target(codes[found], tuple(classes))


def class_codes(y: TargetLike, n_rows: int, who: str) -> Int[np.ndarray, " n"]:
    """For a measure that takes nothing but classes, so that any whole numbers are labels."""
    target = encode_target(y, n_rows, CLASSIFICATION)
    if len(target.classes) > 2 and any(isinstance(label, float) and label % 1 for label in target.classes):
        raise ValueError(f"{who} needs classes, but y is continuous. Put it in bins first.")
    return target.values


def encode_labels(y: TargetLike, n_rows: int) -> tuple[Int[np.ndarray, " n"], Shaped[np.ndarray, " classes"]]:
    """By scikit-learn's rules for a classifier: one class will do, and the classes keep the type of y."""
    _one_column("y", "label", y, n_rows)
    cells = column_or_1d(as_array(y), warn=True)
    labels, distinct = pd.factorize(cells, sort=True)
    classes = pd.Series(distinct).infer_objects().to_numpy() if cells.dtype == object else distinct
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise ValueError(
            "Unknown label type: y is continuous, as it holds fractions or infinity. A tree here predicts "
            "classes; if those are classes, pass them as text."
        )
    return labels, classes.astype(cells.dtype if cells.dtype != object else classes.dtype)


def encode_groups(groups: TargetLike, n_rows: int) -> Int[np.ndarray, " n"] | None:
    if groups is None:
        return None
    return pd.factorize(_one_column("groups", "group", groups, n_rows), sort=True)[0]


def _is_continuous(column: pd.Series) -> bool:
    """Fractions make a regression target. So do whole numbers with too many values to be class codes."""
    if not holds_numbers(column) or (n_values := column.nunique()) <= 2:
        return False
    return bool((column % 1 != 0).any()) or n_values > min(30, max(10, len(column) / 4))


def as_column(what: str, noun: str, values: TargetLike, n_rows: int) -> pd.Series:
    if values is None:  # in the words that scikit-learn's checks expect
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        cells = as_array(values)
        if cells.dtype.names:
            raise ValueError(
                f"{what} is a structured array, such as a survival target, which is not supported."
            )
        if cells.ndim == 0 or cells.shape[1:] not in {(), (1,)}:
            raise ValueError(f"{what} must hold one {noun} for each row, but its shape is {cells.shape}.")
        values = pd.Series(cells.ravel())
    if len(values) != n_rows:
        raise ValueError(f"Mismatched lengths: X has {n_rows} rows but {what} has {len(values)}.")
    return values


def _one_column(what: str, noun: str, values: TargetLike, n_rows: int) -> pd.Series:
    values = as_column(what, noun, values, n_rows)
    if (missing := values.isna()).any():
        raise ValueError(
            f"{what} has a missing {noun} (NaN) in {missing.sum()} of its rows, "
            f"the first being row {values.index[np.argmax(missing)]}. Drop or fill those rows."
        )
    return values
