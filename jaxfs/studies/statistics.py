"""Comparing algorithms over many tables, as Demšar (2006) advises."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jaxfs.core.checks import check_number
from jaxfs.studies.rank_tests import friedman_test, holm, sign_flip_test, signed_ranks

_DECIMALS = 9  # means that differ by less are the same scores, added in another order


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Ranks and tests of algorithms over many tables, as `compare` returns them.

    Attributes
    ----------
    alpha : float
        The significance level.
    ranks : Series
        Each algorithm's mean rank, best first.
    control : str
        The algorithm of the best mean rank.
    friedman : tuple of float
        Friedman's χ², corrected for ties, and its p-value, which on few tables is a permutation test's.
    critical_difference : float
        Nemenyi's: if Friedman's test is significant, so is a wider gap between two mean ranks.
    holm : DataFrame
        The control against each other algorithm, in the columns "rank", "z", "p", "threshold", "adjusted p",
        "significant" and "effect size". Holm's correction is for all pairs, and nothing is significant unless
        Friedman's test is.

    Examples
    --------
    >>> from jaxfs import studies
    >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
    >>> comparison = studies.compare(scores)
    >>> comparison.control, round(comparison.friedman[1], 3)
    ('a', 0.042)
    >>> comparison.holm["significant"].to_dict()
    {'c': True, 'b': False}
    """

    _merits: pd.DataFrame  # higher is better
    alpha: float

    @property
    def ranks(self) -> pd.Series:
        """Each algorithm's mean rank, best first. The best on a table gets 1, and ties share their mean."""
        means = pd.Series(self._table_ranks.mean(axis=0), self._merits.columns, name="rank")
        return means.sort_values(kind="stable")

    @property
    def control(self) -> Hashable:
        """The algorithm of the best mean rank."""
        return self.ranks.index[0]

    @cached_property
    def friedman(self) -> tuple[float, float]:
        """Friedman's χ², corrected for ties, and its p-value.

        For two algorithms that is the exact sign test's, and on up to 15 tables a permutation test's.
        """
        return friedman_test(self._table_ranks)

    @property
    def critical_difference(self) -> float:
        """The widest gap in mean rank that is not significant: Nemenyi's, or for two the sign test's."""
        n, m = self._merits.shape
        if m > 2:
            q = stats.studentized_range.ppf(1 - self.alpha, m, np.inf)
            return float(q / np.sqrt(2) * self._rank_error)
        n_untied = np.count_nonzero(np.diff(self._table_ranks))
        too_many_losses = (2 * stats.binom.cdf(np.arange(n_untied + 1), n_untied, 0.5) <= self.alpha).sum()
        return float(n_untied - 2 * too_many_losses + 1) / n  # midway to the next lead that can occur

    @property
    def holm(self) -> pd.DataFrame:
        """The control against each of the others, by rising p-value.

        z = (rank - control's rank) / √(m (m + 1) / 6n), for m algorithms and n tables. Of two algorithms, p
        is the exact sign test's. Any algorithm might have come first, so Holm's correction is for all
        m (m - 1) / 2 pairs. Friedman's test comes first, so no adjusted p is below its p. The effect size is
        the rank-biserial correlation of the paired scores: 1 if the control always wins, 0 if level.
        """
        ranks, (n, m) = self.ranks, self._merits.shape
        z = np.array([worse - better for better, worse in combinations(ranks, 2)]) / self._rank_error
        p = 2 * stats.norm.sf(z) if m > 2 else np.array(self.friedman[1:])
        adjusted, n_left = holm(p)
        adjusted = np.maximum(adjusted, self.friedman[1])
        tests = {"rank": ranks.to_numpy()[1:], "z": z, "p": p, "threshold": self.alpha / n_left}
        tests |= {"adjusted p": adjusted, "significant": adjusted <= self.alpha}
        tests["effect size"] = signed_ranks(self._gains[: m - 1]).sum(axis=1) / (n * (n + 1) / 2)
        of_control = pd.DataFrame({name: values[: m - 1] for name, values in tests.items()}, ranks.index[1:])
        return of_control.sort_values("z", ascending=False, kind="stable")

    def wilcoxon(self, algorithm: Hashable = None) -> pd.DataFrame:
        """Test pairs of algorithms by Wilcoxon's signed-rank test. Ties' ranks are split evenly.

        The p-value is exact, with ties too, where a pair differs on up to 100 tables.

        Parameters
        ----------
        algorithm : str, optional
            The one to test against each other algorithm. By default, all pairs are tested.

        Returns
        -------
        DataFrame
            For each pair, the first's "wins", "ties" and "losses", the statistic "T", "p", and "adjusted p",
            by Holm's correction for all pairs. "p" holds only for one pair that was chosen in advance.

        Examples
        --------
        >>> from jaxfs import studies
        >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
        >>> studies.compare(scores).wilcoxon("a")["wins"].to_dict()
        {('a', 'b'): 3, ('a', 'c'): 4}
        """
        names, n, ranks = self.ranks.index, len(self._merits), signed_ranks(self._gains)
        p = np.array([sign_flip_test(each) for each in ranks])
        counts = [(np.sign(ranks) == sign).sum(axis=1) for sign in (1, 0, -1)]
        tests = [n * (n + 1) / 4 - abs(ranks.sum(axis=1)) / 2, p, holm(p)[0]]
        rows = dict(zip(combinations(names, 2), zip(*counts, *tests, strict=True), strict=True))
        if algorithm is not None:
            rows |= {pair[::-1]: (*row[2::-1], *row[3:]) for pair, row in rows.items()}
            rows = {(algorithm, other): rows[algorithm, other] for other in names.drop(algorithm)}
        index = pd.MultiIndex.from_tuples(rows, names=["algorithm", "against"])
        return pd.DataFrame(rows.values(), index, ["wins", "ties", "losses", "T", "p", "adjusted p"])

    def __repr__(self) -> str:
        statistic, p = self.friedman
        return (
            f"Over {len(self._merits)} tables, Friedman's χ² is {statistic:.4g} (p = {p:.3g}). "
            f"{self.control} ranks best, at {self.ranks.iloc[0]:.3g}. Against it:\n{self.holm.round(4)}"
        )

    @property
    def _rank_error(self) -> float:
        n, m = self._merits.shape
        return np.sqrt(m * (m + 1) / (6 * n))

    @property
    def _table_ranks(self) -> np.ndarray:
        return stats.rankdata(-self._merits.to_numpy(), axis=1)

    @property
    def _gains(self) -> np.ndarray:
        """A row for each pair, with the better-ranked first. So the control's pairs come first."""
        merits = self._merits[self.ranks.index].to_numpy().T
        return np.round([better - worse for better, worse in combinations(merits, 2)], _DECIMALS)


