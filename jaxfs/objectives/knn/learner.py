"""The k-NN that `assess` and `Model` predict with: its training rows and their targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import shuffle

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.encoder import Matrix
from jaxfs.objectives.array_model import ArrayModel, Outputs
from jaxfs.objectives.knn.folds import shares_by_distance

_MOST_TRIED = 2000  # rows, to pick the count


@dataclass(eq=False, repr=False)
class NeighbourModel(ArrayModel):
    """Neighbours vote whatever their rows' weights. Of several counts, it takes the best by leave-one-out."""

    n_neighbors: int | tuple[int, ...] = 5
    metric: str = "euclidean"
    weights: str = "uniform"

    takes_sparse = True

    @property
    def label(self) -> str:
        return f"{self._count}-NN" if np.ndim(self._count) == 0 else "k-NN"

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        # Ties go to the earlier row, which would favour one class in a table sorted by class.
        self.rows_, self.targets_ = shuffle(x, y, random_state=0)
        if isinstance(counts := self.n_neighbors, tuple):
            distances, rows = (
                each[:, 1:] for each in self._neighbours(self.rows_[:_MOST_TRIED], 1 + max(counts))
            )
            truth = self.targets_[:_MOST_TRIED]
            self.n_neighbors_ = min(
                counts, key=lambda k: np.sum((self._vote(distances[:, :k], rows[:, :k]) - truth) ** 2)
            )

    def outputs(self, x: Matrix) -> Outputs:
        return self._vote(*self._neighbours(x, self._count))

    def probabilities(self, x: Matrix) -> Outputs:
        """The mean of the neighbours' indicators is each class's share of the vote."""
        return self.outputs(x)

    @property
    def _count(self) -> Any:
        return vars(self).get("n_neighbors_", self.n_neighbors)

    def _neighbours(self, x: Matrix, count: int) -> tuple[Float[np.ndarray, "n k"], Int[np.ndarray, "n k"]]:
        search = NearestNeighbors(n_neighbors=count, algorithm="brute", metric=self.metric).fit(self.rows_)
        with config_context(working_memory=32):  # MiB of distances at once, in place of 1,024
            return search.kneighbors(x)

    def _vote(self, distances: Float[np.ndarray, "n k"], rows: Int[np.ndarray, "n k"]) -> Outputs:
        if self.weights == "uniform":
            return np.mean(self.targets_[rows], axis=1)
        with np.errstate(all="ignore"):
            return np.einsum("kn,nkc->nc", shares_by_distance(distances.T, 1), self.targets_[rows])
