"""Scores of subsets on test rows, by a model that is fitted, scaling and all, on training rows alone."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from jaxtyping import Float
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.features import Encoder
from jaxfs.data.frames import names_and_length, take_columns, take_rows
from jaxfs.data.rows import Sample, Weights
from jaxfs.data.sparse import SparseTable, is_large, scaled
from jaxfs.data.splits import Fold, Rows
from jaxfs.data.target import encode_target
from jaxfs.objectives.fitting import fit
from jaxfs.objectives.knn import default_objective
from jaxfs.objectives.linear import Linear
from jaxfs.objectives.narrowing import drops_every_column, narrowed
from jaxfs.objectives.scorers import Scorer, resolve_scorer, takes_weights, task_of
from jaxfs.objectives.scoring import BRIER, NAMES, check_folds, positive_class

Trial = tuple[BaseEstimator, TableLike]  # a fitted model, and the test rows for it


@runtime_checkable
class HasModel(Protocol):
    """An objective that says which model its subsets are for."""

    def model(self, task: str, names: Sequence[str], mask: Mask) -> BaseEstimator: ...


class ModelScorer:
    """Uses the objective's model and score, unless it is given others.

    `preprocessing` is a transformer that keeps the columns' names, and comes before the mask.
    """

    def __init__(
        self,
        objective: object,
        X: TableLike,
        y: TargetLike,
        estimator: Estimator = None,
        scoring: str | Scorer | None = None,
        preprocessing: Pipeline | None = None,
        weights: Weights | None = None,
    ) -> None:
        self.X, self.estimator, self.preprocessing, self.weights = X, estimator, preprocessing, weights
        self.names, n_rows = names_and_length(X)
        options = vars(objective)
        self._pos_label, own_scoring = options.get("pos_label"), options.get("scoring")
        clues = options.get("estimator"), own_scoring, estimator, scoring
        self.target = encode_target(y, n_rows, task_of(options.get("task", "auto"), *clues))
        self.y, nominal = self.target.y, options.get("nominal")
        fallback = default_objective(nominal) if self.target.events is None else Linear(nominal=nominal)
        self.objective = (
            objective if isinstance(objective, HasModel) else fallback.set_params(task=self.target.task)
        )
        scoring = own_scoring if scoring is None else scoring
        self.scoring, self._scorer = resolve_scorer(scoring, self._pos_label, self.target)
        self._is_users_scorer = callable(scoring)
        if weights is not None and not takes_weights(self._scorer):
            raise ValueError(f"The scorer {self.scoring} cannot use sample_weight. Give it that parameter.")
        self.sparse = SparseTable.if_large(X)
        self._model(self.names, np.ones(len(self.names), bool))  # which refuses one that cannot be narrowed

    @property
    def model_name(self) -> str:
        """Such as "5-NN", which serves wherever nothing names another model."""
        return model_name(self.model(np.ones(len(self.names), bool)))

    def model(self, mask: Mask) -> BaseEstimator:
        """Unfitted, for these columns."""
        return self._model(self.names, mask)

    def smoothed(self) -> Self:
        """The Brier score in place of plain accuracy, which moves in coarse steps."""
        if self.scoring != "accuracy" or not hasattr(self.estimator, "predict_proba"):
            return self
        smooth = copy(self)
        smooth.scoring, smooth._scorer = resolve_scorer(BRIER, self._pos_label, self.target)
        return smooth

    @property
    def positive(self) -> int | None:
        """The class that the score is about."""
        return positive_class(self.scoring, self._pos_label, self.target.classes)

    def for_objective(self, objective: HasModel) -> Self:
        """The same score of another objective's model."""
        other = copy(self)
        other.objective, other.estimator = objective, None
        return other

    def with_own_table(self) -> Self:
        """For scoring later, when the user may have changed theirs."""
        other = copy(self)
        other.X = self.X.copy() if sparse.issparse(self.X) else copy(self.X)
        return other

    def with_targets_of(self, rows: Rows) -> Self:
        """Each row takes the target and the weight of another."""
        other = copy(self)
        other.target, other.y = self.target.take(rows), self.y[rows]
        other.weights = None if self.weights is None else self.weights[rows]
        return other

    def check_folds(self, folds: Sequence[Fold], pooled: bool) -> None:
        if self.scoring in NAMES and not pooled:
            check_folds(self.scoring, self.positive, self.target, [test for _, test in folds])

    def scores(
        self, folds: Sequence[Fold], masks: Iterable[Mask], pooled: bool
    ) -> Float[np.ndarray, " scores"]:
        """Each fold's score with its own mask, or one score of all folds' `pooled` predictions."""
        return self.scores_of(self.trials(folds, masks), folds, pooled)

    def trials(self, folds: Sequence[Fold], masks: Iterable[Mask]) -> Iterator[Trial]:
        return (self.predictor(fold, mask) for fold, mask in zip(folds, masks, strict=True))

    def scores_of(
        self, trials: Iterable[Trial], folds: Sequence[Fold], pooled: bool
    ) -> Float[np.ndarray, " scores"]:
        tests = [test for _, test in folds]
        if pooled:
            tested = np.concatenate(tests)
            return self.partial_scores(list(trials), tested, [np.arange(len(tested))])
        return np.array([self.score(*each, test) for each, test in zip(trials, tests, strict=True)])

    def partial_scores(
        self, trials: list[Trial], tested: Rows, parts: Iterable[Rows]
    ) -> Float[np.ndarray, " parts"]:
        """Of the trials' pooled predictions, at each of these sets of places among their `tested` rows."""
        answers: dict[str, np.ndarray] = {}

        def score(places: Rows) -> float:
            if len(trials) == 1 and self._is_users_scorer:  # which may ask the model for anything
                return self.score(trials[0][0], take_rows(trials[0][1], places), tested[places])
            return self.score(
                _Pooled(trials, places, answers), take_rows(self.X, tested[places]), tested[places]
            )

        return np.array(list(map(score, parts)))

    def predictor(self, fold: Fold, mask: Mask) -> Trial:
        X, names, (train, test) = self.X, self.names, fold
        if self.preprocessing is not None:
            fitted = clone(self.preprocessing).fit(take_rows(X, train), self.y[train])
            X, names = fitted.transform(X), tuple(output_names(fitted, names))
            mask = np.isin(names, np.array(self.names)[mask])
        model = self._model(names, mask) if mask.any() else None
        if model is not None and self._stays_sparse(model, mask):
            model, X = Pipeline(model.steps[-1:]), self._encoded_sparsely(model[0], mask, train)
        else:
            X = take_columns(X, mask)
        columns = Sample(X, self.y, weights=self.weights)
        if model is None or drops_every_column(model, columns.X):
            model = DummyClassifier() if self.target.classes else DummyRegressor()
            if len(test) == 1:  # or the prior would always lean away from the row that is left out
                train = np.append(train, test)
            if self.target.events is not None:  # every row has the same risk
                columns = columns._replace(y=np.zeros(len(self.y)))
        try:
            return fit(model, columns.take(train)), take_rows(columns.X, test)
        except ValueError as error:
            task = self.target.task + " with several targets" * (self.target.values.ndim > 1)
            error.add_note(
                f"{self.model_name} was being fitted on a subset of size {mask.sum()}, for {task}."
            )
            raise

    def _stays_sparse(self, model: BaseEstimator, mask: Mask) -> bool:
        """jaxfs's own k-NN, ridge and logistic regression can take many sparse columns as they are."""
        if self.sparse is None or self.preprocessing is not None or self.target.events is not None:
            return False
        is_own = isinstance(model, Pipeline) and isinstance(model[0], Encoder)
        return is_own and is_large(len(self.y), int((self.sparse.is_sparse & mask).sum()))

    def _encoded_sparsely(self, encoder: Encoder, mask: Mask, train: Rows) -> sparse.csr_matrix:
        """Sparse columns are scaled, but neither centred, which changes no prediction, nor clipped."""
        assert self.sparse is not None
        parts = [scaled(self.sparse.matrix[:, self.sparse.is_sparse & mask], train, encoder.scale)]
        if (is_dense := mask & ~self.sparse.is_sparse).any():
            dense, own = take_columns(self.X, is_dense), self._model(self.names, is_dense)[:-1]
            parts.append(own.fit(take_rows(dense, train)).transform(dense))
        return sparse.csr_matrix(sparse.hstack(parts))

    def _model(self, names: Sequence[str], mask: Mask) -> BaseEstimator:
        if self.estimator is None:
            return self.objective.model(self.target.task, names, mask)
        return narrowed(self.estimator, names, mask)

    def score(self, model: BaseEstimator, X: TableLike, rows: Rows) -> float:
        if self.weights is None:
            return self._scorer(model, X, self.y[rows])
        with config_context(enable_metadata_routing=False):
            return self._scorer(model, X, self.y[rows], sample_weight=self.weights[rows])