def compare(scores: Any, *, higher_is_better: bool = True, alpha: float = 0.05) -> Comparison:
    """Rank and test algorithms over many tables, as Demšar (2006) advises.

    Parameters
    ----------
    scores : DataFrame, or what `pandas.DataFrame` takes
        Finite scores, with a row for each table and a column for each of two or more algorithms.
    higher_is_better : bool, default=True
        False for errors, sizes or times.
    alpha : float, default=0.05
        The significance level of Holm's test and of the critical difference.

    Returns
    -------
    Comparison
        The mean ranks and the tests.

    Notes
    -----
    - Friedman's test asks whether any algorithms differ. For two it is the exact sign test. For more it is a
      permutation test on up to 15 tables, and χ² corrected for ties beyond.
    - Holm's table sets the best-ranked against each other one. Since that control is picked after looking,
      the correction is for all pairs, and nothing is significant unless Friedman's test is. The effect size
      is the rank-biserial correlation.
    - The critical difference is Nemenyi's, and also counts only if Friedman's test is significant.
    - Wilcoxon's test is exact, ties included, on up to 100 tables. A gain of zero takes up a rank but has no
      sign.

    Examples
    --------
    >>> from jaxfs import studies
    >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
    >>> studies.compare(scores).ranks.to_dict()
    {'a': 1.25, 'b': 1.75, 'c': 3.0}
    """
    merits = pd.DataFrame(scores).astype(float).round(_DECIMALS)
    if len(merits) < 1 or merits.shape[1] < 2 or not merits.columns.is_unique:
        raise ValueError(
            f"Comparing takes at least one table and two distinct algorithms, not the shape {merits.shape}."
        )
    if not np.isfinite(merits.to_numpy()).all():
        raise ValueError(
            "Every algorithm needs a finite score on every table. Drop the tables that lack one."
        )
    return Comparison(merits if higher_is_better else -merits, check_number("alpha", alpha, 0, 1))
