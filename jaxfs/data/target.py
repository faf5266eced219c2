"""What to predict: classes, several labels, one or several numbers, or survival times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int, Shaped
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from jaxfs.core.checks import check_name, listing
from jaxfs.data.aliases import Label, TargetLike
from jaxfs.data.features import as_numbers, holds_numbers, spread, unified_spellings
from jaxfs.data.frames import as_array, as_frame, column_names

TASKS = "classification", "regression", "survival", "multilabel"
CLASSIFICATION, REGRESSION, SURVIVAL, MULTILABEL = TASKS

_INDICATORS: dict[object, int] = {0: 0, 1: 1, "0": 0, "1": 1, "false": 0, "true": 1, "False": 0, "True": 1}
_SURVIVAL_FORMS = (
    "For survival, give scikit-survival's structured array, or a frame of the times and a boolean column of "
    "events. For a file, name the events' column with --event."
)


@dataclass(frozen=True)
class Target:
    values: Shaped[np.ndarray, "n *targets"]  # positions in `classes`; else targets or times, in float64
    classes: tuple[Label, ...]  # sorted; empty unless in classification
    events: Bool[np.ndarray, " n"] | None = None  # in survival: False where the time is censored
    is_multilabel: bool = False  # then the values are 0 and 1, and heuristics take them as numbers

    @property
    def task(self) -> str:
        if self.is_multilabel:
            return MULTILABEL
        return CLASSIFICATION if self.classes else REGRESSION if self.events is None else SURVIVAL

    def take(self, rows: Int[np.ndarray, " rows"]) -> "Target":
        return replace(
            self, values=self.values[rows], events=None if self.events is None else self.events[rows]
        )

    def observed(self) -> "Target":
        """Without the classes that these rows lack."""
        if not self.classes or (counts := np.bincount(self.values, minlength=len(self.classes))).all():
            return self
        classes = tuple(self.classes[c] for c in np.flatnonzero(counts))
        return Target((np.cumsum(counts > 0) - 1)[self.values], classes)

    def check_varies(self) -> "Target":
        if len(self.classes) == 1:
            raise ValueError(f"y has only one class ({self.classes[0]!r}), so there is nothing to predict.")
        if self.events is not None and not self.events.any():
            raise ValueError("Every survival time in y is censored, so there is nothing to predict.")
        if self.task in {REGRESSION, MULTILABEL} and not np.ptp(self.values, axis=0).any():
            raise ValueError(f"y is constant ({self.values.flat[0]:g}), so there is nothing to predict.")
        return self

    def check_single(self, who: str) -> None:
        """For what takes one column of classes or numbers, and nothing else."""
        self.check_uncensored(who)
        if self.values.ndim > 1:
            raise ValueError(
                f"{who} takes one target, not several. Kernel, KNN, Linear and Wrapper take several."
            )

    def check_uncensored(self, who: str) -> None:
        if self.events is not None:
            raise ValueError(
                f"{who} cannot take a survival target. Use the objective jaxfs.Linear() "
                "(--objective linear), or Wrapper with a survival model."
            )

    @property
    def single(self) -> "Target":
        """One column that stands for the target, in heuristics and checks that take no other kind.

        That is the first principal component of several targets, or the martingale residual of survival.
        """
        if self.events is not None:
            _, time, n_ending = np.unique(self.values, return_inverse=True, return_counts=True)
            hazard = np.bincount(time, self.events) / n_ending[::-1].cumsum()[::-1]
            return Target(self.events - hazard.cumsum()[time], ())
        if self.values.ndim == 1:
            return self
        scaled = (self.values - self.values.mean(axis=0)) / spread(self.values, "standard")
        return Target(scaled @ np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -1], ())

    @property
    def labels(self) -> Shaped[np.ndarray, " classes"]:
        """The classes for scikit-learn: themselves if text or whole numbers, else their codes."""
        if pd.api.types.infer_dtype(self.classes) in {"string", "boolean", "integer"}:
            return np.array(self.classes)
        are_numbers = holds_numbers(pd.Series(self.classes, dtype=object))
        are_whole = are_numbers and all(label % 1 == 0 for label in self.classes)
        return np.array(self.classes) if are_whole else np.arange(len(self.classes))

    @property
    def y(self) -> Shaped[np.ndarray, "n *targets"]:
        """The target for a model of scikit-learn or scikit-survival."""
        if self.events is not None:
            return np.asarray(
                np.rec.fromarrays([self.events, self.values], [("event", bool), ("time", float)])
            )
        if self.is_multilabel:
            return self.values.astype(int)
        return self.labels[self.values] if self.classes else self.values

    @property
    def strata(self) -> Int[np.ndarray, " n"]:
        """What splits keep in proportion: the classes, the events, each row's rarest label, or nothing."""
        if self.is_multilabel:
            rarity = np.argsort(np.argsort(-self.values.sum(axis=0), kind="stable"))
            return ((1 + rarity) * self.values).max(axis=1).astype(int)
        if self.events is not None:
            return self.events.astype(int)
        return self.values if self.classes else np.zeros(len(self.values), dtype=int)


