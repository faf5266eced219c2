"""The objective of penalised linear models, which fits a whole batch of masks at once.

A mask's columns are gathered into 16, 32, 64 or more slots, and masks with equal slots are fitted in blocks
of a fixed size. A ridge solves normal equations that are gathered from each fold's Gram matrix. The other
models, and a ridge whose equations are too ill-conditioned for float32, take damped Newton steps. On a CPU
each fold starts from the one before. A GPU fits up to 32 folds at once with its own Cholesky, and tests
convergence once every five steps. A mask with over twice as many slots as rows is first rotated into the span
of the rows. Products are in full float32, never TF32.

The solver and the losses are written for NumPy and JAX alike, so `auto`'s paths use them on the host in
float64, with nothing to compile. A ridge's one-feature changes are rank-one updates there.

On a long table, a ridge's rows are replaced by a few with the same means and covariances (`sums.py`), on
which the same programs and paths run.
"""

from jaxfs.objectives.linear.objective import Linear

__all__ = ["Linear"]
