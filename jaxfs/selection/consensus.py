"""`ConsensusSelector`: the features that most searches agree on."""

from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.text import warn
from jaxfs.core.checks import check_count, check_number
from jaxfs.core.evaluator import Mask, Masks
from jaxfs.core.space import Space
from jaxfs.data.aliases import Estimator, TableLike, TargetLike
from jaxfs.data.folds import hold_out
from jaxfs.driver.front import rank_features
from jaxfs.selection.procedure import Procedure, finished
from jaxfs.selection.selector import FeatureSelector, Selector

_MOST_RESAMPLES = 10_000


@dataclass(eq=False, repr=False)
class ConsensusSelector(Selector):
    """Keep the features that a selector chooses on at least a given share of resampled tables.

    The best of many runs on the same rows is the most overfitted one; a vote over different rows is not.

    Parameters
    ----------
    selector : estimator, optional
        By default `FeatureSelector()`. Its constraints hold for the consensus too: where too many features
        pass the threshold, or fewer than a `min_features` above 1, the most frequent are kept.
    threshold : float, default=0.5
        The share of resamples that must choose a feature. If no feature reaches it, none is chosen.
    n_resamples : int, default=20
        The selections that vote.
    sample_share : float, default=0.8
        Of the rows, or of the groups. They are drawn without replacement, since a row that is there twice
        would be its own neighbour.
    random_state : int, optional
        Seeds the resamples, and the selector on each of them.
    safeguards : bool, default=True
        As for `FeatureSelector`, and for any selector. They are settled once, on the whole table.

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
    safeguards: bool = True

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        groups: TargetLike = None,
        sample_weight: TargetLike = None,
        time: TargetLike = None,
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
        time : array of shape (n_rows,), optional
            Numbers or dates. Resamples then leave out whole periods, or whole groups if there are any, and a
            `FeatureSelector` tests on later rows than it trains on.
        """
        threshold = check_number("threshold", self.threshold, 0, 1)
        n_resamples = check_count("n_resamples", self.n_resamples, limit=_MOST_RESAMPLES)
        if check_number("sample_share", self.sample_share, 0, 1) in {0, 1}:
            raise ValueError(f"sample_share must lie between 0 and 1, not {self.sample_share}.")
        selector = FeatureSelector() if self.selector is None else self.selector
        procedure = Procedure.of(selector, X, y, groups, sample_weight, time=time, safeguards=self.safeguards)
        dataset, search = procedure.dataset, procedure.search
        space, notices = procedure.space, [*procedure.notices()]
        seed = search.random_state if self.random_state is None and search is not None else self.random_state
        seeds = np.random.default_rng(resolve_seed(seed)).integers(2**31, size=n_resamples).tolist()
        resamples = (
            dataset.take(hold_out(1 - self.sample_share, dataset.target, dataset.units, each)[0], pad=True)
            for each in seeds
        )
        with self._fitting(X):
            first = next(resamples)
            warn([*notices, *procedure.check(first)])
            choices = list(finished(procedure.select(chain([first], resamples), seeds)))
            warn(notice for choice in choices for notice in choice.notices)
        masks = np.array([choice.mask for choice in choices])
        self.frequencies_ = masks.mean(axis=0)
        self.objective_ = procedure.objective.settled(dataset).given if search else None
        self.support_ = _most_frequent(np.where(dataset.candidates, self.frequencies_, -1), threshold, space)
        if search is not None and search is not procedure.selector:
            self.support_ = _within_limits(self.support_, masks, search)
        if not self.support_.any():
            warn([f"No feature was chosen by a share of {threshold:g} of the resamples, so none is kept."])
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


def _most_frequent(frequencies: Float[np.ndarray, " d"], threshold: float, space: Space) -> Mask:
    of_units = space.per_unit(frequencies)
    passes = space.kept | (of_units >= threshold - 1e-6)
    if not passes.any() and space.fewest <= 1:
        return np.zeros(len(frequencies), bool)
    # One that is too dear is passed over, and one that too few chose must not take its place.
    size = (space.prefixes(of_units, [passes.sum()])[0] & passes).sum()
    return space.columns(space.prefixes(of_units, [size])[0])


def _within_limits(support: Mask, masks: Masks, search: FeatureSelector) -> Mask:
    """In a Pipeline, limits are on other columns than the table's. Any part of one choice obeys them."""
    if search.max_cost is None and support.sum() <= (search.max_features or len(support)):
        return support
    return support & masks[np.argmax((masks & support) @ masks.sum(axis=0))]
