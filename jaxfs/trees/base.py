"""What scikit-learn needs of a tree or a list of rules."""

import warnings
from typing import Self

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs.data.aliases import TableLike, TargetLike
from jaxfs.data.frames import as_frame, record_columns
from jaxfs.data.rows import check_aligned, encode_weights
from jaxfs.data.target import encode_labels
from jaxfs.data.unscaled import UnscaledEstimator
from jaxfs.trees.flat import FlatTree
from jaxfs.trees.grower import Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.policy import Policy
from jaxfs.trees.rules import RuleList
from jaxfs.trees.training import Examples, Training
from jaxfs.trees.wording import Wording


class Classifier(ClassifierMixin, UnscaledEstimator):
    def predict_proba(self, X: TableLike) -> Float[np.ndarray, "n classes"]:
        """Estimate class probabilities, as the class frequencies of the training rows in a leaf.

        A row with a missing value or an unseen category takes every branch, in the proportions of the
        training rows.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        values = self._encode(X)
        return self._model.predict_proba(values)

    def predict(self, X: TableLike) -> Shaped[np.ndarray, " n"]:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def export_text(self) -> str:
        """Write the model as text.

        Returns
        -------
        text : str
            A line for each branch or rule. A leaf shows its class and (training rows/errors).
        """
        check_is_fitted(self)
        return "\n".join(self._model.lines(Wording(self._schema, list(self.classes_))))

    def _read(self, X: TableLike, y: TargetLike, sample_weight: TargetLike = None) -> Examples:
        frame = as_frame(X)
        validate_data(BaseEstimator(), X, skip_check_array=True)  # refuses bad column names before the work
        labels, classes = encode_labels(y, len(frame))
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        weights = encode_weights(1 if sample_weight is None else sample_weight, len(frame))
        if weights.sum() < 1.01 < np.count_nonzero(weights):
            warnings.warn(
                "sample_weight sums to 1 or less, but a weight counts as that many rows, so nothing is "
                "split. Scale the weights to a mean of 1.",
                stacklevel=3,
            )
        return Examples(frame, self._schema_of(frame), classes, labels, weights)

    def _set_fitted(self, model: FlatTree | RuleList, X: TableLike, examples: Examples) -> None:
        record_columns(self, X)
        self._model, self._schema, self.classes_ = model, examples.schema, examples.classes
        self.support_ = np.isin(np.arange(examples.frame.shape[1]), model.features)
        self.n_nodes_ = model.n_nodes
        if isinstance(model, FlatTree):
            self.n_leaves_, self.depth_ = model.n_leaves, model.depth
        else:
            self.n_rules_ = len(model.rules)


class GrownClassifier(Classifier):
    """A subclass says how to grow, and how to prune."""

    def fit(self, X: TableLike, y: TargetLike, sample_weight: TargetLike = None) -> Self:
        """Grow the model.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            The table. It may hold text, categories and missing values.
        y : array-like of shape (n_samples,)
            The class of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight w counts as w rows, also against `min_samples_leaf`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        policy, examples = self._policy(), self._read(X, y, sample_weight)
        self._set_fitted(self._build(Grower(Training(examples), policy)), X, examples)
        return self

    def _policy(self) -> Policy:
        """Checks every option."""
        raise NotImplementedError

    def _build(self, grower: Grower) -> FlatTree | RuleList:
        (tree,) = grower.grow(np.ones((1, grower.training.n_features)))
        return FlatTree(self._prune(tree, grower), grower.training.n_categories)

    def _prune(self, tree: Tree, grower: Grower) -> Tree:
        return tree
