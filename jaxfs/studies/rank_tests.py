"""P-values of tests on ranks that keep their level with few tables, and with ties."""

import numpy as np
from jaxtyping import Float
from scipy import stats

_MOST_PERMUTED, _N_PERMUTATIONS = 15, 9999  # of more tables, χ² is near enough
_MOST_COUNTED = 100  # likewise the normal distribution


def friedman_test(ranks: Float[np.ndarray, "tables algorithms"]) -> tuple[float, float]:
    """χ², corrected for ties, and its p-value. A table on which all tie has no say."""
    m = ranks.shape[1]
    centred = ranks[np.ptp(ranks, axis=1) > 0] - (m + 1) / 2
    if not len(centred):
        return 0.0, 1.0

    def chi2(*columns: np.ndarray, axis: int) -> np.ndarray:
        return (m - 1) * sum(each.sum(axis=axis) ** 2 for each in columns) / (centred**2).sum()

    statistic = float(chi2(*centred.T, axis=0))
    if m == 2:
        return statistic, float(stats.binomtest((centred[:, 0] > 0).sum(), len(centred)).pvalue)
    if len(centred) == 1:  # which SciPy refuses
        return statistic, 1.0
    if len(centred) > _MOST_PERMUTED:
        return statistic, float(stats.chi2.sf(statistic, m - 1))
    # Sorted, so that the same permutations are drawn in whatever order the scores come.
    ordered = np.array(sorted(np.sort(centred).tolist()))
    with np.errstate(over="ignore"):  # older SciPy counts the permutations in a float
        null = stats.permutation_test(
            ordered.T, chi2, permutation_type="samples", n_resamples=_N_PERMUTATIONS, rng=0
        ).null_distribution
    is_drawn = len(null) == _N_PERMUTATIONS  # then the observed one counts too
    return statistic, float(((null >= statistic).sum() + is_drawn) / (len(null) + is_drawn))


def signed_ranks(gains: Float[np.ndarray, "*batch tables"]) -> Float[np.ndarray, "*batch tables"]:
    """A gain of 0 takes up a rank, but has no sign."""
    return stats.rankdata(np.abs(gains), axis=-1) * np.sign(gains)


def sign_flip_test(ranks: Float[np.ndarray, " tables"]) -> float:
    """The chance that random signs put the sum of these signed ranks at least as far from 0.

    SciPy's `wilcoxon` tries all 2^n signs where ranks tie. Here they are counted, one rank at a time.
    """
    if np.count_nonzero(ranks) > _MOST_COUNTED:
        return float(2 * stats.norm.sf(abs(ranks.sum()) / np.linalg.norm(ranks)))
    halves = np.rint(2 * ranks[ranks != 0]).astype(int)
    chance = np.zeros(1 + (np.abs(halves).sum() - abs(halves.sum())) // 2)  # of each sum up to the lesser one
    chance[0] = 1
    for size in np.abs(halves):
        chance[size:] += chance[:-size]
        chance /= 2
    return min(1.0, 2 * float(chance.sum()))


def holm(p: Float[np.ndarray, " tests"]) -> Float[np.ndarray, "2 tests"]:
    """Each test's adjusted p-value, and how many tests are left when its turn comes."""
    order, n_left = np.argsort(p, kind="stable"), np.arange(len(p), 0, -1)
    adjusted = np.minimum(1, np.maximum.accumulate(p[order] * n_left))
    return np.stack([adjusted, n_left])[:, np.argsort(order)]