def encode_target(y: TargetLike, n_rows: int, task: str = "auto") -> Target:
    check_name("task", task, ("auto", *TASKS))
    if (columns := _several_columns(y)) is not None:
        return _encode_several(columns, n_rows, task)
    if task == SURVIVAL:
        raise ValueError(f"Survival needs an event and a time for each row. {_SURVIVAL_FORMS}")
    if task == MULTILABEL:
        raise ValueError("A multi-label target needs a column of 0 and 1 for each of two or more labels.")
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
        return Target(column.to_numpy(dtype=np.float64), ()).check_varies()
    # As objects, categories sort by value, which is the order scikit-learn breaks tied votes in.
    found, distinct = pd.factorize(unified_spellings(column))
    codes, classes = pd.factorize(distinct.astype(object), sort=True)
    return Target(codes[found], tuple(classes)).check_varies()


def as_rows(y: TargetLike, n_rows: int) -> pd.Series | pd.DataFrame:
    """A target of any kind, unencoded, in a form whose rows can be taken."""
    if (columns := _several_columns(y)) is None:
        return as_column("y", "label", y, n_rows)
    as_column("y", "label", columns.iloc[:, 0], n_rows)  # which checks its length
    return columns


def _several_columns(y: TargetLike) -> pd.DataFrame | None:
    if y is None or isinstance(y, pd.Series):
        return None
    cells = y if hasattr(y, "columns") else as_array(y.toarray() if sparse.issparse(y) else y)
    if isinstance(cells, np.ndarray) and cells.dtype.names and cells.ndim == 1:
        return pd.DataFrame(cells)
    if len(cells.shape) != 2 or cells.shape[1] < 2:
        return None
    return pd.DataFrame(cells).infer_objects() if isinstance(cells, np.ndarray) else as_frame(cells)


def _encode_several(y: pd.DataFrame, n_rows: int, task: str) -> Target:
    """Labels if all columns are 0 and 1, survival if one holds truth values, and otherwise regression."""
    columns = [_one_column(f"y's column {name!r}", "value", column, n_rows) for name, column in y.items()]
    is_truth = [pd.api.types.infer_dtype(column) == "boolean" for column in columns]
    is_flag = [bool(column.isin([0, 1]).all()) for column in columns]
    if task not in {REGRESSION, SURVIVAL} and are_labels(y):
        values = np.column_stack([_indicators(column) for column in columns]).astype(float)
        return Target(values, (), is_multilabel=True).check_varies()
    if task == SURVIVAL or (len(columns) == 2 and sum(is_truth) == 1):
        if task not in {"auto", SURVIVAL}:
            raise ValueError(f"y is a survival target, of events and times, but the task is {task}.")
        if len(columns) != 2 or not any(is_flag):
            raise ValueError(
                f"Survival needs two columns, one of them true or 1 for an event. {_SURVIVAL_FORMS}"
            )
        events = columns.pop(np.argmax(is_truth if any(is_truth) else is_flag)).to_numpy(bool)
        return Target(_numbers(columns[0]), (), events).check_varies()
    are_classes = not all(map(holds_numbers, columns)) or not any(map(_is_continuous, columns))
    if task in {CLASSIFICATION, MULTILABEL} or (task == "auto" and are_classes):
        raise ValueError(
            f"y must hold one label for each row, but its shape is {y.shape}. Several targets must be "
            "numbers, or labels of 0 and 1. If these are numbers to predict, set task='regression'."
        )
    if task == "auto" and len(columns) == 2 and any(column.isin([0, 1, 2]).all() for column in columns):
        raise ValueError(
            "y may be survival times with their events, or two regression targets. Set task='regression' "
            f"for the latter. {_SURVIVAL_FORMS}"
        )
    return Target(np.stack(list(map(_numbers, columns)), axis=1), ())


def are_labels(y: pd.DataFrame) -> bool:
    """Whether every known cell says yes or no."""
    return all(_indicators(column.dropna()).notna().all() for _, column in y.items())


def _indicators(column: pd.Series) -> pd.Series:
    return column.astype(object).map(_INDICATORS.get)


def respelt_labels(y: TargetLike, target: Target) -> Iterator[str]:
    """A notice of those that `encode_target` took for another."""
    if any(isinstance(label, str) for label in target.classes):
        labels = as_column("y", "label", y, len(target.values))
        if len(others := labels[~labels.isin(target.classes)].unique()):
            yield f"The labels {listing(others)} are taken as other spellings of {listing(target.classes)}."


def target_names(y: TargetLike, target: Target) -> tuple[str, ...]:
    """Those of y's columns, if it has any."""
    if hasattr(y, "columns"):
        return column_names(as_frame(y))
    if target.values.ndim > 1:
        return tuple(map(str, range(target.values.shape[1])))
    name = getattr(y, "name", None)
    return ("the target" if name in {None, ""} else str(name),)


def _numbers(column: pd.Series) -> Shaped[np.ndarray, " n"]:
    try:
        return encode_target(column, len(column), REGRESSION).values
    except ValueError as error:
        raise ValueError(f"The target's column {column.name!r}: {error}") from error


def class_codes(y: TargetLike, n_rows: int, who: str) -> Int[np.ndarray, " n"]:
    """For a measure that takes nothing but classes, so that any whole numbers are labels."""
    target = encode_target(y, n_rows, CLASSIFICATION if _several_columns(y) is None else "auto")
    target.check_single(who)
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
                f"{what} is a structured array, such as a survival target, which is not supported here."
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
