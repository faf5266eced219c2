from itertools import combinations, permutations, product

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
    assert comparison.friedman == pytest.approx((6.5, 54 / 6**4))  # where χ² has 0.0388
    holm = comparison.holm
    assert list(holm.index) == ["c", "b"]
    np.testing.assert_allclose(holm[["z", "p"]], [[2.4749, 0.0133], [1.7678, 0.0771]], atol=5e-5)
    assert holm.threshold.tolist() == [0.05 / 3, 0.05 / 2]  # of three pairs
    assert holm.significant.tolist() == [True, False]


def test_holms_divisor_for_nine_algorithms_on_24_tables():
    holm = compare(np.tile(np.arange(9), (24, 1))).holm
    np.testing.assert_allclose((holm["rank"] - 1) / holm.z, 0.7906, atol=5e-5)


def test_holm_stops_at_its_first_failure():
    holm = compare([(3, 2, 1), (3, 1, 2)] * 2, alpha=0.09).holm
    assert holm.p.iloc[1] < holm.threshold.iloc[1]
    assert not holm.significant.any()


def test_no_pair_is_parted_unless_friedmans_test_finds_a_difference():
    middle = np.arange(2, 12)
    rows = [(1, 12, *middle), (1, 12, *middle[::-1])] * 2 + [(6, 7, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12)]
    comparison = compare([*rows, (6, 7, 12, 11, 10, 9, 8, 5, 4, 3, 2, 1)])
    assert comparison.holm.p.iloc[0] < comparison.holm.threshold.iloc[0]
    assert comparison.friedman[1] > 0.05
    assert not comparison.holm.significant.any()


@pytest.mark.parametrize("lead", [0, 3])
def test_equal_algorithms_are_seldom_parted_whether_or_not_the_others_trail(lead):
    """With a correction for the control's pairs alone, the first rate is 0.17."""
    means, rng = lead * (np.arange(12) < 11), np.random.default_rng(0)
    holms = [compare(rng.normal(means, size=(20, 12))).holm for _ in range(150)]
    assert np.mean([holm.significant.drop([11] * bool(lead)).any() for holm in holms]) < 0.06
    assert not lead or all(holm.significant[11] for holm in holms)


def test_the_critical_difference_is_that_of_demsars_example():
    """Four classifiers on 14 tables."""
    assert compare(np.eye(14, 4)).critical_difference == pytest.approx(1.25, abs=0.005)


@given(st.integers(0, 10**6), st.integers(3, 5))
def test_scores_with_ties_match_scipy_and_the_textbook(seed, m):
    n = 20
    scores = pd.DataFrame(np.random.default_rng(seed).integers(8, size=(n, m)))
    comparison, ranks = compare(scores / 10), stats.rankdata(-scores, axis=1)
    np.testing.assert_allclose(comparison.ranks.sort_index(), ranks.mean(axis=0))
    assert comparison.friedman == pytest.approx(tuple(stats.friedmanchisquare(*scores.T.to_numpy())))
    ties = sum((t**3 - t).sum() for t in (np.unique(row, return_counts=True)[1] for row in ranks))
    plain = 12 * n / (m * (m + 1)) * ((ranks.mean(axis=0) ** 2).sum() - m * (m + 1) ** 2 / 4)
    assert comparison.friedman[0] == pytest.approx(plain / (1 - ties / (n * m * (m**2 - 1))))
    for (first, second), row in comparison.wilcoxon(comparison.control).iterrows():
        gains = scores[first] - scores[second]
        assert row["T"] == stats.wilcoxon(gains, zero_method="zsplit").statistic
        assert (row.wins, row.ties, row.losses) == ((gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum())
        assert abs(comparison.holm["effect size"][second]) == pytest.approx(1 - 4 * row["T"] / (n * (n + 1)))


@given(st.integers(0, 10**6), st.integers(1, 13))
def test_wilcoxons_p_is_that_of_all_signs_and_is_adjusted_for_all_pairs(seed, n):
    scores = np.random.default_rng(seed).integers(5, size=(n, 4)) + np.array([0, 2, 0, 1])
    signs, expected = np.array(list(product([-1, 1], repeat=n))), {}
    for first, second in combinations(range(4), 2):
        gains = scores[:, first] - scores[:, second]
        sums = abs(signs @ (stats.rankdata(abs(gains)) * np.sign(gains)))
        expected[frozenset([first, second])] = np.mean(sums >= sums[-1])
    rising = sorted(expected.values())
    for pair, row in pd.concat([compare(scores).wilcoxon(), compare(scores).wilcoxon(2)]).iterrows():
        p = expected[frozenset(pair)]
        adjusted = max(min(1, (6 - i) * each) for i, each in enumerate(rising) if each <= p)
        assert (row.p, row["adjusted p"]) == pytest.approx((p, adjusted))
        assert row.wins == (scores[:, pair[0]] > scores[:, pair[1]]).sum()


@pytest.mark.parametrize(("n", "decimals"), [(40, 8), (400, 0)])
def test_wilcoxons_p_on_many_tables_is_scipys(n, decimals):
    scores = np.random.default_rng(0).normal([0, 0.2], size=(n, 2)).round(decimals)
    expected = stats.wilcoxon(*scores.T, zero_method="pratt").pvalue
    assert compare(scores).wilcoxon().p.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "rows", [[(2, 1, 1)] * 3, [(3, 2, 1)], [(1, 2, 3), (1, 2, 2), (1, 3, 2), (0, 0, 0)], [(1, 2, 3, 4)] * 2]
)
def test_friedmans_p_on_few_tables_is_that_of_all_permutations(rows):
    every = np.array(list(product(*map(permutations, stats.rankdata(rows, axis=1)))))
    squares = (every.sum(axis=1) ** 2).sum(axis=1)
    assert compare(rows).friedman[1] == pytest.approx(np.mean(squares >= squares[0]))


def test_friedmans_p_from_drawn_permutations_is_near_the_exact_one_in_any_order():
    """One of twelve wins each table. It is the same one both times with a chance of 1/12; χ² has 0.024."""
    assert compare(np.eye(12)[[0, 0]]).friedman[1] == pytest.approx(1 / 12, abs=0.01)
    scores = np.random.default_rng(0).integers(4, size=(8, 4))
    assert compare(scores).friedman == compare(scores[::-1, ::-1]).friedman


def test_rounding_is_no_win_and_equal_scores_are_no_evidence():
    comparison = compare({"a": [0.1 + 0.2, 0.7], "b": [0.3, 0.7], "c": [0.3, 0.7]})
    assert comparison.friedman == (0, 1)
    assert comparison.wilcoxon()[["ties", "p"]].to_numpy().tolist() == [[2, 1]] * 3


@pytest.mark.parametrize(
    ("wins", "ties", "losses", "p"),
    [(4, 0, 0, 2 / 16), (5, 3, 0, 2 / 32), (6, 9, 0, 2 / 64), (9, 0, 1, 22 / 1024), (8, 0, 2, 112 / 1024)],
)
def test_two_algorithms_get_the_exact_sign_test_throughout(wins, ties, losses, p):
    comparison = compare([(1, 0)] * wins + [(0, 0)] * ties + [(0, 1)] * losses)
    assert comparison.friedman == pytest.approx(((wins - losses) ** 2 / (wins + losses), p))
    assert comparison.holm["adjusted p"].item() == pytest.approx(p)
    assert (np.ptp(comparison.ranks) > comparison.critical_difference) == (p < 0.05)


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