def model_name(model: BaseEstimator) -> str:
    last = model[-1] if isinstance(model, Pipeline) else model
    is_knn = isinstance(last, KNeighborsClassifier | KNeighborsRegressor)
    return f"{last.n_neighbors}-NN" if is_knn else type(last).__name__


def output_names(transformer: BaseEstimator, names: Sequence[str]) -> Sequence[str]:
    made = transformer.get_feature_names_out(getattr(transformer, "feature_names_in_", names))
    if not np.isin(made, names).all():
        raise ValueError(f"Expected a selector, but {type(transformer).__name__} makes new columns.")
    return made


class _Pooled(BaseEstimator):
    """Stands in for one model before a scorer, answering with each fold's model on that fold's test rows."""

    def __init__(self, trials: list[Trial], places: Rows, answers: dict[str, np.ndarray]) -> None:
        self.trials, self.places, self.answers = trials, places, answers

    @cached_property
    def classes_(self) -> np.ndarray:
        return np.unique(np.concatenate([model.classes_ for model, _ in self.trials]))

    def __getattr__(self, method: str) -> Any:
        responses = {"predict", "predict_proba", "decision_function"}
        if method not in responses or not hasattr(self.trials[0][0], method):
            raise AttributeError(method)

        def respond(X: TableLike) -> np.ndarray:
            if method not in self.answers:
                each = [self._answer(model, method, rows) for model, rows in self.trials]
                self.answers[method] = np.concatenate(each)
            return self.answers[method][self.places]

        respond.__name__ = method  # which scikit-learn's scorers read
        return respond

    def _answer(self, model: BaseEstimator, method: str, rows: TableLike) -> np.ndarray:
        """With a column of zeros for a class that this fold's model never saw."""
        answer = getattr(model, method)(rows)
        if answer.ndim == 1 or not hasattr(model, "classes_"):
            return answer
        return answer @ (model.classes_[:, None] == self.classes_)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.trials[0][0])
