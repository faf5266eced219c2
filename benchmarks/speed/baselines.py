"""Other ways to score masks with 5-NN on one split. Each returns every mask's error rate."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from sklearn.neighbors import KNeighborsClassifier

K = 5
Masks = Bool[np.ndarray, "p d"]
Errors = Float[np.ndarray, " p"]


class Split(NamedTuple):
    train: Float[np.ndarray, "n d"]  # scaled, in float32
    train_labels: Int[np.ndarray, " n"]
    test: Float[np.ndarray, "q d"]
    test_labels: Int[np.ndarray, " q"]

    @property
    def n_classes(self) -> int:
        return int(self.train_labels.max()) + 1


def sklearn_loop(split: Split, masks: Masks) -> Errors:
    """What feature selection libraries do."""
    errors = []
    for mask in masks:
        model = KNeighborsClassifier(K, algorithm="brute").fit(split.train[:, mask], split.train_labels)
        errors.append(np.mean(model.predict(split.test[:, mask]) != split.test_labels))
    return np.array(errors)


def numpy_loop(split: Split, masks: Masks) -> Errors:
    """One float32 Gram matrix and one partial sort for each mask, with no checks of the input."""
    train, test = np.ascontiguousarray(split.train.T), np.ascontiguousarray(split.test.T)
    half_squares = masks.astype(np.float32) @ (train**2 / 2)
    one_hot = np.eye(split.n_classes, dtype=np.int32)[split.train_labels]
    errors = []
    for mask, half_square in zip(masks, half_squares, strict=True):
        neighbours = np.argpartition(half_square - test[mask].T @ train[mask], K - 1, axis=1)[:, :K]
        errors.append(np.mean(one_hot[neighbours].sum(axis=1).argmax(axis=1) != split.test_labels))
    return np.array(errors)


@partial(jax.jit, static_argnames="n_classes")
def naive_vmap(split: Split, masks: Bool[Array, "p d"], n_classes: int) -> Float[Array, " p"]:
    """The first thing that one writes in JAX: a Gram matrix and `top_k`, vmapped."""

    def error(mask: Array) -> Array:
        train = split.train * mask
        closeness = jnp.dot(split.test, train.T, precision="highest") - (train**2).sum(axis=1) / 2
        votes = jnp.asarray(split.train_labels)[jax.lax.top_k(closeness, K)[1]]
        return jnp.mean(jax.nn.one_hot(votes, n_classes).sum(axis=1).argmax(axis=1) != split.test_labels)

    return jax.vmap(error)(masks)


def share_of_ties(split: Split, mask: Bool[np.ndarray, " d"]) -> float:
    """The share of test rows whose k-th and next neighbours are too close for float32 to tell apart."""
    train, test = split.train[:, mask].astype(float), split.test[:, mask].astype(float)
    norms = (test**2).sum(axis=1, keepdims=True)
    distances = np.sort(norms + (train**2).sum(axis=1) - 2 * test @ train.T, axis=1)
    margin = 1e-4 * distances[:, K] + 1e-6 * norms[:, 0]  # the second term is a Gram matrix's rounding
    return float(np.mean(distances[:, K] - distances[:, K - 1] <= margin))
