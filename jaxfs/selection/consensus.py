"""`ConsensusSelector`: the features that most searches agree on."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.checks import check_count, check_number
from jaxfs.core.constraints import Constraints
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.rows import weighted_sample
from jaxfs.data.splits import draw_splits
from jaxfs.driver.front import rank_features
from jaxfs.selection.resampling import Resampler, finished
from jaxfs.selection.selector import FeatureSelector, Selector


@dataclass(eq=False, repr=False)
class ConsensusSelector(Selector):
    """Keep the features that a selector chooses on at least a given share of resampled tables.

    The best of many runs on the same rows is the most overfitted one; a vote over different rows is not.

    Parameters
    ----------
    selector : estimator, optional
        By default `FeatureSelector()`. The constraints of one hold for the consensus too: where too few
        or too many features pass the threshold, the most frequent are kept.
    threshold : float, default=0.5
        The share of resamples that must choose a feature.
    n_resamples : int, default=20
        The selections that vote.
    sample_share : float, default=0.8
        Of the rows, or of the groups. They are drawn without replacement, since a row that is there twice
        would be its own neighbour.
    random_state : int, optional
        Seeds the resamples, and the selector on each of them.

    Attributes
    ----------
    support_ : bool array
        The chosen columns.
    frequencies_ : float array
        The share of resamples that chose each feature.
    ranking_ : int array
        1 for the chosen features, then 2, 3 and so on by falling frequency.

    Examples
    --------
    >>> import jaxfs
    >>> from sklearn.feature_selection import SelectKBest
    >>> consensus = jaxfs.ConsensusSelector(SelectKBest(k=2), n_resamples=5, random_state=0)
    >>> consensus.fit(*jaxfs.read_table("iris")).frequencies_.tolist()
    [0.0, 0.0, 1.0, 1.0]
    """

    selector: Estimator = None
    _: KW_ONLY
    threshold: float = 0.5
    n_resamples: int = 20
    sample_share: float = 0.8
    random_state: Seed = None

    def fit(
        self, X: TableLike, y: TargetLike, groups: TargetLike = None, sample_weight: TargetLike = None
    ) -> Self:
        """Run the selector on each resample, and count the votes.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features. Text, categories, dates and missing values are welcome.
        y : array of shape (n_rows,)
            Class labels, or a regression target.
        groups : array of shape (n_rows,), optional
            Rows that share a value are never on both sides of a split.
        sample_weight : array of shape (n_rows,), optional
            For the selector, if it takes weights. No resample holds a row of weight zero.
        """
        threshold = check_number("threshold", self.threshold, 0, 1)
        n_resamples = check_count("n_resamples", self.n_resamples)
        if check_number("sample_share", self.sample_share, 0, 1) in {0, 1}:
            raise ValueError(f"sample_share must lie between 0 and 1, not {self.sample_share}.")
        sample, _ = weighted_sample(X, y, groups, sample_weight)
        resampler = Resampler(FeatureSelector() if self.selector is None else self.selector, *sample)
        constraints, is_wrapped = resampler.limits, not isinstance(self.selector, FeatureSelector)
        if is_wrapped and resampler.search is not None and resampler.search.max_cost is not None:
            advice = "Put the ConsensusSelector inside the Pipeline, around the FeatureSelector alone."
            warnings.warn(
                f"Each resample keeps within max_cost, but their vote may not. {advice}", stacklevel=2
            )
        seed = self.random_state
        if seed is None and resampler.search is not None:
            seed = resampler.search.random_state
        seeds = np.random.default_rng(resolve_seed(seed)).integers(2**31, size=n_resamples).tolist()
        splits = (
            draw_splits(1 - self.sample_share, resampler.scorer.target, resampler.groups, each)
            for each in seeds
        )
        with self._fitting(X):
            choices = resampler.select((each.folds[0][0] for each in splits), seeds)
            self.frequencies_ = np.mean([choice.mask for choice in finished(choices)], axis=0)
        self.support_ = _most_frequent(self.frequencies_, threshold, constraints)
        self.ranking_ = rank_features(self.support_, self.frequencies_)
        return self

    def set_params(self, **params: Any) -> Self:
        """`selector__...` reaches the default selector too.

        Parameters
        ----------
        **params
            As in scikit-learn.
        """
        if self.selector is None and any(name.startswith("selector__") for name in params):
            self.selector = FeatureSelector()
        return super().set_params(**params)


def _most_frequent(
    frequencies: Float[np.ndarray, " d"], threshold: float, constraints: Constraints
) -> Bool[np.ndarray, " d"]:
    of_units = constraints.per_unit(frequencies)
    size = (of_units >= threshold - 1e-6).sum()
    return constraints.columns(constraints.prefixes(of_units, [size])[0])
