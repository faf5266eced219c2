"""CCFC: the groups are the k-means clusters of the table's columns. A feature group is its columns' mean."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxfs.algorithms.coevolution.decomposition import Decomposition, by_label, table_of
from jaxfs.algorithms.coevolution.settings import Count, Settings
from jaxfs.algorithms.problem import Problem


@dataclass(frozen=True)
class Clustered(Settings):
    n_subcomponents: Count = 6


def clustered(settings: Clustered, problem: Problem) -> Decomposition:
    table = table_of(problem)
    points = table.values.T.copy()
    points[table.nominal] /= np.maximum(points[table.nominal].max(axis=1, keepdims=True), 1)
    if problem.space.n_units < len(points):
        points = pd.DataFrame(points).groupby(problem.space.units).mean().to_numpy(copy=True)
    labels = k_means(points, settings.n_subcomponents, problem.seed)
    return Decomposition(by_label(np.arange(len(points)), labels))


def k_means(points: Float[np.ndarray, "u a"], count: int, seed: int) -> Int[np.ndarray, " u"]:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(action="ignore"):  # that equal points leave some clusters empty
        return KMeans(min(count, len(points)), n_init=1, random_state=seed).fit_predict(points)
