"""`FeatureSelector`: a search as a scikit-learn transformer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Int
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxfs._utils.devices import Devices, resolve_devices, shared_seed
from jaxfs._utils.options import Options
from jaxfs._utils.seeds import Seed
from jaxfs.core.algorithm import Method
from jaxfs.core.constraints import FeatureGroups
from jaxfs.data.names import Columns
from jaxfs.driver.checkpoint import Checkpoint, seed_to_resume
from jaxfs.driver.result import Result
from jaxfs.driver.search import search
from jaxfs.objectives import KNN, as_objective


class Selector(SelectorMixin, Options):
    """What scikit-learn needs of a selector whose `fit` sets `support_`."""

    support_: Bool[np.ndarray, " d"]

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[None]:
        """Refuse bad column names before the work, but record them only once it has succeeded."""
        validate_data(BaseEstimator(), X, skip_check_array=True)
        yield
        validate_data(self, X, skip_check_array=True)

    def _get_support_mask(self) -> Bool[np.ndarray, " d"]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FeatureSelector(Selector):
    """Keep the columns that a search finds best.

    Parameters
    ----------
    algorithm : str or algorithm
    objective : objective, estimator or function, optional
        What scores a subset; by default `KNN()`. An estimator stands for `Wrapper(estimator)`. A function
        maps `(masks)` or `(masks, X, y)` to a fitness for each mask.
    random_state : int, optional
        Seeds both the objective's splits and the search.

    The other parameters are those of `jaxfs.search`.

    Attributes
    ----------
    support_ : bool array
        The chosen columns.
    ranking_ : int array
        1 for the chosen columns, then 2, 3 and so on by how often the search's best subsets held them.
    result_ : Result
        The search.
    search_score_ : float
        The subset's score on the rows that guided the search. For its accuracy, use `jaxfs.assess`.
    """

    def __init__(
        self,
        algorithm: str | Method = "auto",
        objective: Any = None,
        *,
        population_size: int = 30,
        max_evaluations: int | None = None,
        n_runs: int = 1,
        random_state: Seed = None,
        max_time: float | None = None,
        patience: int | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        keep: Columns | None = None,
        feature_groups: FeatureGroups | None = None,
        callback: Callable[[Result], Any] | None = None,
        verbose: bool = False,
        devices: Devices = None,
        checkpoint: Checkpoint = None,
    ) -> None:
        self.algorithm = algorithm
        self.objective = objective
        self.population_size = population_size
        self.max_evaluations = max_evaluations
        self.n_runs = n_runs
        self.random_state = random_state
        self.max_time = max_time
        self.patience = patience
        self.min_features = min_features
        self.max_features = max_features
        self.keep = keep
        self.feature_groups = feature_groups
        self.callback = callback
        self.verbose = verbose
        self.devices = devices
        self.checkpoint = checkpoint

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search. Rows that share a value of `groups` are never on both sides of a split."""
        mesh = resolve_devices(self.devices)
        seed = shared_seed(seed_to_resume(self.checkpoint, self.random_state, mesh), mesh)
        options = self.get_params(deep=False) | {"random_state": seed}
        with self._fitting(X):
            evaluator = as_objective(options.pop("objective")).prepare(X, y, groups, seed)
            self.result_ = search(evaluator, **options)
        self.support_, self.search_score_ = self.result_.mask, self.result_.search_score
        return self

    def __sklearn_clone__(self) -> Self:
        """JAX's devices cannot be copied."""
        twin = BaseEstimator.__sklearn_clone__(copy(self).set_params(devices=None))
        return twin.set_params(devices=self.devices)

    def __getstate__(self) -> dict[str, Any]:
        """Nor can they be pickled, so their number is kept."""
        state = super().__getstate__()
        return state | {"devices": len(self.devices)} if isinstance(self.devices, list | tuple) else state

    def set_params(self, **params: Any) -> Self:
        """`objective__...` reaches the default objective too."""
        if self.objective is None and any(name.startswith("objective__") for name in params):
            self.objective = KNN()
        return super().set_params(**params)

    @property
    def ranking_(self) -> Int[np.ndarray, " d"]:
        return self.result_.ranking
