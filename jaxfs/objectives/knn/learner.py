"""The k-NN that `assess` and `Model` predict with: its training rows and their targets."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import shuffle

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.encoder import Matrix
from jaxfs.objectives.array_model import ArrayModel, Outputs


@dataclass(eq=False, repr=False)
class NeighbourModel(ArrayModel):
    """Neighbours vote alike, whatever their weights."""

    n_neighbors: int = 5

    takes_sparse = True

    @property
    def label(self) -> str:
        return f"{self.n_neighbors}-NN"

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        # Ties go to the earlier row, which would favour one class in a table sorted by class.
        self.rows_, self.targets_ = shuffle(x, y, random_state=0)

    def outputs(self, x: Matrix) -> Outputs:
        search = NearestNeighbors(n_neighbors=self.n_neighbors, algorithm="brute").fit(self.rows_)
        with config_context(working_memory=32):  # MiB of distances at once, in place of 1,024
            return np.mean(self.targets_[search.kneighbors(x, return_distance=False)], axis=1)

    def probabilities(self, x: Matrix) -> Outputs:
        """The mean of the neighbours' indicators is each class's share of the vote."""
        return self.outputs(x)
