import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import classes, quantity, some_masks
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from jaxfs import FeatureSelector, Wrapper, assess, search

X, Y = classes()
FOLDS = KFold(3, shuffle=True, random_state=0)


class Spy(GaussianNB):
    seen = None

    def fit(self, X, y):
        Spy.seen.append(X)
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("model", "table", "scoring", "n_jobs"),
    [
        (LogisticRegression(), (X, Y), None, None),
        (LogisticRegression(), (sparse.coo_matrix(X), np.array(["a", "b"])[Y]), "neg_log_loss", None),
        (LogisticRegression(), (X, Y), "roc_auc", None),
        (Ridge(), quantity(), "neg_median_absolute_error", None),
        (Ridge(), quantity(), lambda model, X, y: -np.abs(model.predict(X) - y).max(), 2),
    ],
)
def test_scores_are_scikit_learns(model, table, scoring, n_jobs):
    (X, y), masks = table, some_masks(3)
    evaluator = Wrapper(model, cv=FOLDS, scoring=scoring, n_jobs=n_jobs, alpha=0.9, loss_unit=1).prepare(X, y)
    X = X.toarray() if sparse.issparse(X) else X
    expected = np.array([cross_val_score(model, X[:, m], y, cv=FOLDS, scoring=scoring).mean() for m in masks])
    error = (0 if str(scoring).startswith("neg_") else 1) - expected
    scores = evaluator(np.vstack([masks, np.zeros(12, bool)]))
    np.testing.assert_allclose(scores.error[:3], error, atol=1e-4)
    np.testing.assert_allclose(scores.fitness, [*(0.9 * error + 0.1 * masks.mean(axis=1)), np.inf], atol=1e-4)


def test_a_bare_estimator_gets_five_folds_intact_frames_and_a_cache_that_dies_with_the_fit():
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"], index=np.arange(120) + 7).astype({"b": "float32"})
    selector = FeatureSelector("ga", Spy(), max_evaluations=200, random_state=0)
    for _ in range(2):
        Spy.seen = []
        assert selector.fit(frame, Y).result_.n_computed == 7
        assert len(Spy.seen) == 7 * 5 + 1  # one fit is timed, for the estimate
    for part in Spy.seen:
        pd.testing.assert_frame_equal(part, frame.loc[part.index, part.columns])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_estimators_exception_arrives_unchanged(n_jobs):
    def fail(model, X, y):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match=r"^mine$"):
        FeatureSelector("ga", Wrapper(GaussianNB(), scoring=fail, n_jobs=n_jobs)).fit(X, Y)


def test_the_seed_reaches_an_unseeded_estimator():
    objective, masks = Wrapper(RandomForestClassifier(2), cv=FOLDS), some_masks(3)
    first, again, other = (objective.prepare(X, Y, random_state=s)(masks).error.tolist() for s in (0, 0, 1))
    assert first == again != other


def test_a_long_search_is_announced_before_it_starts(capsys):
    evaluator = Wrapper(GaussianNB(), cv=2).prepare(X, Y)
    vars(evaluator)["seconds_per_mask"] = 6.0
    with pytest.warns(UserWarning, match="Scoring 30 subsets may take about 3 minutes"):
        search(evaluator, "ga", max_evaluations=30)
    search(evaluator, "ga", max_evaluations=5, verbose=True)
    assert "about 30 seconds" in capsys.readouterr().err


def visits(n_patients=200):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(n_patients), 2)
    marker, smoker = rng.normal(size=n_patients), rng.random(n_patients) < 0.3
    risk = marker + 2 * smoker + 0.5 * rng.normal(size=n_patients)
    frame = pd.DataFrame(rng.normal(size=(n_patients, 4))[patient]).add_prefix("lab")
    frame["age"] = rng.integers(30, 80, n_patients)[patient]
    frame["ward"] = pd.Categorical(rng.choice(list("ABC"), len(patient)))
    frame["marker"] = marker[patient] + 0.2 * rng.normal(size=len(patient))
    frame["smoker"] = np.where(smoker, "yes", "no")[patient]
    return frame.mask(rng.random(frame.shape) < 0.05), (risk > np.quantile(risk, 0.85))[patient], patient


def test_a_clinicians_case():
    X, y, patient = visits()
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encode = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    objective = Wrapper(make_pipeline(encode, LogisticRegression()), scoring="roc_auc", cv=2)
    selector = FeatureSelector(
        objective=objective, max_features=5, keep="age", max_evaluations=6, random_state=0
    )
    report = assess(selector, X, y, groups=patient, cv=2)
    assert report.scoring == "roc_auc"
    assert report.masks.sum(axis=1).max() <= 5
    assert (report.selection_frequency[["age", "marker", "smoker"]] == 1).all()
    assert report.test_score > 0.85


def separation(masks, X, y):
    gaps = jnp.abs((y - y.mean()) @ X) / len(y)
    return -(masks * (gaps - 0.025)).sum(axis=1)


def test_a_jax_function_of_the_table_is_an_objective_that_assess_can_score():
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    selector = FeatureSelector(objective=separation, keep="l", random_state=0)
    assert selector.fit(frame, Y).result_.selected == list("abcl")
    assert assess(selector, frame, Y).test_score > 0.75


def test_a_function_of_masks_alone_is_an_objective_but_cannot_be_assessed_fairly():
    wanted = np.arange(12) % 4 == 0
    selector = FeatureSelector(objective=lambda masks: (masks != wanted).sum(axis=1), random_state=0)
    np.testing.assert_array_equal(selector.fit(X, Y).support_, wanted)
    with pytest.raises(ValueError, match="no rows can be held out"):
        assess(selector, X, Y, cv=2)


def test_a_users_own_objective_gets_the_periods_of_time_as_its_groups():
    class Own:
        def prepare(self, X, y, groups, random_state):
            self.groups = groups
            return Wrapper(GaussianNB(), cv=2).prepare(X, y, groups)

    time = np.arange(120)[::-1]
    FeatureSelector("forward", own := Own(), max_features=1).fit(X, Y, time=time)
    np.testing.assert_array_equal(own.groups, time // 12)
