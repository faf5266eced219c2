"""A model's settings that name columns, rewritten for a subset of the columns."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Estimator, TableLike
from jaxfs.objectives.conventions import cloned

_ADVICE = "Pick columns by their type, or by their names in the table"


class _Impossible(Exception):
    """It says why."""


@dataclass(frozen=True)
class _Columns:
    """What a step would be given with no selection, and which of that the subset keeps."""

    names: Sequence[str]
    mask: Mask
    changed_by: str | None = None  # an earlier step, after which positions are unknown

    def listed(self, columns: Any) -> Any:
        """For names, positions, a slice or a mask. Keywords and functions serve any subset as they are."""
        if (isinstance(columns, str) and not columns[:1].isdigit()) or not _is_explicit(columns):
            return columns
        if isinstance(columns, str):
            raise _Impossible("it is given as text. Give it as a list")
        if not isinstance(columns, slice) and all(isinstance(each, str) for each in columns):
            return [name for name in columns if self.keeps(name)]
        positions = self.positions(columns)
        return (np.cumsum(self.mask) - 1)[positions[self.mask[positions]]].tolist()

    def one_or_listed(self, columns: Any) -> Any:
        if isinstance(columns, str | Integral):
            return next(iter(self.listed([columns])), [])
        return self.listed(columns)

    def each(self, values: Any) -> Any:
        """For a value for each column, in order or by name."""
        if isinstance(values, Mapping):
            return {new: values[old] for old in values for new in self.listed([old])}
        if isinstance(values, str) and re.search(r"\d", values):  # and so is no keyword
            return self._each_in_text(values)
        if isinstance(values, str) or not isinstance(values, Iterable):
            return values
        if len(values := list(values)) != len(self.positions(slice(None))):
            raise _Impossible(f"it has {len(values)} entries for {len(self.mask)} columns")
        return [value for value, kept in zip(values, self.mask, strict=True) if kept]

    def _each_in_text(self, text: str) -> str | dict[str, str]:
        """LightGBM's "1,0,-1", XGBoost's "(1,0,-1)", or CatBoost's "0:1,age:-1", which may not be empty."""
        entries = [entry.strip() for entry in text.strip("()[], ").split(",")]
        if ":" not in text:
            return ("({})" if "(" in text else "{}").format(",".join(self.each(entries)))
        pairs = (entry.rpartition(":") for entry in entries)
        values = {int(column) if column.isdigit() else column: value for column, _, value in pairs}
        return ",".join(f"{column}:{value}" for column, value in self.each(values).items()) or {}

    def sets(self, sets: Any) -> Any:
        if isinstance(sets, str) and "[" in sets:
            return str(self.sets(map(ast.literal_eval, re.findall(r"\[[^][]+]", sets))))
        if isinstance(sets, str):
            return sets
        return [kept for columns in sets if (kept := self.listed(list(columns)))]

    def keeps(self, name: str) -> bool:
        if name in self.names:
            return bool(self.mask[self.names.index(name)])
        if self.changed_by:
            raise _Impossible(f"{name!r} is made by {self.changed_by}, and a subset may lack it. {_ADVICE}")
        raise _Impossible(f"the table has no column {name!r}")

    def positions(self, columns: Any) -> np.ndarray:
        if self.changed_by:
            raise _Impossible(
                f"it counts the columns that {self.changed_by} gives, which vary with the subset. {_ADVICE}"
            )
        every = np.arange(len(self.mask))
        try:
            if not isinstance(columns, slice):
                return every[[self.names.index(each) if isinstance(each, str) else each for each in columns]]
            if isinstance(columns.start, str) or isinstance(columns.stop, str):  # which includes its end
                first, last = self.positions([columns.start or 0, columns.stop or -1])
                columns = slice(first, last + 1, columns.step)
            return every[columns]
        except (IndexError, ValueError) as error:
            raise _Impossible(f"{columns!r} is not among the {len(every)} columns") from error

    def within(self, columns: Any) -> Self:
        """What one transformer of a ColumnTransformer is given."""
        if self.changed_by or not _is_explicit(columns):
            return replace(self, changed_by=self.changed_by or "a ColumnTransformer")
        positions = self.positions([columns] if isinstance(columns, str | Integral) else columns)
        return replace(self, names=[self.names[j] for j in positions], mask=self.mask[positions])


def _is_explicit(columns: Any) -> bool:
    return isinstance(columns, slice | Integral | Iterable)


def _nominal(columns: _Columns, value: Any) -> Any:
    if isinstance(value, bool):  # of all columns
        return value
    return columns.listed([value] if isinstance(value, str | Integral) else value)


def _as_tuple(columns: _Columns, value: Any) -> Any:
    narrow = columns.each(value)
    return tuple(narrow) if isinstance(narrow, list) else narrow  # XGBoost takes no list


