"""`TunedC45Classifier`: C4.5 with a weight on each feature's gain, found by a search."""

from typing import Self

import numpy as np
from jaxtyping import Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.core.algorithm import Method
from jaxfs.core.checks import check_name
from jaxfs.data.aliases import CV, TableLike, TargetLike
from jaxfs.data.features import Schema
from jaxfs.data.names import Columns
from jaxfs.data.splits import Rows, draw_splits, explicit_folds
from jaxfs.data.target import Target, encode_groups
from jaxfs.driver.minimize import minimize
from jaxfs.trees.base import Classifier, Examples
from jaxfs.trees.c45 import c45_policy
from jaxfs.trees.entropies import Order
from jaxfs.trees.flat import FlatTree
from jaxfs.trees.grower import ONE_TREE_BYTES, Grower
from jaxfs.trees.nodes import Tree
from jaxfs.trees.pruning import C45Pruner

CACHE_BYTES = 2**28  # for all folds together
COST_OF_CHANGE = 1e-4  # breaks ties towards plain C4.5

Population = Float[np.ndarray, "p d"]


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
    algorithm : str or algorithm
        A real-valued one, such as "sho", "pso", "aco_r" or "cuckoo".
    population_size, max_evaluations : int
        As for `jaxfs.minimize`.
    cv : int, float, splitter or (train, test) pairs
        The inner splits, drawn once: by default three stratified folds.
    random_state : int, optional
        Seeds both the splits and the search.

    The other parameters are those of `jaxfs.trees.C45Classifier`, but the paper's entropy is the default.

    Attributes
    ----------
    gain_weights_ : float array
        The best w.
    result_ : scipy.optimize.OptimizeResult
        The search. Its values of f guided it, so they are too low as an estimate of the error on new rows.
    classes_, support_, n_nodes_, n_leaves_, depth_
        Those of the tree. `support_` marks the columns that it tests.
    """

    def __init__(
        self,
        algorithm: str | Method = "sho",
        *,
        population_size: int = 30,
        max_evaluations: int | None = None,
        cv: CV = 3,
        random_state: Seed = None,
        entropy: str = "quadratic",
        entropy_order: Order = None,
        min_samples_leaf: int = 2,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        nominal: Columns | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.population_size = population_size
        self.max_evaluations = max_evaluations
        self.cv = cv
        self.random_state = random_state
        self.entropy = entropy
        self.entropy_order = entropy_order
        self.min_samples_leaf = min_samples_leaf
        self.confidence = confidence
        self.subtree_raising = subtree_raising
        self.nominal = nominal

    def fit(self, X: TableLike, y: TargetLike, groups: TargetLike = None) -> Self:
        """Search, then grow the tree. Rows that share a value of `groups` stay in one inner fold."""
        check_name("value of subtree_raising:", self.subtree_raising, (False, True))
        seed, examples = resolve_seed(self.random_state), self._read(X, y)
        final, n_features = WeightedC45(self, examples), examples.frame.shape[1]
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
        self._adopt(FlatTree(tree, examples.schema.n_categories), X, examples)
        return self

    def _objective(self, examples: Examples, groups: TargetLike, seed: int) -> "InnerError":
        if len(examples.classes) == 1:
            raise ValueError(f"y has only one class ({examples.classes[0]}), so there is nothing to tune.")
        group_codes = encode_groups(groups, len(examples.labels))
        splits = draw_splits(
            self.cv, Target(examples.labels, tuple(examples.classes.tolist())), group_codes, seed
        )
        folds = explicit_folds(splits, group_codes)
        return InnerError([InnerFold(self, examples, *fold, CACHE_BYTES // len(folds)) for fold in folds])


class WeightedC45:
    """The pruned trees of some rows, under any weights."""

    def __init__(
        self, options: TunedC45Classifier, examples: Examples, cache_bytes: int = ONE_TREE_BYTES
    ) -> None:
        self.grower = Grower(examples.training(), c45_policy(options), cache_bytes)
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
        if not self._at_once:  # trees in the making cannot be dropped, so only so many as fit the cache
            self.grower.grow(1 + weights[:1])
            self._at_once = 1 if cache.has_overflowed else max(1, cache.limit // max(1, cache.n_bytes))
        for start in range(0, len(weights), self._at_once):
            errors += map(self._error, self.trees(weights[start : start + self._at_once]))
        return errors

    def _error(self, tree: Tree) -> float:
        if (error := self.grower.cache.get(("error", tree))) is None:
            predicted = (
                FlatTree(tree, self.grower.training.n_categories).predict_proba(self._X).argmax(axis=1)
            )
            error = np.count_nonzero(predicted != self._labels) / len(predicted)
            self.grower.cache.keep(("error", tree), error)
        return error


class InnerError:
    """f, for a population of weights."""

    def __init__(self, folds: list[InnerFold]) -> None:
        self.folds = folds

    def __call__(self, weights: Population) -> Float[np.ndarray, " p"]:
        weights = np.asarray(weights)
        errors = np.mean([fold.errors(weights) for fold in self.folds], axis=0)
        return errors + COST_OF_CHANGE * np.abs(weights).mean(axis=1)
