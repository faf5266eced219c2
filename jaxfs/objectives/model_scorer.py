"""Scores of subsets on test rows, by a model that is fitted, scaling and all, on training rows alone."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import Label, Rows, TableLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.folds import Fold
from jaxfs.data.frames import as_frame, take_columns, take_rows
from jaxfs.objectives.array_model import model_name
from jaxfs.objectives.base import Objective
from jaxfs.objectives.conventions import predict
from jaxfs.objectives.fitting import fit
from jaxfs.objectives.narrowing import drops_every_column
from jaxfs.objectives.scorers import Scorer, resolve_scorer, takes_weights
from jaxfs.objectives.scoring import positive_class
from jaxfs.objectives.survival import Risks, Times, risks_at


class Trial(NamedTuple):
    model: BaseEstimator  # fitted
    X: TableLike  # the test rows, in the form that it takes, which may be a `Dataset`
    rows: Rows


@dataclass(eq=False)
class ModelScorer:
    dataset: Dataset
    objective: Objective  # whose model is fitted
    given_scoring: str | Scorer | None
    pos_label: Label
    preprocessing: Pipeline | None = None  # keeps the columns' names, and comes before the mask

    def __post_init__(self) -> None:
        target = self.dataset.target
        self.scoring, self._scorer = resolve_scorer(self.given_scoring, self.pos_label, target)
        self.positive = positive_class(self.scoring, self.pos_label, target.classes)
        if self.dataset.weights is not None and not takes_weights(self._scorer):
            raise ValueError(f"The scorer {self.scoring} cannot use sample_weight. Give it that parameter.")
        self._y, self.model_name = target.y, model_name(self.model(self.dataset))

    def model(self, dataset: Dataset) -> BaseEstimator:
        """Unfitted, for its columns."""
        return self.objective.model(dataset.target.task, dataset.cells.names, dataset.mask)

    def _fresh_model(self, dataset: Dataset) -> BaseEstimator:
        """A user's model is narrowed and seeded once for all the folds of a subset."""
        if not self.objective.takes_table_as_given:
            return self.model(dataset)
        key, last = (dataset.cells.names, dataset.features.tobytes()), vars(self).get("_last_model")
        if last is None or last[0] != key:
            last = self._last_model = key, self.model(dataset)
        with suppress(RuntimeError):  # CatBoost's, if narrowing has left it a dict
            return clone(last[1])
        return self.model(dataset)

    def trial(self, train: Dataset, test: Rows, mask: Mask) -> Trial:
        """`train` has all the columns."""
        tested, y = self.dataset.take(test), train.target.y
        if self.preprocessing is not None:
            fitted = clone(self.preprocessing).fit(train.X, y)
            names = tuple(output_names(fitted, train.names))
            mask = np.isin(names, np.array(train.names)[mask])
            train, tested = (
                each.with_table(fitted.transform(each.X), names=names) for each in (train, tested)
            )
        train, tested, weights = train.columns(mask), tested.columns(mask), train.weights
        # After preprocessing, the two sides are tables of their own, whose categories have other codes.
        X = train.X if self.objective.takes_table_as_given or self.preprocessing is not None else train
        model = self._fresh_model(train) if mask.any() else None
        if model is None or drops_every_column(model, X):
            return Trial(_constant(train, tested), tested.X, test)
        try:
            model = fit(model, X, y, train.units, weights)
        except Exception as error:  # each library has its own kind
            if not _varies(train):  # a model may refuse empty or constant columns
                return Trial(_constant(train, tested), tested.X, test)
            task = train.target.task + " with several targets" * (train.target.values.ndim > 1)
            error.add_note(
                f"{self.model_name} was being fitted on a subset of size {mask.sum()}, for {task}."
            )
            raise
        # A user's scorer may look at the rows itself.
        return Trial(model, tested.X if X is not train or callable(self.given_scoring) else tested, test)

    def fold_scores(self, folds: Sequence[Fold], mask: Mask, pooled: bool) -> Float[np.ndarray, " scores"]:
        return self.scores(
            (self.trial(self.dataset.take(train), test, mask) for train, test in folds), pooled
        )

    def scores(self, trials: Iterable[Trial], pooled: bool) -> Float[np.ndarray, " scores"]:
        """Each trial's score, or one score of all their `pooled` predictions."""
        if pooled:
            return self.partial_scores(list(trials), [slice(None)])
        return np.array(list(map(self.score, trials)))

    def partial_scores(
        self, trials: list[Trial], parts: Iterable[Rows | slice]
    ) -> Float[np.ndarray, " parts"]:
        """Of the trials' pooled predictions, at each of these sets of places among their test rows."""
        tested, answers = np.concatenate([each.rows for each in trials]), dict[str, np.ndarray]()

        def score(part: Rows | slice) -> float:
            places, is_users = np.arange(len(tested))[part], callable(self.given_scoring)
            if len(trials) == 1 and is_users:  # which may ask the model for anything
                return self.score(Trial(trials[0].model, take_rows(trials[0].X, places), tested[places]))
            X = self.dataset.take(tested[places]).X if is_users else places
            return self.score(Trial(Pooled(trials, places, answers), X, tested[places]))

        return np.array(list(map(score, parts)))

    def score(self, trial: Trial) -> float:
        model, X, rows = trial
        if self.dataset.weights is None:
            return self._scorer(model, X, self._y[rows])
        with config_context(enable_metadata_routing=False):
            return self._scorer(model, X, self._y[rows], sample_weight=self.dataset.weights[rows])


