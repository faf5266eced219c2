import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from jaxfs.studies import compare
from jaxfs.studies.measures import class_measures

RANK_ROWS = pd.DataFrame([(1, 2, 3), (1, 2, 3), (1, 3, 2), (1, 2, 3)], columns=["a", "b", "c"])


def test_the_worked_check_of_friedman_and_holm():
    comparison = compare(RANK_ROWS, higher_is_better=False)
    assert comparison.ranks.to_dict() == {"a": 1, "b": 2.25, "c": 2.75}
    assert comparison.friedman == pytest.approx((6.5, 0.0388), abs=5e-5)
    holm = comparison.holm
    assert list(holm.index) == ["c", "b"]
    np.testing.assert_allclose(holm[["z", "p"]], [[2.4749, 0.0133], [1.7678, 0.0771]], atol=5e-5)
    assert holm.threshold.tolist() == [0.025, 0.05]
    assert holm.significant.tolist() == [True, False]


def test_holms_divisor_for_nine_algorithms_on_24_tables():
    holm = compare(np.tile(np.arange(9), (24, 1))).holm
    np.testing.assert_allclose((holm["rank"] - 1) / holm.z, 0.7906, atol=5e-5)


def test_holm_stops_at_its_first_failure():
    holm = compare([(3, 2, 1), (3, 1, 2)] * 2).holm
    assert holm.p.iloc[1] < holm.threshold.iloc[1]
    assert not holm.significant.any()


def test_the_critical_difference_is_that_of_demsars_example():
    """Four classifiers on 14 tables."""
    assert compare(np.eye(14, 4)).critical_difference == pytest.approx(1.25, abs=0.005)


@given(st.integers(0, 10**6), st.sampled_from([5, 20]), st.integers(3, 5))
def test_scores_with_ties_match_scipy_and_the_textbook(seed, n, m):
    scores = pd.DataFrame(np.random.default_rng(seed).integers(8, size=(n, m)))
    comparison, ranks = compare(scores / 10), stats.rankdata(-scores, axis=1)
    np.testing.assert_allclose(comparison.ranks.sort_index(), ranks.mean(axis=0))
    assert comparison.friedman == pytest.approx(tuple(stats.friedmanchisquare(*scores.T.to_numpy())))
    ties = sum((t**3 - t).sum() for t in (np.unique(row, return_counts=True)[1] for row in ranks))
    plain = 12 * n / (m * (m + 1)) * ((ranks.mean(axis=0) ** 2).sum() - m * (m + 1) ** 2 / 4)
    assert comparison.friedman[0] == pytest.approx(plain / (1 - ties / (n * m * (m**2 - 1))))
    for (first, second), row in comparison.wilcoxon(comparison.control).iterrows():
        gains = scores[first] - scores[second]
        assert (row["T"], row.p) == pytest.approx(tuple(stats.wilcoxon(gains, zero_method="zsplit")))
        assert (row.wins, row.ties, row.losses) == ((gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum())
        assert abs(comparison.holm["effect size"][second]) == pytest.approx(1 - 4 * row["T"] / (n * (n + 1)))


def test_rounding_is_no_win_and_equal_scores_are_no_evidence():
    comparison = compare({"a": [0.1 + 0.2, 0.7], "b": [0.3, 0.7], "c": [0.3, 0.7]})
    assert comparison.friedman == (0, 1)
    assert comparison.wilcoxon()[["ties", "p"]].to_numpy().tolist() == [[2, 1]] * 3


def test_two_algorithms_get_the_sign_test():
    assert compare({"a": [1] * 9 + [0], "b": [0] * 9 + [1]}).friedman[0] == pytest.approx((9 - 1) ** 2 / 10)


@pytest.mark.parametrize(
    ("scores", "message"), [({"a": [1, 2]}, "two distinct"), ({"a": [1, None], "b": [1, 2]}, "finite score")]
)
def test_scores_that_cannot_be_compared_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        compare(scores)


@given(st.integers(0, 10**6), st.sampled_from([(2, 1), (2, 0), (4, None), (4, 2)]))
def test_measures_of_classes_are_scikit_learns(seed, case):
    (n_classes, positive), rng = case, np.random.default_rng(seed)
    truth, predicted = rng.permutation(30) % n_classes, rng.integers(n_classes, size=30)
    confidence = rng.multinomial(5, np.full(n_classes, 1 / n_classes), size=30) / 5
    focus = range(n_classes) if positive is None else [positive]
    assert class_measures(truth, predicted, confidence, n_classes, positive) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "sensitivity": metrics.recall_score(truth, predicted, labels=focus, average="macro"),
            "specificity": np.mean([metrics.recall_score(truth != c, predicted != c) for c in focus]),
            "auroc": np.mean([metrics.roc_auc_score(truth == c, confidence[:, c]) for c in focus]),
        }
    )
