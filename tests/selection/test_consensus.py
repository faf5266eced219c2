from dataclasses import dataclass

import numpy as np
import pytest
from helpers import N_ROWS, classes
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxfs import KNN, ConsensusSelector, FeatureSelector, assess

X, Y = classes()


def consensus(threshold=0.7, **space):
    search = FeatureSelector("ga", max_evaluations=300, **space)
    return ConsensusSelector(search, threshold=threshold, n_resamples=10, random_state=0)


@dataclass
class Size:
    """An objective that compiles nothing, with a repr that is the same in every process."""

    def __call__(self, masks):
        return np.asarray(masks).sum(axis=1)


@parametrize_with_checks(
    [ConsensusSelector(FeatureSelector("forward", Size(), max_evaluations=1), n_resamples=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "a function as the objective refuses weights"
        for form in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:The objective is a function")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_keeps_what_enough_resamples_chose():
    fitted = consensus().fit(X, Y)
    assert fitted.support_[:3].all()
    np.testing.assert_array_equal(fitted.support_, fitted.frequencies_ >= 0.7)
    np.testing.assert_array_equal(fitted.support_, fitted.ranking_ == 1)
    np.testing.assert_array_equal(fitted.frequencies_, consensus().fit(X, Y).frequencies_)
    assert 0 < fitted.frequencies_[3:].mean() < 0.5


def test_resamples_differ_hold_no_row_twice_and_keep_groups_whole():
    seen = []

    def spy(X, y):
        seen.append(X[:, -1].astype(int))
        return f_classif(X, y)

    numbered = np.column_stack([X, np.arange(N_ROWS)])
    ConsensusSelector(SelectKBest(spy, k=2), n_resamples=4, sample_share=0.5, safeguards=False).fit(
        numbered, Y, groups=np.arange(N_ROWS) // 6
    )
    assert len({tuple(rows) for rows in seen}) == 4
    for rows in seen:
        assert len(set(rows)) == len(rows) == 60
        assert set(np.bincount(rows // 6)) == {0, 6}


@pytest.mark.filterwarnings("ignore:Many rows are copies|Column 'x12' is taken as an ID")
def test_resamples_keep_copies_and_periods_whole_and_an_id_is_never_kept():
    seen, first = [], np.arange(N_ROWS) // 3

    def spy(X, y):
        seen.append(X[:, 0])
        return np.arange(X.shape[1])

    selector = ConsensusSelector(SelectKBest(spy, k=2), threshold=0, n_resamples=2)
    selector.fit(np.column_stack([X[first], np.arange(N_ROWS)]), Y[first])
    assert selector.support_.tolist() == [True] * 12 + [False]
    assert set(np.unique(seen[0], return_counts=True)[1]) == {3}
    selector.fit(X, X[:, 0] + X[:, 1], time=np.arange(N_ROWS))
    assert set(np.isin(X[:, 0], seen[-1]).reshape(10, -1).mean(axis=1)) == {0, 1}


@pytest.mark.parametrize("threshold", [0, 1])
def test_the_searchs_constraints_hold_at_any_threshold(threshold):
    support = (
        consensus(threshold, min_features=5, max_features=5, keep=[11], feature_groups=[[0, 10]])
        .fit(X, Y)
        .support_
    )
    assert support[[0, 10, 11]].all()
    assert support.sum() == 6


def test_nothing_is_kept_if_the_resamples_agree_on_nothing():
    rng = np.random.default_rng(0)
    at_random = SelectKBest(lambda X, y: rng.random(X.shape[1]), k=1)
    with pytest.warns(UserWarning, match="none is kept"):
        assert not ConsensusSelector(at_random).fit(X, Y).support_.any()
    with pytest.raises(ValueError, match="limit of 10,000"):
        ConsensusSelector(n_resamples=10**10).fit(X, Y)


def test_assess_scores_it_with_the_searchs_objective():
    selector = consensus().set_params(selector__objective=KNN(scoring="auroc"), n_resamples=3)
    report = assess(selector, X, Y)
    assert report.scoring == "roc_auc"
    assert report.test_score > 0.8
