"""What scikit-learn needs of a tree or a list of rules."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, validate_data

from jaxfs._utils.options import Options
from jaxfs.data.features import as_frame
from jaxfs.data.names import Columns
from jaxfs.data.unscaled import Schema
from jaxfs.trees.flat import FlatTree
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.rules import RuleList
from jaxfs.trees.training import Training
from jaxfs.trees.wording import Wording


class Examples(NamedTuple):
    """What `fit` was given, checked."""

    frame: pd.DataFrame
    schema: Schema
    classes: Shaped[np.ndarray, " classes"]
    labels: Int[np.ndarray, " n"]
    weights: Float[np.ndarray, " n"]

    def training(self) -> Training:
        X = self.schema.encode(self.frame)
        return Training(X, self.schema.n_categories, self.labels, len(self.classes), self.weights)


class Classifier(ClassifierMixin, Options):
    nominal: Columns | None

    def predict_proba(self, X: Any) -> Float[np.ndarray, "n classes"]:
        """Class frequencies, in the order of `classes_`. A gap or an unseen category mixes the branches."""
        check_is_fitted(self)
        frame = as_frame(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._model.predict_proba(self._schema.encode(frame))

    def predict(self, X: Any) -> Shaped[np.ndarray, " n"]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def export_text(self) -> str:
        """The model, a line for each branch or rule. A leaf shows its class and (weight/errors)."""
        check_is_fitted(self)
        return "\n".join(self._model.lines(Wording(self._schema, list(self.classes_))))

    def _read(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        frame = as_frame(X)
        validate_data(BaseEstimator(), X, skip_check_array=True)  # refuses bad column names before the work
        labels, classes = _encode_labels(y, len(frame))
        weights = _check_sample_weight(sample_weight, labels, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        if weights.sum() < 1.01 < np.count_nonzero(weights):
            warnings.warn(
                "sample_weight sums to 1 or less, but a weight counts as that many rows, so nothing is "
                "split. Scale the weights to a mean of 1.",
                stacklevel=3,
            )
        return Examples(frame, Schema(frame, self.nominal), classes, labels, weights)

    def _adopt(self, model: FlatTree | RuleList, X: Any, examples: Examples) -> None:
        validate_data(self, X, skip_check_array=True)
        self._model, self._schema, self.classes_ = model, examples.schema, examples.classes
        self.support_ = np.isin(np.arange(examples.frame.shape[1]), model.features)
        self.n_nodes_ = model.n_nodes
        if isinstance(model, FlatTree):
            self.n_leaves_, self.depth_ = model.n_leaves, model.depth
        else:
            self.n_rules_ = len(model.rules)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class GrownClassifier(Classifier):
    """A subclass says how to grow, and how to prune."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight w counts as w rows."""
        policy, examples = self._policy(), self._read(X, y, sample_weight)
        self._adopt(self._build(Grower(examples.training(), policy)), X, examples)
        return self

    def _policy(self) -> Policy:
        """Checks every option."""
        raise NotImplementedError

    def _build(self, grower: Grower) -> FlatTree | RuleList:
        (tree,) = grower.grow(np.ones((1, grower.training.n_features)))
        return FlatTree(self._prune(tree, grower), grower.training.n_categories)

    def _prune(self, tree: Tree, grower: Grower) -> Tree:
        return tree


def _encode_labels(y: Any, n_rows: int) -> tuple[Int[np.ndarray, " n"], Shaped[np.ndarray, " classes"]]:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    # As objects, a list keeps its gaps and numbers; NumPy would turn them into text beside text.
    cells = column_or_1d(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None), warn=True)
    if len(cells) != n_rows:
        raise ValueError(f"Mismatched lengths: X has {n_rows} rows but y has {len(cells)}.")
    labels, distinct = pd.factorize(cells, sort=True)
    if (labels < 0).any():
        raise ValueError(f"y has a missing label (NaN) in row {labels.argmin()}. Drop or fill such rows.")
    classes = pd.Series(distinct).infer_objects().to_numpy() if cells.dtype == object else distinct
    if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise ValueError(
            "Unknown label type: y is continuous, as it holds fractions or infinity. A tree here predicts "
            "classes; if those are classes, pass them as text."
        )
    return labels, classes.astype(cells.dtype if cells.dtype != object else classes.dtype)
