"""No target's unit decides a subset, and the error stays in the user's units."""

import numpy as np
import pytest
from helpers import N_FEATURES, N_ROWS, quantity, some_masks
from linear_references import FOLDS, several
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from jaxfs import KNN, FeatureSelector, Kernel, Linear, Wrapper
from jaxfs.algorithms.coevolution.by_uncertainty import relevance
from jaxfs.algorithms.learned.feature_weights import prepare_training, train
from jaxfs.driver.limits import resolve_space

RIDGE = make_pipeline(StandardScaler(), Ridge())
MSE, RMSE, MAE = "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"
OF_A_CONSTANT = {MSE: np.var, RMSE: np.std, MAE: lambda y: abs(y - np.median(y)).mean()}
MASK = some_masks(1)[0]


@pytest.mark.parametrize("scoring", OF_A_CONSTANT)
@pytest.mark.parametrize(
    ("objective", "model"),
    [
        (KNN(scale_per_fold=True), make_pipeline(MinMaxScaler(), KNeighborsRegressor())),
        (Linear(1.0), RIDGE),
        (Wrapper(RIDGE), RIDGE),
    ],
)
def test_the_fitness_holds_each_targets_loss_over_a_constants(objective, model, scoring):
    X, Y = several()
    losses = np.array([-cross_val_score(model, X[:, MASK], y, cv=FOLDS, scoring=scoring).mean() for y in Y.T])
    for unit, units in (None, list(map(OF_A_CONSTANT[scoring], Y.T))), (2.0, 2):
        evaluator = objective.set_params(cv=FOLDS, scoring=scoring, loss_unit=unit).prepare(X, Y)
        error, _, fitness = evaluator(MASK)
        assert error == pytest.approx(losses.mean(), rel=1e-4)
        assert fitness == pytest.approx(0.99 * np.mean(losses / units) + 0.01 * MASK.mean(), rel=1e-4)


@pytest.mark.parametrize(
    "scorer", ["neg_median_absolute_error", make_scorer(mean_squared_error, greater_is_better=False)]
)
def test_a_wrappers_other_losses_have_no_unit_either(scorer):
    X, y = quantity()
    small, large = (Wrapper(RIDGE, cv=2, scoring=scorer).prepare(X, y * unit)(MASK) for unit in (1e-6, 1e6))
    assert small.fitness == pytest.approx(large.fitness)


@pytest.mark.parametrize("objective", [KNN(scoring="mse"), Linear(scoring="mae"), Kernel("mse")])
@pytest.mark.parametrize("costs", [None, np.arange(1, 1 + N_FEATURES)])
def test_auto_chooses_alike_in_any_unit(objective, costs):
    X, _ = quantity()
    y = X[:, :3].sum(axis=1) + np.random.default_rng(1).normal(0, 0.2, N_ROWS)
    for unit in 1e-6, 1e6:
        selector = FeatureSelector(objective=objective, feature_costs=costs, random_state=0).fit(X, y * unit)
        assert np.flatnonzero(selector.support_).tolist() == [0, 1, 2]


def test_rankings_see_a_target_that_the_others_outnumber():
    X, _ = quantity()
    evaluator = KNN().prepare(X, np.c_[1000 * X[:, [0] * 9], X[:, 7]] ** 3)
    training, (draws,) = prepare_training(evaluator, resolve_space(evaluator.names), [np.arange(N_ROWS)], 0)
    for merit in train(training, draws), evaluator.table.relevance, relevance(evaluator.table):
        assert np.argsort(-merit)[:2].tolist() == [0, 7]


def test_a_wrapped_models_coefficients_count_alike_for_each_target():
    X, _ = quantity()
    Y = (X[:, :2] + np.random.default_rng(1).normal(0, 0.3, (N_ROWS, 2))) * [1000, 1]
    selector = FeatureSelector(objective=Wrapper(Ridge(), scoring="mse"), random_state=0).fit(X, Y)
    assert np.flatnonzero(selector.support_).tolist() == [0, 1]