def _refused(columns: _Columns, value: Any) -> Any:
    if value:
        raise _Impossible("it points to columns in a form that jaxfs cannot rewrite. Leave it out")
    return value


# Those of scikit-learn, imbalanced-learn, LightGBM, XGBoost, CatBoost and jaxfs.
_SETTINGS: dict[str, Callable[[_Columns, Any], Any]] = {
    name: rewrite
    for rewrite, names in {
        _Columns.listed: "categorical_features categorical_feature categorical_column cat_feature cat_column "
        "cat_features text_features embedding_features ignored_features",
        _Columns.each: "monotonic_cst monotone_constraint feature_types feature_weights feature_contri "
        "feature_contrib feature_penalty cegb_penalty_feature_lazy cegb_penalty_feature_coupled "
        "first_feature_use_penalties per_object_feature_penalties max_bin_by_feature categories "
        "min_categories n_bins drop",
        _as_tuple: "monotone_constraints",
        _Columns.sets: "interaction_cst interaction_constraints",
        _nominal: "nominal",
        _refused: "forcedsplits_filename forced_splits_filename forced_splits_file forced_splits "
        "forcedbins_filename input_borders per_float_feature_quantization per_feature_ctr "
        "fixed_binary_splits",
    }.items()
    for name in names.split()
}
# Names so short may mean anything in another library.
_LIGHTGBM_SETTINGS = _SETTINGS | dict.fromkeys(["mc", "fc", "fp"], _Columns.each) | {"fs": _refused}
_OTHER_INPUT = {"final_estimator", "transformer", "objective"}  # estimators that are not given X
_ONE_TO_ONE = OneToOneFeatureMixin, SimpleImputer, KNNImputer


def narrowed(model: Estimator, names: Sequence[str], mask: Mask) -> Estimator:
    """A clone that treats each of the mask's columns as the model treats that column of the whole table."""
    model = cloned(model)
    _narrow(model, _Columns(list(names), np.asarray(mask)))
    return model


def drops_every_column(model: Estimator, X: TableLike) -> bool:
    """Whether the model starts with a ColumnTransformer that picks none of these columns."""
    while isinstance(model, Pipeline):
        model = model[0]
    if not isinstance(model, ColumnTransformer) or model.remainder != "drop":
        return False
    used = (own(X) if callable(own) else own for _, step, own in model.transformers if step != "drop")
    return all(isinstance(columns, list) and not columns for columns in used)


def _narrow(model: Estimator, columns: _Columns) -> None:
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return
    if isinstance(model, Pipeline):
        return _narrow_steps(model, columns)
    settings = _LIGHTGBM_SETTINGS if hasattr(model, "boosting_type") else _SETTINGS
    for name, value in model.get_params(deep=False).items():
        try:
            if isinstance(model, ColumnTransformer):
                _narrow_transformers(model, name, columns)
            elif name in settings and value is not None:
                narrow = settings[name](columns, value)
                # A CatBoost model with a list could not be cloned again.
                model.set_params(**{name: tuple(narrow) if isinstance(value, tuple) else narrow})
            elif name in {"param_grid", "param_distributions"}:
                _check_grid(value)
            elif name not in _OTHER_INPUT:
                for part in [each[1] for each in value] if _is_named_list(value) else [value]:
                    _narrow(part, columns)
        except _Impossible as error:
            raise ValueError(
                f"The {name} of {type(model).__name__} cannot be narrowed to a subset: {error}."
            ) from error
    return None


def _narrow_steps(pipeline: Pipeline, columns: _Columns) -> None:
    for _, step in pipeline.steps:
        _narrow(step, columns)
        if isinstance(step, ClassNamePrefixFeaturesOutMixin):  # such as PCA, whose outputs are its own
            return
        if step not in (None, "passthrough") and not isinstance(step, _ONE_TO_ONE):
            columns = replace(columns, changed_by=type(step).__name__)


def _narrow_transformers(model: ColumnTransformer, setting: str, columns: _Columns) -> None:
    if setting == "remainder":
        _narrow(model.remainder, columns.within(None))
    elif setting == "transformers":
        for _, step, own in model.transformers:
            _narrow(step, columns.within(own))
        model.transformers = [
            (name, step, columns.one_or_listed(own)) for name, step, own in model.transformers
        ]


def _check_grid(grids: Any) -> None:
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for key, values in grid.items():
            choices = values if isinstance(values, Iterable) else []
            by_column = (
                each for each in choices if isinstance(each, Iterable) and not str(each).isidentifier()
            )
            if key.rpartition("__")[2] in _LIGHTGBM_SETTINGS and list(by_column):
                raise _Impossible(f"it varies {key}. Set that on the model itself")


def _is_named_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, tuple) and len(each) == 2 for each in value)
