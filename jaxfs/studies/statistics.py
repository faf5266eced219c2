"""Comparing algorithms over many tables, as Demšar (2006) advises."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jaxfs.core.checks import check_number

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
        Friedman's χ², corrected for ties, and its p-value.
    critical_difference : float
        Nemenyi's: mean ranks that are further apart differ significantly.
    holm : DataFrame
        Holm's test of the control against each other algorithm, in the columns "rank", "z", "p",
        "threshold", "adjusted p", "significant" and "effect size".

    Examples
    --------
    >>> from jaxfs import studies
    >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
    >>> comparison = studies.compare(scores)
    >>> comparison.control, round(comparison.friedman[1], 3)
    ('a', 0.039)
    >>> comparison.holm["significant"].to_dict()
    {'c': True, 'b': False}
    """

    _merits: pd.DataFrame  # higher is better
    alpha: float

    @property
    def ranks(self) -> pd.Series:
        """Each algorithm's mean rank, best first. The best on a table gets 1, and ties share their mean."""
        return self._merits.rank(axis=1, ascending=False).mean().sort_values(kind="stable").rename("rank")

    @property
    def control(self) -> Hashable:
        """The algorithm of the best mean rank."""
        return self.ranks.index[0]

    @property
    def friedman(self) -> tuple[float, float]:
        """Friedman's χ², corrected for ties, and its p-value. For two algorithms it is the sign test's."""
        merits = self._merits.to_numpy()
        if not np.ptp(merits, axis=1).any():
            return 0.0, 1.0
        if merits.shape[1] > 2:
            test = stats.friedmanchisquare(*merits.T)
        else:
            test = stats.chisquare([(merits[:, 0] > merits[:, 1]).sum(), (merits[:, 0] < merits[:, 1]).sum()])
        return float(test.statistic), float(test.pvalue)

    @property
    def critical_difference(self) -> float:
        """Nemenyi's: mean ranks that are further apart differ significantly."""
        q = stats.studentized_range.ppf(1 - self.alpha, self._merits.shape[1], np.inf)
        return float(q / np.sqrt(2) * self._rank_error)

    @property
    def holm(self) -> pd.DataFrame:
        """The control against each of the others, by rising p-value.

        z = (rank - control's rank) / √(m (m + 1) / 6n), for m algorithms and n tables. The effect size is the
        rank-biserial correlation of the paired scores: 1 if the control is better on every table, 0 if level.
        """
        ranks = self.ranks
        z = ((ranks.iloc[1:] - ranks.iloc[0]) / self._rank_error).sort_values(ascending=False, kind="stable")
        p, n_left = 2 * stats.norm.sf(z), np.arange(len(z), 0, -1)
        adjusted = np.minimum(1, np.maximum.accumulate(p * n_left))
        effects = [_rank_biserial(self._gains(self.control, other)) for other in z.index]
        tests = pd.DataFrame({"rank": ranks[z.index], "z": z, "p": p, "threshold": self.alpha / n_left})
        verdicts = {"adjusted p": adjusted, "significant": adjusted <= self.alpha, "effect size": effects}
        return tests.assign(**verdicts)

    def wilcoxon(self, algorithm: Hashable = None) -> pd.DataFrame:
        """Test pairs of algorithms by Wilcoxon's signed-rank test. Ties' ranks are split evenly.

        Parameters
        ----------
        algorithm : str, optional
            The one to test against each other algorithm. By default, all pairs are tested.

        Returns
        -------
        DataFrame
            For each pair, the first's "wins", "ties" and "losses", the statistic "T", and "p", which is not
            adjusted for multiple comparisons.

        Examples
        --------
        >>> from jaxfs import studies
        >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
        >>> studies.compare(scores).wilcoxon("a")["wins"].to_dict()
        {('a', 'b'): 3, ('a', 'c'): 4}
        """
        names = self.ranks.index
        pairs = combinations(names, 2) if algorithm is None else product([algorithm], names.drop(algorithm))
        rows = {}
        for pair in pairs:
            gains = self._gains(*pair)
            rows[pair] = [(gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum(), *_signed_rank_test(gains)]
        index = pd.MultiIndex.from_tuples(rows, names=["algorithm", "against"])
        return pd.DataFrame(rows.values(), index, ["wins", "ties", "losses", "T", "p"])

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

    def _gains(self, first: Hashable, second: Hashable) -> np.ndarray:
        return (self._merits[first] - self._merits[second]).round(_DECIMALS).to_numpy()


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

    Examples
    --------
    >>> from jaxfs import studies
    >>> scores = {"a": [0.9, 0.8, 0.7, 0.9], "b": [0.8, 0.7, 0.8, 0.7], "c": [0.6, 0.5, 0.6, 0.5]}
    >>> studies.compare(scores).ranks.to_dict()
    {'a': 1.25, 'b': 1.75, 'c': 3.0}
    """
    merits = pd.DataFrame(scores).astype(float).round(_DECIMALS)
    if len(merits) < 1 or merits.shape[1] < 2 or not merits.columns.is_unique:
        needed = "at least one table and two distinct algorithms"
        raise ValueError(f"Comparing takes {needed}, not the shape {merits.shape}.")
    if not np.isfinite(merits.to_numpy()).all():
        remedy = "Drop the tables that lack one."
        raise ValueError(f"Every algorithm needs a finite score on every table. {remedy}")
    return Comparison(merits if higher_is_better else -merits, check_number("alpha", alpha, 0, 1))


def _signed_rank_test(gains: np.ndarray) -> tuple[float, float]:
    if len(gains) == 1:  # which SciPy refuses
        return 0.5 * (gains[0] == 0), 1.0
    test = stats.wilcoxon(gains, zero_method="zsplit")
    return float(test.statistic), float(test.pvalue)


def _rank_biserial(gains: np.ndarray) -> float:
    ranks = stats.rankdata(np.abs(gains))
    return float(ranks @ np.sign(gains) / ranks.sum())
