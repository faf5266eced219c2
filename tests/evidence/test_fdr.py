import numpy as np
import pandas as pd
import pytest
from helpers import N_ROWS, classes
from scipy import sparse, stats
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.evidence import noise, planted
from jaxfs import FDRSelector, assess
from jaxfs.data.basis import Basis
from jaxfs.data.dataset import Dataset
from jaxfs.data.scaling import Scaling
from jaxfs.evidence.fdr.distillation import ForwardSelection
from jaxfs.evidence.fdr.randomisation import Residuals, p_values

pytestmark = pytest.mark.filterwarnings(
    "ignore:No feature can be shown", "ignore:.*all but give", "ignore:No features were"
)


def fitted(X, y, **options):
    return FDRSelector(random_state=0).fit(X, y, **options)


@parametrize_with_checks([FDRSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_finds_linear_and_bent_effects_but_seldom_their_neighbours():
    tables = [planted.simulated(seed, N_ROWS, 20, 4, n_bent=2, noise=0.5) for seed in range(20)]
    outcome = pd.DataFrame([table.outcome(fitted(table.X, table.y).support_) for table in tables]).mean()
    assert outcome.power > 0.95
    assert outcome.false_share < 0.15


def test_p_values_are_not_too_small_for_skewed_rare_and_nominal_columns():
    rng, found = np.random.default_rng(0), []
    for _ in range(10):
        X = pd.DataFrame(np.c_[np.exp(2 * rng.normal(size=(N_ROWS, 12))), rng.random((N_ROWS, 12)) < 0.05])
        X[24] = rng.choice(list("abcdef"), N_ROWS)
        found += [fitted(X, y).pvalues_ for y in (rng.random(N_ROWS) < 0.1, rng.standard_cauchy(N_ROWS))]
    assert 0.01 < np.mean(np.array(found) < 0.05) < 0.07


def test_a_linear_trend_has_the_p_value_of_its_correlation():
    x, y = np.random.default_rng(1).normal(size=(2, 1, N_ROWS))
    y += 0.2 * x
    test = Residuals.of(x - x.mean(), y - y.mean(), False)
    found = p_values([test], np.array([test.statistic(np.ones(N_ROWS), False)]), 10_000, 0)[0]
    assert found == pytest.approx(stats.pearsonr(x[0], y[0]).pvalue, rel=0.5)


def test_the_controls_are_scikit_learns_forward_selection():
    X, y, _ = planted.simulated(0, N_ROWS, 12, 3, noise=1)
    basis = Basis.of(Dataset.of(X, y).table(Scaling()), splines=False)
    controls = ForwardSelection(basis).controls(((y - y.mean()) / y.std() / N_ROWS**0.5)[None])
    every = [(np.arange(N_ROWS), np.arange(N_ROWS))]
    forward = SequentialFeatureSelector(LinearRegression(), n_features_to_select=len(controls), cv=every)
    assert sorted(controls) == forward.fit(basis.columns.T, y).get_support(indices=True).tolist()


def test_categories_missing_values_and_every_kind_of_target():
    X, labels = classes(3)
    frame, y = pd.DataFrame(X).add_prefix("x").assign(x11=1.0), X[:, 3] + 0.3 * X[:, 9]
    assert fitted(frame, labels).support_[:2].all()
    frame["x3"], frame["x9"] = pd.qcut(frame.x3, 4, labels=list("bdac")), frame.x10.where(X[:, 9] < 0)
    survival = pd.DataFrame({"event": X[:, 8] < 1, "time": np.exp(y)})
    for target in y, np.c_[y, X[:, 3]], survival:
        evidence = fitted(frame, target).evidence_
        assert evidence.selected.x3
        assert evidence.p_value.x11 == 1
    assert fitted(frame, y).evidence_.selected.x9
    np.testing.assert_allclose(evidence.q_value, stats.false_discovery_control(evidence.p_value))


def test_says_why_it_found_nothing():
    X, y = classes()
    with pytest.warns(UserWarning, match="too weak for 120 rows"):
        assert not fitted(X[:, 3:], y).support_.any()
    with pytest.warns(
        UserWarning, match="nearly a function of other columns, so they add little: 'x0', 'x1'"
    ):
        assert not fitted(np.c_[X[:, 0], 2 * X[:, 0], X[:, 5]], y).support_.any()
    assert assess(FDRSelector(0.01, random_state=0), X[:, 3:], y, cv=2).test_score == 0.5
    with pytest.raises(ValueError, match="between 0 and 1"):
        FDRSelector(0).fit(X, y)


def test_a_patients_visits_count_once():
    rng, patient = np.random.default_rng(0), np.arange(N_ROWS) // 6
    tables = [rng.normal(size=(20, 12))[patient] + 0.3 * rng.normal(size=(N_ROWS, 12)) for _ in range(8)]
    assert all(
        FDRSelector(safeguards=False, random_state=0).fit(X, patient % 2).support_.any() for X in tables
    )
    assert sum(fitted(X, patient % 2, groups=patient).support_.any() for X in tables) <= 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", noise.MAKERS[1:])
def test_the_safeguards_keep_it_from_finding_things_in_noise(make):
    tables = [make(np.random.default_rng(seed)) for seed in range(3)]
    assert sum(fitted(X, y).support_.sum() for X, y in tables) <= 2


@pytest.mark.parametrize("rows_a_time", [1, 20])
def test_a_cause_is_told_from_columns_that_only_drift_with_the_target(rows_a_time):
    rng, time = np.random.default_rng(0), np.arange(N_ROWS) // rows_a_time
    X = 3 * rng.normal(size=(N_ROWS, 7)).cumsum(axis=0)[time] + rng.normal(size=(N_ROWS, 7))
    order, y = rng.permutation(N_ROWS), X[:, 0] + X[:, 6]
    assert FDRSelector(safeguards=False, random_state=0).fit(X[order, :6], y[order]).support_[1:].any()
    assert fitted(X[order, :6], y[order], time=time[order]).get_support(indices=True).tolist() == [0]


def test_a_column_that_sets_only_the_censoring_is_seldom_chosen():
    rng, chosen = np.random.default_rng(0), []
    for _ in range(4):
        X = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 600)
        ends = rng.exponential(np.exp(-X * [1, 1.5]))
        chosen.append(
            fitted(X, pd.DataFrame({"event": ends[:, 0] < ends[:, 1], "time": ends.min(1)})).support_
        )
    assert np.sum(chosen, axis=0).tolist() in ([4, 0], [4, 1])


@pytest.mark.parametrize("kind", ["50 sites", "a threshold"])
def test_columns_that_only_share_a_confounder_are_seldom_chosen(kind):
    rng, n_false = np.random.default_rng(0), 0
    for _ in range(6):
        cause = rng.integers(50, size=600) if kind == "50 sites" else rng.normal(size=600)
        effects = (
            1.5 * rng.normal(size=(50, 5))[cause] if kind == "50 sites" else 2.0 * (cause[:, None] > 0.1)
        )
        y, *others = (effects + rng.normal(size=(600, 5))).T
        selector = FDRSelector(nominal=[0] * (kind == "50 sites"), random_state=0)
        n_false += selector.fit(np.c_[cause, *others], y).support_[1:].sum()
    assert n_false <= 4


def test_says_where_it_cannot_do_its_job():
    X, y = classes()
    with pytest.raises(ValueError, match="20,000 rows and 50,000 columns"):
        fitted(sparse.eye_array(20_000, 50_000, format="csr"), np.arange(20_000) % 2)
    with pytest.warns(UserWarning, match="Only the 30 commonest categories of 'x0'"):
        FDRSelector(nominal=0).fit(np.c_[np.arange(N_ROWS) // 2, X], y)
    with pytest.raises(ValueError, match="same mean target"):
        fitted(X, np.arange(N_ROWS) % 2, groups=np.arange(N_ROWS) // 2)


def test_one_row_of_a_rare_class_is_no_evidence_for_a_rare_feature():
    X, row = classes()[0][:, 3:], np.arange(N_ROWS)
    X[:, 0], X[:, 1] = row < 2, (row < 2) * (1 + row)
    X[:, 2] = row < 3
    assert fitted(X, row % 20 == 0).pvalues_[:3].min() > 0.03