def _varies(dataset: Dataset) -> bool:
    """Whether any column has two values. They are read one by one, since they may be sparse."""
    X, column = dataset.X, np.arange(len(dataset.names))
    return any(as_frame(take_columns(X, column == j)).nunique().item() > 1 for j in column)


def _constant(train: Dataset, tested: Dataset) -> BaseEstimator:
    """The model of no column. In survival, every row has the same risk."""
    # Without the row that is left out, the prior would always lean away from it.
    both = [train, tested] if tested.n_rows == 1 else [train]
    y = np.concatenate(
        [each.target.y if each.target.events is None else np.zeros(each.n_rows) for each in both]
    )
    weights = np.concatenate(
        [np.ones(each.n_rows) if each.weights is None else each.weights for each in both]
    )
    return (
        DummyClassifier() if train.target.classes or train.target.is_multilabel else DummyRegressor()
    ).fit(y, y, weights)


def output_names(transformer: BaseEstimator, names: Sequence[str]) -> Sequence[str]:
    made = transformer.get_feature_names_out(getattr(transformer, "feature_names_in_", names))
    if not np.isin(made, names).all():
        raise ValueError(f"Expected a selector, but {type(transformer).__name__} makes new columns.")
    return made


class Pooled(BaseEstimator):
    """Stands in for one model before a scorer, answering with each fold's model on that fold's test rows."""

    def __init__(self, trials: list[Trial], places: Rows, answers: dict[str, np.ndarray]) -> None:
        self.trials, self.places, self.answers = trials, places, answers

    @cached_property
    def classes_(self) -> np.ndarray:
        return np.unique(np.concatenate([model.classes_ for model, *_ in self.trials]))

    def __getattr__(self, method: str) -> Any:
        responses = {"predict", "predict_proba", "decision_function"}
        if method not in responses or not hasattr(self.trials[0][0], method):
            raise AttributeError(method)

        def respond(X: TableLike) -> np.ndarray:
            if method not in self.answers:
                each = [self._answer(model, method, rows) for model, rows, _ in self.trials]
                self.answers[method] = np.concatenate(each)
            return self.answers[method][self.places]

        respond.__name__ = method  # which scikit-learn's scorers read
        return respond

    def risks(self, X: TableLike, times: Times) -> Risks:
        return np.concatenate([risks_at(model, rows, times) for model, rows, _ in self.trials])[self.places]

    def _answer(self, model: BaseEstimator, method: str, rows: TableLike) -> np.ndarray:
        """With a column of zeros for a class that this fold's model never saw."""
        answer = predict(model, rows) if method == "predict" else getattr(model, method)(rows)
        if answer.ndim == 1 or not hasattr(model, "classes_"):
            return answer
        return answer @ (model.classes_[:, None] == self.classes_)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.trials[0][0])
