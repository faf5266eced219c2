import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import jaxfs
from jaxfs import Wrapper
from jaxfs.objectives.narrowing import narrowed

NAMES, MASK = list("abcd"), np.array([False, True, False, True])
FRAME = pd.DataFrame(classes()[0][:, :4], columns=NAMES).assign(d=np.arange(N_ROWS) % 7)
Y, FOLDS = FRAME["d"] % 2, list(KFold(2).split(FRAME))


@pytest.mark.parametrize(
    ("setting", "whole", "narrow"),
    [
        ("categorical_features", [0, 3], [1]),
        ("categorical_features", [-1], [1]),
        ("categorical_features", ["a", "d"], ["d"]),
        ("categorical_features", [True, False, False, True], [1]),
        ("categorical_features", np.array([True, False, False, True]), [1]),
        ("categorical_features", "from_dtype", "from_dtype"),
        ("monotonic_cst", [1, -1, 1, 0], [-1, 0]),
        ("monotonic_cst", {"a": 1, "b": -1}, {"b": -1}),
        ("interaction_cst", [{0, 1}, {2}, {2, 3}], [[0], [1]]),
        ("interaction_cst", "pairwise", "pairwise"),
    ],
)
def test_settings_follow_their_columns(setting, whole, narrow):
    model = HistGradientBoostingClassifier(**{setting: whole})
    nested = make_pipeline(
        StandardScaler(), VotingClassifier([("one", GridSearchCV(model, {"max_iter": [1]}))])
    )
    assert vars(narrowed(model, NAMES, MASK))[setting] == narrow
    assert vars(narrowed(nested, NAMES, MASK)[-1].estimators[0][1].estimator)[setting] == narrow
    assert vars(model)[setting] is whole


@pytest.mark.parametrize(
    ("setting", "whole", "narrow"),
    [
        ("mc", [1, -1, 1, 0], [-1, 0]),
        ("fc", "1,0.5,1,0.25", "0.5,0.25"),
        ("cegb_penalty_feature_lazy", [1, 2, 3, 4], [2, 4]),
        ("interaction_constraints", "[0,1]", "[[0]]"),
        ("monotone_constraints", "(1,-1,1,0)", "(-1,0)"),
        ("monotone_constraints", "0:1,3:-1", "1:-1"),  # this and the rest are CatBoost's
        ("feature_weights", "a:2,b:0.5", "b:0.5"),
        ("feature_weights", "2:0.5", {}),
        ("cat_features", (0, 3), (1,)),
    ],
)
def test_boosting_libraries_settings_follow_their_columns(setting, whole, narrow):
    assert narrowed(LGBMRegressor(**{setting: whole}), NAMES, MASK).get_params()[setting] == narrow


@pytest.mark.parametrize(
    ("numbers", "categories"),
    [
        (["a", "b"], ["d"]),
        ([0, 1], [3]),
        (slice(0, 2), slice("d", "d")),
        (make_column_selector("[ab]"), [-1]),
    ],
)
def test_a_column_transformer_scores_as_one_written_for_the_subset(numbers, categories):
    def model(numbers, categories):
        steps = (StandardScaler(), numbers), (OneHotEncoder(), categories)
        return make_pipeline(make_column_transformer(*steps), LogisticRegression())

    evaluator = Wrapper(model(numbers, categories), cv=FOLDS, scoring="neg_log_loss").prepare(FRAME, Y)
    expected = cross_val_score(model(["b"], ["d"]), FRAME, Y, cv=FOLDS, scoring="neg_log_loss").mean()
    with_both, with_unused_alone = evaluator([MASK, [False, False, True, False]]).error
    assert -with_both == pytest.approx(expected)
    assert with_unused_alone == pytest.approx(np.log(2), abs=0.02)


def test_the_final_estimator_of_an_assessment_is_narrowed_too():
    def model(column):
        return HistGradientBoostingClassifier(
            categorical_features=[column], max_iter=3, max_depth=1, min_samples_leaf=2
        )

    last = SelectKBest(lambda X, y: np.arange(4.0), k=1)
    X = FRAME.assign(d=np.arange(N_ROWS) % 4)
    report = jaxfs.assess(last, X, X["d"] % 2, cv=FOLDS, final_estimator=model(3))
    assert report.test_score == cross_val_score(model(0), X[["d"]], X["d"] % 2, cv=FOLDS).mean() == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            make_pipeline(PolynomialFeatures(), HistGradientBoostingClassifier(categorical_features=[1])),
            "categorical_features of HistGradientBoostingClassifier.*PolynomialFeatures",
        ),
        (HistGradientBoostingClassifier(monotonic_cst=[1, 0]), "monotonic_cst.*2 entries for 4 columns"),
        (HistGradientBoostingClassifier(categorical_features=["e"]), "no column 'e'"),
        (GridSearchCV(HistGradientBoostingClassifier(), {"monotonic_cst": [[1, 0, 0, 0]]}), "monotonic_cst"),
        (GridSearchCV(LGBMRegressor(), {"mc": ["1,0,0,0"]}), "it varies mc"),
        (LGBMRegressor(forced_splits="splits.json"), "forced_splits of LGBMRegressor"),
    ],
)
def test_what_cannot_be_narrowed_is_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        Wrapper(model).prepare(FRAME, Y)
