"""PyCCEA's models, metrics and fitness functions as a jaxfs objective."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, linear_model, naive_bayes, svm
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from jaxfs.data.features import holds_numbers, nominal_columns
from jaxfs.data.outliers import Quantiles, Winsorizer
from jaxfs.data.scaling import Scaling
from jaxfs.data.target import CLASSIFICATION, REGRESSION
from jaxfs.objectives.base import Objective
from jaxfs.objectives.registry import OBJECTIVES, as_objective
from jaxfs.pyccea.config import Config
from jaxfs.pyccea.rows import Data

_MODELS: dict[str, dict[str, Callable[[], BaseEstimator] | None]] = {
    CLASSIFICATION: {
        "k_nearest_neighbors": None,
        "logistic_regression": linear_model.LogisticRegression,
        "support_vector_machine": svm.SVC,
        "random_forest": partial(ensemble.RandomForestClassifier, class_weight="balanced", random_state=0),
        "gaussian_naive_bayes": naive_bayes.GaussianNB,
        "multinomial_naive_bayes": naive_bayes.MultinomialNB,
        "complement_naive_bayes": naive_bayes.ComplementNB,
    },
    REGRESSION: {
        "k_nearest_neighbors": None,
        "linear": linear_model.LinearRegression,
        "ridge": linear_model.Ridge,
        "lasso": linear_model.Lasso,
        "elastic_net": linear_model.ElasticNet,
        "random_forest": partial(ensemble.RandomForestRegressor, random_state=0),
        "support_vector_machine": svm.SVR,
    },
}
_CLASS_METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "specificity")
_METRICS = {
    CLASSIFICATION: {name: name for name in _CLASS_METRICS} | {"f1_score": "f1"},
    REGRESSION: {name: name for name in ("mae", "mse", "rmse", "mape")},
}
_SCALES = {"min_max": "minmax", "standard": "standard"}
_SCALERS = {"minmax": MinMaxScaler, "standard": StandardScaler}


class Goal(NamedTuple):
    """An objective, and the way from its figures to PyCCEA's."""

    objective: Objective
    score_unit: float  # PyCCEA's losses are positive, and its MAPE is in percent
    best_fitness: float
    fitness_unit: float
    scaling: Scaling

    def prepare(self, data: Data, seed: int) -> Any:
        """On the training rows. With any model, a decomposition sees them as the file scales them."""
        X, y = data.X.iloc[data.train], data.y.iloc[data.train]
        evaluator = self.objective.prepare(X, y, random_state=seed)
        evaluator.source.scaling = self.scaling  # a k-NN has it already, and another model has made no table
        return evaluator

    def fitness(self, ours: Any) -> Any:
        return self.best_fitness - self.fitness_unit * ours


def make_goal(data: Data, data_config: Config, config: Config) -> Goal:
    task = config("wrapper.task")
    model = config.choice("wrapper.model_type", _MODELS[task], task)
    scoring = config.choice("evaluation.eval_function", _METRICS[task], task)
    if config("evaluation.eval_mode", None) != data_config("general.splitter_type"):
        config.disregard("evaluation.eval_mode")
    by_distance = config("evaluation.fitness_function", "penalty") == "distance"
    if by_distance and (model is not None or task != CLASSIFICATION):
        raise config.error('evaluation.fitness_function = "distance" is for k_nearest_neighbors and classes.')
    weights = config("evaluation.weights")
    if len(weights) != (count := 2 + by_distance) or not math.isclose(sum(weights), 1, abs_tol=1e-6):
        raise config.error(f"evaluation.weights must be {count} numbers that add up to 1, not {weights}.")

    unit = 100 if scoring == "mape" else 1
    total = 1 if by_distance else unit * weights[0] + weights[1]
    labels = set(data.y.iloc[data.train])
    positive = 1 if task == CLASSIFICATION and len(labels) == 2 and 1 in labels else None
    alpha = unit * weights[0] / total
    options = {"cv": data.cv, "scoring": scoring, "task": task, "alpha": alpha, "pos_label": positive}
    options["loss_unit"] = 1.0  # PyCCEA weighs a loss as it is
    scale, quantiles = _preprocessing(data_config)
    if scale == "standard" and model in {naive_bayes.MultinomialNB, naive_bayes.ComplementNB}:
        cause = f"wrapper.model_type = {config('wrapper.model_type')!r} takes no negative values"
        raise config.error(f'{cause}, so set normalization.method = "min_max" in {data_config.name}.')
    if task == REGRESSION and not holds_numbers(data.y):
        cause = f"the target {data.y.name!r} does not hold numbers"
        raise config.error(f'wrapper.task is "regression", but {cause}.')
    if model is None:
        options |= {"scale": scale, "winsorize": quantiles, "scale_per_fold": data.cv != "loo"}
        objective: Objective = OBJECTIVES["knn"](
            1, clip_outliers=False, distance_weights=tuple(weights) if by_distance else None, **options
        )
    else:
        pipeline = make_pipeline(*_encoding(data, scale, quantiles), model())
        objective = as_objective(pipeline).set_params(n_jobs=config("evaluation.n_workers", None), **options)
    if task == REGRESSION:
        return Goal(objective, -unit, 0, total, Scaling(scale, quantiles))
    return Goal(objective, 1, 1 if by_distance else weights[0], total, Scaling(scale, quantiles))


def _preprocessing(config: Config) -> tuple[str | None, Quantiles | None]:
    """As in PyCCEA, nothing is clipped unless it is scaled too."""
    if not config("normalization.normalize", False):
        return None, None
    scale = _SCALES[config("normalization.method")]
    if not config("preprocessing.winsorization", False):
        return scale, None
    quantiles = tuple(config("preprocessing.quantiles"))
    if len(quantiles) != 2 or quantiles[0] >= quantiles[1]:
        raise config.error(f"preprocessing.quantiles must be [low, high], not {list(quantiles)}.")
    return scale, quantiles


def _encoding(data: Data, scale: str | None, quantiles: Quantiles | None) -> list[BaseEstimator]:
    steps = [SimpleImputer(strategy="median", keep_empty_features=True)]
    steps += [Winsorizer(quantiles)] if quantiles else []
    steps += [_SCALERS[scale]()] if scale else []
    if not nominal_columns(data.X).any():
        return steps
    numbers = make_pipeline(*steps), make_column_selector(dtype_include=np.number)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return [make_column_transformer(numbers, remainder=one_hot)]
