"""Models that depart from scikit-learn's conventions, or that need more than X and y."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes, quantity
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.metrics import as_concordance_index_ipcw_scorer, as_integrated_brier_score_scorer
from sksurv.util import Surv
from xgboost import XGBClassifier

from jaxfs import Wrapper

X, Y = classes(3)
FOLDS, EVERYTHING = KFold(2), np.ones((1, 12), bool)


def score_of(model, X, y, groups=None, cv=FOLDS, **options):
    return 1 - Wrapper(model, cv=cv, **options).prepare(X, y, groups)(EVERYTHING).error[0]


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        (as_integrated_brier_score_scorer(CoxPHSurvivalAnalysis(), [0.9, 1.1]), CoxPHSurvivalAnalysis()),
        (as_concordance_index_ipcw_scorer(IPCRidge()), IPCRidge()),
        (GridSearchCV(make_pipeline(IPCRidge()), {}, cv=2), IPCRidge()),
    ],
)
def test_concordance_is_of_a_risk_whatever_the_model_predicts_and_scores(model, plain):
    y = Surv.from_arrays(np.arange(N_ROWS) % 5 > 0, np.exp(X[:, 3] + np.sin(np.arange(N_ROWS))))
    assert score_of(model, X, y) == pytest.approx(cross_val_score(plain, X, y, cv=FOLDS).mean())


class LikeCatBoost(GaussianNB):
    def predict(self, X):
        return super().predict(X)[:, None]

    def get_params(self, deep=True):
        return deepcopy(super().get_params(deep))


@pytest.mark.parametrize("cv", [FOLDS, "loo"])
def test_predictions_may_come_as_a_column(cv):
    found, expected = (
        score_of(kind(), X[:30], Y[:30], cv=cv, scoring="f1") for kind in (LikeCatBoost, GaussianNB)
    )
    assert found == expected


def test_a_setting_that_cannot_be_copied_is_named_with_the_way_on():
    with pytest.raises(ValueError, match=r"priors.*as a tuple"):
        Wrapper(LikeCatBoost(priors=[0.2, 0.3, 0.5])).prepare(X, Y)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [-1, 1, 2]])
def test_xgboost_takes_any_labels(labels):
    model = make_pipeline(XGBClassifier(n_estimators=2, n_jobs=1))
    expected = cross_val_score(model, X, Y, cv=FOLDS, scoring="f1_macro").mean()
    assert score_of(model, X, np.array(labels)[Y], scoring="f1") == pytest.approx(expected)


@pytest.mark.parametrize("tuned", [GridSearchCV(Ridge(), {"alpha": [1, 30]}), RidgeCV([1, 30], scoring="r2")])
def test_groups_reach_a_model_that_tunes_itself(tuned):
    (X, y), groups = quantity(), np.arange(N_ROWS) // 4
    search = GridSearchCV(Ridge(), {"alpha": [1, 30]}, cv=GroupKFold(2))
    expected = cross_val_score(search, X, y, cv=FOLDS, params={"groups": groups}).mean()
    assert score_of(tuned.set_params(cv=GroupKFold(2)), X, y, groups) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_subset_that_is_empty_in_a_fold_scores_as_no_column_does():
    frame, first = pd.DataFrame(X).add_prefix("c"), np.arange(12) == 0
    frame.loc[1:, "c0"] = np.nan
    evaluator = Wrapper(
        make_pipeline(SimpleImputer(), LogisticRegression()), cv=FOLDS, scoring="balanced_accuracy"
    )
    assert evaluator.prepare(frame, Y)([first]).error == pytest.approx(2 / 3)


def test_pos_label_is_refused_where_the_users_scorer_would_ignore_it():
    y = 1 + (Y == 0)
    with pytest.raises(ValueError, match="pos_label=2 cannot reach"):
        score_of(GaussianNB(), X, y, scoring=make_scorer(f1_score), pos_label=2)
    own = score_of(GaussianNB(), X, y, scoring=make_scorer(f1_score, pos_label=2), pos_label=2)
    assert own == pytest.approx(score_of(GaussianNB(), X, y, scoring="f1", pos_label=2))
