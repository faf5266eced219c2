"""`TunedC45Classifier`: C4.5 with a weight on each feature's gain, found by a search."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.text import warn
from jaxfs.core.algorithm import Method
from jaxfs.core.checks import check_name
from jaxfs.data.aliases import CV, Rows, TableLike, TargetLike
from jaxfs.data.dataset import Dataset
from jaxfs.data.features import Schema
from jaxfs.data.names import Columns
from jaxfs.data.safeguards import Safeguards
from jaxfs.data.target import CLASSIFICATION
from jaxfs.driver.minimize import minimize
from jaxfs.trees.base import Classifier
from jaxfs.trees.c45 import c45_policy
from jaxfs.trees.entropies import Order
from jaxfs.trees.flat import FlatTree
from jaxfs.trees.grower import ONE_TREE_BYTES, Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.pruning import C45Pruner
from jaxfs.trees.training import Examples, Training

CACHE_BYTES = 2**28  # for all folds together
COST_OF_CHANGE = 1e-4  # breaks ties towards plain C4.5

Population = Float[np.ndarray, "p d"]


@dataclass(eq=False, repr=False)
class TunedC45Classifier(Classifier):
    """C4.5-SHO (Reddy and Chittineni, 2021), as we read it.

    At every node, (1 + w_j) * gain_j takes the place of feature j's gain, with w in [-1, 1]. So w = 0 is
    plain C4.5, and w_j = -1 bars feature j. The search starts with w = 0 in its population, and minimises

        f(w) = the pruned tree's error under cross-validation inside the training rows + 1e-4 * mean |w|

    The tree is then grown on all rows with the best w.

    Departure: the paper minimises the old gain less the new one. That involves no prediction, and its best
    value comes from changing nothing or from pushing every weight to its bound. f is ours.

    Parameters
    ----------
    algorithm : str or algorithm, default="sho"
        A real-valued search algorithm, such as "sho", "pso", "aco_r" or "cuckoo".
    population_size : int, default=30
        The number of weight vectors in a generation.
    max_evaluations : int, default=None
        The most weight vectors to score. None takes the default of `jaxfs.minimize`.
    cv : int, float, splitter or (train, test) pairs, default=3
        The inner splits, drawn once. An int is a number of stratified folds, and a float a hold-out share.
    random_state : int, default=None
        Seeds both the splits and the search.
    entropy : {"shannon", "quadratic", "havrda_charvat", "renyi", "taneja"}, default="quadratic"
        The impurity whose fall is a split's gain. "quadratic" is Gini's.
    entropy_order : float or (float, float), default=None
        The order of the entropy, above 0 and at most 50. None means 0.5 for "havrda_charvat", 2 for "renyi"
        and (0.5, 2) for "taneja". The others have no order.
    min_samples_leaf : int, default=2
        A split needs two branches with at least this many rows.
    confidence : float, default=0.25
        The level, above 0 and at most 0.5, of the upper confidence limit on errors that pruning uses. Lower
        prunes more.
    subtree_raising : bool, default=True
        Whether pruning may replace a node by its heaviest branch, as well as by a leaf.
    nominal : str, int or list of them, default=None
        Names or positions of columns of numbers that are category codes. Text, categorical and boolean
        columns are always nominal.

    Attributes
    ----------
    gain_weights_ : ndarray of shape (n_features,)
        The best w.
    result_ : scipy.optimize.OptimizeResult
        The search. Its values of f guided it, so they are too low as an estimate of the error on new rows.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    support_ : bool ndarray of shape (n_features,)
        Which columns the model tests.
    n_nodes_ : int
        The number of nodes, leaves included. A category's branch counts even if no training row took it.
    n_leaves_ : int
        The number of leaves, counted in the same way.
    depth_ : int
        The number of tests on the longest path.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a frame with names that are all text.

    Notes
    -----
    Reddy and Chittineni (2021) let the Selfish Herd Optimizer weigh C4.5's gains. Their objective cannot work
    as printed, and this class is our reading of it. They minimise the old gain less the new one. That
    involves no prediction, and is least either when nothing changes or when every weight is at its bound.
    Here:

    1. Feature j's gain is multiplied by 1 + wⱼ at every node, with wⱼ from -1 to 1. So 0 is plain C4.5, and
       -1 bars the feature.
    2. The search minimises the pruned tree's error on inner folds (`cv=3`), plus 0.0001 x mean |w|. Its first
       population holds w = 0. Rows of one group stay in one fold.
    3. The final tree grows on all rows with the best w.

    The weights change only which feature a node picks. So the trees of a population share their nodes, pruned
    subtrees and errors, in a cache of about 256 MB.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from jaxfs import TunedC45Classifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tuned = TunedC45Classifier("pso", max_evaluations=60, random_state=0).fit(X, y)
    >>> tuned.gain_weights_.shape
    (4,)
    >>> tuned.predict(X[:2]).tolist()
    [0, 0]
    """

    algorithm: str | Method = "sho"
    _: KW_ONLY
    population_size: int = 30
    max_evaluations: int | None = None
    cv: CV = 3
    random_state: Seed = None
    entropy: str = "quadratic"
    entropy_order: Order = None
    min_samples_leaf: int = 2
    confidence: float = 0.25
    subtree_raising: bool = True
    nominal: Columns | None = None

    def fit(self, X: TableLike, y: TargetLike, groups: TargetLike = None) -> Self:
        """Search for the weights, then grow the tree.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            The table. It may hold text, categories and missing values.
        y : array-like of shape (n_samples,)
            The class of each row.
        groups : array-like of shape (n_samples,), default=None
            Rows that share a value stay in one inner fold.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_name("value of subtree_raising:", self.subtree_raising, (False, True))
        seed, examples = resolve_seed(self.random_state), self._read(X, y)
        final, n_features = WeightedC45(self, examples, ONE_TREE_BYTES), examples.frame.shape[1]
        self.result_ = minimize(
            self._objective(examples, groups, seed),
            [(-1, 1)] * n_features,
            self.algorithm,
            x0=np.zeros(n_features),
            population_size=self.population_size,
            max_evaluations=self.max_evaluations,
            random_state=seed,
        )
        self.gain_weights_ = self.result_.x
        (tree,) = final.trees(self.gain_weights_[None])
        self._set_fitted(FlatTree(tree, examples.schema.n_categories), X, examples)
        return self

    def _objective(self, examples: Examples, groups: TargetLike, seed: int) -> "InnerError":
        if len(examples.classes) == 1:
            raise ValueError(f"y has only one class ({examples.classes[0]}), so there is nothing to tune.")
        labels = examples.classes[examples.labels]
        dataset = Dataset.of(examples.frame, labels, groups, task=CLASSIFICATION)
        dataset = Safeguards(acts=False, task=CLASSIFICATION).applied(dataset)
        splits = dataset.folds(self.cv, seed)
        warn([*dataset.notices, *splits.notices], stacklevel=4)
        folds = splits.explicit
        return InnerError([InnerFold(self, examples, *fold, CACHE_BYTES // len(folds)) for fold in folds])


class WeightedC45:
    """The pruned trees of some rows, under any weights."""

    def __init__(self, options: TunedC45Classifier, examples: Examples, cache_bytes: int) -> None:
        self.grower = Grower(Training(examples), c45_policy(options), cache_bytes)
        self._prune = C45Pruner(self.grower, float(options.confidence), options.subtree_raising)

    def trees(self, weights: Population) -> list[Tree]:
        return [self._prune(tree) for tree in self.grower.grow(1 + weights)]


class InnerFold(WeightedC45):
    def __init__(
        self, options: TunedC45Classifier, examples: Examples, train: Rows, test: Rows, cache_bytes: int
    ) -> None:
        frame, schema, classes, labels, weights = examples
        # Its own schema, so that a category found only in the test rows is as unseen as it would be later.
        schema = Schema(frame.iloc[train], schema.nominal)
        seen = Examples(frame.iloc[train], schema, classes, labels[train], weights[train])
        super().__init__(options, seen, cache_bytes)
        self._X, self._labels = schema.encode(frame.iloc[test]), labels[test]
        self._at_once = 0

    def errors(self, weights: Population) -> list[float]:
        cache = self.grower.cache
        errors: list[float] = []
        if not self._at_once:  # unfinished trees cannot be evicted, so grow only as many as fit the cache
            self.grower.grow(1 + weights[:1])
            self._at_once = 1 if cache.has_overflowed else max(1, cache.limit // max(1, cache.n_bytes))
        for start in range(0, len(weights), self._at_once):
            errors += map(self._error, self.trees(weights[start : start + self._at_once]))
        return errors

    def _error(self, tree: Tree) -> float:
        if (error := self.grower.cache.get(("error", tree))) is None:
            model = FlatTree(tree, self.grower.training.n_categories)
            error = float(np.mean(model.predict_proba(self._X).argmax(axis=1) != self._labels))
            self.grower.cache.keep(("error", tree), error)
        return error


@dataclass
class InnerError:
    """f, for a population of weights."""

    folds: list[InnerFold]

    def __call__(self, weights: Population) -> Float[np.ndarray, " p"]:
        weights = np.asarray(weights)
        errors = np.mean([fold.errors(weights) for fold in self.folds], axis=0)
        return errors + COST_OF_CHANGE * np.abs(weights).mean(axis=1)
