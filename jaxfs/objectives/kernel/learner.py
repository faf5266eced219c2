"""The kernel ridge that `assess` and `Model` predict with: some training rows, and their coefficients."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from jaxfs.core.algorithm import AnyArray
from jaxfs.data.aliases import Rows
from jaxfs.data.encoder import Matrix
from jaxfs.data.target import CLASSIFICATION
from jaxfs.objectives.array_model import ArrayModel, Outputs

GAMMA = 0.5
JITTER = 1e-3  # on the landmarks' diagonal, so that float32 can factor their kernel even if some are equal

_PENALTY, _LEAST_PENALTY = 0.1, 2e-7  # as shares of the mean weight and of the total weight
_MOST_EXACT_ROWS, _N_LANDMARKS = 800, 320
_ROWS_AT_ONCE = 4096


def log_probabilities(outputs: Outputs) -> Outputs:
    """Up to a constant. Least squares may leave [0, 1], and softplus keeps the order that clipping loses."""
    xp = outputs.__array_namespace__()
    return 2 * xp.log(xp.logaddexp(0, xp.maximum(2 * outputs.shape[1] * outputs, -60)))


@dataclass(eq=False, repr=False)
class KernelModel(ArrayModel):
    """`gamma` is divided by `n_features`, which counts a column of categories once."""

    gamma: float = GAMMA
    penalty: float | None = None
    n_landmarks: int | None = None
    n_features: int | None = None  # by default, the columns of the matrix

    takes_sparse = True

    @property
    def label(self) -> str:
        return "KernelRidge"

    def landmarks(self, n_rows: int) -> Rows:
        """The training rows that get a coefficient. With all of them, the model is exact."""
        if n_rows <= (self.n_landmarks or _MOST_EXACT_ROWS):
            return np.arange(n_rows)
        return np.random.default_rng(0).choice(n_rows, self.n_landmarks or _N_LANDMARKS, replace=False)

    def penalty_for(self, weight: Float[AnyArray, " n"]) -> float:
        """No less than float32 can tell from zero, beside the kernel of rows with these weights."""
        return float(max(self.penalty or _PENALTY * weight.mean(), _LEAST_PENALTY * weight.sum()))

    def train(self, x: Matrix, y: Outputs, weight: Float[AnyArray, " n"]) -> None:
        self.rows_, self.intercept_ = x[self.landmarks(len(y))], np.average(y, axis=0, weights=weight)
        among, weighted = self._kernel(self.rows_), weight[:, None] * (y - self.intercept_)
        penalty, identity = self.penalty_for(weight), np.eye(len(among))
        if len(among) == len(y):
            self.dual_coef_ = np.linalg.solve(weight[:, None] * among + penalty * identity, weighted)
            return
        gram, moments = penalty * (among + JITTER * identity), np.zeros((len(among), y.shape[1]))
        for rows in gen_batches(len(y), _ROWS_AT_ONCE):
            kernel = self._kernel(x[rows])
            gram += kernel.T @ (weight[rows, None] * kernel)
            moments += kernel.T @ weighted[rows]
        self.dual_coef_ = np.linalg.solve(gram, moments)

    def outputs(self, x: Matrix) -> Outputs:
        batches = (self._kernel(x[rows]) @ self.dual_coef_ for rows in gen_batches(x.shape[0], _ROWS_AT_ONCE))
        outputs = np.vstack(list(batches)) + self.intercept_
        return log_probabilities(outputs) if self.task == CLASSIFICATION else outputs

    def _kernel(self, x: Matrix) -> Float[np.ndarray, "n m"]:
        return rbf_kernel(x.astype(float), self.rows_, self.gamma / (self.n_features or x.shape[1]))
